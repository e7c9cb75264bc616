"""`take`, the gather node and `nonzero` agree with NumPy."""

import cwise as cw
import numpy as np
import pytest
from cwise._cpu.evaluate import evaluate
from cwise._cpu.nonzero import flatnonzero, nonzero
from cwise._ir.node import create_leaf, create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ir.reductions import build_reduction
from cwise._ir.table_lookups import build_gather_node, get_table_layout

from tests.support.indexing import (
    INDEX_DTYPES,
    VALUE_DTYPES,
    assert_identical,
    assert_matches_numpy,
    force_threads,
    iter_layouts,
)
from tests.support.samples import sample_values

SIZE = 9001


@pytest.mark.parametrize("dtype", VALUE_DTYPES)
def test_take_matches_numpy_for_every_dtype(dtype, rng):
    table = sample_values(np.dtype(dtype), 100, rng)
    for index_dtype in INDEX_DTYPES:
        indices = rng.integers(0 if "u" in index_dtype else -100, 100, SIZE).astype(index_dtype)
        assert_matches_numpy("take", table, indices, uses_kernels=index_dtype != "u8")


@pytest.mark.parametrize("mode", ["raise", "wrap", "clip", "unknown"])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, 3])
def test_take_matches_numpy_for_every_layout(axis, mode, rng):
    table = rng.random((4, 3, 5), np.float32)
    limit = 3 if mode == "raise" else 100
    indices = rng.integers(-limit, limit, (91, 93)).astype(np.int16)
    for table_variant, index_variant in zip(
        iter_layouts(table), iter_layouts(indices), strict=True
    ):
        assert_matches_numpy("take", table_variant, indices, axis, mode=mode)
        assert_matches_numpy("take", table, index_variant, axis, mode=mode, uses_kernels=True)


def test_take_copies_rows_of_every_length(rng):
    indices = rng.integers(-7, 7, SIZE)
    for row_length in [*range(1, 70), 200]:
        force_threads()
        table = rng.integers(256, size=(2, 7, row_length), dtype=np.uint8)
        assert_matches_numpy("take", table, indices, 1, uses_kernels=True)


@pytest.mark.parametrize("dtype", ["i4", "i8"])
def test_take_handles_runs_of_consecutive_indices(dtype, rng):
    table = rng.random(SIZE)
    for indices in (np.arange(SIZE), np.arange(SIZE) - 100, np.arange(SIZE) + 1, np.full(SIZE, 5)):
        assert_matches_numpy("take", table, indices.astype(dtype))
    assert_matches_numpy(
        "take", table, np.broadcast_to(np.arange(9, dtype=dtype)[:, None], (9, SIZE))
    )


@pytest.mark.parametrize("length", [100, 300])
def test_take_checks_a_large_array_of_byte_indices(length, rng):
    table, indices = rng.random(length), rng.integers(100, size=300_000, dtype=np.uint8)
    assert_matches_numpy("take", table, indices, uses_kernels=True)
    indices[-1] = 200
    assert_matches_numpy("take", table, indices)


def test_int8_index_counts_from_the_end_of_a_longer_axis():
    assert set(cw.take(np.arange(300), np.full(SIZE, -1, np.int8))) == {299}


@pytest.mark.parametrize("shape", [(4,), (4, 3)])
@pytest.mark.parametrize("invalid", [4, -5, 2**32, 2**63 - 1, -(2**63)])
def test_take_writes_nothing_if_an_index_is_out_of_range(shape, invalid):
    table, out = np.ones(shape), np.zeros((SIZE, *shape[1:]))
    for position in (0, 4000, -1):
        indices = np.resize([-4, 3], SIZE)
        indices[position] = invalid
        for keywords in ({}, {"out": out}):
            with pytest.raises(IndexError, match=f"index {invalid} is out of bounds"):
                cw.take(table, indices, 0, **keywords)
    assert not out.any()


@pytest.mark.parametrize("shape", [(SIZE,), (SIZE, 3)])
def test_take_out_may_alias_the_inputs(shape, rng):
    table, indices = rng.integers(SIZE, size=shape), rng.permutation(SIZE)
    expected = table[indices]
    for out in (*iter_layouts(np.zeros_like(table)), np.zeros(shape, np.int32), table):
        assert cw.take(table, indices, 0, out) is out
        np.testing.assert_array_equal(out, expected)
    expected = table.ravel()[indices]
    np.testing.assert_array_equal(cw.take(table, indices, out=indices), expected)


def test_gather_node_reads_a_strided_table_between_other_ops(rng):
    table = rng.random((20, 30))[::-2, 1::3]
    rows, columns = rng.integers(10, size=(40, 1)), rng.integers(10, size=300)
    origin, (row_stride, column_stride), _ = get_table_layout(table)
    offsets = create_op_node(OPERATIONS["add"], rows * row_stride + origin, columns * column_stride)
    negated = create_op_node(OPERATIONS["negative"], build_gather_node(table, offsets))
    maxima = build_reduction("max", negated, 0b10, False)
    evaluate("test", [maxima])
    assert_identical(maxima.value, (-table[rows, columns]).max(axis=1))


def test_gather_node_takes_a_scalar_offset():
    node = build_gather_node(np.arange(5.0), create_leaf(-2))
    evaluate("test", [node])
    assert node.value == 3


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 1])
@pytest.mark.parametrize("shape", [(1,), (67,), (70_001,), (130, 131), (5, 1, 7, 300)])
def test_nonzero_matches_numpy(shape, density, rng):
    flags = (rng.random(shape) < density) * rng.integers(1, 256, shape, np.uint8)
    for mask in iter_layouts(flags.view(bool)):
        force_threads()
        assert_identical(flatnonzero(mask), np.flatnonzero(flags))
        for actual, expected in zip(nonzero(mask), np.nonzero(flags != 0), strict=True):
            assert_identical(actual, expected)
