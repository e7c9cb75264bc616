"""Determines whether a cwise op has the same result as the NumPy call that it replaces."""

from functools import lru_cache
from typing import Any

import numpy as np

from cwise._fuse.tracer.numpy_casts import FLOAT_TO_INTEGER_CAST
from cwise._interop.adapter import CallForm
from cwise._ops.operand import get_type_code_name
from cwise._ops.promotion import BFLOAT16_DTYPES
from cwise._ops.table import PromotionRule

PYTHON_SCALAR_SAMPLES = {"int": 1, "float": 1.0, "None": None}


def cast_matches_numpy(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Return whether cwise casts `source` to `target` as NumPy does.

    Float to integer differs: only cwise saturates.
    """
    return source.kind in "biu" + "f" * (target.kind in "bf") and target.kind in "biuf"


@lru_cache(maxsize=1024)
def matches_numpy_result(
    call_form: CallForm,
    result_type_code: int,
    type_codes: tuple[int, ...],
    dtype: Any,
    out_dtype: Any,
) -> bool:
    """Return whether NumPy accepts the operands, and returns a new array of the result type."""
    names = [get_type_code_name(type_code) for type_code in type_codes]
    if any(name in BFLOAT16_DTYPES for name in (*names, get_type_code_name(result_type_code))):
        return False  # bfloat16 is promoted by its own library's rules
    result_dtype = np.dtype(get_type_code_name(result_type_code))
    if out_dtype is not None and not (
        out_dtype.kind != "V" and np.can_cast(result_dtype, out_dtype, "same_kind")
    ):
        return False
    if call_form.operation is FLOAT_TO_INTEGER_CAST:
        return True
    if call_form.operation.definition.promotion_rule is PromotionRule.CAST:
        return names[0] not in PYTHON_SCALAR_SAMPLES and cast_matches_numpy(
            np.dtype(names[0]), result_dtype
        )
    samples = [
        PYTHON_SCALAR_SAMPLES[n] if n in PYTHON_SCALAR_SAMPLES else np.empty(0, n) for n in names
    ]
    try:
        numpy_result = call_form.function(*samples, **({} if dtype is None else {"dtype": dtype}))
    except (TypeError, ValueError, AttributeError):
        return False
    return (
        type(numpy_result) is np.ndarray
        and numpy_result.dtype == result_dtype
        and numpy_result is not samples[0]
    )
