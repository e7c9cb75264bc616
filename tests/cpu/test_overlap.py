"""An op whose `out` overlaps an input behaves as if it read all inputs before writing."""

import math

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OPS
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import as_strided

from tests.support.samples import BOOL, assert_same, assert_same_bits, get_op
from tests.support.strategies import random_generators, shapes
from tests.support.threads import run_with_threads


@st.composite
def memory_views(draw, memory, shape, dtype, distinct):
    """Draw a view into `memory`. Unless `distinct` is set, its elements may share addresses."""
    strides, span = [0] * len(shape), 1
    for axis in draw(st.permutations(range(len(shape)))):
        step = draw(st.sampled_from([1, 1, 1, -1, 2] + [0] * (not distinct)))
        strides[axis] = step * span * dtype.itemsize
        span *= shape[axis] * abs(step) or 1
    start = -sum(min(stride, 0) * (n - 1) for stride, n in zip(strides, shape, strict=True))
    shift = draw(st.sampled_from([0, 0, 1, dtype.itemsize, 64, 4096]))
    return np.ndarray(shape, dtype, memory, start + shift, strides)


@settings(max_examples=400)
@given(st.data(), shapes.filter(all), random_generators, st.integers(1, 3))
def test_overlap_behaves_as_if_inputs_were_copied(data, shape, rng, thread_limit):
    definition = OPS[data.draw(st.sampled_from(["negative", "subtract", "clip", "where"]))]
    memory = rng.integers(256, size=math.prod(shape) * 2 ** len(shape) * 8 + 4096, dtype=np.uint8)
    dtypes = st.sampled_from([np.dtype(code) for code in ("i1", "i2", "i4", ">i4", "i8")])
    out = data.draw(memory_views(memory, shape, data.draw(dtypes), distinct=True))
    others = (st.just(out.dtype) | dtypes).flatmap(
        lambda dtype: memory_views(memory, shape, dtype, distinct=False)
    )
    operands = [data.draw(st.just(out) | others) for _ in definition.operands]
    where = data.draw(st.just(True) | memory_views(memory, shape, BOOL, distinct=False))
    memory[rng.random(memory.size) < 0.3] = 0

    initial_memory = memory.copy()
    np.copyto(out, getattr(np, definition.name)(*map(np.copy, operands)), where=np.copy(where))
    expected, memory[:] = memory.copy(), initial_memory
    run_with_threads(thread_limit, lambda: get_op(definition)(*operands, out=out, where=where))
    assert_same_bits(memory, expected)


def test_a_bool_out_may_be_its_own_mask(rng):
    x, mask = rng.random(5000), rng.random(5000) < 0.5
    expected = mask & (x < 0.5)
    assert_same(cw.less(x, 0.5, out=mask, where=mask), expected)


def test_an_out_that_overlaps_itself_reads_its_inputs_first():
    memory = np.zeros(3000)
    window = as_strided(memory, (1000, 2001), (8, 8))
    run_with_threads(3, lambda: cw.add(window, 1, out=window))
    assert (memory == 1).all()


@pytest.mark.parametrize("count", [3, 64, 70, 500, 700])
def test_small_calls_read_before_they_write_and_write_nothing_if_they_fail(count):
    slices = [np.s_[:count], np.s_[1 : count + 1], np.s_[: 2 * count : 2], np.s_[count:0:-1]]
    for source in slices:
        for destination in slices:
            for name in ("add", "floor_divide"):
                actual, expected = np.arange(1, 2 * count + 1), np.arange(1, 2 * count + 1)
                getattr(cw, name)(9999, actual[source], out=actual[destination])
                expected[destination] = getattr(np, name)(9999, expected[source])
                assert_same(actual, expected)
        divisors, out = np.ones(2 * count, int), np.full(count, 7)
        divisors[source][-1] = 0
        with pytest.raises(ZeroDivisionError, match=f"index {count - 1}$"):
            cw.floor_divide(out, divisors[source], out=out)
        assert (out == 7).all()
