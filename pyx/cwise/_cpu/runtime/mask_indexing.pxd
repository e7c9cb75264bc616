cimport numpy as cnp

from cwise._ir.node cimport Node


cdef object compress_by_mask(cnp.ndarray array, cnp.ndarray mask)
cdef Node compress_inputs(Node selection)
cdef bint scatter_by_mask(cnp.ndarray array, cnp.ndarray mask, cnp.ndarray values) except -1
