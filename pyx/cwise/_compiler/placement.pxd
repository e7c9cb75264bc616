from libcpp.vector cimport vector

from cwise._compiler.group_plan cimport Placement
from cwise._ir.flat_graph cimport FlatGraph
from cwise._ir.node cimport Node


cdef bint is_squeeze(Node node) noexcept
cdef int place_values(
    FlatGraph graph, Node reduction, const vector[char]& is_available,
    const vector[char]& depends_on_reduction, vector[Placement]& placements,
) except -1
