"""Compares default threading with one thread while other work contends for the CPUs.

The measurements are sustained call rates. They include stalls, and do not reset cwise's backoff,
the period for which it runs single-threaded after contention has slowed a parallel call.
"""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import partial
from statistics import median
from typing import Any

import cwise as cw
from cwise._cpu.runtime import threads
from cwise._ops.table import OPS

from benchmarks.harness.libraries import check_available, import_optional
from benchmarks.harness.options import Options
from benchmarks.harness.processes import SPAWN_CONTEXT
from benchmarks.harness.timing import (
    Call,
    measure_call_rate,
    wait_for_idle_threads,
)
from benchmarks.harness.validation import (
    validate_op_result,
)
from benchmarks.reporting.records import Record
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import (
    Array,
    get_random_array,
)

ALTERNATION_COUNT = 5
RECOVERY_SECONDS = 2.5  # slightly longer than the maximum backoff
start_barrier: Any = None  # set in each pool worker, so that all workers start timing together


def limit_threads(serial: bool) -> Any:
    """Return a context manager that limits cwise to one thread if `serial` is true."""
    return cw.threads(1) if serial else nullcontext()


def prepare_tanh(x: Array) -> Call:
    validate_op_result("tanh", OPS["tanh"], [x], cw.tanh(x))
    return partial(cw.tanh, x)


def compare_with_serial(label: str, measure_rate: Callable[[bool], float]) -> Record:
    """Call `measure_rate` with `serial` alternately false and true, so that noise affects both."""
    rate_pairs = [(measure_rate(False), measure_rate(True)) for _ in range(ALTERNATION_COUNT)]
    default_rate, serial_rate = (median(rates) for rates in zip(*rate_pairs, strict=True))
    return {
        "case": label,
        "default_s": 1 / default_rate,
        "serial_s": 1 / serial_rate,
        "speedup": default_rate / serial_rate,
    }


def measure_loop_rate(call: Call, seconds: float, serial: bool) -> float:
    with limit_threads(serial):
        return measure_call_rate(call, seconds)


def prepare_matmul_tanh(width: int) -> Call:
    """Return `tanh(a @ b)`, in which the BLAS threads contend with cwise's."""
    a, b = (
        get_random_array("float32", width * width, seed).reshape(width, width) / 8
        for seed in range(2)
    )
    prepare_tanh(a @ b)  # validates the result
    return lambda: cw.tanh(a @ b)


def set_start_barrier(barrier: Any) -> None:
    global start_barrier
    start_barrier = barrier


def measure_worker_rate(size: int, seconds: float, serial: bool) -> float:
    call = prepare_tanh(get_random_array("float32", size))
    start_barrier.wait(timeout=120)
    return measure_loop_rate(call, seconds, serial)


def measure_pool_rate(
    pool: Executor, worker_count: int, size: int, seconds: float, serial: bool
) -> float:
    return sum(pool.map(partial(measure_worker_rate, size, seconds), [serial] * worker_count))


def measure_dask_rate(size: int, seconds: float, serial: bool) -> float:
    def process_chunk(chunk: Array) -> Any:
        with limit_threads(serial):
            return cw.tanh(cw.gelu(chunk))

    values = get_random_array("float32", 16 * size)
    chunked = import_optional("dask.array").from_array(values, size, name=False)
    total = chunked.map_blocks(process_chunk, dtype="float32").sum()
    return measure_call_rate(partial(total.compute, scheduler="threads"), seconds)


def measure_between_matmuls(seconds: float) -> Iterator[Record]:
    for width in (256, 512, 1024):
        measure_rate = partial(measure_loop_rate, prepare_matmul_tanh(width), 2 * seconds)
        yield compare_with_serial(f"tanh(a @ b), {width} x {width}", measure_rate)


def measure_oversubscription(options: Options, report: Report, seconds: float) -> Iterator[Record]:
    """Call cwise from twice as many processes or threads as there are CPUs, and from Dask."""
    worker_count = 2 * cw.get_num_threads()
    pool_factories: dict[str, Callable[..., Executor]] = {
        "processes": partial(ProcessPoolExecutor, mp_context=SPAWN_CONTEXT),
        "threads": ThreadPoolExecutor,
    }
    for size in options.get_sizes(2**17, 2**20):
        for pool_type, create_pool in pool_factories.items():
            initargs = (SPAWN_CONTEXT.Barrier(worker_count),)
            with create_pool(
                worker_count, initializer=set_start_barrier, initargs=initargs
            ) as pool:
                measure_rate = partial(measure_pool_rate, pool, worker_count, size, seconds)
                record = compare_with_serial(f"{worker_count} {pool_type}", measure_rate)
                yield record | {"size": size}
        if check_available(options, report, "dask.array"):
            measure_rate = partial(measure_dask_rate, size, seconds)
            yield compare_with_serial("Dask's threads", measure_rate) | {"size": size}


def measure_recovery(seconds: float, effort: float) -> Iterator[Record]:
    """Compare the parallel speedup on idle CPUs before and after a period of contention."""
    call = prepare_tanh(get_random_array("float32", 2**20))
    measure_rate = partial(measure_loop_rate, call, seconds / 2)
    wait_for_idle_threads()
    threads.reset_backoff()
    idle_record = compare_with_serial("idle CPUs", measure_rate)
    yield idle_record | {"recovered_fraction": None}
    measure_call_rate(prepare_matmul_tanh(512), 8 * seconds)
    deadline = time.perf_counter() + RECOVERY_SECONDS * math.sqrt(min(effort, 1))
    while time.perf_counter() < deadline:
        call()
    recovery_record = compare_with_serial("after the matmul loop", measure_rate)
    yield recovery_record | {
        "recovered_fraction": recovery_record["speedup"] / idle_record["speedup"]
    }


def run_suite(options: Options, report: Report) -> None:
    seconds = 0.5 * options.effort
    records = report.add_table("Between matmuls", measure_between_matmuls(seconds))
    report.add_min_target(0.95, "between matmuls, speedup vs. one thread", records, "speedup")
    measurements = measure_oversubscription(options, report, seconds)
    records = report.add_table("Oversubscription", measurements)
    name = "oversubscription, speedup vs. one thread per worker"
    report.add_min_target(0.8, name, records, "speedup")
    measurements = measure_recovery(seconds, options.effort)
    records = report.add_table("Recovery after contention", measurements)
    name = "fraction of the speedup recovered after contention"
    report.add_min_target(0.9, name, records, "recovered_fraction")
