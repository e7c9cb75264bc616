"""Runs jobs on OpenMP threads, and manages the thread count, CPU affinity and fork safety.

A caller is a thread that calls an op. It has its own pool of workers, and forms a team with them in
each parallel region. A job is a number of independent work units. libgomp is GCC's OpenMP runtime,
and libomp is LLVM's.
"""
from cython.parallel cimport prange, threadid
from libcpp.atomic cimport atomic, memory_order_relaxed
from libcpp.vector cimport vector

from cwise._cpu.runtime cimport backoff

cdef extern from "openmp_team.h" namespace "cw" nogil:
    cdef cppclass WorkRange:
        atomic[Py_ssize_t] next
        atomic[int] has_started
        Py_ssize_t start, stop
        double ns_per_unit
        double queued_ns

    const bint has_openmp, is_libgomp
    int get_openmp_max_threads()
    int get_openmp_core_count()
    int get_team_size()
    bint openmp_binds_threads()
    bint park_workers()
    State* get_thread_local[State](State* like)

cdef extern from "scheduler.h" namespace "cw" nogil:
    cdef cppclass CoreSet:
        void read()
        void apply()
        void remove(int core)
        int count()
        bint equals(const CoreSet& other)

    int get_current_core()
    bint is_only_thread()
    bint can_start_threads(int count)

cdef extern from "<sched.h>" nogil:
    int sched_yield()

cdef extern from "<pthread.h>" nogil:
    ctypedef void (*ForkHandler)() noexcept nogil
    int pthread_atfork(ForkHandler before, ForkHandler in_parent, ForkHandler in_child)

# Tuned on two Zen 5 cores in a virtual machine.
cdef enum:
    MIN_THREAD_WORK_NS = 3_000  # the minimum work for each thread of a parallel region
    CHUNK_NS = 2_500  # a thread claims this much work at a time
    MAX_CACHED_JOB_NS = 200_000  # a longer job finds little in the cache, and always runs forward
    MIN_IDLE_NS = 50_000  # after this idle time, a worker may have slept and changed cores
    MIN_NEW_THREAD_WORK_NS = 250_000  # the minimum work for a thread that is created for one job

# OpenMP keeps a pool of workers for each calling thread, and all libraries share it.
cdef enum PoolState:
    UNUSED  # cwise has not used the pool, and must not release its workers
    USED
    STALE  # it may list workers that did not survive a fork, for which libgomp would wait forever

# The thread-local state of a caller.
cdef struct CallerState:
    int limit  # from the `cwise.threads` context manager; 0 means no limit
    int cap, cap_version  # threadpoolctl's cap, and the `limit_version` that it applies to
    PoolState pool_state, child_pool_state
    bint is_initialized, is_pinned, went_backward
    bint shares_affinity  # whether its workers take its affinity, instead of OpenMP's binding
    CoreSet cores
    int core_count
    int worker_count
    int64_t cores_read_at
    backoff.WakeState wake_state

# The thread-local state of a worker.
cdef struct WorkerState:
    bint has_caller_affinity
    CoreSet original_cores, cores
    backoff.QueueWait queue_wait

cdef int process_limit = 0, cpu_quota = 1
cdef int limit_version = 0  # incremented whenever `process_limit` is set
cdef int saved_openmp_limit = 0  # OpenMP's limit when `process_limit` was last set
cdef int cores_at_import = get_openmp_core_count()
cdef atomic[int] active_caller_count

OPENMP = bool(has_openmp)


cdef inline CallerState* get_caller_state() noexcept nogil:
    return get_thread_local(<CallerState*>NULL)


cdef inline WorkerState* get_worker_state() noexcept nogil:
    return get_thread_local(<WorkerState*>NULL)


cdef void refresh_affinity(CallerState* caller, int64_t now) noexcept nogil:
    cdef CoreSet current_cores
    caller.cores.read()
    # libomp resets a thread's affinity at its first OpenMP call, which may be the one below.
    if not caller.is_initialized and get_openmp_core_count() and not openmp_binds_threads():
        current_cores.read()
        if not current_cores.equals(caller.cores):
            caller.cores.apply()
    caller.is_initialized = True
    caller.cores_read_at = now
    caller.shares_affinity = caller.cores.count() and (
        caller.is_pinned or not openmp_binds_threads()
    )
    caller.core_count = caller.cores.count() if caller.shares_affinity else get_openmp_core_count()


cdef inline int get_capped_limit(const CallerState* caller) noexcept nogil:
    return min(process_limit, caller.cap) if caller.cap_version == limit_version else process_limit


cdef inline int get_thread_limit(const CallerState* caller) noexcept nogil:
    if not has_openmp:
        return 1
    if caller.limit:
        return caller.limit
    cdef int openmp_limit = get_openmp_max_threads()
    if not process_limit:
        return min(openmp_limit, caller.core_count, cpu_quota)
    # If another library has changed OpenMP's limit since, that limit applies to cwise too.
    cdef int limit = get_capped_limit(caller)
    return limit if openmp_limit == saved_openmp_limit else min(limit, openmp_limit)


cdef inline int get_startup_team_size(int team_size) noexcept nogil:
    """The size of the region that starts the workers for a team of `team_size`.

    libgomp spins until its new threads run, which takes milliseconds if they share its core. With
    more threads than cores it sleeps instead, and it ends the surplus threads afterwards.
    """
    if is_libgomp and team_size <= cores_at_import <= 2 * team_size:
        return cores_at_import + 1
    return team_size


cdef int choose_thread_count(double estimate_ns) noexcept nogil:
    """The number of threads for a job that is estimated at `estimate_ns` on one thread."""
    if estimate_ns < 2 * MIN_THREAD_WORK_NS:
        return 1
    cdef int64_t now = clock_ns()
    if backoff.is_paused(estimate_ns, now):
        return 1
    cdef CallerState* caller = get_caller_state()
    if now - caller.cores_read_at > backoff.SCHEDULER_CACHE_NS:
        refresh_affinity(caller, now)
    cdef int caller_count = 1 + active_caller_count.load(memory_order_relaxed)
    cdef int fair_share = get_thread_limit(caller) // caller_count
    cdef double min_work_ns = (
        MIN_NEW_THREAD_WORK_NS if caller.pool_state == STALE else MIN_THREAD_WORK_NS
    )
    cdef int thread_count = <int>min(estimate_ns / min_work_ns, <double>fair_share)
    if thread_count < 2 or not backoff.should_wake_workers(&caller.wake_state, estimate_ns, now):
        return 1
    if thread_count > caller.worker_count + 1:
        if not can_start_threads(get_startup_team_size(thread_count) - 1 - caller.worker_count):
            return caller.worker_count + 1
    return thread_count


cdef void release_workers(CallerState* caller) noexcept nogil:
    caller.wake_state.last_region_end, caller.wake_state.should_always_wake = 0, False
    if is_libgomp:
        caller.worker_count = 0
    if caller.pool_state == USED:
        park_workers()


cdef void set_worker_affinity(
    WorkerState* worker, const CoreSet* cores, int caller_core
) noexcept nogil:
    """Set a worker's affinity to `cores`, or restore it if NULL; migrate it off `caller_core`."""
    cdef CoreSet other_cores
    if cores and not worker.has_caller_affinity:
        worker.original_cores.read()
        worker.cores = worker.original_cores
    if cores and not worker.cores.equals(cores[0]):
        worker.cores = cores[0]
        worker.cores.apply()
    elif worker.has_caller_affinity and not cores:
        worker.original_cores.apply()
    worker.has_caller_affinity = cores != NULL
    # Linux often wakes a thread on the waker's core, especially in a virtual machine.
    if caller_core >= 0 and get_current_core() == caller_core:
        other_cores = worker.cores
        other_cores.remove(caller_core)
        other_cores.apply()
        worker.cores.apply()


cdef inline int get_reserved_core(const CallerState* caller, int team_size) noexcept nogil:
    """The caller's current core if every worker can have a different one, or else -1."""
    return (
        get_current_core() if caller.shares_affinity and 1 < team_size <= caller.core_count else -1
    )


cdef void set_team_affinity(
    const CallerState* caller, int team_size, int caller_core
) noexcept nogil:
    """Run a parallel region that only sets each worker's affinity."""
    cdef const CoreSet* cores = &caller.cores if caller.shares_affinity else NULL
    cdef int _thread
    for _thread in prange(team_size, num_threads=team_size, schedule="static", chunksize=1):
        if threadid():
            set_worker_affinity(get_worker_state(), cores, caller_core)


cdef void run_chunks(
    Task task, void* job, WorkRange* ranges, int thread_count, int thread, Py_ssize_t chunk_size,
    bint backward,
) noexcept nogil:
    """Run the chunks of this thread's range, then steal chunks from the other threads' ranges.

    Consecutive short jobs alternate `backward`, so that each begins with the data that the previous
    job left in this core's cache.
    """
    cdef Py_ssize_t start, stop, completed_units = 0
    cdef WorkRange* work_range
    cdef int offset
    cdef int64_t start_time = clock_ns()
    for offset in range(thread_count):
        work_range = &ranges[(thread + offset) % thread_count]
        while work_range.next.load(memory_order_relaxed) < work_range.stop:
            start = work_range.next.fetch_add(chunk_size, memory_order_relaxed)
            stop = min(start + chunk_size, work_range.stop)
            if backward:
                start, stop = (
                    work_range.start + work_range.stop - stop,
                    work_range.start + work_range.stop - start,
                )
            if start < stop:
                task(job, thread, start, stop, completed_units == 0)
                completed_units += stop - start
    if completed_units:
        ranges[thread].ns_per_unit = (clock_ns() - start_time) / <double>completed_units


cdef void wait_for_workers(WorkRange* ranges, int thread_count) noexcept nogil:
    """Yield this core until every worker has started. OpenMP's barrier would spin instead."""
    cdef int thread
    for thread in range(1, thread_count):
        while not ranges[thread].has_started.load(memory_order_relaxed):
            sched_yield()


cdef double estimate_gain_ns(
    const WorkRange* ranges, int thread_count, Py_ssize_t unit_count, int64_t elapsed_ns
) noexcept nogil:
    """The time that a region saved over its fastest thread alone, minus the delay to other work."""
    cdef double min_ns_per_unit = 0, queued_ns = 0
    cdef int thread
    for thread in range(thread_count):
        if ranges[thread].ns_per_unit and (
            not min_ns_per_unit or ranges[thread].ns_per_unit < min_ns_per_unit
        ):
            min_ns_per_unit = ranges[thread].ns_per_unit
        queued_ns = max(queued_ns, ranges[thread].queued_ns)
    return min_ns_per_unit * unit_count - elapsed_ns - queued_ns


cdef int prepare_team(CallerState* caller, int thread_count) noexcept nogil:
    """Start any missing workers, and return the team size for the next parallel region."""
    cdef int64_t start
    if caller.pool_state == STALE:
        return thread_count
    caller.pool_state = USED
    if thread_count > caller.worker_count + 1:
        start = clock_ns()
        set_team_affinity(
            caller, get_startup_team_size(thread_count), get_reserved_core(caller, thread_count)
        )
        sched_yield()
        backoff.record_startup_time(clock_ns() - start)
    # libgomp ends the workers that a region does not use, so a small job includes them, idle.
    caller.worker_count = max(
        thread_count - 1, min(caller.worker_count, get_thread_limit(caller) - 1)
    )
    return caller.worker_count + 1


cdef void run_region(
    Task task, void* job, Py_ssize_t unit_count, WorkRange* ranges, int thread_count,
    double estimate_ns,
) noexcept nogil:
    cdef Py_ssize_t chunk_size = 1 + <Py_ssize_t>(unit_count * <double>CHUNK_NS / estimate_ns)
    cdef int thread
    # Long jobs use large chunks, which keeps the hardware prefetcher effective.
    chunk_size = max(chunk_size, unit_count // (32 * thread_count))
    for thread in range(thread_count):
        ranges[thread].start = unit_count * thread // thread_count
        ranges[thread].next.store(ranges[thread].start, memory_order_relaxed)
        ranges[thread].stop = unit_count * (thread + 1) // thread_count
    cdef CallerState* caller = get_caller_state()
    cdef bint backward = not caller.went_backward and estimate_ns < MAX_CACHED_JOB_NS
    caller.went_backward = backward
    cdef int team_size = prepare_team(caller, thread_count)
    cdef int caller_core = get_reserved_core(caller, team_size)
    cdef const CoreSet* cores = &caller.cores if caller.shares_affinity else NULL
    cdef int64_t start = clock_ns()
    cdef bint was_idle = start - caller.wake_state.last_region_end > MIN_IDLE_NS
    for thread in prange(team_size, num_threads=team_size, schedule="static", chunksize=1):
        if threadid():
            set_worker_affinity(get_worker_state(), cores, caller_core)
        elif was_idle and not thread:
            sched_yield()  # lets a worker that woke on this core migrate
        if thread < thread_count:
            ranges[thread].has_started.store(True, memory_order_relaxed)
            if threadid():
                ranges[thread].queued_ns = backoff.poll_queue_wait_ns(
                    &get_worker_state().queue_wait, start
                )
            run_chunks(task, job, ranges, thread_count, thread, chunk_size, backward)
        if not thread and get_team_size() == team_size:
            wait_for_workers(ranges, thread_count)
    cdef int64_t end = clock_ns()
    caller.wake_state.last_region_end, caller.wake_state.should_always_wake = end, False
    cdef double gain_ns = estimate_gain_ns(ranges, thread_count, unit_count, end - start)
    if not backoff.update_backoff(gain_ns, end):
        release_workers(caller)


cdef int run_task(
    Task task, void* job, Py_ssize_t unit_count, int thread_count, double estimate_ns
) except -1:
    """Run `task` on all `unit_count` units of `job`, with the GIL released."""
    cdef vector[WorkRange] ranges = vector[WorkRange](thread_count if thread_count > 1 else 0)
    cdef int _once
    active_caller_count.fetch_add(1, memory_order_relaxed)
    with nogil:
        if thread_count == 1:
            task(job, 0, 0, unit_count, True)
        elif get_caller_state().pool_state != STALE:
            run_region(task, job, unit_count, ranges.data(), thread_count, estimate_ns)
        else:
            for _once in prange(1, num_threads=1):  # a nested region does not use the stale pool
                run_region(task, job, unit_count, ranges.data(), thread_count, estimate_ns)
        active_caller_count.fetch_sub(1, memory_order_relaxed)
    return 0


def get_max_thread_count() -> int:
    """Return the maximum thread count of a call from this thread."""
    refresh_affinity(get_caller_state(), clock_ns())
    return get_thread_limit(get_caller_state())


def get_openmp_limit() -> int:
    return get_openmp_max_threads()


def set_process_limit(int limit) -> None:
    """Set the thread limit of the process. 0 restores the default."""
    global saved_openmp_limit, process_limit, limit_version
    refresh_affinity(get_caller_state(), clock_ns())
    limit_version += 1
    saved_openmp_limit, process_limit = get_openmp_max_threads(), limit


def get_threadpoolctl_limit() -> int:
    """Return the process limit, lowered by the calling thread's `set_threadpoolctl_limit`."""
    return get_capped_limit(get_caller_state())


def set_threadpoolctl_limit(int limit) -> None:
    """Lower the process limit for the calling thread, until the next `set_process_limit`."""
    cdef CallerState* caller = get_caller_state()
    caller.cap, caller.cap_version = max(limit, 1), limit_version


def set_cpu_quota(int core_count) -> None:
    """Limit the default thread count to `core_count`, the CPU quota of the process."""
    global cpu_quota
    cpu_quota = core_count


def swap_thread_local_limit(int limit) -> int:
    """Set the calling thread's own limit (0 for none), and return the previous one."""
    cdef CallerState* caller = get_caller_state()
    previous, caller.limit = caller.limit, limit
    return previous


def swap_pinned_flag(bint pinned) -> bool:
    """Record whether the user has set the calling thread's affinity; return the previous value."""
    cdef CallerState* caller = get_caller_state()
    previous, caller.is_pinned = caller.is_pinned, pinned
    refresh_affinity(caller, 0)  # time 0 forces another refresh, since the affinity changes next
    if previous and caller.worker_count:
        # Other libraries share these workers, so reset their affinity now, not at the next job.
        with nogil:
            set_team_affinity(caller, caller.worker_count + 1, -1)
            release_workers(caller)
    return previous


def release_idle_workers() -> None:
    """Release the calling thread's idle workers. The next large call starts them again."""
    release_workers(get_caller_state())


def reset_backoff() -> None:
    """Reset the back-off, so that the next large call runs in parallel."""
    backoff.reset_backoff()
    get_caller_state().wake_state.should_always_wake = True


cdef void before_fork() noexcept nogil:
    """Empty libgomp's pool, or mark it STALE for the child. libomp reinitializes its own."""
    cdef CallerState* caller = get_caller_state()
    caller.child_pool_state = UNUSED
    if not is_libgomp:
        return
    if caller.pool_state == USED and park_workers():
        caller.worker_count = caller.wake_state.last_region_end = 0
    elif caller.pool_state == STALE or not is_only_thread():
        caller.child_pool_state = STALE


cdef void after_fork_in_child() noexcept nogil:
    cdef CallerState* caller = get_caller_state()
    caller.pool_state, caller.worker_count = caller.child_pool_state, 0
    active_caller_count.store(0)


if pthread_atfork(before_fork, NULL, after_fork_in_child):
    raise MemoryError("cannot register the handlers for fork")
