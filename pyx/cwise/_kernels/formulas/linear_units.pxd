# leaky_relu, elu, hardsigmoid and hardswish, and their gradients. At a point with no derivative,
# the gradients follow PyTorch. elu has the range reduction and the error of `exp_core.pxd`; the
# others have only the roundings of their few arithmetic operations.
from cwise._kernels.formulas.exp_core cimport *


cdef inline vec[real] leaky_relu(vec[real] x, vec[real] alpha) noexcept nogil:
    # For alpha == 0 the result at -inf is zero, not 0 * inf = NaN.
    return select(x > 0, x, alpha * select(alpha == 0, vector_max(splat_like(x, -1), x), x))


cdef inline vec[real] elu(vec[real] x, vec[real] alpha) noexcept nogil:
    if real is longdouble:
        if x.v > 0:
            return x
    return select(x > 0, x, alpha * exp_minus_one(x))


cdef inline vec[real] hardsigmoid(vec[real] x) noexcept nogil:
    return vector_min(
        splat_like(x, 6), vector_max(splat_like(x, 0), x + 3)
    ) * (splat_like(x, ONE_THIRD) * 0.5)


cdef inline vec[real] hardswish(vec[real] x) noexcept nogil:
    return vector_max(splat_like(x, -3), x) * hardsigmoid(x)


cdef inline vec[real] leaky_relu_grad(vec[real] grad, vec[real] x, vec[real] alpha) noexcept nogil:
    return grad * select(x > 0, 1, select(x <= 0, alpha, x))


cdef inline vec[real] elu_grad(vec[real] grad, vec[real] x, vec[real] alpha) noexcept nogil:
    if real is longdouble:
        if x.v > 0:
            return grad
    cdef vec[real] derivative = alpha * exp_negative_abs(x), sqrt_exp
    # |alpha| > 1 would expose the precision that a subnormal exp(x) has lost, so those lanes
    # multiply by exp(x / 2) twice.
    cdef mask[real] has_underflow = (
        (exp_negative_abs(x) < smallest_normal(x)) & (magnitude(alpha) > 1)
    )
    if any_lane(has_underflow):
        # Clamped above 0, since alpha may be infinite.
        sqrt_exp = vector_max(
            smallest_normal(x) * 2.0**(1 - precision(x)), exp_negative_abs(x * 0.5)
        )
        derivative = select(has_underflow, alpha * sqrt_exp * sqrt_exp, derivative)
    return select(x > 0, grad, grad * derivative)


cdef inline vec[real] hardsigmoid_grad(vec[real] grad, vec[real] x) noexcept nogil:
    return select(magnitude(x) >= 3, 0, grad * select(x == x, splat_like(x, ONE_THIRD) * 0.5, x))


cdef inline vec[real] hardswish_grad(vec[real] grad, vec[real] x) noexcept nogil:
    return select(x <= -3, 0, select(x >= 3, grad, grad * ((x + 1.5) * ONE_THIRD)))
