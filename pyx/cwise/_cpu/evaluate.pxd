cpdef int evaluate(str name, list roots, object log=*) except -1
