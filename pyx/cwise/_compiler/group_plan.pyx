"""A fusion group is a set of ops that run in one pass over memory. A schedule is a list of them.

A position is the index of a value in a FlatGraph. A root is a value that the caller asked for, and
its out is the existing array, if any, to store it into.
"""
cimport cython

from cwise._ir.flat_graph cimport IS_OVERWRITTEN


@cython.final
cdef class GroupPlan:
    """A fusion group in terms of positions in a FlatGraph, so that it can be cached."""

    def __cinit__(self):
        self.mask = self.first_reduction = -1

    cdef bint has_destination(self) noexcept:
        """Whether the group stores into an existing array."""
        cdef int destination
        for destination in self.destinations:
            if destination >= 0:
                return True
        return False

    cdef Shape get_shape(self, FlatGraph graph):
        """The shape of the group's iteration space. Call this before the group runs."""
        if self.kind == REDUCTION:
            return graph.get_node(self.first_reduction).first.dims
        if self.destinations[0] >= 0:
            return graph.get_out(self.destinations[0]).dims
        return graph.get_node(self.outputs[0]).dims

    cdef FusionGroup bind_nodes(self, FlatGraph graph):
        cdef FusionGroup group = FusionGroup.__new__(FusionGroup)
        cdef int position, k
        nodes = graph.nodes
        group.shape = self.get_shape(graph).as_tuple()
        group.mask = None if self.mask < 0 else nodes[self.mask]
        group.roots = [nodes[position] for position in self.outputs]
        group.outs = [None if k < 0 else graph.outs[k] for k in self.destinations]
        group.order = [nodes[position] for position in sorted(list(self.inputs) + list(self.ops))]
        group.overwritten_inputs = [
            nodes[position] for position in self.inputs
            if graph.values[position].flags & IS_OVERWRITTEN
        ]
        group.operands = {}
        for position in self.ops:
            group.operands[nodes[position]] = [
                nodes[graph.values[position].operands[k]]
                for k in range(graph.values[position].arity)
            ]
        return group


@cython.final
cdef class FusionGroup:
    """A GroupPlan with the nodes of one call, for `explain` and the GPU back end."""

    def number_nodes(self) -> tuple:
        """Set each node's `index`, and return a key that is equal for groups of the same ops."""
        cdef Node node
        cdef int position
        for position, node in enumerate(self.order):
            node.index = position
        ops = []
        for node in self.order:
            if node.arity:
                indices = [(<Node>operand).index for operand in self.operands[node]]
                ops.append((node.operation, node.requested, node.is_checked, *indices))
            else:
                ops.append(node.type_code)
        return (*ops,), (*[node.index for node in self.roots],), self.mask is None
