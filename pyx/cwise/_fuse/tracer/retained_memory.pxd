cimport numpy as cnp

from cwise._ir.node cimport Node


cdef Py_ssize_t get_buffer_bytes(Node node) noexcept
cdef bint exceeds_retention_limit(list roots) except -1
