from libcpp.vector cimport vector

from cwise._ir.flat_graph cimport FlatGraph
from cwise._ir.node cimport Node, Shape

cdef enum GroupKind:
    ELEMENTWISE
    REDUCTION  # reductions over the same axes of one shape, with the ops around them
    SQUEEZE  # drops the reduced axes of a value that is already computed

# The loop of a reduction group in which a value varies. Code relies on the order of the values.
cdef enum LoopLevel:
    OUTSIDE_GROUP
    CONSTANT
    PER_RESULT  # one element for each result of the reductions
    PER_ELEMENT

cdef enum:
    MAX_STAGE_COUNT = 6  # in one reduction group; a longer chain continues in another group

cdef struct Placement:
    LoopLevel level
    int stage  # the length of the longest chain of the group's reductions that it depends on


cdef class GroupPlan:
    cdef GroupKind kind
    # These hold positions in the FlatGraph.
    cdef vector[int] inputs
    cdef vector[int] ops  # in topological order
    cdef vector[int] outputs
    cdef vector[int] recomputed  # ops that are needed later, but are cheaper to compute again
    cdef vector[int] released  # inputs and ops that no later group reads
    cdef int mask  # or -1
    cdef int first_reduction  # in a REDUCTION group
    cdef vector[int] destinations  # for each output, an index into `FlatGraph.outs` or -1
    cdef vector[Placement] placements  # by position, in a REDUCTION group

    cdef bint has_destination(self) noexcept
    cdef Shape get_shape(self, FlatGraph graph)
    cdef FusionGroup bind_nodes(self, FlatGraph graph)


cdef class FusionGroup:
    cdef readonly tuple shape
    cdef readonly Node mask  # selects the elements to store; None for all
    cdef readonly list roots
    cdef readonly list outs  # for each root, the leaf to store it into, or None for a new array
    cdef readonly list order  # the inputs and ops, each after its operands
    cdef readonly list overwritten_inputs  # the inputs that a store may change before they are read
    cdef readonly dict operands  # for each op, the nodes in `order` that it reads
