"""Every op in every dtype: exact ops must match the CPU, and inexact ops their error bounds."""

from itertools import product

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import EXACT, OP_DEFINITIONS, OPS, PromotionRule, get_cuda_error_bound

from tests.cuda.cpu_comparison import assert_matches_cpu, make_case
from tests.support import samples
from tests.support.samples import (
    BOOL,
    FLOATS,
    HALF_FLOATS,
    INTEGERS,
    assert_same,
    get_edge_values,
    get_op,
    parametrize_dtype,
)
from tools.accuracy.error_metrics import find_worst_case, get_error_bound, get_sampled_operand_names
from tools.accuracy.sampling import is_unary, sample_accuracy_operands

DTYPES = samples.DTYPES[:-1]
INEXACT_DEFINITIONS = [
    definition for definition in OP_DEFINITIONS if definition.error_bound != EXACT
]


def is_exact(definition, dtype):
    return definition.error_bound == EXACT or (definition.name == "pow" and dtype not in FLOATS)


@np.errstate(all="ignore")
def create_exact_operands(definition, dtype, rng):
    """Return all pairs of edge values (of all values for 8-bit dtypes), then random operands."""
    values = samples.enumerate_values(dtype) if dtype.itemsize == 1 else get_edge_values(dtype)
    pairs = samples.make_all_pairs(values, values)[-len(definition.operands) :]
    operands = samples.sample_operands(definition, dtype, pairs[0].size + 1001, rng)
    for operand, paired in zip(operands[::-1], pairs[::-1], strict=False):
        operand[: paired.size] = paired
    if definition.name == "mul_ftz" and dtype == np.float32:  # a GPU may flush before it rounds
        operands[0][abs(operands[0] * operands[1]) == 2.0**-126] = 1
    if (
        definition.name in ("copysign", "signbit") and dtype == np.float16
    ):  # widening clears a NaN's sign
        operands[-1][np.isnan(operands[-1])] = np.nan
    return [*operands[:-1], samples.replace_invalid_values(definition, operands[-1])]


@parametrize_dtype(DTYPES)
def test_exact_ops_match_the_cpu_bitwise(gpu, dtype, rng):
    definitions = [definition for definition in OP_DEFINITIONS if is_exact(definition, dtype)]
    assert_matches_cpu(
        gpu,
        (
            make_case(get_op(definition), *create_exact_operands(definition, dtype, rng))
            for definition in definitions
        ),
    )


@np.errstate(all="ignore")
def create_inexact_operands(definition, dtype):
    if dtype in HALF_FLOATS and is_unary(definition):
        x = samples.enumerate_values(dtype)
        return [x, *(np.full_like(x, default) for default in definition.defaults)]
    operands = sample_accuracy_operands(definition, dtype, 2**14)
    # An approximate quotient may fall on either side of the flush threshold.
    if definition.name == "fast_divide_ftz":
        operands[0][abs(abs(operands[0] / operands[1]) * 2.0**126 - 1) < 2.0**-20] = 1
    return operands


def bind_unit_gradient(definition):
    op = getattr(cw, definition.name)
    return (
        op
        if get_sampled_operand_names(definition) == definition.operands
        else lambda *operands: op(1, *operands)
    )


def assert_within_bound(gpu, definition, function, operands):
    dtype = operands[0].dtype
    definition = definition._replace(
        error_bound=get_cuda_error_bound(definition.error_bound, dtype.itemsize)
    )
    worst = find_worst_case(definition, operands, lambda *inputs: gpu.call(function, *inputs))
    assert worst.error <= get_error_bound(definition, dtype), (definition.name, worst)


@parametrize_dtype(FLOATS[:-1])
def test_inexact_ops_meet_their_error_bounds(gpu, dtype):
    cases = [
        make_case(bind_unit_gradient(definition), *create_inexact_operands(definition, dtype))
        for definition in INEXACT_DEFINITIONS
    ]
    gpu.precompile(cases)
    for definition, (function, operands, _) in zip(INEXACT_DEFINITIONS, cases, strict=True):
        assert_within_bound(gpu, definition, function, operands)


def test_gradients_scale_with_grad(gpu, rng):
    x, grad = 3 * rng.standard_normal((2, 100), np.float32)
    cases = [
        make_case(getattr(cw, definition.name), grad, x)
        for definition in INEXACT_DEFINITIONS
        if "grad" in definition.operands
    ]
    gpu.precompile(cases)
    for op, _, _ in cases:
        np.testing.assert_allclose(gpu.call(op, grad, x), op(grad, x), rtol=1e-5, atol=1e-6)


@parametrize_dtype([BOOL, *INTEGERS])
def test_float_ops_promote_integers_as_on_the_cpu(gpu, dtype):
    x = np.arange(1, 41).astype(dtype)
    cases = [make_case(cw.tanh, x), make_case(cw.fast_divide, x, x), make_case(cw.elu_grad, x, x)]
    gpu.precompile(cases)
    for op, inputs, _ in cases:
        result, expected = gpu.call(op, *inputs), op(*inputs)
        assert result.dtype == expected.dtype
        np.testing.assert_allclose(result, expected, rtol=8 * np.finfo(result.dtype).eps)


@parametrize_dtype(FLOATS[:-1])
def test_pow_by_a_scalar(gpu, dtype):
    x = sample_accuracy_operands(OPS["exp"], dtype, 2**11)[0]
    for y in (0, 1, 2, 3, 4, 5, -1, -2, 0.5, -0.5, 2.5, np.inf, np.nan):
        operands = [x, np.full_like(x, y)]
        assert_within_bound(gpu, OPS["pow"], lambda x, _, y=y: cw.pow(x, y), operands)
    assert_same(gpu.call(cw.pow, x, 2), cw.square(x))


def test_integer_ops_by_a_scalar(gpu, rng):
    assert_matches_cpu(gpu, (
        make_case(op, samples.sample_values(dtype, 300, rng), scalar)
        for op, dtype in product([cw.floor_divide, cw.remainder, cw.pow], INTEGERS)
        for scalar in get_edge_values(dtype)
    ))  # fmt: skip


def test_16_bit_floor_division_near_exact_multiples(gpu, rng):
    cases = []
    for dtype in map(np.dtype, ["int16", "uint16"]):
        b = samples.replace_invalid_values(
            OPS["remainder"], np.tile(samples.enumerate_values(dtype), 2)
        )
        a = cw.floor_divide(np.iinfo(dtype).max, b) * b - (np.arange(b.size) >= 2**16).astype(dtype)
        cases += [make_case(cw.floor_divide, a, b), make_case(cw.floor_divide, -a, b)]
    assert_matches_cpu(gpu, cases)


@parametrize_dtype(FLOATS[:-1])
def test_float_floor_division_near_integer_quotients(gpu, dtype, rng):
    b = samples.sample_values(dtype, 2**15, rng)
    with np.errstate(all="ignore"):
        a = (np.rint(2 ** rng.uniform(0, 8 * dtype.itemsize - 6, b.size)) * b).astype(dtype)
    integer_dtype = f"i{dtype.itemsize}"
    a = (a.view(integer_dtype) + rng.integers(-2, 3, b.size, integer_dtype)).view(dtype)
    ops = (cw.floor_divide, cw.remainder)
    assert_matches_cpu(
        gpu, (make_case(op, a, divisor) for op in ops for divisor in (b, cw.negative(b)))
    )


def test_every_cast_matches_cpu(gpu, rng):
    def sample_cast_inputs(dtype):
        return np.append(get_edge_values(dtype), samples.sample_values(dtype, 2000, rng))

    assert_matches_cpu(
        gpu, (make_case(cw.astype, sample_cast_inputs(a), b) for a, b in product(DTYPES, DTYPES))
    )


def test_casts_to_16_bit_floats_round_once(gpu):
    just_above_ties = [
        np.float64([1 + 2**-8 + 2**-40, 1 + 2**-11 + 2**-40, 2**-25 + 2**-70]),
        np.int64([2**60 + 2**52 + 1, -(2**60) - 2**52 - 1]),
        np.uint64([2**63 + 2**55 + 1]),
        np.int32([2**30 + 2**22 + 1]),
    ]
    assert_matches_cpu(
        gpu, (make_case(cw.astype, x, t) for x, t in product(just_above_ties, HALF_FLOATS))
    )


@pytest.mark.parametrize("name", ["add", "less"])
def test_promotion_of_mixed_dtypes(gpu, name, rng):
    pairs = [(a, b) for a, b in product(DTYPES, DTYPES) if rng.random() < 0.2]
    pairs += [(np.dtype("u8"), np.dtype("i1")), (np.dtype("i8"), np.dtype("u8")), HALF_FLOATS]
    op = getattr(cw, name)
    assert_matches_cpu(
        gpu,
        (
            make_case(op, *samples.make_all_pairs(get_edge_values(a), get_edge_values(b)))
            for a, b in pairs
        ),
    )


def test_every_op_or_its_formula_op_has_a_cuda_expression():
    assert all(
        definition.cuda or OPS[definition.formula_op].cuda
        for definition in OP_DEFINITIONS
        if definition.promotion_rule is not PromotionRule.CAST
    )
