"""Runs the `baseline_ops` suite on wide ranges, full-range divisors, NaNs and subnormals."""

from dataclasses import replace

from benchmarks.harness.op_calls import select_op_cases
from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report
from benchmarks.suites.baseline_ops import measure_cases
from benchmarks.workloads.inputs import DISTRIBUTIONS, FLOAT_DTYPES

DEFAULT_OPS = ("multiply", "divide", "sqrt", "floor_divide", "remainder", "exp", "log", "tanh",
               "pow", "erf", "sigmoid", "softplus", "gelu", "silu_grad")  # fmt: skip
DEFAULT_DTYPES = ("float32", "float64", "int32", "int64", "uint64")


def run_suite(options: Options, report: Report) -> None:
    if not options.full:
        options = replace(
            options, ops=options.ops or DEFAULT_OPS, dtypes=options.dtypes or DEFAULT_DTYPES
        )
    for distribution in DISTRIBUTIONS[1:]:  # all except "normal"
        cases = select_op_cases(replace(options, distribution=distribution), report, [2**20])
        cases = [case for case in cases if case.dtype in FLOAT_DTYPES or distribution == "wide"]
        title = f"Ops vs. all baselines, on {distribution} data"
        records = measure_cases(title, cases, options, report)
        name = f"{distribution} data, speedup vs. the fastest baseline"
        report.add_mean_target(None, name, records, "speedup")
        report.add_min_target(0.9, f"{name} within cwise's error bound", records, "vs_accurate")
