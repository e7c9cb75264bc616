# erf, erfc, the normal distribution function ndtr, and gelu with its gradient.
#
# A tail probability is a Gaussian factor times a minimax rational function, at a = |x| clamped to
# where the result underflows. The exponent of the Gaussian is kept as an unevaluated sum, so the
# error comes mainly from the rational function, a division and exp. longdouble builds on the C
# library.
from cwise._kernels.formulas.exp_core cimport *
from cwise._kernels.formulas.logistic cimport reflect_by_sign


cdef extern from "math.h" nogil:
    longdouble erfl(longdouble x)
    longdouble erfcl(longdouble x)


cdef inline vec[real] erf(vec[real] x) noexcept nogil:
    """A piecewise minimax polynomial in the offset of |x| from a tabulated point.

    |x| is clamped to where erf rounds to 1. The error comes mainly from the last multiply-add.
    """
    cdef vec[real] abs_x, biased_index, key, offset, value
    if real is longdouble:
        return splat(erfl(x.v))
    else:
        # Eight intervals of equal width: three fraction bits of a value in [8, 16) give the index.
        abs_x = vector_min(splat_like(x, ERF_CUTOFF), magnitude(x))
        biased_index = mul_add(abs_x, ERF_INDEX_SCALE, 8)
        key = leading_bits(biased_index, 3)
        offset = abs_x - lookup(key, ERF_POINTS)
        # The first interval's polynomial approximates erf(x) - x.
        value = select(biased_index < 9, abs_x, lookup(key, ERF_VALUES))
        return copy_sign(mul_add(offset, polynomial(offset, ERF_POLYNOMIALS, key), value), x)


cdef inline vec[real] multiply_by_gaussian(
    vec[real] multiplier, vec[real] a, double coefficient
) noexcept nogil:
    """multiplier * exp(coefficient * a * a), for a coefficient of -1 or -1/2.

    exp would amplify the rounding error of a * a, so that error is passed to it separately.
    """
    # The bias prevents a subnormal square, which is slow.
    cdef vec[real] scaled = a * coefficient, high = mul_add(scaled, a, -2.0**-100)
    return multiply_by_exp_of_sum(multiplier, high, product_error(scaled, a, high))


cdef inline vec[real] erfc(vec[real] x) noexcept nogil:
    cdef vec[real] a, deviation, tail
    if real is longdouble:
        return splat(erfcl(x.v))
    else:
        # exp(-a * a) / erfc(a) is close to 1 + 1.75 * a. The rational function gives only the small
        # deviation from that line, which attenuates its rounding errors.
        a = vector_min(splat_like(x, GAUSSIAN_CUTOFF) * SQRT_HALF_HIGH, magnitude(x))
        deviation = polynomial(a, ERFC_NUMERATOR) / polynomial(a, ERFC_DENOMINATOR)
        tail = multiply_by_gaussian(1 / precise_mul_add(a, 1.75, mul_add(-a, deviation, 1)), a, -1)
        return select(x < 0, 2 - tail, canonicalize_nan(tail))


cdef inline vec[real] clamp_abs_to_cutoff(vec[real] x) noexcept nogil:
    """min(|x|, GAUSSIAN_CUTOFF). The normal density underflows to 0 beyond the cutoff."""
    return vector_min(splat_like(x, GAUSSIAN_CUTOFF), magnitude(x))


cdef inline vec[real] multiply_by_normal_tail(vec[real] multiplier, vec[real] a) noexcept nogil:
    """multiplier * P(Z > a), for a standard normal Z and a >= 0."""
    cdef vec[real] z, z_error, series, tail, deviation
    cdef int k
    if real is longdouble:
        if a.v > 150:  # erfc would be subnormal; its asymptotic series is accurate here
            z = -1 / (a * a)
            series = splat_like(a, 1)
            for k in range(21, 0, -2):
                series = 1 + z * series * <double>k
            return multiply_by_gaussian(multiplier / a * INV_SQRT_2PI * series, a, -0.5)
        # erfc amplifies the rounding error of z = a / sqrt(2) by a * a, so apply a first-order
        # correction.
        z = a * SQRT_HALF_HIGH + a * SQRT_HALF_LOW
        z_error = precise_mul_add(a, SQRT_HALF_HIGH, -z) + a * SQRT_HALF_LOW
        tail = splat(erfcl(z.v)) * 0.5
        return multiplier * (tail - tail * z_error * (z + square_root(z * z + 1.5)))
    else:
        # As in `erfc`, this is the deviation from a line: here 2 + 2.5 * a.
        deviation = polynomial(a, NORMAL_TAIL_NUMERATOR) / polynomial(a, NORMAL_TAIL_DENOMINATOR)
        return multiply_by_gaussian(
            multiplier / precise_mul_add(a, 2.5, mul_add(-a, deviation, 2)), a, -0.5
        )


cdef inline vec[real] ndtr(vec[real] x) noexcept nogil:
    cdef vec[real] tail = multiply_by_normal_tail(splat_like(x, 1), clamp_abs_to_cutoff(x))
    if real is not longdouble:
        tail = canonicalize_nan(tail)
    return reflect_by_sign(tail, x)


cdef inline vec[real] gelu(vec[real] x) noexcept nogil:
    """x * ndtr(x), computed as max(x, 0) - |x| * P(Z > |x|), which does not cancel."""
    cdef vec[real] a = clamp_abs_to_cutoff(x)
    return vector_max(splat_like(x, -0.0), x) - multiply_by_normal_tail(a, a)


cdef inline vec[longdouble] gelu_grad_longdouble(vec[longdouble] a) noexcept nogil:
    """gelu'(-a) = P(Z > a) - a * density(a), for a >= 0."""
    cdef vec[longdouble] root = splat_like(a, GELU_GRAD_ROOT_HIGH), d = a - root
    cdef vec[longdouble] h, previous_term, term, forcing_term
    cdef int k
    if any_lane(~(magnitude(d) < 0.25)):
        h = (
            multiply_by_normal_tail(splat_like(a, 1), a)
            - multiply_by_gaussian(a * INV_SQRT_2PI, a, -0.5)
        )
        return copy_sign(h, -d)  # both terms may have underflowed to 0
    # Near the root the two terms cancel. Sum the Taylor series of h = gelu'(-a) / density(a), from
    # the differential equation h' = a * h + a * a - 2.
    h = previous_term = term = splat_like(a, 0)
    for k in range(precision(a) // 4 + 4):
        forcing_term = (
            root * root - 2 if k == 0 else 2 * root * d if k == 1 else d * d * <double>(k == 2)
        )
        previous_term, term = (
            term, (root * term + d * previous_term + forcing_term) * d / <double>(k + 1)
        )
        h = h + term
    return multiply_by_gaussian(h * INV_SQRT_2PI, a, -0.5)


cdef inline vec[real] gelu_grad(vec[real] grad, vec[real] x) noexcept nogil:
    cdef vec[real] a = clamp_abs_to_cutoff(x), derivative
    if real is longdouble:
        derivative = gelu_grad_longdouble(a)
    else:
        # The derivative's root is factored out, so there is no cancellation near it.
        derivative = (
            polynomial(a, GELU_GRAD_NUMERATOR) / polynomial(a, GELU_GRAD_DENOMINATOR) + 0.375
        )
        derivative = multiply_by_gaussian(
            (GELU_GRAD_ROOT_HIGH - a + GELU_GRAD_ROOT_LOW) * derivative, a, -0.5
        )
    return grad * reflect_by_sign(derivative, x)
