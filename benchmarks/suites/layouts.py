"""Times broadcasts, strides, casts, masks and in-place calls against NumPy and PyTorch."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import UnsupportedError
from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import sample_elements, validate_close
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import Array, get_float_info
from benchmarks.workloads.layouts import Layout, get_layout_factories

ARITIES = {"add": 2, "maximum": 2, "clip": 3, "tanh": 1}


def prepare_torch(op_name: str, operands: list[Array], keywords: dict[str, Array]) -> Call:
    torch_ops = import_module("benchmarks.baselines.torch_ops")
    call = partial(torch_ops.get_torch_function(op_name), *map(torch_ops.to_torch, operands))
    tensors: dict[str, Any] = {key: torch_ops.to_torch(x) for key, x in keywords.items()}
    if "where" in tensors:  # PyTorch's ops have no where=
        return lambda: torch_ops.torch.where(
            tensors["where"], call(), tensors["out"], out=tensors["out"]
        )
    return partial(call, **tensors)


def measure_case(op_name: str, layout: Layout, options: Options, report: Report) -> Record:
    operands, keywords = layout.operands[: ARITIES[op_name]], layout.keywords
    calls: dict[str, Call] = {
        "cwise": partial(getattr(cw, op_name), *operands, **keywords),
        "numpy": partial(getattr(np, op_name), *operands, **keywords),
    }
    expected = getattr(np, op_name)(*operands)
    if "where" in keywords:
        expected = np.where(keywords["where"], expected, keywords["out"])
    actual = calls["cwise"]()
    tolerance = 4 * float(get_float_info(actual.dtype).eps)
    validate_close(op_name, sample_elements(actual), sample_elements(expected), tolerance)
    if check_available(options, report, "torch"):
        with suppress(UnsupportedError):
            calls["torch"] = prepare_torch(op_name, operands, keywords)
    times = measure_min_times(calls, 3 * get_time_budget(expected.size, options.effort))
    return {
        "size": expected.size,
        **create_time_columns(times, ["cwise", "numpy", "torch"]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
        "speedup": compute_speedup(times, ["numpy", "torch"]),
    }


def measure_cases(options: Options, report: Report) -> Iterator[Record]:
    for size in options.get_sizes(2**20):
        for dtype in options.filter_dtypes(["float32", "float64"]):
            for layout_label, create_layout in get_layout_factories(dtype, size).items():
                for op_name in options.filter_ops(ARITIES):
                    if (layout := create_layout()).applies_to_unary or ARITIES[op_name] > 1:
                        columns = {"case": op_name, "layout": layout_label, "dtype": dtype}
                        yield columns | measure_case(op_name, layout, options, report)


def run_suite(options: Options, report: Report) -> None:
    records = report.add_table("Layouts", measure_cases(options, report))
    report.add_mean_target(2, "layouts, speedup vs. the fastest baseline", records, "speedup")
    report.add_min_target(1, "layouts, speedup vs. NumPy", records, "vs_numpy")
