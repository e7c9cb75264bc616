"""The exact ops return the correctly rounded result, including the sign of zero."""

import itertools

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import EXACT, OP_DEFINITIONS

from tests.support.exact_reference import compute_exact_result
from tests.support.samples import (
    BOOL,
    FLOATS,
    WIDE_FLOATS,
    assert_same,
    enumerate_values,
    get_edge_values,
    get_op,
    get_supported_dtypes,
    parametrize_dtype,
    parametrize_ops,
    replace_invalid_values,
    sample_bit_patterns,
    sample_operands,
)
from tools.accuracy.exact_references import EXACT_OPS

each_exact_op = parametrize_ops(
    definition
    for definition in OP_DEFINITIONS
    if definition.error_bound == EXACT or definition.name in EXACT_OPS
)


def get_dtypes_with_reference(definition):
    return [
        dtype
        for dtype in get_supported_dtypes(definition)
        if not (definition.name == "floor_divide" and dtype in FLOATS)
    ]


def assert_exact(definition, operands):
    operands = [*operands[:-1], replace_invalid_values(definition, operands[-1])]
    assert_same(
        get_op(definition)(*operands), compute_exact_result(definition.name, *operands), operands
    )


def make_combinations(definition, values):
    choices = [
        get_edge_values(BOOL) if name == "condition" else values for name in definition.operands
    ]
    return [grid.ravel() for grid in np.meshgrid(*choices)]


@each_exact_op
def test_every_combination_of_edge_values(definition):
    for dtype in get_dtypes_with_reference(definition):
        assert_exact(definition, make_combinations(definition, get_edge_values(dtype)))


@each_exact_op
def test_random_values_of_every_magnitude(definition, rng):
    for dtype in get_dtypes_with_reference(definition):
        assert_exact(definition, sample_operands(definition, dtype, 5003, rng))


@each_exact_op
def test_every_8_bit_pair(definition, rng):
    for dtype in map(np.dtype, ["int8", "uint8"]):
        pairs = [grid.ravel() for grid in np.meshgrid(*[enumerate_values(dtype)] * 2)]
        others = sample_operands(definition, dtype, 2**16, rng)[:-2]
        assert_exact(definition, [*others, *pairs][-len(definition.operands) :])


@each_exact_op
def test_every_16_bit_value_in_each_operand(definition, rng):
    for dtype in (dtype for dtype in get_dtypes_with_reference(definition) if dtype.itemsize == 2):
        others = sample_operands(definition, dtype, 2**16, rng)
        for i in range(definition.name == "where", len(others)):
            assert_exact(definition, [*others[:i], enumerate_values(dtype), *others[i + 1 :]])


@each_exact_op
def test_each_edge_value_as_a_scalar_operand(definition, rng):
    for dtype, i in itertools.product(
        get_dtypes_with_reference(definition), range(len(definition.operands))
    ):
        operands = sample_operands(definition, dtype, 67, rng)
        scalars = get_edge_values(operands[i].dtype)
        scalars = replace_invalid_values(definition, scalars) if i == len(operands) - 1 else scalars
        results = [
            get_op(definition)(*operands[:i], scalar, *operands[i + 1 :]) for scalar in scalars
        ]
        operands[i] = scalars.reshape(-1, *[1] * results[0].ndim)
        assert_same(np.array(results), compute_exact_result(definition.name, *operands), operands)


@pytest.mark.parametrize("name", ["floor", "ceil", "trunc", "round", "round_away", "lround"])
@parametrize_dtype(WIDE_FLOATS)
def test_rounding_at_and_next_to_ties(name, dtype, rng):
    integers = sample_bit_patterns(np.dtype(np.int64), 2000, rng) // 4
    ties = np.concatenate([integers, np.arange(-50, 50)]).astype(dtype) + dtype.type(0.5)
    x = np.concatenate([ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
    assert_same(getattr(cw, name)(x), compute_exact_result(name, x), [x])


@pytest.mark.parametrize("name", ["mul_ftz", "fast_divide_ftz"])
def test_flushing_around_the_smallest_normal_result(name, rng):
    a = (rng.uniform(-4, 4, 4000) * 2.0**-100).astype(np.float32)
    target = 2.0**-126 * (1 + rng.integers(-4, 4, a.size) * 2.0**-24)
    b = (target / a if name == "mul_ftz" else a / target).astype(np.float32)
    result = getattr(cw, name)(a, b)
    assert_same(result, compute_exact_result(name, a, b), [a, b])
    assert 0 < np.count_nonzero(result) < result.size


@parametrize_dtype()
def test_clip_with_one_bound_or_none(dtype, rng):
    x, bound = (sample_bit_patterns(dtype, 200, rng) for _ in range(2))
    assert_same(cw.clip(x, bound), compute_exact_result("maximum", x, bound))
    assert_same(cw.clip(x, max=bound), compute_exact_result("minimum", x, bound))
    assert_same(cw.clip(x), x)
    assert not np.shares_memory(cw.clip(x), x)


def test_any_nonzero_byte_is_true():
    raw = np.arange(256, dtype=np.uint8)
    noncanonical, canonical = raw.view(bool), raw != 0
    assert_same(cw.equal(noncanonical, canonical), np.ones(256, bool))
    assert_same(cw.bitwise_and(noncanonical, noncanonical[::-1]), canonical & canonical[::-1])
    assert_same(cw.logical_xor(noncanonical, canonical), np.zeros(256, bool))
    assert_same(cw.invert(noncanonical), ~canonical)
    assert_same(cw.add(noncanonical, 0), canonical.astype(int))
    assert_same(cw.where(noncanonical, 1, 0), canonical.astype(int))
    assert_same(
        cw.add(raw, 1, out=np.zeros_like(raw), where=noncanonical), np.where(canonical, raw + 1, 0)
    )
