from cpython.object cimport PyObject

from cwise._api.reduction_op cimport ReductionParser


cdef class ReductionRule:
    cdef str name
    cdef ReductionParser parameters
    cdef object default_axis  # the axis if the call gives none
    cdef object normalization  # the definition of a normalization op, or None
    cdef bint is_cwise_op
    cdef bint may_warn  # NumPy may warn when the result is NaN
    cdef bint stops_early  # NumPy's loop can exit early or only counts, so it is hard to beat
    cdef bint computes_mean

    cdef object record(self, PyObject** args, Py_ssize_t count, PyObject* names)
    cdef object record_normalization(self, PyObject** args, Py_ssize_t count, PyObject* names)
