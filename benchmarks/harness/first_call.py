"""Measures the overhead of a fused program's first call, in which `cw.fuse` rewrites its source."""

import multiprocessing
import sys
import sysconfig
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from timeit import timeit
from types import CodeType, FrameType
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.harness.timing import Call
from benchmarks.reporting.records import Record
from benchmarks.workloads.programs.registry import get_required_modules, load_program

# The overhead budget per rewritten function. One compilation of each source file is added to it.
BUDGET_SECONDS_PER_FUNCTION = 0.02
INPUT_SIZE = 2**12


def is_rewritable(code: CodeType) -> bool:
    """Return whether `code` is a named function with source outside NumPy and the stdlib."""
    path = Path(code.co_filename)
    is_stdlib = path.parent.is_relative_to(sysconfig.get_path("stdlib")) and not (
        path.is_relative_to(sysconfig.get_path("purelib"))
    )
    is_numpy = path.is_relative_to(Path(np.__file__).parent)
    return path.is_file() and not (is_stdlib or is_numpy or code.co_name.startswith("<"))


def find_rewritable_callees(call: Call) -> list[CodeType]:
    """Run `call` under a profiler, and return the code of each rewritable function it executes."""
    code_objects = set()

    def record_call(frame: FrameType, event: str, argument: Any) -> None:
        if event == "call":
            code_objects.add(frame.f_code)

    sys.setprofile(record_call)
    try:
        call()
    finally:
        sys.setprofile(None)
    return [*filter(is_rewritable, code_objects)]


def measure_first_call(program_name: str) -> Record:
    function, arguments = load_program(program_name, INPUT_SIZE)
    eager_call = partial(function, *arguments)
    eager_call()  # warm up, so that the program's imports and caches do not count as overhead
    callees, eager_seconds = find_rewritable_callees(eager_call), timeit(eager_call, number=1)
    start = time.perf_counter()
    cw.fuse(function)(*arguments)
    overhead_seconds = time.perf_counter() - start - eager_seconds
    compile_seconds = sum(
        timeit(partial(compile, Path(file).read_bytes(), file, "exec"), number=1)
        for file in {code.co_filename for code in callees}
    )
    budget_seconds = BUDGET_SECONDS_PER_FUNCTION * len(callees) + compile_seconds
    return {
        "case": program_name,
        "overhead_s": overhead_seconds,
        "functions": len(callees),
        "compile_s": compile_seconds,
        "budget_fraction": overhead_seconds / budget_seconds,
    }


def measure_first_calls(program_names: Sequence[str]) -> Iterator[Record]:
    """Measure each program in a new process, forked from a server that preloads its imports."""
    modules = [module for name in program_names for module in get_required_modules(name)]
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, *modules])
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in program_names:
            yield pool.submit(measure_first_call, name).result()
