cdef object resolve_python_function(object function, bint is_decorated, object runtime)
cdef object resolve_numpy_dispatcher(object dispatcher, object runtime)
cdef object bind_decorated_package(object rewritten_function, object package)
