"""`cw.profile`, `cw.info` and `python -m cwise`."""

import subprocess
import sys

import cwise as cw
import numpy as np
import pytest
from cwise._cpu.profiling import PROFILE_CALLBACKS

from tests.support.multi_output import divide_both
from tests.support.threads import run_with_threads


def test_profile_accumulates_totals_per_op():
    x = np.ones(2**20, np.int32)
    with cw.profile() as profile:
        _, thread_count = run_with_threads(2, lambda: cw.remainder(x, x))
        cw.remainder(x[:5], 2)
        divide_both(x[:9000], 2)
    cw.relu(x)
    totals = profile.ops["remainder"]
    assert (totals.calls, totals.elements, totals.threads) == (2, 2**20 + 5, thread_count)
    assert totals.kernel_ns > 0 < totals.allocation_ns
    header, *rows = (line.split() for line in profile.format_ops().splitlines())
    assert header[:4] == ["op", "calls", "elements", "threads"]
    assert sorted(row[:4] for row in rows) == [
        [f"divide_both:{divide_both.__wrapped__.__code__.co_firstlineno + 2}", "1", "9,000", "1"],
        ["remainder", "2", "1,048,581", str(thread_count)],
    ]


def test_profiles_nest_and_stop_on_an_exception():
    with cw.profile() as outer:
        with pytest.raises(ZeroDivisionError), cw.profile() as inner:
            cw.relu(1)
            cw.remainder(1, 0)
        cw.abs(1)
    assert (list(inner.ops), list(outer.ops), PROFILE_CALLBACKS) == (["relu"], ["relu", "abs"], [])


def test_the_command_prints_info():
    output = subprocess.check_output([sys.executable, "-m", "cwise"], text=True)
    lines = dict(line.split(": ") for line in output.splitlines())
    assert list(lines) == list(cw.info())
    assert all(lines[key] == str(cw.info()[key]) for key in ("isa", "threads", "openmp"))
