"""Creates the nodes that only move elements: views, copies and concatenations.

A meta array has the dtype and shape of a node, and a layout array also has its eager strides.
Neither has data. A NumPy view of a layout array describes that view of the node.
"""
from cpython.ref cimport Py_INCREF

from cwise._ir.index_map cimport (
    MAX_MAP_AXES, Split, compose_map, compute_c_steps, make_identity_map,
)
from cwise._ir.layout cimport MAX_AXES, IterationSpace, compute_dense_strides
from cwise._ir.node cimport CONCAT, MAX_SHORT_AXIS_LENGTH, VIEW, get_iteration_space, make_shape
from cwise._ops.operand cimport TYPE_MASK, get_dtype, get_itemsize

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_NewFromDescr(
        type cls, cnp.dtype dtype, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* parent,
    )

# Limits for unrolling a reduction into element-wise ops on views of its operand.
cdef enum:
    MAX_UNROLLED_ELEMENT_COUNT = 32  # per result
    MIN_RESULTS_PER_UNROLLED_ELEMENT = 512

cdef cnp.npy_intp ZEROS[MAX_AXES]  # the strides of a meta array, and the address of both kinds


cdef cnp.ndarray create_strided_array(
    object base, char* data, cnp.dtype dtype, int ndim, const cnp.npy_intp* lengths,
    const cnp.npy_intp* strides,
):
    """Return an array at the address `data`. It keeps `base` alive, and is writable if that is."""
    cdef int flags = 0 if base is None else cnp.PyArray_FLAGS(base) & cnp.NPY_ARRAY_WRITEABLE
    Py_INCREF(dtype)  # PyArray_NewFromDescr steals this reference
    cdef cnp.ndarray result = PyArray_NewFromDescr(
        cnp.ndarray, dtype, ndim, lengths, strides, data, flags, NULL
    )
    if base is not None:
        cnp.set_array_base(result, base)
    return result


cdef inline cnp.ndarray create_dataless_array(Node node, const cnp.npy_intp* strides):
    return create_strided_array(
        None, <char*>ZEROS, get_dtype(node.type_code & TYPE_MASK), node.dims.ndim,
        node.dims.lengths, strides,
    )


cdef cnp.ndarray create_meta_array(Node node):
    return create_dataless_array(node, ZEROS)


cdef cnp.ndarray create_layout_array(Node node):
    """Return the layout array of `node`. Reading its elements would crash."""
    cdef IterationSpace space
    cdef cnp.npy_intp strides[MAX_AXES]
    get_iteration_space(node, &space)
    compute_dense_strides(&space, get_itemsize(node.type_code), strides)
    return create_dataless_array(node, strides)


cdef void initialize_view_node(
    Node node, Node source, const IndexMap* index_map, Shape shape
) noexcept:
    """Make `node`, which has no operands, an array of `shape` with mapped elements of `source`."""
    node.kind, node.dims, node.type_code = VIEW, shape, source.type_code & TYPE_MASK
    node.view_offset = index_map.offset
    node.view_steps = make_shape(index_map.ndim, index_map.steps, None)
    node.set_operands(source, None, None)
    node.load_count = shape.size * (source.load_count / source.dims.size if source.arity else 1)
    node.needs_rewrite = True


cdef Node create_mapped_node(Node source, const IndexMap* index_map, Shape shape):
    cdef Node node = Node.__new__(Node)
    initialize_view_node(node, source, index_map, shape)
    return node


cdef Node create_view_node(Node source, cnp.ndarray layout):
    """Return the node for `layout`, a nonempty view of the layout array of `source`.

    Return None if it has too many axes, or is not an affine map of the C order of `source`.
    """
    cdef IndexMap memory_map, index_map
    cdef IterationSpace space
    cdef cnp.npy_intp c_steps[MAX_AXES]
    cdef cnp.npy_intp lengths[MAX_AXES]
    cdef cnp.npy_intp steps[MAX_AXES]
    cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(layout)
    cdef Split split
    cdef int axis
    if layout.ndim > MAX_MAP_AXES:
        return None
    memory_map.ndim = layout.ndim
    memory_map.offset = (cnp.PyArray_BYTES(layout) - <char*>ZEROS) // itemsize
    for axis in range(layout.ndim):
        memory_map.lengths[axis] = layout.shape[axis]
        memory_map.steps[axis] = layout.strides[axis] // itemsize if layout.shape[axis] > 1 else 0
    get_iteration_space(source, &space)
    compute_c_steps(source.dims, space.ndim, c_steps)
    for axis in range(space.ndim):  # in memory order, the outermost first
        lengths[axis] = space.shape[space.order[space.ndim - 1 - axis]]
        steps[axis] = c_steps[space.order[space.ndim - 1 - axis]]
    if not compose_map(
        &memory_map, make_shape(space.ndim, lengths, source.dims), steps, &index_map, &split
    ):
        return None
    cdef Node node = create_mapped_node(
        source, &index_map, make_shape(layout.ndim, layout.shape, source.dims)
    )
    if layout.ndim > 1 and not cnp.PyArray_IS_C_CONTIGUOUS(layout):
        node.strides = make_shape(layout.ndim, layout.strides, None)
    return node


cpdef Node create_copy_node(Node source, tuple shape):
    """Return a C-order array of `shape`, which is nonempty and has at most MAX_MAP_AXES axes.

    It has the elements of `source` in C order, or repeats `source` if that is a scalar.
    """
    cdef cnp.npy_intp lengths[MAX_MAP_AXES]
    cdef int axis
    if len(shape) > MAX_MAP_AXES:
        raise ValueError(f"shape must have at most {<int>MAX_MAP_AXES} axes, got {len(shape)}")
    for axis in range(len(shape)):
        lengths[axis] = shape[axis]
    cdef Shape dims = make_shape(len(shape), lengths, source.dims)
    cdef IndexMap index_map = make_identity_map(dims)
    for axis in range(0 if source.dims.ndim else dims.ndim):
        index_map.steps[axis] = 0
    return create_mapped_node(source, &index_map, dims)


def create_slice_node(Node source not None, int axis, indices, Py_ssize_t length) -> Node:
    """Return the C-order array of `source` at the range `indices` along `axis`.

    That axis gets `length`, which is the length of `indices` unless a single index is repeated.
    """
    cdef IndexMap index_map = make_identity_map(source.dims)
    index_map.offset = indices.start * index_map.steps[axis]
    index_map.steps[axis] *= indices.step if len(indices) > 1 else 0
    index_map.lengths[axis] = length
    return create_mapped_node(
        source, &index_map, make_shape(index_map.ndim, index_map.lengths, None)
    )


cdef Node join_parts(list parts, int axis, int concat_depth):
    """Join `parts` as a balanced tree of CONCAT nodes, which all get `concat_depth`."""
    if len(parts) == 1:
        return parts[0]
    cdef Node first = join_parts(parts[:len(parts) // 2], axis, concat_depth)
    cdef Node second = join_parts(parts[len(parts) // 2:], axis, concat_depth)
    cdef Node node = Node.__new__(Node)
    cdef cnp.npy_intp lengths[MAX_AXES]
    cdef int i
    for i in range(first.dims.ndim):
        lengths[i] = first.dims.lengths[i] + (second.dims.lengths[i] if i == axis else 0)
    node.kind, node.dims = CONCAT, make_shape(first.dims.ndim, lengths, None)
    node.set_operands(first, second, None)
    node.type_code, node.concat_axis, node.concat_depth = first.type_code, axis, concat_depth
    node.cost_ns_per_element = max(first.cost_ns_per_element, second.cost_ns_per_element)
    for part in (first, second):
        node.load_count += (<Node>part).load_count if (<Node>part).arity else (<Node>part).dims.size
    node.needs_rewrite = True
    return node


cpdef Node create_concat_node(list parts, int axis):
    """Return the C-order concatenation of `parts` along `axis`, which is not negative.

    The parts are nonempty nodes of one dtype and at most MAX_MAP_AXES axes, and their shapes differ
    only along `axis`.
    """
    if len(parts) == 1:
        return create_copy_node(parts[0], parts[0].shape)
    return join_parts(parts, axis, 1 + max([(<Node>part).concat_depth for part in parts]))


cdef Py_ssize_t count_unrolled_elements(Node reduction) noexcept:
    """Return the elements per result if `reduction` is faster as element-wise ops, or else 0."""
    cdef Node source = reduction.first
    cdef Py_ssize_t count = source.dims.size // reduction.dims.size
    cdef IterationSpace space
    if not 1 < count <= MAX_UNROLLED_ELEMENT_COUNT or source.dims.ndim > MAX_MAP_AXES:
        return 0
    if reduction.dims.size < MIN_RESULTS_PER_UNROLLED_ELEMENT * count:
        return 0
    if source.needs_rewrite:
        return count
    get_iteration_space(source, &space)
    cdef Py_ssize_t row_length = space.shape[space.order[0]]
    if not reduction.reduction_axis_mask >> space.order[0] & 1:
        # A reduction group runs vectors along the results, if a row of them is long enough.
        return count if row_length <= MAX_SHORT_AXIS_LENGTH else 0
    return count if row_length <= MAX_UNROLLED_ROW_LENGTH else 0


def apply_view(Node source not None, transform) -> Node | None:
    """Return the node of `transform(source)`, or None if `create_view_node` cannot express it.

    `transform` returns a nonempty view of an ndarray without reading it.
    """
    return create_view_node(source, transform(create_layout_array(source)))
