from libc.stdint cimport int64_t

# Runs the work units from `start` up to `stop` of `job`. `is_first` is true in a thread's first
# call for that job.
ctypedef void (*Task)(
    void* job, int thread_index, Py_ssize_t start, Py_ssize_t stop, bint is_first
) noexcept nogil

cdef extern from "clock.h" namespace "cw" nogil:
    int64_t clock_ns()

cdef enum:
    MIN_PARALLEL_NS = 2500  # the minimum work for a thread; waking one costs 1 to 2 microseconds

cdef int choose_thread_count(double estimate_ns) noexcept nogil
cdef int run_task(
    Task task, void* job, Py_ssize_t unit_count, int thread_count, double estimate_ns
) except -1
