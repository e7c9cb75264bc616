"""Decides when jobs run on one thread: if waking the workers is too slow, or the cores are busy.

Each parallel region adds its gain over serial execution, which may be negative, to a credit. When
the credit falls below -MAX_LOSS_NS, a pause begins, during which jobs run serially. The pause at
least doubles each time, until the threads have proved faster again.
"""

cdef extern from "scheduler.h" namespace "cw" nogil:
    int64_t get_run_queue_wait_ns()

# Tuned on two Zen 5 cores in a virtual machine.
cdef enum:
    WORKER_SPIN_NS = 2_000_000  # idle workers spin for at least this long
    WAKE_COST_NS = 100_000  # the cost of waking sleeping workers
    MAX_LOSS_NS = 200_000  # the net loss that starts a pause
    RESET_CREDIT_NS = 4_000_000  # the credit that resets the pause length
    MAX_CREDIT_NS = 30_000_000  # earlier gains offset stalls up to this long
    PAUSE_FACTOR = 50  # a pause lasts this many times the loss plus the workers' startup time
    MAX_PAUSE_NS = 2_000_000_000
    MAX_PAUSED_JOB_NS = 100_000_000  # longer jobs ignore a pause, since a stall costs them little

# These affect only scheduling, so data races on them cannot change a result.
cdef int64_t serial_until = 0, pause_ns = 0, startup_ns = 0
cdef double credit_ns = 0


cdef bint is_paused(double estimate_ns, int64_t now) noexcept nogil:
    """Whether a job that is estimated at `estimate_ns` must run serially at the time `now`."""
    return now < serial_until and estimate_ns < MAX_PAUSED_JOB_NS


cdef bint should_wake_workers(
    WakeState* wake_state, double estimate_ns, int64_t now
) noexcept nogil:
    """Whether the workers still spin, or this job and the recent ones justify waking them."""
    if wake_state.should_always_wake or now - wake_state.last_region_end <= WORKER_SPIN_NS:
        return True
    if now - wake_state.last_job_time > WORKER_SPIN_NS:
        wake_state.backlog_ns = 0
    wake_state.backlog_ns += estimate_ns
    wake_state.last_job_time = now
    return wake_state.backlog_ns >= 2 * WAKE_COST_NS


cdef double poll_queue_wait_ns(QueueWait* queue_wait, int64_t now) noexcept nogil:
    """The calling worker's time in the run queue since its last poll, minus WAKE_COST_NS.

    This estimates how long the worker delayed other threads on its core, including while it spun
    between jobs. Returns 0 if the last poll was less than SCHEDULER_CACHE_NS ago.
    """
    if now - queue_wait.read_at < SCHEDULER_CACHE_NS:
        return 0
    cdef QueueWait previous = queue_wait[0]
    queue_wait.total_ns, queue_wait.read_at = get_run_queue_wait_ns(), now
    return max(queue_wait.total_ns - previous.total_ns - WAKE_COST_NS, 0) if previous.read_at else 0


cdef void record_startup_time(int64_t elapsed_ns) noexcept nogil:
    """Record how long the workers took to start. Each pause incurs that cost again."""
    global startup_ns
    startup_ns = elapsed_ns


cdef bint update_backoff(double gain_ns, int64_t now) noexcept nogil:
    """Add a parallel region's `gain_ns` to the credit. Return False if that starts a pause."""
    global credit_ns, pause_ns, serial_until
    credit_ns = min(credit_ns + gain_ns, <double>MAX_CREDIT_NS)
    if credit_ns >= RESET_CREDIT_NS:
        pause_ns = 0
    if credit_ns >= -MAX_LOSS_NS:
        return True
    pause_ns = max((startup_ns - <int64_t>credit_ns) * PAUSE_FACTOR, 2 * pause_ns)
    pause_ns = min(pause_ns, <int64_t>MAX_PAUSE_NS)
    serial_until, credit_ns = now + pause_ns, 0
    return False


cdef void reset_backoff() noexcept nogil:
    global credit_ns, pause_ns, serial_until
    credit_ns = pause_ns = serial_until = 0
