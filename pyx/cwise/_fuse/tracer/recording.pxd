from cwise._fuse.tracer.call_form cimport CallForm


cdef object record_op(CallForm call_form, first, second, third, out, dtype, where)
