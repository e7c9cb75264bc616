from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

from cwise._api.function_base cimport Function
from cwise._ir.node cimport Node


# Borrowed references to the arguments that the fast path supports, in the order of
# PARAMETER_INDICES.
cdef struct ReductionArguments:
    PyObject* array
    PyObject* axis
    PyObject* dtype
    PyObject* keepdims
    PyObject* ddof


cdef class ReductionParser:
    # The field of `ReductionArguments` for each parameter; -1 or absent if it has none.
    cdef list positional_indices
    cdef dict keyword_indices

    cdef bint parse_arguments(
        self, PyObject** args, Py_ssize_t count, PyObject* kwnames, ReductionArguments* call
    ) except -1


cdef class ReductionOp(Function):
    cdef ReductionParser parser
    cdef object slow_path
    cdef bint may_warn


cdef bint cannot_raise_or_warn(Node x, uint64_t axis_mask, const ReductionArguments* call) except -1
cdef bint may_warn(str name) except -1
cpdef bint has_nan(object result) except -1
cdef Node build_reduction_graph(
    str name, Node x, uint64_t axis_mask, const ReductionArguments* call
)
cdef object try_small_reduction(str name, const ReductionArguments* call)
