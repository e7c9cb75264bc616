# Plans a run in which some operands are contiguous along the second axis of the iteration order, as
# in `a + a.T`. The run proceeds in 2-D tiles, so that it uses each of their cache lines at once.
from libc.stdlib cimport labs

from cwise._cpu.runtime.elementwise_loop cimport (
    BLOCK_GRANULARITY, BUFFERED, TRANSPOSED, Access, ExecutionPlan, TiledLayout,
)

cdef enum:
    MIN_TILED_ROW_LENGTH = 128  # a block has enough shorter rows for its gather to transpose them
    TILE_HEIGHT_BYTES = 128
    MAX_TILE_HEIGHT = 64
    TILE_BYTES = 64 << 10
    MAX_TILE_WIDTH = 2048
    MAX_TRANSPOSED_OPERAND_COUNT = 8


cdef inline bint is_transposed(const Access* access) noexcept:
    return (
        access.mode == BUFFERED
        and access.axes[1].stride == access.itemsize < labs(access.axes[0].stride)
    )


cdef inline bint try_tiled_layout(ExecutionPlan* plan) noexcept:
    """Switch `plan` to a tiled layout and return True, if it has a transposed operand."""
    cdef TiledLayout* layout = &plan.tiled_layout
    cdef int transposed_count = 0, itemsize = 0, i
    cdef Access* access
    for i in range(plan.operand_count if plan.mask_slot < 0 else plan.input_count):
        access = &plan.operands[i]
        if (
            not is_transposed(access)
            or access.is_byteswapped
            or access.axes[0].length < MIN_TILED_ROW_LENGTH
            or transposed_count == MAX_TRANSPOSED_OPERAND_COUNT
        ):
            continue
        if not transposed_count:
            layout.width, layout.height = access.axes[0].length, access.axes[1].length
        if layout.width == access.axes[0].length and layout.height == access.axes[1].length:
            access.mode = TRANSPOSED
            transposed_count, itemsize = transposed_count + 1, max(itemsize, access.itemsize)
    if not transposed_count:
        return False
    layout.tile_height = min(layout.height, TILE_HEIGHT_BYTES // itemsize, MAX_TILE_HEIGHT)
    layout.tile_width = min(
        layout.width + BLOCK_GRANULARITY - 1, TILE_BYTES // (layout.tile_height * itemsize),
        MAX_TILE_WIDTH,
    ) & -BLOCK_GRANULARITY
    layout.tiles_per_row = (layout.width + layout.tile_width - 1) // layout.tile_width
    layout.tiles_per_plane = layout.tiles_per_row * (
        (layout.height + layout.tile_height - 1) // layout.tile_height
    )
    return True
