# cython: nonecheck=True
"""LazyArray, and the per-thread trace state that lists the unmaterialized lazy arrays."""
cimport cython
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libcpp.atomic cimport atomic, memory_order_relaxed

from cwise._fuse.tracer.retained_memory cimport get_buffer_bytes

import sys

import numpy as np

from cwise._cpu.profiling import PROFILE_CALLBACKS
from cwise._fuse.tracer.released_local import ReleasedLocal
from cwise._fuse.tracer.source_location import SourceLocation

cdef extern from "Python.h":
    PyObject* PyCell_GET(object cell)

cdef extern from "python_types.h" namespace "cw":
    T* per_thread[T](T*)

cdef atomic[long] lazy_array_count  # LazyArray objects in all threads, materialized or not
cdef object count_lock = object()  # guards `lazy_array_count` together with HAS_LAZY_ARRAYS
cdef Py_ssize_t min_deferred_element_count = 8192
cdef object released_local_class = ReleasedLocal
cdef list profile_callbacks = PROFILE_CALLBACKS
cdef object materializer = None  # see `set_materializer`


def set_materializer(function) -> None:
    """Register `materialize_value` for `LazyArray.__array__`; its module imports this one."""
    global materializer
    materializer = function


def set_min_deferred_element_count(Py_ssize_t size) -> int:
    """Defer ops on `size` elements or more, and return the previous threshold."""
    global min_deferred_element_count
    size, min_deferred_element_count = min_deferred_element_count, size
    return size


cdef Py_ssize_t get_min_deferred_element_count() noexcept:
    return min_deferred_element_count


cdef bint has_lazy_arrays() noexcept:
    return lazy_array_count.load(memory_order_relaxed) != 0


class Flag:
    """A mutable bool. Rewritten code reads a slot much faster than it could call a function."""

    __slots__ = ("is_set",)


HAS_LAZY_ARRAYS = Flag()  # set while any LazyArray exists, in any thread
HAS_LAZY_ARRAYS.is_set = False
cdef object has_lazy_arrays_flag = HAS_LAZY_ARRAYS


cdef inline void update_lazy_array_count(int change) noexcept:
    cdef long old_count
    with cython.critical_section(count_lock):
        old_count = lazy_array_count.load(memory_order_relaxed)
        lazy_array_count.store(old_count + change, memory_order_relaxed)
        if not old_count or not old_count + change:
            setattr(has_lazy_arrays_flag, "is_set", change > 0)


cdef inline void unlink_entry(Link* link) noexcept:
    if link.next:
        link.previous.next, link.next.previous = link.next, link.previous
        link.next = NULL


cdef TraceState* get_trace_state() noexcept:
    cdef TraceState* state = per_thread(<TraceState*>NULL)
    if not state.live_list.next:
        init_list(&state.live_list)
    return state


@cython.final
@cython.no_gc
@cython.freelist(32)
cdef class LazyArray:
    """A placeholder that rewritten code holds for a value that may not be computed yet.

    It is an array (`node`), a view of another lazy array (`base`), or a tuple or list that
    contains lazy arrays (`items`). Once materialized, it holds the result in `value`.
    """

    def __cinit__(self):
        update_lazy_array_count(1)

    def __dealloc__(self):
        update_lazy_array_count(-1)
        unlink_entry(&self.link)
        self.detach_from_base()
        self.set_node(None)

    cdef void detach_from_base(self) noexcept:
        if self.base is not None and self.value is None:
            self.base.view_count -= 1
            if not self.base.view_count:
                self.base.view_source = None

    def __repr__(self):
        if self.node is None:
            return f"<lazy value: {self.value if self.items is None else self.items!r}>"
        return f"<lazy {self.node.dtype} array of shape {self.node.shape}>"

    @property
    def is_tuple(self):
        return self.items is not None and not self.is_list

    cdef void set_node(self, Node node) noexcept:
        if self.node is not None:
            self.node.handle_count -= 1
        if node is not None:
            node.handle_count += 1
        self.node = node

    cdef int set_value(self, object value) except -1:
        """Mark it as materialized. `value` is None if the evaluation failed."""
        unlink_entry(&self.link)
        self.detach_from_base()
        if self.view_count and value is not None:
            self.view_source = value.view()
        self.value, self.adapter = np.asarray(value) if self.is_0d_array else value, None
        self.set_node(None)
        if self.sentinel is not None:
            self.sentinel._value = self.value
        return self.update_exposed_locals() if self.local_getters and value is not None else 0

    cdef int update_exposed_locals(self) except -1:
        """Store the array in each exposed local that still holds this lazy array."""
        references, self.local_getters = self.local_getters, None
        for getter in [reference() for reference in references]:
            if getter is not None and PyCell_GET(getter.__closure__[0]) == <PyObject*>self:
                getter.__closure__[0].cell_contents = self.value
        return 0

    cdef object release_local(self):
        """Return what a local holds after its last read: the array if it exists, or a sentinel."""
        if self.value is not None:
            return self.value
        if self.sentinel is None:
            self.sentinel = released_local_class()
            if self.items is not None:
                self.sentinel._items = [
                    (<LazyArray>x).release_local() if type(x) is LazyArray else x
                    for x in self.items
                ]
        return self.sentinel

    def __array__(self, dtype=None, copy=None):
        """Materialize it for code that obtained it from a frame's locals, such as a debugger."""
        return np.asarray(materializer(self), dtype, copy=copy)


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Store:
    """A write of nodes into existing arrays.

    It is executed after its operands are released, so that they need not be materialized.
    """


def set_explain_log(log) -> None:
    """Send this thread's graph breaks and fallbacks to `log`; None stops logging."""
    cdef TraceState* state = get_trace_state()
    Py_XDECREF(state.log)
    state.log = NULL
    if log is not None:
        Py_INCREF(log)
        state.log = <PyObject*>log


cdef object get_source_location():
    """Return the current line of user code if `explain` or `profile` is active, else None."""
    if profile_callbacks or get_trace_state().log != NULL:
        return SourceLocation.from_frame(sys._getframe())
    return None


cdef int log_graph_break(str reason, object subject) except -1:
    cdef TraceState* state = get_trace_state()
    if state.log:
        (<object>state.log).add_graph_break(get_source_location(), reason, subject)
    return 0


cdef list list_live_arrays():
    """Return this thread's unmaterialized lazy arrays, the oldest first."""
    cdef list lazy_arrays = []
    cdef Link* head = &get_trace_state().live_list
    cdef Link* link = head.next
    while link != head:
        lazy_arrays.append(<object>link.lazy_array)
        link = link.next
    return lazy_arrays


cdef int locate_operands(Node node) except -1:
    """Give the location of `node` to the unregistered ops that it is built from, as `mean` is."""
    cdef int index
    for index in range(node.arity):
        if node.operand(index).arity and node.operand(index).source_location is None:
            node.operand(index).source_location = node.source_location
            locate_operands(node.operand(index))
    return 0


cdef Node register_node(Node node):
    """Give `node` a sequence number and a source location, and count it in the trace limits."""
    cdef TraceState* state = get_trace_state()
    cdef int index
    node.sequence_number, node.source_location = state.sequence_number, get_source_location()
    if node.source_location is not None:
        locate_operands(node)
    state.sequence_number += 1
    state.op_count += 1
    state.unchecked_input_bytes += get_buffer_bytes(node)
    for index in range(node.arity):
        state.unchecked_input_bytes += get_buffer_bytes(node.operand(index))
    if node.lowered_op is not None:
        state.estimated_ns += node.dims.size * node.lowered_op.cost
    return node


cdef LazyArray create_lazy_array(Node node, object adapter):
    """Register a new `node`, and return a lazy array for it."""
    return create_lazy_array_unregistered(register_node(node), adapter)


cdef LazyArray create_lazy_array_unregistered(Node node, object adapter):
    """Append a lazy array for `node` to the live list, without calling `register_node`."""
    cdef LazyArray lazy_array = LazyArray.__new__(LazyArray)
    cdef Link* head = &get_trace_state().live_list
    lazy_array.adapter = adapter
    lazy_array.set_node(node)
    lazy_array.link = Link(head, head.previous, <PyObject*>lazy_array)
    head.previous.next = head.previous = &lazy_array.link
    return lazy_array
