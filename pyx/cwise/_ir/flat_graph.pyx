"""The compiler's input: the nodes that some roots depend on, as an array in topological order.

A root is a node to compute, or a STORE, which becomes its value, its mask and an entry of `outs`.
`_compiler/group_plan.pyx` defines fusion group and schedule.
"""
cimport cython

from cwise._ir.node cimport STORE, sort_topologically

# Thresholds on the cost of recomputing a value, in nanoseconds per element, from a Zen 5.
cdef float NONTRIVIAL_COST_NS = 0.05, EXPENSIVE_COST_NS = 0.1


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class FlatGraph:
    """Compiler passes refer to values by position, so a schedule fits any graph with its key."""


cdef inline int get_cost_flags(Node node) noexcept:
    return (
        IS_NONTRIVIAL * (node.cost_ns_per_element > NONTRIVIAL_COST_NS)
        | IS_EXPENSIVE * (node.cost_ns_per_element > EXPENSIVE_COST_NS)
        | HAS_MANY_LOADS * (node.load_count >= 2 * node.dims.size)
    )


cdef inline list list_root_values(FlatGraph graph, list roots):
    """Return the nodes to compute for `roots`, the masks first, and set `graph.outs`."""
    cdef Node root
    for root in roots:
        if root.kind == STORE:
            break
    else:
        return roots
    graph.outs = [root.second if root.kind == STORE else None for root in roots]
    cdef list masks = [root.third for root in roots if root.kind == STORE and root.arity > 2]
    return masks + [root.first if root.kind == STORE else root for root in roots]


cdef FlatGraph flatten_graph(list roots):
    cdef FlatGraph graph = FlatGraph.__new__(FlatGraph)
    cdef Value* value
    cdef Node node
    cdef int position, k
    graph.nodes = sort_topologically(list_root_values(graph, roots))
    graph.values.resize(len(graph.nodes))
    for position in range(len(graph.nodes)):
        node, value = graph.get_node(position), &graph.values[position]
        node.index, value.arity = position, node.arity
        for k in range(node.arity):
            value.operands[k] = node.operand(k).index
            graph.values[value.operands[k]].use_count += 1
        graph.has_reduction |= node.reduction_axis_mask != 0
        graph.has_check |= node.is_checked
    for node in roots:
        graph.roots.push_back(node.first.index if node.kind == STORE else node.index)
        graph.masks.push_back(node.third.index if node.kind == STORE and node.arity > 2 else -1)
        graph.values[graph.roots.back()].use_count += node.kind == STORE
        if graph.masks.back() >= 0:
            graph.values[graph.masks.back()].use_count += 1
    for position in range(len(graph.nodes)):
        node, value = graph.get_node(position), &graph.values[position]
        if node.arity:
            value.flags = get_cost_flags(node)
            value.flags |= IS_LIVE * (node.handle_count > 0 or node.use_count > value.use_count)
    return graph


cdef void mark_recomputed(Node node) noexcept:
    """Record that `node` was computed but not stored, so that its next fusion group stores it."""
    node.cost_ns_per_element += EXPENSIVE_COST_NS
