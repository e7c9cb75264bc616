"""Decides which values can join the fusion group of a reduction, and in which of its loops.

In `x - x.max(axis, keepdims=True)`, `x` varies per element and the maximum per result. The
subtraction varies per element and belongs to stage 1, because it needs one finished reduction.

A value's level (LoopLevel) is the loop in which it varies. Its stage is the length of the longest
chain of the group's reductions that it depends on. `group_plan.pyx` defines fusion group.
"""
from libc.stdint cimport uint64_t

from cwise._compiler.group_plan cimport (
    CONSTANT, MAX_STAGE_COUNT, OUTSIDE_GROUP, PER_ELEMENT, PER_RESULT, LoopLevel,
)
from cwise._ir.flat_graph cimport Value
from cwise._ir.layout cimport IterationSpace
from cwise._ir.node cimport Shape, get_iteration_space, have_same_shape

from cwise._ir.reductions import REDUCTION_OPERATIONS

cdef enum:
    MAX_CACHED_COLUMN_LENGTH = 64
    MIN_UNCACHED_SIZE = 1 << 17  # elements

cdef object SQUEEZE_OPERATION = REDUCTION_OPERATIONS["squeeze"]


cdef bint is_squeeze(Node node) noexcept:
    return node.operation is SQUEEZE_OPERATION


cdef LoopLevel get_shape_level(Shape shape, Node reduction) noexcept:
    """The level of an array of this shape when it is broadcast to the operand of `reduction`."""
    cdef Shape operand_shape = reduction.first.dims
    cdef int missing_axis_count = operand_shape.ndim - shape.ndim, axis
    cdef LoopLevel level = PER_RESULT if operand_shape.size > reduction.dims.size else PER_ELEMENT
    if missing_axis_count < 0:
        return OUTSIDE_GROUP
    if not shape.ndim:
        return CONSTANT
    for axis in range(shape.ndim):
        if shape.lengths[axis] == 1:
            continue
        if shape.lengths[axis] != operand_shape.lengths[axis + missing_axis_count]:
            return OUTSIDE_GROUP
        if reduction.reduction_axis_mask >> (axis + missing_axis_count) & 1:
            level = PER_ELEMENT
    return level


cdef bint reduces_long_columns(Node reduction) noexcept:
    """Whether a batch of results reads a strip of each row, and the strip does not stay in cache.

    Another stage would then read the strips again, which is slower than a pass over whole rows.
    """
    cdef IterationSpace space
    if reduction.first.dims.size <= MAX_CACHED_COLUMN_LENGTH * reduction.dims.size:
        return False
    get_iteration_space(reduction.first, &space)
    return space.size >= MIN_UNCACHED_SIZE and not (
        reduction.reduction_axis_mask >> space.order[0] & 1 or space.shape[space.order[0]] == 1
    )


cdef Placement place_op(
    FlatGraph graph, int position, Node reduction, const vector[char]& is_available,
    const vector[char]& depends_on_reduction, const vector[Placement]& placements,
) noexcept:
    cdef Node node = graph.get_node(position)
    cdef const Value* value = &graph.values[position]
    cdef uint64_t axis_mask = reduction.reduction_axis_mask
    cdef bint reduces_leading_axes = not axis_mask & (axis_mask + 1)
    cdef Placement outside = Placement(level=OUTSIDE_GROUP, stage=0)
    cdef Placement result = Placement(level=CONSTANT, stage=0)
    cdef Py_ssize_t full_size
    cdef int operand, k
    for k in range(value.arity):
        operand = value.operands[k]
        if placements[operand].level == OUTSIDE_GROUP:
            return outside
        # A squeezed result broadcasts along the right axes only if the leading axes were reduced.
        if not (is_available[operand] or reduces_leading_axes):
            if is_squeeze(graph.get_node(operand)):
                return outside
        result.level = max(result.level, placements[operand].level)
        result.stage = max(result.stage, placements[operand].stage)
    if not node.reduction_axis_mask:
        if node.is_checked or get_shape_level(node.dims, reduction) == OUTSIDE_GROUP:
            return outside
        if result.level == PER_ELEMENT and result.stage and reduces_long_columns(reduction):
            return outside
        # The group may have to store the value, which it can do only for a full shape.
        full_size = (reduction.first if result.level == PER_ELEMENT else reduction).dims.size
        return outside if depends_on_reduction[position] and node.dims.size != full_size else result
    if node.reduction_axis_mask != axis_mask:
        return outside
    if is_squeeze(node):
        if result.level != PER_RESULT or not depends_on_reduction[value.operands[0]]:
            return outside
        return result if node.first.dims.ndim == reduction.dims.ndim else outside
    if result.stage + 1 == MAX_STAGE_COUNT or not have_same_shape(node.first, reduction.first):
        return outside
    return Placement(PER_RESULT, result.stage + 1)


cdef int place_values(
    FlatGraph graph, Node reduction, const vector[char]& is_available,
    const vector[char]& depends_on_reduction, vector[Placement]& placements,
) except -1:
    """Fill `placements` for the group of `reduction`. An already computed value is an input."""
    cdef int position
    placements.resize(graph.values.size())
    for position in range(<int>graph.values.size()):
        if is_available[position]:
            placements[position].level = get_shape_level(graph.get_node(position).dims, reduction)
        else:
            placements[position] = place_op(
                graph, position, reduction, is_available, depends_on_reduction, placements
            )
    return 0
