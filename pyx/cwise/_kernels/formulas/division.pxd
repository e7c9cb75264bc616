# floor_divide and remainder, with Python's sign rules, and C's fmod. Integers divide their absolute
# values (`unsigned_division.pxd`). Floats take the rounded quotient, and correct it by the exact
# residual a - quotient * b.
from libc.math cimport INFINITY, NAN

from cwise._kernels.formulas.arithmetic cimport abs
from cwise._kernels.formulas.unsigned_division cimport (
    unsigned_quotient, unsigned_quotient_by_scalar,
)
from cwise._kernels.simd.vec cimport *


cdef inline vec[integer] negative_quotient_mask(vec[integer] a, vec[integer] b) noexcept nogil:
    """-1 where a / b < 0, else 0. There the floor is ~((|a| - 1) // |b|)."""
    return view_like(a, ((a ^ b) < 0) & (a != 0))


cdef inline vec[integer] integer_floor_divide(vec[integer] a, vec[integer] b) noexcept nogil:
    cdef vec[integer] sign_mask = negative_quotient_mask(a, b)
    return unsigned_quotient(abs(a) + sign_mask, abs(b)) ^ sign_mask


cdef inline uint64_t unsigned_abs(integer n) noexcept nogil:
    return -<uint64_t>n if n < 0 else <uint64_t>n


cdef inline vec[integer] floor_divide_by_scalar(vec[integer] a, integer b) noexcept nogil:
    cdef vec[integer] sign_mask = negative_quotient_mask(a, splat(b))
    return unsigned_quotient_by_scalar(abs(a) + sign_mask, unsigned_abs(b)) ^ sign_mask


cdef inline vec[integer] remainder_by_scalar(vec[integer] a, integer b) noexcept nogil:
    return a - floor_divide_by_scalar(a, b) * splat(b)


cdef inline mask[real] have_opposite_signs(vec[real] residual, vec[real] b) noexcept nogil:
    return ((residual < 0) & (b > 0)) | ((residual > 0) & (b < 0))


cdef inline double max_exact_integer(vec[real] like) noexcept nogil:
    """The limit up to which the float type of `like` represents every integer."""
    return 2.0 ** precision(like)


cdef inline vec[real] exact_residual(vec[real] a, vec[real] quotient, vec[real] b) noexcept nogil:
    """a - quotient * b, exactly, where `quotient` is a / b rounded to an integer."""
    cdef vec[real] residual
    if real is longdouble:
        residual = quotient * b
        residual = a - residual - product_error(quotient, b, residual)
    else:
        residual = subtract_product(a, quotient, b)
    return select(quotient == 0, a, residual)  # b may be infinite


cdef inline vec[real] real_floor_divide(vec[real] a, vec[real] b) noexcept nogil:
    # The division may have rounded a / b up to an integer; the residual's sign shows that.
    cdef vec[real] quotient = round_down(a / b)
    if real is longdouble:
        if not any_lane(~(quotient < a / b)):  # a / b is not an integer, so its floor is correct
            return quotient
    cdef mask[real] can_decrement = (
        (quotient <= max_exact_integer(a)) & (quotient > -max_exact_integer(a))
    )
    quotient = select(
        have_opposite_signs(exact_residual(a, quotient, b), b) & can_decrement, quotient - 1,
        quotient,
    )
    return select((magnitude(a) == INFINITY) & (b != 0), NAN, quotient)


cdef inline vec[vector_real] reduce_dividend(vec[vector_real] a, vec[vector_real] b) noexcept nogil:
    """Subtract multiples of b from a, exactly, until |a / b| is below `max_exact_integer`."""
    cdef mask[vector_real] is_valid = (magnitude(a) < INFINITY) & (b != 0)
    cdef mask[vector_real] is_too_large
    cdef vec[vector_real] multiple, quotient
    while True:
        quotient = a / b
        is_too_large = (magnitude(quotient) >= max_exact_integer(a)) & is_valid
        if not any_lane(is_too_large):
            return a
        multiple = b
        while any_lane((magnitude(quotient) == INFINITY) & is_too_large):
            multiple = select(magnitude(quotient) == INFINITY, multiple * 2.0**96, multiple)
            quotient = a / multiple
        a = select(is_too_large, subtract_product(a, quotient, multiple), a)


cdef inline vec[vector_real] signed_remainder(
    vec[vector_real] a, vec[vector_real] b
) noexcept nogil:
    """a minus an integer multiple of b, exactly. The result is below |b|, and of either sign."""
    cdef vec[vector_real] quotient = a / b
    if any_lane(magnitude(quotient) >= max_exact_integer(a)):
        a = reduce_dividend(a, b)
        quotient = a / b
    return exact_residual(a, round_toward_zero(quotient), b)


cdef inline vec[real] match_divisor_sign(vec[real] residual, vec[real] b) noexcept nogil:
    """The remainder with the sign of b: add b to a `residual` of the opposite sign."""
    return copy_sign(select(have_opposite_signs(residual, b), residual + b, residual), b)


cdef inline vec[real] real_remainder(vec[real] a, vec[real] b) noexcept nogil:
    cdef vec[real] residual, correction
    if real is longdouble:
        correction = select((a < 0) ^ (b < 0), b, 0)  # independent of the slow remainder
        residual = truncated_remainder(a, b)
        return match_divisor_sign(residual, b) if any_lane(residual == 0) else residual + correction
    else:
        return match_divisor_sign(signed_remainder(a, b), b)


cdef inline vec[integer] integer_fmod(
    vec[integer] a, vec[integer] b, vec[integer] abs_quotient
) noexcept nogil:
    cdef vec[integer] abs_remainder = abs(a) - abs_quotient * abs(b)
    return select(b == 0, 0, select(a < 0, -abs_remainder, abs_remainder))


cdef inline vec[integer] fmod_by_scalar(vec[integer] a, integer b) noexcept nogil:
    return integer_fmod(a, splat(b), unsigned_quotient_by_scalar(abs(a), unsigned_abs(b)))


cdef inline vec[number] fmod(vec[number] a, vec[number] b) noexcept nogil:
    if number in integer:
        return integer_fmod(a, b, unsigned_quotient(abs(a), abs(b)))
    elif number is longdouble:
        return truncated_remainder(a, b)
    else:
        return match_divisor_sign(signed_remainder(a, b), copy_sign(b, a))


cdef inline vec[number] floor_divide(vec[number] a, vec[number] b) noexcept nogil:
    if number in integer:
        return integer_floor_divide(a, b)
    else:
        return real_floor_divide(a, b)


cdef inline vec[number] remainder(vec[number] a, vec[number] b) noexcept nogil:
    if number in integer:
        return a - integer_floor_divide(a, b) * b
    else:
        return real_remainder(a, b)
