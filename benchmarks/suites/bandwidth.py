"""Times memory-bound ops with `out=` against a multithreaded copy of as many bytes."""

from dataclasses import replace
from functools import partial

import cwise as cw

from benchmarks.baselines.memory_copy import get_copy_baseline
from benchmarks.harness.op_calls import (
    check_case_dependencies,
    create_case_columns,
    prepare_case,
    select_op_cases,
)
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.op_cases import OpCase

DEFAULT_OPS = ("relu", "relu_grad", "abs", "add", "maximum", "ceil")
DEFAULT_DTYPES = ("float32", "int8")
DEFAULT_SIZES = (2**20, 2**22, 2**24, 2**26)


def measure_case(case: OpCase, options: Options, report: Report) -> Record | None:
    if not check_case_dependencies(case, options, report):
        return None
    if not (prepared := prepare_case(case, case.create_arguments(), report)):
        return None
    call = partial(getattr(cw, case.op.name), *case.create_arguments())
    calls: dict[str, Call] = {
        "cwise": partial(call, out=call()),
        "copy": get_copy_baseline(prepared.transferred_bytes, options, report),
    }
    times = measure_min_times(calls, 3 * get_time_budget(case.size, options.effort))
    return {
        **create_case_columns(case),
        **create_time_columns(times, ["cwise", "copy"]),
        "GB/s": prepared.transferred_bytes / times["cwise"] / 1e9,
        "vs_copy": compute_speedup(times, ["copy"]),
    }


def run_suite(options: Options, report: Report) -> None:
    options = replace(
        options, ops=options.ops or DEFAULT_OPS, dtypes=options.dtypes or DEFAULT_DTYPES
    )
    cases = select_op_cases(options, report, DEFAULT_SIZES)
    measurements = (measure_case(case, options, report) for case in cases)
    records = report.add_table("Ops with out= vs. a memory copy", measurements, len(cases))
    report.add_min_target(0.9, "fraction of copy bandwidth", records, "vs_copy")
