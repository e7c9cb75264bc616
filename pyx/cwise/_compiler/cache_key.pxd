from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from cwise._ir.flat_graph cimport FlatGraph


cdef int append_graph_key(FlatGraph graph, vector[uint64_t]& key) except -1
