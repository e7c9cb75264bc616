"""Ops on 2-D and 3-D slices, as in a stencil: rows are contiguous, with padding between them."""

import ctypes
import mmap

import cwise as cw
import numpy as np
import pytest

from tests.support.samples import assert_same

SHAPES = [(9, 12), (70, 34), (5, 66), (7, 1002), (6, 9, 20), (12, 34, 33), (9, 40, 130)]


def get_stencil_views(grid):
    return [grid[(window,) * grid.ndim] for window in (slice(2, None), slice(1, -1), slice(-2))]


def combine_operands(a, b, c, other):
    return a + b - c * other


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "g"])
@pytest.mark.parametrize("shape", SHAPES)
def test_padded_operands_with_each_other_layout(shape, dtype, rng, defer_all_ops):
    grid = rng.integers(9, size=shape).astype(dtype)
    a, b, c = get_stencil_views(grid)
    others = [
        a.copy(), a[0], a[..., :1], a[::-1], a[..., ::-1], np.asfortranarray(a), a.flat[0],
        a.astype(a.dtype.newbyteorder()), get_stencil_views(grid.astype("u1"))[1], a[:1, ..., :1],
    ]  # fmt: skip
    for other in others:
        assert_same(cw.fuse(combine_operands)(a, b, c, other), combine_operands(a, b, c, other))


@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
@pytest.mark.parametrize("shape", SHAPES)
def test_only_selected_elements_are_written(shape, dtype, rng):
    grid = rng.integers(9, size=shape).astype(dtype)
    a, b, c = get_stencil_views(grid)
    for where in (
        True,
        get_stencil_views(rng.random(shape) < 0.5)[0],
        rng.random(a.shape[-1]) < 0.5,
    ):
        for step in (1, -1):
            actual, expected = np.full(shape, 77, dtype), np.full(shape, 77, dtype)
            cw.clip(a, b, c, out=get_stencil_views(actual)[1][..., ::step], where=where)
            np.copyto(get_stencil_views(expected)[1][..., ::step], np.clip(a, b, c), where=where)
            assert_same(actual, expected)
    expected = grid.copy()
    get_stencil_views(expected)[1][...] = np.clip(a, b, c)
    cw.clip(a, b, c, out=b)
    assert_same(grid, expected)


def test_zeros_in_the_padding_do_not_raise():
    grid = np.pad(np.full((40, 40), 3), 1)
    inner = grid[1:-1, 1:-1]
    for out in (None, np.empty_like(inner)):
        assert_same(cw.floor_divide(inner, inner, out=out), np.ones_like(inner))


@pytest.mark.parametrize("shape", [(3 * mmap.PAGESIZE // 8,), (3 * mmap.PAGESIZE // 256, 32)])
def test_padding_that_spans_a_page_is_not_read(shape):
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 12 * page), np.float64).reshape(3, -1)
    elements = memory[:, : 3 * page // 8].reshape(3, *shape)[..., :-1]
    elements[:] = 2
    mprotect = ctypes.CDLL(None).mprotect
    mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
    for row_memory in memory:
        assert mprotect(row_memory.ctypes.data + 3 * page, page, 0) == 0
    assert np.shares_memory(elements, memory)
    assert_same(cw.clip(elements, elements, elements), np.full(elements.shape, 2.0))
