# Minima, maxima, clip, the rectifiers and nan_to_num. All are exact, and order -0.0 below +0.0.
from cwise._kernels.simd.vec cimport *


# The two operand orders of `vector_min` or `vector_max` give different results only for signed
# zeros and NaN. The bitwise OR of both results is correct in each case, except that the sign bit of
# a maximum needs AND.
cdef inline vec[vector_real] merge_minima(vec[vector_real] a, vec[vector_real] b) noexcept nogil:
    return view_like(a, view[int32_t](a) | view[int32_t](b))


cdef inline vec[vector_real] merge_maxima(vec[vector_real] a, vec[vector_real] b) noexcept nogil:
    cdef vec[int32_t] sign = view[int32_t](splat_like(a, -0.0))
    return view_like(a, majority(view[int32_t](a), view[int32_t](b), ~sign))


cdef inline vec[number] minimum(vec[number] a, vec[number] b) noexcept nogil:
    if number in integer:
        return vector_min(a, b)
    elif number is longdouble:
        if any_lane(~((a < b) | (a > b))):
            return select((a != a) | ((a == b) & sign_bit(a)), a, b)
        return vector_min(a, b)
    else:
        return merge_minima(vector_min(a, b), vector_min(b, a))


cdef inline vec[number] maximum(vec[number] a, vec[number] b) noexcept nogil:
    if number in integer:
        return vector_max(a, b)
    elif number is longdouble:
        return -minimum(-a, -b)
    else:
        return merge_maxima(vector_max(a, b), vector_max(b, a))


cdef inline vec[number] fmin(vec[number] a, vec[number] b) noexcept nogil:
    if number in vector_real:
        return merge_minima(
            select(b == b, vector_min(a, b), a), select(a == a, vector_min(b, a), b)
        )
    else:
        if any_lane((a != a) | (b != b)):
            return select(a != a, b, a)
        return minimum(a, b)


cdef inline vec[number] fmax(vec[number] a, vec[number] b) noexcept nogil:
    if number in vector_real:
        return merge_maxima(
            select(b == b, vector_max(a, b), a), select(a == a, vector_max(b, a), b)
        )
    elif number is longdouble:
        return -fmin(-a, -b)
    else:
        return maximum(a, b)


cdef inline vec[number] clip(vec[number] x, vec[number] low, vec[number] high) noexcept nogil:
    return minimum(maximum(x, low), high)


cdef inline vec[number] relu(vec[number] x) noexcept nogil:
    return select(x <= 0, 0, x)


cdef inline vec[number] relu6(vec[number] x) noexcept nogil:
    return vector_min(splat_like(x, 6), relu(x))


cdef inline vec[number] relu_grad(vec[number] grad, vec[number] x) noexcept nogil:
    return select(x > 0, grad, 0)


cdef inline vec[number] relu6_grad(vec[number] grad, vec[number] x) noexcept nogil:
    return select((x > 0) & (x < 6), grad, 0)


cdef inline vec[real] replace_nonfinite(vec[real] x, real limit) noexcept nogil:
    """Replace NaN by 0, and clamp x to [-limit, limit]."""
    return select(x == x, vector_max(splat(-limit), vector_min(splat(limit), x)), 0)


cdef inline vec[number] nan_to_num(vec[number] x) noexcept nogil:
    if number in integer:
        return x
    else:
        return replace_nonfinite(x, max_value(<number>0))


cdef inline vec[float] nan_to_num_float16(vec[float] x) noexcept nogil:
    return replace_nonfinite(x, <float>65504)


cdef inline vec[float] nan_to_num_bfloat16(vec[float] x) noexcept nogil:
    return replace_nonfinite(x, <float>(255 * 2.0**120))
