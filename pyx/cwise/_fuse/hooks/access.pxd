from cwise._fuse.tracer.lazy_array cimport LazyArray


cdef class AssignmentTarget:
    cdef object owner, key, old_value
    cdef bint is_subscript  # otherwise `key` is the name of an attribute

    cdef object store(self, value)


cdef object create_meta_array(LazyArray lazy_array)
cpdef object load_attribute(owner, str name)
