# The sigmoid, the activations derived from it, their gradients, and logaddexp.
#
# Most are rational functions of e = exp(-|x|), which cannot overflow; `exp_core.pxd` has its range
# reduction. Their error is that of exp plus a few roundings, except near a root of a gradient,
# where cancellation amplifies it.
from cwise._kernels.formulas.exp_core cimport *
from cwise._kernels.formulas.exponentials cimport approximate_exp2
from cwise._kernels.formulas.logarithms cimport add_log1p_tail, log1p, log1p_on_unit_interval


cdef inline vec[real] clamp_to_saturation(vec[real] x) noexcept nogil:
    """min(x, 40). The sigmoid rounds to 1 beyond that."""
    return vector_min(splat_like(x, 40), x)


cdef inline vec[real] sigmoid(vec[real] x) noexcept nogil:
    """1 / (1 + exp(-x)). x occurs once and each operation is monotonic, so the result is too."""
    cdef vec[real] negative_x
    cdef int scale_exponent = 45 if real is float else 72
    if real is longdouble:
        return exp_negative_abs(x) if x.v < -50 else 1 / (1 + splat(expl(-x.v)))
    else:
        # The numerator and the denominator are scaled down, so that exp overflows only at
        # EXP_MIN_INPUT, where the result is 0.
        negative_x = -clamp_to_saturation(clamp_to_exp_min(x))
        return 2.0**-scale_exponent / mul_add(
            monotonic_exp_significand(negative_x),
            power_of_two(exp_shifted_exponent(negative_x), 3, -scale_exponent),
            2.0**-scale_exponent,
        )


cdef inline vec[float] fast_sigmoid(vec[float] x) noexcept nogil:
    """sigmoid(x) to 16 bits, with the numerator and the denominator scaled by 2**-24."""
    if not has_exponent_instructions:
        return sigmoid(x)
    return 2.0**-24 / (2.0**-24 + approximate_exp2(mul_add(clamp_to_saturation(x), -LOG2_E, -24)))


cdef inline vec[real] softplus(vec[real] x) noexcept nogil:
    """log(1 + exp(x)) = max(x, 0) + log1p(e)."""
    return vector_max(x, 0) + log1p_on_unit_interval(exp_negative_abs(x))


cdef inline vec[real] log_sigmoid(vec[real] x) noexcept nogil:
    """log(sigmoid(x)) = min(x, 0) - log1p(e)."""
    return vector_min(splat_like(x, -0.0), x) - log1p_on_unit_interval(exp_negative_abs(x))


cdef inline (longdouble, longdouble, longdouble) exp_in_parts(longdouble x) noexcept nogil:
    """Return two exact terms and a small rounded one whose sum is exp(x), for x in [-2, 0].

    The reduction is x = r - halving_count * ln(2), followed by the Taylor series of exp(r).
    """
    cdef longdouble ln2_high = 0.693145751953125
    cdef longdouble ln2_low = <longdouble>1.4286068203094173e-06 - 2.3407938865678234e-23
    cdef int halving_count = <int>(0.5 - x / ln2_high), n = 3
    cdef longdouble scale = 1.0 / (1 << halving_count), high = x + halving_count * ln2_high
    cdef longdouble r = high + halving_count * ln2_low, tail = halving_count * ln2_low
    cdef longdouble term = r * r * r / 6
    while tail + term != tail:
        tail, term, n = tail + term, term * r / (n + 1), n + 1
    return scale, scale * high, scale * (r * r / 2 + tail)


cdef inline longdouble exp_sum_minus_one(longdouble a, longdouble b) noexcept nogil:
    """exp(a) + exp(b) - 1 near 0: the large terms cancel before anything is rounded."""
    cdef longdouble a_scale, a_high, a_low, b_scale, b_high, b_low
    a_scale, a_high, a_low = exp_in_parts(a)
    b_scale, b_high, b_low = exp_in_parts(b)
    return a_scale - 1 + b_scale + a_high + b_high + (a_low + b_low)


cdef inline vec[real] logaddexp(vec[real] a, vec[real] b) noexcept nogil:
    """larger + log1p(exp(smaller - larger)). The terms cancel where the result is near 0."""
    cdef vec[real] larger = select(a > b, a, b), smaller = select(a > b, b, a)
    cdef vec[real] difference = select(a == b, 0, smaller - larger)  # both may be infinite
    cdef vec[real] difference_error, shifted, power, correction, exponent, f
    if real is longdouble:
        if -0.75 < larger.v < 0:  # the general formula would cancel and amplify its errors
            f = exp_minus_one(larger) + exp_negative_abs(smaller)
            if -0.125 < f.v < 0.125 and smaller.v > -2:
                f = splat(exp_sum_minus_one(larger.v, smaller.v))
            return log1p(f)
        return larger + log1p_on_unit_interval(exp_negative_abs(difference))
    else:
        # The logarithm may cancel `larger`, so neither it nor exp(difference) is rounded first.
        difference_error = select(
            (magnitude(larger) < 1) & (difference > EXP_MIN_INPUT), smaller - difference - larger, 0
        )
        difference = clamp_to_exp_min(difference)
        shifted = exp_shifted_exponent(difference)
        power = scale_by_small_exponent(lookup(shifted, EXP2_TABLE), shifted, 3)
        correction = exp_correction(exp_reduce(difference, shifted) + difference_error, shifted)
        exponent = select(power < 0.5, 0, 1)  # 1 + exp(difference) = 2**exponent * (1 + f)
        f = mul_add(power, correction, power - exponent) * mul_add(exponent, -0.5, 1)
        larger = mul_add(exponent, LN2_HIGH, larger)
        return larger + f + add_log1p_tail(exponent * LN2_LOW, f, False)


cdef inline vec[real] multiply_by_exp_if_negative(vec[real] x) noexcept nogil:
    """x * exp(min(x, 0))."""
    return select(x < 0, multiply_by_exp_negative_abs(clamped_negative_abs(x), x), x)


cdef inline vec[real] silu(vec[real] x) noexcept nogil:
    """x * sigmoid(x) = x * exp(min(x, 0)) / (1 + e)."""
    return multiply_by_exp_if_negative(x) / (1 + exp_negative_abs(x))


cdef inline vec[real] mish(vec[real] x) noexcept nogil:
    """x * tanh(softplus(x)) = x * exp(min(x, 0)) * (1 - deficit).

    `deficit` is a rational function of e. It is at most 0.4, which attenuates its errors.
    """
    cdef vec[real] e = exp_negative_abs(x)
    cdef vec[real] numerator = mul_add(e, e, select(x < 0, e, 0))
    cdef vec[real] deficit = numerator / (numerator + (e + select(x < 0, 2, 0.5)))
    return copy_sign(
        mul_add(
            -vector_min(splat_like(x, -EXP_MIN_INPUT), multiply_by_exp_if_negative(x)), deficit,
            multiply_by_exp_if_negative(x),
        ),
        x,
    )


cdef inline vec[real] gelu_tanh_negative_abs(vec[real] x) noexcept nogil:
    """max(-|x|, -GELU_TANH_CUTOFF). gelu_tanh underflows to 0 beyond the cutoff."""
    return vector_max(splat_like(x, -GELU_TANH_CUTOFF), negative_abs(x))


cdef inline vec[real] multiply_by_gelu_tanh_exp(
    vec[real] multiplier, vec[real] negative_abs_x
) noexcept nogil:
    """multiplier * exp(t * (GELU_LINEAR + GELU_CUBIC * t * t)), for t = negative_abs_x."""
    cdef vec[real] coefficient = mul_add(biased_square(negative_abs_x), GELU_CUBIC, GELU_LINEAR)
    # The bias prevents a subnormal product, which is slow.
    cdef vec[real] z = mul_add(negative_abs_x, coefficient, -2.0**-100)
    return multiply_by_exp_of_sum(multiplier, z, product_error(negative_abs_x, coefficient, z))


cdef inline vec[real] gelu_tanh(vec[real] x) noexcept nogil:
    """x * (1 + tanh(u)) / 2 = x * sigmoid(2 * u), which does not cancel.

    2 * u is x * (GELU_LINEAR + GELU_CUBIC * x * x), whose rounding error exp amplifies.
    """
    cdef vec[real] negative_abs_x = gelu_tanh_negative_abs(x)
    cdef vec[real] e = multiply_by_gelu_tanh_exp(splat_like(x, 1), negative_abs_x)
    return select(x < 0, multiply_by_gelu_tanh_exp(negative_abs_x, negative_abs_x), x) / (1 + e)


cdef inline vec[real] square_one_plus(vec[real] e) noexcept nogil:
    """(1 + e)**2, without squaring the rounding error of 1 + e."""
    return mul_add(e, e + 2, 1)


cdef inline vec[real] sigmoid_grad(vec[real] grad, vec[real] x) noexcept nogil:
    return grad * (exp_negative_abs(x) / square_one_plus(exp_negative_abs(x)))


cdef inline vec[real] tanh_grad(vec[real] grad, vec[real] x) noexcept nogil:
    # longdouble squares exp(-|x|), which is faster than computing exp(-2 * |x|).
    cdef vec[real] e = (
        exp_negative_abs(x) * exp_negative_abs(x) if real is longdouble else exp_negative_abs(x + x)
    )
    return grad * (4 * e / square_one_plus(e))


cdef inline vec[real] softplus_grad(vec[real] grad, vec[real] x) noexcept nogil:
    return grad * sigmoid(x)


cdef inline vec[real] log_sigmoid_grad(vec[real] grad, vec[real] x) noexcept nogil:
    return grad * (select(x > 0, exp_negative_abs(x), 1) / (1 + exp_negative_abs(x)))


cdef inline vec[real] reflect_by_sign(vec[real] value_at_negative_abs, vec[real] x) noexcept nogil:
    """g(x) from g(-|x|), for a g with g(x) + g(-x) = 1, such as ndtr or the derivative of silu."""
    return select(x > 0, 1 - value_at_negative_abs, value_at_negative_abs)


cdef inline vec[real] silu_grad(vec[real] grad, vec[real] x) noexcept nogil:
    """At -|x| the derivative is e * (1 - |x| + e) / (1 + e)**2."""
    cdef vec[real] e = exp_negative_abs(x)
    return grad * reflect_by_sign(
        multiply_by_exp_negative_abs(1 + clamped_negative_abs(x) + e, x) / square_one_plus(e), x
    )


cdef inline vec[real] gelu_tanh_grad(vec[real] grad, vec[real] x) noexcept nogil:
    cdef vec[real] negative_abs_x = gelu_tanh_negative_abs(x)
    cdef vec[real] e = multiply_by_gelu_tanh_exp(splat_like(x, 1), negative_abs_x)
    # 1 + e + x * d(2u)/dx at -|x|, with u as in `gelu_tanh`, in the order with the least error near
    # its root.
    cdef vec[real] numerator_factor = mul_add(
        biased_square(negative_abs_x) * GELU_CUBIC, negative_abs_x * 3,
        precise_mul_add(negative_abs_x, GELU_LINEAR, 1),
    ) + e
    return grad * reflect_by_sign(
        multiply_by_gelu_tanh_exp(numerator_factor, negative_abs_x) / square_one_plus(e), x
    )


cdef inline vec[real] mish_grad(vec[real] grad, vec[real] x) noexcept nogil:
    """The derivative as a rational function of e and |x|, with one form for each sign of x."""
    cdef vec[real] e = exp_negative_abs(x), four_abs_x = -4 * clamped_negative_abs(x)
    cdef vec[real] negative_numerator = mul_add(
        e, mul_add(e, e + 4, 6 - four_abs_x), 4 - four_abs_x
    )
    cdef vec[real] positive_numerator = (
        mul_add(e, mul_add(e, -4, four_abs_x - 4), four_abs_x - 2) * e
    )
    cdef vec[real] denominator = select(x < 0, mul_add(e, e + 2, 2), mul_add(e + e, e + 1, 1))
    cdef vec[real] quotient = multiply_by_exp_negative_abs(
        select(x < 0, negative_numerator, positive_numerator), x
    ) / (denominator * denominator)
    return grad * select(x < 0, quotient, 1 + quotient)
