"""The hazard analysis: finds the reads that a store could overwrite, on the CPU and on a GPU.

The tracer asks which lazy arrays to compute before a write (`mark_readers`). A back end asks how to
run the stores of one graph as if all reads came first (`resolve_hazards`).
"""
cimport cython
from libcpp.vector cimport vector

from cwise._ir.buffer_ownership cimport has_external_buffer
from cwise._ir.flat_graph cimport IS_DUPLICATE, IS_OVERWRITTEN
from cwise._ir.layout cimport may_overlap, overlaps_itself
from cwise._ir.node cimport (
    INPUT, STORE, TABLE, Node, Shape, are_equal_shapes, broadcast_shapes, sort_topologically,
)
from cwise._ops.operand cimport bind_array, get_itemsize

import numpy as np

cnp.import_array()

cdef enum:
    NO_GROUP = -1
    SEVERAL_GROUPS = -2


@cython.no_gc
cdef class RemoteArray:
    """The base class of a leaf's value that is not in host memory."""


cdef inline bint bind_memory(Node leaf, Operand* operand) except -1:
    """Bind the array of `leaf` to `operand`. Return False for a scalar or an empty array."""
    if not leaf.dims.size:
        return False
    if type(leaf.value) is cnp.ndarray:
        return bind_array(<cnp.ndarray>leaf.value, operand)
    return (
        isinstance(leaf.value, RemoteArray)
        and bind_array((<RemoteArray>leaf.value).layout_array, operand)
    )


cdef Overlap classify_overlap(const Operand* source, const Operand* destination) except *:
    """Return how a store into `destination` affects `source`, which is broadcast to its shape."""
    cdef int offset, source_axis, axis
    if not may_overlap(source, destination):
        return DISJOINT
    if source.data != destination.data or source.itemsize != destination.itemsize:
        return OVERWRITTEN
    for offset in range(1, max(source.ndim, destination.ndim) + 1):
        source_axis, axis = source.ndim - offset, destination.ndim - offset
        if axis < 0 or destination.shape[axis] == 1:
            if source_axis >= 0 and source.shape[source_axis] != 1:
                return OVERWRITTEN
        elif (
            source_axis < 0 or source.shape[source_axis] != destination.shape[axis]
            or source.strides[source_axis] != destination.strides[axis]
        ):
            return OVERWRITTEN
    return OVERWRITTEN if overlaps_itself(destination) else IN_PLACE


cdef int validate_stores(str name, list roots) except -1:
    """Raise ValueError if a store's operands do not fit its destination, or two stores overlap."""
    cdef Operand destination, earlier_destination
    cdef Node root, earlier
    cdef Shape shape
    cdef Py_ssize_t i
    for i, root in enumerate(roots):
        if root.kind != STORE:
            continue
        for operand in (root.first, root.third):
            shape = root.dims if operand is None else (<Node>operand).dims
            shape = broadcast_shapes(root.dims, shape)
            if not are_equal_shapes(shape, root.dims):
                raise ValueError(
                    f"{name}: out has shape {root.shape}, but the result has shape "
                    f"{operand.shape if shape is None else shape.as_tuple()}"
                )
        for earlier in roots[:i] if i and bind_memory(root.second, &destination) else ():
            if earlier.kind == STORE and bind_memory(earlier.second, &earlier_destination):
                if may_overlap(&earlier_destination, &destination):
                    raise ValueError(f"{name}: the arrays in out must not share memory")
    return 0


cdef inline Shape get_root_shape(FlatGraph graph, int root_index):
    cdef Node out = graph.get_out(root_index)
    return graph.get_node(graph.roots[root_index]).dims if out is None else out.dims


cdef inline void add_reader(int* reader, int group) noexcept:
    reader[0] = group if reader[0] == NO_GROUP or reader[0] == group else SEVERAL_GROUPS


cdef int find_group(FlatGraph graph, int root_index) except -1:
    """Return the first root with the same shape and mask. Such roots share a fusion group."""
    cdef Shape shape = get_root_shape(graph, root_index)
    cdef int i = 0
    while not (
        graph.masks[i] == graph.masks[root_index]
        and are_equal_shapes(get_root_shape(graph, i), shape)
    ):
        i += 1
    return i


cdef vector[int] find_reader_groups(FlatGraph graph) except *:
    """For each value, the result of `find_group` for the roots that need it, or SEVERAL_GROUPS."""
    cdef vector[int] readers = vector[int](graph.values.size(), NO_GROUP)
    cdef int position, group, i, k
    for i in range(<int>graph.roots.size()):
        group = find_group(graph, i)
        add_reader(&readers[graph.roots[i]], group)
        if graph.masks[i] >= 0:
            add_reader(&readers[graph.masks[i]], group)
    for position in reversed(range(<int>readers.size())):
        for k in range(graph.values[position].arity):
            add_reader(&readers[graph.values[position].operands[k]], readers[position])
    return readers


cdef int mark_overwritten_inputs(FlatGraph graph, int root_index, vector[int]& readers) except -1:
    """Flag the inputs that the store of one root overwrites. `readers` is filled on demand."""
    cdef Operand source, destination
    cdef Overlap overlap
    cdef Node node = graph.get_out(root_index)
    cdef int position
    if node is None or node.is_unaliased or not bind_memory(node, &destination):
        return 0
    for position in range(<int>graph.values.size()):
        if graph.values[position].arity or graph.values[position].flags & IS_DUPLICATE:
            continue
        node = graph.get_node(position)
        # The CPU back end copies a 0-d input before it runs any store.
        if node.kind == INPUT and not node.dims.ndim and type(node.value) is cnp.ndarray:
            continue
        if not bind_memory(node, &source):
            continue
        overlap = classify_overlap(&source, &destination)
        if overlap == IN_PLACE and graph.roots.size() > 1:
            if readers.empty():
                readers = find_reader_groups(graph)
            if readers[position] != find_group(graph, root_index):
                overlap = OVERWRITTEN
        if overlap == OVERWRITTEN or (overlap == IN_PLACE and node.kind == TABLE):
            graph.values[position].flags |= IS_OVERWRITTEN
    return 0


cdef HazardResolution resolve_hazards(FlatGraph graph) except *:
    """Choose between copying overwritten inputs and buffering results, by the memory they need."""
    cdef Py_ssize_t input_bytes = 0, result_bytes = 0
    cdef vector[int] readers
    cdef bint has_mask = False
    cdef Node node
    cdef int i
    if graph.outs is None:
        return NO_HAZARD
    for i in range(<int>graph.roots.size()):
        mark_overwritten_inputs(graph, i, readers)
        node = graph.get_node(graph.roots[i])
        has_mask |= graph.masks[i] >= 0
        if node.arity and graph.get_out(i) is not None:
            result_bytes += node.dims.size * get_itemsize(node.type_code)
    for i in range(<int>graph.values.size()):
        if graph.values[i].flags & IS_OVERWRITTEN:
            node = graph.get_node(i)
            if node.kind == TABLE:  # a copy could have other strides than its offsets assume
                return BUFFER_RESULTS
            input_bytes += node.dims.size * get_itemsize(node.type_code)
    if not input_bytes:
        return NO_HAZARD
    if graph.has_check and has_mask:  # an operand check must see only the selected elements
        return COPY_INPUTS
    return BUFFER_RESULTS if 0 < result_bytes < input_bytes else COPY_INPUTS


cdef int mark_readers(list roots, list arrays, list stored_nodes) except -1:
    """Set `has_hazard` on each node under `roots` to whether it reads one of the ndarrays `arrays`.

    The write turns `stored_nodes`, which may be None, into leaves, so they do not count as readers.
    """
    cdef list order = sort_topologically(roots)
    cdef Operand source, destination
    cdef Node node
    cdef int k
    for node in order:
        node.has_hazard = False
    for array in arrays:
        bind_array(array, &destination)
        # Two memory maps of one file alias each other at different addresses.
        may_be_mapped = has_external_buffer(array)
        for node in order:
            if type(node.value) is cnp.ndarray and bind_memory(node, &source):
                node.has_hazard |= (
                    (may_be_mapped and node.has_external_buffer)
                    or may_overlap(&source, &destination)
                )
            for k in range(node.arity):
                node.has_hazard |= node.operand(k).has_hazard
            if stored_nodes and node in stored_nodes:
                node.has_hazard = False
    return 0


cdef object copy_preserving_broadcast(object array):
    """Return a copy of an overwritten input, in which axes of stride 0 keep that stride."""
    if 0 not in array.strides:
        return cnp.PyArray_NewCopy(array, cnp.NPY_KEEPORDER)
    index = tuple([slice(None if stride else 1) for stride in array.strides])
    return np.broadcast_to(array[index].copy("K"), array.shape)
