from cpython.object cimport PyObject

from cwise._fuse.tracer.call_form cimport CallForm


cdef object try_uniform_op(CallForm call_form, PyObject** args, bint is_in_place)
