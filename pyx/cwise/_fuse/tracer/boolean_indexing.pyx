# cython: nonecheck=True
"""Records or executes `array[mask]` and `array[mask] = value` for a boolean mask."""
cimport numpy as cnp

from cwise._cpu.runtime.mask_indexing cimport compress_by_mask, scatter_by_mask
from cwise._fuse.tracer.complex_pairs cimport (
    create_lazy_complex, create_pair_node, get_min_complex_element_count, get_parts,
    get_selection_mask, is_complex_ndarray, is_lazy_complex,
)
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.hazards cimport is_cheap_to_recompute
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, create_lazy_array_unregistered, get_min_deferred_element_count, is_unmaterialized,
    register_node,
)
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.operands cimport (
    are_masks_equal, bind_native_array, bind_writable_array, get_input_node, is_selection,
)
from cwise._fuse.tracer.side_effects cimport is_scalar
from cwise._fuse.tracer.store_recording cimport (
    create_complex_store, create_store, replace_lazy_node,
)
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits
from cwise._ir.buffer_ownership cimport has_external_buffer
from cwise._ir.node cimport (
    create_compress_node, create_leaf, create_typed_op_node, have_same_shape,
)
from cwise._ir.operation cimport NO_TYPE, Operation
from cwise._ops.operand cimport BOOL, Operand, get_itemsize

import numpy as np

from cwise._fuse.tracer.external_arrays import SELECTION_ADAPTER
from cwise._fuse.tracer.numpy_semantics import cast_matches_numpy
from cwise._ir.operation import OPERATIONS

cnp.import_array()

cdef enum:
    # NumPy indexes with masks of fewer than (fusion threshold / MASK_THRESHOLD_DIVISOR) elements.
    MASK_THRESHOLD_DIVISOR = 4

# Costs measured on a Zen 5.
cdef float SCAN_NS = 0.05  # per element of the mask
cdef float GATHER_NS = 2  # per selected element
cdef float BYTE_NS = 0.01  # per byte of the result
cdef Operation ASTYPE = OPERATIONS["astype"], WHERE = OPERATIONS["where"]
cdef object SINGLE_TRUE_MASK = np.ones(1, bool)


cdef Node get_large_array_node(object value):
    """Return the node of a real-valued array above the fusion threshold, or None.

    An ndarray must have native byte order and no external buffer.
    """
    cdef Operand operand
    cdef Py_ssize_t min_size = max(get_min_deferred_element_count() - 1, 1)
    if not is_unmaterialized(value):
        value = materialize_value(value)
        if type(value) is not cnp.ndarray or cnp.PyArray_SIZE(<cnp.ndarray>value) < min_size:
            return None
        if not cnp.PyArray_ISNUMBER(<cnp.ndarray>value) or has_external_buffer(value):
            return None
    if not bind_native_array(value, &operand):
        return None
    cdef Node node = get_input_node(value, &operand, None)
    return node if node.dims.ndim and node.dims.size >= min_size else None


cdef Node get_mask_node(object value):
    """Return the node of a boolean mask, or None. It stays lazy if it is cheap to recompute."""
    cdef Node node = get_large_array_node(value)
    if node is None or node.type_code != BOOL:
        return None
    if node.depends_on_reduction or node.has_external_buffer or not is_cheap_to_recompute(node):
        return get_large_array_node(materialize_value(value))
    return node


cdef bint has_mask_shape(Node mask, Node array) noexcept:
    return array is not None and have_same_shape(mask, array)


cdef bint is_gather_cheaper(object mask, Node root) except -1:
    """Return whether gathering the selected elements costs less than computing all of `root`."""
    # Eager code gathers from each input of `root` and scatters to the target: `array_count` arrays.
    cdef double size = root.dims.size, array_count = 1 + max(root.load_count / size, 1)
    cdef double cost_per_array_ns = root.cost_ns_per_element / array_count
    cdef int itemsize = get_itemsize(root.type_code)
    cdef double saved_ns = size * (cost_per_array_ns + itemsize * BYTE_NS - SCAN_NS)
    if saved_ns <= 0:
        return False
    return np.count_nonzero(materialize_value(mask)) * (GATHER_NS + cost_per_array_ns) < saved_ns


cdef object create_selection(Node source, Node mask):
    return create_lazy_array_unregistered(create_compress_node(source, mask), SELECTION_ADAPTER)


cdef bint is_selectable_complex_array(object array, Node mask) except -1:
    return (
        mask is not None and is_complex_ndarray(array) and array.shape == mask.shape
        and mask.dims.size >= get_min_complex_element_count() and not has_external_buffer(array)
    )


cdef object store_complex_selection(object value, object array, object mask):
    """Return the Store for `array[mask] = value` with a complex `array`, or NotImplemented."""
    cdef Node mask_node = get_mask_node(mask), value_mask
    if not is_selectable_complex_array(array, mask_node):
        return NotImplemented
    if type(value) is not LazyArray:
        converted = np.empty(1, array.dtype)
        converted[SINGLE_TRUE_MASK] = value  # raises and warns as the eager assignment would
        return create_complex_store(get_parts(converted[0], array.dtype), array, None, mask_node)
    value_mask = get_selection_mask(value)
    if value_mask is None or not are_masks_equal(value_mask, mask_node):
        return NotImplemented
    parts = get_parts(value, array.dtype)
    if not mask_node.arity and is_gather_cheaper(mask_node.value, parts[0]):
        return NotImplemented
    return create_complex_store(parts, array, None, mask_node)


cdef object create_lazy_selection(object array, object mask):
    """Return a lazy array for `array[mask]`, or None."""
    enforce_trace_limits()
    cdef Node mask_node = get_mask_node(mask), node
    if mask_node is not None and (is_lazy_complex(array) or not is_unmaterialized(array)):
        array = materialize_value(array)
    if is_selectable_complex_array(array, mask_node):
        return create_lazy_complex(create_pair_node(get_parts(array, array.dtype), None, mask_node))
    if mask_node is None or not has_mask_shape(mask_node, get_large_array_node(array)):
        return None
    node = get_large_array_node(materialize_value(array))
    return None if node is None else create_selection(register_node(node), mask_node)


cdef object store_selection(object value, object array, object mask):
    """Record `array[mask] = value`. Return NotImplemented if it must run eagerly.

    Otherwise return the Store, or None if `array` is lazy, in which case its node is replaced.
    """
    cdef Operand operand
    cdef Node mask_node, target, root
    if get_selection_mask(value) is None and not (is_scalar(value) or type(value) is complex):
        return NotImplemented
    if needs_numpy_error_handling():
        return NotImplemented
    enforce_trace_limits()
    if is_complex_ndarray(array):
        return store_complex_selection(value, array, mask)
    mask_node = get_mask_node(mask)
    target = None if mask_node is None else get_large_array_node(array)
    if not has_mask_shape(mask_node, target):
        return NotImplemented
    if type(value) is LazyArray:
        if not (is_selection(value) and are_masks_equal(value.node.second, mask_node)):
            return NotImplemented
        root = (<LazyArray>value).node.first
        # Counting the selected elements would materialize a lazy mask (one with nonzero arity).
        if not (is_cheap_to_recompute(root) and mask_node.arity) and is_gather_cheaper(mask, root):
            return NotImplemented
        if root.type_code != target.type_code:
            if not cast_matches_numpy(root.dtype, target.dtype):
                return NotImplemented
            root = register_node(create_typed_op_node(ASTYPE, [root], target.type_code))
    elif is_unmaterialized(array) or bind_writable_array(materialize_value(array), &operand):
        converted = np.empty(1, target.dtype)
        converted[SINGLE_TRUE_MASK] = value  # raises and warns as the eager assignment would
        root = create_leaf(converted[0])
    else:
        return NotImplemented
    if is_unmaterialized(array):
        root = create_typed_op_node(WHERE, [mask_node, root, (<LazyArray>array).node], NO_TYPE)
        replace_lazy_node(array, root, None)
        return None
    if not bind_writable_array(materialize_value(array), &operand):
        return NotImplemented
    return create_store(root, create_leaf(materialize_value(array)), None, mask_node)


cdef tuple parse_mask_key(object array, object key):
    """Return `(view, mask)` for a key such as `[mask]` or `[mask, 0]`, or None."""
    cdef bint has_indices = type(key) is tuple and len(<tuple>key) > 1
    mask = (<tuple>key)[0] if has_indices else key
    if type(mask) is not cnp.ndarray or type(array) is not cnp.ndarray:
        return None
    cdef Py_ssize_t min_size = get_min_deferred_element_count() // MASK_THRESHOLD_DIVISOR
    if cnp.PyArray_SIZE(<cnp.ndarray>mask) < min_size:
        return None
    if not cnp.PyArray_ISBOOL(<cnp.ndarray>mask):
        return None
    if not has_indices:
        return array, mask
    indices = (<tuple>key)[1:]
    if mask.ndim + len(indices) != array.ndim:
        return None
    for index, length in zip(indices, array.shape[mask.ndim:]):
        if type(index) is not int or not -length <= index < length:
            return None
    return array[(..., *indices)], mask


cdef object read_by_mask(object array, object key):
    """Return `array[key]` for a boolean mask, or None if NumPy has to do the indexing."""
    cdef tuple parsed = parse_mask_key(array, key)
    return None if parsed is None else compress_by_mask(parsed[0], parsed[1])


cdef bint write_by_mask(object value, object array, object key) except -1:
    """Execute `array[key] = value`, or return False if NumPy has to do the assignment.

    The caller must first materialize every lazy array that reads `array`.
    """
    cdef Operand operand
    cdef tuple parsed = parse_mask_key(array, key) if type(value) is cnp.ndarray else None
    if parsed is None or not bind_writable_array(array, &operand) or has_external_buffer(array):
        return False
    return scatter_by_mask(parsed[0], parsed[1], value)
