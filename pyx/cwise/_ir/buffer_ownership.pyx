"""Detects arrays whose memory can be freed while a reference to the array still exists."""
from cpython.object cimport PyObject

cimport numpy as cnp

from cwise._ir.node cimport create_bound_leaf
from cwise._ops.operand cimport bind_operand

cnp.import_array()


cdef bint has_external_buffer(object array) noexcept:
    """Return whether an external owner, such as an mmap, could free the memory of `array`."""
    cdef PyObject* base
    while cnp.PyArray_Check(array):
        base = cnp.PyArray_BASE(<cnp.ndarray>array)
        if not base:
            return not cnp.PyArray_CHKFLAGS(<cnp.ndarray>array, cnp.NPY_ARRAY_OWNDATA)
        array = <object>base
    return type(array) is not bytes and type(array) is not bytearray


cdef Node create_bound_host_leaf(object value, const Operand* operand, Shape shape_hint):
    """Return a leaf for `value`, which is bound to `operand`, with `has_external_buffer` set."""
    cdef Node node = create_bound_leaf(value, operand, shape_hint)
    node.has_external_buffer = operand.ndim and has_external_buffer(value)
    return node


def create_host_leaf(value) -> Node:
    """Return a leaf node for the ndarray or scalar `value`, with `has_external_buffer` set."""
    cdef Operand operand
    if not bind_operand(value, &operand):
        raise TypeError(f"expected a real ndarray or scalar, got {type(value).__name__}")
    return create_bound_host_leaf(value, &operand, None)
