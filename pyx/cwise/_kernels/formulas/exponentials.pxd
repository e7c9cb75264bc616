# exp, exp2, expm1 and tanh. `exp_core.pxd` has the shared range reduction and error analysis.
# longdouble calls the C library.
from cwise._kernels.formulas.exp_core cimport *


cdef extern from "math.h" nogil:
    longdouble exp2l(longdouble x)
    longdouble tanhl(longdouble x)


cdef inline vec[real] clamp_to_exp_max(vec[real] x) noexcept nogil:
    if real is longdouble:
        return x
    else:
        return vector_min(splat_like(x, EXP_MAX_INPUT), x)


cdef inline vec[real] exp(vec[real] x) noexcept nogil:
    """Table lookup and polynomial. x is clamped to where the result is already 0 or infinite."""
    if real is longdouble:
        return splat(expl(x.v))
    else:
        x = clamp_to_exp_max(clamp_to_exp_min(x))
        return scale_by_exponent(exp_significand(x), exp_shifted_exponent(x), 3)


cdef inline vec[real] exp2(vec[real] x) noexcept nogil:
    """As `exp`, with the exact reduction x = n + r, for a multiple n of 1/8 and |r| <= 1/16."""
    cdef vec[real] min_input, shifted, r, table_entry
    if real is longdouble:
        return splat(exp2l(x.v))
    else:
        min_input = splat_like(x, EXP_MIN_INPUT) * LOG2_E
        x = vector_min(-min_input, vector_max(min_input, x))
        shifted = x + rounding_shift(x, 3)
        r, table_entry = x - (shifted - rounding_shift(x, 3)), lookup(shifted, EXP2_TABLE)
        return scale_by_exponent(
            mul_add(table_entry * r, polynomial(r, EXP2_SERIES), table_entry), shifted, 3
        )


cdef inline vec[real] expm1(vec[real] x) noexcept nogil:
    return exp_minus_one(clamp_to_exp_max(x))


cdef inline vec[real] tanh(vec[real] x) noexcept nogil:
    """tanh(|x|) with the sign of x. |x| is clamped to where the result rounds to 1.

    float: a piecewise minimax polynomial in the offset from a tabulated point. The error comes
    mainly from the last multiply-add.

    double: an odd minimax polynomial below TANH_SERIES_LIMIT, and 1 - 2 / (exp(2 |x|) + 1) above
    it. There the errors of exp and of the division dominate.
    """
    cdef vec[real] abs_x, key, offset, square, series_result, exp_result, result
    if real is longdouble:
        return splat(tanhl(x.v))
    elif real is float:
        # 16 intervals that widen with x: the exponent and two fraction bits of a value in [1, 16)
        # give the index.
        abs_x = vector_min(splat_like(x, TANH_CUTOFF), magnitude(x))
        key = leading_bits(mul_add(abs_x, TANH_INDEX_SCALE, 1), 2)
        offset = abs_x - lookup(key, TANH_POINTS)
        result = mul_add(
            offset, polynomial(offset, TANH_POLYNOMIALS, key), lookup(key, TANH_VALUES)
        )
        return copy_sign(result, x)
    else:
        # The tables of a piecewise polynomial for 53 bits would not fit in the registers.
        abs_x = vector_min(splat_like(x, TANH_CUTOFF), magnitude(x))
        square = biased_square(abs_x)
        series_result = mul_add(abs_x, square * polynomial(square, TANH_SERIES), abs_x)
        # The quotient is below 1/2, so the difference does not cancel.
        exp_result = 1 - 2 / (exp_unclamped(abs_x + abs_x) + 1)
        return copy_sign(select(abs_x < TANH_SERIES_LIMIT, series_result, exp_result), x)


cdef inline vec[float] approximate_exp2(vec[float] n) noexcept nogil:
    """2**floor(n) * P(n - floor(n)), where the polynomial P limits the accuracy to 16 bits.

    Requires `has_exponent_instructions`.
    """
    cdef vec[float] r = fraction(n)
    return scale_by_floor(mul_add(r, polynomial(r, FAST_EXP2_SERIES), 1), n)


cdef inline vec[float] fast_exp(vec[float] x) noexcept nogil:
    """exp(x) to 16 bits, as 2**(x / ln(2))."""
    if not has_exponent_instructions:  # without them scaling dominates, so fewer terms save no time
        return exp(x)
    return approximate_exp2(x * LOG2_E)
