cimport numpy as cnp

from cwise._fuse.tracer.lazy_array cimport LazyArray, is_unmaterialized
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.side_effects cimport is_number, is_numpy_scalar
from cwise._ir.buffer_ownership cimport create_bound_host_leaf
from cwise._ir.node cimport COMPRESS, Node, Shape, create_leaf, describe_node
from cwise._ops.operand cimport Operand, bind_operand


cdef object resolve_wrapped_operand(object value)
cdef bint is_long_long(object dtype, int type_index) except -1
cdef bint are_masks_equal(Node mask, Node other) except -1
cdef Py_ssize_t compute_broadcast_size(
    const Operand* operands, int count, const Operand* out
) noexcept
cdef bint bind_native_array(object value, Operand* operand) except -1
cdef bint bind_writable_array(object out, Operand* operand) except -1


cdef inline object resolve_operand(object value):
    """Return an unmaterialized lazy array for `value` if there is one, else its eager value."""
    if type(value) is cnp.ndarray or value is None or is_unmaterialized(value) or is_number(value):
        return value
    return resolve_wrapped_operand(value)


cdef inline bint is_selection(object value) noexcept:
    """Return whether `value` is an unmaterialized `array[mask]`, or an op on one."""
    return is_unmaterialized(value) and (<LazyArray>value).node.kind == COMPRESS


cdef inline bint bind_traced_operand(
    object value, Operand* operand, Node selection_mask
) except -1:
    """Bind an ndarray, a lazy ndarray or a scalar to `operand`. Return False for anything else.

    Unless `selection_mask` is None, every array must be a selection with an equal mask.
    """
    if is_unmaterialized(value):
        describe_node((<LazyArray>value).node, operand)
        operand.array = NULL
        if selection_mask is None:
            return (<LazyArray>value).adapter is None
        return is_selection(value) and are_masks_equal(
            selection_mask, (<LazyArray>value).node.second
        )
    return (
        type(value) is cnp.ndarray or is_number(value) or value is None or is_numpy_scalar(value)
    ) and bind_operand(value, operand) and (selection_mask is None or not operand.ndim)


cdef inline Node get_input_node(object value, const Operand* operand, Shape shape_hint):
    """Return the node of a lazy array, or a new leaf for a value that is bound to `operand`.

    For a selection, it is the node of all elements, including those that the mask excludes.
    """
    if is_selection(value):
        return (<LazyArray>value).node.first
    if is_unmaterialized(value):
        return (<LazyArray>value).node
    if type(value) is LazyArray:  # a finalizer has materialized it since it was bound
        return create_leaf(materialize_value(value))
    if operand.array == NULL and type(value) is cnp.ndarray:
        value = value[()]  # copy a 0-d array, which may be written before the op is evaluated
    return create_bound_host_leaf(value, operand, shape_hint)
