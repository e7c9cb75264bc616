"""Trigonometric and hyperbolic functions, logarithms and roots on their hardest inputs."""

from fractions import Fraction

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OPS
from mpmath import mp

from tests.support.mpmath_reference import assert_within_bound
from tests.support.samples import (
    BFLOAT16,
    FLOAT32_AND_FLOAT64,
    FLOATS,
    WIDE_FLOATS,
    assert_same,
    get_edge_values,
    make_all_pairs,
    parametrize_dtype,
    sample_bit_patterns,
)
from tools.accuracy.error_metrics import measure_error

NUMPY_FLOATS = [dtype for dtype in FLOATS if dtype != BFLOAT16]


@pytest.mark.parametrize(
    ("name", "dtype", "operands", "expected"),
    [
        ("sin", "f4", [2.0**40], -0.405705),
        ("cos", "f4", [3e33], -0.5810537),
        ("sin", "f4", [355], -3.0144354e-05),
        ("tan", "f8", [2.0**200], 0.5455220466806839),
        ("sinh", "f4", [-89.25], -2.8823884e38),
        ("arccosh", "f4", [4e27], 64.24924),
        ("log2", "f4", [1 + 2**-22], 3.4396527e-07),
        ("arcsinh", "f4", [-30000], -11.0021),
        ("logit", "f4", [0.5 + 2**-24], 2.0**-22),
        ("ndtr", "f4", [-13], 6.117164e-39),
        ("logaddexp", "f4", [3e38, 3e38], 3e38),
        ("logaddexp", "f8", [0, -700], 9.85967654375977e-305),
    ],
)
@pytest.mark.parametrize("length", [1, 131])
def test_inputs_prone_to_cancellation_or_overflow(name, dtype, operands, expected, length):
    result = getattr(cw, name)(*(np.full(length, x, dtype) for x in operands))
    true_value = np.full(length, expected, dtype).astype(np.longdouble)
    assert measure_error(result, true_value).max() <= OPS[name].error_bound.ulp


def find_floats_near_half_pi_multiples(dtype):
    """Return for each exponent a float very near a multiple of pi / 2, by continued fractions."""
    info = np.finfo(dtype)
    with mp.workprec(1400):
        two_over_pi = Fraction(int(mp.ldexp(2 / mp.pi, 1300)), 2**1300)
    exponents = np.arange(-info.nmant, info.maxexp - info.nmant)
    significands = [
        (two_over_pi * Fraction(2) ** exponent)
        .limit_denominator(2 ** (info.nmant + 1) - 1)
        .denominator
        for exponent in exponents.tolist()
    ]
    return np.ldexp(np.array(significands, dtype), exponents)


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@parametrize_dtype(FLOAT32_AND_FLOAT64)
def test_worst_case_range_reduction_at_every_exponent(name, dtype):
    x = find_floats_near_half_pi_multiples(dtype)
    assert np.median(np.minimum(abs(np.sin(x)), abs(np.cos(x)))) < np.finfo(dtype).eps
    assert_within_bound(OPS[name], getattr(mp, name), getattr(cw, name)(x), x)


@parametrize_dtype(FLOATS)
def test_sin_and_cos_are_at_most_one_and_cosh_at_least_one(dtype):
    near_extrema = np.add.outer(np.arange(40) * np.pi / 2, np.linspace(-1e-3, 1e-3, 2001)).astype(
        dtype
    )
    assert abs(cw.sin(near_extrema)).max() == abs(cw.cos(near_extrema)).max() == 1
    assert cw.cosh(near_extrema).min() == 1


@pytest.mark.parametrize("name", ["arctan2", "hypot", "logaddexp"])
@parametrize_dtype(NUMPY_FLOATS)
@np.errstate(all="ignore")
def test_zeros_infinities_and_nan_match_numpy(name, dtype):
    magnitudes = np.array([0, 7, np.inf, np.nan], dtype)
    a, b = make_all_pairs(*[np.append(magnitudes, -magnitudes)] * 2)
    special = (abs(a) != 7) | (abs(b) != 7)
    if name == "logaddexp":
        special = ~np.isfinite(a + b)
    a, b = np.tile(a[special], 3), np.tile(b[special], 3)
    expected = getattr(np, name)(a.astype(np.longdouble), b.astype(np.longdouble)).astype(dtype)
    assert_same(getattr(cw, name)(a, b), expected, [a, b])


@parametrize_dtype(WIDE_FLOATS)
def test_hypot_of_a_pythagorean_triple_is_exact_at_every_scale(dtype):
    info = np.finfo(dtype)
    scale = np.ldexp(dtype.type(1), np.arange(info.minexp - info.nmant, info.maxexp - 3))
    assert_same(cw.hypot(5 * scale, -12 * scale), 13 * scale)


@pytest.mark.parametrize("name", ["hypot", "logaddexp"])
@parametrize_dtype(FLOATS)
def test_op_is_commutative(name, dtype, rng):
    a, b = rng.standard_normal((2, 1000)).astype(dtype)
    assert_same(getattr(cw, name)(a, b), getattr(cw, name)(b, a), [a, b])


@parametrize_dtype(WIDE_FLOATS)
def test_logaddexp_of_probabilities_that_sum_to_one(dtype, rng):
    a = -rng.uniform(0.2, 0.7, 500).astype(dtype)
    a = np.append(a, np.array(["-0.4622442832082466631", "-0.4800996072475801035"], dtype))
    b = np.log(-np.expm1(a))
    b[-2:] = np.array(["-0.99389680912333379343", "-0.96422589709574478914"], dtype)
    result = cw.logaddexp(a, b)
    assert_within_bound(OPS["logaddexp"], lambda a, b: mp.log(mp.exp(a) + mp.exp(b)), result, a, b)


@parametrize_dtype(NUMPY_FLOATS)
def test_every_power_of_two_is_exact(dtype):
    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    powers = np.ldexp(dtype.type(1), exponents)
    assert_same(cw.exp2(exponents.astype(dtype)), powers)
    assert_same(cw.log2(powers), exponents.astype(dtype))


@parametrize_dtype(NUMPY_FLOATS)
def test_every_power_of_ten_gives_its_exponent(dtype):
    exponents = np.arange(int((np.finfo(dtype).nmant + 1) / np.log2(5)) + 1)
    powers = np.array([f"1e{k}" for k in exponents]).astype(dtype)
    assert_same(cw.log10(powers), exponents.astype(dtype))


@parametrize_dtype(NUMPY_FLOATS)
def test_cbrt_of_a_perfect_cube_is_exact_at_every_scale(dtype, rng):
    info = np.finfo(dtype)
    largest = int(2 ** ((info.nmant + 1) / 3))
    roots = np.arange(1, largest + 1, 1 + largest // 300_000).astype(dtype)
    exponents = rng.integers(
        (info.minexp - info.nmant) // 3 + 1, (info.maxexp - info.nmant) // 3, roots.size
    )
    for x in (roots, -np.ldexp(roots, exponents)):
        assert_same(cw.cbrt(x * x * x), x, [x])


@pytest.mark.parametrize("name", ["radians", "degrees", "deg2rad", "rad2deg"])
@parametrize_dtype(NUMPY_FLOATS)
@np.errstate(all="ignore")
def test_angle_conversions_match_numpy_bitwise(name, dtype, rng):
    x = np.append(get_edge_values(dtype), sample_bit_patterns(dtype, 5000, rng))
    assert_same(getattr(cw, name)(x), getattr(np, name)(x), [x])


@parametrize_dtype(FLOATS)
def test_xlogy_of_zero_is_zero_unless_y_is_nan(dtype):
    y = np.array([0, -1, np.inf, 2, np.nan] * 14, dtype)
    assert_same(cw.xlogy(0, y), np.array([0, 0, 0, 0, np.nan] * 14, dtype))
