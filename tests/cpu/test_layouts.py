"""Results do not depend on shape, strides, byte order, alignment or `where` masks."""

import math
import tracemalloc
from functools import partial
from itertools import product

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.samples import (
    DTYPES,
    FLOATS,
    assert_same,
    get_op,
    get_supported_dtypes,
    parametrize_dtype,
    sample_operands,
    sample_values,
)
from tests.support.strategies import (
    FILL_BYTE,
    broadcastable_shapes,
    memory_layouts,
    random_generators,
    shapes,
)
from tests.support.threads import run_with_threads

DTYPE_PER_ITEMSIZE = [np.dtype(code) for code in ("u1", "i2", "f4", "i8", "g")]


def make_contiguous(x, shape):
    return np.array(np.broadcast_to(x, shape), x.dtype.newbyteorder("="), order="C")


def get_significant_strides(x):
    """Return the strides of the axes longer than 1. The other strides are arbitrary."""
    return [stride for stride, n in zip(x.strides, x.shape, strict=True) if n > 1 and x.size]


def draw_array(data, values):
    return data.draw(memory_layouts(values.ndim, values.dtype)).create_array(values)


def draw_call(data, shape, rng):
    """Draw an op, and operands of random layouts that broadcast to `shape`."""
    definition = data.draw(st.sampled_from(OP_DEFINITIONS))
    dtype = st.sampled_from(get_supported_dtypes(definition))
    dtypes = [data.draw(dtype)] * len(definition.operands)
    if data.draw(st.booleans()):
        mixed = [data.draw(dtype) for _ in dtypes]
        dtypes = (
            mixed if definition.accepts_floats or np.result_type(*mixed).kind != "f" else dtypes
        )
    operands = []
    for values in sample_operands(definition, dtypes, math.prod(n or 1 for n in shape), rng):
        operand_shape = data.draw(broadcastable_shapes(shape))
        if definition.name == "pow":  # a 0-d exponent may take a fast path, whose bits can differ
            operand_shape = operand_shape or shape
        operands.append(
            draw_array(data, values[: math.prod(operand_shape)].reshape(operand_shape))[0]
        )
    return get_op(definition), operands


@settings(max_examples=400)
@given(st.data(), shapes, random_generators)
def test_allocated_result_has_numpy_strides(data, shape, rng):
    op, operands = draw_call(data, shape, rng)
    result = op(*operands)
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    assert_same(result, op(*(make_contiguous(x, shape) for x in operands)), operands)
    assert result.dtype.isnative
    dtypes = [*(x.dtype for x in operands), result.dtype]
    with np.nditer([*operands, None], ["zerosize_ok"], op_dtypes=dtypes) as iterator:
        assert get_significant_strides(result) == get_significant_strides(iterator.operands[-1])


@settings(max_examples=400)
@given(st.data(), shapes, random_generators, st.integers(1, 3))
def test_out_and_where_write_only_selected_elements(data, shape, rng, thread_limit):
    op, operands = draw_call(data, shape, rng)
    expected = np.asarray(op(*(make_contiguous(x, shape) for x in operands)))
    dtype = data.draw(st.just(expected.dtype) | st.sampled_from(FLOATS))
    initial_values = sample_values(dtype, expected.size, rng).reshape(shape)
    out, memory = draw_array(data, initial_values)
    where = True
    if data.draw(st.booleans()):
        density = data.draw(st.sampled_from([0.5, 0.01, 0.99]))
        where, _ = draw_array(
            data, np.asarray(rng.random(data.draw(broadcastable_shapes(shape))) < density)
        )
    run_with_threads(thread_limit, lambda: op(*operands, out=out, where=where))
    assert_same(
        make_contiguous(out, shape),
        np.where(where, cw.astype(expected, dtype), initial_values),
        operands,
    )
    out.view(f"V{dtype.itemsize}")[...] = bytes([FILL_BYTE]) * dtype.itemsize
    assert (memory == FILL_BYTE).all()


LAYOUT_PAIRS = {
    "contiguous": lambda a, b: (a, b),
    "fortran": lambda a, b: (a.T, b.T),
    "mixed order": lambda a, b: (a, np.asfortranarray(b)),
    "long rows": lambda a, b: (a.reshape(-1, 4160)[:, 3:], b.reshape(-1, 4160)[:, :-3]),
    "row": lambda a, b: (a, b[0]),
    "column": lambda a, b: (a, b[:, :1]),
    "channels": lambda a, b: (a.reshape(-1, 3), b[0, :3]),
    "outer": lambda a, b: (a[:, :1], b[0]),
    "strided": lambda a, b: (a[:, ::2], b[::-1, ::-2]),
    "short rows": lambda a, b: (a.reshape(-1, 5)[:, :3], b.reshape(-1, 5)[:, 4:]),
}


@pytest.mark.parametrize("layout", LAYOUT_PAIRS)
@parametrize_dtype(DTYPE_PER_ITEMSIZE)
def test_large_layouts_on_several_threads(layout, dtype, rng):
    a, b = LAYOUT_PAIRS[layout](
        *rng.integers(100, size=(2, 390, 640), dtype=np.uint8).astype(dtype)
    )
    expected = np.remainder(a, b + 1)
    b += 1
    result, thread_count = run_with_threads(3, lambda: cw.remainder(a, b))
    assert np.array_equal(result, expected)
    assert get_significant_strides(result) == get_significant_strides(expected)
    assert thread_count > 1 or not cw.info()["openmp"]


@parametrize_dtype(DTYPE_PER_ITEMSIZE)
@pytest.mark.parametrize("thread_limit", [1, 3])
def test_long_rows_with_strided_and_broadcast_operands(dtype, thread_limit, rng):
    def create_random_array(*shape):
        return rng.integers(100, size=shape).astype(dtype)

    x, column = create_random_array(5, 41, 1100)[:, 2:, 7:583], create_random_array(39, 1)
    swapped = create_random_array(5, 1, 1).astype(dtype.newbyteorder())
    others = [
        x[::-1, ::-1],
        x[0],
        x[:, :1],
        create_random_array(576),
        column,
        swapped,
        create_random_array(5, 39, 576),
        50,
    ]
    for low, high in [*product(others, [column, 70]), (x, x)]:
        memory = np.zeros((5, 39, 600), dtype)
        expected = np.clip(x, low, high)
        for out in (None, memory[..., :576]):
            result, _ = run_with_threads(thread_limit, partial(cw.clip, x, low, high, out))
            assert np.array_equal(result, expected)
        assert not memory[..., 576:].any()
    expected = x + column
    assert np.array_equal(cw.add(x, column, out=x), expected)


@pytest.mark.parametrize("code", ["u1", "f2", "f4", "f8"])
@pytest.mark.parametrize("thread_limit", [1, 3])
def test_results_large_enough_for_streaming_stores(code, thread_limit, rng):
    count = (33 << 20) // np.dtype(code).itemsize + 77
    period = rng.integers(100, size=10_007).astype(code)
    x, expected = np.resize(period, count), np.resize(period + 1, count).view(np.uint8)
    assert np.array_equal(
        run_with_threads(thread_limit, lambda: cw.add(x, 1))[0].view(np.uint8), expected
    )
    memory = np.zeros(count + 6, code)
    run_with_threads(thread_limit, lambda: cw.add(x, 1, out=memory[3:-3]))
    assert np.array_equal(memory[3:-3].view(np.uint8), expected)
    assert memory[[0, 1, 2, -3, -2, -1]].tolist() == [0] * 6
    run_with_threads(thread_limit, lambda: cw.add(x, 1, out=x))
    assert np.array_equal(x.view(np.uint8), expected)


@parametrize_dtype(DTYPES)
def test_casts_strides_and_in_place_calls_copy_nothing(dtype):
    x, out = np.ones((1024, 1024), dtype), np.ones((1024, 1024), np.longdouble)
    cw.set_num_threads(1)
    calls = [
        lambda: cw.add(x, x, out=x),
        lambda: cw.add(x.T, x[::-1], out=out),
        lambda: cw.add(x[0], out, out=out, where=np.broadcast_to(True, x.shape)),
        lambda: cw.add(x[:, ::2], x[:, ::2], out=x[:, 1::2]),
    ]
    tracemalloc.start()
    try:
        for call in calls:
            call()
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes // 4
