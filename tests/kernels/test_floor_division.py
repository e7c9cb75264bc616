"""floor_divide and remainder, compared with Python integers and exact fractions."""

import operator

import cwise as cw
import numpy as np
import pytest

from tests.support.exact_reference import (
    cast_exactly,
    compute_exact_result,
    convert_to_fraction,
    floor_divide_exactly,
    round_fraction,
)
from tests.support.samples import (
    FLOATS,
    INTEGERS,
    WIDE_FLOATS,
    assert_same,
    enumerate_values,
    get_edge_values,
    get_float_info,
    make_all_pairs,
    parametrize_dtype,
    sample_bit_patterns,
    sample_values,
    widen_half,
)

each_division = pytest.mark.parametrize(
    ("op", "python_op"),
    [(cw.floor_divide, operator.floordiv), (cw.remainder, operator.mod)],
    ids=["floor_divide", "remainder"],
)


def compute_with_python_ints(function, a, b):
    return (function(a.astype(object), b.astype(object)) % 2**64).astype(np.uint64).astype(a.dtype)


def sample_divisors(dtype, count, rng):
    powers = np.left_shift(1, np.arange(8 * dtype.itemsize, dtype=dtype))
    near = [powers, powers - 1, powers + 1, -powers]
    values = np.concatenate([get_edge_values(dtype), sample_bit_patterns(dtype, count, rng), *near])
    return np.unique(values[values != 0])


def sample_hard_dividends(b, count, rng):
    """Return a row for each divisor in `b`: edge values, and multiples of it plus -1, 0 and 1.

    A quotient that is estimated with a reciprocal is most likely to be off by one there.
    """
    b = b[:, None]
    with np.errstate(over="ignore"):
        multiples = sample_bit_patterns(b.dtype, count, rng) // b * b
    return np.hstack(
        [multiples, multiples - 1, multiples + 1, np.tile(get_edge_values(b.dtype), b.shape)]
    )


@each_division
@parametrize_dtype(INTEGERS)
def test_integers_by_arrays_and_by_scalars(op, python_op, dtype, rng):
    b = sample_divisors(dtype, 300, rng)
    a = sample_hard_dividends(b, 60, rng)
    broadcast_divisors = np.repeat(b, a.shape[1]).reshape(a.shape)
    expected = compute_with_python_ints(python_op, a, broadcast_divisors)
    assert_same(op(a, broadcast_divisors), expected, [a, broadcast_divisors])
    for scalars in (b, b.tolist()):
        assert_same(np.array(list(map(op, a, scalars))), expected, [a, broadcast_divisors])


@each_division
@parametrize_dtype([dtype for dtype in INTEGERS if dtype.itemsize <= 2])
def test_every_8_and_16_bit_dividend_by_scalars(op, python_op, dtype, rng):
    a = enumerate_values(dtype)
    for b in a[a != 0] if dtype.itemsize == 1 else sample_divisors(dtype, 20, rng):
        assert_same(op(a, b), python_op(a.astype(np.int32), b).astype(dtype), [a, b])


@np.errstate(all="ignore")
def sample_finite_pairs(dtype, count, rng):
    """Return finite nonzero dividends and divisors. Half have a quotient near an integer."""
    b = sample_values(dtype, count, rng)
    integers = np.rint(np.longdouble(2) ** rng.uniform(0, get_float_info(dtype).nmant + 4, count))
    near = cast_exactly(widen_half(b) * integers * rng.choice([-1, 1], count), dtype)
    a, b = np.concatenate([near, sample_values(dtype, count, rng)]), np.tile(b, 2)
    is_usable = np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    return a[is_usable], b[is_usable]


@parametrize_dtype(FLOATS)
def test_floats_against_exact_fractions(dtype, rng):
    a, b = sample_finite_pairs(dtype, 300 if dtype.itemsize > 8 else 1500, rng)
    quotients, remainders = cw.floor_divide(a, b), cw.remainder(a, b)
    for x, y, quotient, remainder in zip(a, b, quotients, remainders, strict=True):
        exact_quotient = floor_divide_exactly(x, y)
        nearest = round_fraction(exact_quotient, dtype)
        if np.isfinite(nearest) and convert_to_fraction(nearest) == exact_quotient:
            assert quotient == nearest, (x, y)
        else:
            assert quotient in (
                nearest,
                round_fraction(convert_to_fraction(x) / convert_to_fraction(y), dtype),
            ), (x, y)
        assert remainder == round_fraction(
            convert_to_fraction(x) - exact_quotient * convert_to_fraction(y), dtype
        ), (x, y)


@parametrize_dtype(WIDE_FLOATS)
def test_float_remainder_over_bit_patterns(dtype, rng):
    a, b = sample_finite_pairs(dtype, 30_000, rng)
    assert_same(cw.remainder(a, b), np.remainder(a, b), [a, b])


@parametrize_dtype(FLOATS)
@np.errstate(all="ignore")
def test_float_floor_of_zeros_infinities_and_small_quotients(dtype, rng):
    values = np.concatenate([get_edge_values(dtype), sample_values(dtype, 150, rng)])
    a, b = make_all_pairs(values, values)
    magnitude = np.abs(widen_half(a) / widen_half(b))
    numpy_is_exact = (magnitude < 2**20) | ~np.isfinite(magnitude)
    a, b = a[numpy_is_exact], b[numpy_is_exact]
    assert_same(cw.floor_divide(a, b), compute_exact_result("floor_divide", a, b), [a, b])


def test_floor_of_every_float16(rng):
    values = enumerate_values(np.dtype(np.float16))
    for a, b in [(values, rng.permutation(values)), (values, np.float16(3))]:
        assert_same(cw.floor_divide(a, b), compute_exact_result("floor_divide", a, b), [a, b])


@each_division
@parametrize_dtype(FLOATS)
def test_scalar_float_divisor_matches_an_array_divisor(op, python_op, dtype, rng):
    a = sample_values(dtype, 300, rng)
    for b in sample_values(dtype, 40, rng):
        assert_same(op(a, b), op(a, np.full_like(a, b)), [a, b])
