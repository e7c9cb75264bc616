# cython: nonecheck=True
"""Materializes lazy arrays on demand, and flushes the trace at a graph break.

To materialize a lazy array is to compute its value. A flush materializes all of a thread's lazy
arrays, which form its trace. A graph break is a point in user code that forces a flush.
"""
from cwise._fuse.tracer.evaluation cimport evaluate_or_invalidate
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, has_deferred_stores, has_unmaterialized_values, is_unmaterialized, list_live_arrays,
    log_graph_break,
)
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores

from copy import copy as copy_exception

from cwise._fuse.tracer.lazy_array import set_materializer


cdef int materialize_arrays(list lazy_arrays) except -1:
    """Commit the deferred stores, which precede `lazy_arrays`, and then materialize those."""
    cdef LazyArray lazy_array
    if has_deferred_stores():
        commit_deferred_stores()
        lazy_arrays = [lazy_array for lazy_array in lazy_arrays if is_unmaterialized(lazy_array)]
    return evaluate_or_invalidate(lazy_arrays, None)


cpdef object materialize_value(object value):
    """Return the object that eager code would have instead of `value`, computing it if needed."""
    if type(value) is not LazyArray:
        return value
    cdef LazyArray lazy_array = value
    if lazy_array.link.next and lazy_array.adapter is None:
        materialize_arrays([lazy_array])
    elif lazy_array.link.next:  # an external array: its consumer probably needs the others too
        materialize_arrays(list_live_arrays())
    elif lazy_array.items is not None and lazy_array.value is None:
        unique_items = {id(x): x for x in lazy_array.items if is_unmaterialized(x)}
        materialize_arrays(list(unique_items.values()))
        value = [materialize_value(item) for item in lazy_array.items]
        lazy_array.set_value(value if lazy_array.is_list else tuple(value))
    elif lazy_array.base is not None and lazy_array.value is None:
        materialize_value(lazy_array.base)
        value = lazy_array.base.view_source
        for transform in lazy_array.transforms:
            value = transform(value)
        lazy_array.set_value(value)
    if lazy_array.error is not None:
        raise copy_exception(lazy_array.error)
    return lazy_array.value


cdef int flush(str reason, object subject) except -1:
    """Materialize all lazy arrays of this thread, and log the graph break for `explain`."""
    if has_unmaterialized_values():
        log_graph_break(reason, subject)
        materialize_arrays(list_live_arrays())
    return 0


cdef int flush_external_buffer_readers() except -1:
    """Materialize the lazy arrays that read an external buffer, before its owner may be freed."""
    cdef LazyArray lazy_array
    cdef list readers = [
        lazy_array for lazy_array in list_live_arrays() if lazy_array.node.has_external_buffer
    ]
    if readers:
        log_graph_break("an op reads an external buffer whose owner may be freed", None)
        materialize_arrays(readers)
    return 0


cdef inline bint is_lazy_sequence(object value) noexcept:
    return type(value) is LazyArray and (<LazyArray>value).items is not None


cdef bint is_nested_sequence(object value) except -1:
    return is_lazy_sequence(value) and any([is_lazy_sequence(x) for x in value.items])


cdef object create_lazy_sequence(object items):
    """Return a LazyArray for the tuple or list `items` if it contains one, else `items`."""
    cdef LazyArray lazy_array
    for item in items:
        if type(item) is LazyArray:
            lazy_array = LazyArray.__new__(LazyArray)
            lazy_array.is_list = type(items) is list
            # Deeper containers are materialized, which bounds the depth of every recursion.
            lazy_array.items = tuple([
                materialize_value(x) if is_nested_sequence(x) else x for x in items
            ])
            return lazy_array
    return items


set_materializer(materialize_value)
