cdef bint needs_numpy_error_handling() except -1
cdef bint needs_scipy_error_handling(object get_error_modes) except -1
