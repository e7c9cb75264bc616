# Bitwise operations and shifts on integers, and logical operations on any numbers.
from cwise._kernels.simd.vec cimport *


cdef inline vec[integer] bitwise_and(vec[integer] a, vec[integer] b) noexcept nogil:
    return a & b


cdef inline vec[integer] bitwise_or(vec[integer] a, vec[integer] b) noexcept nogil:
    return a | b


cdef inline vec[integer] bitwise_xor(vec[integer] a, vec[integer] b) noexcept nogil:
    return a ^ b


cdef inline vec[integer] invert(vec[integer] x) noexcept nogil:
    return ~x


cdef inline vec[integer] shift_lanes(
    vec[integer] x, vec[integer] count, bint is_left
) noexcept nogil:
    """Shift each lane of x by `count`. As in NumPy, an out-of-range count shifts every bit out."""
    cdef int max_count = 8 * sizeof(integer) - 1, distance = 1
    cdef vec[integer] overflow_result = splat_like(x, 0) if is_left else x >> max_count >> 1
    if has_variable_shift(x):
        x = x << (count & max_count) if is_left else x >> (count & max_count)
    else:
        # A barrel shifter: one conditional shift for each bit of `count`.
        while distance < max_count:
            x = select((count & distance) == 0, x, x << distance if is_left else x >> distance)
            distance *= 2
    return select((count & ~max_count) == 0, x, overflow_result)


cdef inline vec[integer] left_shift(vec[integer] x, vec[integer] count) noexcept nogil:
    return shift_lanes(x, count, True)


cdef inline vec[integer] right_shift(vec[integer] x, vec[integer] count) noexcept nogil:
    return shift_lanes(x, count, False)


cdef inline mask[number] logical_and(vec[number] a, vec[number] b) noexcept nogil:
    return (a != 0) & (b != 0)


cdef inline mask[number] logical_or(vec[number] a, vec[number] b) noexcept nogil:
    return (a != 0) | (b != 0)


cdef inline mask[number] logical_xor(vec[number] a, vec[number] b) noexcept nogil:
    return (a != 0) ^ (b != 0)


cdef inline mask[number] logical_not(vec[number] x) noexcept nogil:
    return x == 0
