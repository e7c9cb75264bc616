"""Times every element-wise op against NumPy, PyTorch, ONNX Runtime, OpenCV and a memory copy."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.baselines.implementation import Implementation, UnsupportedError
from benchmarks.baselines.memory_copy import get_copy_baseline
from benchmarks.harness.libraries import check_available
from benchmarks.harness.op_calls import (
    ALL_SIZES,
    check_case_dependencies,
    create_case_columns,
    prepare_case,
    select_op_cases,
)
from benchmarks.harness.options import Options
from benchmarks.harness.timing import get_time_budget, measure_min_times
from benchmarks.harness.validation import is_float_array, sample_elements
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns, format_size
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import Array
from benchmarks.workloads.op_cases import OpCase

# The modules that each optional baseline imports. Its ops are in `benchmarks.baselines.<name>_ops`.
REQUIRED_MODULES = {"torch": ["torch"], "onnx": ["onnxruntime", "onnx"], "opencv": ["cv2"]}
BASELINES = ["numpy", *REQUIRED_MODULES]


def prepare_baselines(
    op_name: str, arguments: Sequence[Any], options: Options, report: Report
) -> Iterator[tuple[str, Implementation]]:
    """Yield the name and implementation of each optional baseline that supports the op."""
    for baseline, module_names in REQUIRED_MODULES.items():
        if check_available(options, report, *module_names):
            with suppress(UnsupportedError):
                module = import_module(f"benchmarks.baselines.{baseline}_ops")
                yield baseline, module.prepare_op(op_name, arguments)


def has_same_semantics(result: Array, size: int, cwise_sample: Array) -> bool:
    """Return False if a baseline's `result` shows a different op, such as a saturating add."""
    if result.size != size or result.dtype != cwise_sample.dtype:
        return False
    return is_float_array(cwise_sample) or np.array_equal(sample_elements(result), cwise_sample)


def measure_case(case: OpCase, options: Options, report: Report) -> Record | None:
    if not check_case_dependencies(case, options, report):
        return None
    arguments = case.create_arguments()
    if case.op.operands[0] == "grad":  # a gradient op's error bound is specified at grad = 1
        arguments[0] = np.ones_like(arguments[0])
    if not (prepared := prepare_case(case, arguments, report)):
        return None
    calls, cwise_sample = prepared.calls, prepared.result_sample
    samples = {"cwise": cwise_sample, "numpy": sample_elements(calls["numpy"]())}
    for baseline, implementation in prepare_baselines(case.op.name, arguments, options, report):
        result = implementation.to_numpy(implementation.call())
        if has_same_semantics(result, case.size, cwise_sample):
            calls[baseline], samples[baseline] = implementation.call, sample_elements(result)

    ulp_errors: dict[str, float | None] = {}
    accurate_baselines = BASELINES  # those within cwise's error bound
    if check_available(options, report, "scipy", "mpmath", "ml_dtypes"):
        accuracy = import_module("benchmarks.harness.accuracy")
        ulp_errors = {
            name: accuracy.measure_ulp_error(case.op, arguments, sample, cwise_sample)
            for name, sample in samples.items()
        }
        ulp_bound = accuracy.get_ulp_bound(case.op, cwise_sample.dtype)
        accurate_baselines = [
            name for name in BASELINES if (ulp_errors.get(name) or 0) <= ulp_bound
        ]
    calls["copy"] = get_copy_baseline(prepared.transferred_bytes, options, report)
    times = measure_min_times(calls, get_time_budget(case.size, options.effort))
    record = create_case_columns(case)
    for name in ["cwise", *BASELINES]:
        record |= create_time_columns(times, [name]) | {f"{name}_ulp": ulp_errors.get(name)}
    return record | {
        "copy_s": times["copy"],
        "speedup": compute_speedup(times, BASELINES),
        "vs_accurate": compute_speedup(times, accurate_baselines),
    }


def measure_cases(
    title: str, cases: list[OpCase], options: Options, report: Report
) -> list[Record]:
    """Measure `cases`, and add their records to `report` as the table `title`."""
    measurements = (measure_case(case, options, report) for case in cases)
    return report.add_table(title, measurements, len(cases))


def run_suite(options: Options, report: Report) -> None:
    cases = select_op_cases(options, report, ALL_SIZES)
    records = measure_cases("Ops vs. all baselines", cases, options, report)
    name = "speedup vs. the fastest baseline"
    for size in dict.fromkeys(case.size for case in cases):
        group = [r for r in records if r["size"] == size]
        report.add_mean_target(2, f"{name} at {format_size(size)}", group, "speedup")
    report.add_min_target(0.9, f"{name} within cwise's error bound", records, "vs_accurate")
    if options.chart_path and records and check_available(options, report, "matplotlib"):
        import_module("benchmarks.reporting.chart").save_chart(records, options.chart_path)
