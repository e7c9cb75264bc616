"""Partitions a graph into fusion groups, and orders them into a schedule.

Reductions come first, each with all ops that can share its pass over memory. The remaining roots
form one element-wise group for each shape. Groups that store into existing arrays come last.
Nothing here runs an op or changes a node.

`group_plan.pyx` defines fusion group, schedule, position, root and out. `placement.pyx` defines
level and stage.
"""
cimport cython
from libcpp.vector cimport vector

from cwise._compiler.group_plan cimport (
    ELEMENTWISE, OUTSIDE_GROUP, PER_ELEMENT, REDUCTION, SQUEEZE, GroupPlan,
)
from cwise._compiler.hazards cimport BUFFER_RESULTS, resolve_hazards, validate_stores
from cwise._compiler.placement cimport is_squeeze, place_values
from cwise._ir.flat_graph cimport (
    HAS_MANY_LOADS, IS_EXPENSIVE, IS_LIVE, IS_NONTRIVIAL, Value, flatten_graph,
)
from cwise._ir.node cimport Node, Shape, have_same_shape
from cwise._ops.operand cimport get_itemsize

# Thresholds for hoisting: computing a value that a group broadcasts in an earlier group instead.
cdef enum:
    MIN_HOISTING_GROUP_SIZE = 2048  # elements; in a smaller group, a second pass costs more
    MIN_ELEMENTWISE_REPEAT_COUNT = 2
    MIN_REDUCTION_REPEAT_COUNT = 8
    MAX_HOISTED_BYTES = 512 << 10  # for one group
    EXPENSIVE_BYTES_PER_ELEMENT = 4  # extra budget for expensive values, per element of the group


@cython.final
cdef class Partitioner:
    """The state of one partitioning. Its vectors are indexed by position."""

    cdef FlatGraph graph
    cdef list schedule
    cdef vector[int] targets  # the roots and the masks
    cdef vector[char] is_available  # an input, or an output of a scheduled group
    cdef vector[int] flags

    def __cinit__(self, FlatGraph graph):
        cdef Value value
        self.graph, self.schedule, self.targets = graph, [], graph.roots
        for mask in graph.masks:
            if mask >= 0:
                self.targets.push_back(mask)
        for value in graph.values:
            self.is_available.push_back(not value.arity)
            self.flags.push_back(value.flags)

    cdef inline int count_operands(self, int position) noexcept:
        """The arity of a value that is still to be computed; otherwise 0."""
        return 0 if self.is_available[position] else self.graph.values[position].arity

    cdef vector[int] count_uses(self, const vector[int]& targets) except *:
        """For each value, how many of `targets` and of the ops needed for them refer to it."""
        cdef vector[int] use_counts = vector[int](self.graph.values.size())
        cdef int position, k
        for k in range(<int>targets.size()):
            use_counts[targets[k]] += 1
        for position in reversed(range(<int>use_counts.size())):
            for k in range(self.count_operands(position) if use_counts[position] else 0):
                use_counts[self.graph.values[position].operands[k]] += 1
        return use_counts

    cdef bint should_materialize(self, GroupPlan group, int position) except -1:
        """Whether `group` should store a value that it computes and that is needed later."""
        if self.flags[position] & (IS_EXPENSIVE | HAS_MANY_LOADS):
            return True
        self.flags[position] |= IS_EXPENSIVE  # no value is computed a third time
        group.recomputed.push_back(position)
        return False

    cdef int add_output(self, GroupPlan group, int position, int destination) except -1:
        group.outputs.push_back(position)
        group.destinations.push_back(destination)
        return 0

    cdef int collect_members(self, GroupPlan group) except -1:
        """Set the inputs and ops of `group` from its outputs and mask."""
        cdef vector[int] targets = group.outputs, use_counts
        cdef int position
        if group.mask >= 0:
            targets.push_back(group.mask)
        use_counts = self.count_uses(targets)
        for position in range(<int>use_counts.size()):
            if use_counts[position] and self.is_available[position]:
                group.inputs.push_back(position)
            elif use_counts[position]:
                group.ops.push_back(position)
        return 0

    cdef int append_group(self, GroupPlan group) except -1:
        cdef size_t i
        self.schedule.append(group)
        for i in range(group.outputs.size() if not group.has_destination() else 0):
            self.is_available[group.outputs[i]] = True
        return 0

    cdef list group_by_shape(self, const vector[int]& positions, bint uses_outs):
        """One group for each shape. With `uses_outs`, `positions` are the roots, in order."""
        cdef list groups = []
        cdef GroupPlan group
        cdef Node node, out
        cdef Shape shape
        cdef int mask, i
        for i in range(<int>positions.size()):
            node = self.graph.get_node(positions[i])
            out = self.graph.get_out(i) if uses_outs else None
            if out is None and self.is_available[positions[i]]:
                continue
            shape, mask = node.dims, -1
            if out is not None:
                shape, mask = out.dims, self.graph.masks[i]
            for group in groups:
                if group.mask == mask:
                    if group.get_shape(self.graph).matches(shape.ndim, shape.lengths):
                        break
            else:
                group = GroupPlan()
                group.kind, group.mask = ELEMENTWISE, mask
                groups.append(group)
            self.add_output(group, positions[i], -1 if out is None else i)
        return groups

    cdef vector[int] find_hoisted_values(self, GroupPlan group) except *:
        """The values that `group` would broadcast, and that are cheaper to compute before it."""
        cdef Shape shape = group.get_shape(self.graph)
        cdef Py_ssize_t byte_budget = MAX_HOISTED_BYTES, byte_count
        cdef vector[char] is_operand = vector[char](self.graph.values.size())
        cdef vector[char] is_in_group = is_operand
        cdef vector[int] hoisted
        cdef bint is_expensive, is_repeated
        cdef int position, k
        cdef Node node
        for position in group.outputs:
            is_in_group[position] = True
        if group.mask >= 0:
            is_in_group[group.mask] = True
        for position in reversed(range(<int>is_operand.size())):
            if self.is_available[position] or not (is_in_group[position] or is_operand[position]):
                continue
            node = self.graph.get_node(position)
            if not (
                is_in_group[position] or node.is_checked
                or shape.matches(node.dims.ndim, node.dims.lengths)
            ):
                is_expensive = self.flags[position] & (IS_EXPENSIVE | HAS_MANY_LOADS) != 0
                byte_count = node.dims.size * get_itemsize(node.type_code)
                is_repeated = (
                    node.dims.ndim and shape.size >= MIN_HOISTING_GROUP_SIZE
                    and node.dims.size * MIN_ELEMENTWISE_REPEAT_COUNT <= shape.size
                    and byte_count
                    <= byte_budget + is_expensive * EXPENSIVE_BYTES_PER_ELEMENT * shape.size
                )
                if is_repeated or (is_expensive and self.flags[position] & IS_LIVE):
                    byte_budget -= byte_count * is_repeated
                    hoisted.push_back(position)
                    continue
            for k in range(node.arity):
                is_operand[self.graph.values[position].operands[k]] = True
        return hoisted

    cdef int add_reused_outputs(self, GroupPlan group) except -1:
        """Also store the group's intermediate values that are worth keeping for a later use."""
        cdef Shape shape = group.get_shape(self.graph), value_shape
        cdef vector[int] use_counts = self.count_uses(self.targets)
        cdef vector[char] is_output = vector[char](use_counts.size())
        cdef int position, k
        for position in group.outputs:
            is_output[position] = True
        for position in group.ops:
            for k in range(self.graph.values[position].arity):
                use_counts[self.graph.values[position].operands[k]] -= 1
        for position in group.ops:
            if is_output[position] or not (use_counts[position] or self.flags[position] & IS_LIVE):
                continue
            value_shape = self.graph.get_node(position).dims
            if shape.matches(value_shape.ndim, value_shape.lengths):
                if self.should_materialize(group, position):
                    self.add_output(group, position, destination=-1)
        return 0

    cdef int schedule_elementwise(self, const vector[int]& positions, bint uses_outs) except -1:
        """Schedule values that depend on no unscheduled reduction."""
        cdef vector[int] hoisted
        cdef GroupPlan group
        for group in self.group_by_shape(positions, uses_outs):
            hoisted = self.find_hoisted_values(group)
            if not hoisted.empty():
                self.schedule_elementwise(hoisted, uses_outs=False)
        groups = self.group_by_shape(positions, uses_outs)
        for has_destination in (False, True):
            for group in groups:
                if group.has_destination() == has_destination:
                    self.collect_members(group)
                    if group.mask < 0:
                        self.add_reused_outputs(group)
                    self.append_group(group)
        return 0

    cdef int choose_reduction_outputs(
        self, GroupPlan group, vector[int]& use_counts, const vector[char]& depends_on_reduction
    ) except -1:
        """Add the group's values that a root, another group or a lazy array needs."""
        cdef Py_ssize_t element_count = group.get_shape(self.graph).size
        cdef vector[char] is_operand = vector[char](use_counts.size())
        cdef vector[char] is_target = is_operand, is_needed
        cdef bint is_output, is_used_later
        cdef int position, k
        for position in self.targets:
            is_target[position] = True
        for k in use_counts:
            is_needed.push_back(k > 0)
        for position in reversed(range(<int>use_counts.size())):
            if self.is_available[position] or not is_needed[position]:
                continue
            if group.placements[position].level == OUTSIDE_GROUP:
                continue
            is_used_later = use_counts[position] or self.flags[position] & IS_LIVE
            if depends_on_reduction[position]:
                is_output = is_used_later
            else:
                is_output = (
                    is_operand[position] and is_used_later
                    and self.graph.get_node(position).dims.size == element_count
                    and (is_target[position] or self.should_materialize(group, position))
                )
            if is_output:
                self.add_output(group, position, destination=-1)
            if is_output or is_operand[position]:
                for k in range(self.graph.values[position].arity):
                    is_operand[self.graph.values[position].operands[k]] = True
                    use_counts[self.graph.values[position].operands[k]] -= 1
        return 0

    cdef GroupPlan plan_reduction(self, int first_reduction, vector[int]& use_counts):
        cdef GroupPlan group = GroupPlan()
        cdef vector[char] depends_on_reduction = vector[char](use_counts.size())
        cdef int position, k
        for position in range(<int>use_counts.size()):
            for k in range(self.count_operands(position)):
                if (
                    self.graph.get_node(position).reduction_axis_mask
                    or depends_on_reduction[self.graph.values[position].operands[k]]
                ):
                    depends_on_reduction[position] = True
        group.kind, group.first_reduction = REDUCTION, first_reduction
        place_values(
            self.graph, self.graph.get_node(first_reduction), self.is_available,
            depends_on_reduction, group.placements,
        )
        self.choose_reduction_outputs(group, use_counts, depends_on_reduction)
        self.collect_members(group)
        return group

    cdef vector[int] find_repeated_values(self, GroupPlan group) except *:
        """The per-element values that a reduction group would compute many times over."""
        cdef Py_ssize_t element_count = group.get_shape(self.graph).size
        cdef vector[char] is_repeated = vector[char](self.graph.values.size())
        cdef vector[int] repeated
        cdef int position, operand, k
        for position in group.ops:
            is_repeated[position] = (
                group.placements[position].level == PER_ELEMENT
                and group.placements[position].stage == 0
                and self.graph.get_node(position).dims.size * MIN_REDUCTION_REPEAT_COUNT
                <= element_count
            )
            # Only the last value of a chain of repeated ops is stored.
            for k in range(0 if is_repeated[position] else self.graph.values[position].arity):
                operand = self.graph.values[position].operands[k]
                if is_repeated[operand] and self.flags[operand] & IS_NONTRIVIAL:
                    is_repeated[operand] = False
                    repeated.push_back(operand)
        return repeated

    cdef bint can_store_root(self, GroupPlan group) except -1:
        """Whether a reduction group computes only the one root, in its out's shape and dtype."""
        cdef Node root = self.graph.get_node(self.graph.roots[0]), out = self.graph.get_out(0)
        return (
            group.outputs == self.graph.roots and root.type_code == out.type_code
            and group.placements[group.outputs[0]].level == PER_ELEMENT
            and have_same_shape(root, out)
            and group.get_shape(self.graph).matches(out.dims.ndim, out.dims.lengths)
        )

    cdef bint schedule_reductions(self, bint can_reduce_into_out) except -1:
        """Schedule every reduction that is needed. Return whether that also stores the root."""
        cdef vector[int] use_counts, prerequisites, saved_flags
        cdef GroupPlan group
        cdef int position = 0
        while position < <int>self.graph.values.size():
            if self.is_available[position] or not self.graph.get_node(position).reduction_axis_mask:
                position += 1
                continue
            use_counts = self.count_uses(self.targets)
            if not use_counts[position]:
                position += 1
            elif is_squeeze(self.graph.get_node(position)):
                prerequisites.assign(1, self.graph.values[position].operands[0])
                self.schedule_elementwise(prerequisites, uses_outs=False)
                group = GroupPlan()
                group.kind = SQUEEZE
                self.add_output(group, position, destination=-1)
                self.collect_members(group)
                self.append_group(group)
            else:
                saved_flags = self.flags
                group = self.plan_reduction(position, use_counts)
                prerequisites = self.find_repeated_values(group)
                if not prerequisites.empty():  # the next iteration plans the group again
                    self.flags = saved_flags
                    self.schedule_elementwise(prerequisites, uses_outs=False)
                    continue
                if can_reduce_into_out and self.can_store_root(group):
                    group.destinations[0] = 0
                self.append_group(group)
                if group.has_destination():
                    return True
        return False

    cdef int assign_releases(self) except -1:
        """Release each value after the last group that reads or computes it, to free its memory."""
        cdef vector[char] is_read_later = vector[char](self.graph.values.size())
        cdef GroupPlan group
        cdef int position
        for group in reversed(self.schedule):
            for position in group.inputs:
                if not is_read_later[position]:
                    group.released.push_back(position)
                is_read_later[position] = True
            for position in group.ops:
                if not is_read_later[position]:
                    group.released.push_back(position)
                is_read_later[position] = True
        return 0


cdef list build_schedule(FlatGraph graph, HazardResolution hazards, bint can_reduce_into_out):
    """Return the GroupPlans that compute the roots of `graph` and store them, in running order."""
    cdef Partitioner partitioner = Partitioner(graph)
    if not (graph.has_reduction and partitioner.schedule_reductions(can_reduce_into_out)):
        if hazards == BUFFER_RESULTS:
            partitioner.schedule_elementwise(partitioner.targets, uses_outs=False)
        partitioner.schedule_elementwise(graph.roots, uses_outs=True)
    partitioner.assign_releases()
    return partitioner.schedule


def partition_graph(str name, list roots) -> list:
    """Return one independent FusionGroup for each shape among element-wise `roots`.

    This is for a device on which recomputing a value is cheaper than another pass. Groups that
    store come last, and the device must first copy their `overwritten_inputs`.
    """
    validate_stores(name, roots)
    cdef FlatGraph graph = flatten_graph(roots)
    resolve_hazards(graph)
    cdef Partitioner partitioner = Partitioner(graph)
    cdef list groups = partitioner.group_by_shape(graph.roots, uses_outs=True)
    cdef GroupPlan group
    for group in groups:
        partitioner.collect_members(group)
    return [
        group.bind_nodes(graph)
        for has_destination in (False, True) for group in groups
        if group.has_destination() == has_destination
    ]
