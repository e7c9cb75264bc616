# The inverse trigonometric functions, and hypot.
#
# Each angle is reduced to a multiple of pi / 4 plus an odd minimax polynomial of a small argument.
# The error comes mainly from the square root or division in the reduction, and from the final sum.
# longdouble calls the C library.
from libc.math cimport INFINITY

from cwise._kernels.formulas.coefficients cimport *
from cwise._kernels.simd.vec_math cimport *


cdef extern from "math.h" nogil:
    longdouble asinl(longdouble x)
    longdouble acosl(longdouble x)
    longdouble atanl(longdouble x)
    longdouble atan2l(longdouble y, longdouble x)
    longdouble hypotl(longdouble x, longdouble y)


cdef inline (vec[vector_real], vec[vector_real]) reduce_arcsin(vec[vector_real] x) noexcept nogil:
    """Return (t, c) such that t * (1 + c) is arcsin(|x|) for |x| <= 1/2, or else arccos(|x|).

    The reduction for |x| > 1/2 is arccos(|x|) = 2 * arcsin(sqrt((1 - |x|) / 2)).
    """
    cdef mask[vector_real] is_above_half = magnitude(x) > 0.5
    cdef vec[vector_real] z = select(
        is_above_half, mul_add(magnitude(x), -0.5, 0.5), biased_square(x)
    )
    return select(is_above_half, 2 * square_root(z), magnitude(x)), z * polynomial(z, ARCSIN_SERIES)


cdef inline vec[vector_real] add_octants(
    vec[vector_real] octant_count, vec[vector_real] leading_term, vec[vector_real] correction
) noexcept nogil:
    """octant_count * pi / 4 + leading_term * (1 + correction)."""
    return (
        mul_add(octant_count, QUARTER_PI_HIGH, leading_term)
        + mul_add(leading_term, correction, octant_count * QUARTER_PI_LOW)
    )


cdef inline vec[real] arcsin(vec[real] x) noexcept nogil:
    cdef vec[real] leading_term, correction
    cdef mask[real] is_above_half = magnitude(x) > 0.5
    if real is longdouble:
        return splat(asinl(x.v))
    else:
        leading_term, correction = reduce_arcsin(x)
        leading_term = select(is_above_half, -leading_term, leading_term)
        return copy_sign(add_octants(select(is_above_half, 2, 0), leading_term, correction), x)


cdef inline vec[real] arccos(vec[real] x) noexcept nogil:
    cdef vec[real] leading_term, correction
    cdef mask[real] is_above_half = magnitude(x) > 0.5
    if real is longdouble:
        return splat(acosl(x.v))
    else:
        leading_term, correction = reduce_arcsin(x)
        leading_term = xor_sign(select(is_above_half, leading_term, -leading_term), x)
        return canonicalize_nan(
            add_octants(select(is_above_half, select(x < 0, 4, 0), 2), leading_term, correction)
        )


cdef inline vec[vector_real] arctan2_finite(vec[vector_real] y, vec[vector_real] x) noexcept nogil:
    """arctan2(y, x), unless both operands are zero or |x| + |y| is infinite.

    Symmetry reduces it to arctan(t), where t = min(|x|, |y|) / max(|x|, |y|).
    """
    cdef mask[vector_real] is_steep = magnitude(y) > magnitude(x), is_x_negative = sign_bit(x)
    cdef vec[vector_real] smaller = select(is_steep, magnitude(x), magnitude(y))
    cdef vec[vector_real] larger = select(is_steep, magnitude(y), magnitude(x))
    # Above ARCTAN_SERIES_LIMIT, use arctan(t) = pi / 4 + arctan((t - 1) / (t + 1)). The difference
    # smaller - larger is exact there.
    cdef mask[vector_real] is_near_diagonal = mul_add(larger, -ARCTAN_SERIES_LIMIT, smaller) >= 0
    cdef vec[vector_real] t = (
        select(is_near_diagonal, smaller - larger, smaller)
        / select(is_near_diagonal, smaller + larger, larger)
    )
    cdef vec[vector_real] z = biased_square(t)
    cdef vec[vector_real] octant_count = select(is_near_diagonal, 1, select(is_steep, 2, 0))
    t = select(is_steep ^ is_x_negative, -t, t)
    octant_count = select(is_x_negative, 4 - octant_count, octant_count)
    return copy_sign(add_octants(octant_count, t, z * polynomial(z, ARCTAN_SERIES)), y)


cdef inline vec[vector_real] arctan2_special(vec[vector_real] y, vec[vector_real] x) noexcept nogil:
    """arctan2(y, x) where `arctan2_finite` fails, from a finite point in the same direction."""
    cdef mask[vector_real] both_infinite = (magnitude(x) == INFINITY) & (magnitude(y) == INFINITY)
    cdef vec[vector_real] one = splat_like(x, 1)
    return arctan2_finite(
        select(both_infinite, copy_sign(one, y), y * 0.25),
        select(both_infinite | ((x == 0) & (y == 0)), copy_sign(one, x), x * 0.25),
    )


cdef inline vec[real] arctan(vec[real] x) noexcept nogil:
    if real is longdouble:
        return splat(atanl(x.v))
    else:
        return arctan2_finite(x, splat_like(x, 1))


cdef inline vec[real] arctan2(vec[real] y, vec[real] x) noexcept nogil:
    if real is longdouble:
        return splat(atan2l(y.v, x.v))
    else:
        return arctan2_finite(y, x)


cdef inline vec[real] finish_arctan2(vec[real] result, vec[real] y, vec[real] x) noexcept nogil:
    """Fix up the lanes of `result` in which |x| + |y| is zero or infinite."""
    cdef vec[real] abs_sum = magnitude(x) + magnitude(y)
    if real is not longdouble:
        if not all_positive_normal(abs_sum):
            return fix_up_lanes(
                result, (abs_sum == 0) | (abs_sum == INFINITY), arctan2_special[real], y, x
            )
    return result


cdef inline vec[real] hypot(vec[real] x, vec[real] y) noexcept nogil:
    """sqrt(x * x + y * y), scaled by a power of two so that the larger square stays normal.

    The error is that of the two squares, their sum and the square root.
    """
    cdef vec[real] larger = vector_max(magnitude(x), magnitude(y)), a, b, scale, result
    cdef double threshold = 2.0**50 if real is float else 2.0**300
    cdef double large_scale = threshold * threshold
    if real is longdouble:
        return splat(hypotl(x.v, y.v))
    else:
        scale = select(
            larger > threshold, 1 / large_scale, select(larger < 1 / threshold, large_scale, 1)
        )
        a, b = x * scale, y * scale
        scale = select(
            larger > threshold, large_scale, select(larger < 1 / threshold, 1 / large_scale, 1)
        )
        # No FMA, so that the result is symmetric in x and y. Infinity takes precedence over NaN.
        result = square_root(a * a + b * b) * scale
        return select((magnitude(x) == INFINITY) | (magnitude(y) == INFINITY), INFINITY, result)
