"""Rare operand types give the dtype, values or exception that the library gives."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value
from tests.support.outcomes import assert_fuses, assert_same_outcome, each_size

DTYPES = ["?", "i1", "u1", "i4", "u8", ">i8", "f2", ">f4", "f8"]
SCALARS = [True, 2, -1, 300, 2**31, 2**63, 2**64, -(2**63) - 1, 10**40, 0.5, 1e300, np.int8(2)]
UFUNCS = sorted(
    {x for x in vars(np).values() if type(x) is np.ufunc and x.nin == 2 and not x.signature},
    key=lambda ufunc: ufunc.__name__,
)


def call_or_catch(function, *args):
    try:
        with np.errstate(all="ignore"):
            return function(*args)
    except (NotImplementedError, OverflowError, TypeError, ValueError) as error:
        return type(error)


def assert_close_outcome(function, *args):
    """Compare a fused with an eager call, which may fall back to the library for `args`."""
    expected, actual = (call_or_catch(f, *args) for f in (function, cw.fuse(function)))
    label = f"{[getattr(x, 'dtype', x) for x in args]}"
    if isinstance(expected, type) or isinstance(actual, type):
        assert actual is expected, label
    elif np.asarray(expected).dtype.kind == "f":
        tolerance = 4 * np.finfo(np.asarray(expected).dtype).eps
        np.testing.assert_allclose(actual, expected, tolerance, err_msg=label, strict=True)
    else:
        np.testing.assert_array_equal(actual, expected, label, strict=True)


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_ufunc_with_a_python_scalar(ufunc, each_threshold):
    for dtype in DTYPES:
        for scalar in SCALARS:
            x = np.array([1, 2, 3], dtype)
            assert_close_outcome(lambda a, b: ufunc(a, b), x, scalar)
            assert_close_outcome(lambda a, b: ufunc(b, a), x, scalar)
    if ufunc.nout == 1:
        assert_fuses(lambda a, b: ufunc(a, b), np.int32([1, 2, 3]), 2)


@pytest.mark.parametrize("library", ["numpy", "pandas", "xarray"])
def test_operator_with_a_python_scalar(library, each_threshold):
    module = pytest.importorskip(library)
    wrap = getattr(module, {"numpy": "array", "pandas": "Series", "xarray": "DataArray"}[library])
    for function in (lambda a, b: a**b, lambda a, b: b**a, lambda a, b: a // b, lambda a, b: a < b):
        for dtype in DTYPES:
            for scalar in SCALARS:
                assert_close_outcome(function, wrap(np.array([1, 2, 3], dtype)), scalar)
    assert_fuses(lambda a, b: a < b, wrap(np.int32([1, 2, 3])), 2)


@each_size
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.astype(x, None),
        lambda x: x.astype(None),
        lambda x: np.array(x, None),
        lambda x: np.asarray(x, None),
        lambda x: np.round(x),
        lambda x: x.round(),
        lambda x: np.clip(x, None, None),
        lambda x: x.clip(1),
        lambda x: np.where(x, x, x),
        lambda x: np.roll(x, 1),
        lambda x: np.nextafter(x, 2**63),
    ],
)
def test_function_of_each_dtype(function, dtype, size):
    assert_close_outcome(function, np.arange(size).astype(np.int8).astype(dtype))


def store_scalar(target, a, scale):
    target[0] = (a.sum() > 0) * scale
    return target


@each_size
@pytest.mark.parametrize("scale", [3, 300, -1, 300.0, 1e10])
@pytest.mark.parametrize("dtype", ["i1", "u1", "f2"])
def test_lazy_scalar_is_stored_as_a_numpy_scalar(dtype, scale, size):
    assert_same_outcome(store_scalar, np.zeros((2, size), dtype), np.ones(size), scale)


@pytest.mark.parametrize(
    "functions",
    [(lambda x: np.round(x), lambda x: x.round()), (lambda x: +x, lambda x: np.positive(x))],
)
def test_call_forms_of_one_op_do_not_share_a_rule(functions, defer_all_ops):
    for function in (*functions, *functions):
        for dtype in DTYPES:
            assert_close_outcome(function, np.ones(3, dtype))


def test_asarray_preserves_bfloat16():
    x = np.arange(4).astype(pytest.importorskip("ml_dtypes").bfloat16)
    assert_same_value(cw.fuse(lambda x: np.asarray(x + x))(x), x + x)


def test_longlong_dtype_is_preserved():
    assert cw.fuse(lambda x: x * 2 + 1)(np.ones(1000, np.longlong)).dtype.type is np.longlong
    assert cw.fuse(lambda x: x * np.longlong(2))(np.ones(10_000, "i4")).dtype.type is np.longlong
    assert cw.fuse(lambda x: x.astype("q"))(np.ones(10_000, "i4")).dtype.type is np.longlong
