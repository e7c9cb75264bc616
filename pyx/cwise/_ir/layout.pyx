"""Shapes and strides: broadcasting, iteration order, axis merging and overlap tests."""
from libc.stdlib cimport labs
from libcpp.numeric cimport gcd

cimport numpy as cnp

from cwise._ops.operand cimport make_shape_tuple

from numpy import may_share_memory

cnp.import_array()


cdef inline Py_ssize_t get_broadcast_stride(
    const IterationSpace* space, const Operand* operand, int axis
) noexcept:
    """Return the stride of `operand` along `axis` of `space`, which is 0 if it is broadcast."""
    axis -= space.ndim - operand.ndim
    return operand.strides[axis] if axis >= 0 and operand.shape[axis] != 1 else 0


cdef str format_shapes(const Operand* operands, int count):
    return ", ".join([
        str(make_shape_tuple(operands[i].ndim, operands[i].shape))
        for i in range(count) if operands[i].array
    ])


cdef int broadcast_operands(
    IterationSpace* space, const Operand* operands, int input_count, int count, str name
) except -1:
    """Set `space` to the broadcast shape, in C order. `operands` has the inputs, then the outputs.

    Raise ValueError if the inputs do not broadcast or an output has a different shape.
    """
    cdef const Operand* operand
    cdef cnp.npy_intp* shape
    cdef int i, axis
    space.ndim = 0
    for i in range(count):
        space.ndim = max(space.ndim, operands[i].ndim)
    for axis in range(space.ndim):
        space.shape[axis] = 1
        space.order[axis] = space.ndim - 1 - axis
    for i in range(count):
        operand = &operands[i]
        shape = &space.shape[space.ndim - operand.ndim]
        for axis in range(operand.ndim):
            if shape[axis] == 1:
                shape[axis] = operand.shape[axis]
            elif (
                operand.shape[axis] != shape[axis] and operand.shape[axis] != 1 and i < input_count
            ):
                raise ValueError(
                    f"{name}: cannot broadcast shapes {format_shapes(operands, input_count)}"
                )
    space.is_flat = True
    for i in range(count):
        operand = &operands[i]
        if not operand.array:
            continue
        if has_shape(operand, space.ndim, space.shape):
            space.is_flat &= operand.is_contiguous
        elif i < input_count:
            space.is_flat = False
        else:
            raise ValueError(
                f"{name}: out has shape {make_shape_tuple(operand.ndim, operand.shape)}, "
                f"but the result has shape {make_shape_tuple(space.ndim, space.shape)}"
            )
    space.size = 1 if space.ndim == 0 else space.shape[0]
    if space.ndim > 1:
        space.size = cnp.PyArray_OverflowMultiplyList(space.shape, space.ndim)
        if space.size < 0:
            raise ValueError(
                f"{name}: shape {make_shape_tuple(space.ndim, space.shape)} is too big: "
                "its element count overflows intp"
            )
    return 0


cdef void order_axes(IterationSpace* space, const Operand* operands, int count) noexcept:
    """Sort `space.order` by stride with an insertion sort, like NumPy's order="K".

    Two axes stay in C order if the operands disagree about them.
    """
    cdef int sorted_count, target, candidate, axis, i
    cdef Py_ssize_t stride, other_stride
    cdef bint is_inner, is_outer
    for sorted_count in range(1, space.ndim):
        axis, target = space.order[sorted_count], sorted_count
        for candidate in reversed(range(sorted_count)):
            is_inner = is_outer = False
            for i in range(count):
                stride = labs(get_broadcast_stride(space, &operands[i], axis))
                other_stride = labs(
                    get_broadcast_stride(space, &operands[i], space.order[candidate])
                )
                if stride and other_stride:
                    is_inner |= stride < other_stride
                    is_outer |= stride >= other_stride
            if is_outer:
                break
            if is_inner:
                target = candidate
        for i in range(sorted_count, target, -1):
            space.order[i] = space.order[i - 1]
        space.order[target] = axis


cdef void compute_dense_strides(
    const IterationSpace* space, Py_ssize_t itemsize, cnp.npy_intp* strides
) noexcept:
    """Set `strides` to those of an array that is contiguous in the iteration order of `space`."""
    cdef Py_ssize_t stride = itemsize
    cdef int i
    for i in range(space.ndim):
        strides[space.order[i]] = stride
        stride *= max(space.shape[space.order[i]], 1)


cdef int merge_axes(const IterationSpace* space, const Operand* operand, Axis* axes) noexcept:
    """Write the axes of `operand` to `axes`, innermost first, and return their count.

    Axes of length 1 are dropped, and adjacent axes are merged if one stride describes both.
    """
    cdef int count = 0, i
    cdef Axis axis
    for i in range(space.ndim):
        axis = Axis(
            space.shape[space.order[i]], get_broadcast_stride(space, operand, space.order[i])
        )
        count = append_axis(axes, count, axis)
    axes[count] = Axis(1, 0)  # a sentinel, so that callers can always read the next axis
    return count


cdef bint overlaps_itself(const Operand* operand) noexcept:
    """Return whether two elements of `operand` may share memory.

    They cannot if each stride is at least the span of all axes with smaller strides.
    """
    cdef int axis, other
    cdef Py_ssize_t stride, span
    if operand.is_contiguous:
        return False
    for axis in range(operand.ndim):
        stride, span = labs(operand.strides[axis]), operand.itemsize
        for other in range(operand.ndim):
            if other != axis and labs(operand.strides[other]) <= stride:
                span += (operand.shape[other] - 1) * labs(operand.strides[other])
        if operand.shape[axis] > 1 and span > stride:
            return True
    return False


cdef inline (char*, char*) get_byte_bounds(const Operand* operand) noexcept:
    """Return the half-open address range that contains all elements of `operand`."""
    cdef char* low = operand.data
    cdef char* high = operand.data + operand.itemsize
    cdef Py_ssize_t last_offset
    cdef int axis
    for axis in range(operand.ndim):
        last_offset = (operand.shape[axis] - 1) * operand.strides[axis]
        low += min(last_offset, 0)
        high += max(last_offset, 0)
    return low, high


cdef inline bint have_common_element(const Operand* a, const Operand* b) noexcept:
    """Return True if `a` and `b` have equal strides and a common element, as in a stencil.

    This is a quick, incomplete test: False does not imply that the arrays are disjoint.
    """
    cdef Py_ssize_t distance = b.data - a.data, stride, index
    cdef int i, axis
    if a.ndim != b.ndim:
        return False
    cdef bint is_first_axis_outer = a.ndim and labs(a.strides[0]) >= labs(a.strides[a.ndim - 1])
    for i in range(a.ndim):
        axis = i if is_first_axis_outer else a.ndim - 1 - i
        stride = a.strides[axis]
        if stride != b.strides[axis] or not stride:
            return False
        index = (distance + (labs(stride) if distance > 0 else -labs(stride)) // 2) // stride
        if not max(0, index) < min(a.shape[axis], index + b.shape[axis]):
            return False
        distance -= index * stride
    return distance == 0


cdef inline bint are_interleaved(const Operand* a, const Operand* b) noexcept:
    """Return True if `a` and `b` occupy different bytes of each period, as two columns do."""
    cdef Py_ssize_t period = 0, distance
    cdef int axis
    for axis in range(a.ndim):
        period = gcd[Py_ssize_t](period, a.strides[axis] if a.shape[axis] > 1 else 0)
    for axis in range(b.ndim):
        period = gcd[Py_ssize_t](period, b.strides[axis] if b.shape[axis] > 1 else 0)
    distance = ((b.data - a.data) % period + period) % period if period else 0
    return a.itemsize <= distance <= period - b.itemsize


cdef bint may_overlap(const Operand* a, const Operand* b) except -1:
    """Return whether `a` and `b` may share memory. Interleaved arrays, like two columns, do not."""
    a_low, a_high = get_byte_bounds(a)
    b_low, b_high = get_byte_bounds(b)
    if a_high <= b_low or b_high <= a_low:
        return False
    if a.data == b.data or have_common_element(a, b):
        return True
    return not are_interleaved(a, b) and may_share_memory(<object>a.array, <object>b.array, 10000)
