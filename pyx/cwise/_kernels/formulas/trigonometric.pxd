# sin, cos, tan, and conversion between degrees and radians.
#
# The range reduction is |x| = n * pi/2 + r, with an integer n (the quadrant) and |r| up to about
# pi/4. A `quadrant` value holds n in its low bits; see `rounding_shift` in `native/vec_math.h`.
# `sin`, `cos` and `tan` use Cody-Waite reduction with pi/2 in three parts. The loop then calls
# `finish_<name>`, which recomputes the lanes above CODY_WAITE_LIMIT with Payne-Hanek reduction.
#
# Minimax polynomials in z = r * r give sin(r), cos(r) and tan(r). The error comes mainly from the
# rounding of r and of the last multiply-add. longdouble calls the C library.
from cwise._kernels.formulas.coefficients cimport *
from cwise._kernels.simd.vec_math cimport *


cdef extern from "math.h" nogil:
    longdouble sinl(longdouble x)
    longdouble cosl(longdouble x)
    longdouble tanl(longdouble x)


cdef inline vec[real] radians(vec[real] x) noexcept nogil:
    return x * (splat_like(x, PI) / 180)


cdef inline vec[real] degrees(vec[real] x) noexcept nogil:
    return x * (180 / splat_like(x, PI))


cdef inline vec[vector_real] shifted_quadrant(vec[vector_real] abs_x) noexcept nogil:
    """n + rounding_shift: the quadrant in the low bits of a float."""
    return mul_add(abs_x, TWO_OVER_PI, rounding_shift(abs_x, 0))


cdef inline vec[vector_real] nearest_quadrant(vec[vector_real] abs_x) noexcept nogil:
    """n as an ordinary float."""
    return shifted_quadrant(abs_x) - rounding_shift(abs_x, 0)


# abs_x - n * pi / 2, with one, two and all three parts of pi / 2, for abs_x up to CODY_WAITE_LIMIT.
# The first subtraction is exact.
cdef inline vec[vector_real] reduce_one_part(vec[vector_real] abs_x) noexcept nogil:
    return subtract_product(abs_x, splat_like(abs_x, HALF_PI_HIGH), nearest_quadrant(abs_x))


cdef inline vec[vector_real] reduce_two_parts(vec[vector_real] abs_x) noexcept nogil:
    return precise_mul_add(nearest_quadrant(abs_x), -HALF_PI_MIDDLE, reduce_one_part(abs_x))


cdef inline vec[vector_real] reduce_cody_waite(vec[vector_real] abs_x) noexcept nogil:
    return mul_add(nearest_quadrant(abs_x), -HALF_PI_LOW, reduce_two_parts(abs_x))


cdef inline vec[vector_real] modulo_four(vec[vector_real] x) noexcept nogil:
    """x minus the nearest multiple of 4, exactly."""
    return mul_add(round_nearest(x * 0.25), -4, x)


cdef inline (vec[vector_real], vec[vector_real], vec[vector_real]) reduce_payne_hanek(
    vec[vector_real] abs_x
) noexcept nogil:
    """Return the quadrant, and r as the unevaluated sum high + low, for any abs_x >= 2."""
    # The exponent selects the digits of 2 / pi that contribute more than whole periods. Each digit
    # is one bit shorter than a significand, so the digits of the product are exact floats.
    cdef int digit_count = 4 if vector_real is float else 5, j
    cdef double digit_scale = 2.0 ** (1 - precision(abs_x))
    cdef vec[vector_real] key = leading_bits(abs_x, -3 if vector_real is float else -6)
    cdef vec[vector_real] significand = abs_x / binade(abs_x)
    cdef vec[vector_real] weight = binade(abs_x) * lookup(key, PAYNE_HANEK_WEIGHTS)
    cdef vec[vector_real] digits[5]
    cdef vec[vector_real] digit, product, integer_part, high, low = splat_like(abs_x, 0)
    for j in range(digit_count):
        digit = lookup(key, PAYNE_HANEK_DIGITS, j)
        product = significand * digit
        integer_part = round_nearest(product)
        digits[j] = (product - integer_part + product_error(significand, digit, product)) * weight
        if j:
            digits[j - 1] = mul_add(integer_part, weight, digits[j - 1])
        weight = weight * digit_scale
    high, digits[1] = modulo_four(digits[0]), modulo_four(digits[1])
    integer_part = round_nearest(high + digits[1])
    high = high - integer_part
    for j in range(1, digit_count):  # exact for as long as the digits cancel
        low = low + (high - (high + digits[j]) + digits[j])
        high = high + digits[j]
    product = high * HALF_PI_HIGH
    low = mul_add(low, HALF_PI_HIGH, product_error(high, HALF_PI_HIGH, product))
    return integer_part + rounding_shift(abs_x, 0), product, mul_add(high, HALF_PI_MIDDLE, low)


cdef inline vec[vector_real] sin_of_reduced(
    vec[vector_real] quadrant, vec[vector_real] r
) noexcept nogil:
    """sin(n * pi / 2 + r): sin(r) for an even n and cos(r) for an odd n, negated if n & 2."""
    cdef vec[vector_real] z = biased_square(r), leading_term = select(is_odd(quadrant), 1, r)
    cdef vec[vector_real] series = select(
        is_odd(quadrant), polynomial(z, COS_SERIES), polynomial(z, SIN_SERIES)
    )
    return xor_sign(mul_add(leading_term, z * series, leading_term), bit_as_sign(quadrant, 1))


cdef inline vec[vector_real] tan_of_reduced(
    vec[vector_real] quadrant, vec[vector_real] r, vec[vector_real] rounding_error,
    vec[vector_real] r_low,
) noexcept nogil:
    """tan(n * pi / 2 + t): tan(t) for an even n and -1 / tan(t) for an odd n.

    t is r + r_low + rounding_error. The rounding error of r is added only where the derivative of
    tan amplifies it.
    """
    cdef vec[vector_real] z = biased_square(r)
    cdef vec[vector_real] low = mul_add(
        z, mul_add(r, polynomial(z, TAN_SERIES), rounding_error * 3), r_low
    )
    cdef vec[vector_real] value = r + low, inverse = -1 / value
    # One Newton iteration refines the reciprocal, and compensates for the rounding of `value`.
    low = mul_add(inverse, r - value + low, precise_mul_add(inverse, value, 1))
    return select(is_odd(quadrant), mul_add(inverse, low, inverse), value)


cdef inline vec[vector_real] sin_large(vec[vector_real] x) noexcept nogil:
    cdef vec[vector_real] quadrant, high, low
    quadrant, high, low = reduce_payne_hanek(magnitude(x))
    return xor_sign(sin_of_reduced(quadrant, high + low), x)


cdef inline vec[vector_real] cos_large(vec[vector_real] x) noexcept nogil:
    cdef vec[vector_real] quadrant, high, low
    quadrant, high, low = reduce_payne_hanek(magnitude(x))
    return sin_of_reduced(quadrant + 1, high + low)


cdef inline vec[vector_real] tan_large(vec[vector_real] x) noexcept nogil:
    cdef vec[vector_real] quadrant, high, low
    quadrant, high, low = reduce_payne_hanek(magnitude(x))
    high, low = high + low, high - (high + low) + low
    return xor_sign(tan_of_reduced(quadrant, high, low, splat_like(x, 0)), x)


cdef inline vec[real] sin(vec[real] x) noexcept nogil:
    if real is longdouble:
        return splat(sinl(x.v))
    else:
        return xor_sign(
            sin_of_reduced(shifted_quadrant(magnitude(x)), reduce_cody_waite(magnitude(x))), x
        )


cdef inline vec[real] cos(vec[real] x) noexcept nogil:
    if real is longdouble:
        return splat(cosl(x.v))
    else:
        return sin_of_reduced(shifted_quadrant(magnitude(x)) + 1, reduce_cody_waite(magnitude(x)))


cdef inline vec[real] tan(vec[real] x) noexcept nogil:
    cdef vec[real] abs_x = magnitude(x), rounding_error, r_low
    if real is longdouble:
        return splat(tanl(x.v))
    else:
        rounding_error = mul_add(
            nearest_quadrant(abs_x), -HALF_PI_MIDDLE,
            reduce_one_part(abs_x) - reduce_two_parts(abs_x),
        )
        r_low = nearest_quadrant(abs_x) * -HALF_PI_LOW
        return xor_sign(
            tan_of_reduced(shifted_quadrant(abs_x), reduce_two_parts(abs_x), rounding_error, r_low),
            x,
        )


cdef inline vec[vector_real] canonicalize_nan_without_fma(vec[vector_real] result) noexcept nogil:
    """Without FMA, Dekker's product makes NaNs with different bits, and any may propagate."""
    return result if has_fma else canonicalize_nan(result)


cdef inline vec[real] finish_sin(vec[real] result, vec[real] x) noexcept nogil:
    if real is not longdouble:
        if any_greater(magnitude(x), CODY_WAITE_LIMIT):
            result = fix_up_lanes(result, magnitude(x) > CODY_WAITE_LIMIT, sin_large[real], x)
        return canonicalize_nan_without_fma(result)
    return result


cdef inline vec[real] finish_cos(vec[real] result, vec[real] x) noexcept nogil:
    if real is not longdouble:
        if any_greater(magnitude(x), CODY_WAITE_LIMIT):
            result = fix_up_lanes(result, magnitude(x) > CODY_WAITE_LIMIT, cos_large[real], x)
        return canonicalize_nan_without_fma(result)
    return result


cdef inline vec[real] finish_tan(vec[real] result, vec[real] x) noexcept nogil:
    if real is not longdouble:
        if any_greater(magnitude(x), CODY_WAITE_LIMIT):
            result = fix_up_lanes(result, magnitude(x) > CODY_WAITE_LIMIT, tan_large[real], x)
        return canonicalize_nan_without_fma(result)
    return result
