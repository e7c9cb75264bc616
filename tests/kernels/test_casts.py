"""Every cast rounds once, and float to integer truncates and saturates."""

import cwise as cw
import numpy as np
import pytest

from tests.support.exact_reference import cast_exactly
from tests.support.samples import (
    BFLOAT16,
    DTYPES,
    FLOATS,
    HALF_FLOATS,
    INTEGERS,
    WIDE_FLOATS,
    assert_same,
    enumerate_values,
    get_edge_values,
    get_float_info,
    parametrize_dtype,
    sample_bit_patterns,
    sample_values,
    widen_half,
)


def add_adjacent_values(x):
    if x.dtype in INTEGERS:
        return np.concatenate([x, x - 1, x + 1])
    return np.concatenate([x, np.nextafter(x, -np.inf), np.nextafter(x, np.inf)])


@np.errstate(all="ignore")
def get_rounding_boundaries(source, target, rng):
    """Return values of dtype `source` at and next to those where the cast to `target` changes."""
    points = widen_half(get_edge_values(target)).astype(np.longdouble)
    if target in FLOATS:
        integers = cast_exactly(sample_bit_patterns(np.dtype(np.int64), 1500, rng), target)
        representable = widen_half(
            np.concatenate(
                [get_edge_values(target), sample_bit_patterns(target, 1500, rng), integers]
            )
        )
        info, representable = get_float_info(target), representable.astype(np.longdouble)
        ulp_exponent = np.maximum(np.frexp(representable)[1] - 1, info.minexp) - info.nmant
        points = representable + np.ldexp(np.copysign(0.5, representable), ulp_exponent)
    return add_adjacent_values(cast_exactly(points, source))


@parametrize_dtype(name="source")
def test_astype_between_every_pair_of_dtypes(source, rng):
    for target in DTYPES:
        if source.itemsize <= 2:
            x = enumerate_values(source)
        else:
            x = np.concatenate(
                [sample_values(source, 3001, rng), get_rounding_boundaries(source, target, rng)]
            )
        assert_same(cw.astype(x, target), cast_exactly(x, target), [x], f"to {target}:")


@parametrize_dtype(HALF_FLOATS)
@parametrize_dtype(WIDE_FLOATS, "source")
def test_every_tie_of_a_16_bit_float(dtype, source):
    values = widen_half(enumerate_values(dtype))
    ordered = np.unique(values[np.isfinite(values)]).astype(np.float64)
    x = add_adjacent_values(((ordered[1:] + ordered[:-1]) / 2).astype(source))
    assert_same(cw.astype(x, dtype), cast_exactly(x, dtype), [x])


@parametrize_dtype(HALF_FLOATS)
@parametrize_dtype([np.float64, np.longdouble], "source")
def test_implicit_casts_round_once(dtype, source, rng):
    x = get_rounding_boundaries(np.dtype(source), dtype, rng)
    expected = cast_exactly(x, dtype)
    assert_same(cw.multiply(x, 1, out=np.empty(x.shape, dtype)), expected, [x])
    assert_same(cw.multiply(x, 1, dtype=dtype), expected, [x])


@parametrize_dtype([*HALF_FLOATS, np.dtype(np.float32)])
def test_python_scalars_round_once(dtype):
    precision, one = get_float_info(dtype).nmant + 1, np.ones(1, dtype)
    assert cw.multiply(one, 1 + 2.0**-precision + 2.0**-50) == 1 + 2.0 ** (1 - precision)
    for exponent in [15] if dtype == np.float16 else [40, 62, 63, 64, 100]:
        tie, above = (
            2**exponent + 2 ** (exponent - precision),
            2**exponent + 2 ** (exponent - precision + 1),
        )
        for sign in (1, -1):
            assert int(widen_half(cw.multiply(one, sign * tie))[0]) == sign * 2**exponent
            assert int(widen_half(cw.multiply(one, sign * (tie + 1)))[0]) == sign * above


@pytest.mark.parametrize("dtype_like", ["f2", "float16", np.float16, np.dtype("f2"), ">f2", float])
def test_astype_accepts_any_dtype_like(dtype_like):
    x = np.arange(5)
    result = cw.astype(x, dtype_like)
    assert result.dtype == x.astype(dtype_like).dtype
    assert result.tolist() == x.tolist()


def test_astype_to_the_same_dtype_copies():
    x = np.ones(3, BFLOAT16)
    assert not np.shares_memory(cw.astype(x, BFLOAT16), x)
