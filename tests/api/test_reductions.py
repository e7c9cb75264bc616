"""The reductions, compared with NumPy and with exact sums."""

import math
import pickle

import cwise as cw
import ml_dtypes
import numpy as np
import pytest
from cwise._ops.reduction_table import REDUCTIONS

from tests.support.reduction_cases import REDUCTION_NAMES, capture_outcome, sample_reduction_case


def assert_matches_numpy(name, x, **keywords):
    actual, warned = capture_outcome(getattr(cw, name), x, **keywords)
    expected, should_warn = capture_outcome(getattr(np, name), x, **keywords)
    context = f"{name} {x.dtype} {x.shape} {x.strides} {keywords}"
    assert warned == should_warn, context
    if expected is ValueError:
        assert actual is ValueError, context
        return
    expected = np.intp(expected) if type(expected) is int else expected
    assert type(actual) is type(expected), context
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, context)
        return
    function = getattr(np, name if x.dtype.kind == "f" else name.removeprefix("nan"))
    keywords.pop("dtype", None)
    exact, _ = capture_outcome(function, x.astype(np.longdouble), **keywords)
    with np.errstate(over="ignore"):
        exact = exact.astype(expected.dtype)
    tolerance = 8 * max(np.finfo(expected.dtype).eps, np.finfo(float).eps)
    if "where" in keywords:  # NumPy then sums sequentially, so the reference is less exact
        tolerance += x.size * float(np.finfo(np.longdouble).eps)
    np.testing.assert_allclose(actual, exact, tolerance, tolerance, err_msg=context)


@pytest.mark.parametrize("name", REDUCTION_NAMES)
def test_shapes_axes_layouts_and_dtypes(name, rng):
    for _ in range(120):
        x, keywords = sample_reduction_case(rng, name)
        assert_matches_numpy(name, x, **keywords)


@pytest.mark.parametrize("definition", REDUCTIONS, ids=REDUCTION_NAMES)
def test_where_initial_ddof_and_dtype_arguments(definition, rng):
    for _ in range(25):
        x, keywords = sample_reduction_case(rng, definition.name)
        if "where" in definition.parameters:
            keywords["where"] = rng.random(x.shape[rng.integers(x.ndim) :]) < 0.8
        if "initial" in definition.parameters:
            keywords["initial"] = 3
        if "ddof" in definition.parameters:
            keywords[rng.choice(["ddof", "correction"])] = rng.choice([1, 2.5])
        if "dtype" in definition.parameters and rng.random() < 0.5:
            keywords["dtype"] = np.float64
        if not (definition.skips_nan and "correction" in keywords and x.dtype.kind != "f"):
            assert_matches_numpy(definition.name, x, **keywords)


@pytest.mark.parametrize("name", REDUCTION_NAMES)
@pytest.mark.parametrize(("shape", "axis"), [((0, 4), 0), ((0, 4), 1), ((0,), None), ((), None)])
def test_empty_and_zero_dimensional_inputs(name, shape, axis):
    assert_matches_numpy(name, np.ones(shape, np.float32), axis=axis)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1_000_003, 1), (400_000, 3), (9000, 130), (3, 300_000)])
def test_sum_has_pairwise_accuracy_along_every_axis(dtype, shape, rng):
    axis = int(np.argmax(shape))
    for x in (rng.random(shape).astype(dtype), np.full(shape, 0.1, dtype)):
        exact = [math.fsum(line.tolist()) for line in np.moveaxis(x, axis, -1)[:3]]
        np.testing.assert_allclose(cw.sum(x, axis)[:3], exact, 3 * np.finfo(dtype).eps)


def test_hard_cases_match_expected_values():
    f32 = np.float32
    assert cw.sum(np.broadcast_to(f32(0.75), 30_000_000)) == 22_500_000
    means = cw.mean(np.tile(f32([77.7, -0.1]), (3_000_000, 1)), axis=0)
    np.testing.assert_array_max_ulp(means, f32([77.7, -0.1]), 1)
    assert cw.nanmean(np.broadcast_to(f32(1.5), 2**31 + 9)) == 1.5
    assert repr(cw.sum(np.int8([120, 120, 120]))) == "np.int64(360)"
    assert cw.var(f32([65536.5, 65537.5, 65539.5, 65540.5])) == 2.5
    assert cw.argmax(np.where(np.isin(np.arange(99), [37, 66]), np.nan, 1)) == 37
    assert cw.nanargmax([2.0, 8, 5, 8]) == 1
    assert cw.sum(np.ones((5000, 2), np.float16), axis=0).tolist() == [5000, 5000]
    assert cw.mean(np.ones(5000, ml_dtypes.bfloat16)) == 1
    assert cw.sum(np.uint8([0, 2, 255]).view(bool)) == 2
    assert cw.argmax(np.uint8([0, 2, 255]).view(bool)) == 1
    assert cw.sum(np.int8([120, 120]), dtype=np.int8) == -16
    assert cw.sum(np.ones((2, 3)), axis=np.int64(1)).tolist() == [3, 3]
    assert type(cw.sum(np.ones(3, np.longlong))) is np.longlong


def test_out_may_overlap_the_input():
    x = np.arange(12.0).reshape(3, 4)
    row = x[0]
    assert cw.sum(x, 0, out=row) is row
    assert row.tolist() == [12, 15, 18, 21]
    assert cw.max(x, out=np.empty((), np.float32)) == 21


@pytest.mark.parametrize(
    ("name", "keywords", "error", "message"),
    [
        ("sum", {"axis": 2}, np.exceptions.AxisError, "sum: axis 2 is out of bounds"),
        ("sum", {"axis": 1.0}, TypeError, "sum: axis must be an integer"),
        ("sum", {"axis": True}, TypeError, "sum: axis must be an integer"),
        ("sum", {"axis": (0, 0)}, ValueError, "repeated axis"),
        ("sum", {"axis": 1}, ValueError, r"sum: out has shape \(3,\)"),
        ("sum", {"axis": 0, "where": [True, False]}, ValueError, "sum: where has shape"),
        ("sum", {"axis": 0, "dtype": complex}, TypeError, "sum: the result has dtype"),
        ("max", {"axis": 0, "where": [True] * 3}, ValueError, "max: initial is required"),
        ("max", {"dtype": float}, TypeError, r"max\(\) got an unexpected keyword"),
        ("argmax", {"axis": (0,)}, TypeError, "argmax: axis must be an integer"),
        ("nanargmax", {"axis": 0}, ValueError, "nanargmax: All-NaN"),
        ("var", {"axis": 0, "ddof": 1, "correction": 1}, ValueError, "var: ddof and"),
    ],
)
def test_an_error_names_the_op_and_writes_nothing(name, keywords, error, message):
    out = np.full(3, 7.0)
    with pytest.raises(error, match=message):
        getattr(cw, name)(np.full((2, 3), np.nan), out=out, **keywords)
    assert out.tolist() == [7, 7, 7]


def test_reduction_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(cw.nanmean)) is cw.nanmean


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8", "uint16", "int64"])
@pytest.mark.parametrize("shape", [(1, 64), (256, 64), (3, 5, 65), (7, 2047), (8, 2048)])
def test_last_axis_of_a_small_array_has_the_bits_of_the_general_path(name, dtype, shape, rng):
    x = rng.uniform(0, 100, shape).astype(dtype)
    if x.dtype.kind == "f":
        x.flat[[40, 50]] = np.nan
    actual = getattr(cw, name)(x, axis=-1)
    expected = getattr(cw, name)(x, axis=-1, keepdims=True)[..., 0]  # keepdims has no fast path
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("name", ["argmax", "argmin"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint64", "float32", "longdouble"])
@pytest.mark.parametrize("shape", [(1000, 2), (700, 5), (300, 70), (50, 333)])
def test_search_returns_the_first_of_equal_extremes(name, dtype, shape, rng):
    x = rng.integers(0, 127, shape).astype(dtype)
    if x.dtype.kind == "f":
        x[rng.random(shape) < 0.002] = np.nan
    for axis in (0, 1):
        np.testing.assert_array_equal(getattr(cw, name)(x, axis), getattr(np, name)(x, axis))
