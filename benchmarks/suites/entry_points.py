"""Times an op through each of cwise's entry points, against NumPy on the same array type."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import cwise as cw
import numpy as np
from cwise._ops.table import OPS

from benchmarks.harness.libraries import check_available, import_optional
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import validate_op_result
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import Array, get_random_array


def generate_entry_points(
    op_name: str, x: Array, options: Options, report: Report
) -> Iterator[tuple[str, Any, Call, Call]]:
    """Yield (entry point name, operand, cwise call, NumPy call) for each entry point."""
    op, ufunc, out = getattr(cw, op_name), getattr(np, op_name), np.empty_like(x)
    yield "ndarray", x, partial(op, x), partial(ufunc, x)
    yield "out=", x, partial(op, x, out=out), partial(ufunc, x, out=out)
    yield "fuse", x, partial(cw.fuse(lambda x: ufunc(x)), x), partial(ufunc, x)
    q = cw.QTensor(get_random_array("int8", x.size), exponent=-4)
    yield "QTensor", q, partial(op, q), lambda: ufunc(q.values * np.float32(2**-4))
    if check_available(options, report, "pandas"):
        series = import_optional("pandas").Series(x)
        yield "pandas", series, partial(op, series), partial(ufunc, series)
    if check_available(options, report, "dask.array"):
        chunked = import_optional("dask.array").from_array(x, chunks=max(x.size // 8, 1))
        yield "Dask", chunked, lambda: op(chunked).compute(), lambda: ufunc(chunked).compute()


def measure_cases(options: Options, report: Report) -> Iterator[Record]:
    for size in options.get_sizes(2**20, 2**24):
        x = get_random_array("float32", size, distribution=options.distribution)
        for op_name in options.filter_ops(["abs", "exp", "tanh"]):
            entry_points = generate_entry_points(op_name, x, options, report)
            for entry_point, operand, cwise_call, numpy_call in entry_points:
                label = f"{op_name}, {entry_point}"
                validate_op_result(
                    label, OPS[op_name], [np.asarray(operand)], np.asarray(cwise_call())
                )
                calls = {"cwise": cwise_call, "numpy": numpy_call}
                times = measure_min_times(calls, 3 * get_time_budget(size, options.effort))
                yield {
                    "case": label,
                    "size": size,
                    **create_time_columns(times, [*calls]),
                    "speedup": compute_speedup(times, ["numpy"]),
                }


def run_suite(options: Options, report: Report) -> None:
    records = report.add_table("Entry points, on float32", measure_cases(options, report))
    report.add_min_target(1, "entry points, speedup vs. NumPy", records, "speedup")
