# The interface between the CPU back end and the reduction kernels.

cdef enum:
    SEGMENT_LENGTH = 2048  # the maximum `column_count` of a ReductionBlock
    FAN_IN = 8  # the maximum `row_count` that one call of `reduce_columns` combines

# A kernel's input: rows of contiguous elements. Each row must be readable up to the next multiple
# of 64 bytes.
cdef struct ReductionBlock:
    const char* data
    Py_ssize_t row_count
    Py_ssize_t pitch  # bytes from one row to the next
    Py_ssize_t column_count
    # One value for each result, or NULL: the operand of a transform, or the target of a search.
    const char* parameters
    Py_ssize_t start_index  # for a search, the index of the first element along the reduced axis

# It may write up to one vector past the last result.
ctypedef void (*ReductionKernel)(char* results, const ReductionBlock* block) noexcept nogil

# Fills row i of `block` with elements[i]. Returns False, and writes nothing, if it has no fast path
# for this itemsize and instruction set.
ctypedef bint (*RepeatKernel)(
    char* block, const char* elements, Py_ssize_t row_count, Py_ssize_t column_count, int itemsize
) noexcept nogil

# The kernels of one reduction for one dtype.
cdef struct ReductionKernels:
    ReductionKernel reduce_rows  # one result for each row
    ReductionKernel reduce_columns  # one result for each column
    ReductionKernel merge  # `reduce_columns` for rows of partial results
