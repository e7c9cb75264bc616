from cwise._fuse.tracer.call_form cimport CallForm


cdef object record_external_op(CallForm call_form, tuple values, out, dtype, where)
