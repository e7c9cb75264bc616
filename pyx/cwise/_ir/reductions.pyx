"""Primitive reduction nodes, and the decomposition of each public reduction into primitives.

`axes` is a bit mask of the reduced axes, and `type_index` is an index into TYPE_NAMES. A primitive
is a reduction that one kernel computes. A `base` is a reduction's name without its "nan" prefix.
"""
from cpython.long cimport PyLong_AsLongLongAndOverflow

cimport numpy as cnp

from cwise._ir.layout cimport IterationSpace
from cwise._ir.node cimport (
    REDUCE, create_leaf, create_typed_op_node, get_dense_strides, get_iteration_space, make_shape,
)
from cwise._ir.operation cimport NO_TYPE, Operation, get_requested_type
from cwise._ir.views cimport count_unrolled_elements
from cwise._ops.operand cimport BOOL, FLOAT64, SCALAR_FLAG, TYPE_MASK, get_dtype

from types import SimpleNamespace

import numpy as np

from cwise._ir.operation import OPERATIONS
from cwise._ops.operand import TYPE_NAMES
from cwise._ops.reduction_table import REDUCTION_KERNELS, REDUCTIONS

cnp.import_array()

cdef enum:
    MAX_NDIM = 64  # the width of an axis mask

cdef int INT64 = TYPE_NAMES.index("int64"), UINT8 = TYPE_NAMES.index("uint8")
cdef int UINT64 = TYPE_NAMES.index("uint64"), FLOAT32 = TYPE_NAMES.index("float32")
cdef int LONGDOUBLE = TYPE_NAMES.index("longdouble")
cdef dict elementwise_operations = OPERATIONS
# The name of each reduction without its "nan" prefix.
cdef dict base_names = {definition.name: definition.base for definition in REDUCTIONS}
cdef dict reduction_operations = {
    name: Operation(SimpleNamespace(name=name, operands="xy" if name == "find" else "x"), None)
    for name in [*[kernel.name for kernel in REDUCTION_KERNELS], "count", "find", "squeeze"]
}
REDUCTION_OPERATIONS = reduction_operations


cdef Node allocate_reduction_node(
    str name, Node first, Node second, uint64_t axes, int type_index, const IterationSpace* space
):
    cdef Node node = Node.__new__(Node)
    node.kind, node.operation = REDUCE, reduction_operations[name]
    node.requested, node.reduction_axis_mask = NO_TYPE, axes
    node.set_operands(first, second, None)
    node.dims = make_shape(space.ndim, space.shape, None)
    node.strides = None if space.is_flat else get_dense_strides(space)
    node.type_code = type_index | (0 if space.ndim else SCALAR_FLAG)
    node.depends_on_reduction, node.cost_ns_per_element = True, 0
    return node


cpdef Node create_reduction_node(str name, Node source, uint64_t axes, Node targets=None):
    """Return the primitive reduction `name` of `source`, in which `axes` have length 1.

    `source` must be nonempty and have no check that can fail. The reduction "find" returns the
    index of the first element that equals `targets`.
    """
    cdef IterationSpace space
    cdef int axis
    get_iteration_space(source, &space)
    for axis in range(space.ndim):
        space.shape[axis] = 1 if axes >> axis & 1 else space.shape[axis]
    space.is_flat |= targets is not None  # NumPy's indices are in C order
    type_index = INT64 if name == "count" or targets is not None else source.type_code & TYPE_MASK
    cdef Node node = allocate_reduction_node(name, source, targets, axes, type_index, &space)
    node.needs_rewrite |= count_unrolled_elements(node) > 0
    return node


cpdef Node squeeze_axes(Node node, uint64_t axes):
    """Remove `axes` from `node`, which is a reduction or an element-wise op on reductions."""
    cdef IterationSpace space, squeezed
    cdef int new_axis_indices[MAX_NDIM]
    cdef int axis, order_index = 0
    get_iteration_space(node, &space)
    squeezed.ndim, squeezed.is_flat = 0, space.is_flat
    for axis in range(space.ndim):
        if not axes >> axis & 1:
            new_axis_indices[axis] = squeezed.ndim
            squeezed.shape[squeezed.ndim] = space.shape[axis]
            squeezed.ndim += 1
    for axis in range(space.ndim):
        if not axes >> space.order[axis] & 1:
            squeezed.order[order_index] = new_axis_indices[space.order[axis]]
            order_index += 1
    return allocate_reduction_node(
        "squeeze", node, None, axes, node.type_code & TYPE_MASK, &squeezed
    )


cdef uint64_t get_axis_mask(object axis, int ndim) noexcept:
    """Return the bit mask of `axis`, which is None, an int or a tuple of ints.

    Return 0 if `axis` is empty, repeats an axis, is out of range or has another type.
    """
    cdef uint64_t axes = 0
    cdef int overflow = 0
    cdef long long index
    if axis is None:
        return ~<uint64_t>0 >> (MAX_NDIM - ndim) if ndim else 0
    for entry in <tuple>axis if type(axis) is tuple else (axis,):
        index = PyLong_AsLongLongAndOverflow(entry, &overflow) if type(entry) is int else ndim
        index += ndim * (index < 0)
        if overflow or not 0 <= index < ndim or axes >> index & 1:
            return 0
        axes |= <uint64_t>1 << index
    return axes


cpdef Node apply_op(str name, first, second=None, third=None):
    """Return the node of the element-wise op `name` on nodes, arrays and scalars."""
    cdef Operation operation = elementwise_operations[name]
    values = (first, second, third)[:operation.arity]
    return create_typed_op_node(
        operation, [x if type(x) is Node else create_leaf(x) for x in values], NO_TYPE
    )


cdef Node cast_node(Node node, int type_index):
    if node.type_code & TYPE_MASK == type_index:
        return node
    return create_typed_op_node(elementwise_operations["astype"], [node], type_index)


cdef inline bint is_float(int type_index) noexcept:
    return type_index > UINT64


cdef int get_compute_type(int type_index) noexcept:
    """Return FLOAT32 for a 16-bit float type, and `type_index` for any other type."""
    return (
        FLOAT32 if is_float(type_index) and not FLOAT32 <= type_index <= LONGDOUBLE else type_index
    )


cdef object make_scalar(object value, int type_index):
    return np.array(value, get_dtype(type_index))


cdef Node apply_mask(Node x, Node where, fill_value):
    if where is None:
        return x
    return apply_op("where", where, x, make_scalar(fill_value, x.type_code))


cdef Node build_sum_or_product(str name, Node x, uint64_t axes, int type_index, Node where):
    """Return the `sum`, `nansum` or `prod` of `x` cast to `type_index`, in the accumulator type."""
    if type_index == BOOL:
        return build_any_or_all("all" if name == "prod" else "any", x, axes, where)
    if x.type_code == BOOL and name != "prod":
        x = create_reduction_node("count", apply_mask(x, where, 0), axes)
        return cast_node(x, get_compute_type(type_index)) if is_float(type_index) else x
    if name == "nansum" and not is_float(type_index):
        name, x = "sum", apply_op("where", apply_op("isnan", x), 0, x)
    x = cast_node(
        cast_node(x, type_index),
        get_compute_type(type_index) if is_float(type_index) or type_index == UINT64 else INT64,
    )
    return create_reduction_node(name, apply_mask(x, where, name == "prod"), axes)


cdef Node build_any_or_all(str name, Node x, uint64_t axes, Node where):
    x = apply_mask(cast_node(x, BOOL), where, name == "all")
    return normalize_bools(create_reduction_node("min" if name == "all" else "max", x, axes))


cdef object build_element_count(Node x, uint64_t axes, bint skips_nan, Node where, int type_index):
    """Return the number of elements reduced into each result: an int, or a node of `type_index`."""
    cdef Py_ssize_t count = 1
    cdef int axis
    if where is not None:
        if skips_nan:
            where = apply_op("logical_and", where, apply_op("equal", x, x))
        return cast_node(create_reduction_node("count", where, axes), type_index)
    if skips_nan:
        x = cast_node(x, get_compute_type(x.type_code))
        return cast_node(create_reduction_node("count_non_nan", x, axes), type_index)
    for axis in range(x.dims.ndim):
        count *= x.dims.lengths[axis] if axes >> axis & 1 else 1
    return count


cdef Node build_moment(
    str base, Node x, uint64_t axes, int type_index, bint skips_nan, ddof, Node where, Node mean
):
    """Return the mean, var or std, as `base` names. The variance uses the two-pass algorithm."""
    cdef int compute_type = get_compute_type(type_index) if is_float(type_index) else FLOAT64
    count = build_element_count(x, axes, skips_nan, where, compute_type)
    if base != "mean":
        x = cast_node(x, compute_type)
    if mean is None:
        mean = build_sum_or_product(
            "nansum" if skips_nan else "sum", x, axes, get_compute_type(type_index), where
        )
        mean = apply_op("divide", cast_node(mean, compute_type), count)
    if base == "mean":
        return mean
    cdef Node result = apply_mask(apply_op("subtract", x, cast_node(mean, compute_type)), where, 0)
    if skips_nan:
        result = apply_op("where", apply_op("isnan", x), 0, result)
    if isinstance(count, Node):
        count = apply_op("subtract", count, ddof)
        count = apply_op("where", apply_op("greater", count, 0), count, np.nan if skips_nan else 0)
    else:
        count = max(count - ddof, 0)
    result = apply_op("divide", create_reduction_node("sum_squares", result, axes), count)
    return apply_op("sqrt", result) if base == "std" else result


cpdef Node build_reduction(
    str name, Node x, uint64_t axes, bint keepdims, dtype=None, ddof=0, initial=None,
    Node where=None, Node mean=None,
):
    """Return the graph of the public reduction `name`.

    The caller must validate the arguments and broadcast `where` to the shape of `x`.
    """
    cdef str base = base_names[name]
    cdef int input_type = x.type_code, type_index = get_requested_type(dtype)
    cdef bint skips_nan = len(base) != len(name) and is_float(input_type)
    cdef Node result
    if base == "sum" or base == "prod":
        if type_index == NO_TYPE:
            type_index = (
                input_type if is_float(input_type) else UINT64 if input_type >= UINT8 else INT64
            )
        result = build_sum_or_product(name if skips_nan else base, x, axes, type_index, where)
        if initial is not None:
            initial_node = cast_node(
                create_leaf(make_scalar(initial, type_index)), result.type_code
            )
            result = apply_op("add" if base == "sum" else "multiply", result, initial_node)
    elif base == "max" or base == "min":
        type_index, x = input_type, cast_node(x, get_compute_type(input_type))
        result = create_reduction_node(
            name if skips_nan else base, apply_mask(x, where, initial), axes
        )
        if initial is not None:
            initial_node = cast_node(create_leaf(make_scalar(initial, input_type)), x.type_code)
            result = apply_op(f"f{base}" if skips_nan else f"{base}imum", result, initial_node)
    elif base == "argmax" or base == "argmin":
        type_index = INT64
        x = normalize_bools(x) if input_type == BOOL else cast_node(x, get_compute_type(input_type))
        result = create_reduction_node(
            "find", x, axes, create_reduction_node("nan" * skips_nan + base[3:], x, axes)
        )
    elif base == "any" or base == "all":
        type_index, result = BOOL, build_any_or_all(base, x, axes, where)
    elif base == "count_nonzero":
        type_index, result = INT64, create_reduction_node("count", cast_node(x, BOOL), axes)
    else:
        if type_index == NO_TYPE:
            type_index = input_type if is_float(input_type) else FLOAT64
        result = build_moment(base, x, axes, type_index, skips_nan, ddof, where, mean)
    if input_type == BOOL and type_index == BOOL and (base == "max" or base == "min"):
        result = normalize_bools(result)
    result = cast_node(result, type_index)
    return result if keepdims else squeeze_axes(result, axes)


cdef Node normalize_bools(Node bools):
    """Return `bools` with each nonzero byte, which NumPy treats as true, replaced by 1."""
    return apply_op("not_equal", bools, False)
