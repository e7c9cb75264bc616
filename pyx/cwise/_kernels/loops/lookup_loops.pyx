# Element-wise kernels that read a table: gather, binary search and linear interpolation. Their
# operands are the offsets or keys, the table's address and the table's length. The last two are
# scalars. An offset is read once, so that another thread cannot change it after it is clamped, and
# a search stays within the table whatever its keys and entries are.
from libc.math cimport INFINITY
from libc.string cimport memcpy, memmove
from libcpp.atomic cimport atomic, memory_order_relaxed

from cwise._kernels.loops.abi cimport Kernel, wrap_kernel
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

ctypedef fused unsigned_index:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

ctypedef fused offset_type:
    int32_t
    int64_t

ctypedef fused key_type:
    int32_t
    int64_t
    uint64_t
    float
    double

cdef enum:
    GATHER_BATCH = 64  # offsets
    SEARCH_BATCH = 256  # keys
    KEY_GROUP = 64  # a batch is padded to a multiple of this, which is at least four vectors
    MAX_LINEAR_SEARCH_VECTORS = 4  # a range of up to this many vectors is not bisected


cdef inline bint is_run(const offset_type* offsets, int64_t first, int64_t length) noexcept nogil:
    """Return whether GATHER_BATCH offsets count up from `first` within the table."""
    cdef offset_type mismatch = 0
    cdef int i
    if offsets[GATHER_BATCH - 1] - first != GATHER_BATCH - 1:
        return False
    for i in range(GATHER_BATCH):
        mismatch |= (offsets[i] - i) ^ <offset_type>first
    return not mismatch and 0 <= first <= length - GATHER_BATCH


cdef inline int gather_batch(
    element* result, const char* table, const offset_type* offsets, uint64_t length
) noexcept nogil:
    """Gather up to the first offset that is negative or too large, and return the count."""
    cdef uint64_t offset
    cdef int group, i
    for group in range(GATHER_BATCH // 8):
        for i in range(8):  # short enough for the compiler to unroll
            offset = <int64_t>(<const volatile offset_type*>offsets)[8 * group + i]
            if offset >= length:
                return 8 * group + i
            memcpy(result + 8 * group + i, table + offset * sizeof(element), sizeof(element))
    return GATHER_BATCH


cdef inline void gather(
    element** operands, Py_ssize_t count, Py_ssize_t stride, void* has_failed,
    const offset_type* offsets,
) noexcept nogil:
    """`table[offset]`. A negative offset counts from the end; an invalid one reads the last entry.
    """
    cdef const char* table = (<char**>operands[1])[0]
    cdef int64_t length = (<int64_t*>operands[2])[0], offset
    cdef element* result = operands[3]
    cdef Py_ssize_t start = 0, batch_count = GATHER_BATCH, i
    cdef uint64_t largest = 0
    while stride and batch_count == GATHER_BATCH and start + GATHER_BATCH <= count:
        offset = (<const volatile offset_type*>offsets)[start]
        if is_run(offsets + start, offset, length):
            memmove(result + start, table + offset * sizeof(element), batch_count * sizeof(element))
        else:
            batch_count = gather_batch(result + start, table, offsets + start, length)
        start += batch_count
    for i in range(start, count):
        offset = (<const volatile offset_type*>(<char*>offsets + i * stride))[0]
        offset += length & offset >> 63
        largest = max(largest, <uint64_t>offset)
        offset = min(<uint64_t>offset, <uint64_t>length - 1)
        memcpy(result + i, table + offset * sizeof(element), sizeof(element))
    if largest >= <uint64_t>length and has_failed:
        (<atomic[int]*>has_failed).store(True, memory_order_relaxed)


cdef void gather_by_int32(
    element** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* has_failed
) noexcept nogil:
    gather(operands, count[0], strides[0], has_failed, <int32_t*>operands[0])


cdef void gather_by_int64(
    element** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* has_failed
) noexcept nogil:
    gather(operands, count[0], strides[0], has_failed, <int64_t*>operands[0])


cdef void find_largest_index(
    unsigned_index** operands, const Py_ssize_t* count, const Py_ssize_t* strides, uint64_t* largest
) noexcept nogil:
    """Raise `largest` to the maximum of the indices. Above 32 bits, the value is not exact."""
    cdef const unsigned_index* indices = operands[0]
    cdef unsigned_index maximum = 0
    cdef vec[uint32_t] half_maxima = splat(<uint32_t>0)
    cdef uint32_t halves[KEY_GROUP]
    cdef Py_ssize_t start = 0, i
    if unsigned_index is uint64_t:  # only AVX-512 has a 64-bit maximum
        while start + get_lane_count(indices) <= count[0]:
            half_maxima = vector_max(load(<uint32_t*>(indices + start)), half_maxima)
            start += get_lane_count(indices)
        store(<uint32_t*>halves, half_maxima)
        for i in range(get_lane_count(indices)):
            maximum = max(maximum, halves[2 * i] | <uint64_t>halves[2 * i + 1] << 32)
    for i in range(start, count[0]):
        maximum = max(maximum, indices[i])
    largest[0] = max(largest[0], <uint64_t>maximum)


cdef inline int load_keys(
    key_type* keys, const char* source, Py_ssize_t stride, int count
) noexcept nogil:
    """Copy `count` keys, pad them with the first to a multiple of KEY_GROUP; return that count."""
    cdef int padded_count = (count + KEY_GROUP - 1) & -KEY_GROUP
    cdef int copied_count = count if stride else 0, i
    memcpy(keys, source, copied_count * sizeof(key_type))
    for i in range(copied_count, padded_count):
        keys[i] = (<key_type*>source)[0]
    return padded_count


cdef inline bint precedes(key_type entry, key_type key, bint is_right) noexcept nogil:
    return entry <= key if is_right else entry < key


cdef inline void bisect(
    int64_t* positions, const key_type* keys, int count, const key_type* table, int64_t start,
    int64_t length, bint is_right,
) noexcept nogil:
    """Set each position to `start` plus the number of entries of the range that precede its key.

    All keys descend one level at a time, so that their loads and cache misses overlap. The
    positions stay within the range even if the table is not sorted.
    """
    cdef int64_t half
    cdef int i
    for i in range(count):
        positions[i] = start
    while length:
        half = (length + 1) >> 1
        for i in range(count):
            positions[i] += half & -<int64_t>precedes(
                table[positions[i] + half - 1], keys[i], is_right
            )
        length -= half


cdef inline vec[key_type] count_entry(
    key_type entry, const key_type* keys, bint is_right
) noexcept nogil:
    """Return 1 in each lane whose key `entry` precedes, and 0 in the others."""
    if is_right:
        return select(splat(entry) <= load(keys), splat(<key_type>1), splat(<key_type>0))
    return select(splat(entry) < load(keys), splat(<key_type>1), splat(<key_type>0))


cdef inline void count_preceding_entries(
    int64_t* positions, const key_type* keys, int count, const key_type* table, int64_t start,
    int64_t length, bint is_right,
) noexcept nogil:
    """Compute the result of `bisect` by comparing four vectors of keys with every entry."""
    cdef key_type totals[SEARCH_BATCH]
    cdef vec[key_type] a, b, c, d
    cdef int lane_count = get_lane_count(keys), i = 0
    cdef int64_t j
    while i < count:
        a = b = c = d = splat(<key_type>0)
        for j in range(start, start + length):
            a = a + count_entry(table[j], keys + i, is_right)
            b = b + count_entry(table[j], keys + i + lane_count, is_right)
            c = c + count_entry(table[j], keys + i + 2 * lane_count, is_right)
            d = d + count_entry(table[j], keys + i + 3 * lane_count, is_right)
        store(&totals[i], a)
        store(&totals[i + lane_count], b)
        store(&totals[i + 2 * lane_count], c)
        store(&totals[i + 3 * lane_count], d)
        i += 4 * lane_count
    for i in range(count):
        positions[i] = start + <int32_t>totals[i]


cdef inline bint search_batch(
    int64_t* positions, const key_type* keys, int count, const key_type* table, int64_t length,
    bint is_right,
) noexcept nogil:
    """Search for `count` keys. Return whether any is NaN; the position of such a key is arbitrary.

    Only the entries between the smallest and the largest key are searched, which are few if the
    keys are sorted or vary slowly.
    """
    cdef key_type lanes[2][KEY_GROUP]
    cdef key_type extremes[2]
    cdef int64_t bounds[2]
    cdef vec[key_type] key = load(keys)
    cdef vec[key_type] minima = splat(max_value(keys[0])), maxima = splat(lowest_value(keys[0]))
    cdef mask[key_type] is_nan = key != key
    cdef int i = 0, lane_count = get_lane_count(keys)
    while i < count:
        key = load(keys + i)
        minima, maxima = vector_min(key, minima), vector_max(key, maxima)
        is_nan = is_nan | (key != key)
        i += lane_count
    store(<key_type*>lanes[0], minima)
    store(<key_type*>lanes[1], maxima)
    extremes[0], extremes[1] = lanes[0][0], lanes[1][0]
    for i in range(1, lane_count):
        extremes[0], extremes[1] = min(extremes[0], lanes[0][i]), max(extremes[1], lanes[1][i])
    bisect(<int64_t*>bounds, <key_type*>extremes, 2, table, 0, length, is_right)
    length = max(bounds[1] - bounds[0], 0)
    if length <= MAX_LINEAR_SEARCH_VECTORS * lane_count:
        count_preceding_entries(positions, keys, count, table, bounds[0], length, is_right)
    else:
        bisect(positions, keys, count, table, bounds[0], length, is_right)
    return any_lane(is_nan)


cdef inline void search(
    key_type** operands, Py_ssize_t count, Py_ssize_t stride, bint is_right
) noexcept nogil:
    """`searchsorted`, in which NaN is larger than every number."""
    cdef key_type keys[SEARCH_BATCH]
    cdef int64_t positions[SEARCH_BATCH]
    cdef const key_type* table = (<key_type**>operands[1])[0]
    cdef int64_t length = (<int64_t*>operands[2])[0], nan_position = length
    cdef key_type infinity
    cdef Py_ssize_t start = 0
    cdef int batch_count, padded_count, i
    while start < count:
        batch_count = min(count - start, <Py_ssize_t>SEARCH_BATCH)
        padded_count = load_keys(
            <key_type*>keys, <char*>operands[0] + start * stride, stride, batch_count
        )
        if search_batch(positions, <key_type*>keys, padded_count, table, length, is_right):
            if key_type is float or key_type is double:
                if not is_right:
                    infinity = INFINITY
                    bisect(&nan_position, &infinity, 1, table, 0, length, True)
                for i in range(padded_count):
                    positions[i] = nan_position if keys[i] != keys[i] else positions[i]
        memcpy(<int64_t*>operands[3] + start, positions, batch_count * sizeof(int64_t))
        start += SEARCH_BATCH


cdef void search_left(
    key_type** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* data
) noexcept nogil:
    search(operands, count[0], strides[0], False)


cdef void search_right(
    key_type** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* data
) noexcept nogil:
    search(operands, count[0], strides[0], True)


cdef inline vec[double] evaluate_line(
    vec[double] slope, vec[double] distance, vec[double] origin, bint uses_fma
) noexcept nogil:
    return mul_add(slope, distance, origin) if uses_fma else slope * distance + origin


cdef inline vec[double] interpolate_segment(
    vec[double] x, vec[double] x0, vec[double] x1, vec[double] y0, vec[double] y1, bint uses_fma
) noexcept nogil:
    """Interpolate with NumPy's operations, which retry from the segment's end if they give NaN."""
    cdef vec[double] slope = (y1 - y0) / (x1 - x0), retried
    cdef vec[double] y = evaluate_line(slope, x - x0, y0, uses_fma)
    if any_lane(y != y):
        retried = evaluate_line(slope, x - x1, y1, uses_fma)
        retried = select((retried != retried) & (y0 == y1), y0, retried)
        y = select(x != x, x, select(y != y, retried, y))
    return select(x == x1, y1, select(x == x0, y0, y))


cdef inline vec[double] apply_limits(
    vec[double] y, vec[double] x, const double* xp, int64_t length
) noexcept nogil:
    """Replace `y` by `left` or `right` where `x` is outside the table."""
    return select(x < xp[0], xp[2 * length], select(x > xp[length - 1], xp[2 * length + 1], y))


cdef inline void interpolate_group(
    double* keys, const int64_t* segments, const double* xp, int64_t length, bint uses_fma
) noexcept nogil:
    """Replace KEY_GROUP keys by their interpolated values."""
    cdef double x_pairs[2 * KEY_GROUP]  # the two ends of each key's segment
    cdef double y_pairs[2 * KEY_GROUP]
    cdef const double* fp = xp + length
    cdef vec[double] x, y, x_low, x_high, y_low, y_high
    cdef int64_t first = segments[0], mismatch = 0
    cdef int lane_count = get_lane_count(xp), i
    for i in range(KEY_GROUP):
        mismatch |= segments[i] ^ first
    if not mismatch:  # the keys share one segment, so its slope is computed once
        x_low, x_high = splat(xp[first]), splat(xp[first + 1])
        y_low, y_high = splat(fp[first]), splat(fp[first + 1])
        for i in range(KEY_GROUP // lane_count):
            x = load(keys + i * lane_count)
            y = interpolate_segment(x, x_low, x_high, y_low, y_high, uses_fma)
            store(keys + i * lane_count, apply_limits(y, x, xp, length))
        return
    for i in range(KEY_GROUP):
        memcpy(&x_pairs[2 * i], xp + segments[i], 2 * sizeof(double))
        memcpy(&y_pairs[2 * i], fp + segments[i], 2 * sizeof(double))
    i = 0
    while i < KEY_GROUP:
        x = load(keys + i)
        x_low, x_high = load(&x_pairs[2 * i]), load(&x_pairs[2 * i + lane_count])
        y_low, y_high = load(&y_pairs[2 * i]), load(&y_pairs[2 * i + lane_count])
        y = interpolate_segment(
            x, even_lanes(x_low, x_high), odd_lanes(x_low, x_high), even_lanes(y_low, y_high),
            odd_lanes(y_low, y_high), uses_fma,
        )
        store(keys + i, apply_limits(y, x, xp, length))
        i += lane_count


cdef void interpolate(
    double** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* uses_fma
) noexcept nogil:
    """`interp`. The table is `xp`, `fp`, `left` and `right`; `xp` has `length` >= 2 entries."""
    cdef double keys[SEARCH_BATCH]
    cdef int64_t segments[SEARCH_BATCH]
    cdef const double* xp = (<double**>operands[1])[0]
    cdef int64_t length = (<int64_t*>operands[2])[0]
    cdef Py_ssize_t start = 0
    cdef int batch_count, padded_count, group
    while start < count[0]:
        batch_count = min(count[0] - start, <Py_ssize_t>SEARCH_BATCH)
        padded_count = load_keys(
            <double*>keys, <char*>operands[0] + start * strides[0], strides[0], batch_count
        )
        # The number of interior points up to a key is the index of its segment.
        search_batch(segments, <double*>keys, padded_count, xp + 1, length - 2, True)
        for group in range(padded_count // KEY_GROUP):
            interpolate_group(
                &keys[group * KEY_GROUP], &segments[group * KEY_GROUP], xp, length, uses_fma != NULL
            )
        memcpy(operands[3] + start, keys, batch_count * sizeof(double))
        start += SEARCH_BATCH


KERNELS = {
    ("interp", "float64"): wrap_kernel(<Kernel>interpolate),
    ("largest_index", "uint8"): wrap_kernel(<Kernel>find_largest_index[uint8_t]),
    ("largest_index", "uint16"): wrap_kernel(<Kernel>find_largest_index[uint16_t]),
    ("largest_index", "uint32"): wrap_kernel(<Kernel>find_largest_index[uint32_t]),
    ("largest_index", "uint64"): wrap_kernel(<Kernel>find_largest_index[uint64_t]),
}


cdef int register_gather_kernels(element* like) except -1:
    name = f"gather_{sizeof(element)}_bytes"
    KERNELS[name, "int32"] = wrap_kernel(<Kernel>gather_by_int32[element])
    KERNELS[name, "int64"] = wrap_kernel(<Kernel>gather_by_int64[element])
    return 0


cdef int register_search_kernels(str dtype, key_type* like) except -1:
    KERNELS["search_left", dtype] = wrap_kernel(<Kernel>search_left[key_type])
    KERNELS["search_right", dtype] = wrap_kernel(<Kernel>search_right[key_type])
    return 0


register_gather_kernels(<uint8_t*>NULL)
register_gather_kernels(<uint16_t*>NULL)
register_gather_kernels(<uint32_t*>NULL)
register_gather_kernels(<uint64_t*>NULL)
register_gather_kernels(<Bytes16*>NULL)
register_search_kernels("int32", <int32_t*>NULL)
register_search_kernels("int64", <int64_t*>NULL)
register_search_kernels("uint64", <uint64_t*>NULL)
register_search_kernels("float32", <float*>NULL)
register_search_kernels("float64", <double*>NULL)
