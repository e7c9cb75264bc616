from cwise._fuse.tracer.call_form cimport CallForm


cdef object record_cast(CallForm call_form, value, dtype, bint always_copies)
