"""Measures the time, memory and Ctrl-C latency of a fused loop with a million iterations."""

import signal
import time
from contextlib import suppress
from functools import partial
from timeit import timeit

import cwise as cw
import numpy as np

from benchmarks.harness.allocation import MIB, measure_peak_bytes
from benchmarks.harness.timing import Call
from benchmarks.harness.validation import validate_close
from benchmarks.reporting.records import Record
from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import create_uniform

ITERATION_COUNT = 10**6


def iterate_fixed_point(u: Array, iteration_count: int) -> Array:
    for _ in range(iteration_count):
        u = np.tanh(u) + 0.1
    return u


def measure_interrupt_latency(call: Call, delay_seconds: float) -> float:
    """Interrupt `call` after `delay_seconds`, and return how many seconds it takes to stop.

    The KeyboardInterrupt comes from SIGALRM, because sending SIGINT would need another thread.
    """
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal_time = time.perf_counter() + delay_seconds
    try:
        with suppress(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, delay_seconds)
            call()
        return time.perf_counter() - signal_time
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous_handler)


def measure_long_loop(size: int, effort: float) -> Record:
    """Compare the loop with one of a tenth as many iterations, on arrays of `size` elements."""
    u = create_uniform(-1, 1, size, dtype="float32")
    short_count = max(int(ITERATION_COUNT * min(effort, 1)) // 10, 1)
    long_count = 10 * short_count
    fused, eager = partial(cw.fuse(iterate_fixed_point), u), partial(iterate_fixed_point, u)
    validate_close("long_loop", fused(short_count), eager(short_count), 1e-5)
    short_loop, long_loop = partial(fused, short_count), partial(fused, long_count)
    seconds = timeit(long_loop, number=1)
    return {
        "case": f"{long_count} iterations",
        "size": size,
        "cwise_s": seconds,
        "speedup": timeit(partial(eager, long_count), number=1) / seconds,
        "time_growth": seconds / (10 * timeit(short_loop, number=1)),
        "MiB_growth": (measure_peak_bytes(long_loop)[0] - measure_peak_bytes(short_loop)[0]) / MIB,
        "interrupt_s": measure_interrupt_latency(partial(fused, 10 * long_count), seconds / 2),
    }
