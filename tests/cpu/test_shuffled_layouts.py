"""Interleaved columns, short rows, transposed operands and rows that a vector program loops over.

Each array ends or begins at an inaccessible page, and all memory around an output is compared too.
"""

import math
from itertools import product

import cwise as cw
import numpy as np
import pytest

from tests.support.guard_pages import allocate_between_guard_pages
from tests.support.samples import assert_same
from tests.support.threads import run_with_threads

each_itemsize = pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "g"])
each_guard_page = pytest.mark.parametrize("at_end", [False, True])


@pytest.fixture
def create_array(rng, at_end):
    """A function that returns small random integers in a new array next to a guard page."""

    def create_guarded_array(shape, dtype, misalignment=0):
        byte_count = math.prod(shape) * np.dtype(dtype).itemsize
        memory = allocate_between_guard_pages(byte_count + misalignment)
        memory = memory[: len(memory) - misalignment] if at_end else memory[misalignment:]
        array = (memory[-byte_count:] if at_end else memory[:byte_count]).view(dtype).reshape(shape)
        array[...] = rng.integers(1, 11, shape, np.uint8)
        return array

    return create_guarded_array


@cw.fuse
def combine_columns(*columns):
    results = ()
    for i in range(len(columns)):
        results += (columns[i] * 11 + columns[i - 1],)
    return results


def assert_columns_match(source, target, indices, where=True):
    """Compare `combine_columns` with NumPy on the columns `indices` of the last axis."""
    inputs, expected = [source[..., i] for i in indices], target.copy()
    for i, index in enumerate(indices):
        np.copyto(expected[..., index], inputs[i] * 11 + inputs[i - 1], where=where)
    combine_columns(*inputs, out=tuple(target[..., i] for i in indices), where=where)
    np.testing.assert_array_equal(target, expected)


@each_itemsize
@each_guard_page
def test_columns_of_each_width_and_length(dtype, create_array, defer_all_ops):
    for width, length in product([2, 3, 4, 5, 8, 9, 16, 17], [31, 33, 64, 129, 2113]):
        source, target = (create_array((length, width), dtype) for _ in range(2))
        assert_columns_match(source, target, range(width))
        assert_columns_match(source, source, range(width))


@each_itemsize
@each_guard_page
def test_subsets_of_columns(dtype, create_array, defer_all_ops):
    subsets = {3: [(0, 1), (2, 1), (0, 2)], 4: [(0, 1, 2), (3, 2), (0, 2, 3)], 20: [(17, 19, 18)]}
    for width, length in product(subsets, [64, 333]):
        for indices in subsets[width]:
            source, target = (create_array((length, width), dtype) for _ in range(2))
            assert_columns_match(source, target, indices)


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", ">f4"])
@each_guard_page
def test_columns_that_are_sliced_misaligned_or_masked(dtype, create_array, rng, defer_all_ops):
    windows = [np.s_[:], np.s_[1:, 2:-1], np.s_[::-1], np.s_[:, ::-1], np.s_[:, ::2]]
    for window, misalignment in product(windows, [0, 1]):
        source, target = (create_array((5, 150, 3), dtype, misalignment) for _ in range(2))
        for where in (True, rng.random(source[window].shape[:2]) < 0.5):
            assert_columns_match(source[window], target[window], range(3), where)
    points = create_array((500, 3), dtype)
    shifted_columns = [*points[1:].T, *points[:-1].T, points[1:, 0]]
    for i, result in enumerate(combine_columns(*shifted_columns)):
        assert_same(result, shifted_columns[i] * 11 + shifted_columns[i - 1])


@each_itemsize
@each_guard_page
def test_short_rows(dtype, create_array):
    for width, row_count in product([*range(2, 10), 12, 16, 17, 20, 31, 33], [17, 350]):
        array, column = create_array((row_count, width), dtype), create_array((row_count, 1), dtype)
        windows = [np.s_[:, ::-1], np.s_[:, 1:], np.s_[:, :-1], np.s_[:, ::2], np.s_[::-1, ::-3]]
        for window in windows:
            assert_same(cw.subtract(array[window], column), array[window] - column)
            broadcast = np.broadcast_to(array[:, -1:], array[window].shape)
            target = create_array(array.shape, dtype)
            expected = target.copy()
            expected[window] = broadcast + column
            cw.add(broadcast, column, out=target[window])
            assert_same(target, expected)


@each_itemsize
@each_guard_page
def test_transposed_operands(dtype, create_array, rng):
    shapes = [(3, 2500), (2500, 3), (5, 131), (70, 67), (129, 130), (67, 1100), (3, 35, 140)]
    for shape in shapes:
        a, target = create_array(shape, dtype), create_array(shape, dtype)
        b = create_array((*shape[:-2], shape[-1], shape[-2]), dtype).swapaxes(-1, -2)
        for other in (b, b[..., ::-1], b.astype(b.dtype.newbyteorder())):
            assert_same(cw.subtract(a, other, out=target), a - other)
        for where in (True, rng.random(shape) < 0.5, np.asfortranarray(rng.random(shape) < 0.5)):
            expected = np.where(where, a + b, b)
            assert_same(cw.add(a, b, out=b, where=where), expected)


@pytest.mark.parametrize("at_end", [True])
def test_transposed_operands_of_different_itemsizes(create_array):
    a = create_array((150, 300), "f8")
    b, c = create_array((300, 150), "u1").T, create_array((300, 150), "f4", misalignment=1).T
    assert_same(cw.clip(a, b, c), np.clip(a, b, c))


def test_a_check_reports_the_first_element_of_a_transposed_operand():
    divisor = np.ones((1500, 40), np.int32).T
    divisor[0, 1400] = divisor[1, 0] = 0
    out = np.full(divisor.shape, 7, np.int32)
    with pytest.raises(ZeroDivisionError, match=r"\(0, 1400\)"):
        cw.floor_divide(out, divisor, out=out)
    assert (out == 7).all()


def apply_stencil(u, weight, flags):
    difference = u[..., 2:] - u[..., :-2]
    return np.where(flags, difference * weight, u[..., 1:-1]) + difference, difference < weight


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
@each_guard_page
def test_rows_of_each_remainder(dtype, create_array, defer_all_ops):
    fused_stencil = cw.fuse(apply_stencil)
    for width in [*range(24, 200, 7), 95, 96, 97, 127, 128, 257, 289, 321, 1025]:
        u = create_array((3, 4, width + 2), dtype)
        flags = create_array((3, 4, width), "u1") > 5
        for weight in (3, create_array((width,), dtype), u[::-1, ::-1, 1:-1]):
            expected = apply_stencil(u, weight, flags)
            for actual, reference in zip(fused_stencil(u, weight, flags), expected, strict=True):
                assert_same(actual, reference)
        expected = u.copy()
        expected[:, 1:, 1:-1] *= expected[:, 1:, 1:-1]
        cw.multiply(u[:, 1:, 1:-1], u[:, 1:, 1:-1], out=u[:, 1:, 1:-1])
        assert_same(u, expected)


@pytest.mark.parametrize("at_end", [True])
def test_rows_are_read_before_an_output_overwrites_them(create_array, defer_all_ops):
    a, b = (create_array((9, 252), "f4")[:, 1:-1] for _ in range(2))
    expected = a * 11 + b, b * 11 + a
    combine_columns(a, b, out=(a, b))
    assert_same(a, expected[0])
    assert_same(b, expected[1])


@pytest.mark.parametrize("at_end", [True])
def test_each_layout_on_several_threads(create_array):
    source, target = (create_array((200_001, 3), "f4") for _ in range(2))
    grid = create_array((901, 901), "f4")
    run_with_threads(3, lambda: assert_columns_match(source, target, range(3)))
    for a, b in [(grid, grid.T), (grid[1:, 1:], grid[:-1, :-1]), (source, source[:, :1])]:
        result, thread_count = run_with_threads(3, lambda a=a, b=b: cw.subtract(a, b))
        assert_same(result, a - b)
        assert thread_count > 1 or not cw.info()["openmp"]
