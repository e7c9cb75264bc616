# cython: nonecheck=True
"""Converts the arguments of a traced call to `Operand` structs and input nodes."""
from cwise._fuse.tracer.lazy_array cimport LazyArray, is_unmaterialized
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.views cimport record_view
from cwise._ir.layout cimport overlaps_itself
from cwise._ir.node cimport Node, are_structurally_equal
from cwise._ops.operand cimport Operand, bind_array, has_nonstandard_dtype

import numpy as np

from cwise._ops.operand import TYPE_NAMES

cnp.import_array()

cdef enum:
    WARN_ON_WRITE = 0x80000000  # the NumPy flag on the results of `broadcast_arrays`
    MAX_MASK_COMPARISON_DEPTH = 4  # levels of ops that `are_masks_equal` compares

cdef object MEMMAP = np.memmap
cdef int INT64 = TYPE_NAMES.index("int64"), UINT64 = TYPE_NAMES.index("uint64")


cdef object resolve_wrapped_operand(object value):
    """The slow path of `resolve_operand`, for anything but an unmaterialized lazy array."""
    if type(value) is not LazyArray:
        return np.asarray(value) if type(value) is MEMMAP else value
    if (<LazyArray>value).base is None:
        return materialize_value(value)
    return record_view(value)


cdef bint is_long_long(object dtype, int type_index) except -1:
    """Return whether `dtype` is C's `long long`, which a lazy op would turn into `long`."""
    return type_index in (INT64, UINT64) and cnp.dtype(dtype).char in "qQ"


cdef bint are_masks_equal(Node mask, Node other) except -1:
    if are_structurally_equal(mask, other, MAX_MASK_COMPARISON_DEPTH):
        return True
    return not (mask.arity or other.arity) and np.array_equal(mask.value, other.value)


cdef Py_ssize_t compute_broadcast_size(
    const Operand* operands, int count, const Operand* out
) noexcept:
    """Return the element count of the broadcast shape, or -1 if the shapes are incompatible.

    Unless `out` is NULL, the operands must broadcast to its shape.
    """
    cdef Py_ssize_t size = 1, length, operand_length
    cdef int ndim = out.ndim if out else 0, i, offset
    for i in range(count):
        ndim = max(ndim, operands[i].ndim)
    if out and out.ndim != ndim:
        return -1
    for offset in range(1, ndim + 1):
        length = out.shape[ndim - offset] if out else 1
        for i in range(count):
            if offset > operands[i].ndim:
                continue
            operand_length = operands[i].shape[operands[i].ndim - offset]
            if operand_length != 1 and operand_length != length:
                if length != 1 or out:
                    return -1
                length = operand_length
        if length and size > (1LL << 62) // length:
            return -1
        size *= length
    return size


cdef bint bind_writable_array(object out, Operand* operand) except -1:
    """Bind `out` to `operand`, and return whether it is an ndarray that a kernel may write to."""
    return (
        type(out) is cnp.ndarray and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>out)
        and not cnp.PyArray_FLAGS(<cnp.ndarray>out) & WARN_ON_WRITE
        and bind_array(<cnp.ndarray>out, operand) and not overlaps_itself(operand)
    )


cdef bint bind_native_array(object value, Operand* operand) except -1:
    """Return whether `value` is a lazy ndarray, or an ndarray with axes and a native real dtype.

    Only an ndarray is bound to `operand`.
    """
    if is_unmaterialized(value):
        return (<LazyArray>value).adapter is None
    return (
        type(value) is cnp.ndarray and bind_array(<cnp.ndarray>value, operand) and operand.ndim > 0
        and not operand.is_byteswapped and not has_nonstandard_dtype(value)
    )
