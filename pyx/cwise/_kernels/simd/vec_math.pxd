# Cython declarations of `native/vec_math.h`, which documents each function. `vec.pxd` explains the
# `...` and `like` parameters.
from cwise._kernels.simd.vec cimport *


cdef extern from "vec_math.h" namespace "cw" nogil:
    cdef cppclass float_parts[T]:
        vec[T] significand
        vec[T] exponent

    vec[T] lookup[T](vec[T] key, ...)
    vec[T] leading_bits[T](vec[T] x, int fraction_bit_count)
    vec[T] biased_square[T](vec[T] x)
    vec[T] polynomial[T](vec[T] x, ...)
    vec[T] precise_mul_add[T](vec[T] a, ...)
    vec[T] rounding_shift[T](vec[T] like, int rounding_bits)
    mask[T] is_odd[T](vec[T] shifted)
    vec[T] bit_as_sign[T](vec[T] shifted, int bit)
    vec[T] power_of_two[T](vec[T] shifted, int rounding_bits, int offset)
    vec[T] scale_by_exponent[T](vec[T] x, vec[T] shifted, int rounding_bits)
    vec[T] scale_by_small_exponent[T](vec[T] x, vec[T] shifted, int rounding_bits)
    const bint has_exponent_instructions
    vec[float] fraction(vec[float] x)
    vec[float] scale_by_floor(vec[float] x, vec[float] n)
    vec[T] smallest_normal[T](vec[T] like)
    vec[T] binade[T](vec[T] x)
    vec[T] xor_sign[T](vec[T] x, vec[T] sign)
    vec[T] negative_abs[T](vec[T] x)
    bint all_positive_normal[T](vec[T] x)
    bint any_greater[T](vec[T] a, ...)
    float_parts[T] decompose[T](vec[T] x)
