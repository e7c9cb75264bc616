# Exact rounding of floats to integer values. Integer dtypes are returned unchanged.
from cwise._kernels.simd.vec cimport *


cdef inline vec[number] floor(vec[number] x) noexcept nogil:
    if number in integer:
        return x
    else:
        return round_down(x)


cdef inline vec[number] ceil(vec[number] x) noexcept nogil:
    if number in integer:
        return x
    else:
        return round_up(x)


cdef inline vec[number] trunc(vec[number] x) noexcept nogil:
    if number in integer:
        return x
    else:
        return round_toward_zero(x)


cdef inline vec[number] round(vec[number] x) noexcept nogil:
    if number in integer:
        return x
    else:
        return round_nearest(x)


cdef inline vec[number] round_away(vec[number] x) noexcept nogil:
    # Adding 0.5 first would round the largest value below 0.5 up to 1.
    cdef vec[number] truncated = trunc(x)
    if number in integer:
        return truncated
    else:
        return select(
            magnitude(x - truncated) >= 0.5, truncated + copy_sign(splat_like(x, 1), x), truncated
        )


cdef inline mask[number] rounds_outside_int64(vec[number] x) noexcept nogil:
    cdef vec[number] limit = splat_like(x, 9223372036854775808.0)
    if number in integer:
        return x >= limit
    elif number is longdouble:
        return (round_away(x) >= limit) | (round_away(x) < -limit)
    else:  # floats of this magnitude are already integers
        return (x >= limit) | (x < -limit)
