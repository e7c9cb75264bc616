"""pow on integers and floats, with scalar and array exponents."""

import ctypes
import ctypes.util

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OPS
from mpmath import mp

from tests.support.mpmath_reference import assert_within_bound
from tests.support.samples import (
    FLOAT32_AND_FLOAT64,
    FLOATS,
    FLOATS_UP_TO_64_BITS,
    INTEGERS,
    assert_same,
    enumerate_values,
    get_edge_values,
    make_all_pairs,
    parametrize_dtype,
    sample_bit_patterns,
)
from tools.accuracy.error_metrics import find_worst_case, get_error_bound
from tools.accuracy.sampling import get_special_values, sample_operand

POW = OPS["pow"]
FAST_EXPONENTS = [*range(-16, 17), 0.5, -0.5]


def compute_wrapped_powers(x, n):
    modulus = 256**x.itemsize
    powers = [pow(a, b, modulus) for a, b in zip(x.tolist(), n.tolist(), strict=True)]
    return np.array(powers, f"u{x.itemsize}").view(x.dtype)


@parametrize_dtype([np.dtype("int8"), np.dtype("uint8")])
def test_every_8_bit_pair(dtype):
    values = enumerate_values(dtype)
    exponents = values[values >= 0]
    x, n = make_all_pairs(values, exponents)
    expected = compute_wrapped_powers(x, n)
    assert_same(cw.pow(x, n), expected, [x, n])
    assert_same(np.stack([cw.pow(values, n) for n in exponents], 1).ravel(), expected, [x, n])


@parametrize_dtype(INTEGERS)
def test_integers_wrap_exactly(dtype, rng):
    values = np.concatenate(
        [get_edge_values(dtype), sample_bit_patterns(dtype, 70, rng), np.arange(9, dtype=dtype)]
    )
    exponents = values[values >= 0]
    x, n = make_all_pairs(values, exponents)
    expected = compute_wrapped_powers(x, n)
    assert_same(cw.pow(x, n), expected, [x, n])
    assert_same(np.stack([cw.pow(values, int(n)) for n in exponents], 1).ravel(), expected, [x, n])


def test_int64_is_not_computed_in_floating_point():
    for exponent in (39, np.full(67, 39)):
        assert (cw.pow(np.full(67, 3), exponent) == 4052555153018976267).all()


def test_bools_give_int8():
    x, n = make_all_pairs(np.array([False, True]), np.array([False, True]))
    assert_same(cw.power(x, n), np.int8([1, 0, 1, 1]))


@parametrize_dtype([dtype for dtype in INTEGERS if dtype.kind == "i"])
def test_a_negative_integer_exponent_raises_and_writes_nothing(dtype):
    x, out = np.full(67, 2, dtype), np.full(67, 7, dtype)
    for exponent in (-1, np.append(x[:-1], dtype.type(-3))):
        with pytest.raises(ValueError, match=r"pow.*negative"):
            cw.pow(x, exponent, out=out)
        assert (out == 7).all()


@parametrize_dtype(FLOATS)
@np.errstate(all="ignore")
def test_special_cases_match_c(dtype):
    c_pow = ctypes.CDLL(ctypes.util.find_library("m")).pow
    c_pow.argtypes, c_pow.restype = [ctypes.c_double] * 2, ctypes.c_double
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 5, 16, 17, 18, 2.5, np.inf, np.nan])
    values = np.concatenate([magnitudes, -magnitudes])
    x, y = make_all_pairs(values, values)
    expected = np.array(list(map(c_pow, x, y)))
    special = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1)
    by_scalar = np.stack([cw.pow(values.astype(dtype), float(n)) for n in values], 1).ravel()
    for result in (cw.pow(x.astype(dtype), y.astype(dtype)), by_scalar):
        assert_same(result[special], expected[special].astype(dtype), [x[special], y[special]])


@parametrize_dtype(FLOATS)
def test_exponent_one_half_differs_from_sqrt_at_negative_zero_and_infinity(dtype):
    x, expected = np.array([[-0.0, -np.inf] * 35, [0.0, np.inf] * 35], dtype)
    assert_same(cw.pow(x, 0.5), expected)
    assert_same(cw.pow(x, np.full_like(x, 0.5)), expected)


@pytest.mark.parametrize("exponent", FAST_EXPONENTS)
@parametrize_dtype(FLOATS_UP_TO_64_BITS)
@np.errstate(all="ignore")
def test_fast_paths_meet_the_bound(exponent, dtype, rng):
    info = np.finfo(np.float32 if dtype.itemsize < 8 else dtype)
    # Bases whose powers cover the whole range, including subnormals.
    bases = np.exp2(
        rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, 4096) / (exponent or 1)
    )
    x = np.concatenate(
        [sample_operand(dtype, 4096, rng), bases.astype(dtype), get_special_values(dtype)]
    )
    worst = find_worst_case(POW, [x, np.full_like(x, exponent)], lambda x, _: cw.pow(x, exponent))
    assert worst.error <= get_error_bound(POW, dtype), worst


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 0.5, 3, 4, 5])
def test_longdouble_fast_paths_meet_the_bound(exponent, rng):
    x = abs(sample_bit_patterns(np.dtype(np.longdouble), 64, rng))
    x = np.append(x[x > 0], np.sqrt(rng.uniform(1, 4, 200).astype(np.longdouble)))
    assert_within_bound(POW, lambda x: mp.power(x, exponent), cw.pow(x, exponent), x)


@parametrize_dtype(FLOATS)
def test_exponent_two_equals_the_square(dtype, rng):
    x = sample_bit_patterns(dtype, 4099, rng)
    assert_same(cw.pow(x, 2), cw.multiply(x, x))


@pytest.mark.parametrize("exponent", [1.5, -0.25, 17, -40, 2.0**40, np.inf, np.nan])
@parametrize_dtype(FLOATS)
@np.errstate(all="ignore")
def test_other_scalar_exponents_match_array_exponents_bitwise(exponent, dtype, rng):
    x = np.append(sample_bit_patterns(dtype, 999, rng), rng.uniform(-2, 2, 999).astype(dtype))
    assert_same(cw.pow(x, np.array(exponent).astype(dtype)), cw.pow(x, np.full_like(x, exponent)))


@parametrize_dtype(FLOAT32_AND_FLOAT64)
def test_representable_powers_are_exact(dtype):
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    cases = [(x, n, x**n) for x in range(-100, 101) for n in range(60) if abs(x**n) <= limit]
    x, n, expected = np.array(cases, dtype).T
    assert_same(cw.pow(x, n), expected, [x, n])
    for exponent in np.unique(n):
        assert_same(cw.pow(x[n == exponent], exponent), expected[n == exponent])
