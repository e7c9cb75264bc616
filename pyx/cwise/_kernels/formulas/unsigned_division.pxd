# Exact quotients of unsigned lanes. The instruction sets have no SIMD integer division, so a vector
# of divisors uses floating-point division and a scalar divisor becomes a multiplication. A zero
# divisor gives an unspecified value in its lane.
from cwise._kernels.simd.vec cimport *

ctypedef fused multiplicand:
    uint16_t
    uint32_t
    uint64_t


cdef inline vec[double] low_half_to_double(vec[uint64_t] x) noexcept nogil:
    # Put the integer in the low significand bits of 2**52, then subtract 2**52.
    return view[double]((x & 0xFFFFFFFFLL) | 0x4330000000000000LL) - 4503599627370496.0


cdef inline vec[uint64_t] double_to_low_half(vec[double] x) noexcept nogil:
    return view[uint64_t](round_down(x) + 4503599627370496.0) & 0xFFFFFFFFLL


cdef inline vec[double] to_double(vec[uint64_t] x) noexcept nogil:
    if has_uint64_conversion:
        return convert[double](x)
    return mul_add(low_half_to_double(x >> 32), 4294967296.0, low_half_to_double(x))


cdef inline vec[uint64_t] to_uint64(vec[double] x) noexcept nogil:
    if has_uint64_conversion:
        return convert[uint64_t](x)
    cdef vec[double] high = round_down(x * (1 / 4294967296.0))
    return double_to_low_half(high) << 32 | double_to_low_half(mul_add(high, -4294967296.0, x))


cdef inline vec[uint32_t] small_quotient(vec[uint32_t] a, vec[uint32_t] b) noexcept nogil:
    """For lanes under 2**16, where float32 never rounds a quotient up to an integer."""
    cdef vec[float] ratio = convert[float](view[int32_t](a)) / convert[float](view[int32_t](b))
    return view[uint32_t](convert[int32_t](ratio))


cdef inline vec[uint16_t] quotient16(vec[uint16_t] a, vec[uint16_t] b) noexcept nogil:
    cdef vec[uint32_t] x = view[uint32_t](a), y = view[uint32_t](b)
    cdef vec[uint32_t] even = small_quotient(x & 0xFFFF, y & 0xFFFF) & 0xFFFF
    return view[uint16_t](even | small_quotient(x >> 16, y >> 16) << 16)


cdef inline vec[uint8_t] quotient8(vec[uint8_t] a, vec[uint8_t] b) noexcept nogil:
    cdef vec[uint16_t] x = view[uint16_t](a), y = view[uint16_t](b)
    cdef vec[uint16_t] even = quotient16(x & 0xFF, y & 0xFF) & 0xFF
    return view[uint8_t](even | quotient16(x >> 8, y >> 8) << 8)


cdef inline vec[uint32_t] quotient32(vec[uint32_t] a, vec[uint32_t] b) noexcept nogil:
    cdef vec[uint64_t] x = view[uint64_t](a), y = view[uint64_t](b)
    cdef vec[double] even = low_half_to_double(x) / low_half_to_double(y)
    cdef vec[double] odd = low_half_to_double(x >> 32) / low_half_to_double(y >> 32)
    return view[uint32_t](double_to_low_half(even) | double_to_low_half(odd) << 32)


cdef inline vec[uint64_t] quotient64(vec[uint64_t] a, vec[uint64_t] b) noexcept nogil:
    # The reciprocal is too small by a relative 2**-50, so neither estimate is too high. After the
    # first the remaining quotient is below 2**16, and after the second it is 0 or 1.
    cdef vec[double] reciprocal = 0.9999999999999991 / to_double(b)
    cdef vec[uint64_t] first_estimate = to_uint64(to_double(a) * reciprocal)
    cdef vec[uint64_t] residual = a - first_estimate * b
    cdef vec[uint64_t] second_estimate = to_uint64(to_double(residual) * reciprocal)
    return first_estimate + second_estimate - view[uint64_t](residual - second_estimate * b >= b)


cdef inline vec[integer] unsigned_quotient(vec[integer] a, vec[integer] b) noexcept nogil:
    if sizeof(integer) == 1:
        return view_like(a, quotient8(view[uint8_t](a), view[uint8_t](b)))
    elif sizeof(integer) == 2:
        return view_like(a, quotient16(view[uint16_t](a), view[uint16_t](b)))
    elif sizeof(integer) == 4:
        return view_like(a, quotient32(view[uint32_t](a), view[uint32_t](b)))
    return view_like(a, quotient64(view[uint64_t](a), view[uint64_t](b)))


cdef inline vec[multiplicand] multiply_high(
    vec[multiplicand] a, uint64_t multiplier
) noexcept nogil:
    """The high half of the double-width product of each lane of a and `multiplier`."""
    cdef vec[uint64_t] x = view[uint64_t](a), y = splat[uint64_t](multiplier)
    cdef vec[uint64_t] low = multiply_low_halves(x, y) >> 32
    cdef vec[uint64_t] middle = multiply_low_halves(x >> 32, y)
    cdef vec[uint64_t] carry
    if multiplicand is uint16_t:
        return multiply_high16(a, splat[uint16_t](multiplier))
    elif multiplicand is uint32_t:
        return view[uint32_t](low | (middle & ~0xFFFFFFFFLL))
    else:
        middle = middle + low
        carry = multiply_low_halves(x, y >> 32) + (middle & 0xFFFFFFFFLL)
        return multiply_low_halves(x >> 32, y >> 32) + (middle >> 32) + (carry >> 32)


cdef inline vec[multiplicand] divide_by_invariant(
    vec[multiplicand] a, uint64_t divisor
) noexcept nogil:
    """Granlund and Montgomery's division by a constant. The compiler hoists the scalar part."""
    cdef int log2_ceiling = bit_length(divisor - 1)
    cdef int first_shift = log2_ceiling > 0
    cdef uint64_t excess = (<uint64_t>1 << (log2_ceiling - first_shift) << first_shift) - divisor
    cdef uint64_t multiplier = divide_wide(excess, 8 * sizeof(multiplicand), divisor) + 1
    cdef vec[multiplicand] high = multiply_high(a, multiplier)
    return (high + ((a - high) >> first_shift)) >> (log2_ceiling - first_shift)


cdef inline vec[integer] unsigned_quotient_by_scalar(
    vec[integer] a, uint64_t divisor
) noexcept nogil:
    cdef vec[uint16_t] pairs = view[uint16_t](a)
    divisor += divisor == 0
    if sizeof(integer) == 1:
        return view_like(
            a,
            divide_by_invariant(pairs & 0xFF, divisor)
            | divide_by_invariant(pairs >> 8, divisor) << 8,
        )
    elif sizeof(integer) == 2:
        return view_like(a, divide_by_invariant(pairs, divisor))
    elif sizeof(integer) == 4:
        return view_like(a, divide_by_invariant(view[uint32_t](a), divisor))
    return view_like(a, divide_by_invariant(view[uint64_t](a), divisor))
