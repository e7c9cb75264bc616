# Conversions between dtypes, each with at most one rounding. float16 and bfloat16 are stored as
# uint16 and computed as float32.
from cwise._kernels.simd.vec cimport *

# The same types as `number`, under another name so that Cython specializes the two independently.
ctypedef fused target:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    longdouble

cdef union FloatBits:
    float value
    uint32_t bits

cdef union DoubleBits:
    double value
    uint64_t bits


cdef inline void convert_elements(
    const number* source, target* out, Py_ssize_t count
) noexcept nogil:
    """Convert `count` elements. Float to integer truncates and saturates, and NaN gives 0.

    Lanes of different widths have no common vector type, so the compiler vectorizes this loop.
    """
    cdef Py_ssize_t i
    cdef number x, lower_limit, upper_limit
    cdef target result = 0
    for i in range(count):
        x = source[i]
        if number in real and target in integer:
            lower_limit = <number>lowest_value(result)
            upper_limit = <number>((max_value(result) >> 1) + 1) * 2
            result = <target>(x if (x > lower_limit) & (x < upper_limit) else 0)
            result = lowest_value(result) if x <= lower_limit else result
            out[i] = max_value(result) if x >= upper_limit else result
        elif target is longdouble:
            store(out + i, splat[longdouble](x))
        else:
            out[i] = <target>x


cdef inline float round_to_odd(number x) noexcept nogil:
    """Return a float32 that rounds to the same 16-bit float as x, with no double rounding error.

    It truncates x and sets the last bit if any discarded bit was set.
    """
    cdef FloatBits as_float
    cdef DoubleBits as_double
    if number in integer:
        if sizeof(x) < 4:
            return <float>x
        if sizeof(x) == 8:
            # Replace the low bits, which a double would drop, by one sticky bit.
            if <uint64_t>((x >> 26 >> 26) + 1) > 1:
                x = (x | ((x & 0xFFF) + 0xFFF)) >> 12 << 12
        return round_to_odd(<double>x)
    elif number is float:
        return x
    elif number is double:
        # Round to odd at 13 bits, at least two more than either 16-bit format has. float32 holds 13
        # bits throughout the range of both.
        as_double.value = x
        as_double.bits = (
            (as_double.bits | ((as_double.bits & 0xFFFFFFFFFFULL) + 0xFFFFFFFFFFULL)) >> 40 << 40
        )
        return <float>as_double.value
    else:
        as_float.value = <float>x
        as_float.bits -= (as_float.value > x) if x > 0 else (as_float.value < x)
        as_float.bits |= <float>x != x
        return as_float.value


cdef inline vec[float] widen_float16(const uint16_t* source) noexcept nogil:
    if has_float16:
        return load_float16(source)
    cdef vec[int32_t] half_bits = load_widened[int32_t](source)
    cdef vec[int32_t] abs_bits = (half_bits & 0x7FFF) << 13
    cdef vec[int32_t] finite = view[int32_t](view[float](abs_bits) * 2.0**112)
    return view[float](
        select(abs_bits >= 0x0F800000, abs_bits | 0x7F800000, finite) | (half_bits >> 15) << 31
    )


cdef inline void narrow_float16(uint16_t* out, vec[float] x) noexcept nogil:
    if has_float16:
        store_float16(out, x)
        return
    cdef vec[int32_t] bits = view[int32_t](x)
    cdef vec[int32_t] abs_bits = bits & 0x7FFFFFFF
    cdef vec[int32_t] normal = (abs_bits - (112 << 23) + 0xFFF + (abs_bits >> 13 & 1)) >> 13
    # One ULP of 0.5 is the smallest float16, so this sum rounds a subnormal result.
    cdef vec[int32_t] subnormal = view[int32_t](magnitude(x) + 0.5) - (126 << 23)
    cdef vec[int32_t] half_bits = select(
        abs_bits < 113 << 23, subnormal, vector_min(normal, 0x7C00)
    )
    half_bits = select(abs_bits > 0x7F800000, (abs_bits >> 13 & 0x3FF) | 0x7E00, half_bits)
    store_narrowed(out, half_bits | (bits >> 16 & 0x8000))


cdef inline vec[float] widen_bfloat16(const uint16_t* source) noexcept nogil:
    return view[float](load_widened[int32_t](source) << 16)


cdef inline vec[float] round_to_bfloat16(vec[float] x) noexcept nogil:
    """Round to nearest even. The upper half of each lane is the result; the lower is unspecified.
    """
    cdef vec[uint32_t] bits = view[uint32_t](x)
    cdef vec[float] rounded = view[float](bits + 0x7FFF + (bits >> 16 & 1))
    return select(x != x, view[float](bits | 0x400000), rounded)


cdef inline void narrow_bfloat16(uint16_t* out, vec[float] x) noexcept nogil:
    store_narrowed(out, view[int32_t](view[uint32_t](round_to_bfloat16(x)) >> 16))


# If the lane order does not matter, loading the even and the odd elements separately needs no
# shuffle.
cdef inline vec[float] load_even_bfloat16(const uint16_t* source) noexcept nogil:
    return view[float](load(<uint32_t*>source) << 16)


cdef inline vec[float] load_odd_bfloat16(const uint16_t* source) noexcept nogil:
    return view[float](load(<uint32_t*>source) & 0xFFFF0000U)


cdef inline void store_upper_halves(uint16_t* out, vec[float] even, vec[float] odd) noexcept nogil:
    store(<uint32_t*>out, (view[uint32_t](even) >> 16) | (view[uint32_t](odd) & 0xFFFF0000U))
