# sinh, cosh and the inverse hyperbolic functions; tanh is in `exponentials.pxd`. They use the range
# reductions of `exp_core.pxd` and `logarithms.pxd`. longdouble calls the C library.
from libc.math cimport NAN

from cwise._kernels.formulas.exp_core cimport *
from cwise._kernels.formulas.logarithms cimport corrected_log, log_of_ratio


cdef extern from "math.h" nogil:
    longdouble sinhl(longdouble x)
    longdouble coshl(longdouble x)
    longdouble asinhl(longdouble x)
    longdouble acoshl(longdouble x)
    longdouble atanhl(longdouble x)


cdef inline vec[vector_real] mean_of_exps(vec[vector_real] x, double sign) noexcept nogil:
    """(exp(|x|) + sign * exp(-|x|)) / 2, for a sign of 1 or -1.

    It computes exp(|x|) / 4, which is finite whenever the result is, and divides for the other
    term. The leading term is added last, so that addition's rounding dominates the error.
    """
    cdef vec[vector_real] abs_x = vector_min(splat_like(x, EXP_MAX_INPUT) + 0.7, magnitude(x))
    cdef vec[vector_real] shifted = exp_shifted_exponent(abs_x)
    cdef vec[vector_real] correction = exp_correction(exp_reduce(abs_x, shifted), shifted)
    cdef vec[vector_real] power = lookup(shifted, EXP2_TABLE) * power_of_two(shifted, 3, -2)
    return 2 * (power + mul_add(power, correction, sign / 16 / mul_add(power, correction, power)))


cdef inline vec[real] sinh(vec[real] x) noexcept nogil:
    """An odd minimax polynomial for |x| < 1, where the exponentials cancel; else `mean_of_exps`."""
    cdef vec[real] z, series_result
    if real is longdouble:
        return splat(sinhl(x.v))
    else:
        z = biased_square(x)
        series_result = mul_add(x, z * polynomial(z, SINH_SERIES), x)
        return copy_sign(select(z < 1, series_result, mean_of_exps(x, -1)), x)


cdef inline vec[real] cosh(vec[real] x) noexcept nogil:
    """`mean_of_exps`, clamped so that rounding error cannot take it below 1."""
    if real is longdouble:
        return splat(coshl(x.v))
    else:
        return vector_max(splat_like(x, 1), mean_of_exps(x, 1))


cdef inline vec[vector_real] log_x_plus_root(
    vec[vector_real] x, vec[vector_real] root, vec[vector_real] residual, bint root_is_larger
) noexcept nogil:
    """log(x + sqrt(root**2 + residual)), where `root` approaches x as x grows.

    The rounding errors of the root and of the sum enter as a first-order correction, which leaves
    mainly the error of the logarithm. `root_is_larger` says whether root >= x.
    """
    # For a large x the result is log(2 * x), and x * x may overflow.
    cdef mask[vector_real] is_large = x > 2.0**30
    cdef vec[vector_real] total = x + root, twice_root = root + root
    cdef vec[vector_real] sum_error = root - total + x if root_is_larger else x - total + root
    cdef vec[vector_real] log_correction = (
        mul_add(sum_error, twice_root, residual) / mul_add(twice_root, total, 2.0**-100)
    )
    cdef float_parts[vector_real] parts = decompose(select(is_large, x, total))
    parts.exponent = select(is_large, parts.exponent + 1, parts.exponent)
    return corrected_log(parts, select(is_large, 0, log_correction))


cdef inline vec[vector_real] extend_odd_function(
    vec[vector_real] value_at_abs_x, vec[vector_real] x
) noexcept nogil:
    """f(x) from f(|x|), for an odd f with f'(0) = 1. Near zero, f(x) rounds to x."""
    cdef double cutoff = 2.0 ** -((precision(x) + 1) // 2)
    return select(magnitude(x) < cutoff, x, copy_sign(value_at_abs_x, x))


cdef inline vec[real] arcsinh(vec[real] x) noexcept nogil:
    """log(|x| + sqrt(x * x + 1)) with the sign of x; see `log_x_plus_root`."""
    cdef vec[real] root, residual
    cdef int degree
    if real is longdouble:
        if not magnitude(x).v < 1:
            return splat(asinhl(x.v))
        # asinhl errs by over 2 ULP here, so apply one Newton iteration, with the Taylor series of
        # sinh.
        root = splat(asinhl(x.v))
        residual = splat_like(x, 0)
        for degree in range(precision(x) // 3 | 1, 1, -2):
            residual = (1 + residual) * (root * root / <double>(degree * (degree - 1)))
        return copy_sign(root + (x - root - root * residual) / square_root(1 + x * x), x)
    else:
        root = square_root(mul_add(x, x, 1))
        residual = mul_add(x, x, precise_mul_add(-root, root, 1))
        return extend_odd_function(log_x_plus_root(magnitude(x), root, residual, True), x)


cdef inline vec[real] arccosh(vec[real] x) noexcept nogil:
    """log(x + sqrt(x * x - 1)); see `log_x_plus_root`."""
    cdef vec[real] square, root, residual
    if real is longdouble:
        return splat(acoshl(x.v))
    else:
        square = precise_mul_add(x, x, -1)
        root = square_root(square)
        residual = precise_mul_add(-root, root, square)
        return select(x >= 1, log_x_plus_root(x, root, residual, False), NAN)


cdef inline vec[real] arctanh(vec[real] x) noexcept nogil:
    """log((1 + |x|) / (1 - |x|)) / 2 with the sign of x; see `log_of_ratio`."""
    cdef vec[real] abs_x = magnitude(x), numerator = 1 + abs_x
    if real is longdouble:
        return splat(atanhl(x.v))
    else:
        return extend_odd_function(0.5 * log_of_ratio(numerator, 1 - numerator + abs_x, abs_x), x)
