"""The fast path for a small contiguous array, which needs neither a graph nor a plan.

A segment is SEGMENT_LENGTH elements, which a kernel reduces to one partial result. One `merge`
call combines up to FAN_IN partial results.
"""
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

cimport numpy as cnp

from cwise._cpu.codegen.reduction_kernels cimport find_reduction_kernels
from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.elementwise_loop cimport CACHE_LINE_BYTES, enter_ieee_mode, leave_ieee_mode
from cwise._kernels.loops.reduction_abi cimport (
    FAN_IN, SEGMENT_LENGTH, ReductionBlock, ReductionKernels,
)
from cwise._ops.operand cimport BOOL, FLOAT64

from cwise._ops.operand import TYPE_NAMES

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void* data, cnp.dtype dtype, void* base)

cdef enum:
    PADDING_LENGTH = CACHE_LINE_BYTES  # elements; covers a kernel's vector access past the last one
    MIN_ROW_LENGTH = CACHE_LINE_BYTES  # elements; a kernel then reads at most into the next row
    MAX_ROW_COUNT = FAN_IN * SEGMENT_LENGTH // MIN_ROW_LENGTH

cdef int FLOAT32 = TYPE_NAMES.index("float32")
cdef cnp.dtype INDEX_DTYPE = cnp.dtype("intp")


cdef void divide_sums(
    char* sums, Py_ssize_t sum_count, Py_ssize_t divisor, int type_code
) noexcept:
    cdef Py_ssize_t i
    for i in range(sum_count):
        if type_code == FLOAT64:
            (<double*>sums)[i] /= divisor
        else:
            (<float*>sums)[i] /= divisor


cdef void split_rows(
    ReductionBlock* rows, ReductionBlock* tail, const Operand* operand, Py_ssize_t row_length,
    char* tail_buffer,
) noexcept:
    """Divide the array into `rows` of `row_length` elements and a `tail` of one last row.

    A kernel reads a row up to a multiple of CACHE_LINE_BYTES, so `tail` may be a copy.
    """
    cdef Py_ssize_t element_count = cnp.PyArray_SIZE(<cnp.ndarray>operand.array)
    cdef Py_ssize_t row_count = (element_count - 1) // row_length
    cdef Py_ssize_t pitch = row_length * operand.itemsize
    cdef Py_ssize_t tail_length = element_count - row_count * row_length
    rows[0] = ReductionBlock(operand.data, row_count, pitch, row_length, NULL, 0)
    tail[0] = ReductionBlock(operand.data + row_count * pitch, 1, 0, tail_length, NULL, 0)
    if tail_length * operand.itemsize % CACHE_LINE_BYTES:
        tail.data = <char*>memcpy(tail_buffer, tail.data, tail_length * operand.itemsize)


cdef int64_t find_in_segments(
    const ReductionKernels* find_kernels, const ReductionBlock* segments,
    const ReductionBlock* tail, const char* partials, const char* target,
) noexcept:
    """Find the first segment whose partial result equals `target`, then the element in it."""
    cdef int64_t segment_index, element_index
    cdef ReductionBlock block = ReductionBlock(partials, 1, 0, segments.row_count + 1, target, 0)
    find_kernels.reduce_rows(<char*>&segment_index, &block)
    block.data, block.column_count = tail.data, tail.column_count
    if segment_index < segments.row_count:
        block.data = segments.data + segment_index * segments.pitch
        block.column_count = SEGMENT_LENGTH
    find_kernels.reduce_rows(<char*>&element_index, &block)
    return segment_index * SEGMENT_LENGTH + element_index


cdef object run_small_reduction(str reduction_name, const Operand* operand, bint reduces_all_axes):
    """Return `sum`, `mean`, `max`, `min`, `argmax` or `argmin`, bit-identical to `evaluate`'s.

    It reduces all axes, or else the last. Return None unless the array is nonempty, contiguous,
    aligned, in native byte order and at most FAN_IN segments long, and a kernel reduces its integer
    or float dtype without a cast. A last axis must have MIN_ROW_LENGTH to SEGMENT_LENGTH elements.
    """
    cdef Py_ssize_t element_count = cnp.PyArray_SIZE(<cnp.ndarray>operand.array)
    cdef Py_ssize_t itemsize = operand.itemsize
    cdef bint is_mean = reduction_name == "mean"
    cdef bint returns_index = reduction_name == "argmax" or reduction_name == "argmin"
    cdef bint is_integer_or_float = BOOL < operand.type_code <= FLOAT64  # in TYPE_NAMES order
    if not (operand.is_contiguous and operand.is_aligned and is_integer_or_float):
        return None
    if operand.is_byteswapped or not 0 < element_count <= FAN_IN * SEGMENT_LENGTH:
        return None
    cdef Py_ssize_t row_length = SEGMENT_LENGTH
    if not reduces_all_axes:
        row_length = operand.shape[operand.ndim - 1]
        if not MIN_ROW_LENGTH <= row_length <= SEGMENT_LENGTH:
            return None
    cdef const ReductionKernels* kernels = find_reduction_kernels(
        "sum" if is_mean else reduction_name[3:] if returns_index else reduction_name,  # no "arg"
        operand.type_code,
    )
    if not kernels or (is_mean and operand.type_code < FLOAT32):
        return None
    # A "find" kernel returns the first index at which a row equals its value in `parameters`.
    cdef const ReductionKernels* find_kernels = NULL
    if returns_index:
        find_kernels = find_reduction_kernels("find", operand.type_code)
    cdef int64_t start_ns = read_profile_clock()
    # These hold elements of any supported dtype, of which double is the widest.
    cdef double tail_buffer[SEGMENT_LENGTH + PADDING_LENGTH]
    cdef double partials[MAX_ROW_COUNT + PADDING_LENGTH]  # one for each row
    cdef double total[1 + PADDING_LENGTH]
    cdef int64_t indices[MAX_ROW_COUNT]
    cdef char* results = <char*>partials
    cdef ReductionBlock rows, tail, partials_column
    split_rows(&rows, &tail, operand, row_length, <char*>tail_buffer)
    cdef Py_ssize_t result_count = rows.row_count + 1
    cdef uint64_t saved_mode = enter_ieee_mode()
    kernels.reduce_rows(results, &rows)
    kernels.reduce_rows(results + rows.row_count * itemsize, &tail)
    if reduces_all_axes:
        partials_column = ReductionBlock(results, result_count, itemsize, 1, NULL, 0)
        results, result_count, row_length = <char*>total, 1, element_count
        kernels.merge(results, &partials_column)
    if is_mean:
        divide_sums(results, result_count, row_length, operand.type_code)
    elif returns_index and reduces_all_axes:
        indices[0] = find_in_segments(find_kernels, &rows, &tail, <char*>partials, results)
    elif returns_index:
        rows.parameters, tail.parameters = results, results + rows.row_count * itemsize
        find_kernels.reduce_rows(<char*>indices, &rows)
        find_kernels.reduce_rows(<char*>(indices + rows.row_count), &tail)
    leave_ieee_mode(saved_mode)
    report_pass(
        reduction_name, element_count, thread_count=1, start_ns=start_ns, allocated_ns=start_ns
    )
    cdef cnp.dtype dtype = <cnp.dtype>cnp.PyArray_DESCR(<cnp.ndarray>operand.array)
    if returns_index:
        results, dtype = <char*>indices, INDEX_DTYPE
    if reduces_all_axes:
        return PyArray_Scalar(results, dtype, NULL)
    cdef cnp.ndarray array = cnp.PyArray_SimpleNew(
        operand.ndim - 1, <cnp.npy_intp*>operand.shape, dtype.type_num
    )
    memcpy(cnp.PyArray_DATA(array), results, cnp.PyArray_NBYTES(array))
    return array
