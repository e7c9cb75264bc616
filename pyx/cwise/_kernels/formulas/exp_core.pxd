# The building blocks of exp and expm1, which the other formulas share.
#
# Range reduction (Cody-Waite), with n a multiple of 1/8 and |r| <= ln(2) / 16:
#     x = n * ln(2) + r
#     exp(x) = 2**floor(n) * EXP2_TABLE[8 * n % 8] * exp(r)
# A minimax polynomial gives exp(r). The error comes mainly from the rounding of the table entry and
# of the last multiply-add. longdouble calls the C library. `native/vec_math.h` documents the
# helpers.
from cwise._kernels.formulas.coefficients cimport *
from cwise._kernels.simd.vec_math cimport *


cdef extern from "math.h" nogil:
    longdouble expl(longdouble x)
    longdouble expm1l(longdouble x)


cdef inline vec[vector_real] exp_shifted_exponent(vec[vector_real] x) noexcept nogil:
    """n + rounding_shift, the form of n that `lookup` and `scale_by_exponent` take."""
    return mul_add(x, LOG2_E, rounding_shift(x, 3))


cdef inline vec[vector_real] exp_reduce(
    vec[vector_real] x, vec[vector_real] shifted
) noexcept nogil:
    """The reduced argument r = x - n * ln(2). Subtracting n * LN2_HIGH is exact."""
    cdef vec[vector_real] n = shifted - rounding_shift(x, 3)
    return mul_add(n, -LN2_LOW, mul_add(n, -LN2_HIGH, x))


cdef inline vec[vector_real] exp_significand(vec[vector_real] x) noexcept nogil:
    """exp(x) / 2**floor(n), which is between 0.95 and 1.92."""
    cdef vec[vector_real] r = exp_reduce(x, exp_shifted_exponent(x))
    cdef vec[vector_real] table_entry = lookup(exp_shifted_exponent(x), EXP2_TABLE)
    return mul_add(table_entry * r, polynomial(r, EXP_SERIES), table_entry)


cdef inline vec[vector_real] exp_unclamped(vec[vector_real] x) noexcept nogil:
    """exp(x), for x from EXP_MIN_INPUT to 40."""
    return scale_by_small_exponent(exp_significand(x), exp_shifted_exponent(x), 3)


cdef inline vec[vector_real] exp_correction(
    vec[vector_real] r, vec[vector_real] shifted
) noexcept nogil:
    """The q in exp(x) = 2**floor(n) * entry * (1 + q), including the table entry's error."""
    return mul_add(r, polynomial(r, EXP_SERIES), lookup(shifted, EXP2_TABLE_ERRORS))


cdef inline vec[vector_real] monotonic_exp_significand(vec[vector_real] x) noexcept nogil:
    """`exp_significand`, with rounding errors too small to make it decrease as x increases."""
    cdef vec[vector_real] r = exp_reduce(x, exp_shifted_exponent(x))
    cdef vec[vector_real] table_entry = lookup(exp_shifted_exponent(x), EXP2_TABLE)
    cdef vec[vector_real] expm1_r = mul_add(
        biased_square(r), polynomial(r, EXP_QUADRATIC_SERIES), r
    )
    return mul_add(
        table_entry, expm1_r + lookup(exp_shifted_exponent(x), EXP2_TABLE_ERRORS), table_entry
    )


cdef inline vec[real] clamp_to_exp_min(vec[real] x) noexcept nogil:
    return vector_max(splat_like(x, EXP_MIN_INPUT), x)


cdef inline vec[real] clamped_negative_abs(vec[real] x) noexcept nogil:
    """max(-|x|, EXP_MIN_INPUT)."""
    return clamp_to_exp_min(-magnitude(x) if real is longdouble else negative_abs(x))


cdef inline vec[real] exp_negative_abs(vec[real] x) noexcept nogil:
    """exp(-|x|)."""
    if real is longdouble:
        return splat(expl(negative_abs(x).v))
    else:
        return exp_unclamped(clamped_negative_abs(x))


cdef inline vec[real] multiply_by_exp_negative_abs(
    vec[real] multiplier, vec[real] x
) noexcept nogil:
    """multiplier * exp(-|x|), which stays accurate where exp(-|x|) alone would be subnormal."""
    if real is longdouble:
        if any_lane(magnitude(x) > 11000):
            return multiplier * exp_negative_abs(x * 0.5) * exp_negative_abs(x * 0.5)
        return multiplier * exp_negative_abs(x)
    else:
        return scale_by_small_exponent(
            multiplier * exp_significand(clamped_negative_abs(x)),
            exp_shifted_exponent(clamped_negative_abs(x)), 3,
        )


cdef inline vec[real] multiply_by_exp_of_sum(
    vec[real] multiplier, vec[real] high, vec[real] low
) noexcept nogil:
    """multiplier * exp(high + low), with about one rounding.

    Requires EXP_MIN_INPUT <= high <= 0, and a `low` as small as a rounding error of `high`.
    """
    cdef vec[real] shifted, table_entry, r, correction
    if real is longdouble:
        return multiply_by_exp_negative_abs(multiplier + multiplier * low, high)
    else:
        shifted = exp_shifted_exponent(high)
        table_entry = lookup(shifted, EXP2_TABLE)
        r = exp_reduce(high, shifted) + low
        correction = multiplier * table_entry * exp_correction(r, shifted)
        return scale_by_small_exponent(
            precise_mul_add(multiplier, table_entry, correction), shifted, 3
        )


cdef inline vec[real] exp_minus_one(vec[real] x) noexcept nogil:
    """expm1(x) = 2**n * expm1(r) + (2**n - 1), for x up to EXP_MAX_INPUT.

    Here n is an integer and |r| <= ln(2) / 2, because subtracting 1 would amplify the rounding
    error of a table entry. The error comes mainly from the last two multiply-adds.
    """
    cdef vec[real] shifted, n, high, low, r, half_power, result
    if real is longdouble:
        return splat(expm1l(x.v))
    else:
        x = vector_max(splat_like(x, -40), x)
        shifted = mul_add(x, LOG2_E, rounding_shift(x, 0))
        n = shifted - rounding_shift(x, 0)
        high = mul_add(n, -LN2_HIGH, x)
        low = n * -LN2_LOW
        r = high + low
        low = mul_add(biased_square(r), polynomial(r, EXPM1_SERIES), low)
        # 2**n itself may overflow when the result does not.
        half_power = power_of_two(shifted, 0, -1)
        result = mul_add(half_power, low, mul_add(half_power, high, half_power - 0.5))
        return select(magnitude(x) < 2.0**-precision(x), x, result + result)
