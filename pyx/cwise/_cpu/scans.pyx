"""`ufunc.accumulate` for add, multiply, maximum and minimum, in NumPy's order of operations.

A dense array is viewed as (plane, position, column), and is scanned along the middle axis.
"""
from libc.string cimport memmove
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.allocator cimport allocate_result
from cwise._cpu.runtime.threads cimport choose_thread_count, run_task
from cwise._ir.layout cimport (
    MAX_AXES, IterationSpace, broadcast_operands, compute_dense_strides, may_overlap, order_axes,
)
from cwise._kernels.combiners cimport *
from cwise._ops.operand cimport Operand, bind_array, get_type_index, has_nonstandard_dtype

import numpy as np

from cwise._cpu.indexing_support import ASTYPE, matches_numpy_combiner
from cwise._cpu.single_op import apply_op

cnp.import_array()

cdef enum:
    LANE_COUNT = 4  # independent scans that run at once, to hide the combiner's latency
    MIN_STRIP_WIDTH = 64  # columns; a strip is the part of a plane that one work unit scans
    MAX_STRIP_BYTES = 1 << 14  # the previous row of a strip stays in the L1 cache
    SEGMENT_LENGTH = 1 << 13  # elements in a work unit of a parallel integer scan

cdef double NS_PER_ELEMENT = 0.3

cdef enum ScanMode:
    ROWS  # there is one column; a work unit is LANE_COUNT planes
    NARROW_PLANES  # there are at most LANE_COUNT columns; a work unit is a plane
    STRIPS
    REDUCE_SEGMENTS  # the first phase of a parallel scan of one row
    SCAN_SEGMENTS

cdef struct ScanJob:
    ScanMode mode
    const char* source
    char* target
    Py_ssize_t plane_count, length, column_count
    Py_ssize_t strip_width, strips_per_plane
    void* carries
    void* kernel  # a ScanKernel

ctypedef void (*ScanKernel)(
    const void* tag, void* carries, const ScanJob* job, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil


cdef void scan_lanes(
    const combiner* tag, number* target, const number* source, Py_ssize_t length,
    Py_ssize_t stride, Py_ssize_t lane_count, Py_ssize_t lane_stride,
) noexcept nogil:
    """Run 2 to LANE_COUNT scans at once. Strides are in elements."""
    # A surplus lane repeats the last one. All loads of a position precede its stores.
    cdef Py_ssize_t second = lane_stride, third = min(2, lane_count - 1) * lane_stride
    cdef Py_ssize_t fourth = (lane_count - 1) * lane_stride
    cdef number a = source[0], b = source[second], c = source[third], d = source[fourth]
    while True:
        target[0], target[second], target[third], target[fourth] = a, b, c, d
        length -= 1
        if not length:
            return
        source += stride
        target += stride
        a, b = combine(tag, a, source[0]), combine(tag, b, source[second])
        c, d = combine(tag, c, source[third]), combine(tag, d, source[fourth])


cdef void scan_row(
    const combiner* tag, number* target, const number* source, Py_ssize_t length,
    const number* carry,
) noexcept nogil:
    """Scan contiguous elements. `carry` is the total of the preceding elements, or NULL."""
    cdef number total = combine(tag, carry[0], source[0]) if carry else source[0]
    cdef Py_ssize_t i = 1
    target[0] = total
    while i + 1 < length:
        target[i] = total = combine(tag, total, source[i])
        target[i + 1] = total = combine(tag, total, source[i + 1])
        i += 2
    if i < length:
        target[i] = combine(tag, total, source[i])


cdef number reduce_segment(const combiner* tag, const number* source) noexcept nogil:
    cdef number a = source[0], b = source[1], c = source[2], d = source[3]
    cdef Py_ssize_t i
    for i in range(4, SEGMENT_LENGTH, 4):
        a, b = combine(tag, a, source[i]), combine(tag, b, source[i + 1])
        c, d = combine(tag, c, source[i + 2]), combine(tag, d, source[i + 3])
    return combine(tag, combine(tag, a, b), combine(tag, c, d))


cdef void scan_units(
    const combiner* tag, number* carries, const ScanJob* job, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """`carries` has each segment's own total, and then the total of all segments through it."""
    cdef const number* source = <number*>job.source
    cdef number* target = <number*>job.target
    cdef Py_ssize_t length = job.length, column_count = job.column_count
    cdef Py_ssize_t unit, offset, count, column, _position
    for unit in range(start, stop):
        if job.mode == ROWS:
            offset = unit * LANE_COUNT * length
            count = min(job.plane_count - unit * LANE_COUNT, <Py_ssize_t>LANE_COUNT)
            if count == 1:
                scan_row(tag, target + offset, source + offset, length, <number*>NULL)
            else:
                scan_lanes(tag, target + offset, source + offset, length, 1, count, length)
        elif job.mode == NARROW_PLANES:
            offset = unit * length * column_count
            scan_lanes(tag, target + offset, source + offset, length, column_count, column_count, 1)
        elif job.mode == STRIPS:
            column = unit % job.strips_per_plane * job.strip_width
            offset = unit // job.strips_per_plane * length * column_count + column
            count = min(column_count - column, job.strip_width)
            memmove(target + offset, source + offset, count * sizeof(number))
            for _position in range(1, length):
                offset += column_count
                combine_rows(
                    tag, target + offset, target + offset - column_count, source + offset, count
                )
        elif number is not float and number is not double:
            offset = unit * SEGMENT_LENGTH
            if job.mode == REDUCE_SEGMENTS:
                carries[unit] = reduce_segment(tag, source + offset)
            else:
                count = min(length - offset, <Py_ssize_t>SEGMENT_LENGTH)
                scan_row(
                    tag, target + offset, source + offset, count,
                    carries + unit - 1 if unit else <number*>NULL,
                )


cdef void run_scan_task(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    cdef const ScanJob* job = <ScanJob*>context
    cdef uint64_t saved_mode = enter_ieee_mode()
    (<ScanKernel>job.kernel)(NULL, job.carries, job, start, stop)
    leave_ieee_mode(saved_mode)


cdef int scan_integer_row(ScanJob* job, int thread_count, double estimate_ns) except -1:
    """Scan one row in parallel segments. Integer combiners are associative, so this is exact."""
    cdef Py_ssize_t carry_count = (job.length - 1) // SEGMENT_LENGTH
    cdef vector[uint64_t] carries = vector[uint64_t](carry_count)
    cdef ScanJob carry_job = job[0]
    job.mode, job.carries = REDUCE_SEGMENTS, <void*>carries.data()
    run_task(run_scan_task, job, carry_count, thread_count, estimate_ns)
    carry_job.mode, carry_job.length = ROWS, carry_count
    carry_job.source = carry_job.target = <char*>carries.data()
    run_scan_task(&carry_job, 0, 0, 1, True)
    job.mode = SCAN_SEGMENTS
    return run_task(run_scan_task, job, carry_count + 1, thread_count, estimate_ns)


cdef int run_scan(ScanJob* job, Py_ssize_t itemsize, bint is_integer) except -1:
    """Choose the mode of `job` and run it. Return the thread count."""
    cdef double estimate_ns = NS_PER_ELEMENT * job.plane_count * job.length * job.column_count
    cdef int thread_count = choose_thread_count(estimate_ns)
    cdef Py_ssize_t unit_count = job.plane_count, width
    if job.column_count > LANE_COUNT:
        width = job.column_count // ((thread_count - 1) // job.plane_count + 1)
        width = min(width // MIN_STRIP_WIDTH * MIN_STRIP_WIDTH, MAX_STRIP_BYTES // itemsize)
        job.mode, job.strip_width = STRIPS, max(width, <Py_ssize_t>MIN_STRIP_WIDTH)
        job.strips_per_plane = (job.column_count - 1) // job.strip_width + 1
        unit_count *= job.strips_per_plane
    elif job.column_count > 1:
        job.mode = NARROW_PLANES
    elif is_integer and thread_count > 1 and unit_count == 1 and job.length > 8 * SEGMENT_LENGTH:
        scan_integer_row(job, thread_count, estimate_ns)
        return thread_count
    else:
        job.mode, unit_count = ROWS, (unit_count - 1) // LANE_COUNT + 1
    thread_count = min(<Py_ssize_t>thread_count, unit_count)
    run_task(run_scan_task, job, unit_count, thread_count, estimate_ns)
    return thread_count


cdef dict kernels = {}  # the address of each ScanKernel, by ufunc and type index


cdef int register_kernels(str dtype_name, number* like) except -1:
    cdef int type_index = get_type_index(np.dtype(dtype_name))
    kernels[np.maximum, type_index] = <size_t>scan_units[Maximum, number]
    kernels[np.minimum, type_index] = <size_t>scan_units[Minimum, number]
    if number is int8_t or number is int16_t or number is int32_t or number is int64_t:
        for ufunc in (np.add, np.multiply):  # wraparound makes the sign irrelevant
            unsigned_index = get_type_index(np.dtype("u" + dtype_name))
            kernels[ufunc, type_index] = kernels[ufunc, unsigned_index]
    else:
        kernels[np.add, type_index] = <size_t>scan_units[Add, number]
        kernels[np.multiply, type_index] = <size_t>scan_units[Multiply, number]
    return 0


register_kernels("uint8", <uint8_t*>NULL)
register_kernels("uint16", <uint16_t*>NULL)
register_kernels("uint32", <uint32_t*>NULL)
register_kernels("uint64", <uint64_t*>NULL)
register_kernels("int8", <int8_t*>NULL)
register_kernels("int16", <int16_t*>NULL)
register_kernels("int32", <int32_t*>NULL)
register_kernels("int64", <int64_t*>NULL)
register_kernels("float32", <float*>NULL)
register_kernels("float64", <double*>NULL)


cdef object resolve_scan_dtype(ufunc, cnp.ndarray array, dtype, out):
    """Return the dtype in which NumPy accumulates, or None if it needs an unsupported cast."""
    source_dtype = array.dtype
    if dtype is not None:
        dtype = np.dtype(dtype)
        return dtype if dtype.isnative and np.can_cast(source_dtype, dtype, "same_kind") else None
    is_widened = (ufunc is np.add or ufunc is np.multiply) and source_dtype.kind in "biu"
    if is_widened and (out is None or out.dtype != source_dtype):
        return np.dtype(np.uint64 if source_dtype.kind == "u" else np.int64)
    return cnp.PyArray_DescrFromType(cnp.PyArray_TYPE(array))


cdef bint is_dense(const IterationSpace* space, const Operand* operand) noexcept:
    """Return whether `operand` is aligned and is contiguous in the axis order of `space`."""
    cdef cnp.npy_intp strides[MAX_AXES]
    cdef int axis
    compute_dense_strides(space, operand.itemsize, strides)
    for axis in range(space.ndim):
        if space.shape[axis] > 1 and operand.strides[axis] != strides[axis]:
            return False
    return operand.is_aligned and not operand.is_byteswapped


cdef void set_scan_shape(ScanJob* job, const IterationSpace* space, int axis) noexcept:
    cdef int i = 0
    job.length, job.column_count = space.shape[axis], 1
    while space.order[i] != axis:
        job.column_count *= space.shape[space.order[i]]
        i += 1
    job.plane_count = space.size // (job.length * job.column_count)


def accumulate(ufunc, array, axis=0, dtype=None, out=None):
    """Return `ufunc.accumulate(array, axis, dtype, out)`, or None if NumPy must run the call.

    `out` may be `array`, or overlap it in any way.
    """
    cdef Operand source, target
    cdef IterationSpace space
    cdef ScanJob job
    cdef int64_t start_ns = read_profile_clock()
    if type(array) is not cnp.ndarray or has_nonstandard_dtype(array) or type(axis) is not int:
        return None
    if not (bind_array(array, &source) and array.size and -source.ndim <= axis < source.ndim):
        return None
    if out is not None and not (
        type(out) is cnp.ndarray and out.shape == array.shape and cnp.PyArray_ISWRITEABLE(out)
    ):
        return None
    dtype = resolve_scan_dtype(ufunc, array, dtype, out)
    kernel = None if dtype is None else kernels.get((ufunc, get_type_index(dtype)))
    if kernel is None or not matches_numpy_combiner(ufunc.__name__, dtype):
        return None
    if out is not None and not (out.dtype == dtype and bind_array(out, &target)):
        return None

    broadcast_operands(&space, &source, 1, 1, "accumulate")
    order_axes(&space, &source if out is None else &target, 1)
    result = out
    if out is None or not is_dense(&space, &target):
        result = allocate_result(&space, dtype)
    cdef int64_t allocated_ns = read_profile_clock()
    bind_array(result, &target)
    job.source, job.target = source.data, target.data
    if not (
        source.type_code == target.type_code and is_dense(&space, &source)
        and (source.data == target.data or not may_overlap(&source, &target))
    ):
        apply_op(ASTYPE, array, out=result, dtype=dtype)
        job.source = target.data
    job.kernel, job.carries = <void*><size_t>kernel, <void*>NULL
    set_scan_shape(&job, &space, axis % source.ndim)
    cdef int thread_count = run_scan(&job, target.itemsize, dtype.kind != "f")
    report_pass(f"{ufunc.__name__}.accumulate", space.size, thread_count, start_ns, allocated_ns)
    if out is None or out is result:
        return result
    return apply_op(ASTYPE, result, out=out, dtype=dtype)
