"""`cumsum`, `cumprod` and `accumulate` agree with NumPy."""

import cwise as cw
import numpy as np
import pytest
from cwise._cpu.indexing_support import matches_numpy_combiner
from cwise._cpu.scans import accumulate

from tests.support.indexing import (
    VALUE_DTYPES,
    assert_identical,
    assert_matches_numpy,
    force_threads,
    iter_layouts,
)
from tests.support.samples import assert_same, sample_values

UFUNCS = [np.add, np.multiply, np.maximum, np.minimum]
SHAPES = [(1,), (2,), (70_001,), (1, 9), (6, 33), (7, 2), (9, 4), (3, 5, 3), (130, 200), (2, 5000)]


@pytest.mark.parametrize("ufunc", UFUNCS)
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f", "d"])
def test_accumulate_matches_numpy(ufunc, dtype, rng):
    dtype = np.dtype(dtype)
    if not matches_numpy_combiner(ufunc.__name__, dtype):
        pytest.skip("NumPy runs this scan on this platform")
    samples = sample_values(dtype, 70_001, rng)
    # Unlike `samples`, these do not saturate a product or a float sum.
    typical = (
        (1 + rng.standard_normal(70_001) / 99).astype(dtype) if dtype.kind == "f" else samples | 1
    )
    for shape in SHAPES:
        for values in (samples, typical):
            array = values[: np.prod(shape)].reshape(shape)
            for axis in range(array.ndim):
                with np.errstate(all="ignore"):
                    expected = ufunc.accumulate(array, axis, dtype)
                force_threads()
                assert_identical(accumulate(ufunc, array, axis, dtype), expected)
                copy = array.copy()
                assert accumulate(ufunc, copy, axis, out=copy) is copy
                assert_same(copy, expected)


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
@pytest.mark.parametrize("dtype", [*VALUE_DTYPES, "q", "D"])
def test_scans_match_numpy_for_every_dtype_and_layout(name, dtype, rng):
    values = (rng.random((4, 1, 6, 5)) * 3).astype(dtype)
    for array in (*iter_layouts(values), np.broadcast_to(values, (4, 3, 6, 5)).T, values[:0]):
        for axis in (None, 0, 2, -1, 4):
            assert_matches_numpy(name, array, axis)
    for result_dtype in [*VALUE_DTYPES, "q", ">f8"] if dtype != "D" else []:
        assert_matches_numpy(name, values, 0, result_dtype)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i8", "f", "d"])
def test_cumsum_out_matches_numpy_for_every_dtype_and_layout(dtype, rng):
    array = (rng.random((20, 9)) * 100).astype(dtype)
    for out_dtype in ["i1", "i8", "u8", "f", "d"]:
        for out in iter_layouts(np.zeros(array.shape, out_dtype)):
            assert cw.cumsum(array, 0, out=out) is out
            assert_same(out, np.cumsum(array, 0, out=np.zeros_like(out)))


def test_cumsum_out_may_overlap_the_input(rng):
    values = rng.random((30, 30))
    views = [np.s_[1:, 1:], np.s_[:-1, :-1], np.s_[:0:-1, 1:]]
    for source_key in views:
        for out_key in views:
            array = values.copy()
            assert_same(
                cw.cumsum(array[source_key], 1, out=array[out_key]), values[source_key].cumsum(1)
            )
    array, vector = values.copy(), values.flatten()
    assert_same(cw.cumsum(array.T, 0, out=array), values.T.cumsum(0))
    assert_same(cw.cumsum(vector[:-1], out=vector[1:]), values.ravel()[:-1].cumsum())


def test_special_cases():
    assert_same(cw.cumsum(np.int8([100, 100])), np.int64([100, 200]))
    assert_same(cw.cumsum(np.array([-0.0, -0.0])), [-0.0, -0.0])
    assert_matches_numpy("cumsum", np.array(3.0))
    assert_matches_numpy("cumsum", [1, 2])
    assert_matches_numpy("cumsum", np.ones(3), out=np.ones(4))
    assert_matches_numpy("cumsum", np.ones(3), out=np.broadcast_to(1.0, 3))
