"""NumPy reference implementations of the exact (correctly rounded) ops.

All operands of a call have the same dtype, which NumPy must support natively.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
from cwise._ops.table import OPS, HalfPrecisionMode

Array = Any  # an ndarray of a numeric dtype, or an object array of mpmath numbers
Reference = Callable[..., Array]
finfo: Any = ml_dtypes.finfo  # unlike np.finfo, this supports bfloat16


def minimum(a: Array, b: Array) -> Array:
    return np.where((a < b) | (a != a) | ((a == b) & np.signbit(a)), a, b)


def maximum(a: Array, b: Array) -> Array:
    return np.where((a > b) | (a != a) | ((a == b) & np.signbit(b)), a, b)


def clip(x: Array, low: Array, high: Array) -> Array:
    return minimum(maximum(x, low), high)


def make_nan_ignoring(select: Reference) -> Reference:
    """Wrap the binary function `select` to return the other operand where one is NaN."""
    return lambda a, b: np.where(a != a, b, np.where(b != b, a, select(a, b)))


def round_away(x: Array) -> Array:
    if x.dtype.kind != "f":
        return x
    fractional_part, integer_part = np.modf(x)
    return np.where(np.abs(fractional_part) >= 0.5, integer_part + np.sign(x), integer_part)


def reciprocal(x: Array) -> Array:
    """Return np.reciprocal(x), with the x86 result for an integer zero on every platform."""
    result = np.reciprocal(x)
    if result.dtype.kind == "f":
        return result
    return np.where(x == 0, np.iinfo(result.dtype).min if x.itemsize >= 4 else 0, result)


def nan_to_num(x: Array, dtype: Any = None) -> Array:
    """Replace NaN by 0, and infinities by the finite limits of `dtype` (default: x.dtype)."""
    if x.dtype.kind != "f":
        return x
    largest = x.dtype.type(finfo(dtype or x.dtype).max)
    return np.nan_to_num(x, posinf=largest, neginf=-largest)


def make_zero(x: Array) -> Array:
    return x.dtype.type(0)


def make_flush_to_zero(reference: Reference) -> Reference:
    """Wrap `reference` to flush operands and results to zero if they are subnormal in float32."""

    def flush_subnormals(x: Array) -> Array:
        return np.where(abs(x.astype(np.float32)) < 2.0**-126, x * 0, x)

    return lambda *operands: flush_subnormals(reference(*map(flush_subnormals, operands)))


SAME_AS_NUMPY = (
    *("add", "subtract", "multiply", "divide", "negative", "abs", "square", "sign", "sqrt"),
    *("floor_divide", "remainder", "floor", "ceil", "trunc", "isnan", "isfinite", "where"),
    *("less", "less_equal", "greater", "greater_equal", "equal", "not_equal", "isinf", "signbit"),
    *("positive", "fabs", "copysign", "heaviside", "fmod", "rint"),
    *("bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"),
    *("logical_and", "logical_or", "logical_xor", "logical_not"),
)
EXACT_OPS: dict[str, Reference] = {name: getattr(np, name) for name in SAME_AS_NUMPY} | {
    "relu": lambda x: maximum(x, make_zero(x)),
    "relu6": lambda x: clip(x, make_zero(x), x.dtype.type(6)),
    "relu_grad": lambda grad, x: np.where(x > 0, grad, make_zero(x)),
    "relu6_grad": lambda grad, x: np.where((x > 0) & (x < 6), grad, make_zero(x)),
    "clip": clip,
    "maximum": maximum,
    "minimum": minimum,
    "fmax": make_nan_ignoring(maximum),
    "fmin": make_nan_ignoring(minimum),
    "nan_to_num": nan_to_num,
    "reciprocal": reciprocal,
    "mul_ftz": np.multiply,
    "fast_divide": np.divide,
    "fast_divide_ftz": np.divide,
    "round": lambda x: np.rint(x) if x.dtype.kind == "f" else x,
    "round_away": round_away,
    "lround": lambda x: round_away(x).astype(np.int64),
    "astype": lambda x: x,  # the caller rounds to the target dtype
}


def get_exact_reference(name: str, dtype: Any) -> Reference:
    """Return the reference of op `name` for `dtype`. It also accepts operands of a wider dtype."""
    if OPS[name].flushes_subnormals and dtype == np.float32:
        return make_flush_to_zero(EXACT_OPS[name])
    if OPS[name].half_precision_mode is HalfPrecisionMode.DEDICATED_FORMULAS:
        return partial(EXACT_OPS[name], dtype=dtype)
    return EXACT_OPS[name]
