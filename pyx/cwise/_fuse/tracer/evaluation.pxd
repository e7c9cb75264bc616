from cwise._fuse.tracer.lazy_array cimport Store


cdef int evaluate_together(list lazy_arrays, Store store) except -1
cdef int evaluate_or_invalidate(list lazy_arrays, Store store) except -1
