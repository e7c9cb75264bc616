# cython: nonecheck=True
"""Represents a lazy complex array as two real nodes, its parts.

The node of such an array is a pair: an op with the parts as its operands, and with their shape and
dtype. It keeps the parts visible to the analyses of hazards and retained memory. No back end
receives it: each part is stored into `.real` or `.imag` of the result. Both parts of a selection,
which is a lazy `array[mask]`, are COMPRESS nodes.
"""
from cwise._cpu.evaluate cimport evaluate
from cwise._cpu.runtime.allocator cimport allocate_result
from cwise._cpu.runtime.mask_indexing cimport compress_inputs
from cwise._fuse.tracer.lazy_array cimport (
    create_lazy_array_unregistered, get_min_deferred_element_count, is_unmaterialized,
    register_node,
)
from cwise._ir.buffer_ownership cimport create_bound_host_leaf
from cwise._ir.layout cimport MAX_AXES, IterationSpace, compute_dense_strides
from cwise._ir.node cimport (
    COMPRESS, create_compress_node, create_leaf, create_store_node, create_typed_op_node,
    get_iteration_space, have_same_shape,
)
from cwise._ir.operation cimport NO_TYPE, Operation, get_requested_type
from cwise._ir.views cimport create_meta_array, create_strided_array
from cwise._ops.operand cimport FLOAT64, TYPE_MASK, Operand, bind_operand, has_nonstandard_dtype

import numpy as np

from cwise._interop.adapter import ArrayAdapter
from cwise._ir.operation import OPERATIONS
from cwise._ops.lowering import LoweringResult
from cwise._ops.operand import get_type_code_name

cnp.import_array()

cdef enum:
    THRESHOLD_MULTIPLIER = 8  # NumPy's complex loops are faster while the arrays fit the cache


def lower_pair(builder, definition, type_codes, dtype) -> LoweringResult:
    part_dtype = get_type_code_name(type_codes[0])
    return LoweringResult(0, part_dtype, [part_dtype] * 2)


cdef dict operations = OPERATIONS
cdef Operation PAIR = Operation(OPERATIONS["add"].definition._replace(name="complex"), lower_pair)
cdef cnp.dtype COMPLEX64 = np.dtype("complex64"), COMPLEX128 = np.dtype("complex128")
cdef dict PART_DTYPES = {COMPLEX64: np.dtype("float32"), COMPLEX128: np.dtype("float64")}


cdef inline cnp.dtype get_complex_dtype(Node part):
    return COMPLEX128 if part.type_code & TYPE_MASK == FLOAT64 else COMPLEX64


class ComplexAdapter(ArrayAdapter):
    """The adapter of a lazy array whose node is a pair."""

    def __init__(self, cnp.dtype dtype, bint is_selection):
        self.dtype = dtype
        self.metadata_attributes = frozenset(
            () if is_selection else ("dtype", "itemsize", "nbytes", "ndim", "shape", "size")
        )

    def create_meta_array(self, Node pair):
        cdef cnp.ndarray meta_array = create_meta_array(pair)
        return create_strided_array(
            None, cnp.PyArray_BYTES(meta_array), self.dtype, meta_array.ndim, meta_array.shape,
            meta_array.strides,
        )


cdef object adapter_class = ComplexAdapter
cdef dict ADAPTERS = {
    (dtype, is_selection): ComplexAdapter(dtype, is_selection)
    for dtype in PART_DTYPES for is_selection in (False, True)
}


cdef Py_ssize_t get_min_complex_element_count() noexcept:
    """Return the size from which ops on complex ndarrays are deferred."""
    return THRESHOLD_MULTIPLIER * (get_min_deferred_element_count() - 1)


cdef bint is_lazy_complex(object value) noexcept:
    return is_unmaterialized(value) and type((<LazyArray>value).adapter) is adapter_class


cdef bint is_complex_ndarray(object value) noexcept:
    """Return whether `value` is a complex64 or complex128 ndarray with native byte order."""
    return (
        type(value) is cnp.ndarray
        and cnp.PyArray_TYPE(<cnp.ndarray>value) in (cnp.NPY_CFLOAT, cnp.NPY_CDOUBLE)
        and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value) and not has_nonstandard_dtype(value)
    )


cpdef Node record_node(operation, first, second=None, third=None):
    """Return a registered node for `operation`, which may be an op name, on nodes and scalars."""
    cdef Operation op = operations[operation] if type(operation) is str else operation
    operands = [x if type(x) is Node else create_leaf(x) for x in (first, second, third)[:op.arity]]
    return register_node(create_typed_op_node(op, operands, NO_TYPE))


cdef Node create_input_leaf(object value):
    cdef Operand operand
    if not bind_operand(value, &operand):
        raise TypeError(f"value must be a real ndarray or scalar, got {type(value).__name__}")
    return create_bound_host_leaf(value, &operand, None)


cdef Node cast_part(Node part, int type_index):
    """Return all elements of `part`, including those that a mask excludes, as `type_index`."""
    part = part.first if part.kind == COMPRESS else part
    if part.type_code & TYPE_MASK == type_index:
        return part
    return register_node(create_typed_op_node(operations["astype"], [part], type_index))


cpdef tuple get_parts(object value, cnp.dtype dtype):
    """Return the parts of `value`, cast to those of the complex `dtype`.

    `value` is a real or complex scalar, ndarray or unmaterialized lazy array, or a tuple of parts.
    """
    cdef Node real, imag = None
    part_dtype = PART_DTYPES[dtype]
    if type(value) is tuple:
        real, imag = value
    elif is_lazy_complex(value):
        real, imag = (<LazyArray>value).node.first, (<LazyArray>value).node.second
    elif type(value) is LazyArray:
        real = (<LazyArray>value).node
    elif type(value) is not cnp.ndarray or not cnp.PyArray_NDIM(<cnp.ndarray>value):
        scalar = (<object>dtype).type(value[()] if type(value) is cnp.ndarray else value)
        return create_leaf(scalar.real), create_leaf(scalar.imag)
    elif is_complex_ndarray(value):
        real, imag = create_input_leaf(value.real), create_input_leaf(value.imag)
    else:
        real = create_input_leaf(value)
    cdef int type_index = get_requested_type(part_dtype)
    imag = create_leaf(part_dtype.type(0)) if imag is None else imag
    return cast_part(real, type_index), cast_part(imag, type_index)


cdef Node get_selection_mask(object value):
    """Return the mask of a real or complex selection, or None if `value` is no selection."""
    if not is_unmaterialized(value):
        return None
    cdef Node node = (<LazyArray>value).node
    node = node.first if is_lazy_complex(value) else node
    return node.second if node.kind == COMPRESS else None


cdef Node create_pair_node(tuple parts, Node layout, Node mask):
    """Return the pair of `parts`, of which the first has the shape of the result.

    `layout` has the strides of the eager result, and `mask` makes it a selection. Each may be None.
    """
    cdef Node real = parts[0], imag = parts[1], part
    if not have_same_shape(imag, real):
        imag = record_node("where", True, imag, real)  # which only broadcasts `imag`
    for part in (real, imag) if layout is not None else ():
        if part.arity and not (part.use_count or part.handle_count):
            part.strides = layout.strides
    if mask is not None:
        real, imag = create_compress_node(real, mask), create_compress_node(imag, mask)
    cdef Node pair = record_node(PAIR, real, imag)
    if layout is not None:
        pair.strides = layout.strides
    return pair


cdef LazyArray create_lazy_complex(Node pair):
    adapter = ADAPTERS[get_complex_dtype(pair), pair.first.kind == COMPRESS]
    return create_lazy_array_unregistered(pair, adapter)


cdef list create_part_stores(tuple parts, cnp.ndarray destination, Node mask):
    """Return the STORE nodes that write `parts` into the complex array `destination`."""
    return [
        create_store_node(parts[0], create_leaf((<object>destination).real), mask),
        create_store_node(parts[1], create_leaf((<object>destination).imag), mask),
    ]


cdef cnp.ndarray create_complex_layout(Node pair):
    """Return the complex layout array of `pair`. `_ir/views.pyx` defines layout array."""
    cdef IterationSpace space
    cdef cnp.npy_intp strides[MAX_AXES]
    cdef cnp.dtype dtype = get_complex_dtype(pair)
    get_iteration_space(pair, &space)
    compute_dense_strides(&space, dtype.itemsize, strides)
    return create_strided_array(
        None, cnp.PyArray_BYTES(create_meta_array(pair)), dtype, space.ndim, space.shape, strides
    )


def allocate_complex_result(str name, Node pair not None, log) -> tuple:
    """Return an array for the value of `pair`, and the STORE nodes that fill it.

    The array of a scalar has one element. `name` and `log` are as for `evaluate`.
    """
    cdef IterationSpace space
    cdef Node mask, store
    if pair.first.kind == COMPRESS:
        mask = pair.first.second
        evaluate(name, [mask], log)
        pair = create_typed_op_node(PAIR, [pair.first.first, pair.second.first], NO_TYPE)
        pair = compress_inputs(create_compress_node(pair, mask))
    get_iteration_space(pair, &space)
    dtype = get_complex_dtype(pair)
    array = allocate_result(&space, dtype) if space.ndim else np.empty(1, dtype)
    stores = create_part_stores((pair.first, pair.second), array, None)
    for store in stores:
        store.second.is_unaliased = True
    return array, stores
