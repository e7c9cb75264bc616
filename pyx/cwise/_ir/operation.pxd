from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from cwise._ir.lowered_op cimport LoweredOp
from cwise._ops.operand cimport Operand

cdef enum:
    NO_TYPE = 15  # a type index for `dtype=None` or `out=None`
    NO_MASK = -1  # a type code for `where=True`
    SPECIALIZATION_CACHE_SIZE = 16


cdef class Specialization:
    cdef uint64_t signature
    cdef LoweredOp lowered_op  # None if the op does not support this signature
    cdef object program  # the CPU back end's program for a call of this op alone


cdef class Operation:
    cdef readonly str name
    cdef readonly object definition
    cdef readonly object lowering_function
    cdef readonly int arity
    cdef dict specializations
    cdef PyObject* specialization_cache[SPECIALIZATION_CACHE_SIZE]  # direct-mapped, borrowed

    cdef Specialization get_specialization(
        self, const Operand* operands, int requested_type, int out_type, int mask_type_code
    )
    cdef LoweredOp lower(self, const Operand* operands, int requested_type)


cdef int get_requested_type(object dtype) except -2
