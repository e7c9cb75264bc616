"""Finds the range of a vector of indices, which must be contiguous, aligned and native-endian."""
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._cpu.runtime.threads cimport choose_thread_count, run_task
from cwise._ir.lowered_op cimport unwrap_kernel
from cwise._kernels.loops.abi cimport Kernel

from cwise._kernels import KERNELS

cnp.import_array()

cdef double NS_PER_BYTE = 0.012
cdef dict kernels_by_itemsize = {
    itemsize: KERNELS["largest_index", f"uint{8 * itemsize}"] for itemsize in (1, 2, 4, 8)
}

cdef struct RangeJob:
    Kernel kernel
    char* indices
    Py_ssize_t itemsize
    uint64_t* maxima  # one for each thread


cdef void run_range_task(
    void* context, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil:
    cdef const RangeJob* job = <RangeJob*>context
    cdef char* indices = job.indices + start * job.itemsize
    cdef Py_ssize_t count = stop - start
    job.kernel(&indices, &count, NULL, job.maxima + thread_index)


cpdef object find_largest_index(cnp.ndarray indices):
    """Return the maximum of `indices`, or None if an element is negative or exceeds 32 bits."""
    cdef Py_ssize_t itemsize = cnp.PyArray_ITEMSIZE(indices)
    cdef double estimate_ns = NS_PER_BYTE * itemsize * indices.shape[0]
    cdef int thread_count = choose_thread_count(estimate_ns)
    cdef vector[uint64_t] maxima = vector[uint64_t](thread_count)
    cdef RangeJob job = RangeJob(
        unwrap_kernel(kernels_by_itemsize[itemsize]), cnp.PyArray_BYTES(indices), itemsize,
        maxima.data(),
    )
    run_task(run_range_task, &job, indices.shape[0], thread_count, estimate_ns)
    cdef uint64_t largest = 0, maximum
    for maximum in maxima:
        largest = max(largest, maximum)
    cdef int value_bit_count = min(8 * itemsize - cnp.PyArray_ISSIGNED(indices), 32)
    return None if largest >> value_bit_count else largest


def are_indices_in_range(cnp.ndarray indices, length):
    """Return whether every element of `indices` is in `range(-length, length)`."""
    largest = find_largest_index(indices)
    if largest is None:
        return -length <= int(indices.min()) and int(indices.max()) < length
    return largest < length
