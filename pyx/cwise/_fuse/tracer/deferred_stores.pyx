# cython: nonecheck=True
"""Defers consecutive stores, so that they execute in one pass over memory.

A store stays deferred only within a group of statements that `rewriter/store_groups.py` finds.
Every hook (a call that the rewriter inserts) in such a statement calls this module first, which
executes the stores unless the hook's operands are known not to alias their destinations.
"""
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF
from cpython.slice cimport PySlice_Check

cimport numpy as cnp

from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, TraceState, get_trace_state, has_deferred_stores, is_unmaterialized,
    list_live_arrays,
)
from cwise._fuse.tracer.side_effects cimport is_scalar
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores
from cwise._ir.buffer_ownership cimport has_external_buffer
from cwise._ir.layout cimport may_overlap
from cwise._ir.node cimport Node, have_same_shape
from cwise._ops.operand cimport Operand, bind_array, bind_operand, get_dtype

cnp.import_array()

cdef enum:
    MAX_DEFERRED_STORE_COUNT = 8


cdef inline list get_deferred_stores():
    return <list>get_trace_state().deferred_stores if has_deferred_stores() else []


cdef bint can_defer_store(Store store) except -1:
    """Return whether the stored node can substitute for the destination array in later ops."""
    cdef Node store_node = store.nodes[0], root = store_node.first, destination = store_node.second
    cdef LazyArray lazy_array
    if store.adapter is not None or store_node.third is not None or len(store.nodes) > 1:
        return False
    if len(get_deferred_stores()) >= MAX_DEFERRED_STORE_COUNT:
        return False
    if root.handle_count or root.has_external_buffer or root.depends_on_reduction or not root.arity:
        return False
    if root.type_code != destination.type_code or root.strides is not None:
        return False
    array = <cnp.ndarray>destination.value
    if (
        <object>cnp.PyArray_DESCR(array) is not get_dtype(root.type_code)
        or has_external_buffer(array)
    ):
        return False
    if not (cnp.PyArray_IS_C_CONTIGUOUS(array) and have_same_shape(root, destination)):
        return False
    for lazy_array in get_deferred_stores():
        if not have_same_shape(lazy_array.destination, destination):
            return False
    for lazy_array in list_live_arrays():
        if lazy_array.adapter is not None:
            return False
    return True


cdef bint try_defer_store(Store store) except -1:
    """Defer `store`, or return False if the caller has to execute it now."""
    if not can_defer_store(store):
        return False
    cdef TraceState* state = get_trace_state()
    cdef LazyArray lazy_array = LazyArray.__new__(LazyArray)
    lazy_array.set_node(store.nodes[0].first)
    lazy_array.destination = store.nodes[0].second
    # A self-link makes `is_unmaterialized` true without adding it to the live list.
    lazy_array.link.next = lazy_array.link.previous = &lazy_array.link
    if not state.deferred_stores:
        stores = []
        Py_INCREF(stores)
        state.deferred_stores = <PyObject*>stores
    (<list>state.deferred_stores).append(lazy_array)
    return True


cdef bint is_disjoint(object value) except -1:
    """Return whether `value` is a real ndarray that overlaps no deferred store's destination."""
    cdef Operand source, destination
    cdef LazyArray lazy_array
    if (
        type(value) is not cnp.ndarray or not bind_array(value, &source)
        or has_external_buffer(value)
    ):
        return False
    for lazy_array in get_deferred_stores():
        bind_array(lazy_array.destination.value, &destination)
        if may_overlap(&destination, &source):
            return False
    return True


cdef inline object get_existing_value(object value):
    return (<LazyArray>value).value if type(value) is LazyArray else value


cdef object forward_stored_value(object value):
    """Return the lazy array of the deferred store whose destination is `value`, or else `value`.

    The stores are committed if the operand `value` may alias a destination in any other way.
    """
    cdef Operand operand
    cdef LazyArray lazy_array
    if is_unmaterialized(value):
        lazy_array = value
        if lazy_array.adapter is not None or lazy_array.node.has_external_buffer:
            commit_deferred_stores()
        return value
    existing = get_existing_value(value)
    for lazy_array in get_deferred_stores():
        if lazy_array.destination.value is existing:
            return lazy_array
    if value is None or (is_scalar(existing) and bind_operand(existing, &operand)):
        return value
    if not is_disjoint(existing):
        commit_deferred_stores()
    return value


cdef bint is_basic_key(object key) except -1:
    if PySlice_Check(key):
        return is_basic_key(key.start) and is_basic_key(key.stop) and is_basic_key(key.step)
    return type(key) is str or type(key) is int or key is None or key is ...


cdef int commit_stores_before_subscript(object owner, object key) except -1:
    """Commit the deferred stores if reading or writing `owner[key]` may access a destination."""
    owner = get_existing_value(owner)
    is_container = type(owner) is dict or type(owner) is list or type(owner) is tuple
    if not (is_basic_key(key) and (is_container or is_disjoint(owner))):
        commit_deferred_stores()
    return 0
