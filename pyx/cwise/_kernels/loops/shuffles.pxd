# The copy kernels that rearrange elements within vectors: transposition, which includes
# interleaving and deinterleaving, and the gather of short rows. Addresses may be unaligned.
from libc.stdlib cimport labs
from libc.string cimport memcpy, memset

from cwise._kernels.loops.abi cimport StridedRegion, prefetch
from cwise._kernels.loops.shuffle_abi cimport MAX_PACKED_WIDTH, PAGE_BYTES, SEGMENT_BYTES
from cwise._kernels.simd.segments cimport (
    has_byte_shuffle, load_segments, shuffle_segment, store_segments, transpose_segments,
)
from cwise._kernels.simd.vec cimport *

cdef struct Bytes16:
    uint64_t low
    uint64_t high

ctypedef fused element:
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    Bytes16

ctypedef fused lane:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    PREFETCH_DISTANCE = 4096  # bytes
    MAX_PREFETCHED_ROW_STRIDE = 256  # bytes
    MIN_SHUFFLED_ROW_COUNT = 16  # fewer rows do not repay the computation of the shuffle indices

# A matrix that is at least as long as it is wide, and its transpose. Strides are in bytes.
cdef struct Transposition:
    char* rows  # `length` contiguous rows of `width` elements
    Py_ssize_t row_stride
    char* columns  # `width` contiguous columns of `length` elements
    Py_ssize_t column_stride
    Py_ssize_t length
    Py_ssize_t width


cdef inline lane* get_segment_address(
    lane* rows, Py_ssize_t row_stride, int width, int vector_index
) noexcept nogil:
    """Return the address of the first segment of a vector in a tile's rows."""
    cdef int offset = vector_index % width * (SEGMENT_BYTES // sizeof(lane))
    cdef int row = vector_index // width * get_lane_count(rows) + offset // width
    return <lane*>(<char*>rows + row * row_stride) + offset % width


cdef inline void transpose_tile(
    lane* rows, Py_ssize_t row_stride, char* columns, Py_ssize_t column_stride, int width,
    bint to_columns,
) noexcept nogil:
    """Transpose `width` columns of one vector each, or of two vectors if `width` is odd.

    The rows must be a whole number of segments wide, or else have no padding between them.
    """
    cdef vec[lane] x[16]
    cdef int segment_length = SEGMENT_BYTES // sizeof(lane), part_count = 1 + width % 2, i
    cdef lane* address
    if to_columns:
        for i in range(part_count * width):
            address = get_segment_address(rows, row_stride, width, i)
            x[i] = load_segments(address, segment_length * row_stride)
        transpose_segments(&x[0], part_count * segment_length, width)
    for i in range(part_count * width):
        address = <lane*>(columns + i // part_count * column_stride + i % part_count * sizeof(x[0]))
        if to_columns:
            store(address, x[i])
        else:
            x[i] = load(address)
    if not to_columns:
        transpose_segments(&x[0], width, part_count * segment_length)
        for i in range(part_count * width):
            address = get_segment_address(rows, row_stride, width, i)
            store_segments(address, segment_length * row_stride, x[i])


cdef inline void transpose_tiles(
    lane* like, Transposition matrix, int tile_width, bint to_columns
) noexcept nogil:
    """Transpose `matrix` tile by tile. The last tile along each axis may overlap its neighbor."""
    cdef Py_ssize_t tile_length = (1 + tile_width % 2) * get_lane_count(like)
    cdef Py_ssize_t row = 0, column, offset
    cdef char* rows
    while row < matrix.length:
        row, column = min(row, matrix.length - tile_length), 0
        rows = matrix.rows + row * matrix.row_stride
        if matrix.row_stride <= MAX_PREFETCHED_ROW_STRIDE:
            for offset in range(0, tile_length * matrix.row_stride, 64):
                prefetch(rows + PREFETCH_DISTANCE + offset)
        while column < matrix.width:
            column = min(column, matrix.width - tile_width)
            transpose_tile(
                <lane*>rows + column, matrix.row_stride,
                matrix.columns + column * matrix.column_stride + row * sizeof(lane),
                matrix.column_stride, tile_width, to_columns,
            )
            column += tile_width
        row += tile_length


cdef inline bint try_packed_tiles(
    lane* like, Transposition matrix, int width, bint to_columns
) noexcept nogil:
    """Transpose `matrix` and return True if its rows have the constant `width` and no padding."""
    if not (
        matrix.width == width
        and matrix.row_stride == width * <int>sizeof(lane)
        and matrix.length >= (1 + width % 2) * get_lane_count(like)
    ):
        return False
    matrix.width, matrix.row_stride = width, width * sizeof(lane)
    transpose_tiles(like, matrix, width, to_columns)
    return True


cdef inline void transpose_matrix(
    element* like, Transposition matrix, bint to_columns
) noexcept nogil:
    cdef int segment_length = SEGMENT_BYTES // sizeof(element)
    cdef Py_ssize_t row, column
    cdef char* in_row
    cdef char* in_column
    if element is not Bytes16:
        if (
            try_packed_tiles(like, matrix, 2, to_columns)
            or try_packed_tiles(like, matrix, 3, to_columns)
            or try_packed_tiles(like, matrix, MAX_PACKED_WIDTH, to_columns)
        ):
            return
        if matrix.length >= get_lane_count(like):
            if segment_length < 4 <= matrix.width:  # a tile of two columns has too much overhead
                transpose_tiles(like, matrix, 4, to_columns)
                return
            if segment_length <= matrix.width:
                transpose_tiles(like, matrix, segment_length, to_columns)
                return
    for column in range(matrix.width):
        for row in range(matrix.length):
            in_row = matrix.rows + row * matrix.row_stride + column * sizeof(element)
            in_column = matrix.columns + column * matrix.column_stride + row * sizeof(element)
            if to_columns:
                memcpy(in_column, in_row, sizeof(element))
            else:
                memcpy(in_row, in_column, sizeof(element))


cdef inline Py_ssize_t gather_short_rows(element* block, StridedRegion region) noexcept nogil:
    """Gather the leading rows of `region` with byte shuffles, and return their count, or 0.

    One shuffle copies several whole rows, or a part of one row. A load may include padding and the
    following rows, so the rows within a segment of the region's end are left to the caller.
    """
    cdef int itemsize = sizeof(element), capacity = SEGMENT_BYTES // itemsize
    if not (
        has_byte_shuffle
        and region.column_count > 0
        and region.row_count >= MIN_SHUFFLED_ROW_COUNT
        and 0 < region.row_stride < PAGE_BYTES
        and labs(region.column_stride) <= SEGMENT_BYTES - itemsize
    ):
        return 0
    cdef int stride = region.column_stride, row_stride = region.row_stride
    cdef int width = min(region.column_count, capacity)
    if stride:
        width = min(width, (SEGMENT_BYTES - itemsize) // <int>labs(stride) + 1)
    cdef int low_offset = min(0, (width - 1) * stride), height = 1, i, k, byte
    if width == region.column_count:
        height += (SEGMENT_BYTES - itemsize - (width - 1) * <int>labs(stride)) // row_stride
        height = min(height, capacity // width)
    cdef uint8_t indices[SEGMENT_BYTES]
    memset(indices, 0, SEGMENT_BYTES)
    for i in range(height):
        for k in range(width):
            for byte in range(itemsize):
                indices[(i * width + k) * itemsize + byte] = (
                    i * row_stride + k * stride - low_offset + byte
                )
    cdef Py_ssize_t stop = region.row_count - (SEGMENT_BYTES + row_stride - 1) // row_stride
    cdef Py_ssize_t last_column = region.column_count - width, row = 0, column
    cdef const char* source = region.data + low_offset
    while not last_column and row < stop:  # the next loop would take twice as long for these rows
        shuffle_segment(<char*>block, source, indices)
        block, source, row = block + height * width, source + height * row_stride, row + height
    while row < stop:
        column = 0
        while column < last_column:
            shuffle_segment(<char*>(block + column), source + column * stride, indices)
            column += width
        shuffle_segment(<char*>(block + last_column), source + last_column * stride, indices)
        block, source, row = block + region.column_count, source + row_stride, row + 1
    return row
