from cpython.object cimport PyObject


cdef bint has_large_array(PyObject** args, Py_ssize_t count) except -1
cdef bint is_large_numpy_call(object source_rule, PyObject** args, Py_ssize_t count) except -1
cdef bint may_override_numpy_function(PyObject** args, Py_ssize_t count) except -1
