"""The execution plan of a reduction group: its tiling, code and scratch layout.

A plan is built once for a shape. A run only binds arrays and scalars, and chooses a thread count.

`_cpu/runtime/reduction_loop.pxd` defines reduction group, tile, batch, split, stage, phase and
search.
"""
cimport cython
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc

cimport numpy as cnp

from cwise._compiler.group_plan cimport PER_ELEMENT
from cwise._cpu.codegen.program cimport COMPUTE, Program
from cwise._cpu.codegen.reduction_kernels cimport repeat_kernel
from cwise._cpu.planning.tile_code cimport ArraySource, generate_tile_code
from cwise._cpu.planning.tiling cimport choose_tiling, round_up
from cwise._cpu.runtime.elementwise_loop cimport (
    BLOCK_GRANULARITY, CACHE_LINE_BYTES, SCALAR_CAPACITY, copy_kernels,
)
from cwise._cpu.runtime.reduction_loop cimport (
    BROADCAST, DECLARE_RESULT, LOAD, LOAD_SCALAR, MAX_PREFETCH_STREAM_COUNT, REDUCE, RELOAD,
    RUN_PROGRAM, STORE, PrefetchStream, TileInstruction, get_phase_count, get_result_row_bytes,
    get_tile_phase, run_batches,
)
from cwise._cpu.runtime.threads cimport MIN_PARALLEL_NS, choose_thread_count, run_task
from cwise._cpu.runtime.tile_access cimport TileView
from cwise._ir.layout cimport append_axis
from cwise._ir.node cimport Node, bind_leaf, get_iteration_space
from cwise._kernels.loops.abi cimport Slot
from cwise._kernels.loops.reduction_abi cimport FAN_IN
from cwise._ops.operand cimport bind_array, get_itemsize

cnp.import_array()

cdef enum:
    MIN_PREFETCH_BYTES = 2 << 20  # a smaller array is likely to be in the L2 cache already
    STACK_SCRATCH_BYTES = 12 << 10
    MAX_NDIM = 64
    MIN_AXIS_COUNT = 2  # of an AxisList; each array has two lists


cdef inline Py_ssize_t get_buffer_bytes(Py_ssize_t element_count, int itemsize) noexcept:
    """The size of a buffer, with room for the elements that kernels access past its end."""
    cdef Py_ssize_t byte_count = (element_count + BLOCK_GRANULARITY) * itemsize
    return round_up(max(byte_count, <Py_ssize_t>SCALAR_CAPACITY), CACHE_LINE_BYTES)


cdef inline bint has_tile_buffer(const TileInstruction* instruction) noexcept:
    """Whether `instruction` defines a value in a tile buffer that is free after its last use."""
    return (
        instruction.opcode in (LOAD, BROADCAST, DECLARE_RESULT)
        and instruction.is_tiled and instruction.phase and not instruction.is_saved
    )


cdef int find_overwritable_input(
    TileCode code, int result_index, const vector[int]& last_uses
) except -2:
    """An earlier result whose buffer the DECLARE_RESULT at `result_index` can share, or -1."""
    cdef int run_index = result_index, output_index = 0, i
    while code.instructions[run_index].opcode != RUN_PROGRAM:
        run_index += 1
    cdef Program program = code.programs[run_index]
    cdef const int* operands = code.instructions[run_index].operands
    cdef const TileInstruction* source
    while operands[program.inputs.size() + output_index] != result_index:
        output_index += 1
    for i in range(<int>program.inputs.size()):
        source = &code.instructions[operands[i]]
        if (
            source.opcode == DECLARE_RESULT and has_tile_buffer(source)
            and last_uses[operands[i]] == run_index
            and source.itemsize == code.instructions[result_index].itemsize
            and program.instructions[program.inputs[i]].last_use <= program.outputs[output_index]
        ):
            return operands[i]
    return -1


@cython.final
cdef class ReductionPlan:
    def __init__(self, FlatGraph graph, GroupPlan group):
        cdef Node reduction = graph.get_node(group.first_reduction), node
        cdef int max_itemsize = 1, position
        cdef bint has_tile_ops = False
        self.axis_mask = reduction.reduction_axis_mask
        get_iteration_space(reduction.first, &self.space)
        for position in list(group.inputs) + list(group.ops):
            if group.placements[position].level == PER_ELEMENT:
                max_itemsize = max(max_itemsize, get_itemsize(graph.get_node(position).type_code))
        for position in group.ops:
            node = graph.get_node(position)
            self.loop.stage_count = max(self.loop.stage_count, group.placements[position].stage + 1)
            self.is_search |= node.reduction_axis_mask and node.arity > 1
            has_tile_ops |= group.placements[position].level == PER_ELEMENT
        self.batch_count = choose_tiling(
            &self.loop, &self.space, self.axis_mask, reduction.dims.size, max_itemsize, has_tile_ops
        )
        self.code = generate_tile_code(graph, group, &self.loop)
        self.link_instructions()
        if not self.loop.is_outer_reduction:
            if self.loop.tiles_per_batch == 1:
                self.list_prefetchers()
            if self.is_search and self.loop.batch_length == 1:
                self.mark_searches()
        self.allocate_scratch()

    cdef int link_instructions(self) except -1:
        """Sort the instructions by phase, and point each at its operands, scalar or program."""
        cdef int instruction_count = self.code.instructions.size(), scalar_count = 0, phase, i
        cdef TileInstruction* instruction
        cdef ExecutionPlan* plan
        cdef Program program
        for phase in range(get_phase_count(self.loop.stage_count)):
            for i in range(instruction_count):
                if self.code.instructions[i].phase == phase:
                    self.order.push_back(i)
            self.loop.phase_starts[phase + 1] = self.order.size()
        self.programs.reserve(2 * self.loop.stage_count)  # instructions point into these vectors
        self.scalars.resize(self.code.scalar_positions.size())
        self.arrays.resize(self.code.array_sources.size())
        self.axes.resize(self.arrays.size() * (self.space.ndim + 2 * MIN_AXIS_COUNT))
        for i in range(instruction_count):
            instruction = &self.code.instructions[i]
            instruction.operands = self.code.operands[i].data()
            instruction.operand_count = self.code.operands[i].size()
            if instruction.opcode == LOAD_SCALAR:
                instruction.scalar = <char*>&self.scalars[scalar_count].scalar
                scalar_count += 1
            elif instruction.opcode == RUN_PROGRAM:
                self.programs.resize(self.programs.size() + 1)  # which zeroes the new plan
                program, plan = self.code.programs[i], &self.programs.back()
                plan.instructions, plan.phase_mask = program.schedule.data(), COMPUTE
                plan.instruction_count = program.schedule.size()
                plan.scalar_instruction_count = program.scalar_instruction_count
                plan.constant_count = program.constant_count
                plan.register_count = program.register_count
                instruction.program = plan
        self.loop.copy_kernels, self.loop.repeat_kernel = copy_kernels, repeat_kernel
        self.loop.instructions, self.loop.order = self.code.instructions.data(), self.order.data()
        self.loop.arrays = self.arrays.data()
        return 0

    cdef void mark_searches(self) noexcept:
        """Let a search stop at its first match if nothing else needs the remaining tiles."""
        cdef TileInstruction* instruction = NULL
        cdef int phase, sink_count, i
        for phase in range(get_tile_phase(0), get_phase_count(self.loop.stage_count), 2):
            sink_count = 0
            for i in range(self.loop.phase_starts[phase], self.loop.phase_starts[phase + 1]):
                instruction = &self.code.instructions[self.order[i]]
                sink_count += instruction.opcode in (REDUCE, STORE) or instruction.is_saved
            if sink_count == 1 and instruction.is_search:
                instruction.stops_at_match = (
                    self.code.instructions[instruction.operands[1]].opcode == REDUCE
                )

    cdef int list_prefetchers(self) except -1:
        """List the tile programs that are one vector program, and so can prefetch as they run."""
        cdef const ExecutionPlan* plan
        cdef int i
        for i in self.order:
            plan = self.code.instructions[i].program
            if (
                plan and self.code.instructions[i].is_tiled
                and plan.instruction_count == plan.scalar_instruction_count + 1
                and plan.instructions[plan.scalar_instruction_count].is_vector_program
            ):
                self.prefetchers.push_back(i)
        return 0

    cdef int allocate_scratch(self) except -1:
        """Assign each value its offset in a thread's scratch memory, reusing dead tile buffers."""
        cdef ReductionLoop* loop = &self.loop
        cdef TileInstruction* instructions = self.code.instructions.data()
        cdef TileInstruction* instruction
        cdef ExecutionPlan* plan
        cdef vector[int] last_uses = vector[int](self.order.size(), -1)
        cdef vector[Py_ssize_t] free_offsets
        cdef int tile_itemsize = 1, register_itemsize = 1, register_count = 0, source, i, k
        for i in self.order:
            for k in range(instructions[i].operand_count):
                last_uses[instructions[i].operands[k]] = i
            if instructions[i].is_tiled and instructions[i].opcode != REDUCE:
                tile_itemsize = max(tile_itemsize, instructions[i].itemsize)
        for program in filter(None, self.code.programs):
            register_itemsize = max(register_itemsize, (<Program>program).max_itemsize)
            register_count = max(register_count, (<Program>program).register_count)
        cdef int slot_count
        cdef bint is_outer = loop.is_outer_reduction
        cdef Py_ssize_t row_count = loop.tile_length if is_outer else loop.batch_length
        cdef Py_ssize_t tile_bytes = get_buffer_bytes(row_count * loop.buffer_pitch, tile_itemsize)
        cdef Py_ssize_t rows_per_block = row_count if loop.has_dense_tiles else 1
        cdef Py_ssize_t register_bytes = get_buffer_bytes(
            max(rows_per_block * loop.buffer_pitch, loop.batch_length), register_itemsize
        )
        cdef Py_ssize_t tree_row_count = 1, row_bytes, element_count
        cdef Py_ssize_t leaf_count = max(loop.tiles_per_batch - 1, loop.splits_per_batch > 1)
        while leaf_count:
            tree_row_count, leaf_count = tree_row_count + FAN_IN, leaf_count // FAN_IN
        cdef Py_ssize_t registers_offset = round_up(
            self.order.size() * sizeof(TileView), CACHE_LINE_BYTES
        )
        cdef Py_ssize_t end = registers_offset + register_count * register_bytes
        for i in self.order:
            instruction = &instructions[i]
            instruction.scratch_offset = end
            if instruction.opcode == REDUCE:
                row_bytes = get_result_row_bytes(loop, instruction.itemsize)
                end += tree_row_count * row_bytes
                instruction.split_results_offset = self.split_results_bytes
                if loop.splits_per_batch > 1:
                    self.split_results_bytes += self.batch_count * loop.splits_per_batch * row_bytes
            elif instruction.opcode == RUN_PROGRAM:
                plan = instruction.program
                slot_count = instruction.operand_count + plan.constant_count + plan.register_count
                plan.constants_offset = end + round_up(slot_count * sizeof(Slot), CACHE_LINE_BYTES)
                plan.registers_offset, plan.register_bytes = registers_offset, register_bytes
                end = plan.constants_offset + plan.constant_count * SCALAR_CAPACITY
            elif instruction.opcode == RELOAD:
                instruction.scratch_offset = instructions[instruction.operands[0]].scratch_offset
            elif instruction.opcode == STORE:
                pass
            elif instruction.is_saved:
                end += get_buffer_bytes(loop.reduced_length, instruction.itemsize)
            elif not instruction.is_tiled:
                element_count = loop.batch_length if instruction.phase else 0
                end += get_buffer_bytes(element_count, instruction.itemsize)
            else:
                source = -1
                if instruction.opcode == DECLARE_RESULT:
                    source = find_overwritable_input(self.code, i, last_uses)
                if source >= 0:  # computing in place leaves more of the L1 cache free
                    instruction.scratch_offset = instructions[source].scratch_offset
                    last_uses[source] = -1
                elif instruction.phase and not free_offsets.empty():
                    instruction.scratch_offset = free_offsets.back()
                    free_offsets.pop_back()
                else:
                    end += tile_bytes
            for k in range(instruction.operand_count):
                source = instruction.operands[k]
                if last_uses[source] == i and has_tile_buffer(&instructions[source]):
                    free_offsets.push_back(instructions[source].scratch_offset)
                    last_uses[source] = -1
        loop.scratch_bytes = end + BLOCK_GRANULARITY * sizeof(long double)
        return 0

    cdef AxisList describe_axes(
        self, const Operand* operand, bint are_reduced, uint64_t squeezed_axes, Axis* axes
    ) noexcept:
        """Write the reduced or the output axes of `operand` to `axes`, coalesced where possible."""
        cdef Py_ssize_t strides[MAX_NDIM]
        cdef int operand_axis = operand.ndim, ndim = self.space.ndim, axis_count = 0, i, axis
        for axis in reversed(range(ndim)):
            strides[axis] = 0
            if not squeezed_axes >> axis & 1:
                operand_axis -= 1
                if operand_axis >= 0 and operand.shape[operand_axis] > 1:
                    strides[axis] = operand.strides[operand_axis]
        for i in range(ndim):
            axis = ndim - 1 - i if are_reduced and self.is_search else self.space.order[i]
            if <bint>(self.axis_mask >> axis & 1) == are_reduced:
                axis_count = append_axis(
                    axes, axis_count, Axis(self.space.shape[axis], strides[axis])
                )
        for i in range(axis_count, <int>MIN_AXIS_COUNT):
            axes[i] = Axis(1, operand.itemsize)
        return AxisList(axes, max(axis_count, <int>MIN_AXIS_COUNT))

    cdef int bind_arguments(self, FlatGraph graph, list outputs) except -1:
        cdef bint is_outer = self.loop.is_outer_reduction
        cdef Axis* axes = self.axes.data()
        cdef const ArraySource* source
        cdef TiledArray* array
        cdef Operand operand
        cdef size_t i
        for i in range(self.scalars.size()):
            bind_leaf(graph.get_node(self.code.scalar_positions[i]), &self.scalars[i])
        for i in range(self.arrays.size()):
            source, array = &self.code.array_sources[i], &self.arrays[i]
            if source.position >= 0:
                bind_leaf(graph.get_node(source.position), &operand)
            else:
                bind_array(outputs[source.output_index], &operand)
            array.data = operand.data
            array.end = NULL
            array.is_byteswapped, array.is_aligned = operand.is_byteswapped, operand.is_aligned
            if operand.is_contiguous or cnp.PyArray_IS_F_CONTIGUOUS(<cnp.ndarray>operand.array):
                array.end = operand.data + cnp.PyArray_NBYTES(<cnp.ndarray>operand.array)
            array.row_axes = self.describe_axes(&operand, is_outer, source.squeezed_axes, axes)
            axes += array.row_axes.count
            array.column_axes = self.describe_axes(
                &operand, not is_outer, source.squeezed_axes, axes
            )
            axes += array.column_axes.count
        return 0

    cdef void find_prefetch_streams(self) noexcept:
        """List the large arrays whose batches follow each other in memory."""
        cdef ReductionLoop* loop = &self.loop
        cdef const TileInstruction* instruction
        cdef const TiledArray* array
        cdef Py_ssize_t row_bytes
        cdef const char* second_batch
        cdef int prefetcher, i, k
        loop.stream_count = 0
        for i in self.order:
            instruction = &self.code.instructions[i]
            if not (instruction.is_tiled and instruction.opcode in (LOAD, STORE)):
                continue
            array = &self.arrays[instruction.array_index]
            row_bytes = loop.reduced_length * instruction.itemsize
            if (
                self.space.size * instruction.itemsize < MIN_PREFETCH_BYTES
                or loop.stream_count == MAX_PREFETCH_STREAM_COUNT
                or array.column_axes.axes[0].stride != instruction.itemsize
                or array.row_axes.axes[0].stride != row_bytes
            ):
                continue
            second_batch = array.data + loop.batch_length * row_bytes
            for k in range(loop.stream_count):
                if loop.streams[k].second_batch == second_batch:
                    break
            else:
                prefetcher = self.prefetchers[loop.stream_count % self.prefetchers.size()]
                loop.streams[loop.stream_count] = PrefetchStream(
                    second_batch, instruction.itemsize, &self.code.instructions[prefetcher]
                )
                loop.stream_count += 1

    cdef int run_stages(self, int thread_count, double estimate_ns) except -1:
        cdef ReductionLoop* loop = &self.loop
        cdef Py_ssize_t split_count = loop.splits_per_batch, batch
        cdef Py_ssize_t unit_count = self.batch_count * split_count
        cdef const int* last_phase_start = &loop.phase_starts[get_tile_phase(loop.stage_count - 1)]
        cdef bint ends_with_tiles = last_phase_start[0] < last_phase_start[1]
        if split_count == 1 and estimate_ns < MIN_PARALLEL_NS:
            run_batches(loop, 0, 0, self.batch_count, is_first=True)
        elif split_count == 1:
            run_task(run_batches, loop, self.batch_count, thread_count, estimate_ns)
        else:
            for loop.current_stage in range(loop.stage_count - 1 + ends_with_tiles):
                run_task(run_batches, loop, unit_count, thread_count, estimate_ns)
            loop.current_stage = loop.stage_count - 1
            for batch in range(0 if ends_with_tiles else self.batch_count):
                run_batches(loop, 0, batch * split_count, batch * split_count + 1, is_first=True)
        return 0

    cdef int run(self, FlatGraph graph, list outputs) except -1:
        """Compute the group's outputs into the arrays `outputs`. Return the thread count."""
        cdef ReductionLoop* loop = &self.loop
        cdef Py_ssize_t unit_count = self.batch_count * loop.splits_per_batch
        cdef double estimate_ns = self.code.cost_ns_per_element * self.space.size
        cdef int thread_count = 1
        cdef char stack_scratch[STACK_SCRATCH_BYTES + CACHE_LINE_BYTES]
        cdef char* memory = stack_scratch
        self.bind_arguments(graph, outputs)
        if not self.prefetchers.empty():
            self.find_prefetch_streams()
        if unit_count > 1:
            thread_count = min(choose_thread_count(estimate_ns), unit_count)
        cdef Py_ssize_t byte_count = thread_count * loop.scratch_bytes + self.split_results_bytes
        if byte_count > STACK_SCRATCH_BYTES:
            memory = <char*>PyMem_RawMalloc(byte_count + CACHE_LINE_BYTES)
            if not memory:
                raise MemoryError()
        loop.split_results = memory + (-<Py_ssize_t>memory & (CACHE_LINE_BYTES - 1))
        loop.scratch = loop.split_results + self.split_results_bytes
        try:
            self.run_stages(thread_count, estimate_ns)
        finally:
            if byte_count > STACK_SCRATCH_BYTES:
                PyMem_RawFree(memory)
        return thread_count
