# cython: nonecheck=True
"""Views of lazy arrays. A view aliases its base, so each op that reads it records a new VIEW node.

`_ir/views.pyx` defines meta array and layout array.
"""
cimport numpy as cnp

from cwise._fuse.tracer.complex_pairs cimport (
    create_complex_layout, get_selection_mask, is_lazy_complex,
)
from cwise._fuse.tracer.lazy_array cimport (
    create_lazy_array, create_lazy_array_unregistered, get_min_deferred_element_count,
)
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._ir.node cimport Node
from cwise._ir.views cimport create_layout_array, create_view_node

import numpy as np

cnp.import_array()

cdef enum:
    MAX_TRANSFORM_COUNT = 6
    MAX_CONCAT_DEPTH = 3  # each level multiplies the pieces that a domain is split into
    # A reduction of a broadcast VIEW node stores all its elements, which NumPy's view does not.
    MAX_LAZY_BROADCAST_SIZE = 1 << 20

# Per element. Views may recompute a lazy array until that has cost as much as materializing it.
cdef double MATERIALIZATION_COST_NS = 0.3, LOAD_COST_NS = 0.04


cdef object create_lazy_view(LazyArray lazy_array, object transform):
    """Return a lazy view for `transform(lazy_array)`, or None if it should be taken eagerly.

    `transform` returns a view of an ndarray without reading it, or raises.
    """
    cdef LazyArray base = lazy_array if lazy_array.base is None else lazy_array.base
    if is_lazy_complex(lazy_array) and (transform is np.real or transform is np.imag):
        is_array = base.node.dims.ndim and get_selection_mask(base) is None
        return attach_view(base, (transform,)) if is_array else None
    if lazy_array.value is not None or not is_unmaterialized(base) or base.adapter is not None:
        return None
    cdef Py_ssize_t min_size = VIEW_THRESHOLD_MULTIPLIER * (get_min_deferred_element_count() - 1)
    if not (base.node.arity and base.node.dims.ndim):
        return None
    if len(lazy_array.transforms or ()) == MAX_TRANSFORM_COUNT:
        return None
    layout = get_lazy_layout(lazy_array)
    view_layout = transform(layout)  # raises what the materialized array would raise
    if view_layout is layout:
        return lazy_array
    if not (view_layout.ndim and view_layout.size):
        return None
    # A reduction's result is small, but its consumer may share the pass over its operand.
    if base.node.dims.size < min_size and not base.node.depends_on_reduction:
        return None
    return attach_view(base, (*(lazy_array.transforms or ()), transform))


cdef LazyArray attach_view(LazyArray base, tuple transforms):
    cdef LazyArray view = LazyArray.__new__(LazyArray)
    view.base, view.transforms = base, transforms
    base.view_count += 1
    return view


cdef object get_lazy_layout(object value):
    """Return the layout array of a lazy ndarray or a lazy view, and None for anything else."""
    if is_lazy_view(value):
        base = (<LazyArray>value).base
        layout = (
            create_complex_layout(base.node) if is_lazy_complex(base)
            else create_layout_array(base.node)
        )
        for transform in (<LazyArray>value).transforms:
            layout = transform(layout)
        return layout
    if is_unmaterialized(value) and (<LazyArray>value).adapter is None:
        return create_layout_array((<LazyArray>value).node)
    return None


cdef bint prepare_view_source(LazyArray source, Py_ssize_t element_count) except -1:
    """Before `element_count` more elements of `source` are read through a view, decide how.

    Return True if `source` stays lazy, and False after materializing it.
    """
    cdef Node node = source.node
    cdef double extra_load_count = max(<double>node.load_count / node.dims.size - 1, 0)
    cdef double cost_ns = node.cost_ns_per_element + LOAD_COST_NS * extra_load_count
    source.pushed_view_cost_ns += cost_ns * element_count / node.dims.size
    if (
        source.pushed_view_cost_ns <= cost_ns + MATERIALIZATION_COST_NS
        and node.concat_depth <= MAX_CONCAT_DEPTH
    ):
        return True
    materialize_value(source)
    return False


cdef object record_view(LazyArray view):
    """Return a lazy array with the current elements of `view`, or else the materialized view."""
    if not is_lazy_view(view):
        return materialize_value(view)
    if is_lazy_complex(view.base):
        part = view.base.node.first if view.transforms[0] is np.real else view.base.node.second
        return create_lazy_array_unregistered(part, None)
    cdef cnp.ndarray layout = get_lazy_layout(view)
    cdef Py_ssize_t element_count = 1
    cdef int axis
    for axis in range(layout.ndim):  # a broadcast element is computed once
        element_count *= layout.shape[axis] if layout.strides[axis] else 1
    if cnp.PyArray_SIZE(layout) > max(element_count, <Py_ssize_t>MAX_LAZY_BROADCAST_SIZE):
        return materialize_value(view)
    cdef Node node = None
    if prepare_view_source(view.base, element_count):
        node = create_view_node(view.base.node, layout)
    return materialize_value(view) if node is None else create_lazy_array(node, None)
