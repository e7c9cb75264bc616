"""`info` reports the runtime configuration, and `profile` times each op and source line."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, Protocol

import numpy as np

from cwise._api.line_totals import LineTotals, format_line_table
from cwise._api.threads import CPU_QUOTA, get_num_threads
from cwise._cpu.profiling import PROFILE_CALLBACKS
from cwise._cpu.runtime.allocator import get_cached_bytes
from cwise._cpu.runtime.threads import OPENMP
from cwise._kernels import ISA, SUPPORTED_ISAS

DEFAULT_LINE_COUNT = 10  # with their reasons, these fit a terminal of 24 rows

_lock = threading.RLock()
# Acquire the lock across a fork. Otherwise the child could inherit it locked by another thread.
os.register_at_fork(
    before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
)


def info() -> dict[str, Any]:
    """Return the instruction set in use, the thread limit, OpenMP support and related settings."""
    return {
        "isa": ISA,
        "supported_isas": list(SUPPORTED_ISAS),
        "threads": get_num_threads(),
        "openmp": OPENMP,
        "cpu_quota": CPU_QUOTA,
        "cached_bytes": get_cached_bytes(),
        "numpy": np.__version__,
    }


@dataclass
class OpTotals:
    """Sums over the calls of one op, except `threads`, which is the maximum."""

    calls: int = 0
    elements: int = 0
    threads: int = 0
    allocation_ns: int = 0
    kernel_ns: int = 0


class LineProfiler(Protocol):
    def get_pass_name(self, name: str, frame: FrameType) -> str: ...
    def list_lines(self) -> list[LineTotals]: ...
    def stop(self) -> None: ...


_start_line_profiler: Callable[[], LineProfiler]


def set_line_profiler(start_line_profiler: Callable[[], LineProfiler]) -> None:
    """Register the profiler of `Profile.lines`, which depends on the layer above this module."""
    global _start_line_profiler
    _start_line_profiler = start_line_profiler


class Profile:
    """The totals of each source line and of each op. `str()` formats the slowest lines."""

    def __init__(self, line_profiler: LineProfiler) -> None:
        self.ops: dict[str, OpTotals] = {}  # by op name, or by `function:line` for a fused pass
        self._line_profiler = line_profiler

    @property
    def lines(self) -> list[LineTotals]:
        """The totals of each source line, slowest first."""
        return self._line_profiler.list_lines()

    def _record(
        self, name: str, elements: int, threads: int, allocation_ns: int, kernel_ns: int
    ) -> None:
        if caller := sys._getframe().f_back:
            name = self._line_profiler.get_pass_name(name, caller)
        with _lock:
            totals = self.ops.get(name) or self.ops.setdefault(name, OpTotals())
            totals.calls += 1
            totals.elements += elements
            totals.threads = max(totals.threads, threads)
            totals.allocation_ns += allocation_ns
            totals.kernel_ns += kernel_ns

    def __repr__(self) -> str:
        return self.format_lines()

    def format_lines(self, line_count: int | None = DEFAULT_LINE_COUNT) -> str:
        """Return a table of the `line_count` slowest source lines, or of all for None."""
        if line_count is not None and line_count < 0:
            raise ValueError(f"line_count must be non-negative or None, got {line_count}")
        return format_line_table(self.lines, line_count)

    def format_ops(self) -> str:
        """Return a table of `ops`, slowest first."""
        with _lock:
            ops = sorted(self.ops.items(), key=lambda op: -op[1].allocation_ns - op[1].kernel_ns)
        rows = [["op", "calls", "elements", "threads", "allocation ms", "kernel ms"]]
        for name, totals in ops:
            counts = [f"{n:,}" for n in (totals.calls, totals.elements, totals.threads)]
            times = [f"{ns / 1e6:.3f}" for ns in (totals.allocation_ns, totals.kernel_ns)]
            rows.append([name, *counts, *times])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join(
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        )


@contextmanager
def profile() -> Iterator[Profile]:
    """Time each source line and each op, in all threads, for the duration of a `with` block."""
    with _lock:
        result = Profile(_start_line_profiler())
    PROFILE_CALLBACKS.append(result._record)
    try:
        yield result
    finally:
        PROFILE_CALLBACKS.remove(result._record)
        with _lock:
            result._line_profiler.stop()
