"""The loops of scatters and of `bincount`. `scatters.py` validates and converts their arguments.

Every loop reads each index once and skips it if it is out of range, so an index that another thread
changes cannot cause an access outside the target.
"""
cimport numpy as cnp

from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.threads cimport Task, choose_thread_count, run_task
from cwise._kernels.combiners cimport *
from cwise._kernels.loops.abi cimport prefetch

import numpy as np

cnp.import_array()

ctypedef fused bin_index:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    MIN_PARALLEL_ROW_BYTES = 128  # every thread reads all indices, which must be the lesser cost
    PREFETCH_DISTANCE = 8  # indices
    # Consecutive indices are counted in separate histograms, so that equal ones do not wait for
    # each other's store. That pays while those histograms fit in the L1 cache.
    INTERLEAVED_COUNT = 4
    MAX_INTERLEAVED_BIN_COUNT = 1024
    MIN_INDICES_PER_PRIVATE_BIN = 4
    HISTOGRAM_PADDING = 8  # bins; a cache line, which prevents false sharing

cdef double NS_PER_INDEX = 0.5, NS_PER_ROW_BYTE = 0.04

cdef extern from * nogil:
    bint is_likely "likely"(bint condition)  # Cython's macro

# Strides are in bytes, and the elements of a row are contiguous.
cdef struct ScatterJob:
    void* kernel  # a ScatterKernel
    char* target
    Py_ssize_t row_count, row_stride, row_length
    const int64_t* indices
    Py_ssize_t index_count
    const char* values
    Py_ssize_t value_stride
    Py_ssize_t rows_per_unit

ctypedef void (*ScatterKernel)(
    const void* tag, const void* values, const ScatterJob* job, size_t first_row, size_t row_count
) noexcept nogil

cdef struct CountJob:
    const char* indices
    int64_t* histograms
    size_t bin_count
    Py_ssize_t thread_stride, interleave_stride  # in bins; 0 if the histogram is shared


cdef inline size_t read_row_index(const int64_t* index, Py_ssize_t row_count) noexcept nogil:
    cdef int64_t row = (<const volatile int64_t*>index)[0]
    return row + (row_count & row >> 63)


cdef inline void update_element(
    const combiner* tag, number* target, size_t length, const int64_t* address, number value
) noexcept nogil:
    cdef size_t index = (<const volatile int64_t*>address)[0]
    if is_likely(index < length):
        target[index] = combine(tag, target[index], value)
    elif index + length < length:  # it is negative
        target[index + length] = combine(tag, target[index + length], value)


cdef void scatter_rows(
    const combiner* tag, const number* values, const ScatterJob* shared_job, size_t first_row,
    size_t row_count,
) noexcept nogil:
    """Apply, in order, the updates of `row_count` rows of the target, from `first_row`."""
    cdef ScatterJob job = shared_job[0]  # a copy cannot alias the target
    cdef char* first = job.target + first_row * job.row_stride
    cdef number* target
    cdef size_t row
    cdef Py_ssize_t start = 0, i
    if job.row_length == 1:
        target = <number*>job.target
        while job.row_stride == sizeof(number) and start + 2 <= job.index_count:
            update_element(tag, target, job.row_count, job.indices + start, values[0])
            update_element(
                tag, target, job.row_count, job.indices + start + 1,
                (<number*>(<char*>values + job.value_stride))[0],
            )
            values = <number*>(<char*>values + 2 * job.value_stride)
            start += 2
        for i in range(start, job.index_count):
            row = read_row_index(job.indices + i, job.row_count)
            if row < <size_t>job.row_count:
                target = <number*>(job.target + row * job.row_stride)
                target[0] = combine(tag, target[0], values[0])
            values = <number*>(<char*>values + job.value_stride)
        return
    for i in range(job.index_count):
        if i + PREFETCH_DISTANCE < job.index_count:
            row = read_row_index(job.indices + i + PREFETCH_DISTANCE, job.row_count) - first_row
            prefetch(first + (row if row < row_count else 0) * job.row_stride)
        row = read_row_index(job.indices + i, job.row_count) - first_row
        if row < row_count:
            target = <number*>(first + row * job.row_stride)
            combine_rows(
                tag, target, target, <number*>(<char*>values + i * job.value_stride), job.row_length
            )


cdef void run_scatter_task(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    cdef const ScatterJob* job = <ScatterJob*>context
    cdef Py_ssize_t first_row = min(start * job.rows_per_unit, job.row_count)
    cdef Py_ssize_t row_count = min(stop * job.rows_per_unit, job.row_count) - first_row
    cdef uint64_t saved_mode = enter_ieee_mode()
    (<ScatterKernel>job.kernel)(NULL, job.values, job, first_row, row_count)
    leave_ieee_mode(saved_mode)


def run_scatter(str name, cnp.ndarray target, cnp.ndarray indices, cnp.ndarray values):
    """Combine each row of `values` into the row of `target` that its index selects.

    `target` and `values` are aligned matrices with contiguous rows, and `indices` is a contiguous
    int64 vector. Threads own disjoint rows of `target`, which preserves the order of the updates.
    """
    cdef int64_t start_ns = read_profile_clock()
    cdef ScatterJob job = ScatterJob(
        kernel=<void*><size_t>SCATTER_KERNELS[name, target.dtype],
        target=cnp.PyArray_BYTES(target), row_count=target.shape[0], row_stride=target.strides[0],
        row_length=target.shape[1], indices=<int64_t*>cnp.PyArray_BYTES(indices),
        index_count=indices.shape[0], values=cnp.PyArray_BYTES(values),
        value_stride=values.strides[0] if values.shape[0] > 1 else 0, rows_per_unit=0,
    )
    cdef Py_ssize_t row_bytes = job.row_length * cnp.PyArray_ITEMSIZE(target)
    cdef double estimate_ns = job.index_count * (NS_PER_INDEX + NS_PER_ROW_BYTE * row_bytes)
    cdef int thread_count = 1
    if row_bytes >= MIN_PARALLEL_ROW_BYTES:
        thread_count = choose_thread_count(estimate_ns)
    job.rows_per_unit = (job.row_count - 1) // thread_count + 1
    run_task(run_scatter_task, &job, thread_count, thread_count, estimate_ns)
    report_pass("scatter", job.index_count * job.row_length, thread_count, start_ns, start_ns)


cdef inline void count_index(
    int64_t* histogram, const bin_index* address, size_t bin_count
) noexcept nogil:
    cdef size_t index = (<const volatile bin_index*>address)[0]
    if is_likely(index < bin_count):
        histogram[index] += 1


cdef void run_count_task(
    const bin_index** context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    """`context` is a CountJob. Its declared type is that of the first field."""
    cdef CountJob job = (<CountJob*>context)[0]
    cdef const bin_index* indices = context[0]
    cdef int64_t* histogram = job.histograms + thread_index * job.thread_stride
    cdef Py_ssize_t i
    while start + INTERLEAVED_COUNT <= stop:
        count_index(histogram, indices + start, job.bin_count)
        count_index(histogram + job.interleave_stride, indices + start + 1, job.bin_count)
        count_index(histogram + 2 * job.interleave_stride, indices + start + 2, job.bin_count)
        count_index(histogram + 3 * job.interleave_stride, indices + start + 3, job.bin_count)
        start += INTERLEAVED_COUNT
    for i in range(start, stop):
        count_index(histogram, indices + i, job.bin_count)


cdef Task get_count_task(int itemsize) noexcept:
    if itemsize == 1:
        return <Task>run_count_task[uint8_t]
    if itemsize == 2:
        return <Task>run_count_task[uint16_t]
    return <Task>run_count_task[uint32_t] if itemsize == 4 else <Task>run_count_task[uint64_t]


def count_indices(cnp.ndarray totals, cnp.ndarray indices):
    """Add the number of occurrences of each index to `totals`. Both are contiguous vectors."""
    cdef int64_t start_ns = read_profile_clock()
    cdef Py_ssize_t bin_count = totals.shape[0], index_count = indices.shape[0], k
    cdef Py_ssize_t pitch = bin_count + HISTOGRAM_PADDING
    cdef Py_ssize_t max_histogram_count = index_count // (MIN_INDICES_PER_PRIVATE_BIN * pitch)
    cdef double estimate_ns = NS_PER_INDEX * index_count
    cdef int thread_count = 1, histograms_per_thread = 1
    if max_histogram_count > 1:
        thread_count = min(<Py_ssize_t>choose_thread_count(estimate_ns), max_histogram_count)
    if bin_count <= MAX_INTERLEAVED_BIN_COUNT:
        if max_histogram_count >= thread_count * INTERLEAVED_COUNT:
            histograms_per_thread = INTERLEAVED_COUNT
    cdef Py_ssize_t histogram_count = thread_count * histograms_per_thread
    cdef cnp.ndarray histograms = (
        totals if histogram_count == 1 else np.zeros(histogram_count * pitch, np.int64)
    )
    cdef CountJob job = CountJob(
        indices=cnp.PyArray_BYTES(indices), histograms=<int64_t*>cnp.PyArray_BYTES(histograms),
        bin_count=bin_count, thread_stride=histograms_per_thread * pitch,
        interleave_stride=pitch if histograms_per_thread > 1 else 0,
    )
    run_task(
        get_count_task(cnp.PyArray_ITEMSIZE(indices)), &job, index_count, thread_count, estimate_ns
    )
    cdef int64_t* sums = <int64_t*>cnp.PyArray_BYTES(totals)
    for k in range(histogram_count if histogram_count > 1 else 0):
        combine_rows(<Add*>NULL, sums, sums, job.histograms + k * pitch, bin_count)
    report_pass("bincount", index_count, thread_count, start_ns, start_ns)


SCATTER_KERNELS = {}  # the address of each ScatterKernel, by combiner name and dtype


cdef int register_kernels(str dtype_name, number* like) except -1:
    dtype = np.dtype(dtype_name)
    SCATTER_KERNELS["maximum", dtype] = <size_t>scatter_rows[Maximum, number]
    SCATTER_KERNELS["minimum", dtype] = <size_t>scatter_rows[Minimum, number]
    if number is uint8_t or number is uint16_t or number is uint32_t or number is uint64_t:
        SCATTER_KERNELS["replace", dtype] = <size_t>scatter_rows[Replace, number]
    if number is int8_t or number is int16_t or number is int32_t or number is int64_t:
        SCATTER_KERNELS["add", dtype] = SCATTER_KERNELS["add", np.dtype("u" + dtype_name)]
    else:
        SCATTER_KERNELS["add", dtype] = <size_t>scatter_rows[Add, number]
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
