from libc.stdint cimport uint64_t

from cwise._ir.node cimport Node


cpdef Node create_reduction_node(str name, Node source, uint64_t axes, Node targets=*)
cpdef Node squeeze_axes(Node node, uint64_t axes)
cdef uint64_t get_axis_mask(object axis, int ndim) noexcept
cpdef Node apply_op(str name, first, second=*, third=*)
cdef Node cast_node(Node node, int type_index)
cdef int get_compute_type(int type_index) noexcept
cdef object build_element_count(Node x, uint64_t axes, bint skips_nan, Node where, int type_index)
cpdef Node build_reduction(
    str name, Node x, uint64_t axes, bint keepdims, dtype=*, ddof=*, initial=*, Node where=*,
    Node mean=*,
)
