from cwise._ir.node cimport Node, Shape
from cwise._ops.operand cimport Operand


cdef bint has_external_buffer(object array) noexcept
cdef Node create_bound_host_leaf(object value, const Operand* operand, Shape shape_hint)
