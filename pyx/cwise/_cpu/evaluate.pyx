"""Evaluates a graph on the CPU: eliminate its views, look up or compile its schedule, and run that.

`_compiler/group_plan.pyx` defines schedule, fusion group, root and out.
"""
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._compiler.cache_key cimport append_graph_key
from cwise._compiler.group_plan cimport SQUEEZE, GroupPlan
from cwise._compiler.hazards cimport (
    NO_HAZARD, HazardResolution, copy_preserving_broadcast, resolve_hazards, validate_stores,
)
from cwise._compiler.partition cimport build_schedule
from cwise._compiler.simplify cimport merge_equal_inputs, merge_equal_ops
from cwise._compiler.view_elimination cimport RewrittenGraph, eliminate_views
from cwise._cpu.codegen.program cimport COMPUTE, VALIDATE
from cwise._cpu.compiled_group cimport CompiledGroup, ElementwiseGroup, compile_group
from cwise._cpu.runtime.allocator cimport allocate_result
from cwise._cpu.runtime.mask_indexing cimport compress_inputs
from cwise._cpu.schedule_cache cimport CompiledSchedule, acquire_schedule, release_schedule
from cwise._ir.flat_graph cimport IS_OVERWRITTEN, FlatGraph, flatten_graph, mark_recomputed
from cwise._ir.layout cimport IterationSpace, overlaps_itself
from cwise._ir.node cimport COMPRESS, Node, create_leaf, get_iteration_space
from cwise._ops.operand cimport TYPE_MASK, Operand, bind_array, get_dtype

cnp.import_array()

# An estimate of the length of a cache key.
cdef enum:
    KEY_WORDS_PER_VALUE = 3
    FIXED_KEY_WORD_COUNT = 8


cdef bint can_reduce_into_out(FlatGraph graph, HazardResolution hazards) except -1:
    """Whether the graph's only store is one that a reduction group's loop can do."""
    cdef Operand operand
    if graph.roots.size() != 1 or graph.masks[0] >= 0 or hazards != NO_HAZARD:
        return False
    cdef Node out = graph.get_out(0)
    if out is None or type(out.value) is not cnp.ndarray or not bind_array(out.value, &operand):
        return False
    return cnp.PyArray_ISWRITEABLE(out.value) and not (
        operand.is_byteswapped or overlaps_itself(&operand)
    )


cdef int compile_schedule(
    CompiledSchedule schedule, str name, FlatGraph graph, HazardResolution hazards,
    bint reduces_into_out,
) except -1:
    merge_equal_ops(graph)
    cdef list plans = build_schedule(graph, hazards, reduces_into_out)
    schedule.groups = [compile_group(name, graph, plan) for plan in plans]
    schedule.first_store_index = sum([not (<GroupPlan>plan).has_destination() for plan in plans])
    schedule.lowered_ops = {(<Node>node).lowered_op for node in graph.nodes}
    return 0


cdef str get_group_name(FlatGraph graph, GroupPlan plan, str default_name):
    """The source location that names a group in a profile, if locations were recorded."""
    cdef Node node, last_output = graph.get_node(plan.outputs[0])
    cdef int position
    for position in plan.outputs:
        node = graph.get_node(position)
        last_output = node if node.sequence_number > last_output.sequence_number else last_output
    location = last_output.source_location
    return default_name if location is None else str(location)


cdef inline int begin_group(FlatGraph graph, GroupPlan plan, object log) except -1:
    cdef int position
    if log is not None and plan.kind != SQUEEZE:
        log.add_fusion_group(plan.bind_nodes(graph))
    for position in plan.recomputed:
        mark_recomputed(graph.get_node(position))
    return 0


cdef int release_values(FlatGraph graph, GroupPlan plan) except -1:
    """Drop the graph's references to the values that no later group reads."""
    cdef int position, k
    cdef Node node
    for position in plan.released:
        node = graph.get_node(position)
        if node.depends_on_reduction and not node.reduction_axis_mask:  # node may stay lazy
            node.depends_on_reduction = False
            for k in range(node.arity):
                node.depends_on_reduction |= node.operand(k).depends_on_reduction
        graph.nodes[position] = None
    return 0


cdef int copy_overwritten_inputs(FlatGraph graph, GroupPlan plan) except -1:
    cdef int position
    for position in plan.inputs:
        if graph.values[position].flags & IS_OVERWRITTEN:
            graph.values[position].flags ^= IS_OVERWRITTEN
            copy = copy_preserving_broadcast(graph.get_node(position).value)
            graph.nodes[position] = create_leaf(copy)
    return 0


cdef int run_store_groups(list groups, FlatGraph graph, str name, object log) except -1:
    """Run groups as if they were one: all operand checks first, and all reads before writes."""
    cdef ElementwiseGroup group
    cdef list names = []
    cdef Py_ssize_t i
    for i, group in enumerate(groups):
        begin_group(graph, group.plan, log)
        names.append(get_group_name(graph, group.plan, name))
        copy_overwritten_inputs(graph, group.plan)
        group.bind_operands(graph, names[i])
        if group.program.checks is not None:
            group.execute(graph, names[i], VALIDATE)
    for i, group in enumerate(groups):
        group.execute(graph, names[i], COMPUTE)
    return 0


cdef int run_schedule(CompiledSchedule schedule, FlatGraph graph, str name, object log) except -1:
    cdef Py_ssize_t group_count = len(schedule.groups), i
    cdef CompiledGroup group
    for i in range(group_count):
        if schedule.first_store_index == i < group_count - 1:
            return run_store_groups(schedule.groups[i:], graph, name, log)
        group = schedule.groups[i]
        begin_group(graph, group.plan, log)
        if schedule.first_store_index == i:
            copy_overwritten_inputs(graph, group.plan)
        group.run(graph, get_group_name(graph, group.plan, name))
        if i < group_count - 1 or graph.has_reduction:
            release_values(graph, group.plan)
    return 0


cdef int run_graph(str name, FlatGraph graph, object log) except -1:
    merge_equal_inputs(graph)
    cdef HazardResolution hazards = resolve_hazards(graph)
    cdef bint reduces_into_out = graph.has_reduction and can_reduce_into_out(graph, hazards)
    cdef vector[uint64_t] key
    key.reserve(KEY_WORDS_PER_VALUE * graph.values.size() + FIXED_KEY_WORD_COUNT)
    key.push_back(hazards << 1 | reduces_into_out)
    append_graph_key(graph, key)
    cdef CompiledSchedule schedule = acquire_schedule(key)
    if schedule.groups is None:
        compile_schedule(schedule, name, graph, hazards, reduces_into_out)
    elif log is not None:  # `log` lists each op with the operands that the schedule reads
        merge_equal_ops(graph)
    try:
        return run_schedule(schedule, graph, name, log)
    finally:
        release_schedule(schedule)


cdef cnp.ndarray allocate_node_array(Node node):
    cdef IterationSpace space
    get_iteration_space(node, &space)
    return allocate_result(&space, get_dtype(node.type_code & TYPE_MASK))


cdef int evaluate_selection(str name, Node selection, object log) except -1:
    evaluate(name, [selection.second], log)
    cdef Node compressed = compress_inputs(selection)
    evaluate(name, [compressed], log)
    selection.set_materialized_value(compressed.value)
    return 0


cdef int rewrite_and_run(str name, list roots, object log) except -1:
    """Evaluate `roots` without their views, after the prerequisites that this requires."""
    cdef list stack = [roots]
    cdef RewrittenGraph rewritten
    cdef Node root
    for root in roots:
        if root.kind == COMPRESS:
            evaluate_selection(name, root, log)
    while stack:
        rewritten = eliminate_views(stack[len(stack) - 1], allocate_node_array)
        if rewritten.prerequisites:
            stack.append(rewritten.prerequisites)
            continue
        stack.pop()
        try:
            if rewritten.roots:
                run_graph(name, rewritten.flatten(), log)
        finally:
            rewritten.mark_written_destinations()
        rewritten.assign_results()
    return 0


cpdef int evaluate(str name, list roots, object log=None) except -1:
    """Give each root its value, or execute it if it is a STORE. All reads precede all writes.

    `name` prefixes error messages, and `log` receives each fusion group for `explain`.
    """
    cdef Node root
    validate_stores(name, roots)
    for root in roots:
        if root.needs_rewrite:
            return rewrite_and_run(name, roots, log)
    return run_graph(name, flatten_graph(roots), log)
