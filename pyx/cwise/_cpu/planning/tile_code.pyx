"""Generates the instructions of a reduction group. Each phase's ops become one ordinary Program.

A value that several stages need is computed by the first and reused if its tile is still in
memory. Otherwise it is recomputed, or saved for a whole row if recomputing costs more.

`_cpu/runtime/reduction_loop.pxd` defines reduction group, tile, batch, split, stage, phase and
search. `_compiler/placement.pyx` defines level.
"""
cimport cython
from libc.string cimport memset

from cwise._compiler.group_plan cimport CONSTANT, PER_ELEMENT, PER_RESULT, LoopLevel
from cwise._compiler.placement cimport is_squeeze
from cwise._cpu.codegen.program_builder cimport ProgramBuilder
from cwise._cpu.codegen.program_compiler cimport compile_program
from cwise._cpu.codegen.reduction_kernels cimport find_reduction_kernels
from cwise._cpu.runtime.reduction_loop cimport (
    BROADCAST, DECLARE_RESULT, LOAD, LOAD_SCALAR, REDUCE, RELOAD, RUN_PROGRAM, STORE, TileOpcode,
    get_batch_phase, get_phase_count, get_tile_phase,
)
from cwise._ir.flat_graph cimport IS_NONTRIVIAL, Value
from cwise._ir.node cimport Node, Shape
from cwise._kernels.loops.reduction_abi cimport ReductionKernels
from cwise._ops.operand cimport TYPE_MASK, get_itemsize

from cwise._ops.reduction_table import FUSED_KERNELS

cdef enum:
    MAX_SAVED_BYTES = 512 << 10  # once saved rows take this much per thread, no more are saved

# Estimates in nanoseconds, from a Zen 5.
cdef double TILE_NS_PER_BYTE = 0.008, NS_PER_RESULT = 1

# The kernels that compute a reduction, and the positions of their operands in the graph.
cdef struct KernelCall:
    const ReductionKernels* kernels
    int source
    int parameter  # a value for each result, or -1


cdef KernelCall make_kernel_call(str name, int type_code, const Value* value) except *:
    """Return a call of the kernels `name` on the operands of `value`."""
    cdef bint has_parameter = value.arity > 1 and value.operands[1] != value.operands[0]
    cdef int parameter = value.operands[1] if has_parameter else -1
    return KernelCall(find_reduction_kernels(name, type_code), value.operands[0], parameter)


@cython.final
cdef class TileCode:
    """The instructions of a reduction group, without addresses or scratch offsets."""


@cython.final
cdef class Phase:
    """The ops that run in one phase, and those of them whose values leave its program."""

    cdef vector[int] ops
    cdef vector[int] results


@cython.final
cdef class TileCodeGenerator:
    """The state of one code generation. Its vectors are indexed by position in the graph."""

    cdef FlatGraph graph
    cdef GroupPlan group
    cdef const ReductionLoop* loop
    cdef TileCode code
    cdef list phases
    cdef vector[char] is_op  # of this group
    cdef vector[char] is_saved
    cdef vector[int] defining_phases  # the last phase that computes it, or -1
    cdef vector[int] definitions  # the last instruction that defines it, or -1
    cdef Py_ssize_t saved_bytes

    cdef inline LoopLevel get_level(self, int position) noexcept:
        return self.group.placements[position].level

    cdef inline bint is_reduction(self, int position) noexcept:
        return self.is_op[position] and self.graph.get_node(position).reduction_axis_mask

    cdef int resolve_squeeze(self, int position) noexcept:
        """A squeeze has the elements of its operand, so it needs no instruction."""
        while self.is_op[position] and is_squeeze(self.graph.get_node(position)):
            position = self.graph.values[position].operands[0]
        return position

    cdef int get_output_phase(self, int position) noexcept:
        if self.get_level(position) == PER_ELEMENT:
            return get_tile_phase(self.group.placements[position].stage)
        return get_batch_phase(self.loop.stage_count - 1)

    cdef vector[int] list_reductions(self, int stage) except *:
        """The reductions that accumulate the tiles of `stage`."""
        cdef vector[int] reductions
        cdef int position
        for position in self.group.ops:
            if self.is_reduction(position) and not is_squeeze(self.graph.get_node(position)):
                if self.group.placements[position].stage == stage + 1:
                    reductions.push_back(position)
        return reductions

    cdef str get_fusible_op_name(self, int position):
        """The name of the op at `position`, or None if a kernel cannot read its operands."""
        cdef const Value* value = &self.graph.values[position]
        cdef Node node = self.graph.get_node(position)
        cdef int k
        if not self.is_op[position] or self.get_level(value.operands[0]) != PER_ELEMENT:
            return None
        for k in range(value.arity):
            if (self.graph.get_node(value.operands[k]).type_code ^ node.type_code) & TYPE_MASK:
                return None  # the op includes a cast
        if value.arity == 1:
            return node.operation.name
        if value.operands[0] == value.operands[1]:
            return "square" if node.operation.name == "multiply" else None
        if self.loop.is_outer_reduction and self.loop.has_dense_tiles:
            return None  # `reduce_narrow_columns` joins rows, which would misalign the parameters
        return node.operation.name if self.get_level(value.operands[1]) == PER_RESULT else None

    cdef KernelCall select_kernels(self, int position) except *:
        """Choose the kernels of a reduction. Ops that they can apply need no program or buffer."""
        cdef Node node = self.graph.get_node(position)
        cdef int type_code = node.first.type_code
        name = node.operation.name
        cdef KernelCall call = make_kernel_call(name, type_code, &self.graph.values[position])
        while True:
            name = FUSED_KERNELS.get((name, self.get_fusible_op_name(call.source)))
            if name is None or not find_reduction_kernels(name, type_code):
                return call
            call = make_kernel_call(name, type_code, &self.graph.values[call.source])

    cdef bint can_reuse(self, int position) except -1:
        """Whether a later phase can read the value that an earlier phase computed."""
        if self.get_level(position) == CONSTANT:  # each program computes its own scalars
            return False
        if self.get_level(position) == PER_RESULT or self.loop.tiles_per_batch == 1:
            return True
        if (
            not (self.is_saved[position] or self.loop.is_outer_reduction)
            and self.loop.splits_per_batch == 1 and self.saved_bytes < MAX_SAVED_BYTES
            and self.graph.values[position].flags & IS_NONTRIVIAL
        ):
            self.is_saved[position] = True
            itemsize = get_itemsize(self.graph.get_node(position).type_code)
            self.saved_bytes += self.loop.reduced_length * itemsize
        return self.is_saved[position]

    cdef int add_result(self, int position) except -1:
        cdef Phase phase = self.phases[self.defining_phases[position]]
        cdef int result
        for result in phase.results:
            if result == position:
                return 0
        phase.results.push_back(position)
        return 0

    cdef int assign_ops(self, int phase_index, vector[int]& needed) except -1:
        """Assign to a phase the ops that compute the values at the positions in `needed`.

        For a tile phase, `needed` then holds the per-result values left to the batch phase.
        """
        cdef Phase phase = self.phases[phase_index]
        cdef vector[char] is_result = vector[char](self.is_op.size()), is_operand = is_result
        cdef bint is_tile_phase = phase_index % 2 == 0
        cdef int position, i, k
        for position in needed:
            is_result[self.resolve_squeeze(position)] = True
        needed.clear()
        for i in reversed(range(<int>self.group.ops.size())):
            position = self.group.ops[i]
            if not (is_result[position] or is_operand[position]) or self.is_reduction(position):
                continue
            if is_tile_phase and self.get_level(position) == PER_RESULT:
                needed.push_back(position)
            elif self.defining_phases[position] >= 0 and self.can_reuse(position):
                self.add_result(position)
            else:
                self.defining_phases[position] = phase_index
                phase.ops.push_back(position)
                if is_result[position]:
                    self.add_result(position)
                for k in range(self.graph.values[position].arity):
                    is_operand[self.resolve_squeeze(self.graph.values[position].operands[k])] = True
        return 0

    cdef int assign_stage(self, int stage) except -1:
        cdef vector[int] needed, reductions = self.list_reductions(stage)
        cdef KernelCall call
        cdef int position
        for position in reductions:
            call = self.select_kernels(position)
            needed.push_back(call.source)
            if call.parameter >= 0:
                needed.push_back(call.parameter)
        for position in self.group.outputs:
            if self.get_output_phase(position) == get_tile_phase(stage):
                needed.push_back(position)
        self.assign_ops(get_tile_phase(stage), needed)
        for position in self.group.outputs:
            if self.get_output_phase(position) == get_batch_phase(stage):
                needed.push_back(position)
        return self.assign_ops(get_batch_phase(stage), needed)

    cdef int emit(self, TileOpcode opcode, int phase, int position, list operands) except -1:
        """Append an instruction with the itemsize of the value at `position`; return its index."""
        cdef TileInstruction instruction
        memset(&instruction, 0, sizeof(instruction))
        instruction.opcode, instruction.phase, instruction.array_index = opcode, phase, -1
        instruction.is_tiled = phase and phase % 2 == 0
        instruction.itemsize = get_itemsize(self.graph.get_node(position).type_code)
        if instruction.is_tiled and opcode != RUN_PROGRAM and opcode != DECLARE_RESULT:
            self.code.cost_ns_per_element += TILE_NS_PER_BYTE * instruction.itemsize
        self.code.instructions.push_back(instruction)
        self.code.operands.push_back(operands)
        self.code.programs.append(None)
        return self.code.instructions.size() - 1

    cdef int add_array(self, int index, ArraySource source) except -1:
        self.code.instructions[index].array_index = self.code.array_sources.size()
        self.code.array_sources.push_back(source)
        return 0

    cdef bint is_same_in_every_batch(self, Shape shape) noexcept:
        """Whether an input's only tile is the same for all results, as a norm's weights are."""
        cdef Node reduction = self.graph.get_node(self.group.first_reduction)
        cdef int missing_axis_count = reduction.dims.ndim - shape.ndim, axis
        for axis in range(shape.ndim):
            if shape.lengths[axis] > 1 and reduction.dims.lengths[axis + missing_axis_count] > 1:
                return False
        return self.loop.tiles_per_batch == 1 and not self.loop.is_outer_reduction

    cdef int emit_load(self, int position, int phase) except -1:
        cdef int index
        if self.get_level(position) == CONSTANT:
            self.code.scalar_positions.push_back(position)
            return self.emit(LOAD_SCALAR, 0, position, [])
        if self.get_level(position) == PER_RESULT:
            index = self.emit(LOAD, (phase - 1) | 1, position, [])  # the stage's batch phase
        else:
            index = self.emit(LOAD, phase, position, [])
            if self.is_same_in_every_batch(self.graph.get_node(position).dims):
                self.code.instructions[index].phase = 0
        self.add_array(index, ArraySource(position=position, output_index=-1, squeezed_axes=0))
        return index

    cdef int emit_value(self, int position, int phase) except -1:
        """Return the instruction that `phase` reads for `position`, emitting it if necessary."""
        position = self.resolve_squeeze(position)
        cdef int index = self.definitions[position]
        cdef bint is_stale = (
            index >= 0 and self.get_level(position) == PER_ELEMENT and self.loop.tiles_per_batch > 1
            and self.code.instructions[index].phase != phase
        )
        if not self.is_op[position] and (index < 0 or is_stale):
            index = self.definitions[position] = self.emit_load(position, phase)
        elif is_stale:
            index = self.definitions[position] = self.emit(RELOAD, phase, position, [index])
        if self.get_level(position) == PER_RESULT and phase % 2 == 0:
            return self.emit(BROADCAST, phase, position, [index])
        return index

    cdef int emit_program(self, int phase_index) except -1:
        cdef Phase phase = self.phases[phase_index]
        cdef ProgramBuilder builder = ProgramBuilder(self.graph)
        cdef list operands = []
        cdef int position, operand, source, index, i, k
        for i in reversed(range(<int>phase.ops.size())):
            position = phase.ops[i]
            for k in range(self.graph.values[position].arity):
                operand = self.graph.values[position].operands[k]
                source = self.resolve_squeeze(operand)
                if builder.instructions[source] < 0:
                    operands.append(self.emit_value(source, phase_index))
                    builder.add_input(source, self.get_level(source) == CONSTANT)
                builder.instructions[operand] = builder.instructions[source]
            builder.add_op(position, -1)  # no mask
            if self.get_level(position) == PER_ELEMENT:
                self.code.cost_ns_per_element += self.graph.get_node(position).lowered_op.cost
        for position in phase.results:
            builder.add_output("", position, self.graph.get_node(position).type_code & TYPE_MASK)
            index = self.emit(DECLARE_RESULT, phase_index, position, [])
            self.definitions[position] = index
            self.code.instructions[index].is_saved = self.is_saved[position]
            operands.append(index)
        compile_program(builder.program)
        index = self.emit(RUN_PROGRAM, phase_index, position, operands)
        self.code.programs[index] = builder.program
        return 0

    cdef int emit_reduction(self, int position, int phase) except -1:
        cdef KernelCall call = self.select_kernels(position)
        cdef list operands = [self.emit_value(call.source, phase)]
        if call.parameter >= 0:
            operands.append(self.emit_value(call.parameter, phase - 1))
        cdef int index = self.emit(REDUCE, phase, position, operands)
        self.code.instructions[index].kernels = call.kernels
        self.code.instructions[index].is_search = self.graph.values[position].arity > 1
        self.code.cost_ns_per_element += NS_PER_RESULT / self.loop.reduced_length
        self.definitions[position] = index
        return 0

    cdef int emit_store(self, int output_index, int phase) except -1:
        cdef int position = self.group.outputs[output_index]
        cdef Node node = self.graph.get_node(position)
        cdef int value = self.emit_value(position, phase)
        cdef int index = self.emit(STORE, phase, position, [value])
        cdef uint64_t squeezed_axes = node.reduction_axis_mask if is_squeeze(node) else 0
        cdef TileInstruction* source = &self.code.instructions[value]
        self.add_array(index, ArraySource(-1, output_index, squeezed_axes))
        if source.opcode == DECLARE_RESULT and source.is_tiled and source.phase == phase:
            source.array_index = self.code.instructions[index].array_index
        return 0

    cdef int generate(self) except -1:
        cdef size_t value_count = self.graph.values.size(), i
        cdef int position, phase, stage
        self.is_op.resize(value_count)
        self.is_saved.resize(value_count)
        self.defining_phases.assign(value_count, -1)
        self.definitions.assign(value_count, -1)
        for position in self.group.ops:
            self.is_op[position] = True
        self.phases = [Phase() for _ in range(get_phase_count(self.loop.stage_count))]
        for stage in range(self.loop.stage_count):
            self.assign_stage(stage)
        for phase in range(1, len(self.phases)):
            if not (<Phase>self.phases[phase]).ops.empty():
                self.emit_program(phase)
            if phase % 2 == 0:
                for position in self.list_reductions(phase // 2 - 1):
                    self.emit_reduction(position, phase)
            for i in range(self.group.outputs.size()):
                if self.get_output_phase(self.group.outputs[i]) == phase:
                    self.emit_store(i, phase)
        return 0


cdef TileCode generate_tile_code(FlatGraph graph, GroupPlan group, const ReductionLoop* loop):
    """`loop` already has its tiling and its stage count."""
    cdef TileCodeGenerator generator = TileCodeGenerator()
    generator.graph, generator.group, generator.loop = graph, group, loop
    generator.code = TileCode()
    generator.code.programs = []
    generator.generate()
    return generator.code
