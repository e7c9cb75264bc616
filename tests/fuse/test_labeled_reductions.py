"""Broadcasting by label and the reduction methods of pandas and xarray, in fused functions."""

import warnings

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes

pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")
pytestmark = pytest.mark.usefixtures("defer_all_ops")

REDUCTION_NAMES = ["sum", "mean", "min", "max", "std", "var", "count", "any", "all"]
DTYPES = ["float64", "float64", "float32", "float32", "int64", "int32", "uint8", "bool", "float16"]
SIZES = {"time": 7, "lat": 5, "lon": 6, "level": 1}


def get_memory_order(array):
    axes = [axis for axis, length in enumerate(array.shape) if length > 1]
    return sorted(axes, key=lambda axis: -abs(array.strides[axis]))


def assert_close_value(actual, expected):
    """Assert what `assert_same_value` does up to rounding, and the same memory order."""
    assert type(actual) is type(expected)
    if type(expected) is tuple:
        for pair in zip(actual, expected, strict=True):
            assert_close_value(*pair)
        return
    actual_values, expected_values = np.asarray(actual), np.asarray(expected)
    np.testing.assert_allclose(actual_values, expected_values, rtol=1e-5, atol=1e-5, strict=True)
    assert get_memory_order(actual_values) == get_memory_order(expected_values)
    if type(expected) is xr.DataArray:
        assert_same_value(actual.copy(data=expected_values), expected)
        assert (type(actual.data), actual.encoding) == (np.ndarray, expected.encoding)
        assert list(actual.coords) == list(expected.coords)
    elif type(expected) in (pd.Series, pd.DataFrame):
        assert_same_value(actual.isna(), expected.isna())


def record_outcome(function, *args):
    """Return the result or the exception's type, and the warnings that a fused function keeps."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", ".* encountered in ")
        try:
            result = function(*args)
        except (TypeError, ValueError, KeyError, NotImplementedError) as error:
            result = type(error)
    return result, [str(warning.message) for warning in caught]


def assert_same_outcome(function, *args):
    expected, expected_warnings = record_outcome(function, *args)
    actual, actual_warnings = record_outcome(cw.fuse(function), *args)
    assert actual_warnings == expected_warnings
    if isinstance(expected, type):
        assert actual is expected
    else:
        assert_close_value(actual, expected)


def choose(rng, options):
    return options[rng.integers(len(options))]


def sample_values(rng, shape, dtype):
    """Return small integers; a float array may also have NaN, all-NaN slices and an infinity."""
    values = rng.integers(0 if dtype in ("uint8", "bool") else -3, 4, shape).astype(dtype)
    if values.dtype.kind == "f" and values.ndim:
        values[rng.random(shape) < choose(rng, [0, 0, 0.2, 0.2, 0.8, 1])] = np.nan
        values.flat[0] = choose(rng, [1, 1, 1, 1, np.inf, -np.inf])
    return values


def sample_options(rng, name):
    options = {}
    if name != "count" and rng.random() < 0.4:
        options["skipna"] = choose(rng, [True, False])
    if name in ("std", "var") and rng.random() < 0.6:
        options["ddof"] = choose(rng, [0, 1, 3, 7])
    if name == "sum" and rng.random() < 0.6:
        options["min_count"] = choose(rng, [0, 1, 5, 8])
    return options


def reduce_by_name(x, name, options):
    """Call the method `name` with the syntax that a fused function records."""
    match name:
        case "sum":
            return x.sum(**options)
        case "mean":
            return x.mean(**options)
        case "min":
            return x.min(**options)
        case "max":
            return x.max(**options)
        case "std":
            return x.std(**options)
        case "var":
            return x.var(**options)
        case "count":
            return x.count(**options)
        case "any":
            return x.any(**options)
    return x.all(**options)


def create_data_array(values, dims, **keywords):
    coords = {dim: (dim, np.arange(SIZES[dim]) * 10, {"axis": dim}) for dim in dims}
    return xr.DataArray(values, coords, dims, **keywords)


def sample_data_array(rng, min_ndim):
    dims = [str(dim) for dim in rng.permutation([*SIZES])[: rng.integers(min_ndim, 5)]]
    values = sample_values(rng, [SIZES[dim] for dim in dims], choose(rng, DTYPES))
    attrs = {"units": choose(rng, "KC"), "source": "synthetic"}
    array = create_data_array(values, dims, name=choose(rng, ["a", "b", None]), attrs=attrs)
    if rng.random() < 0.3:
        array = array.assign_coords(run=choose(rng, [1, 1, 2]))
    if len(dims) > 1 and rng.random() < 0.3:
        array = array.assign_coords(area=(dims[:2], np.ones(values.shape[:2])))
    if dims and rng.random() < 0.3:
        array = array.drop_vars(dims[0])
    elif dims and rng.random() < 0.15:
        array = array.isel({dims[0]: choose(rng, [slice(None, None, -1), slice(1, None)])})
    return array.transpose(*rng.permutation(array.dims).tolist()) if rng.random() < 0.3 else array


def reduce_and_broadcast(a, b, name, options):
    product = (a + a) * (b + b)
    reduced = reduce_by_name(product, name, options)
    return reduced, b * reduced, (b + a).where(product > reduced), reduce_by_name(a, name, options)


@pytest.mark.parametrize("name", REDUCTION_NAMES)
@pytest.mark.parametrize("use_bottleneck", [False, True])
def test_random_data_arrays_match_xarray(rng, name, use_bottleneck):
    for _ in range(12):
        a, b, options = sample_data_array(rng, 1), sample_data_array(rng, 0), {}
        if name not in ("any", "all"):
            options = sample_options(rng, name)
        dims = rng.permutation(a.dims).tolist()
        options["dim"] = choose(rng, [dims[0], dims[0], dims[:2], tuple(dims), None, ...])
        options["keep_attrs"] = choose(rng, [None, True, False])
        keep_attrs = choose(rng, ["default", "default", True, False])
        with xr.set_options(use_bottleneck=use_bottleneck, keep_attrs=keep_attrs):
            assert_same_outcome(reduce_and_broadcast, a, b, name, options)


def reduce_series(series, name, options):
    return reduce_by_name(series * series, name, options), reduce_by_name(series, name, options)


def reduce_and_align(frame, name, options):
    reduced = reduce_by_name(frame * frame, name, options)
    axis = "index" if options["axis"] in (1, "columns") else "columns"
    centered = frame.add(reduced, axis=axis)
    return reduced, centered.mul(frame).abs(), frame.div(reduced, axis=axis).fillna(0).clip(-1, 2)


@pytest.mark.parametrize("name", REDUCTION_NAMES)
@pytest.mark.parametrize("use_bottleneck", [False, True])
def test_random_series_and_frames_match_pandas(rng, name, use_bottleneck):
    with pd.option_context("compute.use_bottleneck", use_bottleneck):
        for dtype in DTYPES:
            options = sample_options(rng, name)
            series = pd.Series(sample_values(rng, choose(rng, [1, 7, 100]), dtype), name="x")
            assert_same_outcome(reduce_series, series, name, options)
            shape = choose(rng, [(7, 4), (7, 7), (1, 5), (9, 1)])
            frame = pd.DataFrame(sample_values(rng, shape, dtype), copy=rng.random() < 0.8)
            frame = frame.rename_axis(index="day", columns="asset")
            options["axis"] = choose(rng, [0, 1, "index", "columns"])
            assert_same_outcome(reduce_and_align, frame, name, options)


@pytest.fixture
def field(rng):
    dims = ("time", "lat", "lon")
    return create_data_array(rng.standard_normal([SIZES[dim] for dim in dims]), dims)


@pytest.fixture
def frame(rng):
    return pd.DataFrame(rng.standard_normal((30, 4)), columns=[*"abcd"])


def count_passes(function, *args):
    assert_same_outcome(function, *args)
    return len(get_pass_sizes(cw.fuse(function), *args))


def test_data_arrays_broadcast_and_reduce_without_a_graph_break(field, capsys):
    def compute_weighted_anomaly(x):
        weights = np.cos(np.deg2rad(x.lat))
        anomaly = (x - x.mean("time")) / x.std("time", ddof=1)
        return (weights * anomaly * x["lon"]).sum(("lat", "lon")) / weights.mean()

    assert_same_outcome(compute_weighted_anomaly, field)
    cw.fuse(compute_weighted_anomaly).explain(field)
    report = capsys.readouterr().out
    assert "nansum" in report
    assert "fallback" not in report
    assert "side effects" not in report


def test_transposed_data_arrays_share_a_pass(field):
    transposed = field.transpose("lon", "time", "lat").copy()
    assert count_passes(lambda a, b: (a + 1) * (b - 1) + a, field, transposed) == 1


def test_pandas_reductions_share_a_pass_with_their_operand(frame):
    assert count_passes(lambda x: (x["a"] * x["b"] + 1).max(), frame) == 1
    assert count_passes(lambda x: (x * x + 1).sum(axis=1) * 2, frame) == 1
    assert count_passes(lambda x: x.sub(x.max(axis=1), axis=0) * 2, frame) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x + 1).mean("depth"),
        lambda x: (x + 1).mean(["lat", "lat"]),
        lambda x: (x + 1).mean([]),
        lambda x: (x + 1).mean("lat", dim="lon"),
        lambda x: (x + 1).mean(axis=0),
        lambda x: (x + 1).mean("lat", keepdims=True),
        lambda x: (x + 1).mean("lat", ddof=1),
        lambda x: (x + 1).sum("lat", dtype=np.float32),
        lambda x: (x + 1).std("lat", ddof=None),
        lambda x: (x + 1).std("lat", ddof=5, skipna=False),
        lambda x: (x + 1).count("lat", skipna=None),
        lambda x: (x > 0).any("lat", skipna=True),
        lambda x: (x[:0] + 1).mean("time"),
        lambda x: (x[:0] + 1).max("time"),
        lambda x: (x + 1).max().mean(),
        lambda x: (x + 1).max().item(),
        lambda x: (x > 0).sum() // (x > 9).sum(),
        lambda x: (x + 1).clip(x.min() + 2, 1),
        lambda x: (x + 1).clip((x.values + 1).mean(), 2),
        lambda x: np.clip(x + 1, x.min("lat"), x.max("time")),
        lambda x: np.clip(x + 1, 0, x.max("time")),
        lambda x: np.where(x[:5, :, 0] > 0, x[:5, :, 0].T + 1, 0),
        lambda x: (x + 1) * x.isel(time=0) * x.isel(time=1),
        lambda x: (x.drop_vars("lat") + 1) * x.isel(lat=0),
        lambda x: (x.drop_vars("lat") + 1) * x.drop_vars("lat")[:, :1],
        lambda x: (x + 1) * x.assign_coords(lat=x.lat * 1.0),
        lambda x: (x.stack(cell=("lat", "lon")) + 1).mean("cell"),
        lambda x: (x.stack(cell=("lat", "lon")) + 1).mean("time"),
        lambda x: (x + 1).fillna(x.mean()) * np.arange(6),
    ],
)
def test_data_array_edge_cases_match_xarray(function, field):
    assert_same_outcome(function, field)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + x,
        lambda x: x + 1,
        lambda x: np.maximum(x, 0),
        lambda x: x.where(x > 0),
        lambda x: x.mean("time"),
    ],
)
def test_result_shares_coordinate_attributes_only_where_xarray_does(function, field):
    def annotate_result(x):
        function(x).lat.attrs["units"] = "degrees"
        return x.lat.attrs

    assert cw.fuse(annotate_result)(field.copy()) == annotate_result(field.copy())


def test_disabled_broadcasting_raises(field):
    with xr.set_options(arithmetic_broadcast=False), pytest.raises(ValueError, match="disabled"):
        cw.fuse(lambda x: x - x.mean("time"))(field)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x + 1).sum(axis=None),
        lambda x: (x + 1).sum(axis=2),
        lambda x: (x + 1).sum(1),
        lambda x: (x + 1).mean(numeric_only=True),
        lambda x: (x["a"] + 1).sum(axis=1),
        lambda x: (x["a"] + 1).sum(axis="columns"),
        lambda x: (x["a"] * np.nan).mean(),
        lambda x: (x["a"] + 1).sub(x["b"]).div(2),
        lambda x: (x[:0] + 1).mean(),
        lambda x: (x.astype({"a": "float32"}) + 1).mean(axis=1),
        lambda x: (x.mean() - x) / x.std(),
        lambda x: (x + 1) > x.mean(),
        lambda x: (x + 1) - x.mean()[::-1],
        lambda x: (x + 1) - np.arange(4),
        lambda x: (x + 1).sub(x["a"]),
        lambda x: (x + 1).sub(x["a"], axis=0, fill_value=0),
        lambda x: (x + 1).where(x > 0, x * 2),
        lambda x: (x + 1).where(x["a"] > 0),
        lambda x: np.where(x > 0, x + 1, 0),
        lambda x: np.maximum(x + 1, x.mean()),
        lambda x: np.maximum(np.exp(x), x) // 2,
        lambda x: cw.add(cw.relu(x), x.mean()),
        lambda x: ((x > 0) & (x < 1)).sum(),
    ],
)
def test_frame_edge_cases_match_pandas(function, frame):
    assert_same_outcome(function, frame)


def test_frame_arithmetic_has_the_dtype_that_numexpr_gives():
    pytest.importorskip("numexpr")
    frame = pd.DataFrame(np.full((500_001, 2), 100_000, np.int32))
    assert_same_outcome(lambda x: (x.mul(x[0], axis=0), x * x.max(), x / 2 - x.mean()), frame)


def test_reductions_raise_under_a_raising_errstate(field, frame):
    for huge in (field * 0 + 1e308, frame * 0 + 1e308):
        with np.errstate(over="raise"), pytest.raises(FloatingPointError):
            cw.fuse(lambda x: x.sum())(huge)


def test_store_into_an_operand_follows_its_lazy_reduction(field):
    def reduce_then_clear(x, values):
        anomaly = x - x.mean("lon")
        values[:] = 0
        return anomaly

    expected = field - field.mean("lon")
    assert_close_value(cw.fuse(reduce_then_clear)(field, field.values), expected)
