"""`searchsorted`, `digitize` and `interp` agree with NumPy."""

import cwise as cw
import numpy as np
import pytest

from tests.support.indexing import VALUE_DTYPES, assert_matches_numpy, iter_layouts
from tests.support.samples import assert_same, sample_values

SIZE = 2111
SIDES = ["left", "right"]


@pytest.mark.parametrize("table_dtype", VALUE_DTYPES)
def test_searches_match_numpy_for_every_dtype_pair(table_dtype, rng):
    for key_dtype in VALUE_DTYPES:
        table = np.sort(sample_values(np.dtype(table_dtype), rng.choice([5, 200]), rng))
        keys = sample_values(np.dtype(key_dtype), SIZE, rng)
        uses_kernels = "g" not in (table_dtype, key_dtype)
        with np.errstate(all="ignore"):
            for side in SIDES:
                assert_matches_numpy("searchsorted", table, keys, side, uses_kernels=uses_kernels)
                for bins in (table, table[::-1]):
                    assert_matches_numpy("digitize", keys, bins, side == "left")


@pytest.mark.parametrize("dtype", ["i4", "f8"])
def test_searchsorted_matches_numpy_for_every_table_length(dtype, rng):
    for length in [*range(1, 70), 1023, 1024, 1025, 10_000]:
        table = np.sort(rng.integers(length, size=length)).astype(dtype)
        keys = rng.integers(-1, length + 1, SIZE).astype(dtype)
        for side in SIDES:
            for ordered_keys in (keys, np.sort(keys)):
                assert_matches_numpy("searchsorted", table, ordered_keys, side, uses_kernels=True)


def test_searches_match_numpy_for_every_layout(rng):
    table, keys = np.sort(rng.random(50)), rng.random((7, 5, 65))
    columns = np.broadcast_to(keys[:, :, :1], (7, 5, 700))
    for table_variant in iter_layouts(table):
        for x in (*iter_layouts(keys), columns):
            assert_matches_numpy("searchsorted", table_variant, x, uses_kernels=True)
            assert_matches_numpy("digitize", x, table_variant[::-1], uses_kernels=True)
            assert_matches_numpy("interp", x, table_variant, table_variant[::-1], uses_kernels=True)


@pytest.mark.parametrize(
    "table", [[3, 1, 2], [1, np.nan, 2], [np.nan], [2, 2], [], [[1, 2]], [2**62 + 1, 2**62], 5]
)
def test_irregular_tables_give_numpys_result_or_exception(table, rng):
    keys = rng.integers(5, size=SIZE)
    assert_matches_numpy("searchsorted", table, keys)
    assert_matches_numpy("digitize", keys, table)
    assert_matches_numpy("interp", keys, table, table)


@pytest.mark.parametrize("repeat_count", [1, SIZE])
def test_special_values(repeat_count):
    def repeat(*values):
        return np.repeat(values, repeat_count)

    table = [1, 2, 2, np.nan]
    assert_same(cw.searchsorted(table, repeat(2, np.nan), side="right"), repeat(3, 4))
    assert_same(cw.searchsorted(table, repeat(2, np.nan)), repeat(1, 3))
    assert_same(cw.digitize(repeat(2), [3, 2, 1]), repeat(1))
    actual = cw.interp(repeat(1, np.nan, 9), [0, 1, 2], [0, 5, np.inf])
    assert_same(actual, repeat(5, np.nan, np.inf))


@pytest.mark.parametrize("length", [2, 3, 4, 5, 17, 40, 2000])
def test_interp_matches_numpy(length, rng):
    float64 = np.dtype(np.float64)
    for _ in range(10):
        xp, fp = (sample_values(float64, length, rng) for _ in range(2))
        xp = np.sort(np.where(np.isnan(xp), 1, xp))
        x = np.concatenate([sample_values(float64, SIZE, rng), xp])
        assert_matches_numpy("interp", x, xp, fp, uses_kernels=True)
        assert_matches_numpy("interp", np.sort(x), xp, np.sort(fp), -1, 2.5, uses_kernels=True)
    xp, fp, x = np.sort(rng.random(length) * 99), rng.random(length), rng.random(SIZE) * 100
    for dtype in VALUE_DTYPES:
        assert_matches_numpy("interp", x.astype(dtype), xp.astype(dtype), fp.astype(dtype))
    assert_matches_numpy("interp", x, xp, fp, period=7)
    assert_matches_numpy("interp", x, xp, fp[1:])
