"""Runs ops on a given number of threads, and records how many threads they use."""

from contextlib import contextmanager

import cwise as cw
import pytest
from cwise._cpu import profiling
from cwise._cpu.runtime import threads

needs_openmp = pytest.mark.skipif(not cw.info()["openmp"], reason="this build has no OpenMP")


@contextmanager
def record_thread_counts():
    """Yield a list to which each op call appends its thread count."""
    counts = []

    def record_call(name, element_count, thread_count, *times):
        counts.append(thread_count)

    profiling.PROFILE_CALLBACKS.append(record_call)
    try:
        yield counts
    finally:
        profiling.PROFILE_CALLBACKS.remove(record_call)


def run_with_threads(count, call):
    """Run `call` with a limit of `count` threads, and return its result and its thread count.

    The back-off is reset first: it would make the call serial after threads had proved slower.
    """
    cw.set_num_threads(count)
    with record_thread_counts() as counts:
        threads.reset_backoff()
        result = call()
    threads.release_idle_workers()  # otherwise idle workers would spin during the next test
    return result, counts[-1]
