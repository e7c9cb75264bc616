cimport numpy as cnp

from cwise._ir.index_map cimport IndexMap
from cwise._ir.node cimport Node, Shape

cdef enum:
    MAX_UNROLLED_ROW_LENGTH = 16  # of a last axis that is reduced


cdef cnp.ndarray create_strided_array(
    object base, char* data, cnp.dtype dtype, int ndim, const cnp.npy_intp* lengths,
    const cnp.npy_intp* strides,
)
cdef cnp.ndarray create_meta_array(Node node)
cdef cnp.ndarray create_layout_array(Node node)
cdef void initialize_view_node(
    Node node, Node source, const IndexMap* index_map, Shape shape
) noexcept
cdef Node create_mapped_node(Node source, const IndexMap* index_map, Shape shape)
cdef Node create_view_node(Node source, cnp.ndarray layout)
cpdef Node create_copy_node(Node source, tuple shape)
cpdef Node create_concat_node(list parts, int axis)
cdef Py_ssize_t count_unrolled_elements(Node reduction) noexcept
