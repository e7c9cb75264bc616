from libcpp.vector cimport vector

from cwise._ir.node cimport Node

# Facts about a value that the compiler's heuristics read. All are part of the schedule's cache key.
cdef enum:
    IS_LIVE = 1  # a lazy array, or an op outside the graph, refers to it
    IS_NONTRIVIAL = 2  # recomputing it costs more than reloading it from the cache
    IS_EXPENSIVE = 4  # recomputing it costs more than storing and reloading it
    HAS_MANY_LOADS = 8  # recomputing it reads at least twice as many elements as it has
    IS_DUPLICATE = 16  # an input whose uses were redirected to an equal one

# Set by the hazard analysis for each call.
cdef enum:
    IS_OVERWRITTEN = 32  # an input that a store may change before it is read

# One node of the graph. A value is identified by its position in `FlatGraph.values`.
cdef struct Value:
    int arity  # 0 for an input
    int operands[3]  # positions of earlier values
    int flags
    int use_count  # by ops in the graph


cdef class FlatGraph:
    cdef list nodes  # by position; an entry becomes None once the run no longer needs it
    cdef vector[Value] values
    cdef vector[int] roots  # the positions of the values to compute
    cdef list outs  # for each root, the leaf to store it into or None; None if there are no stores
    cdef vector[int] masks  # for each root, the position of its store's mask, or -1
    cdef bint has_reduction
    cdef bint has_check

    cdef inline Node get_node(self, int position):
        return <Node>self.nodes[position]

    cdef inline Node get_out(self, Py_ssize_t root_index):
        return None if self.outs is None else <Node>self.outs[root_index]


cdef FlatGraph flatten_graph(list roots)
cdef void mark_recomputed(Node node) noexcept
