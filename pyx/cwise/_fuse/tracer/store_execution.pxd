cimport numpy as cnp

from cwise._fuse.tracer.lazy_array cimport Store


cdef int flush_readers(cnp.ndarray target) except -1
cpdef int commit_deferred_stores() except -1
cpdef object execute_store(Store store)
