cimport numpy as cnp

from cwise._ir.flat_graph cimport FlatGraph
from cwise._ir.node cimport Node

ctypedef cnp.ndarray (*Allocator)(Node node)


cdef class RewrittenGraph:
    cdef list prerequisites  # if not empty, materialize these and rewrite the roots again
    cdef list roots  # without VIEW and CONCAT nodes
    cdef list replaced_roots  # the original roots that are not among `roots`
    cdef dict clones  # as in ViewPusher
    cdef dict arrays  # for a replaced root, the new array that its pieces are stored into
    cdef dict first_stores  # for a replaced STORE, the STORE of its first piece

    cdef int add_pieces(self, Node root, list pieces, Allocator allocate) except -1
    cdef int mark_live_clones(self, set released) except -1
    cdef FlatGraph flatten(self)
    cdef int mark_written_destinations(self) except -1
    cdef int assign_results(self) except -1


cdef RewrittenGraph eliminate_views(list roots, Allocator allocate)
