"""Pushes an index map down a graph, so that only its inputs are views.

`(a + b)[1:]` becomes `a[1:] + b[1:]`, and a slice of a concatenation becomes a slice of one part.
Where that is impossible, the pusher either requests a split of the root's domain, or names a
prerequisite: a node to materialize first. `view_elimination.pyx` acts on both.
"""
cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize

cimport numpy as cnp

from cwise._compiler.placement cimport is_squeeze
from cwise._compiler.unrolling cimport try_unroll_reduction
from cwise._ir.flat_graph cimport mark_recomputed
from cwise._ir.index_map cimport (
    CUT, MAX_MAP_AXES, NO_SPLIT, UNROLL, compose_map, compute_c_steps, is_identity_map,
    make_identity_map,
)
from cwise._ir.layout cimport MAX_AXES
from cwise._ir.node cimport (
    CONCAT, MAP, MAX_SHORT_AXIS_LENGTH, MIN_UNROLLED_ROW_COUNT, REDUCE, STORE, VIEW, bind_leaf,
    clone_op_node, create_leaf, has_short_axis_operand, have_same_shape, make_shape,
    sort_topologically,
)
from cwise._ir.views cimport MAX_UNROLLED_ROW_LENGTH, create_strided_array
from cwise._ops.operand cimport Operand, get_itemsize

cnp.import_array()

cdef enum:
    MAX_RECURSION_DEPTH = 128  # a thread's stack may be small
    MAX_CLONE_COUNT = 1024  # for one root; nested views can multiply the size of a graph
    MAX_PREREQUISITE_BYTES = 8 << 20  # the total of several prerequisites that exist at once
    MAX_REWRITE_COUNT = 2  # evaluations that may compute one node in pieces without storing it

cdef float MAX_RECOMPUTED_COST_NS = 1  # per element; a costlier node is computed in pieces once


cdef bytes make_key(const void* identity, const IndexMap* index_map):
    cdef Py_ssize_t words[2 + 2 * MAX_MAP_AXES]
    cdef int axis
    words[0], words[1] = <Py_ssize_t>identity, index_map.offset
    for axis in range(index_map.ndim):
        words[2 + 2 * axis], words[3 + 2 * axis] = index_map.lengths[axis], index_map.steps[axis]
    return PyBytes_FromStringAndSize(<char*>words, (2 + 2 * index_map.ndim) * sizeof(Py_ssize_t))


cdef bint has_grouped_reduction(Node node, int depth) except -1:
    """Return whether `node` is, or is an op on, a reduction of its shape that is not unrolled."""
    cdef int k
    if node.kind == REDUCE:
        return is_squeeze(node) or not try_unroll_reduction(node)
    for k in range(node.arity if node.kind == MAP and node.depends_on_reduction else 0):
        if have_same_shape(node.operand(k), node):
            if depth > MAX_RECURSION_DEPTH or has_grouped_reduction(node.operand(k), depth + 1):
                return True
    return False


cdef bint broadcasts_unrolled_reduction(Node node) noexcept:
    """Return whether an operand has one element per row of `node`, and loads over half a row.

    As in a softmax, the lanes of `node` can then share the pass over those rows.
    """
    cdef Py_ssize_t row_length = node.dims.lengths[node.dims.ndim - 1] if node.dims.ndim else 0
    cdef Node operand
    cdef int k
    for k in range(node.arity if 1 < row_length <= MAX_UNROLLED_ROW_LENGTH else 0):
        operand = node.operand(k)
        if (
            operand.dims.size >= MIN_UNROLLED_ROW_COUNT
            and operand.dims.size * row_length == node.dims.size
            and 2 * operand.load_count > node.dims.size
            and operand.dims.lengths[operand.dims.ndim - 1] == 1
        ):
            return True
    return False


cdef Node find_expanded_source(Node node):
    """Return the op of which `node` is a larger view, or None. Casts of that view are skipped.

    For a sliding window, eager code stores that op and never the view.
    """
    while node.kind == MAP and node.arity == 1:
        node = node.first
    if node.kind == VIEW and node.first.arity and node.first.dims.size < node.dims.size:
        return node.first
    return None


cdef Node clone_reduction_node(Node node, Node first, Node second):
    cdef Node clone = Node.__new__(Node)
    clone.kind, clone.operation, clone.requested = REDUCE, node.operation, node.requested
    clone.set_operands(first, second, None)
    clone.dims, clone.strides, clone.type_code = node.dims, node.strides, node.type_code
    clone.reduction_axis_mask, clone.depends_on_reduction = node.reduction_axis_mask, True
    clone.sequence_number, clone.source_location = node.sequence_number, node.source_location
    clone.cost_ns_per_element = 0
    return clone


@cython.final
cdef class ViewPusher:
    """Each `push` method returns None if it has requested a split or named a prerequisite."""

    def __cinit__(self, list roots):
        cdef Node root
        self.root_values = {root.first if root.kind == STORE else root for root in roots}
        self.results, self.prerequisites, self.clones = {}, {}, {}

    cdef void begin_root(self, Node root, bint may_split) noexcept:
        self.root, self.may_split, self.may_unroll = root, may_split, may_split
        self.remaining_clone_count, self.split.kind = MAX_CLONE_COUNT, NO_SPLIT

    cdef Node require_materialized(self, Node node):
        if node not in self.prerequisites:
            self.prerequisites[node] = None
            self.prerequisite_bytes += node.dims.size * get_itemsize(node.type_code)
        return None

    cdef Node replace_prerequisites(self, Node node):
        """Compute `node` first, which frees its prerequisites before the others are allocated."""
        self.prerequisites, self.prerequisite_bytes = {node: None}, 0
        self.remaining_clone_count = -1  # ends the traversal of the current root
        return None

    cdef Node request_split(self, Node node, Split split):
        """Request `split`, which `node` needs. If none is allowed, make `node` a prerequisite."""
        if split.kind == NO_SPLIT or not self.may_split:
            return self.require_materialized(node)
        self.split, self.split_cause = split, node
        return None

    cdef Node push_whole(self, Node node, int depth):
        """Return an equivalent of `node` with the same shape, without a split."""
        cdef IndexMap index_map
        cdef Node result
        if not node.needs_rewrite:
            return node
        if node.dims.ndim > MAX_MAP_AXES or not node.dims.size:
            for result in sort_topologically([node]):
                if result.kind == VIEW or result.kind == CONCAT:
                    self.require_materialized(result)
            return node
        cdef bint may_split = self.may_split
        index_map, self.may_split = make_identity_map(node.dims), False
        result = self.push(node, &index_map, depth)
        self.may_split = may_split
        if result is None or have_same_shape(result, node):
            return result
        return self.require_materialized(find_expanded_source(node) or node)

    cdef Node push(self, Node node, const IndexMap* index_map, int depth):
        """Return a node without views that broadcasts to the mapped elements of `node`."""
        cdef Node result
        if not node.needs_rewrite and (not node.dims.ndim or is_identity_map(index_map, node.dims)):
            return node
        if self.split.kind != NO_SPLIT or self.remaining_clone_count < 0:
            return None
        if not node.arity:
            return self.push_to_input(node, index_map)
        key = make_key(<void*>node, index_map)
        if key in self.results:
            return self.results[key][1]
        if depth > MAX_RECURSION_DEPTH:
            return self.require_materialized(node)
        cdef bint is_live_reduction = (
            node.handle_count and node.depends_on_reduction and node not in self.root_values
        )
        if node.kind == MAP:
            result = self.push_through_op(node, index_map, depth + 1)
        elif node.kind == VIEW:
            result = self.push_through_view(node, index_map, depth + 1)
        elif node.kind == CONCAT:
            result = self.push_through_concat(node, index_map, depth + 1)
        else:
            result = self.push_through_reduction(node, index_map, depth + 1)
        # Without a clone that stores it, its next use would load all of its inputs again.
        if is_live_reduction and result not in (None, node) and self.clones.get(node) is None:
            result = self.require_materialized(node)
        if self.split.kind == NO_SPLIT:
            self.results[key] = node, result  # the reference keeps the address in the key unique
        return result

    cdef Node push_to_input(self, Node leaf, const IndexMap* index_map):
        cdef IndexMap byte_map
        cdef Operand operand
        cdef Split split
        cdef Py_ssize_t size = 1
        cdef int axis
        bind_leaf(leaf, &operand)
        shape = make_shape(operand.ndim, operand.shape, leaf.dims)
        if not compose_map(index_map, shape, operand.strides, &byte_map, &split):
            if split.kind != NO_SPLIT and self.may_split:
                return self.request_split(leaf, split)
            # Eager code allocates the viewed op or the copy, but never a copy of each input.
            view = self.innermost_view
            if view is not None and (view.first.arity or view is not self.root):
                return self.require_materialized(view.first if view.first.arity else view)
            return self.push_to_input(create_leaf(leaf.value.copy()), index_map)
        # Equal views of different ndarray objects become one input.
        byte_map.offset += <Py_ssize_t>operand.data
        dtype = <cnp.dtype>cnp.PyArray_DESCR(<cnp.ndarray>leaf.value)
        key = make_key(<void*>dtype, &byte_map)
        if key not in self.results:
            for axis in range(byte_map.ndim):
                size *= byte_map.lengths[axis]
            self.results[key] = leaf, create_leaf(create_strided_array(
                leaf.value, <char*>byte_map.offset, dtype, byte_map.ndim if size > 1 else 0,
                byte_map.lengths, byte_map.steps,
            ))
        return self.results[key][1]

    cdef Node push_to_operand(self, Node node, Node operand, const IndexMap* index_map, int depth):
        """Push `index_map`, a map into `node`, to `operand`, which broadcasts to that node."""
        cdef cnp.npy_intp steps[MAX_AXES]
        cdef IndexMap operand_map
        cdef Split split
        if have_same_shape(operand, node):
            return self.push(operand, index_map, depth)
        compute_c_steps(operand.dims, node.dims.ndim, steps)
        if not compose_map(index_map, node.dims, steps, &operand_map, &split):
            return self.request_split(node, split)
        return self.push(operand, &operand_map, depth)

    cdef Node push_through_op(self, Node node, const IndexMap* index_map, int depth):
        cdef bint is_whole = is_identity_map(index_map, node.dims)
        cdef list operands = [None, None, None]
        cdef Py_ssize_t earlier_count = len(self.prerequisites)
        cdef Py_ssize_t earlier_bytes = self.prerequisite_bytes
        cdef int k
        if not is_whole and node is not self.root:
            if node.rewrite_count >= (
                1 if node.cost_ns_per_element > MAX_RECOMPUTED_COST_NS else MAX_REWRITE_COUNT
            ):
                return self.require_materialized(node)
            self.remaining_clone_count -= 1
            if self.remaining_clone_count < 0:
                return self.require_materialized(self.outermost_viewed_op or node)
        for k in range(node.arity):
            operands[k] = self.push_to_operand(node, node.operand(k), index_map, depth)
        if None in operands[:node.arity]:
            if (
                node is not self.root and len(self.prerequisites) > earlier_count + 1
                and self.prerequisite_bytes > earlier_bytes + MAX_PREREQUISITE_BYTES
            ):
                return self.replace_prerequisites(node)
            return None
        cdef Node result = node
        if operands != [node.first, node.second, node.third]:
            result = clone_op_node(node, operands[0], operands[1], operands[2])
            self.clones.setdefault(node)
            if is_whole and have_same_shape(result, node):
                self.clones[node], result.strides = result, node.strides
                if node.rewrite_count:
                    mark_recomputed(result)
        if self.may_split and self.may_unroll:
            if has_short_axis_operand(result) or broadcasts_unrolled_reduction(result):
                return self.request_split(node, Split(UNROLL, index_map.ndim - 1, 0))
        return result

    cdef Node push_through_view(self, Node node, const IndexMap* index_map, int depth):
        cdef IndexMap source_map
        cdef Split split
        if not compose_map(index_map, node.dims, node.view_steps.lengths, &source_map, &split):
            return self.request_split(node, split)
        source_map.offset += node.view_offset
        cdef Node outer_view = self.innermost_view, outer_op = self.outermost_viewed_op
        self.innermost_view = node
        if outer_op is None and node.first.dims.size > node.dims.size:
            self.outermost_viewed_op = node.first
        result = self.push(node.first, &source_map, depth)
        self.innermost_view, self.outermost_viewed_op = outer_view, outer_op
        return result

    cdef Node push_through_concat(self, Node node, const IndexMap* index_map, int depth):
        cdef cnp.npy_intp steps[MAX_MAP_AXES]
        cdef IndexMap coordinate_map, part_map  # the first gives the index along `concat_axis`
        cdef Split split
        cdef Py_ssize_t boundary = node.first.dims.lengths[node.concat_axis], step, span
        cdef int varying_axis_count = 0, axis
        for axis in range(node.dims.ndim):
            steps[axis] = axis == node.concat_axis
        if not compose_map(index_map, node.dims, steps, &coordinate_map, &split):
            return self.request_split(node, split)
        cdef Py_ssize_t start = coordinate_map.offset, lowest = start, highest = start
        for axis in range(index_map.ndim):
            step = coordinate_map.steps[axis]
            span = step * (coordinate_map.lengths[axis] - 1)
            lowest, highest = lowest + min(span, 0), highest + max(span, 0)
            if step:  # cut before the first index on the other side of the boundary
                varying_axis_count += 1
                split = Split(CUT, axis, (boundary - (step > 0) - start) // step + 1)
        if lowest < boundary <= highest:
            if varying_axis_count > 1:
                return self.require_materialized(node)
            if self.may_unroll and split.axis == index_map.ndim - 1:
                if index_map.lengths[split.axis] <= MAX_SHORT_AXIS_LENGTH:
                    split.kind = UNROLL
            return self.request_split(node, split)
        cdef Node part = node.first if highest < boundary else node.second
        compute_c_steps(part.dims, node.dims.ndim, steps)
        if not compose_map(index_map, node.dims, steps, &part_map, &split):
            return self.request_split(node, split)
        if highest >= boundary:
            part_map.offset -= boundary * steps[node.concat_axis]
        return self.push(part, &part_map, depth)

    cdef Node push_through_reduction(self, Node node, const IndexMap* index_map, int depth):
        cdef bint is_whole = is_identity_map(index_map, node.dims)
        if not is_squeeze(node):
            if try_unroll_reduction(node):
                return self.push_through_view(node, index_map, depth)
        elif not (is_whole and has_grouped_reduction(node.first, depth)):
            return self.push(node.first, index_map, depth)  # a squeeze changes no position
        if not is_whole:
            return self.require_materialized(node)
        cdef Py_ssize_t earlier_count = len(self.prerequisites)
        cdef Node first = self.push_whole(node.first, depth)
        cdef Node second = None if node.arity == 1 else self.push_whole(node.second, depth)
        if first is None or (second is None and node.arity > 1):
            if (
                0 < earlier_count < len(self.prerequisites)
                and self.prerequisite_bytes > MAX_PREREQUISITE_BYTES
            ):
                return self.replace_prerequisites(node)
            return None
        if first is node.first and second is node.second:
            return node
        self.clones[node] = clone_reduction_node(node, first, second)
        return self.clones[node]
