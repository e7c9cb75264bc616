from cpython.object cimport PyObject
from libc.stdint cimport uint64_t

cimport numpy as cnp

from cwise._ir.layout cimport MAX_AXES, IterationSpace
from cwise._ir.lowered_op cimport LoweredOp
from cwise._ir.operation cimport Operation
from cwise._ops.operand cimport Operand

cdef enum:
    MAX_SHORT_AXIS_LENGTH = 4  # vectors run along the next axis instead of such a last axis
    MIN_UNROLLED_ROW_COUNT = 4096  # with fewer rows, unrolling costs more than it saves

# The instruction that a node represents. The comments name its operands.
cpdef enum NodeKind:
    INPUT  # a leaf: an array or a scalar
    TABLE  # a leaf: an array that a kernel reads at computed offsets; its value is the address
    MAP  # an element-wise op
    REDUCE  # source, and for a search its targets
    VIEW  # source, whose elements it reads through `view_offset` and `view_steps`
    CONCAT  # two arrays of one dtype, joined along `concat_axis`
    COMPRESS  # source and mask. It has the shape of the source, and represents `source[mask]`
    STORE  # value, the leaf of the destination, and optionally a mask. It is always a root


cdef class Shape:
    cdef int ndim
    cdef Py_ssize_t size
    cdef cnp.npy_intp lengths[MAX_AXES]

    cdef bint matches(self, int ndim, const cnp.npy_intp* lengths) noexcept
    cdef tuple as_tuple(self)


cdef class Node:
    cdef readonly NodeKind kind
    cdef readonly Operation operation  # None for a leaf
    cdef readonly object value  # the array or scalar of a leaf
    cdef int requested  # the type index of the op's `dtype` argument, or NO_TYPE
    cdef LoweredOp lowered_op
    cdef readonly Node first, second, third  # the operands; None beyond `arity`
    cdef int arity  # 0 for a leaf
    cdef readonly int type_code
    cdef Shape dims  # the shape; the property `shape` returns it as a tuple
    cdef Shape strides  # the strides of the eager result, in any unit; None for C order
    cdef public long sequence_number  # increases in recording order
    cdef float cost_ns_per_element  # estimated time to compute the node from the leaves
    cdef float load_count  # leaf elements that computing the node loads, counted once per use
    cdef readonly bint is_checked  # evaluation runs the op's data checks; false for a lazy array
    cdef int handle_count  # the number of lazy arrays that refer to the node
    cdef bint is_written  # the node is an output leaf whose store has been executed
    cdef bint is_unaliased  # the node is an output leaf that no input can overlap
    cdef int use_count  # the number of times that the node is an operand of another node
    cdef public bint has_external_buffer  # it depends on memory that no ndarray owns
    cdef public object source_location  # set only while `explain` or `profile` is active
    cdef uint64_t reduction_axis_mask  # one bit per reduced axis; 0 for an elementwise op
    cdef readonly bint depends_on_reduction  # it is a reduction, or may depend on one
    # Element `i` of a view is the source's element `view_offset + dot(i, view_steps)` in C order.
    cdef Py_ssize_t view_offset
    cdef Shape view_steps
    cdef readonly int concat_axis
    cdef int concat_depth  # the most concatenations on a path to a leaf
    cdef bint needs_rewrite  # `_compiler/view_elimination` has to visit it
    cdef int rewrite_count  # evaluations that computed it in pieces, and so did not store it

    # Scratch fields of `sort_topologically`.
    cdef long traversal_id  # identifies the last traversal that visited the node
    cdef PyObject* parent  # the next node on the traversal's stack
    cdef int next_operand_index
    # Scratch fields of other graph algorithms.
    cdef readonly int index  # the node's index in the graph that is being compiled
    cdef bint has_hazard  # it reads memory that a store is about to overwrite

    cdef Node operand(self, int index)
    cdef void update_operand_use_counts(self, int change) noexcept
    cdef void set_operands(self, Node first, Node second, Node third) noexcept
    cpdef set_materialized_value(self, object value)


cdef Shape make_shape(int ndim, const cnp.npy_intp* lengths, Shape shape_hint)
cdef Shape broadcast_shapes(Shape a, Shape b)
cdef Node create_bound_leaf(object value, const Operand* operand, Shape shape_hint)
cpdef Node create_leaf(object value)
cpdef Node create_table_leaf(cnp.ndarray array)
cpdef Node create_store_node(Node value, Node destination, Node mask=*)
cdef Node create_compress_node(Node source, Node mask)
cdef Node clone_op_node(Node node, Node first, Node second, Node third)
cdef bint has_short_axis_operand(Node node) noexcept
cdef int bind_leaf(Node node, Operand* operand) except -1
cdef bint describe_node(Node node, Operand* operand) except -1
cdef bint may_fail(LoweredOp lowered_op, const Operand* operands, int requested) noexcept
cdef Node allocate_op_node(
    Operation operation, LoweredOp lowered_op, const Operand* operands, int requested,
    Node first, Node second, Node third,
)
cdef Node create_typed_op_node(Operation operation, list nodes, int requested)
cdef void get_iteration_space(Node node, IterationSpace* space) noexcept
cdef Shape get_dense_strides(const IterationSpace* space)
cdef object convert_to_node_layout(Node node, cnp.ndarray result)
cdef bint are_structurally_equal(Node a, Node b, int depth) noexcept
cpdef list sort_topologically(object roots)


cdef inline bint are_equal_shapes(Shape a, Shape b) noexcept:
    """Compare two shapes or two sets of strides, each of which may be None."""
    return a is b or (a is not None and b is not None and a.matches(b.ndim, b.lengths))


cdef inline bint have_same_shape(Node a, Node b) noexcept:
    return are_equal_shapes(a.dims, b.dims)
