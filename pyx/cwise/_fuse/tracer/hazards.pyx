# cython: nonecheck=True
"""Finds the lazy arrays that read an array before it is overwritten (write-after-read hazards).

A selection is a lazy `array[mask]`. A handle is a lazy array that refers to a node.
"""
from cwise._compiler.hazards cimport mark_readers
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, TraceState, create_lazy_array_unregistered, get_trace_state, list_live_arrays,
)
from cwise._ir.node cimport COMPRESS
from cwise._ops.operand cimport get_itemsize

import numpy as np

from cwise._ir.instruction_builder import BYTE_COST

cdef enum:
    MAX_TRACE_WRITE_COUNT = 16  # each write traverses the graph; later writes flush everything
    MAX_DENSE_SELECTION_BYTES = 8 << 20

cdef float MAX_RECOMPUTE_NS = 200 * BYTE_COST  # per element; 0.3 ns with AVX-512


cdef bint is_cheap_to_recompute(Node node) noexcept:
    """Return whether computing every element costs less than storing a mask and gathering."""
    return node.cost_ns_per_element <= MAX_RECOMPUTE_NS


cdef bint fits_dense_memory_limit(Node node, Node mask) except -1:
    """Return whether computing all elements of `node` needs little more memory than eager code."""
    if node is mask or node.dims.size * get_itemsize(node.type_code) <= MAX_DENSE_SELECTION_BYTES:
        return True
    return not mask.arity and 2 * np.count_nonzero(mask.value) >= mask.dims.size


cdef list find_selection_dependents(LazyArray lazy_array, list nodes_with_handles):
    """Return what to materialize before a write, for the selection `lazy_array`.

    A cheap node is computed for all elements, so that the selection stays lazy and can be stored
    without a gather. Such a node gets a new lazy array, and is added to `nodes_with_handles`.
    """
    cdef Node node, mask = lazy_array.node.second
    cdef list dependents = []
    for node in (lazy_array.node.first, mask):
        if not node.has_hazard:
            continue
        if not (node.arity and is_cheap_to_recompute(node) and fits_dense_memory_limit(node, mask)):
            return [lazy_array]
        if node not in nodes_with_handles:
            nodes_with_handles.append(node)
            dependents.append(create_lazy_array_unregistered(node, None))
    return dependents


cdef list find_dependent_values(list targets, list stored_nodes):
    """Return the lazy arrays to materialize before the ndarrays `targets` are written.

    The write turns `stored_nodes`, which may be None, into leaves, so their consumers stay lazy.
    """
    cdef list lazy_arrays = list_live_arrays()
    cdef TraceState* state = get_trace_state()
    cdef LazyArray lazy_array
    state.write_count += 1
    if not lazy_arrays or state.write_count > MAX_TRACE_WRITE_COUNT:
        return lazy_arrays
    mark_readers([lazy_array.node for lazy_array in lazy_arrays], targets, stored_nodes)
    cdef list dependents = [], nodes_with_handles = None
    for lazy_array in lazy_arrays:
        if lazy_array.node.kind == COMPRESS:
            if nodes_with_handles is None:
                nodes_with_handles = [x.node for x in lazy_arrays if x.adapter is None]
            dependents += find_selection_dependents(lazy_array, nodes_with_handles)
        elif lazy_array.node.has_hazard and lazy_array.node.arity:
            dependents.append(lazy_array)
    return dependents
