"""Measures the memory that a call allocates."""

import tracemalloc
from typing import Any

from benchmarks.harness.timing import Call

MIB = 2**20


def measure_peak_bytes(call: Call) -> tuple[int, Any]:
    """Return the peak number of bytes allocated during `call`, and the result of `call`."""
    tracemalloc.start()
    try:
        result = call()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()
