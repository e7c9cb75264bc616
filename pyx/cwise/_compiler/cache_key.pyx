"""Encodes every fact about a graph that the compiler and the code generator read.

Array addresses and scalar values are arguments of a schedule, not part of its key. Neither is the
shape of a purely element-wise graph whose arrays all have one shape, so a loop over shrinking
slices reuses one schedule.

`group_plan.pyx` defines schedule.
"""
from cwise._ir.flat_graph cimport Value
from cwise._ir.node cimport Node, Shape, are_equal_shapes

# The widths of the fields that share a 64-bit word of the key.
cdef enum:
    ROOT_COUNT_BITS = 32
    POSITION_BITS = 19  # three operand positions leave 7 bits for flags


cdef inline int append_shape(Shape shape, vector[uint64_t]& key) except -1:
    cdef int axis
    key.push_back(0 if shape is None else shape.ndim + 1)
    for axis in range(0 if shape is None else shape.ndim):
        key.push_back(shape.lengths[axis])
    return 0


cdef int append_graph_key(FlatGraph graph, vector[uint64_t]& key) except -1:
    cdef bint needs_shapes = graph.has_reduction or graph.has_check
    cdef Shape first_shape = None
    cdef const Value* value
    cdef uint64_t word
    cdef Node node
    cdef int position, k
    key.push_back(graph.values.size() << ROOT_COUNT_BITS | graph.roots.size())
    for position in range(<int>graph.values.size()):
        node, value = graph.get_node(position), &graph.values[position]
        if not value.arity:
            key.push_back(node.type_code)  # too small to equal the address that begins an op
            if node.dims.ndim:
                first_shape = node.dims if first_shape is None else first_shape
                needs_shapes |= not are_equal_shapes(first_shape, node.dims)
            continue
        if node.reduction_axis_mask:
            key.push_back(<uint64_t><void*>node.operation)
            key.push_back(node.reduction_axis_mask)
            append_shape(node.first.strides, key)
        else:
            key.push_back(<uint64_t><void*>node.lowered_op)
        word = value.flags << 1 | node.is_checked
        for k in range(value.arity):
            word = word << POSITION_BITS | value.operands[k]
        key.push_back(word)
    for k in range(<int>graph.roots.size()):
        node = graph.get_out(k)
        word = 0 if node is None else node.type_code + 1
        word = word << POSITION_BITS | graph.masks[k] + 1
        key.push_back(word << POSITION_BITS | graph.roots[k])
        if node is not None:
            first_shape = node.dims if first_shape is None else first_shape
            needs_shapes |= not are_equal_shapes(first_shape, node.dims)
    if needs_shapes:
        for node in graph.nodes:
            if not node.arity and node.dims.ndim:
                append_shape(node.dims, key)
        for node in graph.outs or ():
            append_shape(None if node is None else node.dims, key)
    return 0
