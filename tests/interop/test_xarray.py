"""Ops on DataArrays and Datasets, compared with xarray's operators."""

import cwise as cw
import numpy as np
import pytest

from tests.support.multi_output import divide_both

xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.integration

GRID = xr.DataArray(
    np.arange(-3, 3, dtype=np.int8).reshape(2, 3),
    {"y": [10, 20], "x": [1, 2, 3]},
    name="height",
    attrs={"unit": "m"},
)
ROW = xr.DataArray([5, 6, 7], {"x": [3, 2, 9]})
DATASET = xr.Dataset({"a": GRID, "b": GRID.sum("y") / 2})


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (GRID, 2),
        (GRID, GRID.T),
        (ROW, GRID),
        (GRID, np.array([1.5, 2, 3])),
        (GRID[0, 0], 2),
        (GRID.variable, GRID.variable.T),
        (DATASET, ROW),
        (DATASET, DATASET[["a"]]),
    ],
)
def test_dimensions_and_coordinates_match_xarray_operators(a, b):
    result, expected = cw.subtract(a, b), a - b
    xr.testing.assert_equal(result, expected)
    if not isinstance(expected, xr.Dataset):
        assert result.dtype == expected.dtype


def test_name_and_attrs_are_preserved():
    xr.testing.assert_identical(cw.clip(GRID, None, [0, 1, 2]), GRID.clip(None, np.arange(3)))


def test_arithmetic_join_option_is_respected():
    with xr.set_options(arithmetic_join="outer"):
        xr.testing.assert_equal(cw.add(GRID, ROW), GRID + ROW)


@pytest.mark.parametrize("x", [GRID, DATASET])
def test_multiple_results_and_a_zero_divisor(x):
    for result, expected in zip(divide_both(x, 2), (x // 2, x % 2), strict=True):
        xr.testing.assert_equal(result, expected)
    with pytest.raises(ZeroDivisionError, match="floor_divide"):
        cw.floor_divide(1, x)


def test_dask_backed_arrays_stay_lazy():
    pytest.importorskip("dask.array")
    lazy = GRID.chunk(x=2)
    quotient, failing = divide_both(lazy, ROW)[0], cw.floor_divide(1, lazy)
    assert (failing.chunks, failing.dtype) == (lazy.chunks, np.int8)
    xr.testing.assert_equal(quotient.compute(), GRID // ROW)
    with pytest.raises(ZeroDivisionError):
        failing.compute()


def test_out_and_pandas_operands_raise():
    with pytest.raises(TypeError, match=r"relu: out= .* \.values"):
        cw.relu(GRID, out=GRID)
    with pytest.raises(TypeError, match="add: cannot mix Series and DataArray"):
        cw.add(ROW, ROW.to_series())
