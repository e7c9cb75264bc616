from libc.stdint cimport int64_t

from cwise._cpu.runtime.threads cimport clock_ns

cdef list callbacks

cdef int call_callbacks(
    str name, Py_ssize_t element_count, int thread_count, int64_t start_ns, int64_t allocated_ns
) except -1


cdef inline int64_t read_profile_clock() noexcept:
    """The time in nanoseconds if a profile is active, and otherwise 0."""
    return clock_ns() if len(callbacks) else 0


cdef inline int report_pass(
    str name, Py_ssize_t element_count, int thread_count, int64_t start_ns, int64_t allocated_ns
) except -1:
    """Report a finished pass over memory, which had allocated its results at `allocated_ns`.

    Both times come from `read_profile_clock`.
    """
    if start_ns and allocated_ns:
        call_callbacks(name, element_count, thread_count, start_ns, allocated_ns)
    return 0
