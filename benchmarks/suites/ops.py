"""Times every element-wise op against NumPy. This is the default suite."""

from cwise._ops.table import OPS

from benchmarks.harness.op_calls import (
    ALL_SIZES,
    LARGE_SIZE,
    check_case_dependencies,
    create_case_columns,
    prepare_case,
    select_op_cases,
)
from benchmarks.harness.options import Options
from benchmarks.harness.timing import get_time_budget, measure_min_times
from benchmarks.reporting.overview import format_overview
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns, format_size
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import DTYPES
from benchmarks.workloads.op_cases import OpCase

# Targets for the geometric mean of the speedup: by size, and for two subsets at 2**20 elements.
MEAN_TARGET_BY_SIZE = {64: 2, 2**20: 10, LARGE_SIZE: 5}
FLOAT32_TARGET = 5
ACTIVATION_TARGET = 10
ACTIVATIONS = ("leaky_relu", "elu", "silu", "gelu", "gelu_tanh", "mish", "hardsigmoid",
               "hardswish", "log_sigmoid")  # fmt: skip
GRADIENTS = [name for name in OPS if name.endswith("_grad") and not name.startswith("relu")]


def measure_case(case: OpCase, options: Options, report: Report) -> Record | None:
    if not check_case_dependencies(case, options, report):
        return None
    if not (prepared := prepare_case(case, case.create_arguments(), report)):
        return None
    times = measure_min_times(prepared.calls, get_time_budget(case.size, options.effort))
    return {
        **create_case_columns(case),
        **create_time_columns(times, ["cwise", "numpy"]),
        "speedup": compute_speedup(times, ["numpy"]),
        "GB/s": prepared.transferred_bytes / times["cwise"] / 1e9,
    }


def add_size_targets(size: int, records: list[Record], report: Report) -> None:
    """Add the targets for `records`, the cases of `size` elements."""
    name = f"speedup vs. NumPy at {format_size(size)}"
    report.add_mean_target(MEAN_TARGET_BY_SIZE.get(size), name, records, "speedup")
    for dtype in DTYPES if size == 2**20 else ("float32", "float64"):
        minimum = FLOAT32_TARGET if (dtype, size) == ("float32", 2**20) else None
        group = [r for r in records if r["dtype"] == dtype]
        report.add_mean_target(minimum, f"{name}, {dtype}", group, "speedup")
    if size == 2**20:
        group = [r for r in records if r["case"] in (*ACTIVATIONS, *GRADIENTS)]
        report.add_mean_target(
            ACTIVATION_TARGET, f"{name}, activations and gradients", group, "speedup"
        )
    report.add_min_target(1, name, records, "speedup")


def run_suite(options: Options, report: Report) -> None:
    cases = select_op_cases(options, report, ALL_SIZES if options.full else [*MEAN_TARGET_BY_SIZE])
    measurements = (measure_case(case, options, report) for case in cases)
    records = report.add_table("Ops vs. NumPy", measurements, len(cases))
    if records and not options.show_rows:
        report.print_line(format_overview(records))
    for size in dict.fromkeys(case.size for case in cases):
        add_size_targets(size, [r for r in records if r["size"] == size], report)
