"""Unrolls the short axes of a reduction, so that vectors run along a long axis.

A lane is the view of an array at one index of its short axes. A reduction over short axes becomes
element-wise ops on the lanes. A reduction that keeps a short last axis becomes one for each lane.
"""
from cwise._ir.index_map cimport MAX_MAP_AXES, IndexMap, make_identity_map, slice_map
from cwise._ir.node cimport (
    MAX_SHORT_AXIS_LENGTH, MIN_UNROLLED_ROW_COUNT, create_typed_op_node, make_shape,
)
from cwise._ir.views cimport (
    count_unrolled_elements, create_concat_node, create_mapped_node, initialize_view_node,
)
from cwise._ops.operand cimport get_itemsize

import numpy as np

from cwise._ir.operation import OPERATIONS
from cwise._ir.reductions import apply_op, create_reduction_node
from cwise._ops.operand import TYPE_NAMES

# For each primitive reduction, the op that combines two lanes and the function applied to each.
cdef dict LANE_OPS = {
    "sum": ("add", None),
    "prod": ("multiply", None),
    "max": ("maximum", None),
    "min": ("minimum", None),
    "count": ("add", lambda lane: cast_node(lane, "uint8")),
    "sum_squares": ("add", lambda lane: apply_op("square", lane)),
    "max_magnitude": ("maximum", lambda lane: apply_op("abs", lane)),
    "sum_excluding_ones": (
        "add", lambda lane: apply_op("where", apply_op("equal", lane, 1), 0, lane)
    ),
}


cdef list create_lanes(Node source, list axes):
    """Return the views of `source` at each index of `axes`, in C order. They keep those axes."""
    cdef IndexMap whole = make_identity_map(source.dims), lane_map = whole
    cdef list offsets = [0], lanes = []
    cdef int axis
    for axis in axes:
        lane_map = slice_map(&lane_map, axis, 0, 1)
        offsets = [
            offset + index * whole.steps[axis]
            for offset in offsets for index in range(whole.lengths[axis])
        ]
    shape = make_shape(lane_map.ndim, lane_map.lengths, None)
    for offset in offsets:
        lane_map.offset = offset
        lanes.append(create_mapped_node(source, &lane_map, shape))
    return lanes


cdef Node cast_node(Node node, str dtype):
    return create_typed_op_node(OPERATIONS["astype"], [node], TYPE_NAMES.index(dtype))


cdef Node combine_lanes(str name, list lanes):
    """Return the reduction `name` of `lanes`, combined pairwise."""
    op_name, transform = LANE_OPS[name]
    lanes = lanes if transform is None else list(map(transform, lanes))
    while len(lanes) > 1:
        pairs = zip(lanes[::2], lanes[1::2])
        lanes = [apply_op(op_name, a, b) for a, b in pairs] + lanes[len(lanes) & -2:]
    cdef Node result = lanes[0]
    if name == "sum" and result.dtype.kind == "f":
        return apply_op("add", result, 0)  # a sum starts at +0, so it is never -0
    return cast_node(result, "int64") if name == "count" else result


cdef Node find_first_lane(list lanes, Node targets):
    """Return the index of the first lane that equals `targets`, where NaN equals NaN."""
    # An index as wide as the elements lets all ops share one vector program.
    index_type = np.int64 if get_itemsize(targets.type_code) >= 8 else np.int32
    is_nan_target = apply_op("isnan", targets) if targets.dtype.kind == "f" else None
    result = index_type(len(lanes) - 1)
    for index in reversed(range(len(lanes) - 1)):
        matches = apply_op("equal", lanes[index], targets)
        if is_nan_target is not None:
            are_both_nan = apply_op("logical_and", apply_op("isnan", lanes[index]), is_nan_target)
            matches = apply_op("logical_or", matches, are_both_nan)
        result = apply_op("where", matches, index_type(index), result)
    return result if index_type is np.int64 else cast_node(result, "int64")


cdef bint keeps_short_last_axis(Node reduction) noexcept:
    """Return whether the operand's ops are faster lane by lane along a last axis that remains."""
    cdef Node source = reduction.first
    cdef Py_ssize_t lane_count = reduction.dims.lengths[reduction.dims.ndim - 1]
    return (
        source.needs_rewrite and source.strides is None and reduction.arity == 1
        and source.dims.ndim <= MAX_MAP_AXES and 1 < lane_count <= MAX_SHORT_AXIS_LENGTH
        and source.dims.size >= MIN_UNROLLED_ROW_COUNT * lane_count
    )


cdef Node build_unrolled_reduction(Node reduction):
    """Return a graph with the value of `reduction`, or None if it has no axis to unroll."""
    cdef int last_axis = reduction.dims.ndim - 1
    name, axis_mask = reduction.operation.name, reduction.reduction_axis_mask
    if count_unrolled_elements(reduction) and (name in LANE_OPS or name == "find"):
        axes = [axis for axis in range(last_axis + 1) if axis_mask >> axis & 1]
        lanes = create_lanes(reduction.first, axes)
        if name == "find":
            return find_first_lane(lanes, reduction.second)
        return combine_lanes(name, lanes)
    if not keeps_short_last_axis(reduction):
        return None
    lanes = create_lanes(reduction.first, [last_axis])
    return create_concat_node(
        [create_reduction_node(name, lane, axis_mask) for lane in lanes], last_axis
    )


cdef bint try_unroll_reduction(Node reduction) except -1:
    """Turn the primitive `reduction` into a view of its unrolled form, or return False."""
    cdef Node unrolled = build_unrolled_reduction(reduction)
    if unrolled is None:
        return False
    cdef IndexMap index_map = make_identity_map(reduction.dims)
    unrolled.sequence_number = reduction.sequence_number
    unrolled.source_location = reduction.source_location
    reduction.set_materialized_value(None)  # which releases the operands
    initialize_view_node(reduction, unrolled, &index_map, reduction.dims)
    return True
