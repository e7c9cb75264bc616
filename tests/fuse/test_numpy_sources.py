"""NumPy's Python functions fuse from their own source, with the outcome of the undecorated call."""

import inspect
import warnings
from importlib import import_module
from operator import attrgetter

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.rules.numpy_sources import POLYNOMIAL_PREFIXES, SOURCE_RULES
from numpy.polynomial import Chebyshev

from tests.support.fusion import assert_same_value, get_pass_sizes
from tests.support.outcomes import SMALL, assert_same_outcome
from tests.support.rewrites import find_rewritten_functions

SHAPE = (6, 3)
COEFFICIENTS = [0.5, -1.0, 0.25, 2.0]
CHEBYSHEV, POLY1D = Chebyshev(COEFFICIENTS, domain=[0, 4]), np.poly1d(COEFFICIENTS)
WINDOWS = [np.bartlett, np.blackman, np.hamming, np.hanning, lambda length: np.kaiser(length, 9)]
CHEBYSHEV_POINTS = [np.polynomial.chebyshev.chebpts1, np.polynomial.chebyshev.chebpts2]
# Calls whose ops are all exactly rounded, so that they give NumPy's bits.
EXACT_CALLS = {
    "allclose": lambda a, b: np.allclose(a, a),
    "allclose_options": lambda a, b: np.allclose(a, b=b, rtol=0.5, atol=b, equal_nan=True),
    "cross": lambda a, b: np.cross(a, b),
    "cross_axes": lambda a, b: np.cross(a.T, b[0], axisa=0, axisc=0),
    "diff": lambda a, b: np.diff(a),
    "diff_options": lambda a, b: np.diff(a, 2, axis=0, prepend=0, append=b),
    "diff_zero_order": lambda a, b: np.diff(a, n=0) is a,
    "ediff1d": lambda a, b: np.ediff1d(a),
    "ediff1d_ends": lambda a, b: np.ediff1d(a, to_begin=b[0], to_end=b[1]),
    "gradient": lambda a, b: np.gradient(a),
    "gradient_spacing": lambda a, b: np.gradient(a, 0.5, axis=0, edge_order=2),
    "gradient_coordinates": lambda a, b: np.gradient(a, np.arange(6) ** 2, [0, 1, 2]),
    "isclose": lambda a, b: np.isclose(a, b, 0.5),
    "isclose_broadcast": lambda a, b: np.isclose(a, b[0], atol=1, equal_nan=True),
    "isin": lambda a, b: np.isin(a, [0, 1, 2.5]),
    "isin_table": lambda a, b: np.isin(a, test_elements=b[0], invert=True),
    "isin_sort": lambda a, b: np.isin(a, b, kind="sort"),
    "outer": lambda a, b: np.outer(a, b[:, 0]),
    "outer_linalg": lambda a, b: np.linalg.outer(a[:, 0], b[0]),
    "outer_out": lambda a, b: np.outer(a[:, 0], a[0], out=b) is b,
    "piecewise": lambda a, b: np.piecewise(a, [a < 1, a > 3], [np.negative, lambda x: x * x, 7]),
    "poly1d": lambda a, b: POLY1D(a),
    "polynomial_object": lambda a, b: CHEBYSHEV(a),
    "polyval": lambda a, b: np.polyval(COEFFICIENTS, a),
    "polyval_arrays": lambda a, b: np.polyval(x=a, p=b[0]),
    "tril": lambda a, b: np.tril(a),
    "triu": lambda a, b: np.triu(a, k=-1),
    "unwrap": lambda a, b: np.unwrap(a * 2, axis=0),
    "unwrap_period": lambda a, b: np.unwrap(a, period=4),
}
INEXACT_CALLS = {
    "angle": lambda a, b: np.angle(a),
    "angle_degrees": lambda a, b: np.angle(z=a, deg=True),
    "average": lambda a, b: np.average(a, axis=0, keepdims=True),
    "average_weights": lambda a, b: np.average(a, weights=abs(b), returned=True),
    "average_axis_weights": lambda a, b: np.average(a, 1, [1, 2, 3]),
    "chebweight": lambda a, b: np.polynomial.chebyshev.chebweight(a / 8),
    "i0": lambda a, b: np.i0(a * 2),
    "polyvalfromroots": lambda a, b: np.polynomial.polynomial.polyvalfromroots(a, COEFFICIENTS),
    "sinc": lambda a, b: np.sinc(a),
    "trapezoid": lambda a, b: np.trapezoid(a, dx=0.5, axis=0),
    "trapezoid_coordinates": lambda a, b: np.trapezoid(a, x=b),
}


def create_series_call(module_name, prefix):
    module = import_module(f"numpy.polynomial.{module_name}")
    val, val2d, val3d, vander = (
        getattr(module, prefix + suffix) for suffix in ("val", "val2d", "val3d", "vander")
    )
    table = np.arange(8.0).reshape(2, 2, 2)
    return lambda a, b: (
        val(a, COEFFICIENTS),
        val(a, c=b[:, 0], tensor=False),
        val2d(a, b, table[0]),
        val3d(a, b, a, table),
        vander(a, 3),
    )


EXACT_CALLS |= {x: create_series_call(module, x) for module, x in POLYNOMIAL_PREFIXES.items()}
CALLS = EXACT_CALLS | INEXACT_CALLS


class Subclass(np.ndarray):
    pass


class Overriding(np.ndarray):
    def __array_function__(self, function, types, args, keywords):
        return function.__name__


def create_array(rng, dtype):
    values = rng.integers(0, 24, (2, *SHAPE)) / 4.1
    return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)


def insert_special_values(array):
    array.flat[1::4] = np.nan, np.inf, -np.inf, -0.0, 1e-310
    return array


DTYPES = ["bool", "uint8", "int64", "float16", "float32", "float64", ">f8", "complex128", "object"]
VARIANTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda x: x[::-1, ::-1],
    "strided": lambda x: np.repeat(x, 2, axis=1)[:, ::2],
    "broadcast": lambda x: np.broadcast_to(x[:1], SHAPE),
    "whole_numbers": np.round,
    "special_values": insert_special_values,
    "subclass": lambda x: x.view(Subclass),
    "overriding": lambda x: x.view(Overriding),
    "masked": lambda x: np.ma.masked_greater(x, 4),
    "list": np.ndarray.tolist,
}


def assert_same_result(actual, expected, is_exact):
    assert type(actual) is type(expected)
    if isinstance(expected, tuple):
        for pair in zip(actual, expected, strict=True):
            assert_same_result(*pair, is_exact)
        return
    actual_array, expected_array = np.asarray(actual), np.asarray(expected)
    assert actual_array.squeeze().strides == expected_array.squeeze().strides
    assert_same_value(np.ma.getmask(actual), np.ma.getmask(expected))
    if is_exact or expected_array.dtype.kind not in "fc":
        assert_same_value(actual_array, expected_array)
    else:
        tolerance = 16 * np.finfo(expected_array.dtype).eps
        np.testing.assert_allclose(actual_array, expected_array, tolerance, tolerance, strict=True)


def call_and_catch(function, args):
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*args), args
    except Exception as error:
        return f"{type(error).__name__}: {error}"


@pytest.mark.parametrize("name", CALLS)
def test_result_matches_numpy(name, rng, defer_all_ops):
    def call_on_lazy_arrays(a, b):
        return CALLS[name](np.maximum(a, a), np.minimum(b, b))

    cases = [(CALLS[name], "float64", x, y) for x in VARIANTS.values() for y in (x, np.asarray)]
    cases += [(CALLS[name], "float64", np.asarray, x) for x in VARIANTS.values()]
    for function in (CALLS[name], call_on_lazy_arrays):
        cases += [(function, dtype, np.asarray, np.asarray) for dtype in DTYPES]
    for function, dtype, convert_a, convert_b in cases:
        a, b = create_array(rng, dtype), create_array(rng, dtype)
        actual, expected = (
            call_and_catch(x, (convert_a(a.copy()), convert_b(b.copy())))
            for x in (cw.fuse(function), function)
        )
        assert_same_result(actual, expected, name in EXACT_CALLS)


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("length", [0, 1, 2, 5.0, np.uint8(200), 20_000, 20_001])
def test_window_matches_numpy_and_is_symmetric(window, length, each_threshold):
    result = cw.fuse(lambda: window(length))()
    assert_same_result(result, window(length), is_exact=False)
    assert_same_value(result, result[::-1])


@pytest.mark.parametrize("function", CHEBYSHEV_POINTS)
@pytest.mark.parametrize("length", [2, 20_001])
def test_chebyshev_points_match_numpy(function, length, each_threshold):
    assert_same_result(cw.fuse(lambda: function(length))(), function(length), is_exact=False)


def test_the_calls_above_rewrite_every_listed_function(rng, defer_all_ops):
    a, b = create_array(rng, "float64"), create_array(rng, "float64")
    names = set()
    for function in CALLS.values():
        names |= find_rewritten_functions(cw.fuse(function), a, b.copy())
    for function in WINDOWS + CHEBYSHEV_POINTS:
        names |= find_rewritten_functions(cw.fuse(function), 100)
    assert {key for key in names if key[0].startswith("numpy")} == set(SOURCE_RULES)


def test_no_listed_function_takes_like():
    for module_name, name in SOURCE_RULES:
        function = attrgetter(name)(import_module(module_name))
        assert "like" not in inspect.signature(function).parameters


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sinc(x * 2) + 1,
        lambda x: np.angle(x - 1, deg=True) + 1,
        lambda x: np.polyval(COEFFICIENTS, x * 2) + 1,
        lambda x: np.polynomial.chebyshev.chebval(x * 2, COEFFICIENTS) + 1,
        lambda x: np.sinc((x * 2)[::-1]),
        lambda x: np.hanning(len(x)) * x,
        lambda x: np.allclose(x * 2, x),
        lambda x: np.tril(x.reshape(-1, 500) * 2) + 1,
        lambda x: np.triu(x.reshape(-1, 500) * 2) + 1,
        np.sinc,
    ],
)
def test_call_shares_one_pass_with_its_arguments_and_consumers(function, rng):
    x = rng.random(100_000)
    assert get_pass_sizes(cw.fuse(function), x).count(x.size) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.sinc(x[:SMALL]),
        lambda x: np.hanning(SMALL),
        lambda x: np.sinc(x.view(Subclass)),
        lambda x: np.average(x, weights=x.view(Overriding)),
        lambda x: np.piecewise(x, [(x < 0).view(Overriding)], [1]),
        lambda x: np.allclose(x, 1j),
        lambda x: np.allclose(x * 1j, x),
        lambda x: np.isclose(x, [1j]),
        lambda x: np.histogram(x),
    ],
)
def test_call_runs_as_written(function, rng):
    names = find_rewritten_functions(cw.fuse(function), rng.random(100_000))
    assert {module_name for module_name, _ in names} == {__name__}


@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.gradient(x, 1, 2, 3),
        lambda x: np.gradient(x, edge_orde=2),
        lambda x: np.sinc(x, x),
        lambda x: np.cross(x),
        lambda x: np.diff(x, axis=2),
        lambda x: np.average(x, weights=x * 0),
        lambda x: np.isclose(x, x, rtol=np.inf),
        lambda x: np.allclose(x, x, atol=np.nan),
        lambda x: np.unwrap(x.astype(int), period=0),
        lambda x: np.triu(x, 1.0),
    ],
)
def test_exceptions_and_warnings_match_numpy(function, rng, defer_all_ops):
    assert_same_outcome(function, create_array(rng, "float64"), must_fuse=False)


def test_floating_point_error_raises_under_errstate(defer_all_ops):
    with np.errstate(over="raise"), pytest.raises(FloatingPointError, match="overflow"):
        cw.fuse(lambda x: np.polyval([1, 0, 0], x))(np.full(SMALL, 1e200))
