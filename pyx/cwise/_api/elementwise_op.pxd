from cpython.object cimport PyObject

from cwise._api.function_base cimport Function
from cwise._ir.operation cimport Operation

# Indices into the array `values` that `Op.parse_arguments` fills. 0 to 2 are the operands.
cdef enum:
    OUT = 3
    DTYPE = 4
    WHERE = 5
    ORDER = 6
    CASTING = 7
    FIRST_OPTION = 8  # the parameters in `OpDefinition.options`; None if they are not passed
    PARAMETER_COUNT = 11


cdef class Op(Function):
    cdef object __weakref__
    cdef readonly Operation operation
    cdef readonly object definition
    cdef bint takes_dtype  # whether `dtype` is a required positional parameter, as in `astype`
    cdef tuple defaults  # of the trailing operands
    cdef dict parameter_indices

    cdef int parse_arguments(
        self, PyObject** args, size_t nargsf, PyObject* kwnames, PyObject** values
    ) except -1
    cdef object run(self, first, second, third, out, dtype, where)


cdef extern from "Python.h":
    PyObject* Py_True
    PyObject* Py_None


cdef inline PyObject* get_parameter_default(int index) noexcept:
    return Py_True if index == WHERE else Py_None


cdef inline bint has_op_options(PyObject** values) noexcept:
    cdef int i
    for i in range(FIRST_OPTION, PARAMETER_COUNT):
        if values[i] != Py_None:
            return True
    return False


cdef inline bint has_ufunc_options(Op op, PyObject** values) except -1:
    """Whether `values` have an op's option, `out=...`, or a non-default `order` or `casting`."""
    if has_op_options(values):
        return True
    if values[ORDER] == Py_None and values[CASTING] == Py_None:
        return <object>values[OUT] is ...
    default_casting = "unsafe" if op.takes_dtype else "same_kind"
    return <object>values[OUT] is ... or not (
        <object>values[ORDER] in (None, "K") and <object>values[CASTING] in (None, default_casting)
    )
