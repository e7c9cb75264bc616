# The interface between the CPU back end and the element-wise and copy kernels. The back end
# processes an array in blocks: contiguous runs of elements that are small enough to stay in cache.
from cpython.pycapsule cimport PyCapsule_New

# The signature of NumPy's ufunc inner loops, so that those can run as kernels too. `operands` are
# the inputs and then the output. Each stride is the itemsize, or 0 for an input that is one value
# repeated over 64 bytes. A kernel may round count[0] up to a multiple of 64, and never traps.
ctypedef void (*Kernel)(
    char** operands, const Py_ssize_t* count, const Py_ssize_t* strides, void* data
) noexcept nogil

# The address of one operand or temporary in the current block. A thread's scratch buffer begins
# with an array of these.
cdef struct Slot:
    char* data
    Py_ssize_t stride  # the itemsize, or 0 if the value is constant over the block

# A two-dimensional region of an array, to be copied to or from a block. Strides are in bytes.
cdef struct StridedRegion:
    char* data
    Py_ssize_t row_count
    Py_ssize_t row_stride
    Py_ssize_t column_count
    Py_ssize_t column_stride

# Copies `region` to `block`. It may write up to one vector past the last element.
ctypedef void (*Gather)(char* block, const StridedRegion* region) noexcept nogil
# Copies `block` to `region`. `flags` has a bool for each element, or is NULL to copy them all.
ctypedef void (*Scatter)(
    const StridedRegion* region, const char* block, const char* flags
) noexcept nogil
# Writes `count` copies of `element` to `block`, and up to one vector more.
ctypedef void (*Fill)(char* block, const char* element, Py_ssize_t count) noexcept nogil
ctypedef void (*SwapBytes)(char* block, Py_ssize_t count) noexcept nogil
# Copies between the elements of `row` whose flag is true and a block of exactly `total` elements.
ctypedef void (*MaskedCopy)(
    const StridedRegion* row, const char* flags, char* block, Py_ssize_t total
) noexcept nogil
# Copies element j of row i of `source` to element i of row j of `target`, and accesses no other
# byte. The counts describe `source`. Rows are contiguous, and the strides are between rows.
ctypedef void (*Transpose)(
    char* target, Py_ssize_t target_stride, const char* source, Py_ssize_t source_stride,
    Py_ssize_t row_count, Py_ssize_t column_count,
) noexcept nogil

# The copy kernels for one itemsize.
cdef struct ElementCopyKernels:
    Gather gather
    Scatter scatter
    Transpose transpose
    Fill fill
    SwapBytes swap_bytes
    MaskedCopy compress  # from the row to the block
    MaskedCopy expand  # from the block to the row

# The function table that `copy_loops.pyx` exports.
cdef struct CopyKernels:
    ElementCopyKernels by_itemsize[17]
    # Returns the index of the first true flag, or -1.
    Py_ssize_t (*find_first_true)(const char* flags, Py_ssize_t count) noexcept nogil
    Py_ssize_t (*count_true)(const char* flags, Py_ssize_t count) noexcept nogil
    # Bypasses the cache. `target` must be vector-aligned, and a store fence must follow.
    void (*copy_nontemporal)(char* target, const char* block, Py_ssize_t byte_count) noexcept nogil
    # Reads and writes exactly `row_bytes` bytes of each row.
    void (*copy_rows)(
        char* target, Py_ssize_t target_stride, const char* source, Py_ssize_t source_stride,
        Py_ssize_t row_count, Py_ssize_t row_bytes,
    ) noexcept nogil


cdef inline object wrap_kernel(Kernel kernel):
    return PyCapsule_New(<void*>kernel, NULL, NULL)

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* address)
