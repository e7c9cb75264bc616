"""The limit on a fused function's memory, relative to that of the undecorated function."""

from functools import partial

import cwise as cw

from benchmarks.harness.allocation import MIB, measure_peak_bytes
from tests.support.outcomes import copy_arguments


def get_peak_byte_limit(eager_peak_bytes):
    return 2 * eager_peak_bytes + 16 * MIB


def assert_within_memory_limit(function, *args):
    """Assert that fusing `function` keeps its peak memory within the limit, on copies of `args`."""
    eager_peak_bytes, fused_peak_bytes = (
        measure_peak_bytes(partial(variant, *copy_arguments(args)))[0]
        for variant in (function, cw.fuse(function))
    )
    assert fused_peak_bytes <= get_peak_byte_limit(eager_peak_bytes), (
        f"peak memory is {fused_peak_bytes / MIB:.1f} MiB fused "
        f"and {eager_peak_bytes / MIB:.1f} MiB undecorated"
    )
