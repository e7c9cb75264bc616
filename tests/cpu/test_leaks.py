"""Calls leak neither references nor memory, whether they succeed or raise."""

import ctypes
import gc
import sys

import cwise as cw
import numpy as np
import pytest

from tests.support.memory import read_kilobytes, skip_under_asan
from tests.support.multi_output import divide_both

pytestmark = [
    pytest.mark.stress,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
]


@pytest.fixture
def disable_huge_pages():
    """Disable transparent huge pages, which would make unused parts of the heap resident."""
    prctl, set_thp_disable = ctypes.CDLL(None).prctl, 41
    assert prctl(set_thp_disable, 1, 0, 0, 0) == 0
    yield
    prctl(set_thp_disable, 0, 0, 0, 0)


@skip_under_asan
def test_a_million_calls_leak_nothing(disable_huge_pages):
    x, ints, out = np.linspace(-1, 1, 9), np.arange(9), np.empty(9)
    mask, scalar, large = x > 0, float("0.37"), np.ones(2**15)
    masked, huge = np.ma.masked_equal(ints, 0), 10**30
    quantized = cw.quantize(x, np.int8)
    fused = cw.fuse(lambda a: np.sin(a * scalar) + cw.relu(a).sum())
    valid_calls = [
        lambda: cw.exp(x),
        lambda: cw.add(scalar, scalar),
        lambda: cw.clip(x, None, scalar, out=out, where=mask),
        lambda: cw.add(out[::-1], 0, out=out),
        lambda: cw.astype(x[::2], "float16"),
        lambda: cw.multiply(x, huge),
        lambda: cw.relu([1, 2]),
        lambda: cw.relu(large),
        lambda: cw.add(quantized, quantized, out=cw.relu(quantized)),
        lambda: divide_both(ints, 3),
        lambda: fused(x, out=out),
        lambda: cw.abs(masked),
    ]
    invalid_calls = [
        lambda: cw.floor_divide(ints, ints),
        lambda: cw.remainder(ints, 0, out=ints),
        lambda: cw.add(x, large),
        lambda: cw.add(ints, huge),
        lambda: cw.relu(x, out=ints),
        lambda: cw.relu("text"),
        lambda: cw.relu(x, unknown=scalar),
        lambda: divide_both(ints, ints),
    ]

    def run_and_measure(repetition_count):
        failure_count = 0
        for _ in range(repetition_count):
            for call in valid_calls:
                call()
            for call in invalid_calls:
                try:
                    call()
                except (ArithmeticError, TypeError, ValueError):
                    failure_count += 1
        assert failure_count == repetition_count * len(invalid_calls)
        gc.collect()
        watched = [x, ints, out, mask, scalar, large, masked, huge, quantized, fused, divide_both]
        watched += [x.dtype, ints.dtype, np.dtype("float16"), np.sin, cw.relu, cw.add]
        reference_counts = [sys.getrefcount(value) for value in watched]
        return (
            reference_counts,
            sys.getallocatedblocks(),
            read_kilobytes("/proc/self/status", "VmRSS"),
        )

    reference_counts, block_count, resident_kb = run_and_measure(500)
    later_reference_counts, later_block_count, later_resident_kb = run_and_measure(
        10**6 // len(valid_calls + invalid_calls)
    )
    assert later_reference_counts == reference_counts
    # A leak in one kind of call would be 50,000 blocks of 32 bytes or more.
    assert later_block_count - block_count < 1000
    assert later_resident_kb - resident_kb < 1024
