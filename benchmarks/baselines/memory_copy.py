"""The memory-bandwidth baseline: the fastest copy that transfers a given number of bytes."""

from functools import lru_cache, partial
from importlib import import_module

import cwise as cw
import numpy as np

from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, contended_names, get_time_budget, measure_min_times
from benchmarks.reporting.report import Report


@lru_cache(4)
def find_fastest_copy(transferred_bytes: int, use_torch: bool) -> Call:
    element_count = max(
        transferred_bytes // 8, 1
    )  # each element is 4 bytes read and 4 bytes written
    # cw.abs is used for its result buffers, which are aligned.
    source, destination = (cw.abs(np.ones(element_count, np.float32)) for _ in range(2))
    calls: dict[str, Call] = {
        "numpy": partial(np.copyto, destination, source),
        "cwise": partial(cw.astype, source, np.float32, destination),
    }
    if use_torch:
        to_torch = import_module("benchmarks.baselines.torch_ops").to_torch
        calls["torch"] = partial(to_torch(destination).copy_, to_torch(source))
    times = measure_min_times(calls, get_time_budget(element_count, 1))
    return calls[min(times, key=times.__getitem__)]


def get_copy_baseline(transferred_bytes: int, options: Options, report: Report) -> Call:
    """Return a copy whose reads and writes total `transferred_bytes`."""
    initial_contended_count = len(contended_names)
    copy = find_fastest_copy(transferred_bytes, check_available(options, report, "torch"))
    if len(contended_names) > initial_contended_count:
        find_fastest_copy.cache_clear()  # contention may have selected a slower copy
    return copy
