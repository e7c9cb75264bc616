"""Every op meets its error bound. `tools.accuracy.sweep` checks all float32 inputs."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import EXACT, OP_DEFINITIONS, OPS

from tests.support.mpmath_reference import (
    assert_within_bound,
    get_mpmath_reference,
    restrict_to_domain,
)
from tests.support.samples import (
    FLOATS_UP_TO_64_BITS,
    HALF_FLOATS,
    each_float_op,
    enumerate_values,
    parametrize_dtype,
    parametrize_ops,
    sample_bit_patterns,
)
from tools.accuracy.error_metrics import (
    call_op,
    find_worst_case,
    get_error_bound,
    get_sampled_operand_names,
    measure_error,
)
from tools.accuracy.sampling import is_unary, sample_accuracy_operands, sample_operand
from tools.accuracy.sweep import find_worst_case_in_chunks, iterate_float32_inputs

INEXACT_OPS = [definition for definition in OP_DEFINITIONS if definition.error_bound is not EXACT]
UNARY_OPS = [
    definition
    for definition in OP_DEFINITIONS
    if is_unary(definition) and definition.accepts_floats
]


def assert_meets_bound(definition, dtype, worst):
    assert worst.error <= get_error_bound(definition, dtype), worst


@parametrize_ops(UNARY_OPS)
def test_float32_bit_patterns_at_a_stride(definition):
    chunks = iterate_float32_inputs(definition, stride=16381)
    assert_meets_bound(definition, np.float32, find_worst_case_in_chunks(definition, chunks))


@each_float_op
@parametrize_dtype(FLOATS_UP_TO_64_BITS)
def test_samples_breakpoints_and_special_values(definition, dtype):
    operands = sample_accuracy_operands(definition, dtype, 2**14)
    assert_meets_bound(definition, dtype, find_worst_case(definition, operands))


@parametrize_ops(UNARY_OPS)
@parametrize_dtype(HALF_FLOATS)
def test_every_16_bit_input(definition, dtype):
    x = enumerate_values(dtype)
    options = [np.full_like(x, default) for default in definition.defaults]
    assert_meets_bound(definition, dtype, find_worst_case(definition, [x, *options]))


@parametrize_ops(INEXACT_OPS)
@np.errstate(all="ignore")
def test_longdouble_against_mpmath(definition, rng):
    dtype = np.dtype(np.longdouble)
    # Both sides of the inputs at which exp, the Gaussian and gelu_tanh become subnormal.
    tails = np.repeat([11360, 11395, 106.6, 150, 150.8, 54.1], 8) * rng.uniform(0.997, 1.003, 48)
    x = np.concatenate([sample_operand(np.float64, 160, rng), tails, -tails, [0]]).astype(dtype)
    x = np.append(
        x * (1 + np.longdouble(2) ** -60 * rng.random(x.size)), sample_bit_patterns(dtype, 32, rng)
    )
    x = x[np.isfinite(x)]
    others = [
        rng.uniform(-3, 3, x.size).astype(dtype) for _ in get_sampled_operand_names(definition)[1:]
    ]
    operands = restrict_to_domain(definition, [x, *others])
    assert_within_bound(
        definition, get_mpmath_reference(definition.name), call_op(definition, *operands), *operands
    )


@pytest.mark.parametrize(
    ("name", "x", "expected"),
    [
        ("softplus", 100, 100),
        ("softplus", -50, 1.9287499e-22),
        ("sigmoid", -18, 1.5229979e-8),
        ("gelu", -6, -5.9195258e-9),
        ("expm1", 1e-8, 1e-8),
        ("exp", -100, 3.8e-44),
        ("rsqrt", 2.0**-126, 2.0**63),
        ("rsqrt", 1e-40, 1.0000027e20),
    ],
)
def test_float32_tails_do_not_underflow_or_cancel(name, x, expected):
    result = getattr(cw, name)(np.full(67, x, np.float32))  # full vectors and a remainder
    true_value = np.full(67, np.float32(expected), float)
    assert measure_error(result, true_value).max() <= OPS[name].error_bound.ulp
