# cython: binding=False, always_allow_keywords=False
"""The hooks that rewritten code calls for attributes, subscripts, conditions, stores and loops.

Each hook materializes (computes) the lazy arrays that its operation needs, and flushes all of them
if the operation may run user code. The strings are the graph-break reasons that `explain` prints,
with the name of the following argument in place of `{}`.
"""
cimport cython
from cpython.object cimport PyObject
from cpython.slice cimport PySlice_Check

cimport numpy as cnp

from cwise._fuse.hooks.array_subscripts cimport try_gather, try_scatter
from cwise._fuse.tracer.boolean_indexing cimport (
    create_lazy_selection, read_by_mask, store_selection, write_by_mask,
)
from cwise._fuse.tracer.complex_pairs cimport is_lazy_complex
from cwise._fuse.tracer.deferred_stores cimport commit_stores_before_subscript, try_defer_store
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, Store, has_deferred_stores, has_lazy_arrays, has_unmaterialized_values,
    is_unmaterialized, log_graph_break,
)
from cwise._fuse.tracer.materialization cimport (
    create_lazy_sequence, flush, flush_external_buffer_readers, materialize_value,
)
from cwise._fuse.tracer.side_effects cimport (
    get_adapter_class, is_builtin_collection, is_getattr_side_effect_free,
    is_getitem_side_effect_free, is_lazy_import, is_number, is_numpy_scalar,
    is_setattr_side_effect_free, is_side_effect_free,
)
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores, execute_store, flush_readers
from cwise._fuse.tracer.store_recording cimport record_store
from cwise._fuse.tracer.views cimport create_lazy_view, get_lazy_layout, is_lazy_view
from cwise._ir.node cimport Node
from cwise._ir.views cimport create_meta_array as create_node_meta_array

import weakref
from operator import attrgetter, itemgetter

import numpy as np

from cwise._fuse.tracer.lazy_array import HAS_LAZY_ARRAYS
from cwise._fuse.tracer.store_execution import commit_deferred_stores as commit_deferred_stores_hook

cnp.import_array()

cdef extern from "Python.h":
    PyObject* PyEval_GetGlobals()

cdef extern from "python_types.h" namespace "cw":
    object create_builtin(void* function, object self)

cdef enum:
    MAX_UNPACKED_VIEW_COUNT = 16

cdef dict VIEW_ATTRIBUTES = {"T": attrgetter("T"), "real": np.real, "imag": np.imag}
cdef frozenset METADATA_ATTRIBUTES = frozenset(
    {"dtype", "itemsize", "nbytes", "ndim", "shape", "size"}
)


cdef object create_meta_array(LazyArray lazy_array):
    """Return an array with the shape and dtype of `lazy_array` but not its data, or None."""
    cdef Node node = lazy_array.node
    if not node.dims.ndim:
        return None
    if lazy_array.adapter is not None:
        adapter = lazy_array.adapter
        return adapter.create_meta_array(node) if adapter.metadata_attributes else None
    return create_node_meta_array(node)


cdef inline object materialize_for(value, str reason, subject):
    """Materialize `value`, and log `reason` as the graph break."""
    if type(value) is not LazyArray:
        return value
    log_graph_break(reason, subject)
    return materialize_value(value)


def materialize(value, /):
    """Materialize a value that is stored where a lazy array is not allowed."""
    return materialize_for(value, "value escapes the function's local variables", None)


def materialize_variadic(values, /):
    """Materialize the elements of a function's `*args` or `**keywords`."""
    if type(values) is tuple:
        return materialize(create_lazy_sequence(values))
    return {name: materialize(value) for name, value in (<dict>values).items()}


def flush_and_materialize(value, str reason, /):
    """Flush and return `value` materialized, before arbitrary code may run."""
    flush(reason, None)
    return materialize_value(value)


def materialize_condition(value, /):
    """Materialize the operand of a truth test, a comparison or a hash."""
    value = materialize_for(value, "condition depends on array values", None)
    if has_unmaterialized_values() and not is_side_effect_free(value):
        flush("condition on type {} may have side effects", type(value))
    return value


def materialize_starred(value, /):
    """Materialize the operand of `*value` or `**value`."""
    value = materialize_for(value, "unpacking requires a materialized array", None)
    if has_unmaterialized_values() and not (
        is_builtin_collection(value) or type(value) is cnp.ndarray
    ):
        flush("unpacking of type {} may have side effects", type(value))
    return value


def pack_sequence(elements, /):
    """Keep the elements of a returned tuple, or of an argument such as `np.stack`'s, lazy."""
    return create_lazy_sequence(elements)


def unpack_sequence(value, /):
    """Return `value` in iterable form, to be unpacked into locals that may hold lazy arrays."""
    if has_unmaterialized_values():
        flush_external_buffer_readers()
    if type(value) is LazyArray and value.is_tuple:
        return (<LazyArray>value).items
    layout = get_lazy_layout(value)
    if layout is not None and layout.ndim > 1 and len(layout) <= MAX_UNPACKED_VIEW_COUNT:
        return iter([load_subscript(value, index) for index in range(len(layout))])
    return materialize_starred(value)


def release_local(value, /):
    """Return the value that a local holds after its last read, which is never a lazy array."""
    return (<LazyArray>value).release_local() if type(value) is LazyArray else value


def unwrap_local(value, /):
    """Return the array of a materialized lazy array, so that scalar code can run as written."""
    if type(value) is LazyArray and (<LazyArray>value).value is not None:
        return (<LazyArray>value).value
    return value


cdef object complete_assignment(Store store):
    """Return the result of a store. For `owner[key] += ...`, assign it to that target instead."""
    if store.assignment_target is None:
        return store.result
    return commit_store((<AssignmentTarget>store.assignment_target).store(store.result))


cpdef object commit_store(value):
    """Execute `value` if it is a Store, and return the result of the assignment's operation."""
    if type(value) is not Store:
        return value
    execute_store(value)
    return complete_assignment(value)


def defer_or_commit_store(value, /):
    """Like `commit_store`, but defer the store if it can share a pass with the next one."""
    if type(value) is Store and try_defer_store(value):
        return complete_assignment(value)
    return commit_store(value)


def flush_before_release(value, /):
    """Return `value`, after computing the readers of buffers whose owner may be freed next."""
    if has_unmaterialized_values():
        flush_external_buffer_readers()
    return value


def expose_local(getter, /):
    """Register a newly assigned local that other code may read through the frame.

    `getter` closes over that local. The local receives the array as soon as it is computed.
    """
    cdef LazyArray lazy_array
    cell = getter.__closure__[0]
    value = cell.cell_contents
    if is_unmaterialized(value):
        lazy_array = value
        lazy_array.local_getters = [x for x in lazy_array.local_getters or () if x() is not None]
        lazy_array.local_getters.append(weakref.ref(getter))
    elif type(value) is LazyArray:
        cell.cell_contents = materialize(value)


def peek_global(str name, /):
    """Return a global of the calling frame without resolving a lazy import; None if unbound."""
    return (<object>PyEval_GetGlobals()).get(name)


def prepare_global(str name, /):
    """Flush if the global `name` is a lazy import, since reading it runs a module's code."""
    if has_unmaterialized_values() and is_lazy_import(peek_global(name)):
        flush("lazy import of {} may have side effects", name)


cdef object needs_tracing(_, PyObject** pairs, Py_ssize_t count):
    """The guard of scalar code: return whether the rewritten form has to run."""
    return has_lazy_arrays() or not check_scalar_guards(pairs, count)


cdef object are_scalars(_, PyObject** pairs, Py_ssize_t count):
    return check_scalar_guards(pairs, count)


cdef bint check_scalar_guards(PyObject** pairs, Py_ssize_t count) except -1:
    """Return whether, for each (value, depth) pair, `depth` subscripts give a scalar."""
    cdef Py_ssize_t i, depth
    for i in range(0, count, 2):
        if type(<object>pairs[i]) is float or type(<object>pairs[i]) is int:
            continue
        value, depth = <object>pairs[i], <object>pairs[i + 1]
        while depth and (type(value) is list or type(value) is tuple) and value:
            value, depth = value[0], depth - 1
        if depth and is_unmaterialized(value) and (<LazyArray>value).adapter is None:
            if (<LazyArray>value).node.dims.ndim != depth:
                return False
            continue
        if depth and type(value) is LazyArray:
            value = (<LazyArray>value).value
        if depth and type(value) is cnp.ndarray:
            if cnp.PyArray_NDIM(<cnp.ndarray>value) != depth or not is_side_effect_free(value):
                return False
        elif depth:
            if type(value) is not str and type(value) is not bytes and type(value) is not range:
                return False
        elif not (
            is_number(value) or is_numpy_scalar(value) or type(value) is complex
            or type(value) is str
        ):
            return False
    return True


cpdef object load_attribute(owner, str name):
    if is_lazy_view(owner) and name in METADATA_ATTRIBUTES:
        return getattr(get_lazy_layout(owner), name)
    if is_unmaterialized(owner):
        adapter = (<LazyArray>owner).adapter
        if name in (METADATA_ATTRIBUTES if adapter is None else adapter.metadata_attributes):
            meta_array = create_meta_array(owner)
            if meta_array is not None:
                return getattr(meta_array, name)
    if type(owner) is LazyArray and name in VIEW_ATTRIBUTES:
        is_supported = name == "T" or is_lazy_complex(owner)
        view = create_lazy_view(owner, VIEW_ATTRIBUTES[name]) if is_supported else None
        if view is not None:
            return view
    owner = materialize_for(owner, "attribute {} requires a materialized array", name)
    if has_unmaterialized_values() and not is_getattr_side_effect_free(owner, name):
        flush("attribute {} may have side effects", name)
    if has_deferred_stores() and get_adapter_class(owner) is not None:
        commit_deferred_stores()
    return getattr(owner, name)


cdef inline bint may_have_mask(key) noexcept:
    if type(key) is tuple and len(<tuple>key):
        return type((<tuple>key)[0]) is cnp.ndarray
    return type(key) is cnp.ndarray


cdef inline object read_subscript(owner, key):
    result = read_by_mask(owner, key) if may_have_mask(key) else None
    return owner[key] if result is None else result


cdef inline object write_subscript(value, owner, key):
    if not (may_have_mask(key) and write_by_mask(value, owner, key)):
        owner[key] = value


cdef tuple append_ellipsis(key):
    """Return the basic index `key` in a form that gives a 0-d view instead of an element."""
    cdef tuple components = key if type(key) is tuple else (key,)
    return components if any([x is ... for x in components]) else (*components, ...)


cpdef object load_subscript(owner, key):
    if has_deferred_stores():
        commit_stores_before_subscript(owner, key)
    result = try_gather(owner, key, is_operand=False)
    return load_without_gather(owner, key) if result is None else result


cdef object load_without_gather(owner, key):
    key = materialize_for(key, "array is used as an index", None)
    if type(owner) is LazyArray and is_basic_index(key):
        view = create_lazy_view(owner, itemgetter(append_ellipsis(key)))
        if view is not None:
            return view
    owner = materialize_for(owner, "subscript requires a materialized array", None)
    if not has_unmaterialized_values():
        return read_subscript(owner, key)
    if not is_getitem_side_effect_free(owner, key):
        flush("subscript of type {} may have side effects", type(owner))
        return owner[key]
    return read_subscript(owner, key)


cpdef object load_operand_subscript(owner, key):
    """Return `owner[key]` as the operand of an op. It stays lazy if `key` is a boolean mask."""
    if type(key) is not cnp.ndarray and type(key) is not LazyArray:
        return load_subscript(owner, key)
    commit_deferred_stores()
    result = try_gather(owner, key, is_operand=True)
    if result is None:
        result = create_lazy_selection(owner, key)
    return load_without_gather(owner, key) if result is None else result


cdef inline bint is_immutable_bound(bound) except -1:
    """Unlike a 0-d array, such a slice bound has the same value when a lazy view is applied."""
    return (
        bound is None or type(bound) is int
        or (is_numpy_scalar(bound) and is_side_effect_free(bound))
    )


cdef bint is_basic_index(key) except -1:
    """Return whether `key` is a basic NumPy index with immutable components."""
    for component in key if type(key) is tuple else (key,):
        if PySlice_Check(component):
            if not (
                is_immutable_bound(component.start) and is_immutable_bound(component.stop)
                and is_immutable_bound(component.step)
            ):
                return False
        elif not (type(component) is int or component is ... or component is None):
            return False
    return True


cdef bint selects_whole_array(cnp.ndarray array, key) except -1:
    if PySlice_Check(key):
        return array.ndim > 0 and key.start is None and key.stop is None and key.step is None
    return key is ...


cpdef object store_subscript(value, owner, key):
    """Assign `owner[key] = value` and return None, or return a Store for the caller to commit.

    For another library's object it returns `[key, owner, value]`, and the rewritten code does the
    store: pandas detects chained assignment by the caller's opcode and the owner's reference count.
    """
    if type(owner) is LazyArray and (<LazyArray>owner).adapter is not None:
        owner = materialize_for(owner, "assignment target must be materialized", None)
    elif type(owner) is LazyArray and (<LazyArray>owner).value is not None:
        owner = (<LazyArray>owner).value
    cdef object cls = type(owner)
    if not (cls is cnp.ndarray or cls is LazyArray or cls is dict or cls is list):
        flush("assignment may have side effects", None)
        return [materialize_value(key), owner, materialize_value(value)]
    if has_deferred_stores():
        commit_stores_before_subscript(owner, key)
    if try_scatter(value, owner, key):
        return None
    if type(key) is cnp.ndarray or type(key) is LazyArray:
        store = store_selection(value, owner, key)
        if store is not NotImplemented:
            return store
        key = materialize_for(key, "array is used as an index", None)
    owner = materialize_for(owner, "assignment target must be materialized", None)
    if not has_unmaterialized_values():
        return write_subscript(materialize_value(value), owner, key)
    if type(owner) is cnp.ndarray and is_side_effect_free(owner) and is_side_effect_free(key):
        destination = owner
        if type(value) is LazyArray and is_basic_index(key):
            destination = owner if selects_whole_array(owner, key) else owner[key]
            store = record_store(value, destination)
            if store is not NotImplemented:
                return store
        value = materialize_for(value, "indexed assignment requires a materialized value", None)
        if is_side_effect_free(value):
            flush_readers(destination if type(destination) is cnp.ndarray else owner)
            return write_subscript(value, owner, key)
    is_builtin_store = (type(owner) is dict or type(owner) is list) and type(key) in (str, int)
    value = prepare_stored_value(value, not is_builtin_store)
    owner[key] = value
    return None


cpdef object store_attribute(value, owner, str name):
    owner = materialize_for(owner, "attribute {} requires a materialized array", name)
    needs_flush = has_unmaterialized_values() and not is_setattr_side_effect_free(owner, name)
    setattr(owner, name, prepare_stored_value(value, needs_flush))


cdef object prepare_stored_value(value, bint needs_flush):
    """Materialize a value that is assigned into an object, which may free the old value."""
    if needs_flush:
        flush("assignment may have side effects", None)
    value = materialize_for(value, "value is stored in an object", None)
    if has_unmaterialized_values():
        flush_external_buffer_readers()
    return value


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class AssignmentTarget:
    """The target of `owner[key] += ...` or `owner.key += ...`, and its value before the update."""

    cdef object store(self, value):
        """Assign `value` to the target, and return the result of the store hook."""
        if self.is_subscript:
            return store_subscript(value, self.owner, self.key)
        return store_attribute(value, self.owner, self.key)


def create_assignment_target(owner, key, bint is_subscript, /):
    cdef AssignmentTarget target = AssignmentTarget.__new__(AssignmentTarget)
    target.owner, target.key, target.is_subscript = owner, key, is_subscript
    if is_subscript:
        target.old_value = load_operand_subscript(owner, key)
    else:
        target.old_value = load_attribute(owner, key)
    return target


@cython.final
cdef class FlushingIterator:
    """Wraps an iterator that may have side effects, and flushes before each `next`."""

    cdef object iterator

    def __iter__(self):
        return self

    def __next__(self):
        flush("loop iterator may have side effects", None)
        return next(self.iterator)


def get_iterable(values, bint unpacks, /):
    """Return the iterable of a loop. `unpacks` is true if the loop's target is not one name."""
    cdef FlushingIterator wrapper
    values = materialize_for(values, "iteration requires a materialized array", None)
    values = flush_before_release(values)
    if not unpacks and (is_builtin_collection(values) or type(values) is cnp.ndarray):
        return values
    flush("loop iterator may have side effects", None)
    wrapper = FlushingIterator.__new__(FlushingIterator)
    wrapper.iterator = iter(values)
    return wrapper


HOOK_NAMES = (
    "commit_store create_assignment_target defer_or_commit_store expose_local"
    " flush_and_materialize flush_before_release get_iterable load_attribute"
    " load_operand_subscript load_subscript materialize materialize_condition materialize_starred"
    " materialize_variadic pack_sequence peek_global prepare_global release_local store_attribute"
    " store_subscript unpack_sequence unwrap_local"
)
HOOKS = {name: globals()[name] for name in HOOK_NAMES.split()} | {
    "are_scalars": create_builtin(<void*>are_scalars, None),
    "needs_tracing": create_builtin(<void*>needs_tracing, None),
    "has_lazy_arrays": HAS_LAZY_ARRAYS,
    "commit_deferred_stores": commit_deferred_stores_hook,
    "NameError": NameError,
}
