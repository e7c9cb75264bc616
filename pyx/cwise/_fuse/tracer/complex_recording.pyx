# cython: nonecheck=True
"""Records ops, casts and sums of complex values. `complex_pairs.pyx` defines part and pair.

Each `record` function returns NotImplemented if the call has to run eagerly.
"""
from libc.stdint cimport uint64_t

cimport numpy as cnp

from cwise._api.reduction_op cimport build_reduction_graph, cannot_raise_or_warn
from cwise._fuse.tracer.boolean_indexing cimport create_selection
from cwise._fuse.tracer.call_form cimport log_fallback
from cwise._fuse.tracer.complex_pairs cimport (
    create_lazy_complex, create_pair_node, get_min_complex_element_count, get_parts,
    get_selection_mask, is_complex_ndarray, is_lazy_complex,
)
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.evaluation cimport evaluate_or_invalidate
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, create_lazy_array_unregistered, get_min_deferred_element_count, is_unmaterialized,
)
from cwise._fuse.tracer.operands cimport (
    are_masks_equal, bind_traced_operand, get_input_node, is_selection,
)
from cwise._fuse.tracer.side_effects cimport is_number, is_numpy_scalar
from cwise._fuse.tracer.store_recording cimport create_complex_store
from cwise._ir.node cimport Node, create_typed_op_node, have_same_shape
from cwise._ir.operation cimport NO_TYPE
from cwise._ir.reductions cimport get_axis_mask
from cwise._ops.operand cimport Operand

from functools import cache

import numpy as np

from cwise._fuse.tracer.complex_formulas import FORMULAS, divide, may_run_in_numpy
from cwise._ir.operation import OPERATIONS

cnp.import_array()

cdef dict formulas = FORMULAS
cdef dict PYTHON_NUMBERS = {"bool": False, "int": 0, "float": 0.0, "complex": 0j}
# By arity, an op whose result has the shape and strides of any element-wise op on the same nodes.
cdef dict LAYOUT_OPERATIONS = {
    1: OPERATIONS["isnan"], 2: OPERATIONS["logical_or"], 3: OPERATIONS["where"]
}


cdef bint is_small_complex_op(str name, Py_ssize_t element_count) except -1:
    """Return whether NumPy runs the op `name` if its largest array has `element_count` elements."""
    return element_count < get_min_complex_element_count() and may_run_in_numpy(name)


cdef bint is_complex_operand(object value) except -1:
    if type(value) is cnp.ndarray:
        return cnp.PyArray_ISCOMPLEX(<cnp.ndarray>value)
    return is_lazy_complex(value) or type(value) is complex or (
        is_numpy_scalar(value) and isinstance(value, cnp.complexfloating)
    )


cdef object get_operand_dtype(object value):
    """Return the dtype of an operand, the type name of a Python number, or None if unsupported."""
    if is_number(value) or type(value) is complex:
        return type(value).__name__
    if is_lazy_complex(value):
        return (<LazyArray>value).adapter.dtype
    if is_unmaterialized(value):
        is_real = (<LazyArray>value).adapter is None or is_selection(value)
        dtype = (<LazyArray>value).node.dtype if is_real else None
    else:
        dtype = value.dtype if type(value) is cnp.ndarray or is_numpy_scalar(value) else None
    return dtype if dtype is not None and dtype.kind in "biufc" and dtype.isnative else None


@cache
def promote_dtypes(*dtypes) -> object:
    """Return the common dtype of results of `get_operand_dtype`, or None unless it has parts."""
    dtype = np.result_type(*[PYTHON_NUMBERS[x] if type(x) is str else x for x in dtypes])
    return dtype if dtype.char in "FD" else None


cdef Py_ssize_t get_max_array_size(tuple values) except -2:
    """Return the size of the largest operand with axes, or -1 if all are scalars."""
    cdef Py_ssize_t size = -1
    for value in values:
        if type(value) is cnp.ndarray and cnp.PyArray_NDIM(<cnp.ndarray>value):
            size = max(size, cnp.PyArray_SIZE(<cnp.ndarray>value))
        elif is_unmaterialized(value) and (<LazyArray>value).node.dims.ndim:
            size = max(size, (<LazyArray>value).node.dims.size)
    return size


cdef bint are_selected_by(tuple values, Node mask) except -1:
    """Return whether each of `values` is a scalar, or a selection with a mask equal to `mask`."""
    cdef Node other_mask
    for value in values:
        other_mask = get_selection_mask(value)
        if other_mask is not None:
            if not are_masks_equal(mask, other_mask):
                return False
        elif type(value) is LazyArray or type(value) is cnp.ndarray:
            return False
    return True


cdef Node create_layout_node(tuple values, list operands):
    """Return a node with the shape and strides of an op's result, or raise ValueError."""
    cdef list nodes = [
        (<LazyArray>value).node if type(value) is LazyArray
        else operand[0] if type(operand) is tuple else operand
        for value, operand in zip(values, operands)
    ]
    return create_typed_op_node(LAYOUT_OPERATIONS[len(nodes)], nodes, NO_TYPE)


cdef list convert_operands(tuple values, bint has_condition, Node mask):
    """Return the node of the condition, if any, and the parts of the other `values`; or None."""
    cdef Operand condition
    cdef list dtypes = [get_operand_dtype(value) for value in values[has_condition:]]
    dtype = None if any([x is None for x in dtypes]) else promote_dtypes(*dtypes)
    if dtype is None:
        return None
    cdef list operands = [get_parts(value, dtype) for value in values[has_condition:]]
    if not has_condition:
        return operands
    if not bind_traced_operand(values[0], &condition, mask):
        return None
    return [get_input_node(values[0], &condition, None), *operands]


cdef LazyArray create_lazy_result(object result, Node layout, Node mask):
    """Return a lazy array for `result`, the parts or the node that a formula has returned."""
    if type(result) is tuple:
        return create_lazy_complex(create_pair_node(result, layout, mask))
    if mask is not None:
        return create_selection(result, mask)
    (<Node>result).strides = layout.strides
    return create_lazy_array_unregistered(result, None)


cdef object store_result(tuple parts, Node layout, Node mask, object out):
    """Write `parts` to `out`. Return `out` if it is lazy, and else the Store."""
    if not is_lazy_complex(out):
        return create_complex_store(parts, out, out, None) if mask is None else NotImplemented
    cdef LazyArray target = out
    if not (have_same_shape(target.node, layout) and get_selection_mask(out) is mask):
        return NotImplemented
    target.set_node(create_pair_node(get_parts(parts, target.adapter.dtype), target.node, mask))
    return out


cdef object record_complex_op(CallForm call_form, tuple values, out):
    """Record an op on the resolved `values`. Return a lazy array, the result or a Store."""
    name = call_form.operation.name
    if name == "pow" and call_form.is_operator and type(values[1]) is int and values[1] == 2:
        name, values = "square", values[:1]  # as NumPy's operator does
    if name not in formulas or call_form.is_cwise_op or call_form.library:
        return log_fallback(call_form, "no matching kernel for", values)
    cdef Py_ssize_t size = get_max_array_size(values)
    cdef bint has_lazy_complex = False
    cdef Node mask = None, layout
    for value in values:
        has_lazy_complex |= is_lazy_complex(value)
        mask = get_selection_mask(value) if mask is None else mask
    if size <= 0 or (not has_lazy_complex and is_small_complex_op(name, size)):
        return NotImplemented
    if (mask is not None and not are_selected_by(values, mask)) or needs_numpy_error_handling():
        return NotImplemented
    try:
        operands = convert_operands(values, name == "where", mask)
        layout = None if operands is None else create_layout_node(values, operands)
    except (TypeError, ValueError, OverflowError):  # the eager call raises NumPy's error
        return NotImplemented
    if layout is None or not layout.dims.size:
        return log_fallback(call_form, "no matching kernel for", values)
    result = formulas[name](*operands)
    if out is not None:
        return store_result(result, layout, mask, out) if type(result) is tuple else NotImplemented
    cdef LazyArray lazy_array = create_lazy_result(result, layout, mask)
    if has_lazy_complex or layout.dims.size >= get_min_deferred_element_count():
        return lazy_array
    evaluate_or_invalidate([lazy_array], None)  # so that NumPy runs the ops on this small result
    return lazy_array.value


cdef object record_complex_cast(CallForm call_form, value, dtype, bint always_copies):
    """Record a cast of the lazy complex array `value` to a complex dtype."""
    cdef Node pair = (<LazyArray>value).node
    source = (<LazyArray>value).adapter.dtype
    if dtype is None and not (call_form.is_method or call_form.function is np.astype):
        dtype = source
    if not (type(dtype) in (type, str) or isinstance(dtype, cnp.dtype)) or not pair.dims.ndim:
        return NotImplemented
    try:
        dtype = np.dtype(dtype)
    except TypeError:
        return NotImplemented
    if dtype.char not in "FD" or not dtype.isnative or dtype.metadata is not None:
        return NotImplemented
    if dtype == source and not always_copies:
        return value
    if needs_numpy_error_handling():
        return NotImplemented
    parts = get_parts(value, dtype)
    return create_lazy_complex(create_pair_node(parts, pair, get_selection_mask(value)))


cdef object record_complex_reduction(str name, const ReductionArguments* call):
    """Record the reduction `name` of a complex array, if it is a sum or a mean."""
    array = <object>call.array
    if name not in ("sum", "mean") or <object>call.dtype is not None:
        return NotImplemented
    if not (is_complex_ndarray(array) or is_lazy_complex(array)):
        return NotImplemented
    # The size alone selects the order of the additions, so that a graph break does not change it.
    if is_small_complex_op(name, get_max_array_size((array,))):
        return NotImplemented
    if get_selection_mask(array) is not None:
        return NotImplemented
    dtype = get_operand_dtype(array)
    parts = get_parts(array, dtype)
    cdef Node real = parts[0]
    cdef uint64_t axes = get_axis_mask(<object>call.axis, real.dims.ndim)
    if not cannot_raise_or_warn(real, axes, call):
        return NotImplemented
    parts = tuple([build_reduction_graph("sum", x, axes, call) for x in parts])
    if name == "mean":
        parts = divide(parts, get_parts(real.dims.size // (<Node>parts[0]).dims.size, dtype))
    return create_lazy_complex(create_pair_node(parts, None, None))
