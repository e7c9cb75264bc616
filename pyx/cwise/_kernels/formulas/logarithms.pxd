# Logarithms.
#
# Range reduction: x = 2**exponent * (1 + f), with f in [-1/4, 1/2). Then log(1 + f) = 2 * atanh(s)
# for s = f / (2 + f), by a minimax polynomial in s * s. f and exponent * LN2_HIGH are exact, so the
# error comes mainly from the last additions. longdouble calls the C library.
from libc.math cimport INFINITY

from cwise._kernels.formulas.coefficients cimport *
from cwise._kernels.simd.vec_math cimport *


cdef extern from "math.h" nogil:
    longdouble logl(longdouble x)
    longdouble log2l(longdouble x)
    longdouble log10l(longdouble x)
    longdouble powl(longdouble x, longdouble y)
    longdouble log1pl(longdouble x)


cdef inline vec[vector_real] add_log1p_tail(
    vec[vector_real] addend, vec[vector_real] f, bint has_wide_range
) noexcept nogil:
    """addend + log(1 + f) - f, for f in [-1/4, 1/2], or up to 1 if `has_wide_range`."""
    cdef vec[vector_real] s = f / (2 + f), z = biased_square(s)
    cdef vec[vector_real] series = (
        polynomial(z, SOFTPLUS_SERIES) if has_wide_range else polynomial(z, LOG_SERIES)
    )
    # 2s = f - s * f, which leaves the rounding of s in the smaller term.
    return mul_add(s, mul_add(z, series, -f), addend)


cdef inline vec[vector_real] log_of_parts(
    vec[vector_real] f, vec[vector_real] exponent
) noexcept nogil:
    """log(2**exponent * (1 + f))."""
    return mul_add(exponent, LN2_HIGH, mul_add(exponent, LN2_LOW, add_log1p_tail(f, f, False)))


cdef inline vec[real] log1p_on_unit_interval(vec[real] x) noexcept nogil:
    """log1p(x), for x in [0, 1]."""
    if real is longdouble:
        return splat(log1pl(x.v))
    else:
        return add_log1p_tail(x, x, True)


cdef inline vec[real] log(vec[real] x) noexcept nogil:
    cdef float_parts[real] parts
    if real is longdouble:
        return splat(logl(x.v))
    else:
        parts = decompose(x)
        return log_of_parts(parts.significand - 1, parts.exponent)


cdef inline vec[real] log1p(vec[real] x) noexcept nogil:
    cdef float_parts[real] parts
    cdef vec[real] inverse_power, f
    if real is longdouble:
        return splat(log1pl(x.v))
    else:
        # 1 + x is rounded, so take only its exponent, and compute f exactly from x.
        parts = decompose(1 + x)
        inverse_power = power_of_two(rounding_shift(x, 0) - parts.exponent, 0, 0)
        f = select(magnitude(parts.exponent) < 64, mul_add(x, inverse_power, inverse_power - 1),
                   parts.significand - 1)
        return copy_sign(log_of_parts(f, parts.exponent), x)


cdef inline vec[vector_real] scaled_log(
    vec[vector_real] x, vec[vector_real] scale_high, vec[vector_real] scale_low
) noexcept nogil:
    """log(x) * (scale_high + scale_low).

    log(x) stays an unevaluated sum until the last operation, so an integer result is exact.
    """
    cdef float_parts[vector_real] parts = decompose(x)
    cdef vec[vector_real] f = parts.significand - 1, exponent_term = parts.exponent * LN2_HIGH
    cdef vec[vector_real] high = exponent_term + f
    cdef vec[vector_real] low = mul_add(parts.exponent, LN2_LOW, exponent_term - high + f)
    low = mul_add(add_log1p_tail(low, f, False), scale_high, high * scale_low)
    return select(magnitude(high) < INFINITY, precise_mul_add(high, scale_high, low), high)


cdef inline vec[real] log2(vec[real] x) noexcept nogil:
    if real is longdouble:
        return splat(log2l(x.v))
    else:
        return scaled_log(x, splat_like(x, LOG2_E), splat_like(x, LOG2_E_LOW))


cdef inline vec[real] log10(vec[real] x) noexcept nogil:
    cdef vec[real] result, nearest_integer
    if real is longdouble:
        result = splat(log10l(x.v))
        nearest_integer = round_nearest(result)
        if 0 < magnitude(result - nearest_integer).v < 1e-17 and powl(10, nearest_integer.v) == x.v:
            return nearest_integer  # log10l is 1 ULP off for some powers of 10
        return result
    else:
        return scaled_log(x, splat_like(x, LOG10_E), splat_like(x, LOG10_E_LOW))


cdef inline vec[real] xlogy(vec[real] x, vec[real] y) noexcept nogil:
    return select((x == 0) & (y == y), 0, x * log(y))


cdef inline vec[vector_real] corrected_log(
    float_parts[vector_real] parts, vec[vector_real] correction
) noexcept nogil:
    """log(x * (1 + correction)), for the `parts` of x and a correction of about one ULP."""
    cdef vec[vector_real] f = parts.significand - 1
    cdef vec[vector_real] low = add_log1p_tail(
        mul_add(parts.exponent, LN2_LOW, correction), f, False
    )
    return mul_add(parts.exponent, LN2_HIGH, f) + low


cdef inline vec[vector_real] log_of_ratio(
    vec[vector_real] high, vec[vector_real] low, vec[vector_real] p
) noexcept nogil:
    """log((high + low) / (1 - p)), compensated for the rounding of 1 - p and of the division."""
    cdef vec[vector_real] denominator = 1 - p, ratio = high / denominator
    cdef vec[vector_real] correction = mul_add(
        ratio, p - (1 - denominator), precise_mul_add(-ratio, denominator, high) + low
    ) / high
    return corrected_log(decompose(ratio), select(correction == correction, correction, 0))


cdef inline vec[real] logit(vec[real] p) noexcept nogil:
    """log(p / (1 - p)). Near p = 1/2 the rounding of the ratio would dominate, so it is avoided."""
    if real is longdouble:
        return log1p((p + p - 1) / (1 - p)) if 0.25 < p.v < 1 else log(p / (1 - p))
    else:
        return log_of_ratio(p, splat_like(p, 0), p)
