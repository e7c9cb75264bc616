"""Reads the Linux scheduler's statistics for this process's threads.

On a system without /proc, the functions behave as if the process had no threads.
"""

import os
import threading
from contextlib import suppress

TASK_DIRECTORY = "/proc/self/task"
HAS_PROCFS = os.path.isdir(TASK_DIRECTORY)


def read_procfs_file_per_thread(file_name: str) -> dict[int, bytes]:
    """Return the first 512 bytes of /proc/self/task/<id>/<file_name>, by thread ID."""
    contents = {}
    for thread_id in os.listdir(TASK_DIRECTORY) if HAS_PROCFS else ():
        with suppress(OSError), open(f"{TASK_DIRECTORY}/{thread_id}/{file_name}", "rb", 0) as file:
            contents[int(thread_id)] = file.read(512)
    return contents


def is_other_thread_running() -> bool:
    """Return whether any thread except the caller is in state R (running or runnable)."""
    return any(
        stat.rpartition(b") ")[2].startswith(b"R")
        for thread_id, stat in read_procfs_file_per_thread("stat").items()
        if thread_id != threading.get_native_id()
    )


def read_run_queue_delays() -> dict[int, float]:
    """Return the cumulative seconds that each thread has waited for a CPU, by thread ID."""
    schedstats = read_procfs_file_per_thread("schedstat")
    return {thread_id: int(line.split()[1]) / 1e9 for thread_id, line in schedstats.items()}


def measure_delay_since(initial_delays: dict[int, float]) -> float:
    """Return the sum of all threads' run-queue delays since `initial_delays`, in seconds."""
    return sum(
        seconds - initial_delays.get(thread_id, 0)
        for thread_id, seconds in read_run_queue_delays().items()
    )
