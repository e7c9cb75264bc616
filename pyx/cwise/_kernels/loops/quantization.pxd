# Kernels that quantize float32 to integers and dequantize them, and the lookup kernel, which
# evaluates any function of one byte from a table.
#
# A quantized integer q represents the real value (q - zero_point) * scale.
from libc.string cimport memcpy
from libcpp.atomic cimport atomic

from cwise._kernels.simd.vec cimport *

cdef extern from "vec_lookup.h" namespace "cw" nogil:
    const bint has_byte_lookup
    vec[uint8_t] lookup_bytes(const uint8_t* table, vec[uint8_t] index)

ctypedef fused storage:
    int8_t
    uint8_t
    int16_t
    uint16_t

ctypedef fused entry:
    uint8_t
    uint16_t
    uint32_t
    uint64_t


# A kernel's second and third operands. A stride is 0 if the parameter is constant over the block.
cdef struct Parameters:
    const char* scale
    const char* zero_point
    Py_ssize_t scale_stride
    Py_ssize_t zero_point_stride


cdef inline Parameters get_parameters(storage** operands, const Py_ssize_t* strides) noexcept nogil:
    return Parameters(<char*>operands[1], <char*>operands[2], strides[1], strides[2])


cdef inline (vec[float], vec[float]) load_parameters(
    Parameters parameters, Py_ssize_t i
) noexcept nogil:
    return (
        load(<float*>(parameters.scale + i * parameters.scale_stride)),
        load(<float*>(parameters.zero_point + i * parameters.zero_point_stride)),
    )


cdef inline vec[float] dequantize_vector(
    vec[int32_t] quantized, vec[float] scale, vec[float] zero_point
) noexcept nogil:
    return convert[float](quantized - convert[int32_t](zero_point)) * scale


cdef inline vec[int32_t] quantize_vector(
    vec[float] x, vec[float] scale, vec[float] zero_point, storage like
) noexcept nogil:
    """round(x / scale) + zero_point, saturated to the range of `storage`.

    The last operations use integer instructions, for which the CPU has more execution units.
    """
    # 1.5 * 2**23: adding it rounds to an integer in the low bits.
    cdef vec[float] shift = splat[float](0xC00000)
    cdef vec[float] scaled = vector_max(x / scale, splat[float](lowest_value(like)) - zero_point)
    scaled = vector_min(scaled, splat[float](max_value(like)) - zero_point)
    return view[int32_t](scaled + shift) - view[int32_t](shift - zero_point)


cdef inline void dequantize_elements(
    const char* values, Py_ssize_t stride, Parameters parameters, float* out, Py_ssize_t count,
    bint is_per_element, storage like,
) noexcept nogil:
    cdef vec[float] scale, zero_point
    cdef vec[int32_t] quantized
    cdef Py_ssize_t i = 0
    scale, zero_point = load_parameters(parameters, 0)
    while i < count:
        if is_per_element:
            scale, zero_point = load_parameters(parameters, i)
        quantized = load_widened[int32_t](<storage*>(values + i * stride))
        store(out + i, dequantize_vector(quantized, scale, zero_point))
        i += get_lane_count(out)


cdef inline void dequantize(
    storage** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* data
) noexcept nogil:
    cdef Parameters parameters = get_parameters(operands, strides)
    cdef const char* values = <char*>operands[0]
    cdef float* out = <float*>operands[3]
    if parameters.scale_stride or parameters.zero_point_stride:
        dequantize_elements(values, strides[0], parameters, out, count[0], True, <storage>0)
    else:
        dequantize_elements(values, strides[0], parameters, out, count[0], False, <storage>0)


cdef inline bint quantize_elements(
    const char* x, Py_ssize_t stride, Parameters parameters, storage* out, Py_ssize_t count,
    bint is_per_element,
) noexcept nogil:
    """Quantize `count` elements of x into `out`, and return whether any was NaN."""
    cdef vec[float] scale, zero_point, real_values
    cdef vec[int32_t] max_abs_bits = splat[int32_t](0)
    cdef Py_ssize_t i = 0
    scale, zero_point = load_parameters(parameters, 0)
    while i < count:
        if is_per_element:
            scale, zero_point = load_parameters(parameters, i)
        real_values = load(<float*>(x + i * stride))
        max_abs_bits = vector_max(max_abs_bits, view[int32_t](magnitude(real_values)))
        store_narrowed(out + i, quantize_vector(real_values, scale, zero_point, <storage>0))
        i += get_lane_count(<float*>x)
    return any_lane(max_abs_bits > 0x7F800000)


cdef inline void quantize(
    storage** operands, const Py_ssize_t* count, const Py_ssize_t* strides, atomic[int]* saw_nan
) noexcept nogil:
    """The quantization kernel. It sets `saw_nan`, unless that is NULL, if an input is NaN."""
    cdef Parameters parameters = get_parameters(operands, strides)
    cdef const char* x = <char*>operands[0]
    cdef bint has_nan
    if parameters.scale_stride or parameters.zero_point_stride:
        has_nan = quantize_elements(x, strides[0], parameters, operands[3], count[0], True)
    else:
        has_nan = quantize_elements(x, strides[0], parameters, operands[3], count[0], False)
    if saw_nan and has_nan:
        saw_nan.store(True)


cdef inline void lookup(
    entry** operands, const Py_ssize_t* count, const Py_ssize_t* strides, const entry* table
) noexcept nogil:
    """out[i] = table[index[i]], for uint8 indices and a table of 256 entries."""
    cdef const uint8_t* index = <uint8_t*>operands[0]
    cdef entry* out = operands[1]
    cdef Py_ssize_t i = 0, end = count[0]
    cdef entry local_table[256]  # no store aliases this copy, so it can stay in registers
    if entry is uint8_t:
        if has_byte_lookup:
            memcpy(local_table, table, sizeof(local_table))
            while i < end:
                store(out + i, lookup_bytes(local_table, load(index + i)))
                i += get_lane_count(index)
            return
    for i in range(end):
        out[i] = table[index[i]]
