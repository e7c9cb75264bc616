"""Affine index maps, which describe every NumPy view. `index_map.pxd` defines IndexMap."""
from libc.stdlib cimport labs

from cwise._ir.layout cimport MAX_AXES, Axis, append_axis


cdef void compute_c_steps(Shape shape, int ndim, cnp.npy_intp* steps) noexcept:
    """Set `steps` to the element strides of a C-order array of `shape`, broadcast to `ndim`."""
    cdef Py_ssize_t step = 1, length
    cdef int axis
    for axis in reversed(range(ndim)):
        length = shape.lengths[axis - ndim + shape.ndim] if axis >= ndim - shape.ndim else 1
        steps[axis] = step if length > 1 else 0
        step *= length


cdef IndexMap make_identity_map(Shape shape) noexcept:
    """Return the map from each index of `shape`, of at most MAX_MAP_AXES axes, to its position."""
    cdef IndexMap index_map
    cdef int axis
    index_map.ndim, index_map.offset = shape.ndim, 0
    compute_c_steps(shape, shape.ndim, index_map.steps)
    for axis in range(shape.ndim):
        index_map.lengths[axis] = shape.lengths[axis]
    return index_map


cdef bint is_identity_map(const IndexMap* index_map, Shape shape) noexcept:
    """Return whether an array of `shape` gives the mapped elements just by broadcasting."""
    cdef Py_ssize_t step = 1, length
    cdef int leading_axis_count = index_map.ndim - shape.ndim, axis
    if index_map.offset or leading_axis_count < 0:
        return False
    for axis in reversed(range(index_map.ndim)):
        length = shape.lengths[axis - leading_axis_count] if axis >= leading_axis_count else 1
        if index_map.lengths[axis] != length or (length > 1 and index_map.steps[axis] != step):
            return False
        step *= length
    return True


cdef IndexMap slice_map(
    const IndexMap* index_map, int axis, Py_ssize_t start, Py_ssize_t stop
) noexcept:
    """Restrict the domain to the indices from `start` up to `stop` along `axis`."""
    cdef IndexMap result = index_map[0]
    result.offset += start * result.steps[axis]
    result.lengths[axis] = stop - start
    result.steps[axis] *= stop - start > 1
    return result


cdef IndexMap factor_map(const IndexMap* index_map, int axis, Py_ssize_t inner_length) noexcept:
    """Reshape `axis` of the domain into two axes, the second of which has `inner_length`."""
    cdef IndexMap result = index_map[0]
    cdef int i
    result.ndim += 1
    for i in range(axis, index_map.ndim):
        result.lengths[i + 1], result.steps[i + 1] = index_map.lengths[i], index_map.steps[i]
    result.lengths[axis], result.lengths[axis + 1] = (
        index_map.lengths[axis] // inner_length, inner_length
    )
    result.steps[axis] *= inner_length
    return result


cdef bint compose_map(
    const IndexMap* index_map, Shape shape, const cnp.npy_intp* steps, IndexMap* result,
    Split* split,
) noexcept:
    """Set `result` to `dot(j, steps)`, where `j` is the index in `shape` that `index_map` gives.

    Return False if that function is not affine, as after a reshape that merges two axes which
    `steps` cannot merge. `split` then receives a factorization that may help, or NO_SPLIT.
    """
    cdef Axis source_axes[MAX_AXES]
    cdef Py_ssize_t neighbors[MAX_MAP_AXES]  # the position one index further along each axis
    cdef Py_ssize_t position = index_map.offset, length, start, lowest, highest, change, span
    cdef int source_axis_count = 0, axis, i
    for axis in reversed(range(shape.ndim)):
        source_axis_count = append_axis(
            source_axes, source_axis_count, Axis(shape.lengths[axis], steps[axis])
        )
    result.ndim, result.offset, split.kind = index_map.ndim, 0, NO_SPLIT
    for axis in range(index_map.ndim):
        neighbors[axis], result.steps[axis] = position + index_map.steps[axis], 0
    # Each source axis is a digit of the position. The function is affine if no digit overflows.
    for i in range(source_axis_count):
        length = source_axes[i].length
        lowest = highest = start = position % length
        position //= length
        result.offset += start * source_axes[i].stride
        for axis in range(index_map.ndim):
            change = neighbors[axis] % length - start
            neighbors[axis] //= length
            result.steps[axis] += change * source_axes[i].stride
            span = change * (index_map.lengths[axis] - 1)
            lowest, highest = lowest + min(span, 0), highest + max(span, 0)
            if labs(span) >= length and length % change == 0:
                split[0] = Split(FACTOR, axis, length // labs(change))
        if lowest < 0 or highest >= length:
            if split.kind == FACTOR and index_map.lengths[split.axis] % split.index:
                split.kind = NO_SPLIT
            return False
    for axis in range(index_map.ndim):
        result.lengths[axis] = index_map.lengths[axis] if result.steps[axis] else 1
    return True
