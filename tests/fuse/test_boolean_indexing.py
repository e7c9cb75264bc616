"""Reads and updates through a boolean mask match NumPy, and fuse with the ops around them."""

import copy

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes, sample_normal
from tests.support.outcomes import compare_with_eager

ROW_COUNT, COLUMN_COUNT = 400, 150
SIZE = ROW_COUNT * COLUMN_COUNT


def test_unselected_elements_do_not_raise():
    @cw.fuse
    def divide_by_mask(a, b, mask):
        a[mask] = cw.floor_divide(a[mask], b[mask])
        return a[mask] % b[mask]

    a, b = np.arange(SIZE), np.arange(SIZE) % 3
    expected = np.where(b, a // np.maximum(b, 1), a)
    assert_same_value(divide_by_mask(a, b, b != 0), expected[b != 0] % b[b != 0])
    assert_same_value(a, expected)
    with pytest.raises(ZeroDivisionError):
        divide_by_mask(a, b, b != 1)
    assert_same_value(a, expected)


def assign_product(x, y, z):
    mask = x > 0
    y[mask] = x[mask] * z[mask] + 1


def fill_negatives(x, y, z):
    y[x < 0] = 7


def double_positives(x, y, z):
    y[x * 2 > 0] = x[x * 2 > 0] * 2


def shift_outside_interval(x, y, z):
    inside = (x > -1) & (x < z)
    y[~inside] -= np.where(np.greater(z[~inside], 0), x[~inside], 3)


def copy_from_previous_row(x, y, z):
    ahead, behind = y[1:], y[:-1]
    ahead[behind > 0] = behind[behind > 0] + 1


@pytest.mark.parametrize("layout", [np.s_[:], np.s_[1:, 3:-2], np.s_[::-1, ::2]], ids=str)
@pytest.mark.parametrize("dtype", ["i1", "f2", "i4", "f4", "i8", "f8"])
@pytest.mark.parametrize(
    "eager",
    [assign_product, fill_negatives, double_positives, shift_outside_interval,
     copy_from_previous_row],
)  # fmt: skip
def test_masked_update_computes_its_mask_in_the_same_pass(eager, dtype, layout):
    expected = [(sample_normal(ROW_COUNT, COLUMN_COUNT) * 5).astype(dtype) for _ in range(3)]
    actual = copy.deepcopy(expected)
    eager(*(x[layout] for x in expected))
    assert len(get_pass_sizes(cw.fuse(eager), *(x[layout] for x in actual))) == 1
    for pair in zip(actual, expected, strict=True):
        assert_same_value(*pair)


@pytest.mark.parametrize("density", [0, 0.001, 0.5, 0.999, 1])
@pytest.mark.parametrize("layout", [np.s_[:], np.s_[::-1, ::-1], np.s_[:, 1:]], ids=str)
@pytest.mark.parametrize("dtype", ["?", "i2", "f4", ">f8", "g", "c8"])
def test_gather_and_scatter_with_a_materialized_mask(dtype, layout, density, rng):
    def gather_and_scatter(x, y, mask):
        gathered = [x[mask, 0] * True, y[mask] * True]
        x[mask, -1] = gathered[1]
        y[mask] = gathered[0].astype(y.dtype)
        return gathered

    def create_arguments():
        operand_rng = np.random.default_rng(1)
        x, y = (
            operand_rng.integers(0, 9, (101, 99, *trailing_shape)).astype(dtype)
            for trailing_shape in ([3], [])
        )
        return x[layout], y[layout], mask_bytes.view(bool)

    mask_bytes = (rng.random((101, 99)) < density)[layout] * rng.choice(np.uint8([1, 2, 128]), 1)
    actual, expected = create_arguments(), create_arguments()
    actual, expected = (
        [*cw.fuse(gather_and_scatter)(*actual), *actual],
        [*gather_and_scatter(*expected), *expected],
    )
    for pair in zip(actual, expected, strict=True):
        assert_same_value(*pair)


def test_scatter_errors_and_overlap_match_numpy():
    def scatter_by_mask(x, mask, values):
        x[mask] = values

    x, mask = np.arange(SIZE), np.arange(SIZE) % 2 == 1
    with pytest.raises(ValueError, match="cannot assign 7 input values"):
        cw.fuse(scatter_by_mask)(x, mask, np.arange(7))
    with pytest.raises(ValueError, match="read-only"):
        cw.fuse(scatter_by_mask)(np.broadcast_to(x, SIZE), mask, x[mask])
    actual, expected = x.copy(), x.copy()
    cw.fuse(scatter_by_mask)(actual, mask, actual[: SIZE // 2])
    scatter_by_mask(expected, mask, expected[: SIZE // 2])
    assert_same_value(actual, expected)


def test_expensive_ops_under_a_sparse_mask_run_on_selected_elements_only():
    @cw.fuse
    def update_above_limit(x, y, limit):
        y[x > limit] = np.sin(np.arctan(x[x > limit]) * np.sinh(x[x > limit]))

    x = np.linspace(0, 1, SIZE)
    assert get_pass_sizes(update_above_limit, x, x.copy(), 0.01)[-1] == SIZE
    assert get_pass_sizes(update_above_limit, x, x.copy(), 0.999)[-1] == np.count_nonzero(x > 0.999)


def test_mask_is_read_at_the_subscript():
    def mutate_mask_between_reads(x, y):
        mask = x > 0
        pre_write_result = y[mask] * 2
        mask |= y > 1
        x *= -1
        return pre_write_result, y[mask] + 1

    x, y = sample_normal(SIZE), sample_normal(SIZE)
    for actual, expected in zip(
        cw.fuse(mutate_mask_between_reads)(x.copy(), y),
        mutate_mask_between_reads(x.copy(), y),
        strict=True,
    ):
        assert_same_value(actual, expected)


def test_selections_by_different_masks_are_compressed_before_they_are_combined():
    def add_selections(x, y):
        return x[x > 0] + y[y > 0]

    x = sample_normal(SIZE)
    assert_same_value(cw.fuse(add_selections)(x, x[::-1]), add_selections(x, x[::-1]))


@pytest.mark.parametrize("selected", [np.s_[:0], np.s_[:1], np.s_[-1:], np.s_[2047:6145]], ids=str)
def test_mask_with_long_unselected_runs(selected):
    def update_by_mask(a, b, mask):
        a[mask] = a[mask] * 0.5 + b[mask]
        np.add(a, b, out=b, where=mask)

    mask = np.zeros(70_003, bool)
    mask[selected] = True
    compare_with_eager(update_by_mask, sample_normal(len(mask)), sample_normal(len(mask)), mask)
