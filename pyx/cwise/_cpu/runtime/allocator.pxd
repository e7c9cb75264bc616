cimport numpy as cnp

from cwise._ir.layout cimport IterationSpace
from cwise._ops.operand cimport Operand


cdef cnp.ndarray allocate_result(const IterationSpace* space, cnp.dtype dtype)
cdef cnp.ndarray allocate_like(
    const Operand* operand, Py_ssize_t count, cnp.dtype dtype, bint in_fortran_order=*
)
