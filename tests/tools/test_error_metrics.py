"""The accuracy tools compute known errors correctly, and detect injected ones."""

import numpy as np
import pytest
from cwise._ops.table import OPS
from mpmath import mp

from tools.accuracy.error_metrics import call_op, get_error_bound, measure_error
from tools.accuracy.monotonicity import find_worst_reversal
from tools.accuracy.references import convert_array
from tools.accuracy.sweep import find_worst_case_in_chunks, iterate_float32_inputs


@pytest.mark.parametrize(
    ("result", "true_value", "error"),
    [
        (1 + 3 * 2.0**-23, 1, 3),
        (1, 1 - 2.0**-24, 1),
        (0, 2.0**-147, 4),
        (-0.0, 0.0, np.inf),
        (0.0, -1e-60, np.inf),
        (np.nan, 1, np.inf),
        (1, np.nan, np.inf),
        (np.nan, np.nan, 0),
        (np.inf, 1e300, 0),
        (np.inf, 2.0**128 - 2.0**106, 4),
        (3e38, np.inf, np.inf),
    ],
)
@np.errstate(all="ignore")
def test_measure_error_returns_ulps(result, true_value, error):
    assert measure_error(np.float32([result]), np.float64([true_value])) == error
    if true_value != 0 and np.isfinite(true_value):
        assert (
            measure_error(np.float32([result]), convert_array(np.float64([true_value]), object))
            == error
        )


@np.errstate(all="ignore")
def test_error_resolves_fractions_of_a_longdouble_ulp():
    one = np.ones(1, np.longdouble)
    with mp.workprec(200):
        true_value = convert_array(one, object) + convert_array(np.spacing(one), object) / 4
        assert measure_error(one, true_value) == 0.25


@pytest.mark.parametrize(("x", "expected_reversal"), [([0, 1, 2], 3), ([1, 2, 30, 31], np.inf)])
def test_sweep_detects_a_reversal_and_leaving_an_asymptote(x, expected_reversal):
    def faulty_op(x):
        return np.float32([0, 0.5 + 3 * 2.0**-24, 0.5, 1, 0.99, 1])[
            np.digitize(x, [1, 2, 3, 31, 32])
        ]

    assert (
        find_worst_reversal(OPS["sigmoid"], [np.float32(x)], faulty_op).error == expected_reversal
    )


@pytest.mark.parametrize("name", ["exp", "gelu_tanh", "fast_exp"])
def test_sweep_detects_a_single_wrong_result(name):
    definition = OPS[name]

    def faulty_op(x):
        result = call_op(definition, x)
        result[(x > 1) & (x < 1.002)] *= np.float32(1 + 2.0**-14)
        return result

    worst = find_worst_case_in_chunks(
        definition, iterate_float32_inputs(definition, stride=16381), faulty_op
    )
    assert worst.error > get_error_bound(definition, np.float32)
    assert 1 < worst.operands[0] < 1.002
