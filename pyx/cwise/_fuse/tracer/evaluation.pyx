# cython: nonecheck=True
"""Evaluates lazy arrays and a store (a write into an existing array), and assigns the results."""
from cwise._cpu.evaluate cimport evaluate
from cwise._fuse.tracer.lazy_array cimport LazyArray, Link, TraceState, get_trace_state, init_list
from cwise._fuse.tracer.retained_memory cimport get_buffer_bytes

from copy import copy as copy_exception

from cwise._fuse.tracer import external_arrays


cdef inline void splice_list(Link* head, Link* other) noexcept:
    """Move all entries of the list `other` to the end of `head`."""
    if other.next != other:
        other.next.previous, other.previous.next = head.previous, head
        head.previous.next, head.previous = other.next, other.previous
        init_list(other)


cdef int evaluate_together(list lazy_arrays, Store store) except -1:
    """Materialize `lazy_arrays`, then execute `store`, if any. A failure changes no state."""
    cdef TraceState* state = get_trace_state()
    cdef LazyArray lazy_array
    cdef list roots = [lazy_array.node for lazy_array in lazy_arrays]
    cdef bint has_adapter = store is not None and store.adapter is not None
    cdef str name = "fuse" if store is None else store.name
    cdef Link hidden_list
    cdef Py_ssize_t i
    log = <object>state.log if state.log else None
    for lazy_array in lazy_arrays:
        has_adapter |= lazy_array.adapter is not None
    if store is not None:
        roots += store.nodes
    # Hide the live list: a finalizer may call a fused function, which must not evaluate it again.
    init_list(&hidden_list)
    splice_list(&hidden_list, &state.live_list)
    try:
        if has_adapter:
            values = external_arrays.evaluate_lazy_arrays(name, lazy_arrays, store, log)
        elif roots:
            evaluate(name, roots, log)
    finally:
        splice_list(&state.live_list, &hidden_list)
    for i, lazy_array in enumerate(lazy_arrays):
        state.unchecked_input_bytes += get_buffer_bytes(lazy_array.node)
        lazy_array.set_value(values[i] if has_adapter else lazy_array.node.value)
    return 0


cdef int evaluate_or_invalidate(list lazy_arrays, Store store) except -1:
    """Call `evaluate_together`. If it fails, retry each lazy array separately, and then re-raise.

    A lazy array that fails again keeps its exception, and raises it on every use.
    """
    cdef LazyArray lazy_array
    try:
        return evaluate_together(lazy_arrays, store)
    except BaseException as failure:
        for lazy_array in lazy_arrays:
            try:
                if len(lazy_arrays) == 1 and store is None:
                    raise
                evaluate_together([lazy_array], None)
            except BaseException as error:
                lazy_array.set_value(None)
                lazy_array.error = copy_exception(error)
        raise failure
