# Combines partial results in a tree with FAN_IN children per node, which bounds the rounding error
# of a sum. The shape of the tree depends only on the number of leaves.
#
# The unmerged partial results are stored by level, FAN_IN rows for each, like the digits of their
# count in base FAN_IN. Each row holds one partial result for each of `result_count` results.
# A leaf is the row from one tile (`tile_access.pxd`). A segment is SEGMENT_LENGTH elements.
from cwise._cpu.runtime.elementwise_loop cimport CACHE_LINE_BYTES
from cwise._kernels.loops.reduction_abi cimport (
    FAN_IN, SEGMENT_LENGTH, ReductionBlock, ReductionKernels,
)

cdef enum:
    MIN_LONG_ROW_LENGTH = 128  # elements; a tile of shorter rows is one block for a program

cdef struct PartialResults:
    const ReductionKernels* kernels
    char* data
    Py_ssize_t pitch  # bytes from one row to the next
    Py_ssize_t result_count


cdef inline char* get_leaf_row(const PartialResults* tree, Py_ssize_t leaf_index) noexcept nogil:
    return tree.data + (leaf_index & (FAN_IN - 1)) * tree.pitch


cdef inline void merge_full_levels(
    const PartialResults* tree, Py_ssize_t leaf_count
) noexcept nogil:
    """After the row of leaf `leaf_count - 1` is written, carry each full level into the next."""
    cdef ReductionBlock block = ReductionBlock(NULL, FAN_IN, tree.pitch, tree.result_count, NULL, 0)
    cdef char* level_rows = tree.data
    while not leaf_count & (FAN_IN - 1):
        leaf_count //= FAN_IN
        block.data, level_rows = level_rows, level_rows + FAN_IN * tree.pitch
        tree.kernels.merge(level_rows + ((leaf_count - 1) & (FAN_IN - 1)) * tree.pitch, &block)


cdef inline char* merge_all_levels(
    const PartialResults* tree, Py_ssize_t leaf_count
) noexcept nogil:
    """Merge the partly filled levels, and return the row that holds the final results."""
    cdef ReductionBlock block = ReductionBlock(NULL, 0, tree.pitch, tree.result_count, NULL, 0)
    cdef char* level_rows = tree.data
    cdef bint has_carry = False
    while leaf_count or has_carry:
        block.data, block.row_count = level_rows, (leaf_count & (FAN_IN - 1)) + has_carry
        leaf_count //= FAN_IN
        if block.row_count == 1 and not leaf_count:
            break
        level_rows, has_carry = level_rows + FAN_IN * tree.pitch, block.row_count > 0
        if has_carry:
            tree.kernels.merge(level_rows + (leaf_count & (FAN_IN - 1)) * tree.pitch, &block)
    return level_rows


cdef inline void reduce_narrow_columns(
    const ReductionKernels* kernels, ReductionBlock block, int result_itemsize, char* results
) noexcept nogil:
    """Reduce the columns of many short, dense rows, by treating several rows as one long row."""
    # Each merge reads one buffer and writes the other. long double is the widest partial result.
    # A buffer holds 1 / FAN_IN of a segment, a remainder row and padding.
    cdef long double buffers[2][(SEGMENT_LENGTH >> 3) + 3 * MIN_LONG_ROW_LENGTH]
    cdef Py_ssize_t row_count = block.row_count, width = block.column_count, pitch = block.pitch
    cdef Py_ssize_t joined_count
    cdef const char* data = block.data
    cdef char* partials
    cdef int buffer_index = 0
    kernel = kernels.reduce_columns
    while row_count > FAN_IN:
        joined_count, partials = row_count // FAN_IN, <char*>buffers[buffer_index]
        block = ReductionBlock(data, FAN_IN, joined_count * pitch, joined_count * width, NULL, 0)
        kernel(partials, &block)
        if row_count % FAN_IN:
            data += joined_count * FAN_IN * pitch
            block = ReductionBlock(data, row_count % FAN_IN, pitch, width, NULL, 0)
            kernel(partials + joined_count * width * result_itemsize, &block)
        row_count = joined_count + (row_count % FAN_IN != 0)
        data, pitch = partials, width * result_itemsize
        kernel, buffer_index = kernels.merge, 1 - buffer_index
    block = ReductionBlock(data, row_count, pitch, width, NULL, 0)
    kernel(results, &block)


cdef inline void reduce_long_row(
    const ReductionKernels* kernels, const char* data, Py_ssize_t length, int itemsize,
    int result_itemsize, char* result,
) noexcept nogil:
    """Reduce a row of up to FAN_IN segments, in the order that one tile per segment would give."""
    # One partial result for each segment, and padding for a kernel's vector access past the last.
    cdef long double partials[2 * FAN_IN + CACHE_LINE_BYTES]
    cdef Py_ssize_t full_count = length // SEGMENT_LENGTH, tail_length = length % SEGMENT_LENGTH
    cdef Py_ssize_t pitch = SEGMENT_LENGTH * itemsize
    cdef ReductionBlock block = ReductionBlock(data, full_count, pitch, SEGMENT_LENGTH, NULL, 0)
    kernels.reduce_rows(<char*>partials, &block)
    if tail_length:
        block = ReductionBlock(data + full_count * pitch, 1, 0, tail_length, NULL, 0)
        kernels.reduce_rows(<char*>partials + full_count * result_itemsize, &block)
    cdef Py_ssize_t partial_count = full_count + (tail_length > 0)
    block = ReductionBlock(<char*>partials, partial_count, result_itemsize, 1, NULL, 0)
    kernels.merge(result, &block)
