"""`flatnonzero` and `nonzero` of a bool array, in parallel and without a branch per element."""
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.allocator cimport allocate_like
from cwise._cpu.runtime.elementwise_loop cimport copy_kernels
from cwise._cpu.runtime.threads cimport choose_thread_count, run_task
from cwise._kernels.loops.abi cimport StridedRegion
from cwise._ops.operand cimport Operand

import numpy as np

from cwise._cpu.single_op import apply_op
from cwise._ir.operation import OPERATIONS

cnp.import_array()

cdef enum:
    SEGMENT_LENGTH = 1 << 12  # flags in a work unit
    MAX_DENSE_SPACING = 10  # mean flags per true flag; beyond it, a loop over set bits is faster

cdef double NS_PER_FLAG = 0.1, NS_PER_INDEX = 0.5
cdef uint64_t BYTE_PACKING_FACTOR = 0x0002040810204081ULL  # moves 8 top bits into the top byte
cdef object INTP = np.dtype(np.intp)

cdef int64_t set_bit_positions[256][8]  # for each byte, in increasing order
cdef uint8_t set_bit_counts[256]
cdef uint16_t all_offsets[SEGMENT_LENGTH]
cdef int _byte, _bit, _offset
for _byte in range(256):
    for _bit in range(8):
        set_bit_positions[_byte][set_bit_counts[_byte]] = _bit
        set_bit_counts[_byte] += _byte >> _bit & 1
for _offset in range(SEGMENT_LENGTH):
    all_offsets[_offset] = _offset

cdef struct NonzeroJob:
    const char* flags
    Py_ssize_t flag_count
    const Py_ssize_t* result_offsets  # of each segment, and then the length of the result
    int64_t* result


cdef Py_ssize_t write_dense_indices(
    int64_t** cursor, const int64_t* end, const char* flags, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Expand 8 flags at a time while 8 indices fit before `end`. Return the next flag's index."""
    cdef int64_t indices[8]
    cdef int64_t* target = cursor[0]
    cdef uint64_t word, low_bits = 0x7F7F7F7F7F7F7F7FULL
    cdef int i
    while start + 8 <= stop and end - target >= 8:
        memcpy(&word, flags + start, 8)
        word = (((word & low_bits) + low_bits | word) & ~low_bits) * BYTE_PACKING_FACTOR >> 56
        for i in range(2):  # the compiler turns this into vector additions, without a loop
            indices[i] = start + set_bit_positions[word][i]
            indices[i + 2] = start + set_bit_positions[word][i + 2]
            indices[i + 4] = start + set_bit_positions[word][i + 4]
            indices[i + 6] = start + set_bit_positions[word][i + 6]
        memcpy(target, indices, sizeof(indices))
        target += set_bit_counts[word]
        start += 8
    cursor[0] = target
    return start


cdef void write_indices(
    int64_t* target, Py_ssize_t count, const char* flags, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Write exactly `count` indices of one segment, even if another thread has changed `flags`."""
    cdef uint16_t offsets[SEGMENT_LENGTH]
    cdef const int64_t* end = target + count
    cdef Py_ssize_t i
    if count * MAX_DENSE_SPACING > stop - start:
        start = write_dense_indices(&target, end, flags, start, stop)
    count = end - target
    cdef StridedRegion row = StridedRegion(<char*>all_offsets, 1, 0, stop - start, sizeof(uint16_t))
    memset(offsets, 0, count * sizeof(uint16_t))
    copy_kernels.by_itemsize[sizeof(uint16_t)].compress(&row, flags + start, <char*>offsets, count)
    for i in range(count):
        target[i] = start + offsets[i]


cdef void run_nonzero_task(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    cdef const NonzeroJob* job = <NonzeroJob*>context
    cdef const Py_ssize_t* offsets = job.result_offsets
    cdef Py_ssize_t i
    for i in range(start, stop):
        write_indices(
            job.result + offsets[i], offsets[i + 1] - offsets[i], job.flags, i * SEGMENT_LENGTH,
            min((i + 1) * SEGMENT_LENGTH, job.flag_count),
        )


def flatnonzero(mask):
    """Return `np.flatnonzero(mask)`, or None unless `mask` is a nonempty bool ndarray."""
    if type(mask) is not cnp.ndarray or cnp.PyArray_TYPE(mask) != cnp.NPY_BOOL or not mask.size:
        return None
    cdef int64_t start_ns = read_profile_clock()
    cdef cnp.ndarray flags = mask.ravel()
    cdef NonzeroJob job = NonzeroJob(cnp.PyArray_BYTES(flags), flags.shape[0], NULL, NULL)
    cdef Py_ssize_t segment_count = (job.flag_count - 1) // SEGMENT_LENGTH + 1, i
    cdef vector[Py_ssize_t] offsets = vector[Py_ssize_t](segment_count + 1)
    for i in range(segment_count):
        offsets[i + 1] = offsets[i] + copy_kernels.count_true(
            job.flags + i * SEGMENT_LENGTH,
            min(job.flag_count - i * SEGMENT_LENGTH, <Py_ssize_t>SEGMENT_LENGTH),
        )
    cdef cnp.npy_intp true_count = offsets.back()
    cdef Operand result_operand
    result_operand.ndim, result_operand.shape = 1, &true_count
    cdef cnp.ndarray result = allocate_like(&result_operand, true_count, INTP)
    job.result_offsets = offsets.data()
    job.result = <int64_t*>cnp.PyArray_BYTES(result)
    cdef double estimate_ns = NS_PER_FLAG * job.flag_count + NS_PER_INDEX * true_count
    cdef int thread_count = choose_thread_count(estimate_ns)
    run_task(run_nonzero_task, &job, segment_count, thread_count, estimate_ns)
    report_pass("nonzero", job.flag_count, thread_count, start_ns, start_ns)
    return result


def nonzero(mask):
    """Return `np.nonzero(mask)`, or None if NumPy must run the call."""
    flat_indices = flatnonzero(mask)
    if flat_indices is None or not mask.ndim:
        return None
    if mask.ndim == 1:
        return (flat_indices,)
    columns = tuple(np.empty((len(flat_indices), mask.ndim), np.intp).T)  # NumPy's layout
    for axis in range(mask.ndim - 1, 0, -1):
        length = mask.shape[axis]
        apply_op(OPERATIONS["remainder"], flat_indices, length, out=columns[axis])
        quotients = flat_indices if axis > 1 else columns[0]
        apply_op(OPERATIONS["floor_divide"], flat_indices, length, out=quotients)
    return columns
