"""The IR: a graph of nodes, each of which is an instruction. `node.pxd` lists the kinds."""
cimport cython
from libcpp.atomic cimport atomic

cimport numpy as cnp

from cwise._ir.layout cimport IterationSpace, compute_dense_strides, order_axes
from cwise._ir.operation cimport NO_MASK, NO_TYPE, Specialization, get_requested_type
from cwise._ops.operand cimport (
    MAX_OPERANDS, SCALAR_FLAG, TYPE_MASK, WEAK_INT, bind_operand, get_dtype,
    get_type_index, make_shape_tuple,
)

import numpy as np

from cwise._ops.operand import TYPE_NAMES
from cwise._ops.python_ints import convert_out_of_range_ints

cnp.import_array()

cdef int ADDRESS_TYPE_CODE = TYPE_NAMES.index("uint64") | SCALAR_FLAG
cdef atomic[long] traversal_counter
cdef Shape SCALAR_SHAPE = make_shape(0, NULL, None)


@cython.final
@cython.freelist(32)
cdef class Shape:
    """An immutable sequence of axis lengths (or strides) and their product, `size`."""

    cdef bint matches(self, int ndim, const cnp.npy_intp* lengths) noexcept:
        cdef int axis
        if ndim != self.ndim:
            return False
        for axis in range(ndim):
            if lengths[axis] != self.lengths[axis]:
                return False
        return True

    cdef tuple as_tuple(self):
        return make_shape_tuple(self.ndim, self.lengths)


cdef Shape make_shape(int ndim, const cnp.npy_intp* lengths, Shape shape_hint):
    """Return a Shape of `lengths`. `shape_hint` is reused if equal, to avoid an allocation."""
    if shape_hint is not None and shape_hint.matches(ndim, lengths):
        return shape_hint
    cdef Shape shape = Shape.__new__(Shape)
    cdef int axis
    shape.ndim, shape.size = ndim, 1
    for axis in range(ndim):
        shape.lengths[axis] = lengths[axis]
        shape.size *= lengths[axis]
    return shape


cdef Shape broadcast_shapes(Shape a, Shape b):
    """Return the broadcast shape of `a` and `b`, or None if they are incompatible."""
    if a.ndim < b.ndim:
        a, b = b, a
    if a is b or not b.ndim:
        return a
    cdef cnp.npy_intp lengths[MAX_AXES]
    cdef cnp.npy_intp b_length
    cdef int axis, leading_axis_count = a.ndim - b.ndim
    for axis in range(a.ndim):
        b_length = b.lengths[axis - leading_axis_count] if axis >= leading_axis_count else 1
        lengths[axis] = b_length if a.lengths[axis] == 1 else a.lengths[axis]
        if b_length != 1 and b_length != lengths[axis]:
            return None
    return make_shape(a.ndim, lengths, a)


cdef inline void inherit_from_operand(Node node, Node operand) noexcept:
    operand.use_count += 1
    node.cost_ns_per_element += operand.cost_ns_per_element
    node.depends_on_reduction |= operand.depends_on_reduction
    node.has_external_buffer |= operand.has_external_buffer
    node.needs_rewrite |= operand.needs_rewrite
    node.concat_depth = max(node.concat_depth, operand.concat_depth)


@cython.final
@cython.no_gc
@cython.freelist(64)
cdef class Node:
    """A value in the expression graph: a leaf, or an op on up to three nodes."""

    def __dealloc__(self):
        self.update_operand_use_counts(-1)

    cdef Node operand(self, int index):
        return self.first if index == 0 else self.second if index == 1 else self.third

    cdef void update_operand_use_counts(self, int change) noexcept:
        if self.arity > 0:
            self.first.use_count += change
        if self.arity > 1:
            self.second.use_count += change
        if self.arity > 2:
            self.third.use_count += change

    cdef void set_operands(self, Node first, Node second, Node third) noexcept:
        """Set the operands of a new node, and the facts that it inherits from them."""
        self.first, self.second, self.third = first, second, third
        self.arity = 1 + (second is not None) + (third is not None)
        inherit_from_operand(self, first)
        if second is not None:
            inherit_from_operand(self, second)
        if third is not None:
            inherit_from_operand(self, third)

    cpdef set_materialized_value(self, object value):
        """Turn an op into a leaf that holds `value`, and release its operands."""
        self.update_operand_use_counts(-1)
        self.kind, self.value = INPUT, value
        self.operation = self.lowered_op = self.first = self.second = self.third = None
        self.arity = self.cost_ns_per_element = self.is_checked = 0
        self.has_external_buffer = self.needs_rewrite = self.concat_depth = 0
        self.reduction_axis_mask = self.depends_on_reduction = 0

    @property
    def operands(self):
        return (self.first, self.second, self.third)[:self.arity]

    @property
    def shape(self):
        return self.dims.as_tuple()

    @property
    def axes(self):
        """The axes in memory order, by decreasing stride."""
        if self.strides is None:
            return list(range(self.dims.ndim))
        strides = map(abs, self.strides.as_tuple())
        return [axis for _, axis in sorted(zip(strides, range(self.dims.ndim)))][::-1]

    @property
    def dtype(self):
        """The NumPy dtype, or None for a Python scalar."""
        return get_dtype(self.type_code & TYPE_MASK) if self.type_code < WEAK_INT else None

    @property
    def requested_type(self):
        return None if self.requested == NO_TYPE else self.requested


cdef Node create_bound_leaf(object value, const Operand* operand, Shape shape_hint):
    """Return a leaf for `value`, which is already bound to `operand`."""
    cdef Node node = Node.__new__(Node)
    node.value, node.type_code = value, operand.type_code
    if operand.ndim:
        node.dims = make_shape(operand.ndim, operand.shape, shape_hint)
    else:
        node.dims = SCALAR_SHAPE
    if operand.ndim > 1 and not operand.is_contiguous:
        node.strides = make_shape(operand.ndim, operand.strides, None)
    return node


cpdef Node create_leaf(object value):
    """Return a leaf for an ndarray or a scalar with a supported dtype."""
    cdef Operand operand
    if not bind_operand(value, &operand):
        raise TypeError(f"expected a real ndarray or scalar, got {type(value).__name__}")
    return create_bound_leaf(value, &operand, None)


cpdef Node create_table_leaf(cnp.ndarray array):
    """Return a uint64 scalar leaf for the address of `array`, which a kernel may read anywhere."""
    cdef Node node = Node.__new__(Node)
    node.kind, node.value = TABLE, array
    node.dims, node.type_code = SCALAR_SHAPE, ADDRESS_TYPE_CODE
    return node


cpdef Node create_store_node(Node value, Node destination, Node mask=None):
    """Return a root that writes `value` into the leaf `destination` where `mask` is true."""
    cdef Node node = Node.__new__(Node)
    node.kind, node.dims, node.type_code = STORE, destination.dims, destination.type_code
    node.set_operands(value, destination, mask)
    return node


cdef Node create_compress_node(Node source, Node mask):
    """Return the node of `source[mask]`. Each array that `source` reads must have its shape."""
    cdef Node node = Node.__new__(Node)
    node.kind, node.dims, node.type_code = COMPRESS, source.dims, source.type_code
    node.set_operands(source, mask, None)
    node.needs_rewrite = True
    return node


cdef Shape create_shape_from_sequence(object sequence):
    cdef cnp.npy_intp lengths[MAX_AXES]
    cdef int axis
    if len(sequence) > MAX_AXES:
        raise ValueError(f"ndim must be at most {MAX_AXES}, got {len(sequence)}")
    for axis, length in enumerate(sequence):
        lengths[axis] = length
    return make_shape(len(sequence), lengths, None)


def create_remote_leaf(value, cnp.dtype dtype not None, shape, strides=None) -> Node:
    """Return a leaf for an array that is not in host memory, such as a GPU array."""
    cdef Node node = Node.__new__(Node)
    node.value, node.dims = value, create_shape_from_sequence(shape)
    node.type_code = get_type_index(dtype) | (0 if shape else SCALAR_FLAG)
    if strides is not None and len(shape) > 1:
        node.strides = create_shape_from_sequence(strides)
    return node


cdef int bind_leaf(Node node, Operand* operand) except -1:
    """Bind the array or scalar of the leaf `node` to `operand`."""
    if node.kind == TABLE:
        operand.array = NULL
        operand.ndim, operand.is_byteswapped, operand.overflows_int64 = 0, False, False
        operand.type_code, operand.itemsize = node.type_code, sizeof(size_t)
        operand.scalar.integer = <size_t>cnp.PyArray_DATA(node.value)
    elif not bind_operand(node.value, operand) or operand.type_code != node.type_code:
        raise RuntimeError(
            f"an input's dtype changed from {node.dtype} to {node.value.dtype} before the lazy op "
            "that reads it was evaluated"
        )
    return 0


cdef bint describe_node(Node node, Operand* operand) except -1:
    """Set the type and shape of `operand` from `node`. Return whether it is a host scalar leaf."""
    if node.kind == INPUT and not node.dims.ndim and bind_operand(node.value, operand):
        return True
    operand.type_code, operand.itemsize = node.type_code, 8
    operand.overflows_int64, operand.scalar.integer = False, 0
    operand.ndim, operand.shape = node.dims.ndim, node.dims.lengths
    return False


cdef bint may_fail(LoweredOp lowered_op, const Operand* operands, int requested) noexcept:
    """Return whether the op has a data check that a positive scalar operand does not satisfy."""
    if lowered_op.check_flags.empty():
        return False
    cdef const Operand* last_operand = &operands[lowered_op.arity - 1]
    if lowered_op.arity != 2 or requested != NO_TYPE or last_operand.type_code < SCALAR_FLAG:
        return True
    return (
        last_operand.scalar.integer <= 0
        or last_operand.scalar.integer >> (8 * last_operand.itemsize - 1) != 0
    )


cdef inline bint has_short_runs(Node operand, Py_ssize_t row_length) noexcept:
    """Return whether `operand`, broadcast to rows of `row_length`, has a new run in each row."""
    cdef int last_axis = operand.dims.ndim - 1
    if last_axis < 1 or operand.dims.size <= row_length:  # a single row repeats periodically
        return False
    cdef const cnp.npy_intp* lengths = &operand.dims.lengths[last_axis - 1]
    if lengths[0] == 1 or lengths[1] == 1:
        return lengths[0] != lengths[1]
    return operand.strides is not None and (
        operand.strides.lengths[last_axis - 1] != row_length * operand.strides.lengths[last_axis]
    )


cdef bint has_short_axis_operand(Node node) noexcept:
    """Return whether the op is large, and is faster with its short last axis unrolled."""
    cdef Py_ssize_t row_length = node.dims.lengths[node.dims.ndim - 1] if node.dims.ndim else 0
    cdef int i
    if not 1 < row_length <= MAX_SHORT_AXIS_LENGTH or node.strides is not None:
        return False
    for i in range(node.arity if node.dims.size >= MIN_UNROLLED_ROW_COUNT * row_length else 0):
        if has_short_runs(node.operand(i), row_length):
            return True
    return False


cdef inline bint add_op_operand(Node node, Node operand, bint is_repeated) except -1:
    """Broadcast the shape of `node` with that of `operand`, and return whether that is possible."""
    if operand.dims is not node.dims and operand.dims.ndim:
        node.dims = broadcast_shapes(node.dims, operand.dims)
    if not is_repeated:
        node.load_count += operand.load_count if operand.arity else operand.dims.size
    return node.dims is not None


cdef inline bint is_same_value(Node a, Node b) noexcept:
    return a is b or (not a.arity and a.value is b.value)


cdef inline Node allocate_map_node(
    Operation operation, LoweredOp lowered_op, int requested, Node first, Node second, Node third
):
    cdef Node node = Node.__new__(Node)
    node.kind, node.dims, node.cost_ns_per_element = MAP, first.dims, lowered_op.cost
    node.operation, node.lowered_op, node.requested = operation, lowered_op, requested
    node.set_operands(first, second, third)
    if not (
        add_op_operand(node, first, False)
        and (second is None or add_op_operand(node, second, is_same_value(second, first)))
        and (third is None or add_op_operand(node, third, is_same_value(third, first)))
    ):
        return None
    node.type_code = lowered_op.result_type | (0 if node.dims.ndim else SCALAR_FLAG)
    return node


cdef Node allocate_op_node(
    Operation operation, LoweredOp lowered_op, const Operand* operands, int requested,
    Node first, Node second, Node third,
):
    """Return the node of an op that is already lowered, or None if the shapes do not broadcast."""
    cdef Node node = allocate_map_node(operation, lowered_op, requested, first, second, third)
    if node is None:
        return None
    node.is_checked = may_fail(lowered_op, operands, requested)
    if node.dims.ndim > 1:
        if (
            first.strides is not None or (second is not None and second.strides is not None)
            or (third is not None and third.strides is not None)
        ):
            node.strides = compute_result_strides(node)
        node.needs_rewrite |= has_short_axis_operand(node)
    return node


cdef Node clone_op_node(Node node, Node first, Node second, Node third):
    """Return the element-wise op of `node` on other operands of the same dtypes, in C order."""
    cdef Node clone = allocate_map_node(
        node.operation, node.lowered_op, node.requested, first, second, third
    )
    clone.is_checked, clone.sequence_number = node.is_checked, node.sequence_number
    clone.source_location = node.source_location
    return clone


cdef Node create_typed_op_node(Operation operation, list nodes, int requested):
    """Lower `operation` for the types of `nodes` and the type index `requested`; return a node."""
    cdef Operand operands[MAX_OPERANDS]
    cdef int i
    scalars = [
        (<Node>nodes[i]).value if describe_node(nodes[i], &operands[i]) else None
        for i in range(operation.arity)
    ]
    cdef Specialization specialization = operation.get_specialization(
        operands, requested, NO_TYPE, NO_MASK
    )
    cdef LoweredOp lowered_op = specialization.lowered_op
    if lowered_op is None:
        lowered_op = operation.lower(operands, requested)
    if not lowered_op.accepts_python_ints(operands):
        converted = convert_out_of_range_ints(
            operation.definition, lowered_op.operand_dtypes, scalars
        )
        nodes = [
            node if new is old else create_leaf(new)
            for node, old, new in zip(nodes, scalars, converted)
        ]
        return create_typed_op_node(operation, nodes, requested)
    cdef list padded_nodes = nodes + [None, None]
    cdef Node result = allocate_op_node(
        operation, lowered_op, operands, requested,
        padded_nodes[0], padded_nodes[1], padded_nodes[2],
    )
    if result is None:
        shapes = ", ".join([str(node.shape) for node in nodes if node.shape])
        raise ValueError(f"{operation.name}: cannot broadcast shapes {shapes}")
    return result


def create_op_node(Operation operation not None, *operands, dtype=None) -> Node:
    """Return the node of an op on nodes, arrays and scalars, or raise as the op would."""
    cdef int requested = get_requested_type(dtype)
    if requested < 0:
        raise TypeError(f"{operation.name}: dtype must be real and native-endian, got {dtype}")
    if len(operands) != operation.arity:
        raise TypeError(f"{operation.name} takes {operation.arity} operands, got {len(operands)}")
    nodes = [value if type(value) is Node else create_leaf(value) for value in operands]
    return create_typed_op_node(operation, nodes, requested)


cdef inline void init_c_order_space(IterationSpace* space, Shape shape) noexcept:
    cdef int axis
    space.ndim = shape.ndim
    for axis in range(shape.ndim):
        space.shape[axis], space.order[axis] = shape.lengths[axis], shape.ndim - 1 - axis


cdef Shape compute_result_strides(Node node):
    """Return the strides that the op's eager result would have; None for C order."""
    cdef cnp.npy_intp strides[3][MAX_AXES]
    cdef Operand operands[3]
    cdef IterationSpace space
    cdef Node operand
    cdef int i
    for i in range(node.arity):
        operand = node.operand(i)
        init_c_order_space(&space, operand.dims)
        compute_dense_strides(&space, 1, strides[i])
        operands[i].ndim, operands[i].shape = operand.dims.ndim, operand.dims.lengths
        operands[i].strides = strides[i]
        if operand.strides is not None:
            operands[i].strides = operand.strides.lengths
    init_c_order_space(&space, node.dims)
    order_axes(&space, operands, node.arity)
    return get_dense_strides(&space)


cdef Shape get_dense_strides(const IterationSpace* space):
    """Return the element strides of a new array with the axis order of `space`; None for C."""
    cdef cnp.npy_intp strides[MAX_AXES]
    cdef int i
    for i in range(space.ndim):
        if space.order[i] != space.ndim - 1 - i:
            compute_dense_strides(space, 1, strides)
            return make_shape(space.ndim, strides, None)
    return None


cdef void get_iteration_space(Node node, IterationSpace* space) noexcept:
    """Set `space` to the node's shape and to the axis order in which NumPy would iterate."""
    cdef Operand operand
    init_c_order_space(space, node.dims)
    space.size, space.is_flat = node.dims.size, node.strides is None
    if not space.is_flat:
        operand.ndim, operand.shape = node.dims.ndim, node.dims.lengths
        operand.strides = node.strides.lengths
        order_axes(space, &operand, 1)


cdef object convert_to_node_layout(Node node, cnp.ndarray result):
    """Return `result` in the memory order of `node`, copying it if necessary.

    The order is observable: it determines whether a reshape returns a view. A fusion group derives
    its order from all of its inputs, which rarely differs from the order of the eager result.
    """
    if node.strides is None:
        return result if cnp.PyArray_IS_C_CONTIGUOUS(result) else result.copy()
    cdef IterationSpace space
    cdef cnp.npy_intp strides[MAX_AXES]
    cdef int axis
    get_iteration_space(node, &space)
    compute_dense_strides(&space, cnp.PyArray_ITEMSIZE(result), strides)
    for axis in range(space.ndim):
        if space.shape[axis] > 1 and result.strides[axis] != strides[axis]:
            axes = node.axes
            return result.transpose(axes).copy().transpose(np.argsort(axes))
    return result


cdef bint are_structurally_equal(Node a, Node b, int depth) noexcept:
    """Return whether `a` and `b` are the same elementwise ops, up to `depth`, on the same data."""
    cdef int i
    if a is b or not (a.arity or b.arity):
        return is_same_value(a, b)
    if not depth or a.kind != MAP or a.lowered_op is not b.lowered_op:
        return False
    for i in range(a.arity):
        if not are_structurally_equal(a.operand(i), b.operand(i), depth - 1):
            return False
    return True


cpdef list sort_topologically(object roots):
    """Return the nodes that `roots` depend on, each after its operands."""
    cdef long traversal_id = traversal_counter.fetch_add(1) + 1
    cdef list order = []
    cdef PyObject* parent = NULL
    cdef Node node, operand
    for node in roots:
        if node.traversal_id == traversal_id:
            continue
        node.traversal_id, node.next_operand_index = traversal_id, 0
        while True:
            if node.next_operand_index == node.arity:
                order.append(node)
                if not parent:
                    break
                node = <Node>parent
                parent = node.parent
                continue
            operand = node.operand(node.next_operand_index)
            node.next_operand_index += 1
            if operand.traversal_id == traversal_id:
                continue
            operand.traversal_id, operand.next_operand_index = traversal_id, 0
            if not operand.arity:
                order.append(operand)
            else:
                node.parent, parent = parent, <PyObject*>node
                node = operand
    return order
