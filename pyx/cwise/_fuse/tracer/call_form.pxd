from cpython.object cimport PyObject

from cwise._ir.operation cimport Operation, Specialization
from cwise._ops.operand cimport Operand

cdef enum:
    RECENT_MATCH_COUNT = 16


cdef class CallForm:
    cdef readonly Operation operation
    cdef readonly object function  # the callable that eager code runs
    cdef readonly bint is_cwise_op
    cdef readonly bint is_operator
    cdef readonly bint is_ufunc
    cdef readonly bint is_method
    cdef readonly bint is_divmod  # the op is floor_divide or remainder
    cdef readonly str library  # the library whose arrays `function` requires; empty for any
    cdef object get_error_modes  # the `geterr` of a library with its own error state, or None
    cdef bint has_fast_path  # whether `try_uniform_op` applies
    cdef dict matches_library  # caches `matches_library_result` by Specialization
    cdef PyObject* recent_matches[RECENT_MATCH_COUNT]  # direct-mapped; borrowed from that dict


cdef object log_fallback(CallForm call_form, str cause, tuple values)
cdef bint look_up_library_match(
    CallForm call_form, Specialization specialization, const Operand* operands, dtype, int out_type
) except -1


cdef inline bint matches_library_result(
    CallForm call_form, Specialization specialization, const Operand* operands, dtype, int out_type
) except -1:
    """Return whether the op matches `call_form.function` for the types of `operands`."""
    cdef size_t state = specialization.signature * 0x9E3779B97F4A7C15ULL
    cdef size_t index = (state >> 32) % RECENT_MATCH_COUNT
    if call_form.recent_matches[index] != <PyObject*>specialization:
        if not look_up_library_match(call_form, specialization, operands, dtype, out_type):
            return False
        call_form.recent_matches[index] = <PyObject*>specialization
    return True
