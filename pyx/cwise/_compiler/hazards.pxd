cimport numpy as cnp

from cwise._ir.flat_graph cimport FlatGraph
from cwise._ops.operand cimport Operand

cdef enum HazardResolution:
    NO_HAZARD  # every input is disjoint from the destinations, or is updated in place
    COPY_INPUTS  # the back end copies each input that has the flag IS_OVERWRITTEN
    BUFFER_RESULTS  # the results go to temporary arrays, which are then copied to the destinations

cdef enum Overlap:
    DISJOINT
    IN_PLACE  # the same elements at the same indices, so one pass can read and write them
    OVERWRITTEN


cdef class RemoteArray:
    # An ndarray with the address and the strides of the array. Reading it would crash.
    cdef cnp.ndarray layout_array


cdef Overlap classify_overlap(const Operand* source, const Operand* destination) except *
cdef int validate_stores(str name, list roots) except -1
cdef HazardResolution resolve_hazards(FlatGraph graph) except *
cdef int mark_readers(list roots, list arrays, list stored_nodes) except -1
cdef object copy_preserving_broadcast(object array)
