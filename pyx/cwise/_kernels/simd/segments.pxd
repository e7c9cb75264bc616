# Cython declarations of `native/vec_segments.h`, which defines a segment and documents them.
from libc.stdint cimport uint8_t

from cwise._kernels.simd.vec cimport vec

cdef extern from "vec_segments.h" namespace "cw" nogil:
    vec[T] load_segments[T](const T* source, Py_ssize_t stride)
    void store_segments[T](T* target, Py_ssize_t stride, vec[T] x)
    void transpose_segments(...)
    const bint has_byte_shuffle
    void shuffle_segment(char* target, const char* source, const uint8_t* indices)
