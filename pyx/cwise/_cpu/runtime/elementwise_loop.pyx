"""The block interpreter: runs an element-wise program over a range of positions, block by block.

`elementwise_loop.pxd` defines the terms and the ExecutionPlan.
"""
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.string cimport memset

from cwise._cpu.codegen.program cimport COMPUTE, SPECULATE
from cwise._kernels.loops.abi cimport ElementCopyKernels, Kernel, StridedRegion, Transpose, prefetch
from cwise._kernels.loops.vector_program_abi cimport StreamingHints
from cwise._kernels.simd.bit_scan cimport count_trailing_zeros

from cwise._kernels import COPY_KERNELS, KERNELS

cdef enum:
    # The cache lines at the start of a row that miss before the hardware prefetcher detects it.
    ROW_PREFETCH_LINE_COUNT = 8

copy_kernels = <CopyKernels*>PyCapsule_GetPointer(COPY_KERNELS, NULL)
cdef Kernel row_loop_kernel = <Kernel>PyCapsule_GetPointer(KERNELS["vector_program", "rows"], NULL)


cdef inline StridedRegion find_operand_region(
    const Access* access, Py_ssize_t position, Py_ssize_t count
) noexcept nogil:
    """Like `find_strided_region`, but without divisions if the operand has one axis."""
    if access.mode == CONTIGUOUS:
        return StridedRegion(access.data + position * access.itemsize, 1, 0, count, access.itemsize)
    cdef const Axis* axes = access.axes
    if access.axis_count == 1 and count <= axes[0].length - position:
        return StridedRegion(access.data + position * axes[0].stride, 1, 0, count, axes[0].stride)
    return find_strided_region(access.data, axes, access.axis_count, position, count)


cdef inline void clear_block_tail(char* block, Py_ssize_t count, int itemsize) noexcept nogil:
    """Zero the stale data after `count` elements, which could trigger a kernel's slow path."""
    if count % BLOCK_GRANULARITY:
        memset(block + count * itemsize, 0, 2 * SCALAR_BYTES)


cdef void gather_block(
    const Access* access, char* block, Py_ssize_t position, Py_ssize_t count
) noexcept nogil:
    cdef const ElementCopyKernels* kernels = &copy_kernels.by_itemsize[access.itemsize]
    cdef Py_ssize_t offset = 0
    cdef StridedRegion region
    while offset < count:
        region = find_operand_region(access, position + offset, count - offset)
        kernels.gather(block + offset * access.itemsize, &region)
        offset += region.row_count * region.column_count
    if access.is_byteswapped:
        kernels.swap_bytes(block, count)
    clear_block_tail(block, count, access.itemsize)


cdef void scatter_block(
    const Access* access, char* block, Py_ssize_t position, Py_ssize_t count, const char* mask
) noexcept nogil:
    cdef const ElementCopyKernels* kernels = &copy_kernels.by_itemsize[access.itemsize]
    cdef Py_ssize_t offset = 0
    cdef StridedRegion region
    if access.is_byteswapped:
        kernels.swap_bytes(block, count)
    while offset < count:
        region = find_operand_region(access, position + offset, count - offset)
        kernels.scatter(&region, block + offset * access.itemsize, mask + offset if mask else NULL)
        offset += region.row_count * region.column_count


cdef inline void transpose_rows(
    const Access* access, char* rows, char* buffer, Py_ssize_t row_count, Py_ssize_t column_count,
    bint is_input,
) noexcept nogil:
    """Copy between `rows`, which follow each other along axis 0, and their columns in `buffer`."""
    cdef Transpose transpose = copy_kernels.by_itemsize[access.itemsize].transpose
    if is_input:
        transpose(buffer, access.buffer_pitch, rows, access.axes[0].stride, row_count, column_count)
    else:
        transpose(rows, access.axes[0].stride, buffer, access.buffer_pitch, column_count, row_count)


cdef void copy_interleaved_block(
    const Access* leader, char* buffers, Py_ssize_t position, Py_ssize_t count, bint is_input
) noexcept nogil:
    """Copy between the columns of `leader` and their block buffers, which begin at `buffers`."""
    cdef Py_ssize_t offset = 0, length
    cdef StridedRegion region
    cdef int column
    while offset < count:
        region = find_operand_region(leader, position + offset, count - offset)
        # The columns after `column_count` may lie outside the array in the last row.
        length = region.column_count - (leader.buffer_count > leader.column_count)
        transpose_rows(
            leader, region.data, buffers + offset * leader.itemsize, length, leader.buffer_count,
            is_input,
        )
        if length < region.column_count:
            transpose_rows(
                leader, region.data + length * region.column_stride,
                buffers + (offset + length) * leader.itemsize, 1, leader.column_count, is_input,
            )
        offset += region.column_count
    for column in range(leader.column_count if is_input else 0):
        clear_block_tail(buffers + column * leader.buffer_pitch, count, leader.itemsize)


cdef inline void copy_pitched_rows(
    const Access* access, StridedRegion region, char* block, Py_ssize_t pitch, bint is_input,
    const char* mask,
) noexcept nogil:
    """Copy `region` to or from `block`, in which its rows are `pitch` elements apart."""
    cdef Py_ssize_t row_count = region.row_count, itemsize = access.itemsize, row
    if region.column_stride == itemsize and not mask:
        if is_input:
            copy_kernels.copy_rows(
                block, pitch * itemsize, region.data, region.row_stride,
                row_count, region.column_count * itemsize,
            )
        else:
            copy_kernels.copy_rows(
                region.data, region.row_stride, block, pitch * itemsize,
                row_count, region.column_count * itemsize,
            )
        return
    region.row_count = 1
    for row in range(row_count):
        if is_input:
            copy_kernels.by_itemsize[itemsize].gather(block + row * pitch * itemsize, &region)
        else:
            copy_kernels.by_itemsize[itemsize].scatter(
                &region, block + row * pitch * itemsize, mask + row * pitch if mask else NULL
            )
        region.data += region.row_stride


cdef void copy_pitched_block(
    const PitchedLayout* layout, const Access* access, char* block, Py_ssize_t position,
    Py_ssize_t count, bint is_input, const char* mask,
) noexcept nogil:
    """Copy between a PITCHED operand and `block`, skipping the positions that are padding."""
    cdef Py_ssize_t pitch = layout.pitches[1], width = layout.lengths[0], offset = 0
    cdef Py_ssize_t plane = position // layout.pitches[2], column = position % layout.pitches[2]
    cdef Py_ssize_t row = column // pitch
    cdef StridedRegion region = StridedRegion(NULL, 1, access.strides[1], 0, access.strides[0])
    column %= pitch
    while offset < count:
        if row >= layout.lengths[1]:
            offset += layout.pitches[2] - row * pitch - column
            plane, row, column = plane + 1, 0, 0
            continue
        region.row_count, region.column_count = 1, min(width - column, count - offset)
        if region.column_count == width:
            region.row_count = min((count - offset - width) // pitch + 1, layout.lengths[1] - row)
        if region.column_count > 0:
            region.data = access.data + plane * access.strides[2] + row * access.strides[1]
            region.data += column * access.strides[0]
            copy_pitched_rows(
                access, region, block + offset * access.itemsize, pitch, is_input,
                mask + offset if mask else NULL,
            )
        offset += region.row_count * pitch - column
        row, column = row + region.row_count, 0


cdef inline void broadcast_element(
    const Access* access, const char* element, char* block
) noexcept nogil:
    """Repeat `element` over the first SCALAR_BYTES of `block`, in native byte order."""
    cdef const ElementCopyKernels* kernels = &copy_kernels.by_itemsize[access.itemsize]
    cdef int count = SCALAR_BYTES >> count_trailing_zeros(access.itemsize)
    kernels.fill(block, element, count)
    if access.is_byteswapped:
        kernels.swap_bytes(block, count)


cdef inline void prefetch_row(const char* row) noexcept nogil:
    cdef int i
    for i in range(ROW_PREFETCH_LINE_COUNT):
        prefetch(row + i * CACHE_LINE_BYTES)


cdef inline void seek_row(
    RowCursor* cursor, const Access* access, Py_ssize_t position
) noexcept nogil:
    """Move `cursor` to the row that contains `position`."""
    cdef Py_ssize_t length = access.axes[0].length
    cdef StridedRegion region
    if cursor.stop <= position < cursor.stop + length and cursor.remaining_row_count:
        cursor.data += access.axes[1].stride
        cursor.start, cursor.remaining_row_count = cursor.stop, cursor.remaining_row_count - 1
        if access.has_row_padding:
            prefetch_row(cursor.data + access.axes[1].stride)
    elif not cursor.start <= position < cursor.stop:
        cursor.start = position - position % length
        region = find_operand_region(access, cursor.start, PY_SSIZE_T_MAX)
        cursor.data, cursor.remaining_row_count = region.data, region.row_count - 1
    cursor.stop = cursor.start + length


cdef inline Slot prepare_slot(
    const Access* access, const RowCursor* cursor, char* buffer, Py_ssize_t position,
    Py_ssize_t count, bint is_input,
) noexcept nogil:
    """Return an operand's slot for one block: in the array if possible, otherwise in `buffer`."""
    if access.mode == PERIODIC:
        return Slot(buffer + position % access.period * access.itemsize, access.itemsize)
    if access.mode == ROW_CONTIGUOUS and position + count <= cursor.stop:
        if not access.axes[0].stride:
            broadcast_element(access, cursor.data, buffer)
            return Slot(buffer, 0)
        if access.is_direct and count % BLOCK_GRANULARITY == 0:
            return Slot(cursor.data + (position - cursor.start) * access.itemsize, access.itemsize)
    if is_input:
        gather_block(access, buffer, position, count)
    return Slot(buffer, access.itemsize)


cdef inline char* get_output_prefetch_address(
    const ExecutionPlan* plan, const Instruction* vector_program, Py_ssize_t position
) noexcept nogil:
    """Return the approximate address of `position` in the PITCHED output of `vector_program`.

    Return NULL if there is no such output, or if its rows are not contiguous lanes.
    """
    if vector_program.output_index < 0 or not plan.is_pitched:
        return NULL
    cdef const Access* access = &plan.operands[vector_program.slot]
    cdef const Py_ssize_t* pitches = &plan.pitched_layout.pitches[0]
    cdef Py_ssize_t plane = position // pitches[2], row = position % pitches[2] // pitches[1]
    if not access.strides[0] == access.itemsize == vector_program.opcode_set.lane_size:
        return NULL
    return (
        access.data + plane * access.strides[2] + row * access.strides[1]
        + position % pitches[1] * access.itemsize
    )


cdef inline bint run_instructions(
    ExecutionPlan* plan, Slot* slots, int first, int stop, Py_ssize_t position, Py_ssize_t count
) noexcept nogil:
    """Run the instructions from `first` up to `stop` on a block. Return False if a check fails."""
    cdef const Instruction* instruction
    cdef char* operands[4]
    cdef Py_ssize_t strides[4]
    cdef long double scalar_result[PADDING_BYTES >> 4]
    cdef Py_ssize_t any_stride, scalar_count = 1, failure_index, fill_count
    cdef StreamingHints hints
    cdef Slot* result
    cdef void* data
    cdef int i, k
    for i in range(first, stop):
        instruction = plan.instructions[i]
        if not instruction.phase_mask & plan.phase_mask:
            continue
        if instruction.is_vector_program:
            data = NULL
            if plan.exceeds_cache:
                hints.prefetch_addresses[0] = get_output_prefetch_address(
                    plan, instruction, position
                )
                hints.prefetch_count, data = hints.prefetch_addresses[0] != NULL, &hints
                hints.nontemporal_mask = (
                    0 if count & (BLOCK_GRANULARITY - 1) else plan.nontemporal_mask
                )
            instruction.kernel(<char**>slots, &count, <Py_ssize_t*>data, instruction.data)
            continue
        any_stride = 0
        for k in range(3):
            if k < instruction.arity:
                operands[k], strides[k] = (
                    slots[instruction.sources[k]].data, slots[instruction.sources[k]].stride
                )
                any_stride |= strides[k]
        if not instruction.kernel:  # a check
            failure_index = copy_kernels.find_first_true(operands[0], count if any_stride else 1)
            if failure_index >= 0 and not plan.first_failures:
                return False
            if failure_index >= 0 and plan.first_failures[instruction.check_index] < 0:
                plan.first_failures[instruction.check_index] = position + failure_index
            continue
        data = instruction.data
        if instruction.signals_failure:
            data = plan.has_failed if plan.phase_mask & SPECULATE else NULL
        result = &slots[instruction.slot]
        strides[instruction.arity] = result.stride = instruction.itemsize
        if any_stride:
            operands[instruction.arity] = result.data
            instruction.kernel(operands, &count, strides, data)
            continue
        # All sources are constant over the block, so compute one element and broadcast it.
        operands[instruction.arity] = <char*>scalar_result
        instruction.kernel(operands, &scalar_count, strides, data)
        if instruction.output_index >= 0:
            copy_kernels.by_itemsize[instruction.itemsize].fill(
                result.data, <char*>scalar_result, count
            )
        else:
            fill_count = SCALAR_BYTES >> count_trailing_zeros(instruction.itemsize)
            copy_kernels.by_itemsize[instruction.itemsize].fill(
                result.data, <char*>scalar_result, fill_count
            )
            result.stride = 0
    return True


cdef bint run_block(
    ExecutionPlan* plan, Slot* slots, int first, int stop, Py_ssize_t count
) noexcept nogil:
    """Call `run_instructions` at position 0, for callers that set up `slots` themselves."""
    return run_instructions(plan, slots, first, stop, 0, count)


cdef inline bint initialize_scratch(ExecutionPlan* plan, char* scratch) noexcept nogil:
    """Set up a thread's slots and run the scalar instructions. Return False if a check fails."""
    cdef Slot* slots = <Slot*>scratch
    cdef const Access* access
    cdef int i
    for i in range(plan.input_count):
        access = &plan.operands[i]
        if access.mode == SCALAR:
            slots[i] = Slot(scratch + access.scratch_offset, 0)
            broadcast_element(access, access.data, slots[i].data)
        elif access.mode == PERIODIC:
            gather_block(
                access, scratch + access.scratch_offset, 0, access.period + plan.block_length
            )
        elif access.mode == PITCHED:  # stale data in the padding could trigger a kernel's slow path
            memset(scratch + access.scratch_offset, 0, plan.block_length * access.itemsize)
    slots += plan.operand_count
    for i in range(plan.constant_count):
        slots[i].data = scratch + plan.constants_offset + i * SCALAR_CAPACITY
    slots += plan.constant_count
    for i in range(plan.register_count):
        slots[i].data = scratch + plan.registers_offset + i * plan.register_bytes
    return run_instructions(plan, <Slot*>scratch, 0, plan.scalar_instruction_count, 0, 1)


cdef inline Py_ssize_t begin_block(
    const ExecutionPlan* plan, RowCursor* cursors, Py_ssize_t position, Py_ssize_t stop
) noexcept nogil:
    """Move `cursors` to `position`, and return the length of the block that begins there.

    The length is a multiple of BLOCK_GRANULARITY, or less than it. A block crosses the end of a
    ROW_CONTIGUOUS operand's row only if fewer than BLOCK_GRANULARITY elements remain in that row.
    """
    cdef Py_ssize_t count = min(
        plan.block_length, (plan.peel_count if position < plan.peel_count else stop) - position
    )
    cdef int i
    if plan.has_row_operands:
        for i in range(plan.operand_count):
            if plan.operands[i].mode == ROW_CONTIGUOUS:
                seek_row(&cursors[i], &plan.operands[i], position)
                count = min(count, max(cursors[i].stop - position, <Py_ssize_t>BLOCK_GRANULARITY))
    return count if count < BLOCK_GRANULARITY else count - count % BLOCK_GRANULARITY


cdef inline void store_outputs(
    const ExecutionPlan* plan, char* scratch, Py_ssize_t position, Py_ssize_t count
) noexcept nogil:
    """Copy the outputs that were computed in block buffers to their arrays."""
    cdef const Slot* slots = <Slot*>scratch
    cdef const char* mask = NULL
    cdef const Access* access
    cdef int i
    if plan.mask_slot >= 0:
        if slots[plan.mask_slot].stride:
            mask = slots[plan.mask_slot].data
        elif not slots[plan.mask_slot].data[0]:
            return
    for i in range(plan.input_count, plan.operand_count):
        access = &plan.operands[i]
        if slots[i].data != scratch + access.scratch_offset or access.mode == TRANSPOSED:
            continue
        if access.mode == INTERLEAVED:
            if access.leader == access:
                copy_interleaved_block(access, slots[i].data, position, count, False)
        elif access.mode == PITCHED:
            copy_pitched_block(
                &plan.pitched_layout, access, slots[i].data, position, count, False, mask
            )
        elif access.is_nontemporal and count % BLOCK_GRANULARITY == 0:
            copy_kernels.copy_nontemporal(
                access.data + position * access.itemsize, slots[i].data, count * access.itemsize
            )
        else:
            scatter_block(access, slots[i].data, position, count, mask)


cdef inline Py_ssize_t run_remaining_rows(
    const ExecutionPlan* plan, const Slot* slots, const RowCursor* cursors, Py_ssize_t max_count
) noexcept nogil:
    """After a whole row, run the plan's only kernel on the rows that follow at a constant stride.

    Return the number of elements computed, at most `max_count`. Setting up a block for each row
    would cost a third of the time of a short row.
    """
    cdef const Instruction* instruction = plan.instructions[plan.scalar_instruction_count]
    cdef Py_ssize_t length = plan.row_length, row_count = max_count // length, row
    cdef char* operands[4]
    cdef Py_ssize_t strides[4]
    cdef Py_ssize_t row_strides[4]
    cdef int slot_indices[4]
    cdef int arity = instruction.arity, i, k
    cdef int row_setup_mask = 0  # bit k: operand k needs a prefetch or a broadcast for each row
    cdef const Access* access
    for k in range(arity + 1):
        i = slot_indices[k] = instruction.sources[k] if k < arity else instruction.slot
        operands[k], strides[k] = slots[i].data, slots[i].stride
        row_strides[k] = length * slots[i].stride
        if i < plan.operand_count and plan.operands[i].mode == ROW_CONTIGUOUS:
            row_count = min(row_count, cursors[i].remaining_row_count)
            row_strides[k] = plan.operands[i].axes[1].stride if strides[k] else 0
            row_setup_mask |= (plan.operands[i].has_row_padding or not strides[k]) << k
    for row in range(1, row_count + 1):
        for k in range(arity + 1):
            operands[k] += row_strides[k]
            if row_setup_mask >> k & 1:
                if strides[k]:
                    prefetch_row(operands[k] + row_strides[k])
                else:
                    access = &plan.operands[slot_indices[k]]
                    broadcast_element(
                        access, cursors[slot_indices[k]].data + row * access.axes[1].stride,
                        operands[k],
                    )
        instruction.kernel(operands, &length, strides, instruction.data)
    return row_count * length


cdef bint run_blocks(
    ExecutionPlan* plan, char* scratch, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t tile_row
) noexcept nogil:
    """Run the array instructions from `start` up to `stop`. Return False if a check fails.

    In a tiled layout, that range is row `tile_row` of the current tile.
    """
    cdef Slot* slots = <Slot*>scratch
    cdef const Access* access
    cdef RowCursor* cursors = <RowCursor*>(scratch + plan.row_cursors_offset)
    cdef const char* mask
    cdef Py_ssize_t position = start, count, end, plane_start
    cdef int i
    if plan.has_row_operands:
        memset(cursors, 0, plan.operand_count * sizeof(RowCursor))
    while position < stop:
        end = stop
        if plan.is_pitched and plan.pitched_layout.skips_plane_padding:
            plane_start = position - position % plan.pitched_layout.pitches[2]
            end = min(stop, plane_start + plan.pitched_layout.plane_size)
            if position >= end:
                position = plane_start + plan.pitched_layout.pitches[2]
                continue
        count = begin_block(plan, cursors, position, end)
        if plan.skips_unselected_blocks and count >= BLOCK_GRANULARITY:
            mask = plan.operands[plan.mask_slot].data + position
            if copy_kernels.find_first_true(mask, count) < 0:
                position += count
                continue
        for i in range(plan.operand_count):
            access = &plan.operands[i]
            if (
                access.mode == CONTIGUOUS
                and access.is_direct
                and not count & (BLOCK_GRANULARITY - 1)
            ):
                slots[i] = Slot(access.data + position * access.itemsize, access.itemsize)
            elif access.mode == PITCHED:
                slots[i] = Slot(scratch + access.scratch_offset, access.itemsize)
                if i < plan.input_count:
                    copy_pitched_block(
                        &plan.pitched_layout, access, slots[i].data, position, count, True, NULL
                    )
            elif access.mode == INTERLEAVED:
                slots[i] = Slot(scratch + access.scratch_offset, access.itemsize)
                if i < plan.input_count and access.leader == access:
                    copy_interleaved_block(access, slots[i].data, position, count, True)
            elif access.mode == TRANSPOSED:
                slots[i] = Slot(scratch + access.scratch_offset, access.itemsize)
                slots[i].data += tile_row * access.buffer_pitch
                slots[i].data += (position - start) * access.itemsize
            elif access.mode > SCALAR:
                slots[i] = prepare_slot(
                    access, &cursors[i], scratch + access.scratch_offset, position, count,
                    i < plan.input_count,
                )
            elif i >= plan.input_count:
                slots[i].data = scratch + access.scratch_offset
        if not run_instructions(
            plan, slots, plan.scalar_instruction_count, plan.instruction_count, position, count
        ):
            return False
        if plan.phase_mask & COMPUTE:
            store_outputs(plan, scratch, position, count)
        position += count
        if count == plan.row_length:
            position += run_remaining_rows(plan, slots, cursors, stop - position)
    return True


cdef inline void copy_transposed_tiles(
    const ExecutionPlan* plan, char* scratch, Py_ssize_t position, Py_ssize_t width,
    Py_ssize_t height, bint is_input,
) noexcept nogil:
    """Load the tile at `position` of each TRANSPOSED input, or store that of each such output."""
    cdef const Access* access
    cdef int i
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode == TRANSPOSED and is_input == (i < plan.input_count):
            transpose_rows(
                access, find_operand_region(access, position, 1).data,
                scratch + access.scratch_offset, width, height, is_input,
            )


cdef inline bint run_tile(ExecutionPlan* plan, char* scratch, Py_ssize_t index) noexcept nogil:
    """Run the array instructions on tile `index`, row by row. Return False if a check fails."""
    cdef const TiledLayout* layout = &plan.tiled_layout
    cdef Py_ssize_t plane = index // layout.tiles_per_plane, row, start
    cdef Py_ssize_t band = index % layout.tiles_per_plane // layout.tiles_per_row
    cdef Py_ssize_t top = band * layout.tile_height
    cdef Py_ssize_t left = index % layout.tiles_per_row * layout.tile_width
    cdef Py_ssize_t width = min(layout.tile_width, layout.width - left)
    cdef Py_ssize_t height = min(layout.tile_height, layout.height - top)
    cdef Py_ssize_t position = (plane * layout.height + top) * layout.width + left
    copy_transposed_tiles(plan, scratch, position, width, height, True)
    for row in range(height):
        start = position + row * layout.width
        if not run_blocks(plan, scratch, start, start + width, row):
            return False
    copy_transposed_tiles(plan, scratch, position, width, height, False)
    return True


cdef inline void run_direct_rows(
    const ExecutionPlan* plan, Slot* slots, Py_ssize_t row, Py_ssize_t stop
) noexcept nogil:
    """Run `plan.row_program` in the arrays' memory, from `row` up to the row `stop`."""
    cdef Py_ssize_t length = plan.row_length, row_count
    cdef Py_ssize_t dimensions[2 + MAX_DIRECT_ROW_OPERAND_COUNT]  # see the kernel's docstring
    cdef StreamingHints hints
    cdef StridedRegion region
    cdef const Access* access
    cdef int i
    while row < stop:
        row_count = stop - row  # becomes the number of rows with constant strides in all operands
        for i in range(plan.operand_count):
            access = &plan.operands[i]
            if access.mode <= SCALAR:
                continue
            region = find_operand_region(access, row * length, row_count * length)
            if region.column_count > length:
                region.row_count = region.column_count // length
                region.row_stride = length * access.itemsize
            slots[i] = Slot(region.data, access.itemsize)
            row_count, dimensions[2 + i] = region.row_count, region.row_stride
        dimensions[0], dimensions[1] = length, row_count
        hints.prefetch_count = hints.nontemporal_mask = 0
        row_loop_kernel(
            <char**>slots, dimensions, <Py_ssize_t*>&hints if plan.exceeds_cache else NULL,
            plan.row_program.data,
        )
        row += row_count


cdef inline Py_ssize_t get_work_unit_start(
    const ExecutionPlan* plan, Py_ssize_t unit_index
) noexcept nogil:
    cdef Py_ssize_t shift = -plan.peel_count & (BLOCK_GRANULARITY - 1)
    return max(0, min(unit_index * BLOCK_GRANULARITY - shift, plan.size))


cdef Py_ssize_t count_work_units(const ExecutionPlan* plan) noexcept nogil:
    """Return the number of work units, which the thread pool distributes among its threads.

    A unit is a tile, a row, or BLOCK_GRANULARITY positions, shifted to begin at `peel_count`.
    """
    cdef const TiledLayout* layout = &plan.tiled_layout
    if plan.is_tiled:
        return plan.size // (layout.width * layout.height) * layout.tiles_per_plane
    if plan.row_program:
        return plan.size // plan.row_length
    cdef Py_ssize_t shift = -plan.peel_count & (BLOCK_GRANULARITY - 1)
    return (plan.size + shift + BLOCK_GRANULARITY - 1) // BLOCK_GRANULARITY


cdef void run_range(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    """Run the work units from `start` up to `stop` of the ExecutionPlan `context`.

    `is_first` is true in a thread's first call for that plan.
    """
    cdef ExecutionPlan* plan = <ExecutionPlan*>context
    cdef char* scratch = plan.scratch + thread_index * plan.scratch_bytes
    if plan.has_failed[0].load():
        return
    cdef uint64_t saved_mode = enter_ieee_mode()
    cdef bint is_valid = not is_first or initialize_scratch(plan, scratch)
    cdef Py_ssize_t tile_index
    if plan.is_tiled:
        for tile_index in range(start, stop):
            is_valid = is_valid and run_tile(plan, scratch, tile_index)
    elif is_valid and plan.row_program:
        run_direct_rows(plan, <Slot*>scratch, start, stop)
    elif is_valid and not plan.is_scalar_only:
        is_valid = run_blocks(
            plan, scratch, get_work_unit_start(plan, start), get_work_unit_start(plan, stop), 0
        )
    if not is_valid:
        plan.has_failed[0].store(True)
    if plan.has_nontemporal_stores:
        store_fence()
    leave_ieee_mode(saved_mode)
