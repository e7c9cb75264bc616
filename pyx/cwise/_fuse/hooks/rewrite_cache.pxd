cdef class RewrittenFunction:
    cdef object function, rewritten_function
    cdef object code  # the value of `function.__code__` that `rewritten_function` is based on
    cdef object package  # the result of `get_package` for `function`
    cdef public object excerpt  # a SourceExcerpt to use in place of the source file, or None

    cdef object get_current(self, object runtime)


cdef object get_package(object function)
cdef object get_source_rule(object function)
cdef object get_rewritten_function(object function, object runtime)
