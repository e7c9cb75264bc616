"""Rewrites a graph into one without VIEW and CONCAT nodes, and with its short axes unrolled.

A root's domain is the set of its indices. It is split into pieces until `view_pushdown.pyx` can
rewrite each piece, and each piece is stored into its part of the root's array. For example,
`np.roll(a, 1) + b` has the pieces `a[-1:] + b[:1]` and `a[:-1] + b[1:]`. Pieces of one shape, such
as those of an unrolled axis, later form one fusion group.
"""
cimport cython
from libcpp.vector cimport vector

from cwise._compiler.view_pushdown cimport ViewPusher
from cwise._ir.flat_graph cimport flatten_graph
from cwise._ir.index_map cimport (
    CUT, FACTOR, MAX_MAP_AXES, NO_SPLIT, UNROLL, IndexMap, Split, compose_map, factor_map,
    make_identity_map, slice_map,
)
from cwise._ir.layout cimport overlaps_itself
from cwise._ir.node cimport (
    CONCAT, INPUT, MIN_UNROLLED_ROW_COUNT, STORE, create_leaf,
    create_store_node, sort_topologically,
)
from cwise._ir.views cimport create_strided_array
from cwise._ops.operand cimport Operand, bind_array

import numpy as np

cnp.import_array()

# Each cut adds a fusion group, whose fixed cost must be amortized over the root's elements.
cdef enum:
    MIN_ELEMENTS_PER_CUT = 12 << 10
    MAX_CUT_COUNT = 32


@cython.final
cdef class Piece:
    cdef IndexMap index_map  # into the root
    cdef Node value
    cdef Node mask


cdef bint can_split_domain(Node root) except -1:
    """Return False for a checked op or a self-overlapping destination.

    A check reports indices of the whole domain, and such a store depends on the order of writes.
    """
    cdef Operand destination
    if root.kind == STORE and bind_array(root.second.value, &destination):
        if overlaps_itself(&destination):
            return False
    return not any([(<Node>node).is_checked for node in sort_topologically([root])])


cdef int append_split_maps(vector[IndexMap]& maps, const IndexMap* whole, Split split) except -1:
    """Append the maps of the pieces of `whole`, the last piece first."""
    cdef Py_ssize_t length = whole.lengths[split.axis], index
    if split.kind == FACTOR:
        maps.push_back(factor_map(whole, split.axis, split.index))
    elif split.kind == CUT:
        maps.push_back(slice_map(whole, split.axis, split.index, length))
        maps.push_back(slice_map(whole, split.axis, 0, split.index))
    for index in reversed(range(length if split.kind == UNROLL else 0)):
        maps.push_back(slice_map(whole, split.axis, index, index + 1))
    return 0


cdef list split_domain(ViewPusher pusher, Node root, bint may_split):
    """Return the pieces of `root`, or None if it would need too many.

    The pieces are incomplete if `pusher` has named a prerequisite.
    """
    cdef Node value = root.first if root.kind == STORE else root
    cdef Node mask = root.third if root.kind == STORE else None
    cdef Node layout = root.second if root.kind == STORE else root
    cdef Py_ssize_t cut_budget = min(root.dims.size // MIN_ELEMENTS_PER_CUT, MAX_CUT_COUNT)
    cdef vector[IndexMap] maps = vector[IndexMap](1, make_identity_map(root.dims))
    cdef list pieces = []
    cdef Piece piece
    pusher.begin_root(root, may_split)
    pusher.may_unroll = layout.strides is None or layout.axes[root.dims.ndim - 1] == (
        root.dims.ndim - 1
    )
    while not maps.empty():
        piece = Piece.__new__(Piece)
        piece.index_map = maps.back()
        maps.pop_back()
        piece.value = pusher.push_to_operand(root, value, &piece.index_map, 0)
        if mask is not None:
            piece.mask = pusher.push_to_operand(root, mask, &piece.index_map, 0)
        if pusher.split.kind == NO_SPLIT:
            pieces.append(piece)
            continue
        # A concatenation can only be materialized part by part, so it always gets its own splits.
        if not (value.kind == CONCAT and pusher.split_cause.kind == CONCAT
                and pusher.split_cause.concat_depth == value.concat_depth):
            cut_budget -= pusher.split.kind == CUT
            if cut_budget < 0 or root.dims.size < MIN_UNROLLED_ROW_COUNT or (
                pusher.split.kind == FACTOR and piece.index_map.ndim == MAX_MAP_AXES
            ):
                return None
        append_split_maps(maps, &piece.index_map, pusher.split)
        pusher.split.kind = NO_SPLIT
    return pieces


cdef list cut_concatenation(ViewPusher pusher, Node root, Node part, Py_ssize_t start):
    """Return one piece for each part of the concatenation `root`, without any other split."""
    cdef int axis = root.concat_axis
    cdef IndexMap whole = make_identity_map(root.dims), part_map
    cdef Piece piece
    if part.kind == CONCAT and part.concat_depth == root.concat_depth:
        return cut_concatenation(pusher, root, part.first, start) + cut_concatenation(
            pusher, root, part.second, start + part.first.dims.lengths[axis]
        )
    piece, part_map = Piece.__new__(Piece), make_identity_map(part.dims)
    piece.index_map = slice_map(&whole, axis, start, start + part.dims.lengths[axis])
    piece.value = pusher.push(part, &part_map, 0)
    return [piece]


cdef list create_pieces(ViewPusher pusher, Node root):
    cdef list pieces = split_domain(pusher, root, True) if can_split_domain(root) else None
    if pieces is not None:
        return pieces
    if root.kind != CONCAT:
        return split_domain(pusher, root, False)
    pusher.begin_root(root, False)
    return cut_concatenation(pusher, root, root, 0)


cdef Node create_destination_leaf(Node root, cnp.ndarray array, const IndexMap* index_map):
    cdef IndexMap byte_map
    cdef Split split
    compose_map(index_map, root.dims, array.strides, &byte_map, &split)
    cdef Node leaf = create_leaf(create_strided_array(
        array, cnp.PyArray_BYTES(array) + byte_map.offset, array.dtype, index_map.ndim,
        index_map.lengths, byte_map.steps,
    ))
    leaf.is_unaliased = root.kind != STORE
    return leaf


cdef bint is_zero_scalar(Node node) except -1:
    return node.kind == INPUT and not node.dims.ndim and not any(np.array(node.value).tobytes())


@cython.final
cdef class RewrittenGraph:
    def __cinit__(self):
        self.roots, self.replaced_roots, self.arrays, self.first_stores = [], [], {}, {}

    cdef int add_pieces(self, Node root, list pieces, Allocator allocate) except -1:
        cdef Piece piece = pieces[0]
        cdef cnp.ndarray array
        if len(pieces) == 1 and piece.value is root:
            self.roots.append(root)
            return 0
        self.replaced_roots.append(root)
        if len(pieces) == 1 and piece.value is self.clones.get(root):
            self.roots.append(piece.value)
            return 0
        if root.kind == STORE:
            array = root.second.value
        elif len(pieces) == 1 and root.strides is None and is_zero_scalar(piece.value):
            self.arrays[root] = np.zeros(root.shape, root.dtype)  # whose pages stay untouched
            return 0
        else:
            array = self.arrays[root] = allocate(root)
        for piece in pieces:
            if piece.value.source_location is None:
                piece.value.source_location = root.source_location
            destination = create_destination_leaf(root, array, &piece.index_map)
            self.roots.append(create_store_node(piece.value, destination, piece.mask))
        if root.kind == STORE:
            self.first_stores[root] = self.roots[len(self.roots) - len(pieces)]
        return 0

    cdef int mark_live_clones(self, set released) except -1:
        """Keep the clones of the roots and of the nodes that stay live, and drop the others."""
        cdef Node node, clone
        for node, clone in list(self.clones.items()):
            if node not in released:
                node.rewrite_count += 1
                if clone is not None:
                    clone.handle_count = 1
            elif node not in self.replaced_roots or node in self.arrays:
                del self.clones[node]
        return 0

    cdef FlatGraph flatten(self):
        """Flatten `roots`. A value counts as live only if it outlives the original roots."""
        cdef list stack = list(self.replaced_roots)
        cdef set released = set(stack)
        cdef Node node, operand
        cdef int k
        while stack:
            node = stack.pop()
            node.update_operand_use_counts(-1)
            for k in range(node.arity):
                operand = node.operand(k)
                if not (operand.use_count or operand.handle_count or operand in released):
                    released.add(operand)
                    stack.append(operand)
        try:
            self.mark_live_clones(released)
            return flatten_graph(self.roots)
        finally:
            for node in released:
                node.update_operand_use_counts(1)

    cdef int mark_written_destinations(self) except -1:
        cdef Node root, first_store
        for root, first_store in self.first_stores.items():
            root.second.is_written = first_store.second.is_written
        return 0

    cdef int assign_results(self) except -1:
        """Give the original nodes the values that the run of `roots` has computed."""
        cdef Node node, clone
        for node, clone in self.clones.items():
            if clone is not None and not clone.arity:
                node.set_materialized_value(clone.value)
        for node, array in self.arrays.items():
            node.set_materialized_value(array if node.dims.ndim else array[()])
        return 0


cdef RewrittenGraph eliminate_views(list roots, Allocator allocate):
    """Rewrite `roots`. `allocate` creates the array of a root that is computed in pieces."""
    cdef RewrittenGraph graph = RewrittenGraph()
    cdef ViewPusher pusher = ViewPusher(roots)
    cdef dict pieces_by_root = {}
    cdef Node root
    for root in roots:
        if root.needs_rewrite and root.dims.ndim <= MAX_MAP_AXES and root.dims.size:
            pieces_by_root[root] = create_pieces(pusher, root)
        else:
            pusher.push_whole(root, 0)
    graph.prerequisites, graph.clones = list(pusher.prerequisites), pusher.clones
    for root in dict.fromkeys(() if graph.prerequisites else roots):
        if root in pieces_by_root:
            graph.add_pieces(root, pieces_by_root[root], allocate)
        elif root.arity:
            graph.roots.append(root)
    return graph
