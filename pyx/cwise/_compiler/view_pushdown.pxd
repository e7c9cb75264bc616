from cwise._ir.index_map cimport IndexMap, Split
from cwise._ir.node cimport Node


cdef class ViewPusher:
    # The state for all roots:
    cdef set root_values
    cdef dict results  # of `push`, by node and map
    cdef dict prerequisites  # as keys, the nodes to materialize before the next attempt
    cdef Py_ssize_t prerequisite_bytes
    cdef dict clones  # for each op that was rewritten, its equivalent for the whole shape or None
    # The state for the current root:
    cdef Node root  # its value, which cannot be a prerequisite of itself
    cdef bint may_split
    cdef bint may_unroll
    cdef int remaining_clone_count
    cdef Node outermost_viewed_op  # on the path to the current node, or None
    cdef Node innermost_view  # on that path, or None
    cdef Split split  # the split that is requested; NO_SPLIT for none
    cdef Node split_cause  # the node that requested it

    cdef void begin_root(self, Node root, bint may_split) noexcept
    cdef Node push_whole(self, Node node, int depth)
    cdef Node push(self, Node node, const IndexMap* index_map, int depth)
    cdef Node push_to_operand(self, Node node, Node operand, const IndexMap* index_map, int depth)
    cdef Node request_split(self, Node node, Split split)
    cdef Node require_materialized(self, Node node)
    cdef Node replace_prerequisites(self, Node node)
    cdef Node push_to_input(self, Node leaf, const IndexMap* index_map)
    cdef Node push_through_op(self, Node node, const IndexMap* index_map, int depth)
    cdef Node push_through_view(self, Node node, const IndexMap* index_map, int depth)
    cdef Node push_through_concat(self, Node node, const IndexMap* index_map, int depth)
    cdef Node push_through_reduction(self, Node node, const IndexMap* index_map, int depth)
