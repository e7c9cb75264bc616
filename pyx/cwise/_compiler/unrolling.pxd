from cwise._ir.node cimport Node


cdef bint try_unroll_reduction(Node reduction) except -1
