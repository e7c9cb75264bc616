"""Fusion groups with their CPU code. Each run binds the arrays and scalars of one graph to one.

`_compiler/group_plan.pyx` defines fusion group and position. `name` labels error messages and
profile entries.
"""
cimport cython
from libc.stdint cimport int64_t

cimport numpy as cnp

from cwise._compiler.group_plan cimport ELEMENTWISE, REDUCTION
from cwise._cpu.codegen.program cimport COMPUTE, VALIDATE
from cwise._cpu.codegen.program_builder cimport ProgramBuilder
from cwise._cpu.codegen.program_compiler cimport compile_program
from cwise._cpu.elementwise_executor cimport bind_output, execute_program
from cwise._cpu.fast_path cimport run_fast_path
from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.allocator cimport allocate_result
from cwise._ir.layout cimport IterationSpace
from cwise._ir.node cimport Node, bind_leaf, convert_to_node_layout, get_iteration_space
from cwise._ops.operand cimport TYPE_MASK, get_dtype, get_itemsize

cnp.import_array()

cdef enum:
    MAX_PARAMETER_BYTES = 8  # a parameter is a scalar held in an instruction; wider ones are inputs


cdef inline int set_result(Node node, object array) except -1:
    node.set_materialized_value(array if node.dims.ndim else array[()])
    return 0


cdef class CompiledGroup:
    """The base class runs a SQUEEZE group, which needs no code."""

    cdef int run(self, FlatGraph graph, str name) except -1:
        """Compute the group's outputs, and store each in its node or its destination."""
        cdef Node node = graph.get_node(self.plan.outputs[0])
        array = graph.get_node(self.plan.inputs[0]).value.reshape(node.shape)
        return set_result(node, array.copy("C" if node.strides is None else "K"))


@cython.final
cdef class ElementwiseGroup(CompiledGroup):
    def __init__(self, str name, FlatGraph graph, GroupPlan plan):
        cdef ProgramBuilder builder = ProgramBuilder(graph)
        cdef Node node
        cdef int position
        cdef size_t i
        self.plan, self.program = plan, builder.program
        for position in plan.inputs:
            node = graph.get_node(position)
            if node.dims.ndim or get_itemsize(node.type_code) > MAX_PARAMETER_BYTES:
                builder.add_input(position, not node.dims.ndim)
                self.input_positions.push_back(position)
            else:
                builder.add_parameter(position)
                self.parameter_positions.push_back(position)
        for position in plan.ops:
            builder.add_op(position, plan.mask)
        if plan.mask >= 0:
            self.program.mask = builder.instructions[plan.mask]
        for i in range(plan.outputs.size()):
            node = graph.get_node(plan.outputs[i])
            node = node if plan.destinations[i] < 0 else graph.get_out(plan.destinations[i])
            builder.add_output(name, plan.outputs[i], node.type_code & TYPE_MASK)
        compile_program(self.program)
        self.operands.resize(self.input_positions.size() + plan.outputs.size())

    cdef int bind_operands(self, FlatGraph graph, str name) except -1:
        cdef size_t input_count = self.input_positions.size(), i
        cdef Operand scalar
        cdef int destination
        cdef void* scalar_bits
        for i in range(input_count):
            bind_leaf(graph.get_node(self.input_positions[i]), &self.operands[i])
        for i in range(self.parameter_positions.size()):
            bind_leaf(graph.get_node(self.parameter_positions[i]), &scalar)
            scalar_bits = <void*>scalar.scalar.integer
            self.program.instructions[self.program.parameters[i]].data = scalar_bits
        for i in range(self.plan.outputs.size()):
            destination = self.plan.destinations[i]
            out = None if destination < 0 else graph.get_out(destination).value
            bind_output(out, &self.operands[input_count + i], name)
        return 0

    cdef int execute(self, FlatGraph graph, str name, int phase_mask) except -1:
        """Check the bound operands (VALIDATE), compute the outputs (COMPUTE), or do both."""
        cdef size_t output_count = self.plan.outputs.size(), i
        cdef Node node
        results = None
        if phase_mask == VALIDATE | COMPUTE:
            results = run_fast_path(self.program, self.operands.data(), name)
        if results is None:
            results = execute_program(self.program, self.operands.data(), phase_mask, name)
        for i in range(output_count if phase_mask & COMPUTE else 0):
            if self.plan.destinations[i] >= 0:
                graph.get_out(self.plan.destinations[i]).is_written = True
                continue
            node = graph.get_node(self.plan.outputs[i])
            array = (<list>results)[i] if output_count > 1 else results
            if node.arity:
                set_result(node, convert_to_node_layout(node, array) if node.dims.ndim else array)
        return 0

    cdef int run(self, FlatGraph graph, str name) except -1:
        self.bind_operands(graph, name)
        return self.execute(graph, name, VALIDATE | COMPUTE)


@cython.final
cdef class ReductionGroup(CompiledGroup):
    def __init__(self, FlatGraph graph, GroupPlan plan):
        self.plan, self.reduction_plan = plan, ReductionPlan(graph, plan)

    cdef int run(self, FlatGraph graph, str name) except -1:
        cdef int64_t start_ns = read_profile_clock()
        cdef bint has_destination = self.plan.has_destination()
        cdef IterationSpace space
        cdef list arrays = []
        cdef Node node
        cdef size_t i
        if has_destination:
            arrays.append(graph.get_out(self.plan.destinations[0]).value)
        for i in range(len(arrays), self.plan.outputs.size()):
            node = graph.get_node(self.plan.outputs[i])
            get_iteration_space(node, &space)
            arrays.append(allocate_result(&space, get_dtype(node.type_code & TYPE_MASK)))
        cdef int64_t allocated_ns = read_profile_clock()
        cdef int thread_count = self.reduction_plan.run(graph, arrays)
        report_pass(name, self.reduction_plan.space.size, thread_count, start_ns, allocated_ns)
        if has_destination:
            graph.get_out(self.plan.destinations[0]).is_written = True
        for i in range(has_destination, self.plan.outputs.size()):
            set_result(graph.get_node(self.plan.outputs[i]), arrays[i])
        return 0


cdef CompiledGroup compile_group(str name, FlatGraph graph, GroupPlan plan):
    if plan.kind == ELEMENTWISE:
        return ElementwiseGroup(name, graph, plan)
    if plan.kind == REDUCTION:
        return ReductionGroup(graph, plan)
    cdef CompiledGroup group = CompiledGroup()
    group.plan = plan
    return group
