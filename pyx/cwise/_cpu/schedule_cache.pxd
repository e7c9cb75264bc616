from libc.stdint cimport uint64_t
from libcpp.vector cimport vector


cdef class CompiledSchedule:
    cdef vector[uint64_t] key
    cdef size_t cache_index
    cdef list groups  # of CompiledGroup, in running order
    cdef Py_ssize_t first_store_index  # the groups from here on store into existing arrays
    cdef set lowered_ops  # keeps alive the objects whose addresses are in `key`


cdef CompiledSchedule acquire_schedule(vector[uint64_t]& key)
cdef void release_schedule(CompiledSchedule schedule) noexcept
