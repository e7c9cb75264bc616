"""The public functions that set the thread count and the CPU affinity of cwise's calls."""

import operator
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from cwise._api.cpu_quota import get_cpu_quota
from cwise._api.threadpoolctl_controller import register_with_threadpoolctl
from cwise._cpu.runtime import threads as runtime

MAX_THREAD_COUNT = 1024
MAX_CORE_ID = 2**16 - 1
CPU_QUOTA = get_cpu_quota()


def validate_thread_count(count: int, label: str) -> int:
    """Return `count` as an int. `label` names the parameter in error messages."""
    try:
        count = operator.index(count)
    except TypeError:
        raise TypeError(f"{label} must be an integer, got {count!r}") from None
    if not 1 <= count <= MAX_THREAD_COUNT:
        raise ValueError(f"{label} must be between 1 and {MAX_THREAD_COUNT}, got {count}")
    return count


def get_num_threads() -> int:
    """Return the maximum thread count of a call. Small inputs and CPU contention reduce it."""
    return runtime.get_max_thread_count()


def set_num_threads(n: int) -> None:
    """Set the maximum thread count of a call to `n`, for the whole process."""
    count = validate_thread_count(n, "set_num_threads: n")
    runtime.set_process_limit(count)
    if runtime.OPENMP and count > runtime.get_openmp_limit():
        register_with_threadpoolctl()


def pin_calling_thread(cores: set[int], exit_stack: ExitStack) -> None:
    """Set this thread's affinity until `exit_stack` closes. Workers adopt it at their next job."""
    exit_stack.callback(runtime.swap_pinned_flag, runtime.swap_pinned_flag(True))
    exit_stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
    try:
        os.sched_setaffinity(0, cores)
        unavailable = cores - os.sched_getaffinity(0)
    except OSError:
        unavailable = cores
    if unavailable:
        raise ValueError(f"threads: cores {sorted(unavailable)} are not available to this process")


@contextmanager
def limit_calling_thread(count: int, cores: set[int] | None) -> Iterator[None]:
    with ExitStack() as exit_stack:
        if cores:
            pin_calling_thread(cores, exit_stack)
        exit_stack.callback(runtime.swap_thread_local_limit, runtime.swap_thread_local_limit(count))
        yield


def threads(
    n: int | None = None, *, cores: Iterable[int] | None = None
) -> AbstractContextManager[None]:
    """Return a context manager that limits the calls of the current thread to `n` threads.

    `cores` (Linux only) also sets the CPU affinity of the thread and its workers, and `n` then
    defaults to the number of cores. The limit and the affinity are restored on exit.
    """
    if cores is None:
        if n is None:
            raise TypeError("threads: at least one of n and cores is required")
        return limit_calling_thread(validate_thread_count(n, "threads: n"), None)
    if not hasattr(os, "sched_setaffinity"):
        raise NotImplementedError("threads: cores is supported only on Linux")
    try:
        core_ids = set(map(operator.index, cores))
    except TypeError:
        raise TypeError(f"threads: cores must be an iterable of integers, got {cores!r}") from None
    if not core_ids or min(core_ids) < 0 or max(core_ids) > MAX_CORE_ID:
        raise ValueError(
            f"threads: cores must contain one or more IDs between 0 and {MAX_CORE_ID}, "
            f"got {sorted(core_ids)}"
        )
    count, label = (len(core_ids), "len(cores)") if n is None else (n, "n")
    return limit_calling_thread(validate_thread_count(count, f"threads: {label}"), core_ids)


runtime.set_cpu_quota(min(CPU_QUOTA or MAX_THREAD_COUNT, MAX_THREAD_COUNT))
if _setting := os.environ.get("CWISE_NUM_THREADS"):
    if not _setting.strip().isdecimal():
        raise ValueError(f"CWISE_NUM_THREADS must be a positive integer, got {_setting!r}")
    set_num_threads(validate_thread_count(int(_setting), "CWISE_NUM_THREADS"))
