from cwise._fuse.tracer.lazy_array cimport LazyArray, is_unmaterialized


cdef enum:
    # Times the fusion threshold. Materializing a smaller array costs less than eliminating a view.
    VIEW_THRESHOLD_MULTIPLIER = 4


cdef object create_lazy_view(LazyArray lazy_array, object transform)
cdef object get_lazy_layout(object value)
cdef object record_view(LazyArray view)
cdef bint prepare_view_source(LazyArray source, Py_ssize_t element_count) except -1


cdef inline bint is_lazy_view(object value) noexcept:
    """Return whether `value` is a view of an unmaterialized lazy array."""
    return type(value) is LazyArray and is_unmaterialized((<LazyArray>value).base)
