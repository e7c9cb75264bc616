# The generic reduction loops, which `reduction_loops.pyx.in` instantiates. A reduction applies a
# `transform` to each element and combines the results with a `combiner`; both are compile-time
# constants. `reduction_abi.pxd` describes the arguments.
#
# Elements are combined in the order of 64-byte vectors whatever the SIMD width, so every
# instruction set gives the same bits. Sums are blocked and pairwise, which limits the growth of
# rounding error.
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT64_MAX

from cwise._kernels.loops.reduction_abi cimport FAN_IN, ReductionBlock
from cwise._kernels.simd.vec cimport *

cdef extern from "vec_lanes.h" namespace "cw" nogil:
    vec[T] lane_indices[T](const T* like)
    int find_first_lane[T](mask[T] m)
    const bint has_permute
    vec[uint32_t] permute(vec[uint32_t] x, vec[uint32_t] indices)

# Combiners. MAX and MIN propagate NaN; NANMAX and NANMIN ignore it, and the operands of
# ORDERED_MAX and ORDERED_MIN must not be NaN.
cdef enum:
    SUM, PROD, MAX, MIN, NANMAX, NANMIN, ORDERED_MAX, ORDERED_MIN

# Transforms. NAN_TO_ZERO and ONE_TO_ZERO leave all other values unchanged. IS_NOT_NAN gives 0 for
# NaN and 1 for any other value. Those from SCALE on also read the `parameter` of each result.
cdef enum:
    NO_TRANSFORM, SQUARE, ABSOLUTE_VALUE, NAN_TO_ZERO, ONE_TO_ZERO, IS_NOT_NAN
    SCALE, SCALE_AND_SQUARE, SUBTRACT_AND_SQUARE

cdef enum:
    LINE_BYTES = 64  # a "line" is 64 consecutive bytes of a row, the size of the widest vector
    MAX_LINE_VECTOR_COUNT = 4  # vectors in a line, for the narrowest instruction set
    BATCH_BYTES = 4096  # the buffer in which the partial results of several rows are combined
    MAX_SEQUENTIAL_COUNT = 8  # sequential additions into one partial sum, which bounds its error
    MAX_SEARCH_ROW_COUNT = 127  # `find_in_columns` counts rows in the elements' type, even int8


cdef inline vec[number] load_transformed(
    const number* source, int transform, vec[number] parameter
) noexcept nogil:
    cdef vec[number] x = load(source)
    if number in real:
        if transform == SCALE or transform == SCALE_AND_SQUARE:
            x = x * parameter
        if transform == SUBTRACT_AND_SQUARE:
            x = x - parameter
        if transform == SQUARE or transform == SCALE_AND_SQUARE or transform == SUBTRACT_AND_SQUARE:
            return x * x
        if transform == ABSOLUTE_VALUE:
            return magnitude(x)
        if transform == NAN_TO_ZERO:
            return select(x == x, x, 0)
        if transform == ONE_TO_ZERO:
            return select(x == 1, 0, x)
        if transform == IS_NOT_NAN:
            return select(x == x, 1, 0)
    return x


cdef inline vec[number] combine(vec[number] a, vec[number] b, int combiner) noexcept nogil:
    if combiner == SUM:
        return a + b
    if combiner == PROD:
        return a * b
    if combiner == ORDERED_MAX or combiner == ORDERED_MIN:
        return vector_max(a, b) if combiner == ORDERED_MAX else vector_min(a, b)
    if combiner == MAX:
        return select(a == a, vector_max(a, b), a)
    if combiner == MIN:
        return select(a == a, vector_min(a, b), a)
    return select(a == a, vector_max(b, a) if combiner == NANMAX else vector_min(b, a), b)


cdef inline vec[number] get_identity(const number* like, int combiner) noexcept nogil:
    cdef number value = combiner == PROD
    if combiner == SUM or combiner == PROD:
        return splat(value)
    if number in real:
        value = -INFINITY if combiner == MAX else INFINITY if combiner == MIN else NAN
    else:
        value = lowest_value(value) if combiner == MAX else max_value(value)
    return splat(value)


cdef inline vec[number] canonicalize_result(vec[number] x, int combiner) noexcept nogil:
    """Turn a sum of -0.0 into +0.0, and a NaN sum or product into the default NaN.

    The compiler's operand order would otherwise decide which input NaN propagates.
    """
    if number in real:
        if combiner == SUM or combiner == PROD:
            return select(x == x, x + 0 if combiner == SUM else x, NAN)
    return x


cdef inline vec[number] combine_tree(
    const number* first, Py_ssize_t stride, int combiner, int transform, vec[number] parameter
) noexcept nogil:
    """Combine eight vectors that are `stride` bytes apart, as a balanced tree."""
    cdef vec[number] pairs[4]
    cdef vec[number] a, b
    cdef int i
    for i in range(4):
        a = load_transformed(<number*>(<char*>first + 2 * i * stride), transform, parameter)
        b = load_transformed(<number*>(<char*>first + (2 * i + 1) * stride), transform, parameter)
        pairs[i] = combine(a, b, combiner)
    return combine(
        combine(pairs[0], pairs[1], combiner), combine(pairs[2], pairs[3], combiner), combiner
    )


cdef inline vec[number] combine_eight(
    const number* first, Py_ssize_t stride, int combiner, int transform, vec[number] parameter
) noexcept nogil:
    """`combine_tree`. A sum that is not NaN shows that MAX and MIN need no handling of NaN."""
    cdef vec[number] total
    if number in real:
        if combiner == MAX or combiner == MIN:
            total = combine_tree(first, stride, SUM, transform, parameter)
            if not any_lane(total != total):
                combiner = ORDERED_MAX if combiner == MAX else ORDERED_MIN
                return combine_tree(first, stride, combiner, transform, parameter)
    return combine_tree(first, stride, combiner, transform, parameter)


cdef inline void combine_adjacent_pairs(
    number* elements, Py_ssize_t count, int combiner
) noexcept nogil:
    """Combine elements[2 * i] and elements[2 * i + 1] into elements[i], for each i < count."""
    cdef Py_ssize_t i = 0, lane_count = get_lane_count(elements)
    cdef vec[number] a, b
    while i < count:
        a, b = load(elements + 2 * i), load(elements + 2 * i + lane_count)
        if number is not longdouble:
            a, b = even_lanes(a, b), odd_lanes(a, b)
        store(elements + i, combine(a, b, combiner))
        i += lane_count


cdef inline vec[number] load_tail(
    const number* line, Py_ssize_t offset, Py_ssize_t length, int combiner, int transform,
    vec[number] parameter,
) noexcept nogil:
    """Load and transform the vector at `offset`. Elements from `length` on become the identity."""
    return select(
        lane_indices(line) < splat(<number>max(length - offset, 0)),
        load_transformed(line + offset, transform, parameter), get_identity(line, combiner),
    )


cdef inline void reduce_to_line(
    number* line, const number* row, Py_ssize_t length, int combiner, int transform,
    vec[number] parameter,
) noexcept nogil:
    """Combine all lines of a row of `length` elements, lane by lane, into `line`."""
    cdef Py_ssize_t line_length = LINE_BYTES // sizeof(number), lane_count = get_lane_count(row)
    cdef Py_ssize_t vector_count = line_length // lane_count, tail_length = length % line_length, k
    cdef const number* end = row + length - tail_length
    cdef const number* stop
    cdef vec[number] totals[MAX_LINE_VECTOR_COUNT]
    cdef vec[number] partials[MAX_LINE_VECTOR_COUNT]
    cdef vec[number] values, identity_vector = get_identity(row, combiner)
    for k in range(vector_count):
        totals[k] = identity_vector
    # The loops over k are innermost, so that memory is read sequentially and only once.
    while end - row >= 8 * line_length:
        stop = row + min(end - row, 8 * MAX_SEQUENTIAL_COUNT * line_length)
        for k in range(vector_count):
            partials[k] = identity_vector
        while stop - row >= 8 * line_length:
            for k in range(vector_count):
                values = combine_eight(
                    row + k * lane_count, LINE_BYTES, combiner, transform, parameter
                )
                partials[k] = combine(partials[k], values, combiner)
            row += 8 * line_length
        for k in range(vector_count):
            totals[k] = combine(totals[k], partials[k], combiner)
    if row < end:
        for k in range(vector_count):
            partials[k] = identity_vector
        while row < end:
            for k in range(vector_count):
                values = load_transformed(row + k * lane_count, transform, parameter)
                partials[k] = combine(partials[k], values, combiner)
            row += line_length
        for k in range(vector_count):
            totals[k] = combine(totals[k], partials[k], combiner)
    for k in range(vector_count):
        if tail_length:
            values = load_tail(row, k * lane_count, tail_length, combiner, transform, parameter)
            totals[k] = combine(totals[k], values, combiner)
        store(line + k * lane_count, totals[k])


cdef inline vec[number] get_row_parameter(
    const number* parameters, Py_ssize_t row, int transform
) noexcept nogil:
    return splat(<number>(parameters[row] if transform >= SCALE else 0))


cdef inline void reduce_rows(
    number* results, const ReductionBlock* block, int combiner, int transform
) noexcept nogil:
    """Reduce each row of `block` to one element of `results`.

    Each row is first reduced to one line in `totals`. The lanes of a whole batch of rows are then
    combined pairwise, so that short rows still fill the vectors.
    """
    cdef char buffer[BATCH_BYTES + 3 * LINE_BYTES]
    cdef number* totals = <number*>(<char*>buffer + (-<size_t>buffer & (LINE_BYTES - 1)))
    cdef Py_ssize_t line_length = LINE_BYTES // sizeof(number), lane_count = get_lane_count(results)
    cdef Py_ssize_t pitch = block.pitch, length = block.column_count
    cdef Py_ssize_t first_row = 0, batch_row_count, lane, i, active_lanes
    cdef Py_ssize_t lanes_per_row = line_length, rows_per_batch = BATCH_BYTES // LINE_BYTES
    cdef const number* parameters = <number*>block.parameters
    cdef const char* rows
    cdef vec[number] values
    # Lanes beyond a short row hold only the identity.
    while lanes_per_row >= 2 * length:
        lanes_per_row, rows_per_batch = lanes_per_row >> 1, 2 * rows_per_batch
    while first_row < block.row_count:
        batch_row_count, lane = min(block.row_count - first_row, rows_per_batch), 0
        rows = block.data + first_row * pitch
        if length >= line_length:
            for i in range(batch_row_count):
                reduce_to_line(
                    totals + i * line_length, <number*>(rows + i * pitch), length, combiner,
                    transform, get_row_parameter(parameters, first_row + i, transform),
                )
        else:
            while lane < lanes_per_row:
                for i in range(batch_row_count):
                    values = load_tail(
                        <number*>(rows + i * pitch), lane, length, combiner, transform,
                        get_row_parameter(parameters, first_row + i, transform),
                    )
                    store(totals + i * lanes_per_row + lane, values)
                lane += lane_count
        store(totals + batch_row_count * lanes_per_row, get_identity(results, combiner))
        active_lanes = lanes_per_row
        while active_lanes > 1:
            active_lanes >>= 1
            combine_adjacent_pairs(totals, batch_row_count * active_lanes, combiner)
        i = 0
        while i < batch_row_count:
            store(results + first_row + i, canonicalize_result(load(totals + i), combiner))
            i += lane_count
        first_row += batch_row_count


cdef inline void reduce_columns(
    number* results, const ReductionBlock* block, int combiner, int transform
) noexcept nogil:
    """Reduce each column of `block` to one element of `results`."""
    cdef const number* first = <number*>block.data
    cdef Py_ssize_t i = 0, row, row_count = block.row_count, pitch = block.pitch
    cdef Py_ssize_t column_count = block.column_count
    cdef vec[number] total, values, parameter = splat(<number>0)
    while i < column_count:
        if transform >= SCALE:
            parameter = load(<number*>block.parameters + i)
        total = get_identity(results, combiner)
        if row_count == FAN_IN:
            values = combine_eight(first + i, pitch, combiner, transform, parameter)
            total = combine(total, values, combiner)
        else:
            for row in range(row_count):
                values = load_transformed(
                    <number*>(<char*>(first + i) + row * pitch), transform, parameter
                )
                total = combine(total, values, combiner)
        store(results + i, canonicalize_result(total, combiner))
        i += get_lane_count(results)


cdef inline bint contains_target(const number* elements, vec[number] target) noexcept nogil:
    """Whether any lane of the four vectors at `elements` equals `target`."""
    cdef mask[number] matches = load(elements) == target
    cdef int k
    for k in range(1, 4):
        matches = matches | (load(elements + k * get_lane_count(elements)) == target)
    return any_lane(matches)


cdef inline void find_in_rows(
    int64_t* results, const ReductionBlock* block, const number* targets
) noexcept nogil:
    """For each row, store the index of the first element that equals its target, or INT64_MAX.

    A NaN target equals any NaN.
    """
    cdef Py_ssize_t row, i, lane_count = get_lane_count(targets), column_count = block.column_count
    cdef const number* elements
    cdef number target
    for row in range(block.row_count):
        elements, target, i = <number*>(block.data + row * block.pitch), targets[row], 0
        if target == target:
            while i + 4 * lane_count < column_count:
                if contains_target(elements + i, splat(target)):
                    break
                i += 4 * lane_count
            while i < column_count and not any_lane(load(elements + i) == splat(target)):
                i += lane_count
            if i < column_count:
                i += find_first_lane(load(elements + i) == splat(target))
        else:
            while i < column_count and elements[i] == elements[i]:
                i += 1
        results[row] = block.start_index + i if i < column_count else INT64_MAX


cdef inline vec[number] find_first_rows(
    const number* first, Py_ssize_t pitch, Py_ssize_t row_count, vec[number] targets
) noexcept nogil:
    """For each lane, return the index of the first row that equals its target, or `row_count`."""
    cdef vec[number] indices = splat(<number>row_count), row_index = indices, values
    cdef mask[number] matches, is_nan_target = targets != targets
    cdef bint has_nan_target = any_lane(is_nan_target)
    cdef Py_ssize_t row
    for row in reversed(range(row_count)):
        values, row_index = load(<number*>(<char*>first + row * pitch)), row_index - 1
        matches = values == targets
        if has_nan_target:
            matches = matches | (is_nan_target & (values != values))
        indices = select(matches, row_index, indices)
    return indices


cdef inline void find_in_columns(
    int64_t* results, const ReductionBlock* block, const number* targets
) noexcept nogil:
    """`find_in_rows` for the columns of `block`."""
    cdef Py_ssize_t column_count = block.column_count, lane_count = get_lane_count(targets)
    cdef Py_ssize_t pitch = block.pitch, first_row = block.row_count, row_count, column, lane
    cdef int64_t start_index, index
    cdef const number* rows
    cdef number row_indices[LINE_BYTES]
    cdef vec[number] indices
    for column in range(column_count):
        results[column] = INT64_MAX
    while first_row:  # backward, so that an earlier match overwrites a later one
        row_count = min(first_row, <Py_ssize_t>MAX_SEARCH_ROW_COUNT)
        first_row, column = first_row - row_count, 0
        rows, start_index = <number*>(block.data + first_row * pitch), block.start_index + first_row
        while column < column_count:
            indices = find_first_rows(rows + column, pitch, row_count, load(targets + column))
            if any_lane(indices != splat(<number>row_count)):
                store(<number*>row_indices, indices)
                for lane in range(min(lane_count, column_count - column)):
                    index = <int32_t>row_indices[lane]
                    results[column + lane] = (
                        start_index + index if index < row_count else results[column + lane]
                    )
            column += lane_count


cdef inline bint repeat_elements(
    char* block, const char* elements, Py_ssize_t row_count, Py_ssize_t column_count, int itemsize
) noexcept nogil:
    """A `RepeatKernel`. Each input vector gives `column_count` outputs, by one permutation each."""
    cdef uint32_t* target = <uint32_t*>block
    cdef const uint32_t* source
    cdef Py_ssize_t lane_count = get_lane_count(target)
    cdef Py_ssize_t end = row_count * column_count * itemsize // 4, column, i
    cdef int is_8_bytes = itemsize == 8
    cdef vec[uint32_t] positions, indices
    if not has_permute or not (itemsize == 4 or is_8_bytes):
        return False
    for column in range(column_count):
        positions = lane_indices(target) + <double>(column * lane_count)
        # Divide each element's position by column_count, as a fixed-point multiplication.
        indices = (positions >> is_8_bytes) * <double>((1 << 20) // column_count + 1) >> 20
        indices = (indices << is_8_bytes) + (positions & is_8_bytes)
        source, i = <uint32_t*>elements, column * lane_count
        while i < end:
            store(target + i, permute(load(source), indices))
            source, i = source + lane_count, i + column_count * lane_count
    return True


cdef inline void count_in_rows(char* results, const ReductionBlock* block) noexcept nogil:
    """Store the number of nonzero bytes in each row, as int64."""
    cdef Py_ssize_t row, i
    cdef uint16_t count
    for row in range(block.row_count):
        count = 0
        for i in range(block.column_count):
            count += block.data[row * block.pitch + i] != 0
        (<int64_t*>results)[row] = count


cdef inline void count_in_columns(char* results, const ReductionBlock* block) noexcept nogil:
    """Store the number of nonzero bytes in each column, as int64."""
    cdef uint8_t counts[LINE_BYTES]
    cdef Py_ssize_t first_column = 0, row, i, lane_count = get_lane_count(<uint8_t*>counts)
    cdef Py_ssize_t column_count = block.column_count
    cdef vec[uint8_t] total
    while first_column < column_count:
        total = splat(<uint8_t>0)
        for row in range(block.row_count):
            total = total + vector_min(
                load(<uint8_t*>block.data + row * block.pitch + first_column), 1
            )
        store(<uint8_t*>counts, total)
        for i in range(min(lane_count, column_count - first_column)):
            (<int64_t*>results)[first_column + i] = counts[i]
        first_column += lane_count
