"""Measures the peak memory that a call allocates in addition to its results."""

from collections.abc import Iterator
from functools import partial

import cwise as cw
import numpy as np
from cwise._cpu.runtime import threads

from benchmarks.harness.allocation import MIB, measure_peak_bytes
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call
from benchmarks.reporting.records import Record
from benchmarks.reporting.report import Report
from benchmarks.workloads.chains import CHAINS, as_tuple
from benchmarks.workloads.layouts import get_layout_factories


def measure_overhead_mib(call: Call, allocates_results: bool) -> float:
    threads.reset_backoff()  # so that `call` runs multithreaded
    peak_bytes, results = measure_peak_bytes(call)
    result_bytes = sum(result.nbytes for result in as_tuple(results)) if allocates_results else 0
    return float(peak_bytes - result_bytes) / MIB


def measure_case(
    label: str, size: int, cwise_call: Call, numpy_call: Call, allocates_results: bool = True
) -> Record:
    cwise_mib = measure_overhead_mib(cwise_call, allocates_results)
    return {
        "case": label,
        "size": size,
        "cwise_MiB": cwise_mib,
        "numpy_MiB": measure_overhead_mib(numpy_call, allocates_results),
        "MiB_per_thread": cwise_mib / cw.get_num_threads(),
    }


def measure_cases(options: Options) -> Iterator[Record]:
    for size in options.get_sizes(2**24):
        if options.filter_ops(["clip"]):
            for label, create_layout in get_layout_factories("float32", size).items():
                operands, _, keywords = create_layout()
                cwise_call = partial(cw.clip, *operands, **keywords)
                numpy_call = partial(np.clip, *operands, **keywords)
                allocates_results = "out" not in keywords
                yield measure_case(
                    f"clip, {label}", size, cwise_call, numpy_call, allocates_results
                )
        for name in options.filter_ops(CHAINS):
            function, arrays = CHAINS[name].function, CHAINS[name].create_inputs("float32", size)
            fused_call = partial(cw.fuse(function), *arrays)
            yield measure_case(f"fused {name}", size, fused_call, partial(function, *arrays))


def run_suite(options: Options, report: Report) -> None:
    records = report.add_table("Peak memory, excluding results", measure_cases(options))
    report.add_max_target(1, "MiB per thread, excluding results", records, "MiB_per_thread")
