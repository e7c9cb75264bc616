# The data that `planning/` passes to the block interpreter. A position is the index of an element
# in iteration order. A block is a range of positions on which the whole program runs before the
# next range begins. A scratch buffer is a thread's private memory for slots and block buffers.
from libc.stdint cimport uint64_t
from libcpp.atomic cimport atomic

from cwise._cpu.codegen.program cimport Instruction
from cwise._ir.layout cimport Axis
from cwise._kernels.loops.abi cimport CopyKernels, Slot, StridedRegion
from cwise._kernels.loops.vector_program_abi cimport GROUP_BYTES

cdef extern from "cpu.h" namespace "cw" nogil:
    uint64_t enter_ieee_mode()
    void leave_ieee_mode(uint64_t saved_mode)
    void store_fence()

cdef enum:
    CACHE_LINE_BYTES = 64
    BLOCK_GRANULARITY = 64  # elements; a kernel may round its count up to a multiple of this
    PADDING_BYTES = 256  # after each block buffer, for loads and stores past its last element
    SCALAR_BYTES = 64  # a scalar is repeated over this many bytes, so that kernels load a vector
    # A vector program may extend a scalar to GROUP_BYTES. One more line avoids cache set conflicts.
    SCALAR_CAPACITY = GROUP_BYTES + CACHE_LINE_BYTES
    MAX_DIRECT_ROW_OPERAND_COUNT = 64  # in a plan with a `row_program`

# How the elements of an operand reach the kernels. Code relies on the order of the values.
cdef enum AccessMode:
    UNUSED  # not accessed in the phases of this run
    SCALAR  # one value for all positions
    CONTIGUOUS  # contiguous in iteration order
    ROW_CONTIGUOUS  # long rows, each contiguous or one broadcast value
    PERIODIC  # a short repeating pattern, copied to the scratch buffer once
    BUFFERED  # gathered or scattered block by block
    PITCHED  # copied to or from the rows of the plan's PitchedLayout
    INTERLEAVED  # a column of an array, copied block by block together with the adjacent columns
    TRANSPOSED  # copied tile by tile, in the plan's TiledLayout

# How one run accesses one operand.
cdef struct Access:
    AccessMode mode
    char* data
    int itemsize
    int phase_mask
    int misalignment_cost  # the relative cost if its vectors straddle cache lines
    bint is_byteswapped
    bint is_direct  # kernels may access the array's memory, without a block buffer
    bint allows_direct_access  # `is_direct` would be true if the strides were suitable
    bint is_native_aligned  # aligned, and in native byte order
    bint is_nontemporal  # an output that is written with stores that bypass the cache
    bint supports_nontemporal_store  # the vector program that computes it can issue those stores
    bint has_row_padding  # in mode ROW_CONTIGUOUS: consecutive rows are not adjacent
    Axis* axes  # from `merge_axes`
    int axis_count
    Py_ssize_t period  # in mode PERIODIC: the number of elements in the pattern
    Py_ssize_t strides[3]  # in bytes, along the axes of the plan's PitchedLayout
    Py_ssize_t scratch_offset  # of its block buffer
    # In mode INTERLEAVED, the first column is the leader, which copies all the columns.
    Access* leader
    int column_count  # in a leader: from itself through the last column that is an operand
    int buffer_count  # in a leader: that, plus the further columns that it may read
    # In mode INTERLEAVED, the bytes between the columns' buffers; if TRANSPOSED, between tile rows.
    Py_ssize_t buffer_pitch

# A thread's current row of a ROW_CONTIGUOUS operand. Caching it saves divisions in each block.
cdef struct RowCursor:
    char* data
    Py_ssize_t start  # the position of the row's first element
    Py_ssize_t stop
    Py_ssize_t remaining_row_count  # the rows that follow at a constant stride

# An iteration space whose positions include the padding after each row and each plane; see
# `row_padding.pxd`. The axes are columns, rows and planes, and all counts are in positions.
cdef struct PitchedLayout:
    Py_ssize_t lengths[3]  # without padding
    Py_ssize_t pitches[3]  # the distance between consecutive indices along each axis
    Py_ssize_t size  # from the first element through the last
    Py_ssize_t plane_size  # from the first element of a plane through its last
    bint skips_plane_padding  # the padding between planes may span unmapped pages

# An iteration space of consecutive planes of `height` rows by `width` positions, divided in tiles.
cdef struct TiledLayout:
    Py_ssize_t width
    Py_ssize_t height
    Py_ssize_t tile_width  # a multiple of BLOCK_GRANULARITY
    Py_ssize_t tile_height
    Py_ssize_t tiles_per_row
    Py_ssize_t tiles_per_plane

# The parameters of one run of a program, shared by all threads.
cdef struct ExecutionPlan:
    const Instruction** instructions
    int scalar_instruction_count  # these come first, and run once per thread
    int instruction_count
    Access* operands  # the inputs, then the outputs
    int input_count
    int operand_count
    int constant_count
    int register_count
    int mask_slot  # or -1
    bint skips_unselected_blocks  # the mask is a contiguous input, so it can be scanned first
    int phase_mask  # the phases to execute
    bint is_scalar_only  # those phases have no array instruction
    bint has_row_operands  # some operand has mode ROW_CONTIGUOUS
    bint is_pitched  # positions refer to `pitched_layout`
    bint is_tiled  # a work unit is a tile of `tiled_layout`
    bint exceeds_cache  # the arrays are too large for the caches
    bint has_nontemporal_stores
    uint64_t nontemporal_mask  # as in StreamingHints
    Py_ssize_t size  # the number of positions
    PitchedLayout pitched_layout
    TiledLayout tiled_layout
    Py_ssize_t block_length
    Py_ssize_t row_length  # for `row_program` or `run_remaining_rows`; otherwise 0
    const Instruction* row_program  # the vector program that runs whole rows, or NULL
    Py_ssize_t peel_count  # elements in a short first block that aligns the following blocks
    # The layout of a scratch buffer, in bytes.
    Py_ssize_t row_cursors_offset
    Py_ssize_t constants_offset
    Py_ssize_t registers_offset
    Py_ssize_t register_bytes
    Py_ssize_t scratch_bytes
    char* scratch  # the scratch buffers of all threads
    atomic[int]* has_failed
    # If not NULL, failures do not stop the run, and this gets each check's first failing position.
    Py_ssize_t* first_failures

cdef const CopyKernels* copy_kernels

cdef bint run_block(
    ExecutionPlan* plan, Slot* slots, int first, int stop, Py_ssize_t count
) noexcept nogil
cdef Py_ssize_t count_work_units(const ExecutionPlan* plan) noexcept nogil
cdef void run_range(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil


cdef inline StridedRegion find_strided_region(
    char* data, const Axis* axes, int axis_count, Py_ssize_t position, Py_ssize_t count
) noexcept nogil:
    """Return the largest 2-D region that begins at `position` and has at most `count` elements."""
    cdef StridedRegion region = StridedRegion(data, 1, axes[1].stride, 0, axes[0].stride)
    cdef Py_ssize_t index, remaining_row_count = 1, offset = 0
    cdef int i
    for i in range(axis_count):
        index, position = position % axes[i].length, position // axes[i].length
        offset += index * axes[i].stride
        if i == 0:
            region.column_count = min(axes[0].length - index, count)
        elif i == 1:
            remaining_row_count = axes[1].length - index
    region.data = <char*>(<size_t>data + offset)  # `data` may be NULL, to compute only the offset
    if region.column_count == axes[0].length:
        region.row_count = min(count // region.column_count, remaining_row_count)
    return region
