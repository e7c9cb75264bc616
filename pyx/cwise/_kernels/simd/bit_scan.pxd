from libc.stdint cimport uint64_t

cdef extern from * nogil:
    int count_trailing_zeros "__builtin_ctzll"(uint64_t x)  # undefined for x == 0
