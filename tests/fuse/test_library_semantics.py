"""Operators and methods of pandas, xarray, Dask and PyTorch keep their semantics when fused."""

import cwise as cw
import numpy as np
import pytest

from tests.support.outcomes import compare_with_eager


def standardize(a):
    return (a - a.mean()) / a.std() * 2


def test_pandas_methods_keep_their_semantics():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"a": [1.0, np.nan, 4.0], "b": [2.0, 3.0, 7.0]}, index=list("xyz"))
    pd.testing.assert_frame_equal(cw.fuse(standardize)(frame), standardize(frame))
    pd.testing.assert_series_equal(cw.fuse(standardize)(frame.a), standardize(frame.a))

    def update_columns(table):
        pre_write_result = table["a"] * table.b + 1
        table.loc[table.b > 2, "a"] = 0
        table["c"] = pre_write_result * 2
        table["b"] += 1
        return pd.concat([pre_write_result, table.a - 1], axis=1)

    actual, expected = frame.copy(), frame.copy()
    pd.testing.assert_frame_equal(cw.fuse(update_columns)(actual), update_columns(expected))
    pd.testing.assert_frame_equal(actual, expected)
    assert type(actual["c"].to_numpy()) is np.ndarray


def test_xarray_reductions_by_name():
    xr = pytest.importorskip("xarray")
    data = xr.DataArray(np.arange(6.0).reshape(2, 3), dims=("t", "x"), coords={"x": [5, 6, 7]})

    def compute_anomaly(a):
        return ((a - a.mean("t")) * 2).sel(x=6) + a.x.sum()

    xr.testing.assert_equal(cw.fuse(compute_anomaly)(data), compute_anomaly(data))


def test_dask_reductions_span_all_chunks():
    da = pytest.importorskip("dask.array")
    x = np.arange(12.0)
    lazy = cw.fuse(standardize)(da.from_array(x, chunks=5))
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), standardize(x))


def test_torch_functions_and_writes():
    torch = pytest.importorskip("torch")

    def apply_layer(x, w):
        pre_write_result = x * 2
        x.add_(1)
        x *= 3
        return (
            torch.softmax(x @ w + 1, -1)
            + torch.cat([pre_write_result[1:], pre_write_result[:1]])
            + x.to(x.dtype)
        )

    x, w = torch.arange(9.0).reshape(3, 3), torch.eye(3)
    assert torch.equal(cw.fuse(apply_layer)(x.clone(), w), apply_layer(x.clone(), w))


def test_masked_reductions_skip_the_mask():
    x = np.ma.array([1.0, 100.0, 3.0], mask=[0, 1, 0])
    assert cw.fuse(standardize)(x).tolist() == standardize(x).tolist()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_matrix_and_sparse_operators_are_not_replaced():
    m, x = np.matrix([[1, 2], [3, 4]]), np.eye(2)

    def sum_products(a, x):
        return a * a + (x + 1) * a + a * (x + 1)

    assert cw.fuse(sum_products)(m, x).tolist() == sum_products(m, x).tolist()
    sparse = pytest.importorskip("scipy.sparse").csr_array(x)
    assert cw.fuse(lambda x: (x + 1) @ sparse + sparse @ (x * 2))(x).tolist() == [[4, 1], [1, 4]]


def test_division_has_the_library_dtype_and_labels():
    pd, xr, torch = map(pytest.importorskip, ["pandas", "xarray", "torch"])
    with_attrs, divide = pd.Series([4, 5]), cw.fuse(lambda a, b: a // b)
    with_attrs.attrs["units"] = "m"
    for a, b in [
        (torch.tensor([7, 8], dtype=torch.int32), torch.tensor(3)),
        (pd.Series([7, 8], dtype="i1"), np.int64(3)),
        (pd.Series([7, 8]), with_attrs),
        (pd.Series([1, 2], dtype="f4"), pd.Series([0, 1], dtype="f4")),
        (100, np.ma.array([7, 8], "i1", hard_mask=True)),
        (xr.DataArray([7, 8], dims="x", name="a"), xr.DataArray([2, 3], dims="y", name="b")),
    ]:
        result, expected = divide(a, b), a // b
        assert repr(result) == repr(expected)
        for name in ("dtype", "attrs", "hardmask"):
            assert getattr(result, name, None) == getattr(expected, name, None)


def test_dask_no_op_cast_and_boolean_square_match_eager():
    d = pytest.importorskip("dask.array").arange(4.0, chunks=2)
    same, squared = cw.fuse(lambda d: (d.astype("f8"), (d > 0) ** 2))(d)
    assert (same is d, squared.dtype) == (d.astype("f8") is d, ((d > 0) ** 2).dtype)


class TestPandas:
    @pytest.fixture
    def pd(self):
        return pytest.importorskip("pandas")

    def test_true_or_missing_keeps_the_row(self, pd, size):
        b = pd.array([None, None, 7, 1] * size, dtype="Int64")
        table = pd.DataFrame({"a": [5, 1, 1, 1] * size, "b": b})
        assert len(compare_with_eager(lambda d: d[(d.a > 3) | (d.b > 3)], table)) == 2 * size

    def test_a_missing_bound_does_not_clip(self, pd, x):
        assert (
            compare_with_eager(lambda s: s.clip(s.shift()), pd.Series(x), must_fuse=False)[0]
            == x[0]
        )

    def test_where_gives_an_ndarray(self, pd, x):
        assert compare_with_eager(lambda s: np.where(s > 0, s, 0)[-1], pd.Series(x)) == x[-1]

    def test_cast_of_nan_to_integer_raises(self, pd, x):
        x[-1] = np.nan
        with pytest.raises(pd.errors.IntCastingNaNError):
            cw.fuse(lambda s: (s * 2).astype(int))(pd.Series(x))

    def test_datetime_ops_match_eager(self, pd, size):
        dates = pd.Series(pd.date_range("2020-01-01", periods=size, freq="min"))
        compare_with_eager(
            lambda t: (t - t.iloc[0]) / pd.Timedelta("1h") + (t > "2020-01-01 00:30"), dates
        )

    def test_string_ops_match_eager(self, pd, size):
        compare_with_eager(
            lambda s: (s + "!") * 2 == "a!a!", pd.Series(["a", "b"] * size), must_fuse=False
        )

    def test_complex_ops_match_eager(self, pd, x):
        compare_with_eager(lambda s: abs(s * 1j + 1), pd.Series(x + 2j), must_fuse=False)
        compare_with_eager(lambda s: s * 1j + 1, pd.Series(x), must_fuse=False)


class TestXarray:
    def test_arithmetic_join_option_is_read_at_the_op(self, x):
        xr = pytest.importorskip("xarray")

        def add_with_outer_join(a, b):
            with xr.set_options(arithmetic_join="outer"):
                y = a + b
            return y

        a, b = (xr.DataArray(x, {"t": np.arange(x.size) + shift}) for shift in (0, 5))
        assert compare_with_eager(add_with_outer_join, a, b, must_fuse=False).size == x.size + 5
        with xr.set_options(arithmetic_join="outer"):
            assert compare_with_eager(lambda a, b: a + b, a, b, must_fuse=False).size == x.size + 5


@pytest.mark.integration
class TestTorch:
    @pytest.fixture
    def torch(self):
        return pytest.importorskip("torch")

    def test_a_scalar_too_large_for_float16(self, torch, x):
        assert compare_with_eager(lambda g: g / 65536.0, torch.from_numpy(x).half()).all()
        mask = torch.from_numpy(x > 100).half()
        assert not compare_with_eager(lambda m: (1 - m) * -1e9, mask).isnan().any()

    def test_promotion_matches_eager(self, torch, x):
        assert (
            compare_with_eager(lambda p: p / 255, torch.from_numpy(x).byte(), must_fuse=False).dtype
            == torch.float32
        )

    @pytest.mark.parametrize("mode", ["no_grad", "inference_mode", "enable_grad"])
    def test_autograd_modes_match_eager(self, torch, x, mode):
        def scale_in_autograd_mode(w):
            with getattr(torch, mode)():
                y = w * 2 + 1
            return y

        weight = torch.from_numpy(x).requires_grad_()
        compare_with_eager(scale_in_autograd_mode, weight, must_fuse=mode != "enable_grad")
        compare_with_eager(scale_in_autograd_mode, weight.detach())
        with getattr(torch, mode)():
            compare_with_eager(lambda w: w * 2 + 1, weight, must_fuse=mode != "enable_grad")
