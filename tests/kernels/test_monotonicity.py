"""Monotonic ops stay at their asymptotes, and are monotonic after rounding where documented."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS

from tests.support.samples import (
    FLOATS_UP_TO_64_BITS,
    WIDE_FLOATS,
    parametrize_dtype,
    parametrize_ops,
)
from tools.accuracy.monotonicity import (
    find_worst_reversal,
    get_floats_around,
    get_reversal_bound,
    iterate_ascending_samples,
)
from tools.accuracy.sampling import get_breakpoints


@parametrize_ops(definition for definition in OP_DEFINITIONS if definition.monotonicity)
@parametrize_dtype(FLOATS_UP_TO_64_BITS)
def test_reversals_are_within_the_bound(definition, dtype):
    magnitudes = np.concatenate([*get_breakpoints(np.float32), np.arange(0, 50, 0.01)])
    chunks = [
        get_floats_around(np.append(magnitudes, -magnitudes), dtype, 32),
        *iterate_ascending_samples(definition, dtype, 1),
    ]
    assert find_worst_reversal(definition, chunks).error <= get_reversal_bound(definition)


@parametrize_dtype(WIDE_FLOATS)
@pytest.mark.parametrize("interval", [(-120, 50), (16, 18), (36, 38), (-1e-4, 1e-4), (-1.0001, -1)])
def test_sigmoid_is_nondecreasing_on_a_grid(dtype, interval):
    assert (np.diff(cw.sigmoid(np.linspace(*interval, 100_001, dtype=dtype))) >= 0).all()
