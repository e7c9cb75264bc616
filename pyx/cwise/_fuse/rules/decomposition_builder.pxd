# Which arguments show that a call is large enough for its decomposition to be faster.
cpdef enum SizeCriterion:
    FIRST_ARGUMENT  # the first argument is a large array, or a sequence that has one
    MOVED_ARGUMENT  # the same, but an array in memory must be MOVE_MULTIPLIER times as large
    LAZY_ARGUMENT  # the first argument is a lazy array
    ARGUMENT_PRODUCT  # the product of all array sizes, shapes and counts is large
    LARGEST_ARGUMENT  # any argument is a large array
    SELECTION_ARGUMENT  # the first argument is a lazy `array[mask]`

# Moving elements saves less than computing them, unless that continues a pass over memory.
cdef enum:
    MOVE_MULTIPLIER = 5


cdef class DecompositionBuilder:
    cdef object resolve_callee


cdef Py_ssize_t estimate_size(object value, bint counts_integers) except -1
cdef bint has_lazy_array(object value) except -1
cdef Py_ssize_t get_min_decomposed_size() noexcept
