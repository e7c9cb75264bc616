"""Ops on arrays whose size exceeds the range of int32."""

import sys

import cwise as cw
import numpy as np
import pytest

from tests.support.memory import read_kilobytes

pytestmark = [
    pytest.mark.stress,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
]


def test_more_than_2_to_the_31_elements():
    if read_kilobytes("/proc/meminfo", "MemAvailable") < 4 << 20:
        pytest.skip("needs 4 GiB of free memory")
    size = 2**31 + 1001
    x = cw.subtract(np.broadcast_to(np.int8(2), size), 5)
    x[-1000:] = 4
    cw.abs(x, out=x)
    assert (x[:-1000].min(), x[:-1000].max(), x[-1000:].tolist()) == (3, 3, [4] * 1000)
    rows = x[: size // 2**20 * 2**20].reshape(-1, 2**20)[::-1]
    cw.fuse(lambda a, b: a * 2 + b)(rows, np.ones(2**20, np.int8), out=rows)
    assert (rows.min(), rows.max(), x[-1001]) == (7, 7, 3)
    x[-2] = 0
    with pytest.raises(ZeroDivisionError, match=f"at index {size - 2}$"):
        cw.floor_divide(100, x, out=x)
    assert (x[0], x[-1]) == (7, 4)
