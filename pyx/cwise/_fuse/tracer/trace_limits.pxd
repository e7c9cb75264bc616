cdef int enforce_trace_limits() except -1
