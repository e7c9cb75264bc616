"""Allocates result arrays. Large ones are aligned, and reuse freed blocks to avoid page faults."""
cimport cython
from cpython.object cimport PyObject, PyTypeObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.ref cimport Py_INCREF
from libc.string cimport memcpy, memset, strcpy
from libcpp.vector cimport vector

cimport numpy as cnp

from cwise._ir.layout cimport MAX_AXES, compute_dense_strides

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyDataMemAllocator:
        void* ctx
        void* (*malloc)(void* context, size_t size) noexcept nogil
        void* (*calloc)(void* context, size_t count, size_t size) noexcept nogil
        void* (*realloc)(void* context, void* data, size_t size) noexcept nogil
        void (*free)(void* context, void* data, size_t size) noexcept nogil

    ctypedef struct PyDataMem_Handler:
        char name[127]
        unsigned char version
        PyDataMemAllocator allocator

    PyTypeObject PyArray_Type
    PyObject* PyDataMem_DefaultHandler
    object PyDataMem_GetHandler()
    object PyDataMem_SetHandler(object handler)
    object PyArray_NewFromDescr(
        PyTypeObject* type, cnp.dtype dtype, int ndim, const cnp.npy_intp* shape,
        const cnp.npy_intp* strides, void* data, int flags, void* base,
    )

cdef enum:
    ALIGNMENT = 64  # a cache line
    PADDING_BYTES = 2 * ALIGNMENT  # space for the header and for aligning the data after it
    MIN_CACHED_BLOCK_BYTES = 1 << 19  # below this, switching allocators costs more than it saves
    MAX_CACHED_BLOCK_COUNT = 16
    MAX_CACHED_BYTES = 256 << 20

# Stored directly before a block's data. `allocation` is the pointer that malloc returned.
cdef struct Header:
    char* allocation
    size_t capacity

# Blocks come from NumPy's allocator, so that its settings decide on huge pages.
cdef object default_handler = <object>PyDataMem_DefaultHandler
cdef PyDataMemAllocator numpy_allocator = (
    <PyDataMem_Handler*>PyCapsule_GetPointer(default_handler, b"mem_handler")
).allocator

cdef vector[char*] cached_blocks  # the most recently freed is last
cdef size_t cached_byte_count = 0
cdef cython.pymutex lock
cached_blocks.reserve(MAX_CACHED_BLOCK_COUNT + 1)


cdef inline Header* get_header(const void* data) noexcept nogil:
    return <Header*>data - 1


cdef inline size_t get_capacity(const void* data) noexcept nogil:
    return get_header(data).capacity


cdef char* allocate_block(size_t size) noexcept nogil:
    cdef char* allocation = <char*>numpy_allocator.malloc(numpy_allocator.ctx, size + PADDING_BYTES)
    if not allocation:
        return NULL
    cdef char* data = allocation + PADDING_BYTES - <size_t>allocation % ALIGNMENT
    get_header(data)[0] = Header(allocation, size)
    return data


cdef void free_block(void* data) noexcept nogil:
    numpy_allocator.free(
        numpy_allocator.ctx, get_header(data).allocation, get_capacity(data) + PADDING_BYTES
    )


cdef char* pop_cached_block(size_t index) noexcept nogil:
    global cached_byte_count
    cdef char* data = cached_blocks[index]
    cached_blocks.erase(cached_blocks.begin() + index)
    cached_byte_count -= get_capacity(data)
    return data


cdef void trim_cache(size_t max_block_count) noexcept nogil:
    """Free the oldest blocks until the cache is within `max_block_count` and MAX_CACHED_BYTES."""
    while cached_blocks.size() > max_block_count or cached_byte_count > MAX_CACHED_BYTES:
        free_block(pop_cached_block(0))


cdef void* allocate(void* context, size_t size) noexcept nogil:
    """Reuse a cached block that is at most 1/8 larger than `size`, or else allocate one."""
    cdef size_t i
    with lock:
        for i in reversed(range(cached_blocks.size())):
            if size <= get_capacity(cached_blocks[i]) <= size + size // 8:
                return pop_cached_block(i)
    cdef char* data = allocate_block(size)
    if data:
        return data
    with lock:
        trim_cache(0)
    return allocate_block(size)


cdef void release(void* context, void* data, size_t size) noexcept nogil:
    global cached_byte_count
    if not data:
        return
    if get_capacity(data) > MAX_CACHED_BYTES:
        free_block(data)
        return
    with lock:
        cached_blocks.push_back(<char*>data)
        cached_byte_count += get_capacity(data)
        trim_cache(MAX_CACHED_BLOCK_COUNT)


cdef void* allocate_zeros(void* context, size_t count, size_t size) noexcept nogil:
    cdef void* data = allocate(context, count * size)
    return memset(data, 0, count * size) if data else NULL


cdef void* reallocate(void* context, void* old_data, size_t size) noexcept nogil:
    cdef void* data = allocate(context, size)
    if data and old_data:
        memcpy(data, old_data, min(size, get_capacity(old_data)))
        release(context, old_data, 0)
    return data


cdef PyDataMem_Handler handler
strcpy(handler.name, b"cwise")
handler.version = 1
handler.allocator.malloc = allocate
handler.allocator.calloc = allocate_zeros
handler.allocator.realloc = reallocate
handler.allocator.free = release
cdef object caching_handler = PyCapsule_New(&handler, b"mem_handler", NULL)


cdef inline cnp.ndarray allocate_array(
    int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides, Py_ssize_t count,
    cnp.dtype dtype, bint in_fortran_order=False,
):
    cdef bint uses_cache = (
        count * dtype.itemsize >= MIN_CACHED_BLOCK_BYTES
        and PyDataMem_GetHandler() is default_handler  # a user-installed allocator takes precedence
    )
    if uses_cache:
        PyDataMem_SetHandler(caching_handler)
    try:
        Py_INCREF(dtype)  # NumPy steals this reference
        return <cnp.ndarray>PyArray_NewFromDescr(
            &PyArray_Type, dtype, ndim, shape, strides, NULL, in_fortran_order, NULL
        )
    finally:
        if uses_cache:
            PyDataMem_SetHandler(default_handler)


cdef cnp.ndarray allocate_like(
    const Operand* operand, Py_ssize_t count, cnp.dtype dtype, bint in_fortran_order=False
):
    """Return an uninitialized array with the shape of `operand`, which has `count` elements."""
    return allocate_array(operand.ndim, operand.shape, NULL, count, dtype, in_fortran_order)


cdef cnp.ndarray allocate_result(const IterationSpace* space, cnp.dtype dtype):
    """Return an uninitialized array of the shape of `space`, contiguous in its iteration order."""
    cdef cnp.npy_intp strides[MAX_AXES]
    if space.is_flat:
        return allocate_array(space.ndim, space.shape, NULL, space.size, dtype)
    compute_dense_strides(space, dtype.itemsize, strides)
    return allocate_array(space.ndim, space.shape, strides, space.size, dtype)


def empty_cache() -> None:
    """Release the memory of freed results that cwise caches for reuse (256 MiB at most)."""
    with lock:
        trim_cache(0)


def get_cached_bytes() -> int:
    return cached_byte_count
