# Finds the operands that are columns of one array, such as `a[:, 0]` and `a[:, 1]`. One
# transposition then copies all of them between the array and their block buffers.
from libc.stdint cimport uint64_t

from cwise._cpu.runtime.elementwise_loop cimport BUFFERED, INTERLEAVED, Access, ExecutionPlan
from cwise._kernels.loops.shuffle_abi cimport MAX_PACKED_WIDTH, SEGMENT_BYTES
from cwise._kernels.simd.bit_scan cimport count_trailing_zeros

cdef enum:
    MAX_COLUMN_COUNT = 63  # of the array, so that a uint64 holds a bit for each and a zero bit
    MIN_COLUMN_LENGTH = 32
    MAX_READ_COLUMNS_PER_INPUT = 4  # separate gathers are faster for a sparser selection


cdef inline bint is_ungrouped_column(const Access* access) noexcept:
    return (
        access.mode == BUFFERED
        and not access.is_byteswapped
        and access.itemsize < SEGMENT_BYTES
        and access.itemsize < access.axes[0].stride <= MAX_COLUMN_COUNT * access.itemsize
        and access.axes[0].stride % access.itemsize == 0
        and access.axes[0].length >= MIN_COLUMN_LENGTH
    )


cdef inline int find_column_index(const Access* access, const Access* leader) noexcept:
    """Return the column of `access` in an array whose column 0 is `leader`, or -1."""
    cdef Py_ssize_t offset = access.data - leader.data
    cdef int k
    if not (
        is_ungrouped_column(access)
        and 0 <= offset < leader.axes[0].stride
        and access.itemsize == leader.itemsize
        and access.axis_count == leader.axis_count
        and offset % leader.itemsize == 0
    ):
        return -1
    for k in range(leader.axis_count):
        if (
            access.axes[k].length != leader.axes[k].length
            or access.axes[k].stride != leader.axes[k].stride
        ):
            return -1
    return offset // leader.itemsize


cdef inline bint try_grouping_columns(
    Access* accesses, int count, Access* leader, bint is_input
) noexcept:
    """Group `leader` with the columns that follow it and return True, if that is faster."""
    cdef int array_width = leader.axes[0].stride // leader.itemsize, used_count = 0, index, i
    cdef int segment_length = SEGMENT_BYTES // leader.itemsize, column_count = 0, buffer_count
    cdef uint64_t used_columns = 0
    for i in range(count):
        index = find_column_index(&accesses[i], leader)
        if index >= 0 and not used_columns >> index & 1:
            used_columns |= 1ULL << index
            used_count, column_count = used_count + 1, max(column_count, index + 1)
    if is_input:  # read unused columns too, to reach a shape that the kernel vectorizes
        buffer_count = max(column_count, min(array_width, segment_length))
        if (
            MAX_PACKED_WIDTH < array_width < segment_length
            or buffer_count > MAX_READ_COLUMNS_PER_INPUT * used_count
        ):
            return False
    else:  # stop at the first column that is not an output
        used_count = column_count = buffer_count = count_trailing_zeros(~used_columns)
    if used_count < 2:
        return False
    for i in range(count):
        index = find_column_index(&accesses[i], leader)
        if 0 <= index < column_count:
            accesses[i].mode, accesses[i].leader = INTERLEAVED, leader
    leader.column_count, leader.buffer_count = column_count, buffer_count
    return True


cdef inline bint group_columns(Access* accesses, int count, bint is_input) noexcept:
    """Try each of `accesses` as a leader, by ascending address. Return whether a group forms."""
    cdef const char* previous_data = NULL
    cdef bint has_groups = False
    cdef Access* leader
    cdef int i
    while True:
        leader = NULL
        for i in range(count):
            if is_ungrouped_column(&accesses[i]) and accesses[i].data > previous_data:
                if not leader or accesses[i].data < leader.data:
                    leader = &accesses[i]
        if not leader:
            return has_groups
        has_groups |= try_grouping_columns(accesses, count, leader, is_input)
        previous_data = leader.data


cdef inline bint try_interleaving(ExecutionPlan* plan) noexcept:
    """Give the columns of one array the mode INTERLEAVED. Return whether there are any."""
    cdef int output_count = plan.operand_count - plan.input_count
    cdef bint has_groups = group_columns(plan.operands, plan.input_count, True)
    if plan.mask_slot < 0:
        has_groups |= group_columns(plan.operands + plan.input_count, output_count, False)
    return has_groups
