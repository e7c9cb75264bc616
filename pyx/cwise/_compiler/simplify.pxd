from cwise._ir.flat_graph cimport FlatGraph


cdef int merge_equal_inputs(FlatGraph graph) except -1
cdef int merge_equal_ops(FlatGraph graph) except -1
