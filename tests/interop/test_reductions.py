"""Reductions and normalization ops on the arrays of other libraries."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.reduction_table import NORMALIZATIONS

NORMALIZATION_NAMES = [definition.name for definition in NORMALIZATIONS]


def test_reduction_preserves_the_array_library(rng):
    pd, xr, da = map(pytest.importorskip, ["pandas", "xarray", "dask.array"])
    x = rng.standard_normal((6, 4))
    for array, expected_type in [
        (np.ma.array(x), np.ma.MaskedArray),
        (pd.DataFrame(x), pd.Series),
        (xr.DataArray(x), xr.DataArray),
        (da.from_array(x, 3), da.Array),
    ]:
        result = cw.std(array, axis=0)
        assert type(result) is expected_type
        np.testing.assert_allclose(result, x.std(0))
    assert cw.mean(np.ma.array([1, 9, 3], mask=[0, 1, 0])) == 2


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "max", "argmin", "nansum"])
@pytest.mark.parametrize("axis", [None, 1])
@pytest.mark.parametrize("requires_grad", [False, True])
def test_torch_reductions_preserve_requires_grad(name, axis, requires_grad, rng):
    torch = pytest.importorskip("torch")
    x = rng.standard_normal((3, 4, 5))
    result = getattr(cw, name)(torch.tensor(x, requires_grad=requires_grad), axis=axis)
    assert result.requires_grad == (requires_grad and name != "argmin")
    np.testing.assert_allclose(result.detach().numpy(), getattr(np, name)(x, axis=axis))


@pytest.mark.parametrize("name", NORMALIZATION_NAMES)
def test_normalization_preserves_the_array_library(name, rng):
    pd, xr, da, torch = map(pytest.importorskip, ["pandas", "xarray", "dask.array", "torch"])
    x, op = rng.standard_normal((6, 4)), getattr(cw, name)
    keywords = {"weight": np.arange(4.0)} if name.endswith("norm") else {"axis": 0}
    for array in (pd.DataFrame(x), xr.DataArray(x), da.from_array(x, 3), torch.tensor(x)):
        result = op(array, **keywords)
        is_reduced_frame = isinstance(array, pd.DataFrame) and result.ndim == 1
        assert type(result) is (pd.Series if is_reduced_frame else type(array))
        np.testing.assert_allclose(np.asarray(result), op(x, **keywords))
    keywords.pop("weight", None)
    differentiable = op(torch.tensor(x, requires_grad=True), **keywords)
    assert differentiable.requires_grad
    np.testing.assert_allclose(differentiable.detach().numpy(), op(x, **keywords))
