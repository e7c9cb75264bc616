# Comparisons and other predicates, which return masks, and `where`, which selects by a mask.
from libc.math cimport INFINITY

from cwise._kernels.simd.vec cimport *


cdef inline mask[number] less(vec[number] a, vec[number] b) noexcept nogil:
    return a < b


cdef inline mask[number] less_equal(vec[number] a, vec[number] b) noexcept nogil:
    return a <= b


cdef inline mask[number] greater(vec[number] a, vec[number] b) noexcept nogil:
    return a > b


cdef inline mask[number] greater_equal(vec[number] a, vec[number] b) noexcept nogil:
    return a >= b


cdef inline mask[number] equal(vec[number] a, vec[number] b) noexcept nogil:
    return a == b


cdef inline mask[number] not_equal(vec[number] a, vec[number] b) noexcept nogil:
    return a != b


cdef inline mask[number] isnan(vec[number] x) noexcept nogil:
    return x != x


cdef inline mask[number] isfinite(vec[number] x) noexcept nogil:
    if number in integer:
        return x == x
    else:
        return magnitude(x) < INFINITY


cdef inline mask[number] isinf(vec[number] x) noexcept nogil:
    if number in integer:
        return x != x
    else:
        return magnitude(x) == INFINITY


cdef inline mask[number] signbit(vec[number] x) noexcept nogil:
    if number in integer:
        return x < 0
    else:
        return sign_bit(x)


cdef inline mask[integer] is_zero(vec[integer] x) noexcept nogil:
    return x == 0


cdef inline mask[number] is_nonzero(vec[number] x) noexcept nogil:
    return x != 0


cdef inline mask[integer] is_negative(vec[integer] x) noexcept nogil:
    return x < 0


cdef inline vec[number] where(mask[number] condition, vec[number] a, vec[number] b) noexcept nogil:
    return select(condition, a, b)


cdef inline vec[int64_t] mixed_sign_order(vec[int64_t] a, vec[int64_t] unsigned_b) noexcept nogil:
    """A value with the sign of a - b, for an int64 a and the bits of a uint64 b."""
    return select((a | unsigned_b) < 0, -1, a - unsigned_b)
