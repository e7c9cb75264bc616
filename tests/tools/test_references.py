"""The reference implementations are accurate enough to measure the kernels against."""

import numpy as np
import pytest
from cwise._ops.table import EXACT, OP_DEFINITIONS, OPS
from mpmath import mp

from tests.support.mpmath_reference import get_mpmath_reference, restrict_to_domain
from tests.support.samples import (
    FLOAT32_AND_FLOAT64,
    FLOATS_UP_TO_64_BITS,
    parametrize_dtype,
    parametrize_ops,
)
from tools.accuracy.error_metrics import find_worst_case, get_sampled_operand_names
from tools.accuracy.references import compute_true_value, convert_to_mpf

INEXACT_OPS = [definition for definition in OP_DEFINITIONS if definition.error_bound is not EXACT]


@parametrize_ops(INEXACT_OPS)
@parametrize_dtype(FLOAT32_AND_FLOAT64)
def test_the_references_agree_with_mpmath(definition, dtype, rng):
    """The tolerance is 0.01 epsilon, or 1 epsilon if the op's bound perturbs the input."""
    operands = [
        rng.uniform(0.01, 4, 24).astype(dtype) for _ in get_sampled_operand_names(definition)
    ]
    operands[0] *= rng.choice([-1, 1, -3, -9 if dtype == np.float64 else 3], 24).astype(dtype)
    operands = restrict_to_domain(definition, operands)
    tolerance = np.finfo(dtype).eps * (1 if definition.error_bound.input_ulp else 0.01)
    with mp.workprec(200):
        for actual, *inputs in zip(
            compute_true_value(definition.name, *operands), *operands, strict=True
        ):
            true_value = get_mpmath_reference(definition.name)(*map(convert_to_mpf, inputs))
            smallest_normal = convert_to_mpf(np.finfo(dtype).smallest_normal)
            assert abs(convert_to_mpf(actual) - true_value) <= float(tolerance) * max(
                abs(true_value), smallest_normal
            ), inputs


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("pow", (np.nan, 0), 1),
        ("pow", (1, np.nan), 1),
        ("hypot", (np.inf, np.nan), np.inf),
        ("hypot", (np.nan, -np.inf), np.inf),
        ("fmax", (np.nan, 2), 2),
        ("fmin", (2, np.nan), 2),
        ("copysign", (2, -np.nan), -2),
    ],
)
@parametrize_dtype(FLOATS_UP_TO_64_BITS)
@np.errstate(all="ignore")
def test_the_references_treat_a_signaling_nan_as_quiet(name, values, expected, dtype):
    operands = [np.full(67, value, dtype) for value in values]
    for operand, value in zip(operands, values, strict=True):
        if np.isnan(value):  # infinity with the lowest bit set is a signaling NaN
            operand[:] = np.copysign(np.inf, value)
            operand.view(f"u{dtype.itemsize}")[:] |= 1
    assert (compute_true_value(name, *operands) == expected).all()
    assert find_worst_case(OPS[name], operands).error == 0
