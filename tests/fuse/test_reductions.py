"""Reductions in fused functions match NumPy, and share a pass with their operands."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import get_pass_sizes, sample_normal
from tests.support.outcomes import assert_fuses
from tests.support.reduction_cases import (
    REDUCTION_NAMES,
    SHAPES,
    capture_outcome,
    randomize_layout,
    sample_reduction_case,
)


def softmax(x, y, axis=-1):
    e = np.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def masked_softmax(x, y, axis=-1):
    return softmax(np.where(y > -2, x / 8, -50), y, axis)


def layer_norm(x, y, axis=-1):
    x = x + y
    mean, variance = np.mean(x, axis, keepdims=True), np.var(x, axis, keepdims=True)
    return x, (x - mean) / np.sqrt(variance + 1) * 2 + 1


def cross_entropy(x, y, axis=-1):
    shifted = x - np.max(x, axis=axis, keepdims=True)
    logs = shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))
    return -(y * logs).sum(axis)


def distance(x, y, axis=None):
    return np.sqrt(np.mean((x - y) ** 2, axis=axis))


def compute_statistics(x, y, axis=None):
    d = x - y
    return d.min(axis), np.abs(d).max(axis), d.std(axis), np.linalg.norm(d, axis=axis)


def reduce_both_axes(x, y, axis=0):
    for _ in range(3):
        x = x - x.mean(0) + y.max(-1, keepdims=True)
        x = x / (1 + np.abs(x).max(axis, keepdims=True))
    return x, np.add.reduce(x), np.maximum.reduce(y, axis=None)


def chain_reductions(x, y, axis=0):
    for _ in range(9):
        x = np.tanh(x - x.mean(axis, keepdims=True)) + y
    return x


def write_between_reductions(x, y, axis=0):
    x = x.copy()
    total = first = x.sum()
    peak = x.max(axis, keepdims=True)
    x += y
    total += 1
    peak += 1
    x[...] = x - x.min(axis, keepdims=True)
    return x, peak, first - total


def reduce_guarded_division(x, y, axis=0):
    a, b = (x > 0) * 7, (y > 0) * 2
    counts = np.where(b != 0, a // b, 0).sum(axis, keepdims=True)
    return np.where(counts != 0, a // counts, 0), (x > y).any(axis), np.argmax(x * 2, axis)


def reduce_with_views(x, y, axis=0):
    centered = x - x.mean(axis, keepdims=True)
    product = x * y
    return (
        centered[::-1] * 2,
        product[::2].sum(),
        np.roll(centered + 1, 1, 0),
        y.sum(axis)[None] + 1,
    )


def reduce_masked_and_complex(x, y, axis=0):
    z = x - x.mean(axis, keepdims=True)
    z[z < 0] = 0
    z[y > 0] += y.max()
    return z, np.sum(np.abs(x + 1j * y) ** 2, axis), (x * 1j / y.sum()).imag.sum(), x[y > 0].sum()


SINGLE_PASS = [softmax, masked_softmax, layer_norm, cross_entropy, distance, compute_statistics]
MULTI_PASS = [
    reduce_both_axes,
    chain_reductions,
    write_between_reductions,
    reduce_guarded_division,
    reduce_with_views,
    reduce_masked_and_complex,
]


def assert_close_with_same_strides(actual, expected, context, tolerance=1e-9):
    assert type(actual) is type(expected), context
    if type(expected) is tuple:
        for pair in zip(actual, expected, strict=True):
            assert_close_with_same_strides(*pair, context, tolerance)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), context
        strides = [np.array(x.strides)[np.array(x.shape) > 1].tolist() for x in (actual, expected)]
        assert strides[0] == strides[1], context
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, err_msg=context)
    else:
        assert actual == expected, context


@pytest.mark.parametrize("name", REDUCTION_NAMES)
def test_each_reduction_matches_numpy(name, rng, each_threshold):
    def apply_reduction(x, axis, keepdims):
        function = getattr(np, name)
        return function(x, axis=axis, keepdims=keepdims), function(np.maximum(x, x), axis)

    fused = cw.fuse(apply_reduction)
    for _ in range(40):
        x, keywords = sample_reduction_case(rng, name)
        context = f"{x.dtype} {x.shape} {x.strides} {keywords}"
        actual, expected = (
            capture_outcome(fused, x, **keywords),
            capture_outcome(apply_reduction, x, **keywords),
        )
        assert_close_with_same_strides(actual, expected, context, 1e-3)


@pytest.mark.parametrize("eager", SINGLE_PASS + MULTI_PASS)
def test_programs_with_reductions_match_eager_results(eager, rng, defer_all_ops):
    fused = cw.fuse(eager)
    for shape in SHAPES:
        x, axis = randomize_layout(rng, rng.standard_normal(shape)), int(rng.integers(len(shape)))
        y = np.empty_like(x, float)
        y[...] = rng.standard_normal(shape)
        with np.errstate(divide="ignore"):
            assert_close_with_same_strides(
                fused(x, y, axis), eager(x, y, axis), f"{shape} {x.strides} {axis}"
            )
            assert_fuses(eager, x, y, axis)


@pytest.mark.parametrize("eager", SINGLE_PASS)
@pytest.mark.parametrize("shape", [(900, 10), (40, 768), (9, 5000)])
def test_memory_is_read_once(eager, shape):
    x, y = sample_normal(*shape), sample_normal(*shape)
    assert [n for n in get_pass_sizes(cw.fuse(eager), x, y) if n > len(x)] == [x.size]


@pytest.mark.parametrize("shape", [(9000,), (16_385,), (700_001,), (3, 150_000), (9000, 130)])
def test_a_sum_has_the_same_bits_whether_or_not_its_operand_is_stored(shape):
    x = sample_normal(*shape)
    for axis in (None, 0, -1):
        fused = cw.fuse(lambda x, axis: (x * 3).sum(axis))(x, axis)
        np.testing.assert_array_equal(fused, cw.sum(x * 3, axis))


def test_ufunc_reduce_is_fused():
    x = sample_normal(50, 300)
    assert get_pass_sizes(cw.fuse(lambda x: np.add.reduce(x)), x) == [x.size]


def test_normalization_op_is_fused_with_its_operand():
    def apply_norm_and_softmax(x, weight):
        return cw.softmax(cw.rms_norm(x * 2, weight))

    x, weight = sample_normal(50, 300), sample_normal(300)
    assert get_pass_sizes(cw.fuse(apply_norm_and_softmax), x, weight) == [x.size]
    np.testing.assert_array_equal(
        cw.fuse(apply_norm_and_softmax)(x, weight), apply_norm_and_softmax(x, weight)
    )


def test_lazy_scalar_has_the_type_of_a_numpy_scalar():
    def inspect_scalar_result(x):
        total = (x * x).sum()
        observations = (
            isinstance(total, np.float32),
            np.isscalar(total),
            type(total + 1),
            np.ndim(total),
        )
        return (
            *observations,
            type(np.where(total > 0, total, 0)),
            type(total.astype(int)),
            bool(total),
        )

    assert cw.fuse(inspect_scalar_result)(sample_normal(5000)) == inspect_scalar_result(
        sample_normal(5000)
    )


def test_slice_of_a_result_uses_the_whole_reduction(defer_all_ops):
    @cw.fuse
    def add_adjacent(x):
        y = x - x.min()
        return y[1:] + y[:-1]

    assert add_adjacent(np.float32([9, 4, 6, 1])).tolist() == [11, 8, 5]


def test_warnings_and_errors_match_numpy(defer_all_ops):
    x = np.full(600, 3e38, np.float32)
    with pytest.warns(RuntimeWarning) as caught:
        cw.fuse(lambda x: np.mean(x[:0] * 2))(x)
    assert "Mean of empty slice" in str(caught[0].message)
    with pytest.warns(RuntimeWarning, match="All-NaN"):
        cw.fuse(lambda x: np.nanmax(x * np.nan))(x)
    with pytest.raises(np.exceptions.AxisError):
        cw.fuse(lambda x: (x + 1).sum(1))(x)
    with np.errstate(over="raise"), pytest.raises(FloatingPointError):
        cw.fuse(lambda x: x.sum())(x)
    with pytest.raises(ZeroDivisionError):
        cw.fuse(lambda n: np.where(False, cw.floor_divide(n, n).sum(), 0))(np.arange(600))


@pytest.mark.parametrize(
    "transform",
    [
        lambda x, parameter: x * parameter,
        lambda x, parameter: x * x,
        lambda x, parameter: (x * parameter) ** 2,
        lambda x, parameter: (x - parameter) ** 2,
        lambda x, parameter: (parameter - x) ** 2,
        lambda x, parameter: (x - parameter.astype(np.float64)) ** 2,
    ],
)
@pytest.mark.parametrize("dtype", ["float32", "float64", "longdouble"])
@pytest.mark.parametrize("shape", [(2000, 7), (300, 100), (130, 777), (3, 70_001), (3001, 33)])
def test_op_inside_a_reduction_kernel_has_the_bits_of_a_separate_op(transform, dtype, shape, rng):
    @cw.fuse
    def reduce_transformed(x, parameter, axis):
        return transform(x, parameter).sum(axis)

    x = rng.standard_normal(shape).astype(dtype)
    for axis in (0, 1):
        parameter = x.max(axis, keepdims=True)
        expected = cw.sum(transform(x, parameter), axis)
        actual = reduce_transformed(x, parameter, axis)
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_sum_with_a_parameter_does_not_stop_early_like_a_search(rng):
    @cw.fuse
    def compute_sums_and_indices(x):
        maximum = x.max(axis=1, keepdims=True)
        return ((x - maximum) ** 2).sum(axis=1), (x - maximum).argmin(axis=1)

    x = rng.standard_normal((2, 100_000))
    sums, indices = compute_sums_and_indices(x)
    np.testing.assert_allclose(sums, ((x - x.max(axis=1, keepdims=True)) ** 2).sum(axis=1))
    np.testing.assert_array_equal(indices, x.argmin(axis=1))
