from libc.stdint cimport int64_t

cdef enum:
    SCHEDULER_CACHE_NS = 1_000_000  # how long a value read from the OS scheduler is reused

# A calling thread's recent jobs, from which `should_wake_workers` decides. Times are `clock_ns()`.
cdef struct WakeState:
    int64_t last_region_end, last_job_time
    double backlog_ns  # the estimated time of consecutive jobs that ran while the workers slept
    bint should_always_wake  # wake the workers for any job that is large enough to split

# A worker's total time in the run queue, and the time at which that was read.
cdef struct QueueWait:
    int64_t total_ns, read_at

cdef bint is_paused(double estimate_ns, int64_t now) noexcept nogil
cdef bint should_wake_workers(WakeState* wake_state, double estimate_ns, int64_t now) noexcept nogil
cdef double poll_queue_wait_ns(QueueWait* queue_wait, int64_t now) noexcept nogil
cdef void record_startup_time(int64_t elapsed_ns) noexcept nogil
cdef bint update_backoff(double gain_ns, int64_t now) noexcept nogil
cdef void reset_backoff() noexcept nogil
