from cwise._fuse.tracer.lazy_array cimport Store


cdef bint try_defer_store(Store store) except -1
cdef object forward_stored_value(object value)
cdef int commit_stores_before_subscript(object owner, object key) except -1
