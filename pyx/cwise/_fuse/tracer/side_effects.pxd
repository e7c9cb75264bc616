from cpython.object cimport Py_TPFLAGS_HEAPTYPE, Py_TYPE, PyObject

cdef extern from "numpy/arrayobject.h":
    bint is_numpy_scalar "PyArray_CheckAnyScalarExact"(object value)

cdef extern from "Python.h":
    PyObject* lookup_class_attribute "_PyType_Lookup"(type cls, object name)


cdef inline bint is_number(object value) noexcept:
    return type(value) is float or type(value) is int or type(value) is bool


cdef inline bint is_scalar(object value) noexcept:
    return is_number(value) or is_numpy_scalar(value)


cdef inline bint has_static_type(object value) noexcept:
    """Return whether `value` has a static C type, which no supported external array has."""
    return not Py_TYPE(value).tp_flags & Py_TPFLAGS_HEAPTYPE


cdef bint is_side_effect_free(object value, int depth=*) except -1
cdef bint is_lazy_import(object value) noexcept
cdef bint is_isinstance_side_effect_free(object value) except -1
cdef bint is_builtin_collection(object value) noexcept
cdef object get_adapter_class(object value)
cdef bint is_getattr_side_effect_free(object owner, str name) except -1
cdef bint is_setattr_side_effect_free(object owner, str name) except -1
cdef bint is_getitem_side_effect_free(object owner, object key) except -1
