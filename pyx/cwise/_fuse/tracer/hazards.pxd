from cwise._ir.node cimport Node


cdef bint is_cheap_to_recompute(Node node) noexcept
cdef list find_dependent_values(list targets, list stored_nodes)
