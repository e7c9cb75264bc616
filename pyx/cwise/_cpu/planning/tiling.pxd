# Chooses the tiles, batches and splits of a reduction group; see `runtime/reduction_loop.pxd`.
# Whatever decides the order of a sum depends only on the iteration space, not on the thread count.
# A segment is SEGMENT_LENGTH elements, and FAN_IN partial results merge in one kernel call.
from libc.stdint cimport uint64_t

from cwise._cpu.runtime.elementwise_loop cimport BLOCK_GRANULARITY
from cwise._cpu.runtime.reduction_loop cimport ReductionLoop
from cwise._cpu.runtime.reduction_tree cimport MIN_LONG_ROW_LENGTH
from cwise._ir.layout cimport IterationSpace
from cwise._kernels.loops.reduction_abi cimport FAN_IN, SEGMENT_LENGTH

# These were tuned on a Zen 5, with 48 KiB of L1 cache per core.
cdef enum:
    TILE_BYTES = 18 << 10
    READ_ONLY_TILE_BYTES = 32 << 10  # if each tile is read in one stage, and by no program
    OUTER_ROW_BYTES = 2 << 10  # of a tile's row in an outer reduction
    READ_ONLY_OUTER_ROW_BYTES = 8 << 10
    MIN_OUTER_ELEMENT_COUNT = 128  # smaller blocks are gathered as rows of an inner reduction
    MIN_SPLIT_ELEMENT_COUNT = 32 << 10
    MAX_SPLIT_COUNT = 32  # of all batches together


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t power_of_two) noexcept:
    return (count + power_of_two - 1) & -power_of_two


cdef inline Py_ssize_t divide_up(Py_ssize_t count, Py_ssize_t divisor) noexcept:
    return (count + divisor - 1) // divisor


cdef inline Py_ssize_t round_row_count(Py_ssize_t row_count) noexcept:
    """Round a count of short rows down to one that kernels process without a tail."""
    if row_count >= BLOCK_GRANULARITY:
        return row_count & -BLOCK_GRANULARITY
    return row_count & -FAN_IN if row_count >= FAN_IN else max(row_count, 1)


cdef inline Py_ssize_t count_inner_results(
    const IterationSpace* space, uint64_t axis_mask
) noexcept:
    """The number of results along the output axes that lie inside every reduced axis in memory."""
    cdef Py_ssize_t count = 1
    cdef int i
    for i in range(space.ndim):
        if axis_mask >> space.order[i] & 1 and space.shape[space.order[i]] > 1:
            break
        count *= space.shape[space.order[i]]
    return count


cdef inline Py_ssize_t choose_tiling(
    ReductionLoop* loop, const IterationSpace* space, uint64_t axis_mask, Py_ssize_t result_count,
    int max_itemsize, bint has_tile_ops,
) noexcept:
    """Set the tiling fields of `loop` for a reduction over `axis_mask`. Return the batch count."""
    cdef Py_ssize_t length = space.size // result_count
    cdef Py_ssize_t inner_count = count_inner_results(space, axis_mask)
    cdef Py_ssize_t independent_count  # parts that threads can reduce without a split
    cdef Py_ssize_t byte_count, column_count, split_count = 1
    cdef bint is_outer = inner_count > 1 and inner_count * length >= MIN_OUTER_ELEMENT_COUNT
    cdef bint is_reread = has_tile_ops or loop.stage_count > 2  # one reduction has two stages
    loop.reduced_length, loop.is_outer_reduction = length, is_outer
    loop.run_length = inner_count if is_outer else result_count
    loop.has_dense_tiles = (inner_count if is_outer else length) < MIN_LONG_ROW_LENGTH
    if is_outer:
        loop.tile_length = FAN_IN
        if loop.has_dense_tiles:
            loop.tile_length = round_row_count(SEGMENT_LENGTH // inner_count)
        byte_count = OUTER_ROW_BYTES if has_tile_ops else READ_ONLY_OUTER_ROW_BYTES
        column_count = max(byte_count // max_itemsize, <Py_ssize_t>MIN_LONG_ROW_LENGTH)
        column_count = loop.batch_length = min(inner_count, column_count)
        independent_count = result_count // inner_count * divide_up(inner_count, SEGMENT_LENGTH)
    else:
        column_count = loop.tile_length = min(length, <Py_ssize_t>SEGMENT_LENGTH)
        byte_count = TILE_BYTES if is_reread else READ_ONLY_TILE_BYTES
        loop.batch_length = 1
        if length <= SEGMENT_LENGTH:
            loop.batch_length = min(byte_count // max_itemsize // length, SEGMENT_LENGTH // 2)
            loop.batch_length = min(round_row_count(loop.batch_length), result_count)
        independent_count = result_count
    loop.tile_length = min(loop.tile_length, length)
    loop.tiles_per_batch = divide_up(length, loop.tile_length)
    loop.batches_per_run = divide_up(loop.run_length, loop.batch_length)
    if independent_count < FAN_IN:
        split_count = space.size // independent_count // MIN_SPLIT_ELEMENT_COUNT
        split_count = min(split_count, MAX_SPLIT_COUNT // independent_count)
        split_count = max(min(split_count, loop.tiles_per_batch // FAN_IN), 1)
    loop.splits_per_batch, loop.split_alignment = split_count, 1 if is_outer else FAN_IN
    if not (is_outer or has_tile_ops) and loop.tiles_per_batch > 1:  # FAN_IN segments per tile
        column_count = loop.tile_length = min(FAN_IN * SEGMENT_LENGTH, length)
        loop.tiles_per_batch, loop.split_alignment = divide_up(loop.tiles_per_batch, FAN_IN), 1
    loop.buffer_pitch = column_count
    if not loop.has_dense_tiles:
        loop.buffer_pitch = round_up(column_count, BLOCK_GRANULARITY)
    return result_count // loop.run_length * loop.batches_per_run
