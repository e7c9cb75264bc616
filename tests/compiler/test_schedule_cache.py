"""A cached schedule is reused only for calls that it computes correctly."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value


def test_cached_schedule_uses_the_scalars_and_arrays_of_each_call(rng):
    def blend_operands(x, y, a, b):
        return (x * a + y * b) - x * b

    fused, (x, y) = cw.fuse(blend_operands), rng.standard_normal((2, 10_000))
    for arrays in [(x, x), (x, y), (y, x), (x.astype(np.float32), y), (x[::-1], y[:1])] * 2:
        for scalars in [(2.0, 2.0), (2.0, 3.0), (0.0, -0.0), (2, 3), (np.float32(2), True)]:
            assert_same_value(fused(*arrays, *scalars), blend_operands(*arrays, *scalars))


def test_cached_schedule_without_a_check_is_not_reused_for_a_zero_divisor():
    divide_constant, x = cw.fuse(lambda x, n: cw.floor_divide(x + 1, n) + 1), np.arange(10_000)
    assert_same_value(divide_constant(x, 3), (x + 1) // 3 + 1)
    with pytest.raises(ZeroDivisionError):
        divide_constant(x, 0)


def test_check_reports_the_index_in_the_shape_of_each_call():
    def get_message(function, shape):
        divisor = np.ones(shape, int)
        divisor.flat[-1] = 0
        with pytest.raises(ZeroDivisionError) as error:
            function(divisor)
        return str(error.value)

    def divide_constant(divisor):
        return cw.floor_divide(7, divisor * 2)

    for shape in [(12,), (3, 4), (4, 3), (1,)]:
        assert get_message(cw.fuse(divide_constant), shape) == get_message(divide_constant, shape)


def test_python_ints_outside_int64_are_not_merged():
    def multiply_by_constants(x):
        return x * 2**70, x * 2**71, x * -1

    assert_same_value(cw.fuse(multiply_by_constants)(np.ones(9)), multiply_by_constants(np.ones(9)))


def combine_elementwise(x, y):
    return np.sqrt(x * x + 1) - y * 2


def subtract_column_maxima(x, y):
    return x * 2 - (x + y).max(axis=0)


OUT_VIEWS = {
    "separate": np.zeros_like,
    "same view": lambda x: x[...],
    "reversed": lambda x: x[::-1],
    "transposed": lambda x: x.T,
    "float32": lambda x: np.zeros(x.shape, np.float32),
    "byteswapped": lambda x: np.zeros(x.shape, x.dtype.newbyteorder()),
    "broadcast result": lambda x: np.zeros((2, *x.shape)),
}


@pytest.mark.parametrize("function", [combine_elementwise, subtract_column_maxima])
def test_cached_schedule_uses_the_out_and_where_of_each_call(function, rng):
    fused = cw.fuse(function)
    for side_length, out_name, y_index in product([20, 1, 70], OUT_VIEWS, [..., 0, (0, 0)]):
        initial = rng.standard_normal((side_length, side_length))
        for where in [True, initial > 0, initial[0] > 0, np.array(False)]:
            actual_x, expected_x = initial.copy(), initial.copy()
            actual, expected = OUT_VIEWS[out_name](actual_x), OUT_VIEWS[out_name](expected_x)
            fused(actual_x, actual_x[y_index], out=actual, where=where)
            np.copyto(expected, function(expected_x, expected_x[y_index]), where=where)
            assert_same_value([actual, actual_x], [expected, expected_x])


def test_out_shape_is_validated_after_a_valid_call():
    fused, x = cw.fuse(combine_elementwise), np.ones(6)
    fused(x, x, out=np.empty(6))
    with pytest.raises(ValueError, match=r"out has shape \(5,\)"):
        fused(x, x, out=np.empty(5))


def test_sum_has_the_same_bits_whichever_layout_was_compiled_first(rng):
    add_rows = cw.fuse(lambda x: (x * 3).sum(axis=1))
    x = rng.standard_normal((130, 130)).astype(np.float32)
    layouts = [x, x.copy("F"), x[::-1].copy()[::-1]]
    expected = [add_rows(layout) for layout in layouts]
    for size in range(1, 5_000):  # each size has its own key, which evicts other schedules
        add_rows(np.ones((1, size), np.float32))
    assert_same_value([add_rows(layout) for layout in reversed(layouts)], expected[::-1])


def test_threads_that_share_a_key_get_their_own_results():
    fused = cw.fuse(subtract_column_maxima)

    def count_mismatches(seed):
        x, y = np.random.default_rng(seed).standard_normal((2, 200, 200))
        expected = subtract_column_maxima(x, y)
        return sum(not np.array_equal(fused(x, y), expected) for _ in range(50))

    with ThreadPoolExecutor(4) as executor:
        assert list(executor.map(count_mismatches, range(4))) == [0] * 4
