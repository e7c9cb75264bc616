"""Branch-free `array[mask]` and `array[mask] = values` for a boolean `mask`.

NumPy's implementation mispredicts a branch for each run of equal mask elements.
"""
from cwise._cpu.runtime.allocator cimport allocate_like
from cwise._cpu.runtime.elementwise_loop cimport copy_kernels
from cwise._ir.layout cimport has_shape, may_overlap
from cwise._ir.node cimport clone_op_node, create_leaf, sort_topologically
from cwise._kernels.loops.abi cimport StridedRegion
from cwise._ops.operand cimport BOOL, Operand, bind_array

cnp.import_array()


cdef bint bind_masked_row(
    cnp.ndarray array, cnp.ndarray mask, Operand* elements, Operand* flags, StridedRegion* row
) except -1:
    """Bind `array` to `elements` and `mask` to `flags`, and describe `array` as one `row`.

    Return False unless `mask` is a C-contiguous bool array with the shape of `array`, and the
    elements of `array` in C order have a constant stride.
    """
    cdef int axis
    if not (bind_array(array, elements) and bind_array(mask, flags) and flags.type_code == BOOL):
        return False
    if not (
        flags.is_contiguous and elements.ndim and has_shape(flags, elements.ndim, elements.shape)
    ):
        return False
    row[0] = StridedRegion(elements.data, 1, 0, 1, elements.itemsize)
    for axis in reversed(range(elements.ndim)):
        if row.column_count == 1:
            row.column_stride = elements.strides[axis]
        elif (
            elements.shape[axis] > 1
            and elements.strides[axis] != row.column_count * row.column_stride
        ):
            return False
        row.column_count *= elements.shape[axis]
    return True


cdef object compress_by_mask(cnp.ndarray array, cnp.ndarray mask):
    """Return `array[mask]`, or None if the caller must fall back to NumPy."""
    cdef Operand elements, flags
    cdef StridedRegion row
    if not bind_masked_row(array, mask, &elements, &flags, &row):
        return None
    cdef cnp.npy_intp true_count = copy_kernels.count_true(flags.data, row.column_count)
    elements.ndim, elements.shape = 1, &true_count
    cdef cnp.ndarray result = allocate_like(&elements, true_count, array.dtype)
    cdef char* target = cnp.PyArray_BYTES(result)
    with nogil:
        copy_kernels.by_itemsize[elements.itemsize].compress(&row, flags.data, target, true_count)
    return result


cdef bint scatter_by_mask(cnp.ndarray array, cnp.ndarray mask, cnp.ndarray values) except -1:
    """Execute `array[mask] = values`, or return False if the caller must fall back to NumPy.

    `array` must be writable.
    """
    cdef Operand elements, flags, source
    cdef StridedRegion row
    if not (bind_masked_row(array, mask, &elements, &flags, &row) and bind_array(values, &source)):
        return False
    if source.ndim != 1 or not source.is_contiguous or source.type_code != elements.type_code:
        return False
    if (
        source.is_byteswapped != elements.is_byteswapped
        or may_overlap(&elements, &source)
        or may_overlap(&elements, &flags)
    ):
        return False
    if source.shape[0] != copy_kernels.count_true(flags.data, row.column_count):
        return False
    with nogil:
        copy_kernels.by_itemsize[elements.itemsize].expand(
            &row, flags.data, source.data, source.shape[0]
        )
    return True


cdef Node compress_inputs(Node selection):
    """Return a graph that computes a COMPRESS node from the selected elements of its inputs.

    The mask must be materialized.
    """
    cdef dict new_nodes = {None: None}, compressed_leaves = {}
    cdef Node node
    mask = selection.second.value
    for node in sort_topologically([selection.first]):
        if node.arity:
            new_nodes[node] = clone_op_node(
                node, new_nodes[node.first], new_nodes[node.second], new_nodes[node.third]
            )
            continue
        if node.dims.ndim and id(node.value) not in compressed_leaves:
            selected = compress_by_mask(node.value, mask)
            selected = node.value[mask] if selected is None else selected
            compressed_leaves[id(node.value)] = create_leaf(selected)
        new_nodes[node] = compressed_leaves[id(node.value)] if node.dims.ndim else node
    return new_nodes[selection.first]
