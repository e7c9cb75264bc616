# cython: nonecheck=True
"""CallForm: the operator, function or method through which user code calls an op."""
cimport cython

from cwise._fuse.tracer.lazy_array cimport get_source_location, get_trace_state
from cwise._ir.operation cimport NO_TYPE
from cwise._ops.operand cimport get_dtype

from cwise._fuse.tracer.numpy_semantics import matches_numpy_result
from cwise._fuse.tracer.source_location import FALLBACK_CALLBACKS

cdef list fallback_callbacks = FALLBACK_CALLBACKS


@cython.final
cdef class CallForm:
    """One way to call an op. Unless it is a cwise op, its result must match that of `function`."""

    def __init__(
        self, Operation operation not None, function, str kind, str library="", get_error_modes=None
    ):
        self.operation, self.function, self.library = operation, function, library
        self.get_error_modes, self.matches_library = get_error_modes, {}
        self.is_divmod = operation.name in ("floor_divide", "remainder")
        self.is_cwise_op, self.is_operator = kind == "cwise_op", kind == "operator"
        self.is_ufunc, self.is_method = kind == "ufunc", kind == "method"
        self.has_fast_path = not library and get_error_modes is None


cdef object log_fallback(CallForm call_form, str cause, tuple values):
    """Log for `explain` and `profile` that the op runs eagerly, and return NotImplemented."""
    for callback in fallback_callbacks:
        callback(call_form.operation.name, cause, values)
    if get_trace_state().log:
        (<object>get_trace_state().log).add_fallback(
            get_source_location(), call_form.operation.name, cause, values
        )
    return NotImplemented


cdef bint look_up_library_match(
    CallForm call_form, Specialization specialization, const Operand* operands, dtype, int out_type
) except -1:
    """The slow path of `matches_library_result`."""
    cdef int i
    matches = call_form.matches_library.get(specialization)
    if matches is None:
        matches = call_form.matches_library[specialization] = matches_numpy_result(
            call_form, specialization.lowered_op.result_type,
            tuple([operands[i].type_code for i in range(call_form.operation.arity)]), dtype,
            None if out_type == NO_TYPE else get_dtype(out_type),
        )
    return matches
