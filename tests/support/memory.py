"""Helpers for the tests of memory use."""

import os
from pathlib import Path

import pytest

skip_under_asan = pytest.mark.skipif(
    "libasan" in os.environ.get("LD_PRELOAD", ""),
    reason="AddressSanitizer quarantines freed memory, and cannot run under RLIMIT_AS",
)


def read_kilobytes(path, field):
    """Return the value of `field` in a /proc file such as /proc/meminfo."""
    return int(Path(path).read_text().partition(f"{field}:")[2].split()[0])
