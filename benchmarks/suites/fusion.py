"""Times fused chains against eager NumPy and against compilers, excluding compile time."""

import math
import time
from collections.abc import Iterator
from functools import partial
from itertools import product

import cwise as cw

from benchmarks.baselines.compilers import COMPILERS
from benchmarks.baselines.memory_copy import get_copy_baseline
from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.processes import run_in_new_process
from benchmarks.harness.timing import (
    Call,
    get_time_budget,
    measure_min_times,
)
from benchmarks.harness.validation import (
    validate_outputs,
)
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.chains import CHAINS, as_tuple
from benchmarks.workloads.transformer import create_block_arguments, transformer_block

DEFAULT_SIZES = (64, 2**12, 2**14, 2**20, 2**24)
MIN_COMPILER_SIZE = 2**14  # smaller cases are timed against NumPy only
TOKEN_COUNT = 512


def measure_chain(name: str, dtype: str, size: int, options: Options, report: Report) -> Record:
    function, arrays = CHAINS[name].function, CHAINS[name].create_inputs(dtype, size)
    calls: dict[str, Call] = {"cwise": partial(cw.fuse(function), *arrays)}
    for library, prepare in COMPILERS.items():
        if size >= MIN_COMPILER_SIZE and check_available(options, report, library):
            try:
                (call := prepare(function, arrays))()
            except RuntimeError as error:  # for example, torch.compile finds no C++ compiler
                report.add_skipped(f"{library}, which failed: {str(error).splitlines()[0]}")
            else:
                calls[library] = call
    expected = as_tuple(function(*arrays))
    for library, call in calls.items():
        validate_outputs(f"{name} in {library}", call, expected)
    calls["numpy"] = partial(function, *arrays)
    calls["copy"] = get_copy_baseline(sum(x.nbytes for x in (*arrays, *expected)), options, report)
    times = measure_min_times(calls, 5 * get_time_budget(size, options.effort))
    vs_compilers, vs_copy = compute_speedup(times, [*COMPILERS]), times["copy"] / times["cwise"]
    return {
        **{"case": name, "dtype": expected[0].dtype.name, "size": size},
        **create_time_columns(times, ["cwise", "numpy", *COMPILERS, "copy"]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
        "vs_compilers": vs_compilers,
        "vs_copy": vs_copy,
        # True if a 2x speedup over the fastest compiler would exceed the copy's bandwidth.
        "memory_bound": vs_compilers is not None and 2 * vs_copy > vs_compilers,
    }


def time_first_call(name: str) -> float:
    fused, arrays = cw.fuse(CHAINS[name].function), CHAINS[name].create_inputs("float32", 64)
    start = time.perf_counter()
    fused(*arrays)
    return time.perf_counter() - start


def measure_first_calls(options: Options) -> Iterator[Record]:
    for name in options.filter_ops(CHAINS):
        repetitions = range(math.ceil(3 * options.effort))
        seconds = min(run_in_new_process(partial(time_first_call, name)) for _ in repetitions)
        yield {"case": name, "ms": seconds * 1e3}


def measure_transformer_block(options: Options) -> Record:
    arguments = create_block_arguments(TOKEN_COUNT)
    calls = {
        "cwise": partial(cw.fuse(transformer_block), *arguments),
        "numpy": partial(transformer_block, *arguments),
    }
    validate_outputs("the GPT-2 block", calls["cwise"], [calls["numpy"]()])
    times = measure_min_times(calls, 2 * options.effort)
    return {
        "case": f"gpt2, {TOKEN_COUNT} tokens",
        **create_time_columns(times, [*calls]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
    }


def add_chain_targets(records: list[Record], report: Report) -> None:
    name = "fused chains, speedup vs. NumPy"
    group = [r for r in records if r["size"] >= 64]
    report.add_min_target(1, f"{name}, size >= 64", group, "vs_numpy")
    group = [r for r in records if r["size"] >= 2**20]
    report.add_mean_target(4, f"{name}, size >= 2**20", group, "vs_numpy")
    name = "fused chains, speedup vs. the fastest compiler"
    report.add_mean_target(2, name, records, "vs_compilers")
    group = [r for r in records if not r["memory_bound"]]
    report.add_mean_target(2, f"{name}, not memory-bound", group, "vs_compilers")
    group = [r for r in records if r["memory_bound"]]
    report.add_min_target(0.9, "memory-bound chains, fraction of copy bandwidth", group, "vs_copy")


def run_suite(options: Options, report: Report) -> None:
    dtypes = options.filter_dtypes(["float32", "float64"])
    cases = [*product(options.get_sizes(*DEFAULT_SIZES), dtypes, options.filter_ops(CHAINS))]
    measurements = (
        measure_chain(name, dtype, size, options, report) for size, dtype, name in cases
    )
    add_chain_targets(report.add_table("Fused chains", measurements, len(cases)), report)
    title = "First call in a new process, on 64 elements"
    records = report.add_table(title, measure_first_calls(options))
    report.add_max_target(20, "milliseconds for the first fused call", records, "ms")
    if options.filter_ops(["gpt2"]):
        report.add_table("Transformer block", [measure_transformer_block(options)])
