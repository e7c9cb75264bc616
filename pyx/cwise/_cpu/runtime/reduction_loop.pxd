# The driver of a reduction group: reductions over the same axes, fused with the ops around them.
# It moves tiles (`tile_access.pxd`), runs element-wise programs on them (`elementwise_loop.pyx`),
# and accumulates their results (`reduction_tree.pxd`). Stage s holds the ops that depend on a chain
# of s reductions. A search is the reduction of argmax and argmin: it finds the index of a value.
#
# A batch is a range of results, small enough that its tiles stay in the cache. The stages of a
# batch run in order, and each has two phases. The batch phase computes the values that vary per
# result, from the reductions of earlier stages. The tile phase then runs once for each tile.
# Threads take whole batches. If there are few, each is divided along the reduced axes into splits.
from libc.stdint cimport INT64_MAX, int64_t, uint64_t
from libc.string cimport memcpy

from cwise._compiler.group_plan cimport MAX_STAGE_COUNT
from cwise._cpu.codegen.program cimport Instruction
from cwise._cpu.runtime.elementwise_loop cimport (
    CACHE_LINE_BYTES, BLOCK_GRANULARITY, SCALAR_BYTES, SCALAR_CAPACITY, ExecutionPlan,
    enter_ieee_mode, leave_ieee_mode, run_block,
)
from cwise._cpu.runtime.reduction_tree cimport (
    PartialResults, get_leaf_row, merge_all_levels, merge_full_levels, reduce_long_row,
    reduce_narrow_columns,
)
from cwise._cpu.runtime.tile_access cimport (
    AxisList, Tile, TiledArray, TileView, copy_range, copy_tile, locate_tile,
)
from cwise._kernels.loops.abi cimport CopyKernels, ElementCopyKernels, Slot, StridedRegion
from cwise._kernels.loops.reduction_abi cimport (
    FAN_IN, SEGMENT_LENGTH, ReductionBlock, ReductionKernels, RepeatKernel,
)
from cwise._kernels.loops.vector_program_abi cimport StreamingHints

cdef enum:
    MAX_PREFETCH_STREAM_COUNT = 4
    # Phase 0 runs once per thread. Stage s has the batch phase 2s + 1 and the tile phase 2s + 2.
    PHASE_COUNT = 2 * MAX_STAGE_COUNT + 1

cdef enum TileOpcode:
    LOAD_SCALAR
    LOAD
    BROADCAST  # repeats each result's value along the reduced axes of a tile
    RELOAD  # the current tile of a value that an earlier stage saved for the whole row
    DECLARE_RESULT  # assigns memory to one output of the next RUN_PROGRAM
    RUN_PROGRAM
    REDUCE
    STORE

# A value is identified by the index of the instruction that defines it.
cdef struct TileInstruction:
    TileOpcode opcode
    int phase
    int itemsize  # of its value
    const int* operands  # for RUN_PROGRAM, the program's inputs and then its outputs
    int operand_count
    int array_index  # the array that it loads, or that its value is stored into; or -1
    bint is_tiled  # it runs for each tile, rather than once for a batch
    bint is_saved  # a later stage reloads its value
    bint is_search
    bint stops_at_match  # a search that is alone in its stage, which can then end early
    char* scalar  # for LOAD_SCALAR
    ExecutionPlan* program  # for RUN_PROGRAM
    const ReductionKernels* kernels  # for REDUCE
    Py_ssize_t scratch_offset  # of its value, or of a program's slots
    Py_ssize_t split_results_offset  # for REDUCE, in `ReductionLoop.split_results`

# An array whose batches are consecutive in memory.
cdef struct PrefetchStream:
    const char* second_batch
    int itemsize
    const TileInstruction* prefetcher  # the vector program that prefetches it

# The parameters of one run, shared by all threads.
cdef struct ReductionLoop:
    const CopyKernels* copy_kernels
    RepeatKernel repeat_kernel
    PrefetchStream streams[MAX_PREFETCH_STREAM_COUNT]
    int stream_count
    const TileInstruction* instructions
    const TiledArray* arrays
    const int* order  # instruction indices, sorted by phase
    int phase_starts[PHASE_COUNT + 1]  # in `order`
    int stage_count
    int current_stage  # the one that threads run now, if batches are split
    bint is_outer_reduction
    bint has_dense_tiles  # rows are adjacent, so a program runs once on the whole tile
    Py_ssize_t reduced_length  # elements per result
    Py_ssize_t run_length  # results; no batch crosses a multiple of this
    Py_ssize_t batch_length  # results
    Py_ssize_t batches_per_run
    Py_ssize_t tile_length  # positions along the reduced axes
    Py_ssize_t tiles_per_batch
    Py_ssize_t splits_per_batch
    Py_ssize_t split_alignment  # tiles; a split begins at a multiple of this
    Py_ssize_t buffer_pitch  # elements from one row of a tile to the next, in scratch memory
    char* scratch  # each thread's part begins with the TileView of every value
    Py_ssize_t scratch_bytes  # for one thread
    char* split_results


cdef inline int get_batch_phase(int stage) noexcept nogil:
    return 2 * stage + 1


cdef inline int get_tile_phase(int stage) noexcept nogil:
    return 2 * stage + 2


cdef inline int get_phase_count(int stage_count) noexcept nogil:
    return 2 * stage_count + 1


cdef inline Py_ssize_t get_result_row_bytes(const ReductionLoop* loop, int itemsize) noexcept nogil:
    """The size of one partial result for each result of a batch, with room for a vector store."""
    return (loop.batch_length * itemsize + 2 * CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES


cdef inline PartialResults get_partial_results(
    const ReductionLoop* loop, const TileInstruction* reduction, char* scratch, const Tile* tile
) noexcept nogil:
    return PartialResults(
        reduction.kernels, scratch + reduction.scratch_offset,
        get_result_row_bytes(loop, reduction.itemsize), tile.result_count,
    )


cdef inline char* get_split_result(
    const ReductionLoop* loop, const TileInstruction* reduction, Py_ssize_t batch, Py_ssize_t split
) noexcept nogil:
    cdef Py_ssize_t row = batch * loop.splits_per_batch + split
    cdef char* rows = loop.split_results + reduction.split_results_offset
    return rows + row * get_result_row_bytes(loop, reduction.itemsize)


cdef inline void prepare_program(const TileInstruction* instruction, char* scratch) noexcept nogil:
    """Point a program's slots at this thread's memory, and run its scalar instructions."""
    cdef ExecutionPlan* program = instruction.program
    cdef Slot* slots = <Slot*>(scratch + instruction.scratch_offset)
    cdef Slot* constants = slots + instruction.operand_count
    cdef Slot* registers = constants + program.constant_count
    cdef int i
    for i in range(instruction.operand_count):  # `run_program` sets those of non-scalars
        slots[i] = Slot((<TileView*>scratch)[instruction.operands[i]].data, 0)
    for i in range(program.constant_count):
        constants[i].data = scratch + program.constants_offset + i * SCALAR_CAPACITY
    for i in range(program.register_count):
        registers[i].data = scratch + program.registers_offset + i * program.register_bytes
    run_block(program, slots, 0, program.scalar_instruction_count, 1)


cdef inline bint list_prefetch_addresses(
    const ReductionLoop* loop, const TileInstruction* instruction, const Tile* tile, Py_ssize_t row,
    StreamingHints* hints,
) noexcept nogil:
    """List the next batch's `row` in the streams of `instruction`. Return False if it has none."""
    cdef Py_ssize_t index = (tile.first_result + row) * loop.reduced_length
    cdef const PrefetchStream* stream
    cdef int i
    hints.prefetch_count = hints.nontemporal_mask = 0
    for i in range(loop.stream_count):
        stream = &loop.streams[i]
        if stream.prefetcher == instruction:
            hints.prefetch_addresses[hints.prefetch_count] = (
                stream.second_batch + index * stream.itemsize
            )
            hints.prefetch_count += 1
    return hints.prefetch_count > 0


cdef inline void run_program(
    const ReductionLoop* loop, const TileInstruction* instruction, char* scratch, const Tile* tile,
    Py_ssize_t row_count, Py_ssize_t column_count,
) noexcept nogil:
    cdef ExecutionPlan* program = instruction.program
    cdef Slot* slots = <Slot*>(scratch + instruction.scratch_offset)
    cdef const TileInstruction* source
    cdef const TileView* view
    cdef const Instruction* vector_program
    cdef StreamingHints hints
    cdef Py_ssize_t row
    cdef int i
    for row in range(row_count):
        for i in range(instruction.operand_count):
            view = &(<TileView*>scratch)[instruction.operands[i]]
            slots[i] = Slot(view.data + row * view.pitch, view.stride)
            if view.pitch and not view.stride:  # kernels read a broadcast value as a whole vector
                source = &loop.instructions[instruction.operands[i]]
                slots[i].data = scratch + source.scratch_offset
                loop.copy_kernels.by_itemsize[source.itemsize].fill(
                    slots[i].data, view.data + row * view.pitch,
                    <unsigned>SCALAR_BYTES // <unsigned>source.itemsize,
                )
        if list_prefetch_addresses(loop, instruction, tile, row, &hints):
            vector_program = program.instructions[program.scalar_instruction_count]
            vector_program.kernel(
                <char**>slots, &column_count, <Py_ssize_t*>&hints, vector_program.data
            )
        else:
            run_block(
                program, slots, program.scalar_instruction_count, program.instruction_count,
                column_count,
            )


cdef inline void broadcast_results(
    const ReductionLoop* loop, const Tile* tile, char* results, TileView* view
) noexcept nogil:
    """Make `view`, which is a tile buffer, hold each element's result."""
    cdef Py_ssize_t itemsize = view.stride
    cdef StridedRegion region = StridedRegion(
        results, tile.row_count, itemsize, tile.column_count, 0
    )
    if loop.is_outer_reduction:
        region.row_stride, region.column_stride = 0, itemsize
    if not loop.has_dense_tiles:
        view[0] = TileView(results, region.row_stride, region.column_stride)
    elif loop.is_outer_reduction or not loop.repeat_kernel(
        view.data, results, tile.row_count, tile.column_count, itemsize
    ):
        loop.copy_kernels.by_itemsize[itemsize].gather(view.data, &region)


cdef inline void reduce_tile(
    const ReductionLoop* loop, const TileInstruction* reduction, char* scratch, const Tile* tile,
    Py_ssize_t leaf_index,
) noexcept nogil:
    cdef const TileView* source = &(<TileView*>scratch)[reduction.operands[0]]
    cdef PartialResults tree = get_partial_results(loop, reduction, scratch, tile)
    cdef char* results = get_leaf_row(&tree, leaf_index)
    cdef ReductionBlock block = ReductionBlock(
        source.data, tile.row_count, source.pitch, tile.column_count, NULL, 0
    )
    if reduction.operand_count > 1:
        block.parameters = (<TileView*>scratch)[reduction.operands[1]].data
        block.start_index = tile.first_position
    if loop.is_outer_reduction:
        if tile.row_count <= FAN_IN or block.parameters:
            reduction.kernels.reduce_columns(results, &block)
        else:
            reduce_narrow_columns(reduction.kernels, block, reduction.itemsize, results)
    elif tile.column_count <= SEGMENT_LENGTH or block.parameters:
        reduction.kernels.reduce_rows(results, &block)
    else:
        reduce_long_row(
            reduction.kernels, source.data, tile.column_count, source.stride, reduction.itemsize,
            results,
        )
    merge_full_levels(&tree, leaf_index + 1)


cdef inline void run_tile_instruction(
    const ReductionLoop* loop, int index, char* scratch, const Tile* tile, Py_ssize_t leaf_index
) noexcept nogil:
    cdef const TileInstruction* instruction = &loop.instructions[index]
    cdef const TiledArray* array = loop.arrays + max(instruction.array_index, 0)
    cdef int itemsize = instruction.itemsize
    cdef bint is_dense = loop.has_dense_tiles
    cdef Py_ssize_t block_length = tile.column_count * (tile.row_count if is_dense else 1)
    cdef TileView* views = <TileView*>scratch
    cdef TileView* view = &views[index]
    cdef TileView destination
    if instruction.opcode == RUN_PROGRAM:
        run_program(
            loop, instruction, scratch, tile, 1 if is_dense else tile.row_count, block_length
        )
    elif instruction.opcode == REDUCE:
        reduce_tile(loop, instruction, scratch, tile, leaf_index)
    elif instruction.opcode == STORE:
        view = &views[instruction.operands[0]]
        if not (
            locate_tile(array, tile, itemsize, is_dense, &destination)
            and destination.data == view.data
        ):
            copy_tile(&loop.copy_kernels.by_itemsize[itemsize], array, tile, view, is_store=True)
    elif instruction.opcode == LOAD and locate_tile(array, tile, itemsize, is_dense, view):
        pass
    elif (
        instruction.opcode == DECLARE_RESULT and instruction.array_index >= 0
        and not (block_length & (BLOCK_GRANULARITY - 1) or instruction.is_saved)
        and locate_tile(array, tile, itemsize, is_dense, view)
    ):
        pass  # the program writes straight into the array
    else:
        view[0] = TileView(
            scratch + instruction.scratch_offset, loop.buffer_pitch * itemsize, itemsize
        )
        if instruction.is_saved or instruction.opcode == RELOAD:
            view.data += tile.first_position * itemsize
        elif instruction.opcode == LOAD:
            copy_tile(&loop.copy_kernels.by_itemsize[itemsize], array, tile, view, is_store=False)
        elif instruction.opcode == BROADCAST:
            broadcast_results(loop, tile, views[instruction.operands[0]].data, view)


cdef inline void run_batch_instruction(
    const ReductionLoop* loop, int index, char* scratch, const Tile* tile
) noexcept nogil:
    cdef const TileInstruction* instruction = &loop.instructions[index]
    cdef int itemsize = instruction.itemsize
    cdef const ElementCopyKernels* kernels = &loop.copy_kernels.by_itemsize[itemsize]
    cdef const TiledArray* array = loop.arrays + max(instruction.array_index, 0)
    cdef const AxisList* result_axes
    cdef TileView* view = &(<TileView*>scratch)[index]
    view[0] = TileView(scratch + instruction.scratch_offset, 0, itemsize)
    if instruction.opcode == LOAD_SCALAR:
        view.stride = 0
        kernels.fill(view.data, instruction.scalar, SCALAR_BYTES // itemsize)
    elif instruction.opcode == RUN_PROGRAM:
        run_program(loop, instruction, scratch, tile, 1, tile.result_count)
    elif instruction.opcode != DECLARE_RESULT:
        if instruction.opcode == STORE:
            view = &(<TileView*>scratch)[instruction.operands[0]]
        result_axes = &array.column_axes if loop.is_outer_reduction else &array.row_axes
        copy_range(
            kernels, array.data, result_axes, tile.first_result, tile.result_count, view.data,
            itemsize, instruction.opcode == STORE,
        )
        if array.is_byteswapped:
            kernels.swap_bytes(view.data, tile.result_count)


cdef inline void select_tile(
    const ReductionLoop* loop, Tile* tile, Py_ssize_t index
) noexcept nogil:
    """Make `tile` the one with this index in its batch."""
    cdef Py_ssize_t position = index * loop.tile_length
    cdef Py_ssize_t length = min(loop.tile_length, loop.reduced_length - position)
    tile.first_position = position
    if loop.is_outer_reduction:
        tile.first_row, tile.row_count = position, length
        tile.first_column, tile.column_count = tile.first_result, tile.result_count
    else:
        tile.first_row, tile.row_count = tile.first_result, tile.result_count
        tile.first_column, tile.column_count = position, length


cdef inline void run_phase(
    const ReductionLoop* loop, int phase, char* scratch, const Tile* tile, Py_ssize_t leaf_index
) noexcept nogil:
    cdef int i
    for i in range(loop.phase_starts[phase], loop.phase_starts[phase + 1]):
        if loop.instructions[loop.order[i]].is_tiled:
            run_tile_instruction(loop, loop.order[i], scratch, tile, leaf_index)
        else:
            run_batch_instruction(loop, loop.order[i], scratch, tile)


cdef inline bint may_contain_match(
    const ReductionLoop* loop, const TileInstruction* search, char* scratch, Py_ssize_t batch,
    Py_ssize_t split,
) noexcept nogil:
    """Whether the extreme value of this split is the one that `search` looks for."""
    cdef int target = search.operands[1]
    cdef int64_t index
    cdef ReductionBlock block = ReductionBlock(
        get_split_result(loop, &loop.instructions[target], batch, split), 1, 0, 1,
        (<TileView*>scratch)[target].data, 0,
    )
    search.kernels.reduce_rows(<char*>&index, &block)
    return index == 0


cdef inline void run_tile_phase(
    const ReductionLoop* loop, int stage, char* scratch, Tile* tile, Py_ssize_t batch,
    Py_ssize_t split,
) noexcept nogil:
    """Run one stage on the tiles of one split, and finish its reductions over that split."""
    cdef int phase = get_tile_phase(stage), i
    cdef bint is_split = loop.splits_per_batch > 1
    cdef Py_ssize_t first_tile = 0, tile_count = loop.tiles_per_batch
    cdef Py_ssize_t unit_count, stop, tile_index
    cdef PartialResults tree
    cdef char* results
    if loop.phase_starts[phase] == loop.phase_starts[phase + 1]:
        return
    if is_split:
        unit_count = (tile_count + loop.split_alignment - 1) // loop.split_alignment
        first_tile = unit_count * split // loop.splits_per_batch * loop.split_alignment
        stop = unit_count * (split + 1) // loop.splits_per_batch * loop.split_alignment
        tile_count = min(stop, tile_count) - first_tile
    cdef const TileInstruction* instruction = (
        &loop.instructions[loop.order[loop.phase_starts[phase + 1] - 1]]
    )
    if instruction.stops_at_match and is_split:
        if not may_contain_match(loop, instruction, scratch, batch, split):
            (<int64_t*>get_split_result(loop, instruction, batch, split))[0] = INT64_MAX  # no match
            return
    for tile_index in range(tile_count):
        select_tile(loop, tile, first_tile + tile_index)
        run_phase(loop, phase, scratch, tile, tile_index)
        if instruction.stops_at_match:
            tree = get_partial_results(loop, instruction, scratch, tile)
            if (<int64_t*>get_leaf_row(&tree, tile_index))[0] != INT64_MAX:
                tile_count = tile_index + 1
                break
    for i in range(loop.phase_starts[phase], loop.phase_starts[phase + 1]):
        instruction = &loop.instructions[loop.order[i]]
        if instruction.opcode != REDUCE:
            continue
        tree = get_partial_results(loop, instruction, scratch, tile)
        results = merge_all_levels(&tree, tile_count)
        (<TileView*>scratch)[loop.order[i]] = TileView(results, 0, instruction.itemsize)
        if is_split:
            memcpy(
                get_split_result(loop, instruction, batch, split), results,
                tile.result_count * instruction.itemsize,
            )


cdef inline void merge_splits(
    const ReductionLoop* loop, int stage, char* scratch, const Tile* tile, Py_ssize_t batch
) noexcept nogil:
    """Combine the results that all splits of `batch` gave for the reductions of `stage`."""
    cdef Py_ssize_t leaf_count = (loop.splits_per_batch + FAN_IN - 1) // FAN_IN, leaf_index
    cdef const TileInstruction* instruction
    cdef PartialResults tree
    cdef ReductionBlock block
    cdef int phase = get_tile_phase(stage), i
    for i in range(loop.phase_starts[phase], loop.phase_starts[phase + 1]):
        instruction = &loop.instructions[loop.order[i]]
        if instruction.opcode != REDUCE:
            continue
        tree = get_partial_results(loop, instruction, scratch, tile)
        for leaf_index in range(leaf_count):
            block = ReductionBlock(
                get_split_result(loop, instruction, batch, leaf_index * FAN_IN),
                min(loop.splits_per_batch - leaf_index * FAN_IN, <Py_ssize_t>FAN_IN), tree.pitch,
                tile.result_count, NULL, 0,
            )
            instruction.kernels.merge(get_leaf_row(&tree, leaf_index), &block)
        (<TileView*>scratch)[loop.order[i]] = TileView(
            merge_all_levels(&tree, leaf_count), 0, instruction.itemsize
        )


cdef inline void run_batches(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    """Run whole batches, or `current_stage` of splits, with indices from `start` up to `stop`."""
    cdef const ReductionLoop* loop = <ReductionLoop*>context
    cdef char* scratch = loop.scratch + thread_index * loop.scratch_bytes
    cdef uint64_t saved_mode = enter_ieee_mode()
    cdef Py_ssize_t unit, batch, split, offset, prepared_batch = -1
    cdef Tile tile = Tile(
        first_result=0, result_count=loop.batch_length, first_position=0, first_row=0, row_count=0,
        first_column=0, column_count=0,
    )
    cdef int stage, i
    if is_first:
        select_tile(loop, &tile, 0)
        run_phase(loop, phase=0, scratch=scratch, tile=&tile, leaf_index=0)
        for i in range(loop.phase_starts[get_phase_count(loop.stage_count)]):
            if loop.instructions[i].opcode == RUN_PROGRAM:
                prepare_program(&loop.instructions[i], scratch)
    for unit in range(start, stop):
        batch = unit if loop.splits_per_batch == 1 else unit // loop.splits_per_batch
        offset = batch % loop.batches_per_run * loop.batch_length
        tile.first_result = batch // loop.batches_per_run * loop.run_length + offset
        tile.result_count = min(loop.batch_length, loop.run_length - offset)
        if loop.splits_per_batch == 1:
            for stage in range(loop.stage_count):
                run_phase(loop, get_batch_phase(stage), scratch, &tile, leaf_index=0)
                run_tile_phase(loop, stage, scratch, &tile, batch, split=0)
            continue
        # Each thread recomputes the per-result values of the earlier stages for itself.
        for stage in range(loop.current_stage + 1 if batch != prepared_batch else 0):
            if stage:
                merge_splits(loop, stage - 1, scratch, &tile, batch)
            run_phase(loop, get_batch_phase(stage), scratch, &tile, leaf_index=0)
        prepared_batch = batch
        split = unit % loop.splits_per_batch
        run_tile_phase(loop, loop.current_stage, scratch, &tile, batch, split)
    leave_ieee_mode(saved_mode)
