"""The fast path of `record_op`, for scalars and real ndarrays of one shape, without options.

Such a call is uniform. The result equals that of `record_op` (`recording.pyx`), which handles every
other call. Arguments stay borrowed references, so that a temporary array can be recognized and
overwritten.
"""
cimport numpy as cnp

from cwise._cpu.codegen.program cimport Program
from cwise._cpu.single_op cimport get_op_program, run_single_op
from cwise._fuse.tracer.call_form cimport matches_library_result
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, TraceState, create_lazy_array, get_min_deferred_element_count, get_source_location,
    get_trace_state,
)
from cwise._fuse.tracer.operands cimport bind_writable_array
from cwise._fuse.tracer.side_effects cimport is_scalar
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits
from cwise._ir.buffer_ownership cimport create_bound_host_leaf
from cwise._ir.layout cimport has_shape
from cwise._ir.node cimport Node, Shape, allocate_op_node
from cwise._ir.operation cimport NO_MASK, NO_TYPE, Specialization
from cwise._ops.operand cimport (
    MAX_OPERANDS, Operand, bind_array, bind_operand, get_dtype, has_nonstandard_dtype,
)

cnp.import_array()

cdef extern from "python_types.h" namespace "cw":
    bint is_temporary(PyObject* value)

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyArrayObject_fields:
        PyObject* weakreflist

cdef struct UniformCall:
    Operand operands[MAX_OPERANDS + 1]  # the inputs, then the output
    int arity
    Py_ssize_t element_count
    PyObject* lazy_shape  # the Shape of a lazy operand, or NULL if there is none


cdef inline bint bind_arguments(UniformCall* call, PyObject** args) except -1:
    """Return False unless `args` are scalars and at least one nonempty array, all of one shape."""
    cdef const Operand* first_array = NULL
    cdef Operand* operand
    cdef PyObject* node
    cdef int i
    call.lazy_shape = NULL
    call.element_count = 1
    for i in range(call.arity):
        operand = &call.operands[i]
        if type(<object>args[i]) is LazyArray:
            if not (<LazyArray>args[i]).link.next or (<LazyArray>args[i]).adapter is not None:
                return False
            node = <PyObject*>(<LazyArray>args[i]).node
            call.lazy_shape = <PyObject*>(<Node>node).dims
            operand.type_code, operand.ndim = (<Node>node).type_code, (<Node>node).dims.ndim
            operand.shape = (<Node>node).dims.lengths
        elif type(<object>args[i]) is cnp.ndarray:
            if not bind_array(<cnp.ndarray>args[i], operand) or operand.is_byteswapped:
                return False
            if has_nonstandard_dtype(<object>args[i]):
                return False
        elif is_scalar(<object>args[i]) and not has_nonstandard_dtype(<object>args[i]):
            if not bind_operand(<object>args[i], operand):
                return False
            continue
        else:
            return False
        if not operand.ndim:
            return False
        if not first_array:
            first_array = operand
        elif not has_shape(operand, first_array.ndim, first_array.shape):
            return False
    for i in range(first_array.ndim if first_array else 0):
        call.element_count *= first_array.shape[i]
    return first_array != NULL and call.element_count > 0


cdef inline const Operand* find_reusable_operand(
    const UniformCall* call, int result_type
) noexcept:
    """Return a temporary input that can hold the result and has its layout, or NULL."""
    cdef const Operand* reusable = NULL
    cdef const Operand* operand
    cdef int i
    for i in range(call.arity):
        operand = &call.operands[i]
        if not operand.array:
            continue
        if operand.ndim > 1 and not operand.is_contiguous:
            return NULL
        if (
            not reusable and operand.type_code == result_type and is_temporary(operand.array)
            and cnp.PyArray_CHKFLAGS(
                <cnp.ndarray>operand.array, cnp.NPY_ARRAY_OWNDATA | cnp.NPY_ARRAY_CARRAY
            )
            and not cnp.PyArray_BASE(<cnp.ndarray>operand.array)
            and not (<PyArrayObject_fields*>operand.array).weakreflist
            and <object>cnp.PyArray_DESCR(<cnp.ndarray>operand.array) is get_dtype(result_type)
        ):
            reusable = operand
    return reusable


cdef inline object execute_eagerly(
    CallForm call_form, Specialization specialization, UniformCall* call, int out_type
):
    """Run the op now. Unless `out_type` is NO_TYPE, the output operand is already bound."""
    cdef Operand* output = &call.operands[call.arity]
    cdef const Operand* reusable
    if out_type == NO_TYPE:
        reusable = find_reusable_operand(call, specialization.lowered_op.result_type)
        if reusable:
            output[0] = reusable[0]
        else:
            output.array = NULL
            output.ndim = 0
    cdef Program program = get_op_program(
        call_form.operation, specialization, call.operands, NO_TYPE, out_type, NO_MASK
    )
    source_location = get_source_location()
    name = call_form.operation.name if source_location is None else str(source_location)
    return run_single_op(program, call.operands, call.arity, name)


cdef inline Node get_or_create_node(PyObject* value, const Operand* operand, Shape shape_hint):
    if type(<object>value) is LazyArray:
        return (<LazyArray>value).node
    return create_bound_host_leaf(<object>value, operand, shape_hint)


cdef inline object record_lazily(
    CallForm call_form, Specialization specialization, const UniformCall* call, PyObject** args
):
    cdef Shape shape = <Shape>call.lazy_shape if call.lazy_shape else None
    cdef Node first = get_or_create_node(args[0], &call.operands[0], shape)
    cdef Node second = None, third = None
    shape = first.dims if shape is None else shape
    if call.arity > 1:
        second = get_or_create_node(args[1], &call.operands[1], shape)
    if call.arity > 2:
        third = get_or_create_node(args[2], &call.operands[2], shape)
    cdef Node node = allocate_op_node(
        call_form.operation, specialization.lowered_op, call.operands, NO_TYPE, first, second, third
    )
    return create_lazy_array(node, None)


cdef object try_uniform_op(CallForm call_form, PyObject** args, bint is_in_place):
    """Return a lazy array or the result of the op on `args`, or None if `record_op` must decide.

    With `is_in_place`, the result is stored into `args[0]`.
    """
    cdef UniformCall call
    cdef TraceState* state = get_trace_state()
    cdef bint has_trace = state.live_list.next != &state.live_list
    cdef int out_type = NO_TYPE
    if state.log or state.deferred_stores or not call_form.has_fast_path:
        return None
    if has_trace:
        if is_in_place:
            return None
        enforce_trace_limits()
    call.arity = call_form.operation.arity
    if not bind_arguments(&call, args):
        return None
    cdef bint is_lazy = call.lazy_shape or call.element_count >= get_min_deferred_element_count()
    if is_in_place:
        if is_lazy or not bind_writable_array(<object>args[0], &call.operands[call.arity]):
            return None
        out_type = call.operands[0].type_code
    cdef Specialization specialization = call_form.operation.get_specialization(
        call.operands, NO_TYPE, out_type, NO_MASK
    )
    if specialization.lowered_op is None or not specialization.lowered_op.check_flags.empty():
        return None
    if not specialization.lowered_op.accepts_python_ints(call.operands):
        return None
    if not call_form.is_cwise_op and (
        not matches_library_result(call_form, specialization, call.operands, None, out_type)
        or needs_numpy_error_handling()
    ):
        return None
    if not is_lazy:
        return execute_eagerly(call_form, specialization, &call, out_type)
    if not has_trace:
        enforce_trace_limits()  # which only resets the counters
    return record_lazily(call_form, specialization, &call, args)
