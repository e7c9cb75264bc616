"""A parallel `take` that copies whole rows, which are the blocks after the indexed axis."""
from libc.stdint cimport int64_t
from libc.string cimport memcpy

cimport numpy as cnp

from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.allocator cimport allocate_like
from cwise._cpu.runtime.threads cimport choose_thread_count, run_task
from cwise._ir.layout cimport MAX_AXES
from cwise._kernels.loops.abi cimport prefetch
from cwise._ops.operand cimport Operand, bind_array

import numpy as np

from cwise._cpu.index_range import are_indices_in_range
from cwise._cpu.indexing_support import convert_to_dense, is_index_array

cnp.import_array()

cdef enum:
    PREFETCH_DISTANCE = 8  # indices

cdef double NS_PER_INDEX = 0.5, NS_PER_BYTE = 0.03
cdef object INT64 = np.dtype(np.int64)

# The source is (plane, row, byte), and the target is (plane, index, byte).
cdef struct GatherJob:
    const char* source
    char* target
    const int64_t* indices
    Py_ssize_t row_count, index_count, row_bytes


cdef inline const char* find_row(
    const GatherJob* job, const char* plane, const int64_t* index
) noexcept nogil:
    """The row is clamped, because another thread may have changed the index since its check."""
    cdef int64_t signed_row = (<const volatile int64_t*>index)[0]
    cdef size_t row = signed_row + (job.row_count & signed_row >> 63)
    return plane + min(row, <size_t>job.row_count - 1) * job.row_bytes


cdef inline void copy_short_rows(
    GatherJob job, const char* plane, Py_ssize_t count, Py_ssize_t chunk_bytes
) noexcept nogil:
    """Copy each row as two chunks, which may overlap. `chunk_bytes` is a compile-time constant."""
    cdef Py_ssize_t last_offset = job.row_bytes - chunk_bytes, i
    cdef const char* row
    for i in range(count):
        row = find_row(&job, plane, job.indices + i)
        memcpy(job.target, row, chunk_bytes)
        if last_offset:
            memcpy(job.target + last_offset, row + last_offset, chunk_bytes)
        job.target += job.row_bytes


cdef inline void copy_rows(GatherJob job, const char* plane, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    if job.row_bytes < 2:
        copy_short_rows(job, plane, count, 1)
    elif job.row_bytes < 4:
        copy_short_rows(job, plane, count, 2)
    elif job.row_bytes < 8:
        copy_short_rows(job, plane, count, 4)
    elif job.row_bytes < 16:
        copy_short_rows(job, plane, count, 8)
    elif job.row_bytes < 32:
        copy_short_rows(job, plane, count, 16)
    elif job.row_bytes <= 64:
        copy_short_rows(job, plane, count, 32)
    else:
        for i in range(count):
            prefetch(find_row(&job, plane, job.indices + min(i + PREFETCH_DISTANCE, count - 1)))
            memcpy(job.target, find_row(&job, plane, job.indices + i), job.row_bytes)
            job.target += job.row_bytes


cdef void run_gather_task(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    """A work unit is one row of the target."""
    cdef const GatherJob* job = <GatherJob*>context
    cdef GatherJob part = job[0]
    cdef Py_ssize_t plane = start // job.index_count, first = start % job.index_count, count
    while start < stop:
        count = min(job.index_count - first, stop - start)
        part.target = job.target + start * job.row_bytes
        part.indices = job.indices + first
        copy_rows(part, job.source + plane * job.row_count * job.row_bytes, count)
        start, plane, first = start + count, plane + 1, 0


def take_rows(array, indices, int axis=0, out=None):
    """Return `array.take(indices, axis, out)`, or None if NumPy must run the call.

    `array` must be C-contiguous. So must `out`, which must not overlap the inputs. An index that is
    out of range gives None, with nothing written.
    """
    cdef Operand source, result_operand
    cdef cnp.npy_intp lengths[MAX_AXES]
    cdef Py_ssize_t i
    if not (type(array) is cnp.ndarray and bind_array(array, &source) and is_index_array(indices)):
        return None
    if not (source.is_contiguous and array.size and 0 <= axis < source.ndim):
        return None
    shape = array.shape[:axis] + indices.shape + array.shape[axis + 1:]
    if len(shape) > MAX_AXES or out is not None and not (
        type(out) is cnp.ndarray and cnp.PyArray_ISCARRAY(out)
        and (out.shape, out.dtype) == (shape, array.dtype)
        and not (np.may_share_memory(out, array) or np.may_share_memory(out, indices))
    ):
        return None
    indices = convert_to_dense(indices, INT64).ravel()
    if not are_indices_in_range(indices, source.shape[axis]):
        return None

    cdef int64_t start_ns = read_profile_clock()
    element_count = array.size // source.shape[axis] * indices.size
    if out is None:
        for i, length in enumerate(shape):
            lengths[i] = length
        result_operand.ndim, result_operand.shape = len(shape), <cnp.npy_intp*>lengths
        out = allocate_like(&result_operand, element_count, array.dtype)
    cdef int64_t allocated_ns = read_profile_clock()
    cdef GatherJob job = GatherJob(
        source=source.data, target=cnp.PyArray_BYTES(out),
        indices=<int64_t*>cnp.PyArray_BYTES(indices), row_count=source.shape[axis],
        index_count=indices.size, row_bytes=source.itemsize,
    )
    for i in range(axis + 1, source.ndim):
        job.row_bytes *= source.shape[i]
    cdef Py_ssize_t unit_count = out.nbytes // job.row_bytes
    cdef double estimate_ns = unit_count * (NS_PER_INDEX + NS_PER_BYTE * job.row_bytes)
    cdef int thread_count = choose_thread_count(estimate_ns)
    run_task(run_gather_task, &job, unit_count, thread_count, estimate_ns)
    report_pass("take", element_count, thread_count, start_ns, allocated_ns)
    return out
