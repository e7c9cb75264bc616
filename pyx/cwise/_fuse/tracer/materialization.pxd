cpdef object materialize_value(object value)
cdef int flush(str reason, object subject) except -1
cdef int flush_external_buffer_readers() except -1
cdef object create_lazy_sequence(object items)
