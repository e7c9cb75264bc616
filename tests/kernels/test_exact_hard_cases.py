"""Inputs for which other libraries have had bugs, in full vectors and in the remainder loop."""

import cwise as cw
import numpy as np
import pytest
from numpy import float16, float32, float64, inf, int32, int64, nan, uint8

from tests.support.processes import get_script_output
from tests.support.samples import BFLOAT16, FLOATS, assert_same

CASES = [
    ("floor_divide", [int32], (-(2**31), -1), -(2**31)),
    ("floor_divide", [int64], (-(2**63), -1), -(2**63)),
    ("remainder", [int32, int64], (-(2**31), -1), 0),
    ("remainder", [np.int16, int32, int64, *FLOATS], (-135, 360), 225),
    ("floor_divide", [int64, np.uint64], (2**63 - 1, 3), 3074457345618258602),
    ("floor_divide", [float32, float64], (1.0, 0.1), 9),
    ("floor_divide", [float32], (9908233, 1.4540442), 6814258),
    ("floor_divide", FLOATS, (1.4, -inf), -1),
    ("floor_divide", FLOATS, (1.0, 0.0), inf),
    ("floor_divide", FLOATS, (inf, 3), nan),
    ("floor_divide", [float64], (5e-324, -2), -1),
    ("floor_divide", [float16], (2158, 3), 719),
    ("remainder", [float32], (1e9, np.pi), 1.024195),
    ("relu", FLOATS, (nan,), nan),
    ("relu", FLOATS, (-0.0,), 0.0),
    ("maximum", FLOATS, (-0.0, 0.0), 0.0),
    ("minimum", FLOATS, (0.0, -0.0), -0.0),
    ("clip", FLOATS, (0.0, nan, 1.0), nan),
    *(("clip", [np.int8, int64, *FLOATS], (x, 1, -1), -1) for x in (-5, 0, 5)),
    ("relu_grad", FLOATS, (inf, -1.0), 0),
    ("relu6_grad", FLOATS, (inf, 6.0), 0),
    ("round_away", [float64], (0.49999999999999994,), 0),
    ("round", FLOATS, (2.5,), 2),
    *(("right_shift", [int32], (-77, count), -1) for count in (31, 32, 35)),
    *(
        ("left_shift", [uint8], (201, count), expected)
        for count, expected in [(1, 146), (8, 0), (33, 0)]
    ),
    ("fmod", [float32], (-2e37, 7e-5), -1.1098455e-05),
    ("fmod", [int32], (-(2**31), -1), 0),
    ("fmod", [uint8, int32, int64], (5, 0), 0),
    ("fmod", FLOATS, (-6, 3), -0.0),
    ("nan_to_num", [float16], (-inf,), -65504),
    ("lround", FLOATS, (2.5,), 3),
]
LENGTHS = [1, 3, 64, 131]


@pytest.mark.parametrize(("name", "dtypes", "values", "expected_value"), CASES)
def test_hard_case_matches_its_expected_value(name, dtypes, values, expected_value):
    op = getattr(cw, name)
    for dtype in dtypes:
        for length in LENGTHS:
            arrays = [np.full(length, value, dtype) for value in values]
            expected = np.full(length, expected_value, int64 if name == "lround" else dtype)
            assert_same(op(*arrays), expected, arrays)
            assert_same(op(arrays[0], *values[1:]), expected, arrays)


@pytest.mark.parametrize("length", LENGTHS)
def test_float64_rounds_once_to_bfloat16(length):
    x = np.full(length, 1 + 2**-8 + 2**-40)
    assert_same(cw.astype(x, BFLOAT16), np.full(length, 1.0078125, BFLOAT16))


@pytest.mark.parametrize("bounds", [(0, 4550), (-1, 255), (-(2**80), 2**80), (None, 256)])
def test_clip_ignores_a_bound_outside_the_dtype(bounds):
    x = np.arange(256, dtype=uint8)
    assert_same(cw.clip(x, *bounds), x)


def test_overlap_past_the_first_block(rng):
    a = rng.random((300, 300))
    expected = a + a.T
    assert_same(cw.add(a, a.T, out=a), expected)


def test_non_native_byte_order_and_packed_records(rng):
    x = rng.standard_normal(131)
    records = np.zeros(x.size, [("tag", "u1"), ("value", "f8")])
    records["value"] = x
    assert_same(cw.abs(x.astype(">f4")), np.abs(x.astype(float32)))
    assert_same(cw.abs(records["value"]), np.abs(x))


def test_flush_to_zero_mode_does_not_leak():
    script = """
import struct, numpy as np, cwise as cw
tiny = 2.0**-1022
print(any(struct.pack("d", tiny / 2)))
for size in (3, 2**20):
    cw.mul_ftz(np.ones(size, np.float32), 2)
    print(any(struct.pack("d", tiny / 2)))
"""
    assert get_script_output(script).split() == ["True"] * 3
