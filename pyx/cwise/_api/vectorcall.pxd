# CPython's vectorcall protocol (PEP 590), by which ops, reductions and fused functions are called.
# `nargsf` is the positional argument count plus a flag bit. `kwnames` is a tuple of names, or NULL.
from cpython.object cimport PyObject

cdef extern from "python_types.h" namespace "cw":
    void enable_vectorcall(object instance, void** field)

cdef extern from "Python.h":
    object PyObject_Vectorcall(object function, PyObject** args, size_t nargsf, PyObject* kwnames)
    object PyVectorcall_Call(object callable, tuple args, dict kwargs)
    Py_ssize_t PyVectorcall_NARGS(size_t nargsf)
