"""Describes arrays in GPU memory, so that `_ir.layout` can broadcast them and detect overlap."""
cimport cython
from cpython.ref cimport Py_INCREF
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._compiler.hazards cimport RemoteArray
from cwise._ir.layout cimport (
    MAX_AXES, Axis, IterationSpace, broadcast_operands, merge_axes, order_axes, overlaps_itself,
)
from cwise._ops.operand cimport SCALAR_FLAG, Operand, bind_array, bind_operand, make_shape_tuple

from cwise._ir.node import create_remote_leaf

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type cls, cnp.dtype dtype, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )


@cython.final
@cython.no_gc
cdef class DeviceArray(RemoteArray):
    """A strided array in GPU memory. `owner` is the CuPy array or tensor that keeps it alive."""

    cdef readonly object owner
    cdef readonly size_t argument_word  # the device address, as passed to a kernel
    cdef readonly tuple cache_key  # dtype, shape, strides and alignment
    cdef readonly tuple shape
    cdef readonly tuple strides
    cdef readonly cnp.dtype dtype
    cdef readonly int type
    cdef readonly int type_code
    cdef Operand operand

    def __init__(self, owner, size_t pointer, shape, strides, cnp.dtype dtype not None):
        self.owner, self.argument_word, self.dtype = owner, pointer, dtype
        self.shape, self.strides = tuple(shape), tuple(strides)
        cdef vector[cnp.npy_intp] lengths = self.shape, byte_strides = self.strides
        Py_INCREF(dtype)  # PyArray_NewFromDescr steals this reference
        self.layout_array = PyArray_NewFromDescr(
            cnp.ndarray, dtype, lengths.size(), lengths.data(), byte_strides.data(),
            <void*>pointer, 0, NULL,
        )
        bind_array(self.layout_array, &self.operand)
        self.type = self.operand.type_code
        self.type_code = self.type if self.shape else self.type | SCALAR_FLAG
        self.cache_key = self.type, self.shape, self.strides, pointer % 16

    def create_leaf(self):
        strides = None if self.operand.is_contiguous else self.strides
        return create_remote_leaf(self, self.dtype, self.shape, strides)

    def overlaps_itself(self) -> bool:
        return overlaps_itself(&self.operand)


@cython.final
cdef class DeviceIterationSpace:
    """The broadcast shape and iteration order of a kernel.

    None in `outs` stands for a result that is not allocated yet.
    """

    cdef IterationSpace space
    cdef readonly tuple shape
    cdef readonly Py_ssize_t size

    def __init__(self, str name, list inputs, list outs, bint in_c_order=False):
        cdef vector[Operand] operands
        cdef Operand unallocated
        cdef DeviceArray view
        unallocated.array = NULL
        unallocated.ndim = 0
        for view in inputs + outs:
            operands.push_back(unallocated if view is None else view.operand)
        broadcast_operands(&self.space, operands.data(), len(inputs), operands.size(), name)
        if not (self.space.is_flat or in_c_order):
            order_axes(&self.space, operands.data(), operands.size())
        self.shape, self.size = make_shape_tuple(self.space.ndim, self.space.shape), self.space.size

    def coalesce_axes(self, DeviceArray view not None) -> list:
        """Return (length, stride) for each axis of `view` after coalescing, innermost first."""
        cdef Axis axes[MAX_AXES + 1]
        cdef int axis_count = merge_axes(&self.space, &view.operand, axes)
        return [(axes[i].length, axes[i].stride) for i in range(axis_count)]


def get_type_code_and_bits(scalar) -> tuple:
    """Return the type code of a host scalar, and its bit pattern in the low bytes of an int64."""
    cdef Operand operand
    bind_operand(scalar, &operand)
    return operand.type_code, operand.scalar.integer
