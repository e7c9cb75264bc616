from cpython.object cimport PyObject

from cwise._ir.node cimport Node

# An entry of a circular doubly linked list. `next` is NULL while the entry is in no list.
cdef struct Link:
    Link* next
    Link* previous
    PyObject* lazy_array  # a borrowed reference to the owner of the entry

cdef struct TraceState:
    Link live_list  # the list head of the unmaterialized lazy arrays, the oldest first
    PyObject* deferred_stores  # a list of lazy arrays that have a `destination`, or NULL
    PyObject* log  # the log of `explain` while it runs, or NULL
    long sequence_number  # of the next op
    # Counters since the live list was last empty:
    int op_count
    int write_count  # writes to arrays that needed a hazard analysis
    double estimated_ns  # run time of the recorded ops
    Py_ssize_t unchecked_input_bytes  # input bytes since retained memory was last measured


cdef class LazyArray:
    cdef Link link
    cdef readonly Node node  # None for a sequence or a view, and after materialization
    cdef readonly object adapter  # an ArrayAdapter; None for an ndarray of real dtype
    cdef readonly tuple items  # the contents of a lazy tuple or list
    cdef bint is_list  # `items` materializes as a list instead of a tuple
    cdef readonly LazyArray base  # the lazy array that a view is taken from
    cdef tuple transforms  # functions that, applied in order to the base's array, give the view
    cdef int view_count  # unmaterialized views that have this lazy array as their base
    cdef object view_source  # a private view of `value`, whose shape user code cannot reassign
    cdef Node destination  # for a deferred store, the leaf of the array to write to
    cdef double pushed_view_cost_ns  # per element, summed over the views that recompute `node`
    cdef object value  # the materialized result
    cdef object error  # the exception of a failed evaluation, raised on every use
    cdef object sentinel  # the ReleasedLocal of the names that have released it
    cdef list local_getters  # weak references to closures over exposed locals that may hold it
    cdef bint is_0d_array  # it materializes as a 0-d array instead of a scalar

    cdef void detach_from_base(self) noexcept
    cdef void set_node(self, Node node) noexcept
    cdef int set_value(self, object value) except -1
    cdef object release_local(self)
    cdef int update_exposed_locals(self) except -1


cdef class Store:
    cdef public list nodes  # the STORE nodes
    cdef public object adapter  # of the destination; None for an ndarray
    cdef public str name  # the op name for error messages and profiles
    cdef public object result  # the return value of `execute_store`
    cdef object assignment_target  # for an augmented assignment, where to assign `result`


cdef TraceState* get_trace_state() noexcept
cdef bint has_lazy_arrays() noexcept
cdef list list_live_arrays()
cdef Py_ssize_t get_min_deferred_element_count() noexcept
cdef object get_source_location()
cdef int log_graph_break(str reason, object subject) except -1
cdef Node register_node(Node node)
cdef LazyArray create_lazy_array(Node node, object adapter)
cdef LazyArray create_lazy_array_unregistered(Node node, object adapter)


cdef inline void init_list(Link* head) noexcept:
    head.next = head.previous = head


cdef inline bint has_unmaterialized_values() noexcept:
    """Return whether this thread has an unmaterialized lazy array or a deferred store."""
    cdef TraceState* state
    if not has_lazy_arrays():
        return False
    state = get_trace_state()
    return state.live_list.next != &state.live_list or state.deferred_stores != NULL


cdef inline bint has_deferred_stores() noexcept:
    return has_lazy_arrays() and get_trace_state().deferred_stores != NULL


cdef inline bint is_unmaterialized(object value) noexcept:
    """Return whether `value` is a lazy array with a node, so neither a view nor a sequence."""
    return type(value) is LazyArray and (<LazyArray>value).link.next != NULL
