"""The hooks that rewritten code calls for Python's operators: `a + b` becomes `Add(a, b)`.

A hook records an op if an operand is a supported array, and otherwise applies the operator eagerly.
"""
cimport cython
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject, PyObject_RichCompare, PyTypeObject
from libc.math cimport isnormal

cimport numpy as cnp

from cwise._api.vectorcall cimport PyObject_Vectorcall
from cwise._fuse.hooks.access cimport AssignmentTarget
from cwise._fuse.hooks.compiled_rules cimport CompiledFunctionRule, get_function_rule
from cwise._fuse.tracer.call_form cimport CallForm
from cwise._fuse.tracer.deferred_stores cimport forward_stored_value
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, Store, create_lazy_array, get_min_deferred_element_count, has_deferred_stores,
    has_lazy_arrays, has_unmaterialized_values, is_unmaterialized, log_graph_break,
)
from cwise._fuse.tracer.materialization cimport flush, materialize_value
from cwise._fuse.tracer.operands cimport is_selection
from cwise._fuse.tracer.recording cimport record_op
from cwise._fuse.tracer.side_effects cimport (
    get_adapter_class, has_static_type, is_scalar, is_side_effect_free,
)
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores, flush_readers
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits
from cwise._fuse.tracer.uniform_ops cimport try_uniform_op
from cwise._ir.node cimport create_leaf
from cwise._ops.operand cimport has_nonstandard_dtype

import operator

import numpy as np

from cwise._ir.operation import OPERATIONS_BY_UFUNC

cnp.import_array()

cdef extern from "python_types.h" namespace "cw":
    object create_builtin(void* function, object self)

cdef extern from "numpy/arrayscalars.h":
    PyTypeObject PyDoubleArrType_Type
    object PyType_GenericAlloc(PyTypeObject* cls, Py_ssize_t item_count)
    ctypedef struct PyDoubleScalarObject:
        double obval

# The values of `Operator.code`, in the order of OPERATOR_CODES.
cdef enum:
    ADD = 6  # 0 to 5 are the comparisons Py_LT to Py_GE
    SUBTRACT, MULTIPLY, DIVIDE, POWER, OTHER


@cython.final
cdef class Operator:
    cdef CallForm call_form  # None for `@`
    cdef object eager_function  # from the `operator` module
    cdef int code
    cdef bint is_in_place


cdef inline object apply_eagerly(Operator op, object first, object second):
    if op.code < ADD:
        return PyObject_RichCompare(first, second, op.code)
    if not op.is_in_place:
        if op.code == ADD:
            return first + second
        if op.code == SUBTRACT:
            return first - second
        if op.code == MULTIPLY:
            return first * second
    cdef PyObject* args[2]
    args[0], args[1] = <PyObject*>first, <PyObject*>second
    return PyObject_Vectorcall(op.eager_function, args, 2, NULL)


cdef inline object apply_to_scalars(Operator op, object first, object second):
    """Compute float64 arithmetic in C if the result is normal, so NumPy would not warn."""
    if not (ADD <= op.code <= DIVIDE and isinstance(first, float) and isinstance(second, float)):
        return apply_eagerly(op, first, second)
    cdef double a = PyFloat_AS_DOUBLE(first), b = PyFloat_AS_DOUBLE(second)
    cdef double result = (
        a + b if op.code == ADD else a - b if op.code == SUBTRACT
        else a * b if op.code == MULTIPLY else a / b
    )
    if not isnormal(result):
        return apply_eagerly(op, first, second)
    if type(first) is float and type(second) is float:
        return result
    scalar = PyType_GenericAlloc(&PyDoubleArrType_Type, 0)
    (<PyDoubleScalarObject*>scalar).obval = result
    return scalar


cdef object materialize_and_apply(Operator op, object first, object second):
    """Materialize the operands and apply `op`, after any flush that its side effects require."""
    log_graph_break("operator {} runs eagerly", op.eager_function)
    first, second = materialize_value(first), materialize_value(second)
    if not has_unmaterialized_values():
        return apply_eagerly(op, first, second)
    if (
        not (is_side_effect_free(first) and is_side_effect_free(second))
        or needs_numpy_error_handling()
    ):
        flush("operator {} may have side effects", op.eager_function)
    elif op.is_in_place and type(first) is cnp.ndarray:
        flush_readers(first)
    elif op.is_in_place and not is_scalar(first):
        flush("operator {} modifies an object in place", op.eager_function)
    return apply_eagerly(op, first, second)


cdef object apply_matmul(Operator op, object first, object second):
    """Record a small `@`, or apply it eagerly and wrap its result as lazy, so that `+=` fuses."""
    cdef PyObject* args[2]
    args[0], args[1] = <PyObject*>first, <PyObject*>second
    if is_array(args[0]) and is_array(args[1]):
        commit_deferred_stores()
        result = MATMUL_RULE.record_decomposition(args, 2, NULL)
        if result is not NotImplemented:
            return result
    result = materialize_and_apply(op, first, second)
    if type(result) is not cnp.ndarray:
        return result
    if cnp.PyArray_SIZE(<cnp.ndarray>result) < get_min_deferred_element_count():
        return result
    if (
        type(materialize_value(first)) is not cnp.ndarray
        or type(materialize_value(second)) is not cnp.ndarray
    ):
        return result
    if result.dtype.kind not in "iuf" or has_nonstandard_dtype(result):
        return result
    enforce_trace_limits()
    return create_lazy_array(create_leaf(result), None)


cdef inline bint is_non_array(object value) except -1:
    if type(value) is cnp.ndarray or type(value) is LazyArray:
        return False
    return (
        has_static_type(value)
        or (get_adapter_class(value) is None and not cnp.PyArray_Check(value))
    )


cdef object record_or_apply(Operator op, object first, object second):
    """Return a lazy array, a Store for an in-place operator, or the eagerly computed result."""
    if (
        is_scalar(first) and is_scalar(second)
        and not (has_unmaterialized_values() and needs_numpy_error_handling())
    ):
        return apply_to_scalars(op, first, second)
    if is_non_array(first) and is_non_array(second):
        if has_lazy_arrays():
            return materialize_and_apply(op, first, second)
        return apply_eagerly(op, first, second)
    if op.call_form is None:
        if op.is_in_place:
            return materialize_and_apply(op, first, second)
        return apply_matmul(op, first, second)
    cdef bint writes_in_place = op.is_in_place and not is_scalar(first)
    if writes_in_place and is_unmaterialized(first) and not (<LazyArray>first).node.dims.ndim:
        return record_or_apply(op, materialize_value(first), second)
    out = first if writes_in_place else None
    if writes_in_place and type(first) is LazyArray and not is_unmaterialized(first):
        return record_or_apply(op, materialize_value(first), second)
    if is_square(op, second) and is_numpy_array(first):
        result = record_op(SQUARE, first, None, None, out, None, True)
    else:
        result = record_op(op.call_form, first, second, None, out, None, True)
    return materialize_and_apply(op, first, second) if result is NotImplemented else result


cdef inline bint is_numpy_array(object value) noexcept:
    if is_unmaterialized(value):
        return (<LazyArray>value).adapter is None or is_selection(value)
    return type(value) is cnp.ndarray


cdef inline object apply_with_forwarding(Operator op, object first, object second):
    """Apply `op`, reading the value of a deferred store in place of its destination array."""
    if not has_deferred_stores():
        return record_or_apply(op, first, second)
    forwarded = forward_stored_value(first)
    result = record_or_apply(op, forwarded, forward_stored_value(second))
    return first if result is forwarded else result


cdef inline bint is_array(PyObject* value) noexcept:
    return type(<object>value) is cnp.ndarray or type(<object>value) is LazyArray


cdef inline bint is_square(Operator op, object exponent) except -1:
    """NumPy computes `x ** 2` with `np.square`."""
    return op.code == POWER and type(exponent) is int and exponent == 2


cdef inline object apply_binary(Operator op, PyObject** args):
    if op.call_form is not None and (is_array(args[0]) or is_array(args[1])):
        call_form = SQUARE if is_square(op, <object>args[1]) else op.call_form
        result = try_uniform_op(call_form, args, op.is_in_place)
        if result is not None:
            return result
    return apply_with_forwarding(op, <object>args[0], <object>args[1])


cdef object run_binary_hook(Operator op, PyObject** args, Py_ssize_t count):
    cdef PyObject* operands[2]
    if not (op.is_in_place and type(<object>args[0]) is AssignmentTarget):
        return apply_binary(op, args)
    cdef AssignmentTarget target = <AssignmentTarget>args[0]
    operands[0], operands[1] = <PyObject*>target.old_value, args[1]
    result = apply_binary(op, operands)
    if type(result) is not Store:
        return target.store(result)
    (<Store>result).assignment_target = target
    return result


cdef object run_unary_hook(Operator op, PyObject** args, Py_ssize_t count):
    result = try_uniform_op(op.call_form, args, False) if is_array(args[0]) else None
    if result is not None:
        return result
    value = forward_stored_value(<object>args[0]) if has_deferred_stores() else <object>args[0]
    if not is_scalar(value):
        result = record_op(op.call_form, value, None, None, None, None, True)
        if result is not NotImplemented:
            return result
    if has_unmaterialized_values() or type(value) is LazyArray:
        log_graph_break("operator {} runs eagerly", op.eager_function)
        value = materialize_value(value)
        if not is_side_effect_free(value) or needs_numpy_error_handling():
            flush("operator {} may have side effects", op.eager_function)
    return op.eager_function(value)


cdef CompiledFunctionRule MATMUL_RULE = get_function_rule(np.matmul)
cdef CallForm SQUARE = CallForm(OPERATIONS_BY_UFUNC[np.square], np.square, "ufunc")
OPERATOR_CODES = ["lt", "le", "eq", "ne", "gt", "ge", "add", "sub", "mul", "truediv", "pow"]
# Maps the name of an AST operator to its name in the `operator` module and its ufunc.
BINARY_OPERATORS = {
    "Add": ("add", np.add), "Sub": ("sub", np.subtract), "Mult": ("mul", np.multiply),
    "Div": ("truediv", np.divide), "FloorDiv": ("floordiv", np.floor_divide),
    "Mod": ("mod", np.remainder), "Pow": ("pow", np.power), "MatMult": ("matmul", np.matmul),
    "BitAnd": ("and", np.bitwise_and), "BitOr": ("or", np.bitwise_or),
    "BitXor": ("xor", np.bitwise_xor), "LShift": ("lshift", np.left_shift),
    "RShift": ("rshift", np.right_shift),
}
UNARY_AND_COMPARISON_OPERATORS = {
    "USub": ("neg", np.negative), "UAdd": ("pos", np.positive), "Invert": ("invert", np.invert),
    "Lt": ("lt", np.less), "LtE": ("le", np.less_equal), "Eq": ("eq", np.equal),
    "Gt": ("gt", np.greater), "GtE": ("ge", np.greater_equal), "NotEq": ("ne", np.not_equal),
}


def create_hook(str name, ufunc, bint is_in_place):
    cdef Operator op = Operator()
    op.eager_function = getattr(operator, f"__i{name}__" if is_in_place else f"__{name}__")
    op.is_in_place = is_in_place
    op.code = OPERATOR_CODES.index(name) if name in OPERATOR_CODES else OTHER
    if ufunc in OPERATIONS_BY_UFUNC:
        function = getattr(operator, f"__{name}__")
        op.call_form = CallForm(OPERATIONS_BY_UFUNC[ufunc], function, "operator")
    return create_builtin(<void*>run_unary_hook if ufunc.nin == 1 else <void*>run_binary_hook, op)


HOOKS = {
    key: create_hook(*entry, False)
    for key, entry in (BINARY_OPERATORS | UNARY_AND_COMPARISON_OPERATORS).items()
}
HOOKS |= {f"InPlace{key}": create_hook(*entry, True) for key, entry in BINARY_OPERATORS.items()}
