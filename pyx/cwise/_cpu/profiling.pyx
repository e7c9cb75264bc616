"""Reports each pass over memory to the active profiles. Profiling changes no code path."""

# Each is called with (name, element count, thread count, allocation ns, kernel ns).
callbacks = []
PROFILE_CALLBACKS = callbacks


cdef int call_callbacks(
    str name, Py_ssize_t element_count, int thread_count, int64_t start_ns, int64_t allocated_ns
) except -1:
    cdef int64_t kernel_ns = clock_ns() - allocated_ns
    for callback in callbacks:
        callback(name, element_count, thread_count, allocated_ns - start_ns, kernel_ns)
    return 0
