"""A vector program gives the same bits as its ops run separately.

A vector program is a chain of cheap fused ops whose intermediate values stay in registers.
"""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS

from tests.support.random_graphs import SCALARS, compile_graph, run_op
from tests.support.samples import assert_same_bits, sample_values

VECTOR_PROGRAM_OPS = [
    definition
    for definition in OP_DEFINITIONS
    if definition.in_vector_program or definition.combines_masks
]
ARITHMETIC_OPS = [
    definition
    for definition in VECTOR_PROGRAM_OPS
    if definition.name in ("add", "subtract", "multiply")
]


def make_inputs(dtype, length, rng):
    """Return two arrays and a broadcast column of `dtype`, a bool mask, and a uint8 array."""
    return [
        sample_values(dtype, 3 * length, rng).reshape(3, length),
        (rng.standard_normal((3, length)) * 3).astype(dtype),
        np.array([[2], [-3], [0]], dtype),
        rng.integers(3, size=(3, length), dtype=np.uint8).view(bool),
        rng.integers(256, size=(3, length), dtype=np.uint8),
    ]


def sample_op_chain(rng, inputs, definitions, length):
    """Return `length` random ops that mostly read recent values, and the list of all values.

    An op is (name, operands, keywords). An operand i >= 0 is values[i], and ~i is SCALARS[i].
    """
    ops, values = [], list(inputs)

    def select_operand(name):
        kinds = "b" if name == "condition" or definition.combines_masks else "iuf"
        indices = [i for i, value in enumerate(values) if value.dtype.kind in kinds]
        return rng.choice(
            [indices[-1], indices[-min(2, len(indices))], rng.choice(indices), indices[0]]
        )

    while len(ops) < length:
        definition = definitions[rng.integers(len(definitions))]
        operands = [select_operand(name) for name in definition.operands]
        for i in rng.permutation(len(operands))[1:]:
            if definition.operands[i] != "condition" and rng.random() < 0.35:
                operands[i] = ~int(rng.integers(SCALARS.index(-1.5) + 1))
        try:
            value = run_op((definition.name, operands, {}), values)
        except (TypeError, OverflowError):
            continue
        if value.dtype in (inputs[0].dtype, bool):
            ops.append((definition.name, operands, {}))
            values.append(value)
    return ops, values


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("seed", range(40))
def test_random_chain_matches_unfused_ops(seed, dtype, defer_all_ops):
    rng = np.random.default_rng(seed)
    inputs = make_inputs(np.dtype(dtype), rng.choice([1, 43, 64, 576, 2500]), rng)
    definitions = [
        VECTOR_PROGRAM_OPS,
        ARITHMETIC_OPS,
        [definition for definition in VECTOR_PROGRAM_OPS if definition.family == "comparisons"],
    ][seed % 3]
    ops, values = sample_op_chain(
        rng, inputs, definitions + ARITHMETIC_OPS, rng.choice([6, 20, 150])
    )
    consumed_indices = {i for _, operands, _ in ops for i in operands}
    output_indices = [
        i
        for i in range(len(inputs), len(values))
        if i not in consumed_indices or rng.random() < 0.05
    ]
    output_indices = output_indices[-30:]  # `fuse` needs the source for a longer tuple
    results = cw.fuse(compile_graph(ops, len(inputs), output_indices))(*inputs)
    for result, i in zip(results, output_indices, strict=True):
        assert_same_bits(result, values[i])


def test_more_live_values_than_spill_slots(defer_all_ops, rng):
    x = rng.standard_normal(700).astype(np.float32)
    ops = [("add", [i, ~1], {}) for i in range(25)]
    ops += [("multiply", [25 + i, 24 - i], {}) for i in range(24)]
    function = compile_graph(ops, 1, [49])
    assert_same_bits(cw.fuse(function)(x)[0], function(x)[0])


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32"])
def test_integer_inputs_of_a_float_program(dtype, defer_all_ops, rng):
    def scale_and_subtract(x, y):
        return cw.astype(x, np.float32) * 0.5 - cw.astype(y, np.float32)

    x = sample_values(np.dtype(dtype), 2 * 576, rng).reshape(2, 576)
    for y in (x[::-1], x[:, :1]):
        assert_same_bits(cw.fuse(scale_and_subtract)(x, y), scale_and_subtract(x, y))


@pytest.mark.parametrize("length", [63, 64, 65, 128])
def test_program_of_maximum_length_with_a_masked_store(length, rng):
    def clip_repeatedly(a, b, t):
        for _ in range(length):
            t = np.clip(a, b, t)
        return t

    a, b, t, actual = rng.random((4, 10_000), np.float32)
    expected = np.where(a > 0.3, clip_repeatedly(a, b, t), actual)
    assert_same_bits(cw.fuse(clip_repeatedly)(a, b, t, out=actual, where=a > 0.3), expected)


@pytest.mark.parametrize("start", [0, 3])
def test_results_large_enough_for_streaming_stores(start, rng):
    def compute_two_results(x):
        doubled = x * 2 + 1
        return doubled, doubled * x - 3

    x = rng.standard_normal(2**22 + 77)[start:]
    outs = tuple(np.zeros(len(x) + 2)[1:-1] for _ in range(2))
    for results in (cw.fuse(compute_two_results)(x), cw.fuse(compute_two_results)(x, out=outs)):
        assert all(map(np.array_equal, results, compute_two_results(x)))
    assert not any(out.base[[0, -1]].any() for out in outs)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("length", [43, 576, 2500])
def test_masks_are_combined_within_a_program(dtype, length, defer_all_ops, rng):
    def combine_masks(x, y, column, mask, byte):
        inside = ~mask ^ ((y > -2) & (y < column))
        either = np.logical_or(byte, inside) & ~(x > y) & (column > 0)
        return np.where(either | False, y * 2, column), ~inside, np.logical_xor(True, either)

    inputs = make_inputs(np.dtype(dtype), length, rng)
    for result, expected in zip(
        cw.fuse(combine_masks)(*inputs), combine_masks(*inputs), strict=True
    ):
        assert_same_bits(result, expected)
