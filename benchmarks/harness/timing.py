"""Times several implementations in interleaved repetitions, and detects CPU contention.

"Backoff" is cwise's policy of running single-threaded for a while after a parallel call was
slowed by contention. `threads.reset_backoff()` resets it.
"""

import math
import time
from collections.abc import Callable, Mapping
from itertools import repeat
from typing import Any

from cwise._cpu.runtime import threads

from benchmarks.harness import scheduler

Call = Callable[[], Any]

REPETITION_COUNT = 3
MAX_RETRY_COUNT = 3  # additional repetitions for a call that was contended in all earlier ones
MIN_BATCH_SECONDS = 100e-6  # makes the overhead of reading the clock negligible
IDLE_TIMEOUT_SECONDS = 0.5
MAX_STALL_SECONDS = 0.03  # a few scheduler time slices
# A repetition is contended if its threads' run-queue delay reaches this fraction of its duration.
MAX_DELAY_FRACTION = 0.2

# `measure_min_times` appends the name of each call that was contended in every repetition.
# `Report.add_table` moves the names to the current record.
contended_names: list[str] = []


def wait_for_idle_threads() -> None:
    """Wait until no library's worker threads busy-wait, since they would slow the next call."""
    threads.release_idle_workers()
    if not scheduler.HAS_PROCFS:
        time.sleep(0.005)
    deadline = time.perf_counter() + IDLE_TIMEOUT_SECONDS
    while scheduler.is_other_thread_running() and time.perf_counter() < deadline:
        time.sleep(0.0005)


def measure_repetition(call: Call, seconds: float, backoff_reset_count: int = 2) -> float:
    """Run `call` in batches for about `seconds`, and return the fastest batch's time per call."""
    min_time, batch_size, batch_count = math.inf, 1, 0
    repetition_start = time.perf_counter()
    while True:
        # Reset the backoff before the first batches, so that neither a backoff caused by another
        # implementation nor starting the worker threads is attributed to `call`.
        if batch_count < backoff_reset_count:
            threads.reset_backoff()
        start = time.perf_counter()
        for _ in repeat(None, batch_size):
            call()
        end = time.perf_counter()
        min_time, batch_count = min(min_time, (end - start) / batch_size), batch_count + 1
        # The first three batches get a longer limit, so that one stall is not the only sample.
        time_limit = seconds * (1 if batch_count > 3 else 5)
        if end - start < MIN_BATCH_SECONDS:
            batch_size *= 2
        elif end - repetition_start > time_limit:
            return min_time


def measure_min_times(calls: Mapping[str, Call], seconds: float) -> dict[str, float]:
    """Return the minimum time of each of `calls`, running each for about `seconds` in total.

    A call that exceeds `seconds` gets two repetitions, or one if it exceeds `5 * seconds`. A call
    that is contended in every repetition is retried until it has used `10 * seconds`. If it is
    shorter than MAX_STALL_SECONDS, it is then measured once more without resetting the backoff.
    """
    min_times, total_times = dict.fromkeys(calls, math.inf), dict.fromkeys(calls, 0.0)
    uncontended_names: set[str] = set()
    for repetition in range(REPETITION_COUNT + MAX_RETRY_COUNT):
        for name, call in calls.items():
            if name in uncontended_names:
                budget_factor = 5 if repetition < 2 else 1 if repetition < REPETITION_COUNT else 0
            else:
                budget_factor = 10
            if total_times[name] > budget_factor * seconds:
                continue
            wait_for_idle_threads()
            initial_delays, start = scheduler.read_run_queue_delays(), time.perf_counter()
            call_time = measure_repetition(call, seconds / REPETITION_COUNT)
            min_times[name] = min(min_times[name], call_time)
            total_times[name] += (elapsed := time.perf_counter() - start)
            if scheduler.measure_delay_since(initial_delays) < MAX_DELAY_FRACTION * elapsed:
                uncontended_names.add(name)
    for name, call in calls.items():
        if name in uncontended_names:
            continue
        contended_names.append(name)
        if min_times[name] < MAX_STALL_SECONDS:
            call_time = measure_repetition(call, seconds / REPETITION_COUNT, backoff_reset_count=0)
            min_times[name] = min(min_times[name], call_time)
    return min_times


def get_time_budget(size: int, effort: float) -> float:
    """Return the seconds for which to time each implementation on `size` elements."""
    return effort * (0.002 if size < 2**12 else 0.009 if size < 2**22 else 0.06)


def measure_call_rate(call: Call, seconds: float) -> float:
    """Return the sustained calls per second, including stalls and without resetting the backoff."""
    start, call_count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or not call_count:
        call()
        call_count += 1
    return call_count / elapsed
