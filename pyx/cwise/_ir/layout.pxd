cimport numpy as cnp

from cwise._ops.operand cimport Operand

cdef enum:
    MAX_AXES = 64

# The broadcast shape of a call, and the order in which its axes are iterated.
cdef struct IterationSpace:
    int ndim
    cnp.npy_intp shape[MAX_AXES]
    int order[MAX_AXES]  # axis indices, the innermost first
    Py_ssize_t size
    bint is_flat  # every array has exactly this shape and is C-contiguous

cdef struct Axis:
    Py_ssize_t length
    Py_ssize_t stride  # in bytes

cdef int broadcast_operands(
    IterationSpace* space, const Operand* operands, int input_count, int count, str name
) except -1
cdef void order_axes(IterationSpace* space, const Operand* operands, int count) noexcept
cdef void compute_dense_strides(
    const IterationSpace* space, Py_ssize_t itemsize, cnp.npy_intp* strides
) noexcept
cdef int merge_axes(const IterationSpace* space, const Operand* operand, Axis* axes) noexcept
cdef bint overlaps_itself(const Operand* operand) noexcept
cdef bint may_overlap(const Operand* a, const Operand* b) except -1


cdef inline bint has_shape(const Operand* operand, int ndim, const cnp.npy_intp* shape) noexcept:
    cdef int axis
    if operand.ndim != ndim:
        return False
    for axis in range(ndim):
        if operand.shape[axis] != shape[axis]:
            return False
    return True


cdef inline int append_axis(Axis* axes, int count, Axis axis) noexcept:
    """Append an outer `axis` to `count` axes, coalescing it if possible. Return the new count."""
    if axis.length == 1:
        return count
    if count and axis.stride == axes[count - 1].length * axes[count - 1].stride:
        axes[count - 1].length *= axis.length
        return count
    axes[count] = axis
    return count + 1
