"""Passes a subscript with index arrays to its decomposition, if NumPy would be slower.

Any other subscript returns after a few type tests. The caller first commits the deferred stores.
"""
from cpython.slice cimport PySlice_Check

cimport numpy as cnp

from cwise._fuse.rules.decomposition_builder cimport DecompositionBuilder, get_min_decomposed_size
from cwise._fuse.tracer.lazy_array cimport LazyArray, is_unmaterialized, log_graph_break
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.views cimport get_lazy_layout

import numpy as np

from cwise._fuse.rules import array_keys, gathers, scatters

cnp.import_array()

cdef enum:
    MAX_INDEX_NDIM = 8
    MIN_COST_MULTIPLIER = 3  # times the minimum size of a decomposition

# NumPy's time, relative to its time for one element of `vector[indices]`.
cdef double EXTRA_INDEX_COST = 3, ROW_COST = 12, ROW_ELEMENT_COST = 0.3
cdef double LAZY_INDEX_COST = 1  # to store a lazy index and load it again

# These decompositions create nodes directly, so the builder needs no callee resolver.
cdef DecompositionBuilder builder = DecompositionBuilder(None)


cdef cnp.ndarray get_array_layout(object value):
    """Return an array with the shape and dtype of an ndarray or a lazy one, and otherwise None."""
    if type(value) is LazyArray:
        layout = get_lazy_layout(value)
        if layout is None and (<LazyArray>value).node is None and (<LazyArray>value).items is None:
            layout = materialize_value(value)  # it is materialized, or is a view of such an array
        value = layout
    return value if type(value) is cnp.ndarray else None


cdef inline bint may_be_index_array(object value) noexcept:
    return type(value) is cnp.ndarray or type(value) is LazyArray or type(value) is list


cdef tuple get_array_key(object key):
    """Return the components of `key` if one of them may be an index array, and otherwise None."""
    if type(key) is LazyArray and (<LazyArray>key).items is not None:
        return None if (<LazyArray>key).is_list else (<LazyArray>key).items
    if type(key) is not tuple:
        return (key,) if may_be_index_array(key) else None
    for component in <tuple>key:
        if may_be_index_array(component):
            return key
    return None


cdef double get_min_cost() noexcept:
    return max(MIN_COST_MULTIPLIER * get_min_decomposed_size(), 1)


cdef double estimate_mask_cost(cnp.ndarray array, tuple key, cnp.ndarray layout) except -1:
    """Like `estimate_cost`, for a key whose first component is a mask that has `layout`."""
    # A mask of single elements is a selection, which `tracer/boolean_indexing` handles.
    if layout.ndim + sum([type(x) is int for x in key]) >= array.ndim:
        return 0
    cdef double mask_size = max(cnp.PyArray_SIZE(layout), 1)
    cdef double row_cost = ROW_COST + ROW_ELEMENT_COST * cnp.PyArray_SIZE(array) / mask_size
    if row_cost * mask_size < get_min_cost():
        return 0
    if type(key[0]) is LazyArray:
        log_graph_break("array is used as an index", None)
    return row_cost * np.count_nonzero(materialize_value(key[0]))


cdef double estimate_cost(cnp.ndarray array, tuple key) except -1:
    """Return the cost of `array[key]` in NumPy, or 0 if `key` is unsupported."""
    cdef cnp.npy_intp index_lengths[MAX_INDEX_NDIM]  # the broadcast shape, reversed
    cdef int axis = 0, index_ndim = 0, i
    cdef Py_ssize_t position
    cdef double row_size = 1, cost = 1 - EXTRA_INDEX_COST
    cdef cnp.ndarray index
    for position, component in enumerate(key):
        if component is None:
            continue
        if component is ...:
            for _ in range(array.ndim - axis - sum([x is not None for x in key[position + 1:]])):
                row_size *= array.shape[axis]
                axis += 1
            continue
        index = get_array_layout(component)
        if axis >= array.ndim or (index is not None and index.ndim > MAX_INDEX_NDIM):
            return 0
        if index is not None and cnp.PyArray_ISBOOL(index):
            return 0 if position else estimate_mask_cost(array, key, index)
        if index is not None:
            for i in range(index.ndim):
                if i >= index_ndim or index_lengths[i] == 1:
                    index_lengths[i] = index.shape[index.ndim - 1 - i]
            index_ndim = max(index_ndim, index.ndim)
            cost += EXTRA_INDEX_COST + LAZY_INDEX_COST * is_unmaterialized(component)
        elif type(component) is list:
            if not index_ndim or index_lengths[0] == 1:
                index_lengths[0], index_ndim = len(<list>component), max(index_ndim, 1)
            cost += EXTRA_INDEX_COST
        elif PySlice_Check(component):
            if component.start is component.stop is component.step is None:
                row_size *= array.shape[axis]
            elif array_keys.is_basic_component(component) and component.step != 0:
                row_size *= len(range(array.shape[axis])[component])
            else:
                return 0
        axis += 1
    for i in range(axis, array.ndim):
        row_size *= array.shape[i]
    if row_size > 1:
        cost += ROW_COST + ROW_ELEMENT_COST * row_size
    for i in range(index_ndim):
        cost *= index_lengths[i]
    return cost if index_ndim else 0


cdef tuple get_large_array_key(object owner, object key):
    if type(owner) is not cnp.ndarray and type(owner) is not LazyArray:
        return None
    cdef tuple components = get_array_key(key)
    cdef cnp.ndarray layout = None if components is None else get_array_layout(owner)
    if layout is None or estimate_cost(layout, components) < get_min_cost():
        return None
    return components


cdef object try_gather(object owner, object key, bint is_operand):
    """Return `owner[key]`, which may be lazy, or None if the caller has to index `owner`."""
    cdef tuple components = get_large_array_key(owner, key)
    if components is None:
        return None
    result = gathers.gather(builder, owner, components, is_operand)
    return None if result is NotImplemented else result


cdef bint try_scatter(object value, object owner, object key) except -1:
    """Execute `owner[key] = value`, or return False with nothing written."""
    cdef tuple components = get_large_array_key(owner, key)
    return components is not None and (
        scatters.scatter(None, builder, owner, components, value) is not NotImplemented
    )
