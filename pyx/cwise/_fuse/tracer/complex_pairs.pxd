cimport numpy as cnp

from cwise._fuse.tracer.lazy_array cimport LazyArray
from cwise._ir.node cimport Node


cdef Py_ssize_t get_min_complex_element_count() noexcept
cdef bint is_lazy_complex(object value) noexcept
cdef bint is_complex_ndarray(object value) noexcept
cpdef Node record_node(operation, first, second=*, third=*)
cpdef tuple get_parts(object value, cnp.dtype dtype)
cdef Node get_selection_mask(object value)
cdef Node create_pair_node(tuple parts, Node layout, Node mask)
cdef LazyArray create_lazy_complex(Node pair)
cdef list create_part_stores(tuple parts, cnp.ndarray destination, Node mask)
cdef cnp.ndarray create_complex_layout(Node pair)
