from cwise._ir.node cimport Node


cdef object create_selection(Node source, Node mask)
cdef object create_lazy_selection(object array, object mask)
cdef object store_selection(object value, object array, object mask)
cdef object read_by_mask(object array, object key)
cdef bint write_by_mask(object value, object array, object key) except -1
