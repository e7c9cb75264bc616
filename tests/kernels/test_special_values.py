"""Inexact ops at zeros, infinities and NaN, and at the inputs whose result is exact."""

from itertools import product

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import EXACT, OP_DEFINITIONS

from tests.support.samples import (
    FLOAT32_AND_FLOAT64,
    FLOATS,
    assert_same,
    parametrize_dtype,
    parametrize_ops,
    sample_bit_patterns,
    widen_half,
)
from tools.accuracy.error_metrics import call_op, get_sampled_operand_names
from tools.accuracy.sampling import get_special_values, is_unary

INEXACT_OPS = [definition for definition in OP_DEFINITIONS if definition.error_bound is not EXACT]


@parametrize_ops(definition for definition in INEXACT_OPS if is_unary(definition))
@np.errstate(all="ignore")
def test_longdouble_has_the_limits_and_zeros_of_float64(definition):
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1e300, -1e300])
    float64_result = call_op(definition, x)
    special = ~np.isfinite(float64_result) | (float64_result == 0) | (abs(float64_result) == 1)
    assert_same(
        call_op(definition, x.astype(np.longdouble)).astype(float)[special],
        float64_result[special],
        [x[special]],
    )


@pytest.mark.parametrize(
    ("name", "low"),
    [
        *((name, 0) for name in ("sigmoid", "fast_sigmoid", "hardsigmoid", "ndtr")),
        *((name, -1) for name in ("tanh", "erf")),
    ],
)
@parametrize_dtype(FLOATS)
@np.errstate(all="ignore")
def test_bounded_ops_stay_in_range_and_reach_both_limits(name, low, dtype, rng):
    op = getattr(cw, name)
    x = np.append(
        np.linspace(-50, 50, 2**17 + 1).astype(dtype), sample_bit_patterns(dtype, 2**12, rng)
    )
    result = widen_half(op(x[~np.isnan(x)]))
    assert (result.min(), result.max()) == (low, 1)
    assert_same(op(np.array([-np.inf, np.inf], dtype)), np.array([low, 1], dtype))


@pytest.mark.parametrize(
    ("name", "at_minus_inf", "at_inf"),
    [
        *[(name, -0.0, np.inf) for name in ("silu", "gelu", "gelu_tanh", "mish", "hardswish")],
        ("softplus", 0, np.inf),
        ("log_sigmoid", -np.inf, -0.0),
        ("elu", -1, np.inf),
        ("exp", 0, np.inf),
        ("fast_exp", 0, np.inf),
        ("exp2", 0, np.inf),
        ("expm1", -1, np.inf),
        ("ndtr", 0, 1),
        ("cosh", np.inf, np.inf),
        *[(name, -np.inf, np.inf) for name in ("sinh", "arcsinh", "cbrt")],
        *[(name, np.nan, np.inf) for name in ("log2", "log10", "arccosh")],
        *[(name, np.nan, np.nan) for name in ("sin", "cos", "tan", "arcsin", "arctanh", "logit")],
        ("erfc", 2, 0),
    ],
)
@parametrize_dtype(FLOATS)
def test_ops_return_their_limits_at_infinity(name, at_minus_inf, at_inf, dtype):
    x, expected = np.array(
        [[-np.inf, np.inf, np.nan] * 23, [at_minus_inf, at_inf, np.nan] * 23], dtype
    )
    assert_same(getattr(cw, name)(x), expected)


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("exp", 0, 1),
        ("fast_exp", 0, 1),
        ("log", 1, 0),
        ("log1p", -1, -np.inf),
        ("erfc", 0, 1),
        ("sigmoid", 0, 0.5),
        ("ndtr", 0, 0.5),
        ("logit", [0, 0.5, 1], [-np.inf, 0, np.inf]),
        ("arctanh", [-1, 1], [-np.inf, np.inf]),
        *[(name, 0, 1) for name in ("cos", "cosh")],
        *[(name, 1, 0) for name in ("arccos", "arccosh")],
        ("rsqrt", [0.25, 1, 4, 64, 1024], [2, 1, 0.5, 0.125, 2**-5]),
    ],
)
@parametrize_dtype(FLOATS)
def test_exact_values_stay_exact(name, x, expected, dtype):
    assert_same(getattr(cw, name)(np.array(x, dtype)), np.array(expected, dtype))


@parametrize_ops(INEXACT_OPS)
@parametrize_dtype(FLOAT32_AND_FLOAT64)
def test_special_values_do_not_affect_adjacent_lanes(definition, dtype, rng):
    operands = [
        rng.uniform(0.1, 9, 4096).astype(dtype) for _ in get_sampled_operand_names(definition)
    ]
    expected = call_op(definition, *operands)
    for operand in operands:
        operand[::2] = rng.choice(get_special_values(dtype), 2048)
    assert_same(call_op(definition, *operands)[1::2], expected[1::2])


@parametrize_ops(INEXACT_OPS)
@parametrize_dtype(FLOAT32_AND_FLOAT64)
def test_a_nan_has_the_same_bits_in_every_position(definition, dtype):
    unsigned_dtype = f"u{dtype.itemsize}"
    nan_bits = np.array([np.nan, -np.nan, np.inf], dtype).view(unsigned_dtype) + np.uint8([1, 2, 3])
    nans = nan_bits.view(dtype)  # two quiet NaNs with payloads, and a signaling one
    op = getattr(cw, definition.name)
    for values in product([*nans, dtype.type(-np.inf)], repeat=len(definition.operands)):
        result = op(*(np.full(128, value) for value in values))
        assert np.unique(result.view(unsigned_dtype)).size == 1, values
