cdef class Function:
    cdef void* vectorcall
    cdef dict __dict__
    cdef str name

    cdef void initialize(self, str name, void* vectorcall) noexcept
