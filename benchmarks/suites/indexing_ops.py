"""Times the gather, scan, search and scatter ops against NumPy, PyTorch and JAX."""

import math
from contextlib import suppress
from functools import partial

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import UnsupportedError
from benchmarks.baselines.indexing_ops import BASELINES
from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import (
    is_float_array,
    sample_elements,
    validate_close,
    validate_dtype,
)
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns, format_size
from benchmarks.reporting.report import Report
from benchmarks.workloads.indexing_ops import (
    INDEXING_OP_DTYPES,
    SEARCH_OPS,
    TABLE_LENGTHS,
    IndexingCase,
    create_arguments,
    list_cases,
)
from benchmarks.workloads.inputs import Array

MEDIUM_SIZE = 2**20
DEFAULT_SIZES = (2**14, MEDIUM_SIZE, 2**24)


def is_default_case(case: IndexingCase, options: Options) -> bool:
    """Return whether `case` runs without --full. The baselines take seconds on the others."""
    is_first_dtype = case.dtype == options.filter_dtypes(INDEXING_OP_DTYPES[case.op_name])[0]
    if case.size > MEDIUM_SIZE:
        return is_first_dtype and case.table_length <= min(TABLE_LENGTHS)
    if case.table_length == max(TABLE_LENGTHS):
        return is_first_dtype and case.size == MEDIUM_SIZE
    return is_first_dtype or case.op_name not in SEARCH_OPS


def validate_baseline(label: str, actual: Array, expected: Array, term_count: int) -> None:
    """Compare a sample of `actual`, allowing for another order of `term_count` operations."""
    expected, tolerance = sample_elements(expected), 0
    if is_float_array(expected):
        tolerance = 16 * math.sqrt(term_count) * np.finfo(expected.dtype).eps * abs(expected).max()
    validate_close(label, sample_elements(actual), expected, tolerance)


def measure_case(case: IndexingCase, options: Options, report: Report) -> Record:
    name, arguments = case.op_name, create_arguments(case)
    expected = getattr(np, name)(*arguments)
    calls: dict[str, Call] = {"cwise": partial(getattr(cw, name), *arguments)}
    validate_dtype(name, result := calls["cwise"](), expected)
    validate_close(name, result, expected)
    for library, prepare in BASELINES.items():
        if check_available(options, report, library):
            with suppress(UnsupportedError):
                calls[library], to_numpy = prepare(name, arguments)
                if library != "numpy":
                    result = to_numpy(calls[library]())
                    validate_baseline(f"{name} in {library}", result, expected, case.size)
    times = measure_min_times(calls, 2 * get_time_budget(case.size, options.effort))
    table_label = f", table of {format_size(case.table_length)}" if case.table_length else ""
    return {
        **{"case": name + table_label, "data": case.layout, "dtype": case.dtype, "size": case.size},
        **create_time_columns(times, ["cwise", *BASELINES]),
        "speedup": compute_speedup(times, [*BASELINES]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
    }


def run_suite(options: Options, report: Report) -> None:
    cases = [
        case
        for size in options.get_sizes(*DEFAULT_SIZES)
        for name in options.filter_ops(INDEXING_OP_DTYPES)
        for dtype in options.filter_dtypes(INDEXING_OP_DTYPES[name])
        for case in list_cases(name, dtype, size)
        if options.full or is_default_case(case, options)
    ]
    measurements = (measure_case(case, options, report) for case in cases)
    records = report.add_table("Indexing ops", measurements, len(cases))
    target_name = "speedup vs. the fastest baseline"
    report.add_mean_and_min_targets(2, 0.9, f"indexing ops, {target_name}", records, "speedup")
    for name in INDEXING_OP_DTYPES:
        group = [r for case, r in zip(cases, records, strict=True) if case.op_name == name]
        report.add_mean_target(2, f"{name}, {target_name}", group, "speedup")
        if name in SEARCH_OPS:
            group = [r for r in group if r["data"] == "random"]
            random_name = f"{name} with random keys, speedup vs. NumPy"
            report.add_mean_and_min_targets(5, None, random_name, group, "vs_numpy")
