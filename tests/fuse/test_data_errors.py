"""Ops that can fail on their data have the undecorated outcome, at their own call."""

import warnings
from contextlib import suppress

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import get_pass_sizes
from tests.support.outcomes import LARGE, assert_same_outcome, each_size


def create_operands(size, dtype=np.int64):
    """Return a dividend and a divisor whose every third element is zero."""
    return (np.arange(size) % 100 + 1).astype(dtype), (np.arange(size) % 3).astype(dtype)


def overwrite_zeros(a, b):
    result = a // b
    result[b == 0] = 0
    return result


def ignore_zeros(a, b):
    with np.errstate(divide="ignore"):
        return a // b + a % b


def divide_in_place(a, b):
    a //= b
    a %= b
    return a


def discard_quotient(a, b):
    a // b
    return a + 1


def divide_selected(a, b):
    mask = b != 0
    a[mask] = a[mask] // b[mask]
    return a


def divide_selected_zeros(a, b):
    mask = b != 1
    a[mask] = a[mask] % b[mask]
    return a[mask] // b[mask]


def catch_warning(a, b):
    with warnings.catch_warnings(action="error"):
        try:
            return a // b
        except RuntimeWarning:
            return a + 7


NUMPY_DIVISIONS = [
    overwrite_zeros,
    ignore_zeros,
    divide_in_place,
    discard_quotient,
    divide_selected,
    divide_selected_zeros,
    catch_warning,
    lambda a, b: np.where(b != 0, a // b, 1),
    lambda a, b: np.select([b != 0], [a // b], 5),
    lambda a, b: np.floor_divide(a + 1, b * 2) + np.remainder(a, b),
    lambda a, b: np.fmod(a, b) + 1,
    lambda a, b: np.fmod(a, b + 1) + 1,
    lambda a, b: np.reciprocal(b) + 1,
    lambda a, b: (a + 1) // 0,
    lambda a, b: 7 % b[:7] + a.reshape(-1, 7),
    lambda a, b: (a.reshape(-1, 7).T // b.reshape(7, -1))[1:] + 1,
    lambda a, b: np.floor_divide(a, b, out=a, where=b != 0),
    lambda a, b: np.floor_divide(a, b, out=a, where=b != 1),
    lambda a, b: (a // b).sum(),
]
EAGER_DIVISIONS = [lambda a, b: np.floor_divide(a, b, dtype=np.int64), lambda a, b: divmod(a, b)]


@each_size
@pytest.mark.parametrize("dtype", [np.int8, np.uint16, np.int64])
@pytest.mark.parametrize("function", NUMPY_DIVISIONS + EAGER_DIVISIONS)
def test_numpy_zero_divisor_gives_zero_and_a_warning(function, dtype, size):
    assert_same_outcome(
        function, *create_operands(size, dtype), must_fuse=function in NUMPY_DIVISIONS
    )


@each_size
def test_zero_divisor_contributes_zero_to_later_ops(size):
    a, b = create_operands(size)
    with pytest.warns(RuntimeWarning, match="divide by zero encountered in floor_divide"):
        assert cw.fuse(lambda a, b: a // b + 10)(a, b)[:6].tolist() == [10, 12, 11, 10, 15, 13]


def test_division_stays_lazy_after_a_read_only_check():
    a, b = create_operands(LARGE)
    with np.errstate(divide="ignore"):
        assert get_pass_sizes(cw.fuse(lambda a, b: (a + 1) // b + 1), a, b) == [LARGE] * 2
    assert get_pass_sizes(cw.fuse(divide_selected), a, b) == [LARGE] * 2
    assert get_pass_sizes(cw.fuse(lambda a: (a + 1) // 3 + a**2), a) == [LARGE]


def log_until_failure(a, b, op):
    log = []
    try:
        result = a + 1
        log.append("before")
        result = op(a * 2, b - 1)
        log.append("after")
    except (ArithmeticError, ValueError) as error:
        log.append(str(error))
    return result, log


@each_size
@pytest.mark.parametrize("op", [cw.floor_divide, cw.remainder, cw.pow, np.power])
@pytest.mark.parametrize("offset", [0, 2])
def test_op_raises_at_its_own_call(op, offset, size):
    a, b = create_operands(size)
    assert_same_outcome(lambda a, b: log_until_failure(a, b, op), a, b + offset)


def store_then_divide(a, b):
    a += 1
    b *= 2
    a += cw.floor_divide(a, b)


def discard_failure(a, b):
    cw.remainder(a, b)
    return a + 1


def divide_selected_with_op(a, b, excluded):
    mask = b != excluded
    a[mask] = cw.floor_divide(a[mask], b[mask])


@each_size
@pytest.mark.parametrize(
    ("function", "error"),
    [
        (store_then_divide, ZeroDivisionError),
        (discard_failure, ZeroDivisionError),
        (lambda a, b: np.where(b != 0, cw.floor_divide(a, b), 0), ZeroDivisionError),
        (lambda a, b: cw.floor_divide(a, b, out=a, where=b != 1), ZeroDivisionError),
        (lambda a, b: divide_selected_with_op(a, b, 1), ZeroDivisionError),
        (lambda a, b: np.where(b > 0, a ** (b - 1), 0), ValueError),
        (lambda a, b: np.where(b > 0, cw.lround(np.where(b, a, np.nan)), 0), ValueError),
    ],
)
def test_where_and_unused_results_do_not_prevent_an_error(function, error, size):
    assert_same_outcome(function, *create_operands(size))
    with pytest.raises(error):
        cw.fuse(function)(*create_operands(size))


@each_size
def test_check_covers_only_the_selected_elements(size):
    a, b = create_operands(size)
    expected = np.where(b, a // np.maximum(b, 1), a)
    cw.fuse(divide_selected_with_op)(actual := a.copy(), b, 0)
    np.testing.assert_array_equal(actual, expected)
    cw.fuse(lambda a, b: cw.floor_divide(a, b, out=a, where=b != 0))(a, b)
    np.testing.assert_array_equal(a, expected)


@each_size
def test_where_of_a_fused_call_only_selects_stores(size):
    a, b = create_operands(size)
    outputs = np.zeros_like(a), np.zeros_like(a)
    with pytest.raises(ZeroDivisionError, match=r"floor_divide.*index 0$"):
        cw.fuse(lambda a, b: (a + 1, cw.floor_divide(a, b)))(a, b, out=outputs, where=b != 0)
    assert not np.any(outputs)


def test_error_names_the_index_in_the_op():
    a, b = np.ones((300, 400), np.int32), np.ones((300, 400), np.int32)
    b[299, 7] = 2
    with pytest.raises(ZeroDivisionError, match=r"floor_divide.*\(299, 7\)"):
        cw.fuse(lambda a, b: cw.floor_divide(a, b - 2) + 1)(a, b)
    with pytest.raises(ZeroDivisionError, match=r"at index 2$"):
        cw.fuse(lambda a, b: cw.floor_divide(1, b) + a)(a[:, :4], np.array([1, 1, 0, 1]))


@each_size
def test_masked_array_masks_a_zero_divisor(size):
    a, b = map(np.ma.array, create_operands(size))
    assert cw.fuse(lambda a, b: a // b + 1)(a, b)[:3].tolist() == [None, 3, 2]


@each_size
@pytest.mark.parametrize("library", ["pandas", "xarray", "torch"])
@pytest.mark.parametrize(
    "function",
    [
        overwrite_zeros,
        divide_in_place,
        lambda a, b: (a // b).where(b != 0, 0),
        lambda a, b: np.fmod(a + 1, b),
        lambda a, b: np.where(b != 0, cw.remainder(a + 1, b), 0),
    ],
)
def test_other_libraries_keep_their_zero_divisor_outcome(function, library, size):
    module = pytest.importorskip(library)
    wrap = getattr(module, {"pandas": "Series", "xarray": "DataArray", "torch": "tensor"}[library])
    # PyTorch raises at the first zero divisor, and each library runs its own `//=`.
    must_fuse = library != "torch" and function is not divide_in_place
    assert_same_outcome(function, *map(wrap, create_operands(size)), must_fuse=must_fuse)


def test_dask_division_has_numpy_result_when_computed():
    a, b = map(pytest.importorskip("dask.array").from_array, create_operands(6))
    quotient = cw.fuse(lambda a, b: a // b + 1)(a, b)
    with np.errstate(divide="ignore"):
        assert quotient.compute(scheduler="synchronous").tolist() == [1, 3, 2, 1, 6, 4]


def test_a_zero_divisor_raises_before_a_write():
    divisor = np.arange(100_000) % 3

    @cw.fuse
    def divide_then_overwrite(a):
        quotient, mask = cw.floor_divide(a, divisor), divisor != 0
        divisor[:] = 7
        return np.where(mask, quotient, -1)

    with pytest.raises(ZeroDivisionError):
        divide_then_overwrite(np.full(100_000, 6))
    assert divisor.max() == 2


def test_an_error_comes_before_a_later_write_and_can_be_caught():
    @cw.fuse
    def round_then_update(w, g):
        rounded = cw.lround(g)
        w -= 1
        return rounded

    w = np.ones(3)
    with pytest.raises(ValueError, match="NaN"):
        round_then_update(w, np.array([1, np.nan, 2]))
    assert (w == 1).all()

    @cw.fuse
    def divide_or_zero(a, b):
        try:
            return cw.floor_divide(a, b)
        except ZeroDivisionError:
            return a * 0

    assert not divide_or_zero(np.arange(1, 7), np.arange(6)).any()


def test_local_keeps_its_value_when_a_division_error_is_caught():
    def divide_with_remainder(a, b):
        return cw.floor_divide(a, b), cw.remainder(a, b)

    @cw.fuse
    def catch_division_errors(a, b):
        q = r = s = a
        with suppress(ZeroDivisionError):
            q = cw.floor_divide(a, b)
        try:  # noqa: SIM105
            r, s = divide_with_remainder(a, b)
        except ZeroDivisionError:
            pass
        with np.errstate(divide="ignore"):
            t = a // b
            t = np.where(b != 0, t, [-1])
        return q, r, s, t

    a = np.arange(1000)
    *unchanged, guarded = catch_division_errors(a, a % 2)
    assert all(x is a for x in unchanged)
    assert guarded[:4].tolist() == [-1, 1, -1, 3]
    with pytest.warns(RuntimeWarning, match="divide by zero"):
        assert not cw.fuse(lambda a: a // [0])(a).any()
