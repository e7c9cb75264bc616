"""Selects the single-op cases to run, and prepares a validated call for each."""

from collections.abc import Callable, Sequence
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import cwise as cw
import numpy as np
from cwise._ops.table import OP_DEFINITIONS, OPS

from benchmarks.baselines.numpy_ops import SCIPY_OPS, get_numpy_function
from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call
from benchmarks.harness.validation import sample_elements, validate_op_result
from benchmarks.reporting.records import Record, format_size
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import DTYPES, Array
from benchmarks.workloads.op_cases import OpCase, generate_op_cases, get_applicable_dtypes

LARGE_SIZE = 2**24
ALL_SIZES = (64, 2**14, 2**20, LARGE_SIZE)
# Timing every case at LARGE_SIZE takes minutes, so an unfiltered run takes every 17th.
LARGE_CASE_INTERVAL = 17


class PreparedCase(NamedTuple):
    calls: dict[str, Call]  # keys are "cwise" and "numpy"
    result_sample: Array  # sampled from cwise's validated result
    transferred_bytes: int  # total size of the inputs and the result


def select_op_cases(options: Options, report: Report, default_sizes: Sequence[int]) -> list[OpCase]:
    """Return the cases that match `options`, at `default_sizes` unless --size is given."""
    ops = [OPS[name] for name in options.filter_ops(op.name for op in OP_DEFINITIONS)]
    user_array = np.load(options.input_path) if options.input_path else None
    if user_array is None:
        dtypes, sizes = options.filter_dtypes(DTYPES), options.get_sizes(*default_sizes)
    else:
        dtypes, sizes = [user_array.dtype.type.__name__], [user_array.size]
    has_filter = options.sizes or options.ops or options.dtypes or options.input_path
    all_cases = []
    for size in sizes:
        cases = [
            case
            for dtype in dtypes
            for op in ops
            if dtype in get_applicable_dtypes(op) or (user_array is not None and options.ops)
            for case in generate_op_cases(op, dtype, size, options.distribution, user_array)
        ]
        if size == LARGE_SIZE and not (options.full or has_filter):
            report.add_skipped(
                f"all but every {LARGE_CASE_INTERVAL}th case at {format_size(size)}; see --full"
            )
            cases = cases[::LARGE_CASE_INTERVAL]
        all_cases += cases
    return all_cases


def wrap_in_python_function(function: Callable[..., Any], arity: int) -> Callable[..., Any]:
    wrappers: list[Callable[..., Any]] = [
        lambda a: function(a),
        lambda a, b: function(a, b),
        lambda a, b, c: function(a, b, c),
    ]
    return wrappers[arity - 1]


def check_case_dependencies(case: OpCase, options: Options, report: Report) -> bool:
    """Return whether the libraries that `case` needs are usable; if not, note it in `report`."""
    uses_bfloat16 = "bfloat16" in (case.dtype, *case.scalars)
    if uses_bfloat16 and not check_available(options, report, "ml_dtypes"):
        return False
    if case.op.name in SCIPY_OPS and case.dtype == "longdouble":
        report.add_skipped(f"{', '.join(SCIPY_OPS)} in longdouble (unsupported by SciPy)")
        return False
    return case.op.name not in SCIPY_OPS or check_available(options, report, "scipy")


def prepare_case(case: OpCase, arguments: Sequence[Any], report: Report) -> PreparedCase | None:
    """Validate cwise's result and return the calls to time, or None if the op rejects the input."""
    cwise_function, numpy_function = getattr(cw, case.op.name), get_numpy_function(case.op.name)
    try:
        result = cwise_function(*arguments)
    except (ZeroDivisionError, ValueError, OverflowError) as error:
        if case.distribution == "normal" and case.user_array is None:
            raise
        report.add_skipped(f"{case.label} in {case.dtype}, which rejects this input ({error})")
        return None
    validate_op_result(f"{case.label} in {case.dtype}", case.op, arguments, result)
    if isinstance(numpy_function, FunctionType):  # add one Python call to cwise and to NumPy
        cwise_function = wrap_in_python_function(cwise_function, len(arguments))
    return PreparedCase(
        {
            "cwise": partial(cwise_function, *arguments),
            "numpy": partial(numpy_function, *arguments),
        },
        sample_elements(result),
        result.nbytes + sum(x.nbytes for x in arguments if isinstance(x, np.ndarray)),
    )


def create_case_columns(case: OpCase) -> Record:
    """Return the columns that identify `case` in a result table."""
    return {"case": case.label, "dtype": case.dtype, "size": case.size}
