# Kernels that copy elements between strided arrays and contiguous blocks. `abi.pxd` specifies the
# exported ones. Addresses may be unaligned. `flags` is a boolean mask with one byte for each
# element.
from cpython.pycapsule cimport PyCapsule_New
from libc.stdlib cimport labs
from libc.string cimport memcpy, memmove

from cwise._kernels.loops.abi cimport (
    CopyKernels, ElementCopyKernels, Fill, Gather, MaskedCopy, Scatter, StridedRegion, SwapBytes,
    Transpose, prefetch, wrap_kernel,
)
from cwise._kernels.loops.shuffle_abi cimport SEGMENT_BYTES
from cwise._kernels.loops.shuffles cimport (
    PREFETCH_DISTANCE, Bytes16, Transposition, element, gather_short_rows, transpose_matrix,
)
from cwise._kernels.simd.bit_scan cimport count_trailing_zeros
from cwise._kernels.simd.vec cimport *

cdef enum:
    MIN_VECTORIZED_ROW_LENGTH = 8  # in elements; a scalar loop is faster for shorter rows
    MAX_SHUFFLED_ROW_LENGTH = 31  # longer strided rows are gathered one by one
    FLAGS_PER_WORD = 64  # the flags that `pack_flags` packs into one uint64


cdef inline void fill_block(element* block, const char* source, Py_ssize_t count) noexcept nogil:
    cdef element value
    cdef Py_ssize_t i = 0
    memcpy(&value, source, sizeof(element))
    while i < count:
        if element is Bytes16:
            block[i] = value
            i += 1
        else:
            store(block + i, splat(value))
            i += get_lane_count(block)


cdef inline void read_row(
    element* block, const char* source, Py_ssize_t stride, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(block + i, source + i * stride, sizeof(element))


cdef inline void read_deinterleaved(
    element* block, const char* source, int spacing, Py_ssize_t count
) noexcept nogil:
    """Read every second or fourth element, as `spacing` says. No load extends past the last one."""
    cdef const element* first = <element*>source
    cdef Py_ssize_t i = 0, lane_count, line_offset
    if element is not Bytes16:
        lane_count = get_lane_count(block)
        while i + lane_count <= count:
            # Operands are read one at a time, which stalls the hardware prefetcher on this one.
            for line_offset in range(0, spacing * lane_count * sizeof(element), 64):
                prefetch(<char*>first + PREFETCH_DISTANCE + line_offset)
            if spacing == 2:
                store(block + i, even_then_odd_lanes(load(first), load(first + (lane_count - 1))))
            else:
                store(block + i, even_then_odd_lanes(
                    even_lanes(load(first), load(first + lane_count)),
                    odd_lanes(
                        load(first + (2 * lane_count - 3)), load(first + (3 * lane_count - 3))
                    ),
                ))
            i, first = i + lane_count, first + spacing * lane_count
    read_row(block + i, <char*>first, spacing * sizeof(element), count - i)


cdef inline void write_row(
    char* target, Py_ssize_t stride, const element* block, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        memcpy(target + i * stride, block + i, sizeof(element))


cdef inline uint64_t pack_flags(const char* flags, Py_ssize_t count) noexcept nogil:
    """Return the first min(count, 64) flags as a bit mask, with flags[0] as the lowest bit.

    A loop over the set bits mispredicts once for each word, instead of once for each flag.
    """
    cdef uint64_t bits = 0, word, low_bits = 0x7F7F7F7F7F7F7F7FULL
    cdef Py_ssize_t i
    if count < FLAGS_PER_WORD:
        for i in range(count):
            bits |= <uint64_t>(flags[i] != 0) << i
        return bits
    for i in range(FLAGS_PER_WORD // 8):
        memcpy(&word, flags + 8 * i, 8)
        bits |= word
    if not bits:
        return 0
    bits = 0
    for i in range(FLAGS_PER_WORD // 8):
        memcpy(&word, flags + 8 * i, 8)
        # Set the top bit of each nonzero byte, then collect those eight bits by a multiplication.
        word = ((word & low_bits) + low_bits | word) & ~low_bits
        bits |= word * 0x0002040810204081ULL >> 56 << 8 * i
    return bits


cdef inline void write_masked(
    char* target, Py_ssize_t stride, const element* block, const char* flags, Py_ssize_t count
) noexcept nogil:
    # Elements with a false flag are never written, because another thread may own them.
    cdef Py_ssize_t i = 0, k
    cdef uint64_t bits
    if element is not Bytes16:
        if has_masked_store(block) and stride == sizeof(element):
            while i + get_lane_count(block) <= count:
                store_masked(
                    <element*>target + i, load_bools(block, <uint8_t*>flags + i), load(block + i)
                )
                i += get_lane_count(block)
    while i < count:
        bits = pack_flags(flags + i, count - i)
        while bits:
            k, bits = i + count_trailing_zeros(bits), bits & bits - 1
            memcpy(target + k * stride, block + k, sizeof(element))
        i += FLAGS_PER_WORD


cdef inline void copy_rows_in_chunks(
    char* target, Py_ssize_t target_stride, const char* source, Py_ssize_t source_stride,
    Py_ssize_t row_count, Py_ssize_t row_bytes, Py_ssize_t chunk_bytes,
) noexcept nogil:
    """Copy rows of at least `chunk_bytes`. A row's first and last chunks may overlap the others.

    Unless a chunk is a whole vector, the rows must be shorter than two chunks.
    """
    cdef Py_ssize_t last_offset = row_bytes - chunk_bytes, offset, _row
    for _row in range(row_count):
        memcpy(target, source, chunk_bytes)
        offset = chunk_bytes - (<size_t>target & (chunk_bytes - 1))
        while chunk_bytes == get_lane_count(<uint8_t*>NULL) and offset < last_offset:
            memcpy(target + offset, source + offset, chunk_bytes)
            offset += chunk_bytes
        memcpy(target + last_offset, source + last_offset, chunk_bytes)
        target += target_stride
        source += source_stride


cdef void copy_rows(
    char* target, Py_ssize_t target_stride, const char* source, Py_ssize_t source_stride,
    Py_ssize_t row_count, Py_ssize_t row_bytes,
) noexcept nogil:
    cdef Py_ssize_t lane_count = get_lane_count(<uint8_t*>NULL)
    if row_bytes >= lane_count:
        copy_rows_in_chunks(
            target, target_stride, source, source_stride, row_count, row_bytes, lane_count
        )
    elif row_bytes >= 32:
        copy_rows_in_chunks(target, target_stride, source, source_stride, row_count, row_bytes, 32)
    elif row_bytes >= 16:
        copy_rows_in_chunks(target, target_stride, source, source_stride, row_count, row_bytes, 16)
    elif row_bytes >= 8:
        copy_rows_in_chunks(target, target_stride, source, source_stride, row_count, row_bytes, 8)
    elif row_bytes >= 4:
        copy_rows_in_chunks(target, target_stride, source, source_stride, row_count, row_bytes, 4)
    elif row_bytes >= 2:
        copy_rows_in_chunks(target, target_stride, source, source_stride, row_count, row_bytes, 2)
    elif row_bytes:
        copy_rows_in_chunks(target, target_stride, source, source_stride, row_count, row_bytes, 1)


cdef void transpose(
    element* target, Py_ssize_t target_stride, const char* source, Py_ssize_t source_stride,
    Py_ssize_t row_count, Py_ssize_t column_count,
) noexcept nogil:
    if column_count <= row_count:
        transpose_matrix(target, Transposition(
            <char*>source, source_stride, <char*>target, target_stride, row_count, column_count
        ), True)
    else:
        transpose_matrix(target, Transposition(
            <char*>target, target_stride, <char*>source, source_stride, column_count, row_count
        ), False)


cdef inline bint is_column_major(const StridedRegion* region, Py_ssize_t itemsize) noexcept nogil:
    """Return whether the columns of `region` are contiguous and do not overlap."""
    return (
        region.row_stride == itemsize
        and region.row_count > 1
        and labs(region.column_stride) >= region.row_count * itemsize
    )


cdef void gather(element* block, const StridedRegion* region) noexcept nogil:
    cdef Py_ssize_t itemsize = sizeof(element), column_count = region.column_count
    cdef Py_ssize_t stride = region.column_stride, row_stride = region.row_stride, _row
    cdef Py_ssize_t row_count = region.row_count, row_bytes = column_count * itemsize
    cdef Py_ssize_t shuffled_count = 0
    if is_column_major(region, itemsize):
        transpose(block, row_bytes, region.data, stride, column_count, row_count)
        return
    if row_bytes <= SEGMENT_BYTES or (
        column_count <= MAX_SHUFFLED_ROW_LENGTH and stride != 0 and stride != itemsize
    ):
        shuffled_count = gather_short_rows(block, region[0])
    cdef const char* source = region.data + shuffled_count * row_stride
    block += shuffled_count * column_count
    row_count -= shuffled_count
    if stride == itemsize:
        copy_rows(<char*>block, row_bytes, source, row_stride, row_count, row_bytes)
        return
    if stride == 0:
        for _row in range(row_count):
            fill_block(block, source, column_count)
            block, source = block + column_count, source + row_stride
        return
    # The compiler turns a compile-time constant stride into vector shuffles.
    for _row in range(row_count):
        if column_count < MIN_VECTORIZED_ROW_LENGTH:
            read_row(block, source, stride, column_count)
        elif stride == -itemsize:
            read_row(block, source, -itemsize, column_count)
        elif stride == 2 * itemsize:
            read_deinterleaved(block, source, 2, column_count)
        elif stride == 3 * itemsize and itemsize <= 4:  # one channel of an image
            read_row(block, source, 3 * itemsize, column_count)
        elif stride == 4 * itemsize:
            read_deinterleaved(block, source, 4, column_count)
        else:
            read_row(block, source, stride, column_count)
        block += column_count
        source += row_stride


cdef void scatter(
    const StridedRegion* region, const element* block, const char* flags
) noexcept nogil:
    cdef Py_ssize_t itemsize = sizeof(element), column_count = region.column_count
    cdef Py_ssize_t stride = region.column_stride, row_stride = region.row_stride, row
    cdef char* target = region.data
    if is_column_major(region, itemsize) and not flags:
        transpose(
            <element*>target, stride, <char*>block, column_count * itemsize, region.row_count,
            column_count,
        )
        return
    if stride == itemsize and not flags:
        copy_rows(
            target, row_stride, <char*>block, column_count * itemsize, region.row_count,
            column_count * itemsize,
        )
        return
    for row in range(region.row_count):
        if flags:
            write_masked(target, stride, block, flags + row * column_count, column_count)
        elif stride == -itemsize and column_count >= MIN_VECTORIZED_ROW_LENGTH:
            write_row(target, -itemsize, block, column_count)
        else:
            write_row(target, stride, block, column_count)
        block += column_count
        target += row_stride


cdef Py_ssize_t count_true(const char* flags, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t total = 0, start = 0, i
    cdef uint8_t partial_count
    while start + FLAGS_PER_WORD <= count:
        partial_count = 0
        for i in range(FLAGS_PER_WORD):
            partial_count += flags[start + i] != 0
        total, start = total + partial_count, start + FLAGS_PER_WORD
    for i in range(start, count):
        total += flags[i] != 0
    return total


cdef inline void copy_element(char* row_element, element* packed, bint to_row) noexcept nogil:
    if to_row:
        memcpy(row_element, packed, sizeof(element))
    else:
        memcpy(packed, row_element, sizeof(element))


cdef inline void copy_masked(
    const StridedRegion* row, const char* flags, element* block, Py_ssize_t total, bint to_row
) noexcept nogil:
    """Copy at most `total` elements, even if another thread changes `flags` during the call."""
    cdef Py_ssize_t stride = row.column_stride, start = 0, copied_count = 0, i
    cdef uint64_t bits
    cdef char* data
    while start < row.column_count and copied_count < total:
        data, bits = row.data + start * stride, pack_flags(flags + start, row.column_count - start)
        if not ~bits and stride == sizeof(element) and copied_count + FLAGS_PER_WORD <= total:
            for i in range(FLAGS_PER_WORD):
                copy_element(data + i * sizeof(element), block + copied_count + i, to_row)
            copied_count, bits = copied_count + FLAGS_PER_WORD, 0
        while bits and copied_count < total:
            copy_element(data + count_trailing_zeros(bits) * stride, block + copied_count, to_row)
            copied_count, bits = copied_count + 1, bits & bits - 1
        start += FLAGS_PER_WORD


cdef void compress(
    const StridedRegion* row, const char* flags, element* block, Py_ssize_t total
) noexcept nogil:
    copy_masked(row, flags, block, total, False)


cdef void expand(
    const StridedRegion* row, const char* flags, element* block, Py_ssize_t total
) noexcept nogil:
    copy_masked(row, flags, block, total, True)


cdef void swap_bytes(element* block, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if element is Bytes16:
            block[i] = Bytes16(byte_swap(block[i].high), byte_swap(block[i].low))
        else:
            block[i] = byte_swap(block[i])


cdef Py_ssize_t find_first_true(const char* flags, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < count and not any_lane(load(<uint8_t*>flags + i) != 0):
        i += get_lane_count(<uint8_t*>flags)
    while i < count and not flags[i]:
        i += 1
    return i if i < count else -1


cdef void copy_nontemporal(char* target, const char* block, Py_ssize_t byte_count) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < byte_count:
        store_nontemporal(<uint8_t*>target + i, load(<uint8_t*>block + i))
        i += get_lane_count(<uint8_t*>block)


cdef void where_16_bytes(
    char** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* data
) noexcept nogil:
    """`where` for longdouble as a byte copy, since x87 loads and stores are slow."""
    cdef Py_ssize_t i
    cdef int operand_index
    for i in range(count[0]):
        operand_index = 2 - (operands[0][i * strides[0]] != 0)
        memcpy(operands[3] + 16 * i, operands[operand_index] + i * strides[operand_index], 16)


cdef void copy_16_bytes(
    char** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* data
) noexcept nogil:
    """Copy longdouble elements as bytes, since x87 loads and stores are slow."""
    memmove(operands[1], operands[0], 16 * count[0])


cdef CopyKernels copy_kernels


cdef void register_kernels(element* like) noexcept:
    cdef ElementCopyKernels* kernels = &copy_kernels.by_itemsize[sizeof(element)]
    kernels.gather = <Gather>gather[element]
    kernels.scatter = <Scatter>scatter[element]
    kernels.transpose = <Transpose>transpose[element]
    kernels.fill = <Fill>fill_block[element]
    kernels.swap_bytes = <SwapBytes>swap_bytes[element]
    kernels.compress, kernels.expand = <MaskedCopy>compress[element], <MaskedCopy>expand[element]


register_kernels(<uint8_t*>NULL)
register_kernels(<uint16_t*>NULL)
register_kernels(<uint32_t*>NULL)
register_kernels(<uint64_t*>NULL)
register_kernels(<Bytes16*>NULL)
copy_kernels.find_first_true = find_first_true
copy_kernels.count_true = count_true
copy_kernels.copy_nontemporal = copy_nontemporal
copy_kernels.copy_rows = copy_rows
KERNELS = {}
if sizeof(longdouble) == 16:
    KERNELS["where", "longdouble"] = wrap_kernel(where_16_bytes)
    KERNELS["longdouble", "longdouble"] = wrap_kernel(copy_16_bytes)
COPY_KERNELS = PyCapsule_New(&copy_kernels, NULL, NULL)
