# Cython declarations of the SIMD layer. Each function is documented in the `native/` header that
# its `extern` block names.
#
# `vec[T]` is one SIMD register of T, and `mask[T]` is the result of comparing two of them. A `...`
# accepts vectors or scalars, which C++ broadcasts. A `like` parameter only supplies the type T.
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

ctypedef long double longdouble

ctypedef fused integer:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

# The float types with SIMD instructions. A `vec[longdouble]` has a single lane.
ctypedef fused vector_real:
    float
    double

ctypedef fused real:
    float
    double
    longdouble

ctypedef fused number:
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


cdef extern from "vec.h" namespace "cw" nogil:
    cdef cppclass mask[T]:
        mask[T] operator&(mask[T])
        mask[T] operator|(mask[T])
        mask[T] operator^(mask[T])
        mask[T] operator~()

    cdef cppclass vec[T]:
        T v  # the value of the single lane; use only if T is longdouble
        vec[T] operator-()
        vec[T] operator~()
        vec[T] operator+(vec[T])
        vec[T] operator+(double)
        vec[T] operator+(double, vec[T])
        vec[T] operator-(vec[T])
        vec[T] operator-(double)
        vec[T] operator-(double, vec[T])
        vec[T] operator*(vec[T])
        vec[T] operator*(double)
        vec[T] operator*(double, vec[T])
        vec[T] operator/(vec[T])
        vec[T] operator/(double)
        vec[T] operator/(double, vec[T])
        vec[T] operator&(vec[T])
        vec[T] operator&(long long)
        vec[T] operator|(vec[T])
        vec[T] operator|(long long)
        vec[T] operator^(vec[T])
        vec[T] operator<<(int)
        vec[T] operator<<(vec[T])
        vec[T] operator>>(int)
        vec[T] operator>>(vec[T])
        mask[T] operator<(vec[T])
        mask[T] operator<(double)
        mask[T] operator<=(vec[T])
        mask[T] operator<=(double)
        mask[T] operator>(vec[T])
        mask[T] operator>(double)
        mask[T] operator>=(vec[T])
        mask[T] operator>=(double)
        mask[T] operator==(vec[T])
        mask[T] operator==(double)
        mask[T] operator!=(vec[T])
        mask[T] operator!=(double)

    int get_lane_count[T](const T* like)
    T max_value[T](T like)
    T lowest_value[T](T like)
    vec[T] splat[T](T value)
    vec[T] splat_like[T](vec[T] like, ...)
    vec[T] view[T](...)
    vec[T] view_like[T](vec[T] like, ...)
    vec[T] convert[T](...)
    vec[T] select[T](mask[T] condition, ...)
    vec[T] vector_max[T](vec[T] a, ...)
    vec[T] vector_min[T](vec[T] a, ...)
    vec[T] majority[T](vec[T] a, vec[T] b, vec[T] c)
    bint any_lane[T](mask[T] condition)
    vec[T] fix_up_lanes[T](vec[T] result, mask[T] selected, ...)


cdef extern from "vec_memory.h" namespace "cw" nogil:
    vec[T] load[T](const T* source)
    void store[T](T* target, vec[T] x)
    vec[T] even_lanes[T](vec[T] a, vec[T] b)
    vec[T] odd_lanes[T](vec[T] a, vec[T] b)
    vec[T] even_then_odd_lanes[T](vec[T] a, vec[T] b)
    void store_nontemporal(uint8_t* target, vec[uint8_t] x)
    bint has_masked_store[T](const T* like)
    void store_masked[T](T* target, mask[T] condition, vec[T] x)
    vec[T] load_widened[T](...)
    void store_narrowed(...)
    mask[T] load_bools[T](const T* like, const uint8_t* source)
    void store_bools[T](uint8_t* target, mask[T] condition)


cdef extern from "vec_float.h" namespace "cw" nogil:
    int precision[T](vec[T] like)
    vec[T] magnitude[T](vec[T] x)
    vec[T] copy_sign[T](vec[T] x, vec[T] sign)
    mask[T] sign_bit[T](vec[T] x)
    vec[T] canonicalize_nan[T](vec[T] x)
    vec[T] square_root[T](vec[T] x)
    const bint has_fma
    vec[T] mul_add[T](vec[T] a, ...)
    vec[T] product_error[T](vec[T] a, ...)
    vec[T] subtract_product[T](vec[T] a, vec[T] q, vec[T] b)
    vec[T] round_nearest[T](vec[T] x)
    vec[T] round_down[T](vec[T] x)
    vec[T] round_up[T](vec[T] x)
    vec[T] round_toward_zero[T](vec[T] x)
    vec[longdouble] truncated_remainder(vec[longdouble] a, vec[longdouble] b)
    const bint has_float16 "CW_HAS_FLOAT16"
    vec[float] load_float16(const uint16_t* source)
    void store_float16(uint16_t* target, vec[float] x)


cdef extern from "vec_integer.h" namespace "cw" nogil:
    const bint has_uint64_conversion
    vec[uint16_t] multiply_high16(vec[uint16_t] a, vec[uint16_t] b)
    vec[uint64_t] multiply_low_halves(vec[uint64_t] a, vec[uint64_t] b)
    bint has_variable_shift[T](vec[T] like)
    uint64_t divide_wide(uint64_t high, int bits, uint64_t divisor)
    T byte_swap[T](T x)
    int bit_length(uint64_t x)
