# Tiles, and how a reduction group (`reduction_loop.pxd`) reads and writes them in arrays.
#
# The axes of a reduction's operand are either reduced axes or output axes. A tile is a 2-D block of
# the operand: a range of results (indices along the output axes) by a range of positions along the
# reduced axes. Its columns run along whichever of the two is innermost in memory. In an outer
# reduction, such as `sum(axis=0)` in C order, those are the output axes.
from cwise._cpu.runtime.elementwise_loop cimport BLOCK_GRANULARITY, find_strided_region
from cwise._ir.layout cimport Axis
from cwise._kernels.loops.abi cimport ElementCopyKernels, StridedRegion

# Some axes of an array, the innermost first, indexed by one flat position. There are at least two.
cdef struct AxisList:
    const Axis* axes
    int count

cdef struct TiledArray:
    char* data
    char* end  # of its memory if it is contiguous; otherwise NULL
    AxisList row_axes  # along which a tile's rows follow each other
    AxisList column_axes
    bint is_byteswapped
    bint is_aligned

cdef struct Tile:
    Py_ssize_t first_result
    Py_ssize_t result_count
    Py_ssize_t first_position  # along the reduced axes
    # The same two ranges, in the tile's orientation.
    Py_ssize_t first_row
    Py_ssize_t row_count
    Py_ssize_t first_column
    Py_ssize_t column_count

# The elements of a tile in memory.
cdef struct TileView:
    char* data
    Py_ssize_t pitch  # bytes from one row to the next
    Py_ssize_t stride  # bytes from one column to the next; 0 if each row is one repeated value


cdef inline StridedRegion find_region_offset(
    const AxisList* axis_list, Py_ssize_t position, Py_ssize_t count
) noexcept nogil:
    """The largest region of up to `count` elements at `position`. Its `data` is a byte offset."""
    cdef const Axis* axes = axis_list.axes
    if position + count <= axes[0].length:
        return StridedRegion(
            <char*>(position * axes[0].stride), 1, axes[1].stride, count, axes[0].stride
        )
    return find_strided_region(NULL, axes, axis_list.count, position, count)


cdef inline bint locate_tile(
    const TiledArray* array, const Tile* tile, int itemsize, bint needs_dense_rows, TileView* view
) noexcept nogil:
    """Set `view` to the tile's memory in `array`. Return whether kernels can access it there."""
    cdef StridedRegion rows = find_region_offset(&array.row_axes, tile.first_row, tile.row_count)
    cdef StridedRegion columns = find_region_offset(
        &array.column_axes, tile.first_column, tile.column_count
    )
    if rows.column_count < tile.row_count or columns.column_count < tile.column_count:
        return False
    if columns.column_stride != itemsize:
        return False
    view.data = array.data + <Py_ssize_t>rows.data + <Py_ssize_t>columns.data
    view.pitch, view.stride = rows.column_stride, itemsize
    if not array.is_aligned or array.is_byteswapped:
        return False
    if needs_dense_rows and tile.row_count > 1 and view.pitch != tile.column_count * itemsize:
        return False
    # A kernel rounds its count up to BLOCK_GRANULARITY, and must not read past `array.end`.
    return not tile.column_count & (BLOCK_GRANULARITY - 1) or (
        view.data + (tile.row_count - 1) * view.pitch
        + (tile.column_count + BLOCK_GRANULARITY) * itemsize <= array.end
    )


cdef inline void copy_region(
    const ElementCopyKernels* kernels, const StridedRegion* region, char* buffer, bint is_store
) noexcept nogil:
    if is_store:
        kernels.scatter(region, buffer, NULL)
    else:
        kernels.gather(buffer, region)


cdef inline void copy_range(
    const ElementCopyKernels* kernels, char* data, const AxisList* axis_list, Py_ssize_t position,
    Py_ssize_t count, char* buffer, int itemsize, bint is_store,
) noexcept nogil:
    """Copy `count` elements from `position` on between an array and a contiguous buffer."""
    cdef Py_ssize_t copied_count = 0
    cdef StridedRegion region
    while copied_count < count:
        region = find_region_offset(axis_list, position + copied_count, count - copied_count)
        region.data = data + <Py_ssize_t>region.data
        copy_region(kernels, &region, buffer + copied_count * itemsize, is_store)
        copied_count += region.row_count * region.column_count


cdef inline void copy_tile(
    const ElementCopyKernels* kernels, const TiledArray* array, const Tile* tile,
    const TileView* view, bint is_store,
) noexcept nogil:
    """Copy a tile between `array` and the buffer `view`. Only a load converts the byte order."""
    cdef Py_ssize_t itemsize = view.stride, width = tile.column_count, row = 0, i
    cdef StridedRegion columns = find_region_offset(&array.column_axes, tile.first_column, width)
    cdef StridedRegion rows, region
    cdef char* data
    while row < tile.row_count:
        # `rows.column_count` rows follow at the constant stride `rows.column_stride`.
        rows = find_region_offset(&array.row_axes, tile.first_row + row, tile.row_count - row)
        data = array.data + <Py_ssize_t>rows.data
        if columns.column_count == width and view.pitch == width * itemsize:
            region = StridedRegion(
                data + <Py_ssize_t>columns.data, rows.column_count, rows.column_stride, width,
                columns.column_stride,
            )
            if region.row_stride == width * region.column_stride:
                region.row_count, region.column_count = 1, rows.column_count * width
            copy_region(kernels, &region, view.data + row * view.pitch, is_store)
        else:
            for i in range(rows.column_count):
                copy_range(
                    kernels, data + i * rows.column_stride, &array.column_axes, tile.first_column,
                    width, view.data + (row + i) * view.pitch, itemsize, is_store,
                )
        row += rows.column_count
    if array.is_byteswapped:
        kernels.swap_bytes(view.data, (tile.row_count - 1) * (view.pitch // itemsize) + width)
