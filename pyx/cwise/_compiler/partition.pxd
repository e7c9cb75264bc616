from cwise._compiler.hazards cimport HazardResolution
from cwise._ir.flat_graph cimport FlatGraph


cdef list build_schedule(FlatGraph graph, HazardResolution hazards, bint can_reduce_into_out)
