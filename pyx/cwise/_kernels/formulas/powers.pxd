# Powers and roots. longdouble calls the C library for pow and cbrt.
from libc.math cimport INFINITY, NAN

from cwise._kernels.formulas.exp_core cimport *


cdef extern from "math.h" nogil:
    longdouble cbrtl(longdouble x)
    longdouble powl(longdouble x, longdouble y)

cdef enum:
    MAX_SQUARING_EXPONENT = 16  # beyond this, repeated multiplication is no faster


cdef inline vec[vector_real] estimate_rsqrt(vec[vector_real] x) noexcept nogil:
    """Estimate 1 / sqrt(x) by halving and negating the exponent field of x.

    The constants give x * estimate**2 its narrowest range, [3/4, 27/32].
    """
    if vector_real is float:
        return view[float](view[uint32_t](splat_like(x, 1.25 * 2.0**63)) - (view[uint32_t](x) >> 1))
    else:
        return view[double](
            view[uint64_t](splat_like(x, 1.25 * 2.0**511)) - (view[uint64_t](x) >> 1)
        )


cdef inline vec[real] rsqrt(vec[real] x) noexcept nogil:
    """A bit-level estimate, refined by a minimax polynomial and then by a series in the residual.

    The error comes mainly from the rounding of x * y and of the last multiply-add.
    """
    # The CPU's estimate instruction is not used, since its bits depend on the instruction set.
    cdef vec[real] y, residual
    if real is longdouble:
        return 1 / square_root(x)
    else:
        y = estimate_rsqrt(x)
        y = y * polynomial(x * y * y, RSQRT_ESTIMATE_SERIES)
        residual = mul_add(-(x * y), y, 1)
        return mul_add(y * residual, polynomial(residual, RSQRT_CORRECTION_SERIES), y)


cdef inline vec[real] finish_rsqrt(vec[real] y, vec[real] x) noexcept nogil:
    """Fix up the lanes of y = rsqrt(x) in which x is not a positive normal number."""
    if real is not longdouble:
        if not all_positive_normal(x):
            return select((x >= smallest_normal(x)) & (x < INFINITY), y, 1 / square_root(x))
    return y


cdef inline vec[real] cbrt(vec[real] x) noexcept nogil:
    """Reduces |x| to significand * 2**(3 * k + j), for j in 0..2; the root is scaled by 2**k.

    A minimax polynomial times the tabulated cbrt(2**j) gives the initial estimate.
    """
    cdef float_parts[real] parts
    cdef vec[real] shifted_exponent, root, square, residual
    if real is longdouble:
        return splat(cbrtl(x.v))
    else:
        parts = decompose(magnitude(x))
        shifted_exponent = mul_add(parts.exponent, ONE_THIRD, rounding_shift(x, 3))
        root = (
            polynomial(parts.significand, CBRT_ESTIMATE_SERIES)
            * lookup(shifted_exponent, CBRT_FACTORS)
        )
        # One Newton iteration. Its error before rounding is under half an ULP, so perfect cubes
        # give exact roots.
        square = root * root
        residual = precise_mul_add(
            -square, root, parts.significand * lookup(shifted_exponent, CBRT_CUBES)
        )
        root = mul_add(residual / square, ONE_THIRD, root)
        root = copy_sign(scale_by_exponent(root, shifted_exponent, 3), x)
        return select(magnitude(parts.exponent) < INFINITY, root, x)


cdef inline (vec[vector_real], vec[vector_real]) extended_log(vec[vector_real] x) noexcept nogil:
    """log(x) as an unevaluated sum (high, low), with about ten bits more than one float holds."""
    # For the significand m, log(m) = log(c) + 2 * atanh(s), where c is the nearest table point to m
    # and s = (m - c) / (m + c).
    cdef float_parts[vector_real] parts = decompose(x)
    cdef vec[vector_real] shift = rounding_shift(x, 3 if vector_real is float else 4)
    cdef vec[vector_real] key = parts.significand + shift, c = key - shift
    cdef vec[vector_real] f = parts.significand - c, inverse = 2 / (parts.significand + c)
    cdef vec[vector_real] twice_s = f * inverse, z = twice_s * twice_s
    cdef vec[vector_real] residual = precise_mul_add(-twice_s, c, f)
    residual = precise_mul_add(twice_s, f * -0.5, residual)
    cdef vec[vector_real] table_term = mul_add(
        parts.exponent, LN2_HIGH, lookup(key, LOG_TABLE_HIGH)
    )
    cdef vec[vector_real] high = table_term + twice_s
    cdef vec[vector_real] low = mul_add(parts.exponent, LN2_LOW, lookup(key, LOG_TABLE_LOW))
    low = mul_add(residual, inverse, low + (table_term - high + twice_s))
    return high, mul_add(twice_s * z, polynomial(z, POW_SERIES), low)


cdef inline vec[vector_real] pow_of_abs(vec[vector_real] x, vec[vector_real] y) noexcept nogil:
    """|x|**y = exp(y * log(|x|)), or NaN if an operand is special or the result far out of range.

    exp amplifies the error of the logarithm by up to 88 (float) or 709 (double), so the logarithm
    and the product are computed in extended precision.
    """
    cdef vec[vector_real] log_high, log_low, high, low, shifted, power
    log_high, log_low = extended_log(magnitude(x))
    high = y * log_high
    low = mul_add(y, log_low, product_error(y, log_high, high))
    shifted = exp_shifted_exponent(high + low)
    power = lookup(shifted, EXP2_TABLE)
    power = mul_add(power, exp_correction(exp_reduce(high, shifted) + low, shifted), power)
    return select(magnitude(high + low) < -EXP_MIN_INPUT, scale_by_exponent(power, shifted, 3), NAN)


cdef inline vec[vector_real] fix_up_pow(
    vec[vector_real] result, vec[vector_real] x, vec[vector_real] y
) noexcept nogil:
    """x**y with C's signs and special cases, given result = pow_of_abs(x, y)."""
    cdef vec[vector_real] signed_infinity = (
        (magnitude(x) - 1) * copy_sign(splat_like(x, INFINITY), y)
    )
    cdef mask[vector_real] is_integer = round_nearest(y) == y
    cdef mask[vector_real] is_odd_integer = is_integer & (round_nearest(y * 0.5) != y * 0.5)
    result = select(
        result == result, result, select(y == y, vector_max(splat_like(x, 0), signed_infinity), y)
    )
    result = select((y == 0) | (x == 1) | ((x == -1) & is_integer), 1, result)
    result = select((x < 0) & (x > -INFINITY) & ~is_integer, NAN, result)
    return select(is_odd_integer, copy_sign(result, x), result)


cdef inline vec[vector_real] pow_by_squaring(vec[vector_real] x, int n) noexcept nogil:
    """x**n for n != 0, by binary exponentiation of the significand as a sum high + low."""
    cdef float_parts[vector_real] parts = decompose(magnitude(x))
    cdef vec[vector_real] base = parts.significand, high = base, low = splat_like(x, 0), product
    cdef int count = n if n > 0 else -n, bit = 1 << bit_length(count) >> 2
    while bit:
        product = high * high
        low = mul_add(high + high, low, product_error(high, high, product))
        high = product
        if count & bit:
            product = high * base
            low = mul_add(base, low, product_error(high, base, product))
            high = product
        bit >>= 1
    cdef vec[vector_real] limit = round_up(splat_like(x, -EXP_MIN_INPUT) * LOG2_E)
    cdef vec[vector_real] exponent = vector_min(limit, parts.exponent * <double>n)
    exponent = vector_max(-limit, exponent) + rounding_shift(x, 0)
    product = canonicalize_nan(
        scale_by_exponent(high + low if n > 0 else 1 / (high + low), exponent, 0)
    )
    return copy_sign(product, x) if n & 1 else product


cdef inline vec[integer] integer_power(vec[integer] x, vec[integer] n) noexcept nogil:
    """x**n for n >= 0, by binary exponentiation. The result wraps on overflow."""
    cdef vec[integer] result = select((n & 1) == 0, 1, x)
    n = n >> 1
    while any_lane(n > 0):
        x = x * x
        result = select((n & 1) == 0, result, result * x)
        n = n >> 1
    return result


cdef inline vec[number] pow(vec[number] x, vec[number] y) noexcept nogil:
    if number in integer:
        return integer_power(x, y)
    elif number is longdouble:
        return splat(powl(x.v, y.v))
    else:
        return pow_of_abs(x, y)


cdef inline vec[number] finish_pow(vec[number] result, vec[number] x, vec[number] y) noexcept nogil:
    """Fix up result = pow(x, y) if any lane of x or of `result` is not positive and normal."""
    if number in vector_real:
        if not all_positive_normal(vector_min(x, result)):
            return fix_up_pow(result, x, y)
    return result


cdef inline bint pow_by_scalar_supports(number y) noexcept nogil:
    """Whether `pow_by_scalar` handles the exponent y. If not, the loop calls `pow`."""
    if number in integer:
        return True
    elif number is longdouble:
        return y == 0.5 or y == -0.5 or (-2 <= y <= 4 and y == <int>y)
    else:
        return y == 0.5 or y == -0.5 or (
            -MAX_SQUARING_EXPONENT <= y <= MAX_SQUARING_EXPONENT and y == <int>y
        )


cdef inline vec[number] pow_by_scalar(vec[number] x, number y) noexcept nogil:
    """x**y for one exponent y, by multiplications, a division or a square root."""
    cdef vec[number] result = splat_like(x, 1)
    if y == 0:
        return result
    if y == 1:
        return x
    if y == 2:
        return x * x
    if y == 3:
        return x * x * x
    if y == 4:
        return (x * x) * (x * x)
    if number in integer:
        while y > 0:
            if y & 1:
                result = result * x
            x = x * x
            y >>= 1
        return result
    else:
        if y == -1:
            return 1 / x
        if y == -2:
            return (1 / x) * (1 / x)  # x * x could overflow even if the result is finite
        if number is not longdouble:
            if y == <int>y:
                return pow_by_squaring(x, <int>y)
        # Unlike a root, pow ignores the sign of zero and of infinity.
        if number is not longdouble or any_lane(~(x > 0)):
            x = select(x == -INFINITY, INFINITY, x + 0.0)
        return square_root(x) if y > 0 else finish_rsqrt(rsqrt(x), x)
