# cython: nonecheck=True
"""Records an elementwise op as a graph node, if the exact types of its operands are supported.

`record_op` is the entry point. The inline functions before it are its stages, in order.
"""
cimport numpy as cnp

from cwise._cpu.elementwise_executor cimport bind_output
from cwise._cpu.single_op cimport get_op_program, run_single_op
from cwise._fuse.tracer.boolean_indexing cimport create_selection
from cwise._fuse.tracer.call_form cimport log_fallback, matches_library_result
from cwise._fuse.tracer.complex_recording cimport is_small_complex_op
from cwise._fuse.tracer.data_checks cimport run_data_check
from cwise._fuse.tracer.error_state cimport needs_scipy_error_handling, needs_numpy_error_handling
from cwise._fuse.tracer.external_recording cimport record_external_op
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, Store, create_lazy_array, get_min_deferred_element_count, get_source_location,
    get_trace_state, has_deferred_stores, has_lazy_arrays, has_unmaterialized_values,
    is_unmaterialized, register_node,
)
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.operands cimport (
    bind_traced_operand, bind_writable_array, compute_broadcast_size, get_input_node, is_long_long,
    is_selection, resolve_operand,
)
from cwise._fuse.tracer.side_effects cimport get_adapter_class, has_static_type
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores, flush_readers
from cwise._fuse.tracer.store_recording cimport create_store, replace_lazy_node
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits
from cwise._ir.buffer_ownership cimport has_external_buffer
from cwise._ir.node cimport Node, allocate_op_node, create_bound_leaf, may_fail
from cwise._ir.operation cimport NO_MASK, NO_TYPE, Operation, Specialization, get_requested_type
from cwise._ops.operand cimport (
    BOOL, MAX_OPERANDS, SCALAR_FLAG, TYPE_MASK, WEAK_FLOAT, WEAK_INT, Operand,
    has_nonstandard_dtype,
)

from cwise._ops.operand import TYPE_NAMES
from cwise._ops.python_ints import convert_out_of_range_ints

cnp.import_array()

cdef int FLOAT16 = TYPE_NAMES.index("float16")  # lower type indices are bool and the integers

cdef struct BoundCall:
    Operand operands[MAX_OPERANDS + 2]  # the inputs, then `where` and `out` if they are present
    Operand* output  # the entry of `operands` for `out`
    int arity
    int requested_type  # the type index of `dtype`, or NO_TYPE; negative if unsupported
    int out_type  # the type index of `out`, or NO_TYPE
    int mask_type  # the type code of `where`, or NO_MASK
    bint has_mask
    bint has_out
    bint has_axes  # an input or `out` has at least one axis
    bint has_lazy_input
    bint needs_data_check  # a divisor or an exponent may be invalid
    Py_ssize_t size  # the element count of the broadcast shape


cdef inline bint is_trivially_eager(CallForm call_form, first, second) except -1:
    """Fast path: detect scalars, small complex arrays and external arrays that run eagerly."""
    cdef bint is_complex = False, may_defer = False, is_external = False
    cdef Py_ssize_t max_size = 0
    cdef int i
    for i in range(2):
        value = second if i else first
        if type(value) is cnp.ndarray:
            array = <cnp.ndarray>value
            is_complex |= cnp.PyArray_ISCOMPLEX(array)
            may_defer |= cnp.PyArray_NDIM(array) > 0 or not cnp.PyArray_ISFLOAT(array)
            max_size = max(max_size, cnp.PyArray_SIZE(array))
        elif has_static_type(value):
            is_complex |= type(value) is complex
        else:
            adapter = get_adapter_class(value)
            if adapter is None:
                return False
            if adapter.should_defer(value, call_form, get_min_deferred_element_count()):
                return False
            is_external = True
    if is_complex and not is_external:
        return not max_size or is_small_complex_op(call_form.operation.name, max_size)
    return (is_external or not may_defer) and not get_trace_state().log


cdef inline bint requires_library_call(
    CallForm call_form, first, second, third, dtype, int requested_type
) except -1:
    """Return whether a dtype or the library's error modes have no equivalent in a kernel."""
    return (
        has_nonstandard_dtype(first) or has_nonstandard_dtype(second)
        or has_nonstandard_dtype(third)
        or (dtype is not None and is_long_long(dtype, requested_type))
        or (
            call_form.get_error_modes is not None
            and needs_scipy_error_handling(call_form.get_error_modes)
        )
    )


cdef inline Node find_selection_mask(first, second, third):
    """Return the mask of the first operand that is a selection, or None."""
    if is_selection(first):
        return (<LazyArray>first).node.second
    if is_selection(second):
        return (<LazyArray>second).node.second
    return (<LazyArray>third).node.second if is_selection(third) else None


cdef inline object materialize_unless_selected(object value):
    """Materialize a lazy scalar in an op on a selection, whose evaluation gathers every leaf."""
    if is_unmaterialized(value) and (<LazyArray>value).adapter is None:
        return materialize_value(value)
    return value


cdef inline bint bind_call(
    BoundCall* call, first, second, third, target, where, Node selection_mask
) except -1:
    """Fill in `call` from the arguments. Return False unless all are real ndarrays or scalars."""
    cdef Operand* mask = &call.operands[call.arity]
    cdef int i
    if call.requested_type < 0 or (call.has_mask and not call.has_out) or not (
        bind_traced_operand(first, &call.operands[0], selection_mask)
        and (call.arity < 2 or bind_traced_operand(second, &call.operands[1], selection_mask))
        and (call.arity < 3 or bind_traced_operand(third, &call.operands[2], selection_mask))
    ):
        return False
    if call.has_out and not (
        bind_traced_operand(target, call.output, selection_mask) if type(target) is LazyArray
        else selection_mask is None and bind_writable_array(target, call.output)
    ):
        return False
    if call.has_mask and not (
        bind_traced_operand(where, mask, None) and mask.type_code & ~SCALAR_FLAG == BOOL
    ):
        return False
    call.out_type = call.output.type_code & TYPE_MASK if call.has_out else NO_TYPE
    call.mask_type = mask.type_code if call.has_mask else NO_MASK
    call.has_lazy_input = (
        type(first) is LazyArray or type(second) is LazyArray or type(third) is LazyArray
    )
    call.has_axes = call.has_out and call.output.ndim
    for i in range(call.arity):
        call.has_axes |= call.operands[i].ndim > 0
    return True


cdef inline bint may_return_byteswapped(CallForm call_form, const BoundCall* call) noexcept:
    """A ufunc's result has native byte order, but a function such as `round` keeps the input's."""
    cdef int i
    if call_form.is_cwise_op or call_form.is_operator or call_form.is_ufunc:
        return False
    for i in range(call.arity):
        if call.operands[i].array and call.operands[i].is_byteswapped:
            return True
    return False


cdef object record_with_large_integer(
    CallForm call_form, Specialization specialization, tuple values, out, dtype, where
):
    """Record an op with a Python int that is outside the range of its loop dtype."""
    cdef Operand operands[MAX_OPERANDS]
    cdef Operation operation = call_form.operation
    cdef int i
    try:
        converted = convert_out_of_range_ints(
            operation.definition, specialization.lowered_op.operand_dtypes, values
        )
    except OverflowError:
        return NotImplemented
    if not call_form.is_cwise_op:  # the converted int must not change the library's result dtype
        for i in range(operation.arity):
            bind_traced_operand(converted[i], &operands[i], None)
            # NumPy converts the int to int64, or raises
            if operands[i].type_code & ~SCALAR_FLAG == BOOL:
                return NotImplemented
        lowered_op = operation.get_specialization(
            operands, get_requested_type(dtype), NO_TYPE, NO_MASK
        ).lowered_op
        if lowered_op is None or lowered_op.result_type != specialization.lowered_op.result_type:
            return NotImplemented
    return record_op(call_form, converted[0], converted[1], converted[2], out, dtype, where)


cdef inline bint has_supported_shape(const BoundCall* call, int result_type) noexcept:
    """Return whether the result is a nonempty array, or a scalar that may be lazy."""
    if call.size <= 0 or (call.has_out and not call.output.ndim):
        return False
    # An integer scalar is never lazy, because NumPy checks its arithmetic and casts for overflow.
    return call.has_axes or (call.has_lazy_input and not BOOL < result_type < FLOAT16)


cdef inline bint may_signal_float_error(const BoundCall* call, int result_type) noexcept:
    """Return whether NumPy could report an error that `np.errstate` controls."""
    cdef int i, type_code
    if call.needs_data_check or result_type >= FLOAT16:
        return True
    for i in range(call.arity + call.has_mask + call.has_out):
        type_code = call.operands[i].type_code
        if type_code == WEAK_FLOAT or (type_code < WEAK_INT and type_code & TYPE_MASK >= FLOAT16):
            return True
    return False


cdef inline object execute_small_op(
    CallForm call_form, Specialization specialization, BoundCall* call, out, target
):
    """Run an op below the fusion threshold at once. Return its result, or NotImplemented."""
    cdef Operation operation = call_form.operation
    if not call.has_out:
        bind_output(None, call.output, operation.name)
    elif has_unmaterialized_values():
        flush_readers(target)
    program = get_op_program(
        operation, specialization, call.operands, call.requested_type, call.out_type, call.mask_type
    )
    source_location = get_source_location()
    name = operation.name if source_location is None else str(source_location)
    if source_location is not None:
        log_fallback(
            call_form,
            f"executed eagerly: size {call.size} is below the fusion threshold of "
            f"{get_min_deferred_element_count()}",
            (),
        )
    try:
        result = run_single_op(program, call.operands, call.arity, name)
        return out if call.has_out else result
    except (ArithmeticError, ValueError):
        if call_form.is_cwise_op:
            raise
        return NotImplemented  # the eager call gives the library's result, warning or exception


cdef inline Node create_call_node(
    CallForm call_form, Specialization specialization, BoundCall* call, Node a, second, third,
    Node mask,
):
    """Return the op's node, or None if the data check of the elements under `mask` fails.

    `a` is the node of the first operand.
    """
    cdef Operation operation = call_form.operation
    cdef Node b = get_input_node(second, &call.operands[1], a.dims) if call.arity > 1 else None
    cdef Node c = get_input_node(third, &call.operands[2], a.dims) if call.arity > 2 else None
    if call.has_out:  # raises if the result cannot be cast to the dtype of `out`
        get_op_program(
            operation, specialization, call.operands, call.requested_type, call.out_type,
            call.mask_type,
        )
    if not call.needs_data_check:
        return allocate_op_node(
            operation, specialization.lowered_op, call.operands, call.requested_type, a, b, c
        )
    if call.requested_type != NO_TYPE:
        return None
    return run_data_check(
        operation, [a, b, c][:call.arity], mask, call_form.is_divmod and not call_form.is_cwise_op
    )


cdef inline Store create_output_store(Node node, const BoundCall* call, target, out, Node mask):
    """Return the Store that writes `node` to the ndarray `target`."""
    for operand in node.operands if has_external_buffer(target) else ():
        # The operand may be another memory map of the same file, so it is read before the write.
        if operand.has_external_buffer and operand.value is not target:
            materialize_value(create_lazy_array(node, None))
            break
    return create_store(
        register_node(node), create_bound_leaf(target, call.output, node.dims), out, mask
    )


cdef object record_op(CallForm call_form, first, second, third, out, dtype, where):
    """Record an op on up to three operands; unused operands are None.

    Return a lazy array, the computed result, or a Store for the caller to execute. Return
    NotImplemented if the caller has to run `call_form.function` eagerly.
    """
    cdef BoundCall call
    cdef int arity = call_form.operation.arity
    if not has_lazy_arrays() and arity < 3 and is_trivially_eager(call_form, first, second):
        return NotImplemented
    call.arity, call.requested_type = arity, get_requested_type(dtype)
    call.has_mask, call.has_out = where is not True, out is not None
    call.output = &call.operands[arity + call.has_mask]
    if requires_library_call(call_form, first, second, third, dtype, call.requested_type):
        return NotImplemented
    enforce_trace_limits()

    target = None  # the resolved `out`
    if call.has_out:
        where = materialize_value(where)
        target = out if is_unmaterialized(out) and not call.has_mask else materialize_value(out)
        target = resolve_operand(target)
    first, second, third = resolve_operand(first), resolve_operand(second), resolve_operand(third)
    if has_lazy_arrays():  # resolving a later operand may have materialized an earlier one
        first, second = resolve_operand(first), resolve_operand(second)
        target = resolve_operand(target)
    cdef Node selection_mask = find_selection_mask(first, second, third)
    if selection_mask is not None:
        first, second = materialize_unless_selected(first), materialize_unless_selected(second)
        third = materialize_unless_selected(third)
    if call_form.library or not bind_call(
        &call, first, second, third, target, where, selection_mask
    ):
        return record_external_op(call_form, (first, second, third)[:arity], out, dtype, where)
    if may_return_byteswapped(call_form, &call) or not (
        call.has_axes or call.has_lazy_input
        or type(first) is cnp.ndarray or type(second) is cnp.ndarray
    ):
        return NotImplemented

    cdef Specialization specialization = call_form.operation.get_specialization(
        call.operands, call.requested_type, call.out_type, call.mask_type
    )
    if specialization.lowered_op is None or not (
        call_form.is_cwise_op
        or matches_library_result(call_form, specialization, call.operands, dtype, call.out_type)
    ):
        return log_fallback(call_form, "no matching kernel for", (first, second, third)[:arity])
    if not specialization.lowered_op.accepts_python_ints(call.operands):
        values = (first, second, third)
        return record_with_large_integer(call_form, specialization, values, out, dtype, where)

    cdef int result_type = specialization.lowered_op.result_type
    call.size = compute_broadcast_size(
        call.operands, arity + call.has_mask, call.output if call.has_out else NULL
    )
    call.needs_data_check = may_fail(specialization.lowered_op, call.operands, call.requested_type)
    if not has_supported_shape(&call, result_type):
        return NotImplemented
    if call.needs_data_check and has_deferred_stores():  # the check may read their destinations
        commit_deferred_stores()
        return record_op(call_form, first, second, third, out, dtype, where)
    if not call_form.is_cwise_op and may_signal_float_error(&call, result_type):
        if needs_numpy_error_handling():
            return NotImplemented
    if not (call.has_lazy_input or type(target) is LazyArray):
        if call.size < get_min_deferred_element_count():
            return execute_small_op(call_form, specialization, &call, out, target)

    cdef Node first_node = get_input_node(first, &call.operands[0], None), mask = None
    if call.has_mask:
        mask = get_input_node(where, &call.operands[arity], first_node.dims)
    cdef Node node = create_call_node(
        call_form, specialization, &call, first_node, second, third,
        mask if selection_mask is None else selection_mask,
    )
    if node is None:
        return log_fallback(call_form, "values need an eager check in", (first, second)[:arity])
    if not call.has_out and selection_mask is not None:
        return create_selection(register_node(node), selection_mask)
    if not call.has_out:
        result = create_lazy_array(node, None)
        (<LazyArray>result).is_0d_array = (  # `np.where` never returns a scalar
            not call.has_axes and specialization.lowered_op.is_select and not call_form.is_cwise_op
        )
        return result
    if type(target) is not LazyArray:
        return create_output_store(node, &call, target, out, mask)
    if node.dims.size == call.size:
        return replace_lazy_node(target, node, out)
    return record_op(call_form, first, second, third, materialize_value(target), dtype, where)
