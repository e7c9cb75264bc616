# cython: nonecheck=True
"""Executes stores and deferred stores, after the lazy arrays that read their destinations.

A store is a write into an existing array. `deferred_stores.pyx` decides which stores are deferred.
"""
from cpython.ref cimport Py_XDECREF

from cwise._fuse.tracer.evaluation cimport evaluate_or_invalidate, evaluate_together
from cwise._fuse.tracer.hazards cimport find_dependent_values
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, TraceState, create_lazy_array_unregistered, get_trace_state, has_deferred_stores,
    has_unmaterialized_values, list_live_arrays, log_graph_break,
)
from cwise._ir.buffer_ownership cimport has_external_buffer
from cwise._ir.node cimport Node, create_store_node, have_same_shape

cnp.import_array()


cdef int flush_readers(cnp.ndarray target) except -1:
    """Materialize the lazy arrays that read `target`. Call it before writing to `target`."""
    commit_deferred_stores()
    cdef list readers = find_dependent_values([target], None)
    if readers:
        log_graph_break("write to an array", None)
        evaluate_or_invalidate(readers, None)
    return 0


cdef bint can_share_fusion_group(list lazy_arrays, Node out) noexcept:
    cdef LazyArray lazy_array
    for lazy_array in lazy_arrays:
        if lazy_array.adapter is not None or not have_same_shape(lazy_array.node, out):
            return False
    return True


cdef int execute_after_readers(Store store, list stored_nodes) except -1:
    """Execute `store`, and first materialize the lazy arrays that read its destinations.

    `stored_nodes` are the roots that come from deferred stores, or None.
    """
    cdef Node node, first_store = store.nodes[0]
    cdef list destinations = [node.second.value for node in store.nodes]
    if store.adapter is not None:
        readers = list_live_arrays()
    elif has_unmaterialized_values():
        readers = find_dependent_values(destinations, stored_nodes)
    else:
        readers = []
    log_graph_break("write to an array", None)
    if readers and (
        first_store.third is not None or any([has_external_buffer(x) for x in destinations])
        or (stored_nodes is not None and not can_share_fusion_group(readers, first_store))
    ):
        evaluate_or_invalidate(readers, None)
        readers = []
    return evaluate_or_invalidate(readers, store)


cdef Store merge_deferred_stores(list deferred):
    cdef LazyArray lazy_array
    cdef Store store = Store.__new__(Store)
    store.name = "fuse"
    store.nodes = [
        create_store_node(lazy_array.node, lazy_array.destination) for lazy_array in deferred
    ]
    return store


cdef int commit_deferred_stores_with(Store final_store) except -1:
    """Execute the deferred stores and `final_store`, which may be None, in one pass over memory."""
    cdef TraceState* state = get_trace_state()
    cdef list deferred = <list>state.deferred_stores
    cdef Store store = merge_deferred_stores(deferred)
    cdef LazyArray lazy_array
    Py_XDECREF(state.deferred_stores)
    state.deferred_stores = NULL
    stored_nodes = [lazy_array.node for lazy_array in deferred]
    if final_store is not None:
        store.name, store.nodes = final_store.name, store.nodes + final_store.nodes
    try:
        execute_after_readers(store, stored_nodes)
    except BaseException:
        # The failure comes after the deferred stores in program order, so they must take effect.
        if not (<Node>store.nodes[0]).second.is_written:
            evaluate_together([], merge_deferred_stores(deferred))
        raise
    finally:
        for lazy_array in deferred:
            lazy_array.node.set_materialized_value(lazy_array.destination.value)
            lazy_array.set_value(lazy_array.destination.value)
    return 0


cpdef int commit_deferred_stores() except -1:
    """Execute this thread's deferred stores, if there are any."""
    return commit_deferred_stores_with(None) if has_deferred_stores() else 0


cpdef object execute_store(Store store):
    """Execute the deferred stores and then `store`, and return `store.result`."""
    if has_deferred_stores():
        destination = (<LazyArray>(<list>get_trace_state().deferred_stores)[0]).destination
        if have_same_shape(store.nodes[0], destination):
            commit_deferred_stores_with(store)
            return store.result
        # The roots may read what the commit overwrites; as lazy arrays, they are computed first.
        handles = [
            create_lazy_array_unregistered(operand, None)
            for node in store.nodes for operand in (node.first, node.third) if operand is not None
        ]
        commit_deferred_stores()
        del handles
    execute_after_readers(store, None)
    return store.result
