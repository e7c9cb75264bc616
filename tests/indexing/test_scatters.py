"""`bincount`, `ufunc.at` and stores through an index array agree with NumPy."""

import numpy as np
import pytest
from cwise._cpu.indexing_support import matches_numpy_combiner
from cwise._cpu.scatters import scatter

from tests.support.indexing import (
    INDEX_DTYPES,
    VALUE_DTYPES,
    assert_matches_numpy,
    force_threads,
    iter_layouts,
)
from tests.support.samples import assert_same, sample_values

SIZE = 20_003
each_ufunc = pytest.mark.parametrize("ufunc", [None, np.add, np.maximum, np.minimum])


def compare_scatter(ufunc, array, indices, values):
    """Assert that `scatter` gives NumPy's result or writes nothing. Return whether it ran."""
    expected = array.copy()
    force_threads()
    has_run = scatter(ufunc, array, indices, values) is not None
    with np.errstate(all="ignore"):
        if has_run and ufunc is None:
            expected[indices] = values
        elif has_run:
            # NumPy 2.5 reads past a vector of values that it broadcasts against 2-D indices.
            if np.ndim(values):
                values = np.broadcast_to(values, indices.shape + array.shape[1:])
            ufunc.at(expected, indices, values)
    assert_same(array, expected)
    return has_run


@each_ufunc
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f", "d"])
def test_scatter_matches_numpy(ufunc, dtype, rng):
    dtype = np.dtype(dtype)
    is_supported = ufunc is None or matches_numpy_combiner(ufunc.__name__, dtype)
    indices = rng.integers(-50, 50, (20, 15))
    for row_shape in [(), (1,), (3,), (2, 70)]:
        for value_shape in [(), row_shape, indices.shape + row_shape, (15, *[1] * len(row_shape))]:
            array, values = (
                sample_values(dtype, int(np.prod(shape)), rng).reshape(shape)
                for shape in ((50, *row_shape), value_shape)
            )
            assert compare_scatter(ufunc, array, indices, values) == is_supported


@each_ufunc
def test_scatter_matches_numpy_for_every_layout_and_cast(ufunc, rng):
    indices = rng.integers(9, size=(5, 8))
    for shape in [(9,), (9, 2, 3)]:
        array, values = rng.random(shape), rng.random(indices.shape + shape[1:])
        for variant in iter_layouts(array):
            compare_scatter(ufunc, variant, indices, values)
        for variant in (*iter_layouts(indices), *map(indices.astype, INDEX_DTYPES)):
            compare_scatter(ufunc, array, variant, values + 1)
        for variant in iter_layouts(values):
            compare_scatter(ufunc, rng.random(shape), indices, variant)
    for dtype in VALUE_DTYPES:
        arrays = [(rng.random(indices.shape) * 99).astype(other) for other in VALUE_DTYPES]
        for values in (*arrays, True, 1, -1, 300, 2**63, 2**70, 0.1, 2.0, np.nan, np.uint64(3)):
            compare_scatter(ufunc, (rng.random(9) * 99).astype(dtype), indices, values)


def test_repeated_indices():
    indices = np.array([1, 1])
    assert scatter(np.add, np.zeros(3), indices, 1).tolist() == [0, 2, 0]
    assert scatter(None, np.zeros(3), indices, np.array([8, 9])).tolist() == [0, 9, 0]


@each_ufunc
def test_scatter_declines_invalid_and_aliased_arguments(ufunc):
    array, indices = np.arange(4), np.array([0, 1, 2, 3])
    for invalid in (4, -5, -(2**63)):
        assert not compare_scatter(ufunc, array, np.array([0, -1, invalid]), 7)
    assert not compare_scatter(ufunc, array, indices, np.arange(3))
    assert not compare_scatter(ufunc, array, indices, array[::-1])
    assert not compare_scatter(ufunc, array, array, 1)
    assert not compare_scatter(ufunc, np.broadcast_to(array, 4), indices, 1)


@pytest.mark.parametrize("dtype", INDEX_DTYPES)
@pytest.mark.parametrize("bin_count", [1, 100, 2000, 30_000])
def test_bincount_matches_numpy(dtype, bin_count, rng):
    indices = rng.integers(min(bin_count, np.iinfo(dtype).max), size=SIZE).astype(dtype)
    force_threads()
    for weights in (None, rng.standard_normal(SIZE), rng.random(2 * SIZE, np.float32)[::2]):
        assert_matches_numpy("bincount", indices, weights, uses_kernels=dtype != "u8")
        assert_matches_numpy("bincount", indices[::-1], weights, minlength=150)


def test_bincount_raises_as_numpy_does():
    indices = np.arange(SIZE)
    for args in [(indices - 1,), (indices, np.ones(3)), (indices, None, -1), (indices[None],)]:
        assert_matches_numpy("bincount", *args)
    assert_matches_numpy("bincount", np.full(SIZE, -1, np.int8))
