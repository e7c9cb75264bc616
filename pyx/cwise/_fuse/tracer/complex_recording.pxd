from cwise._api.reduction_op cimport ReductionArguments
from cwise._fuse.tracer.call_form cimport CallForm


cdef bint is_small_complex_op(str name, Py_ssize_t element_count) except -1
cdef bint is_complex_operand(object value) except -1
cdef object record_complex_op(CallForm call_form, tuple values, out)
cdef object record_complex_cast(CallForm call_form, value, dtype, bint always_copies)
cdef object record_complex_reduction(str name, const ReductionArguments* call)
