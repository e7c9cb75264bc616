"""Expected results of the exact ops, correctly rounded to each dtype."""

import math
from fractions import Fraction

import numpy as np
from cwise._ops.table import OPS, PromotionRule

from tests.support.samples import BOOL, FLOATS, HALF_FLOATS, INTEGERS, get_float_info, widen_half
from tools.accuracy.exact_references import get_exact_reference


@np.errstate(all="ignore")
def cast_exactly(x, dtype):
    """Cast with a single rounding. Float to integer truncates and saturates, and NaN gives 0."""
    dtype, x = np.dtype(dtype), widen_half(np.asarray(x))
    if dtype in HALF_FLOATS:
        info, wide = get_float_info(dtype), x.astype(np.longdouble)
        ulp_exponent = np.maximum(np.frexp(wide)[1] - 1, info.minexp) - info.nmant
        rounded = np.ldexp(np.rint(np.ldexp(wide, -ulp_exponent)), ulp_exponent)
        return rounded.astype(np.float32).astype(dtype)
    if dtype in INTEGERS and x.dtype in FLOATS:
        limits, wide = np.iinfo(dtype), x.astype(np.longdouble)
        low, high = wide <= limits.min, wide >= limits.max
        in_range = np.where(low | high | np.isnan(wide), 0, wide).astype(dtype)
        return np.where(
            low, dtype.type(limits.min), np.where(high, dtype.type(limits.max), in_range)
        )
    return x.astype(dtype)


def convert_to_fraction(x):
    return Fraction(*widen_half(x).as_integer_ratio())


@np.errstate(all="ignore")
def round_fraction(value, dtype):
    """Round the Fraction `value` to the nearest float of `dtype`, with ties to even."""
    info, magnitude = get_float_info(dtype), abs(value)
    exponent = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
    exponent -= magnitude < Fraction(2) ** exponent
    ulp_exponent = max(exponent, info.minexp) - info.nmant
    significand = round(value / Fraction(2) ** ulp_exponent)
    return np.ldexp(np.longdouble(significand), ulp_exponent).astype(dtype)


@np.errstate(all="ignore")
def compute_exact_result(name, *operands):
    """Return the correctly rounded result of op `name` on operands of one dtype."""
    dtype = operands[-1].dtype
    formula = get_exact_reference(name, dtype)
    if OPS[name].promotion_rule is PromotionRule.CAST:
        return cast_exactly(*operands, np.float16)
    if dtype not in HALF_FLOATS:
        return formula(*operands)
    # float64 has enough extra precision that double rounding cannot change a 16-bit result.
    result = formula(
        *(x if x.dtype == BOOL else widen_half(x).astype(np.float64) for x in operands)
    )
    return cast_exactly(result, dtype) if result.dtype == np.float64 else result


def floor_divide_exactly(a, b):
    return Fraction(math.floor(convert_to_fraction(a) / convert_to_fraction(b)))
