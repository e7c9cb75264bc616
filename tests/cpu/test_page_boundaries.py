"""No op accesses memory outside its arrays, which are placed next to inaccessible guard pages."""

import math
import sys
from functools import partial

import cwise as cw
import numpy as np
import pytest
from cwise._cpu import nonzero, row_gather, scans, scatter_kernels, scatters
from cwise._cpu.evaluate import evaluate
from cwise._ir import table_lookups
from cwise._ir.node import create_leaf, create_op_node, create_table_leaf

from tests.support.guard_pages import allocate_between_guard_pages
from tests.support.samples import (
    DTYPES,
    assert_same,
    each_op,
    get_op,
    get_supported_dtypes,
    parametrize_dtype,
    sample_operands,
    sample_values,
)

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
ARENA_BYTES = 1 << 20


@pytest.fixture(scope="module")
def arenas():
    """Byte arrays between guard pages, one for each operand and one for `out`."""
    return [allocate_between_guard_pages(ARENA_BYTES) for _ in range(4)]


def copy_next_to_guard_page(arena, values, at_end, step=1):
    """Copy `values` to the start of `arena`, or to its end if `at_end`, with this slice `step`."""
    size = ((values.size - 1) * abs(step) + 1) * values.itemsize
    array = (arena[-size:] if at_end else arena[:size]).view(values.dtype)[::step]
    array[:] = values
    return array


def assert_stays_in_bounds(op, operands, arenas, step=1):
    expected = op(*operands)
    for at_end in (True, False):
        *inputs, out = (
            copy_next_to_guard_page(arena, x, at_end, step)
            for arena, x in zip(arenas, [*operands, np.ones_like(expected)], strict=False)
        )
        assert_same(op(*inputs, out=out), expected)


@each_op
def test_every_op_stays_in_bounds(definition, arenas, rng):
    for dtype in get_supported_dtypes(definition):
        operands = sample_operands(definition, dtype, 259, rng)
        for count in (1, 64, 259):
            assert_stays_in_bounds(get_op(definition), [x[:count] for x in operands], arenas)


@parametrize_dtype()
def test_every_cast_stays_in_bounds(dtype, arenas, rng):
    x = sample_values(dtype, 256, rng)
    for target in DTYPES:
        for count in (5, 64, 256):
            assert_stays_in_bounds(partial(cw.astype, dtype=target), [x[:count]], arenas)


@parametrize_dtype([np.dtype(code) for code in ("u1", "i2", "f4", "f8", "g")])
@pytest.mark.parametrize("step", [1, -1, 2, -2, 3, 4])
def test_every_length_and_stride(dtype, step, arenas, rng):
    a, b = sample_values(dtype, 4200, rng), sample_values(dtype, 4200, rng)
    for count in [*range(1, 70), 127, 128, 129, 4096, 4099]:
        assert_stays_in_bounds(cw.maximum, [a[:count], b[:count]], arenas, step)


@parametrize_dtype([np.dtype(code) for code in ("u1", "i2", "f4", "f8", "g")])
def test_masks_and_short_rows(dtype, arenas, rng):
    for row_count, width in [(1, 7), (64, 1), (43, 3), (2000, 3), (64, 2), (9, 64), (5, 517)]:
        for at_end in (True, False):
            shapes = [(row_count, width), (width,), (row_count, 1)]
            x, row, column = (
                copy_next_to_guard_page(
                    arena, rng.integers(9, size=shape).astype(dtype).ravel(), at_end
                ).reshape(shape)
                for arena, shape in zip(arenas, shapes, strict=False)
            )
            mask = copy_next_to_guard_page(arenas[3], rng.random(x.size) < 0.5, at_end).reshape(
                x.shape
            )
            expected = np.where(mask, np.clip(x, row, column), x)
            assert_same(cw.clip(x, row, column, out=x, where=mask), expected)
            assert_same(cw.negative(x.T, out=np.empty(x.T.shape, dtype)), -x.T)


REDUCTION_SHAPES = [
    (1,),
    (5,),
    (65,),
    (2050,),
    (20_001,),
    (64, 3),
    (128, 10),
    (9, 129),
    (3, 4097),
    (70, 64),
]


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "float64", "longdouble"])
@pytest.mark.parametrize("at_end", [False, True])
def test_reductions_stay_in_bounds(arenas, dtype, at_end, rng):
    for shape in REDUCTION_SHAPES:
        values = rng.integers(0, 9, math.prod(shape)).astype(dtype)
        x, unguarded = (
            copy_next_to_guard_page(arenas[0], values, at_end).reshape(shape),
            values.reshape(shape),
        )
        for axis in (None, 0, -1):
            for op in (cw.sum, cw.max, cw.argmin, cw.var, cw.count_nonzero):
                np.testing.assert_array_equal(op(x, axis), op(unguarded, axis))
            expected = cw.softmax(unguarded, axis)
            out = copy_next_to_guard_page(
                arenas[1], np.zeros(x.size, expected.dtype), at_end
            ).reshape(shape)
            np.testing.assert_array_equal(cw.softmax(x, axis, out=out), expected)


def sample_invalid_indices(dtype, length, rng):
    """Return indices around both ends of an axis of `length`, runs across them, and extremes."""
    runs = [np.arange(start, start + 64) for start in (length - 64, length - 63, -length - 1, -1)]
    near_ends = rng.integers(-length - 2, length + 2, 99)
    extremes = sample_values(np.dtype(dtype), 99, rng)
    return np.concatenate([*runs, near_ends, extremes], dtype=dtype, casting="unsafe")


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "g"])
@pytest.mark.parametrize("at_end", [False, True])
def test_gathers_stay_in_bounds(arenas, dtype, at_end, rng):
    for length in (1, 64, 100):
        table = copy_next_to_guard_page(arenas[0], np.arange(length).astype(dtype), at_end)
        for index_dtype in ("i4", "i8"):
            indices = sample_invalid_indices(index_dtype, length, rng)
            indices = copy_next_to_guard_page(arenas[1], indices, at_end)
            node = table_lookups.build_gather_node(table, create_leaf(indices))
            evaluate("gather", [node])
            is_valid = (indices >= -length) & (indices < length)
            assert_same(node.value, table[np.where(is_valid, indices, -1)])


@pytest.mark.parametrize("at_end", [False, True])
def test_row_gathers_stay_in_bounds(arenas, at_end, rng, monkeypatch):
    # This simulates another thread that changes the indices after their check.
    monkeypatch.setattr(row_gather, "are_indices_in_range", lambda *_: True)
    indices = copy_next_to_guard_page(arenas[0], sample_invalid_indices("i8", 9, rng), at_end)
    is_valid = (indices >= -9) & (indices < 9)
    for width in (1, 3, 7, 9, 31, 33, 64, 65):
        table, out = (
            copy_next_to_guard_page(arena, rng.integers(99, size=count * width, dtype="u1"), at_end)
            for arena, count in zip(arenas[1:], (9, len(indices)), strict=False)
        )
        table, out = table.reshape(-1, width), out.reshape(-1, width)
        assert_same(
            row_gather.take_rows(table, indices, 0, out)[is_valid], table[indices[is_valid]]
        )


@pytest.mark.parametrize("dtype", ["i4", "i8", "u8", "f4", "f8"])
@pytest.mark.parametrize("at_end", [False, True])
def test_searches_stay_in_bounds_of_an_unsorted_table(arenas, dtype, at_end, rng):
    keys = copy_next_to_guard_page(arenas[0], sample_values(np.dtype(dtype), 577, rng), at_end)
    for length in (1, 2, 15, 64, 65, 500):
        values = sample_values(np.dtype(dtype), length, rng)
        for entries in (values, np.sort(values)):
            table = copy_next_to_guard_page(arenas[1], entries, at_end)
            for side in ("left", "right"):
                node = table_lookups.create_search_node(table, create_leaf(keys), side)
                evaluate("search", [node])
                assert 0 <= node.value.min() <= node.value.max() <= length


@pytest.mark.parametrize("at_end", [False, True])
def test_interp_stays_in_bounds(arenas, at_end, rng):
    x = copy_next_to_guard_page(arenas[0], sample_values(np.dtype("f8"), 577, rng), at_end)
    for length in (2, 3, 20, 500):
        xp, fp = np.sort(rng.standard_normal(length)), rng.random(length)
        table = copy_next_to_guard_page(arenas[1], np.concatenate([xp, fp, [3, 4]]), at_end)
        node = create_op_node(table_lookups.INTERP, x, create_table_leaf(table), length)
        evaluate("interp", [node])
        assert_same(node.value, np.interp(x, xp, fp, 3, 4))


@pytest.mark.parametrize("at_end", [False, True])
def test_scatters_stay_in_bounds(arenas, at_end, rng):
    indices = copy_next_to_guard_page(arenas[0], sample_invalid_indices("i8", 9, rng), at_end)
    valid_indices = indices[(indices >= -9) & (indices < 9)]
    for width in (1, 3, 17):
        target = copy_next_to_guard_page(arenas[1], np.zeros(9 * width), at_end).reshape(9, width)
        values = copy_next_to_guard_page(arenas[2], np.ones(len(indices) * width), at_end)
        scatters.scatter(np.add, target, indices, values.reshape(-1, width), checks_range=False)
        assert target[:, -1].tolist() == np.bincount(valid_indices % 9).tolist()
    for count in (5, len(indices)):
        totals = copy_next_to_guard_page(arenas[1], np.zeros(9, np.int64), at_end)
        scatter_kernels.count_indices(totals, indices[-count:])
        assert totals.tolist() == [np.sum(indices[-count:] == i) for i in range(9)]


@pytest.mark.parametrize("at_end", [False, True])
def test_scans_and_nonzero_stay_in_bounds(arenas, at_end, rng):
    for shape in [*REDUCTION_SHAPES, (70_001,)]:
        values = rng.integers(0, 2, math.prod(shape))
        x = copy_next_to_guard_page(arenas[0], values, at_end).reshape(shape)
        out = copy_next_to_guard_page(arenas[1], values, at_end).reshape(shape)
        for axis in (0, -1):
            assert_same(scans.accumulate(np.add, x, axis, out=out), x.cumsum(axis))
        mask = copy_next_to_guard_page(arenas[2], values != 0, at_end)
        assert_same(nonzero.flatnonzero(mask), np.flatnonzero(values))
