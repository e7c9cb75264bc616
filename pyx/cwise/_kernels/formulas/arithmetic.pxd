# Correctly rounded arithmetic. Integers wrap on overflow. An `_ftz` formula flushes subnormal
# operands and results to zero.
from cwise._kernels.simd.vec cimport *

cdef extern from "vec_operand_order.h" namespace "cw" nogil:
    vec[T] add_in_order[T](vec[T] a, vec[T] b)
    vec[T] multiply_in_order[T](vec[T] a, vec[T] b)


cdef inline vec[number] add(vec[number] a, vec[number] b) noexcept nogil:
    return add_in_order(a, b)


cdef inline vec[number] subtract(vec[number] a, vec[number] b) noexcept nogil:
    return a - b


cdef inline vec[number] multiply(vec[number] a, vec[number] b) noexcept nogil:
    return multiply_in_order(a, b)


cdef inline vec[real] add_to_product(vec[real] c, vec[real] a, vec[real] b) noexcept nogil:
    """a * b + c, with one rounding if the CPU has FMA."""
    return mul_add(a, b, c)


cdef inline vec[real] subtract_from_product(vec[real] c, vec[real] a, vec[real] b) noexcept nogil:
    """a * b - c, with one rounding if the CPU has FMA."""
    return mul_add(a, b, -c)


cdef inline vec[real] divide(vec[real] a, vec[real] b) noexcept nogil:
    return a / b


cdef inline vec[number] negative(vec[number] x) noexcept nogil:
    return -x


cdef inline vec[number] positive(vec[number] x) noexcept nogil:
    return x


cdef inline vec[number] reciprocal(vec[number] x) noexcept nogil:
    cdef number at_zero = 0
    if number in integer:
        # NumPy casts 1 / 0 = inf to the integer type. These are the results of that cast on x86.
        at_zero = lowest_value(at_zero) if sizeof(number) >= 4 else 0
        return select(x == 0, at_zero, select(abs(x) == 1, x, 0))
    else:
        return 1 / x


cdef inline vec[number] abs(vec[number] x) noexcept nogil:
    if number in integer:
        return select(x < 0, -x, x)
    else:
        return magnitude(x)


cdef inline vec[number] square(vec[number] x) noexcept nogil:
    return x * x


cdef inline vec[number] sign(vec[number] x) noexcept nogil:
    if number is longdouble:
        if not any_lane(x != x):
            return splat(<longdouble>((x.v > 0) - (x.v < 0)))
    return select(x > 0, 1, select(x < 0, -splat_like(x, 1), abs(x)))


cdef inline vec[real] copysign(vec[real] x, vec[real] sign) noexcept nogil:
    return copy_sign(x, sign)


cdef inline vec[real] heaviside(vec[real] x, vec[real] at_zero) noexcept nogil:
    return select(x == 0, at_zero, select(x > 0, 1, select(x < 0, 0, x)))


cdef inline vec[real] sqrt(vec[real] x) noexcept nogil:
    return square_root(x)


cdef inline vec[float] flush_subnormal(vec[float] x) noexcept nogil:
    # The CPU's flush-to-zero mode is not used: x86 and Arm disagree on results that round up to a
    # normal number.
    cdef vec[uint32_t] bits = view[uint32_t](x)
    return view[float](select((bits & 0x7F800000) == 0, bits & 0x80000000U, bits))


cdef inline vec[float] mul_ftz(vec[float] a, vec[float] b) noexcept nogil:
    return flush_subnormal(flush_subnormal(a) * flush_subnormal(b))


cdef inline vec[float] fast_divide_ftz(vec[float] a, vec[float] b) noexcept nogil:
    return flush_subnormal(flush_subnormal(a) / flush_subnormal(b))
