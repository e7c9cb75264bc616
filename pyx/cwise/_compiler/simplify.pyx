"""Common subexpression elimination: redirects each use of a value to the first equal value.

A position is the index of a value in the FlatGraph.
"""
from libc.stdint cimport int64_t, uint64_t
from libcpp.unordered_map cimport unordered_map
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._ir.flat_graph cimport IS_DUPLICATE, IS_LIVE, Value
from cwise._ir.node cimport INPUT, Node, are_equal_shapes
from cwise._ops.operand cimport Operand, bind_operand

cnp.import_array()

cdef enum:
    MAX_COMPARED_INPUT_COUNT = 32  # an input is compared with this many distinct earlier ones

# What identifies an input: the address of its first element, or the bits of its scalar.
cdef struct InputIdentity:
    int64_t bits
    int type_code
    int position


cdef inline void redirect_operands(Value* value, const int* replacements) noexcept:
    cdef int k
    for k in range(value.arity):
        value.operands[k] = replacements[value.operands[k]]


cdef inline bint have_same_layout(Node a, Node b) noexcept:
    """Whether two leaves with equal `InputIdentity` read the same elements."""
    cdef int axis
    if a.value is b.value or not (a.dims.ndim or b.dims.ndim):
        return a.kind == b.kind
    if type(a.value) is not cnp.ndarray or type(b.value) is not cnp.ndarray:
        return False
    if not cnp.PyArray_SAMESHAPE(a.value, b.value):
        return False
    for axis in range(cnp.PyArray_NDIM(a.value)):
        if cnp.PyArray_STRIDE(a.value, axis) != cnp.PyArray_STRIDE(b.value, axis):
            return False
    return cnp.PyArray_DESCR(a.value) == cnp.PyArray_DESCR(b.value)


cdef int merge_equal_inputs(FlatGraph graph) except -1:
    """Merge the leaves that are equal views of an array, or scalars with the same bits."""
    cdef InputIdentity recent_inputs[MAX_COMPARED_INPUT_COUNT]
    cdef InputIdentity identity
    cdef vector[int] replacements = vector[int](graph.values.size())
    cdef Operand operand
    cdef Node node
    cdef int position, distinct_count = 0, i
    for position in range(<int>graph.values.size()):
        replacements[position] = position
        redirect_operands(&graph.values[position], replacements.data())
        node = graph.get_node(position)
        if node.arity:
            continue
        identity = InputIdentity(<int64_t><void*>node.value, node.type_code, position)
        if node.dims.ndim and type(node.value) is cnp.ndarray:
            identity.bits = <int64_t>cnp.PyArray_DATA(node.value)
        elif (
            node.kind == INPUT and not node.dims.ndim and bind_operand(node.value, &operand)
            and operand.itemsize <= <int>sizeof(int64_t)
        ):
            identity.bits = operand.scalar.integer
        for i in range(min(distinct_count, <int>MAX_COMPARED_INPUT_COUNT)):
            if (
                recent_inputs[i].bits == identity.bits
                and recent_inputs[i].type_code == identity.type_code
                and have_same_layout(graph.get_node(recent_inputs[i].position), node)
            ):
                replacements[position] = recent_inputs[i].position
                graph.values[position].flags |= IS_DUPLICATE
                break
        else:
            recent_inputs[distinct_count % MAX_COMPARED_INPUT_COUNT] = identity
            distinct_count += 1
    # The hazard analysis skips duplicates, so a store must not read one as its value or its mask.
    for i in range(<int>graph.roots.size()):
        graph.roots[i] = replacements[graph.roots[i]]
        if graph.masks[i] >= 0:
            graph.masks[i] = replacements[graph.masks[i]]
    return 0


cdef bint are_equal_ops(FlatGraph graph, int first_position, int second_position) noexcept:
    cdef Node a = graph.get_node(first_position), b = graph.get_node(second_position)
    cdef int k
    if a.operation is not b.operation or a.lowered_op is not b.lowered_op:
        return False
    for k in range(a.arity):
        if graph.values[first_position].operands[k] != graph.values[second_position].operands[k]:
            return False
    if a.reduction_axis_mask != b.reduction_axis_mask or a.is_checked != b.is_checked:
        return False
    # The memory order of a reduction's operand decides the order of its additions.
    return not a.reduction_axis_mask or are_equal_shapes(a.first.strides, b.first.strides)


cdef int merge_equal_ops(FlatGraph graph) except -1:
    """Merge equal ops by value numbering. An IS_LIVE op stays, since its node needs a value."""
    cdef unordered_map[uint64_t, int] positions_by_hash  # position + 1, so that 0 means none
    cdef vector[int] replacements = vector[int](graph.values.size())
    cdef Value* value
    cdef uint64_t op_hash, hash_multiplier = 0x9E3779B97F4A7C15ULL  # 2**64 / golden ratio
    cdef Node node
    cdef int position, earlier_position, k
    for position in range(<int>graph.values.size()):
        value, replacements[position] = &graph.values[position], position
        redirect_operands(value, replacements.data())
        if not value.arity:
            continue
        node = graph.get_node(position)
        op_hash = <uint64_t><void*>node.operation
        for k in range(value.arity):
            op_hash = (op_hash + value.operands[k]) * hash_multiplier
        op_hash += node.reduction_axis_mask
        earlier_position = positions_by_hash[op_hash] - 1
        if earlier_position < 0 or not are_equal_ops(graph, earlier_position, position):
            positions_by_hash[op_hash] = position + 1
        elif not value.flags & IS_LIVE:
            replacements[position] = earlier_position
    return 0
