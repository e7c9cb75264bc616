"""Fusion continues through nested fused functions, decorators, partials and methods."""

from functools import partial, wraps
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes, sample_normal


def test_arrays_from_closures_attributes_and_subscripts_are_fused(defer_all_ops):
    weights, model, ids = (
        sample_normal(1000),
        SimpleNamespace(bias=sample_normal(1000)),
        np.arange(1000)[::-1],
    )

    def read_captured_values(x, table, state, log):
        log["called"] = True
        y = np.asarray(x) * weights + model.bias
        return y * table[ids] + state["m"][0] + np.zeros(1000, x.dtype) + Gain(2).apply(x)

    class Gain:
        def __init__(self, factor):
            self.factor = factor

        def apply(self, x):
            return x * self.factor

    arguments = sample_normal(1000), sample_normal(1000), {"m": [sample_normal(1000)]}, {}
    assert_same_value(cw.fuse(read_captured_values)(*arguments), read_captured_values(*arguments))
    assert get_pass_sizes(cw.fuse(read_captured_values), *arguments) == [
        1000,
        1000,
    ]  # `Gain(2)` is a graph break


def test_nested_functions_share_one_pass(defer_all_ops):
    inner = cw.fuse(lambda x, scale: cw.relu(x) * scale)
    weights = sample_normal(100)
    outer = cw.fuse(lambda x: inner(x + 1, scale=weights) - 1)
    x = sample_normal(100)
    assert_same_value(outer(x), cw.relu(x + 1) * weights - 1)
    assert get_pass_sizes(outer, x) == [100]


X = sample_normal(10_000)


def double_result(function):
    @wraps(function)
    def wrapper(*args, **keywords):
        return 2 * function(*args, **keywords)

    return wrapper


@pytest.mark.parametrize(
    ("decorator", "factor"), [(double_result, 2), (np.errstate(all="ignore"), 1)]
)
def test_fuses_through_a_decorator(decorator, factor):
    fused = cw.fuse(decorator(lambda x: x * x + 1))
    assert_same_value(fused(X), factor * (X * X + 1))
    assert get_pass_sizes(fused, X) == [10_000]


def test_fuses_through_a_partial_and_a_callable_object():
    class Scale:
        def __call__(self, x, factor):
            return x * factor

    scale = partial(Scale(), factor=3)
    assert get_pass_sizes(cw.fuse(lambda x: scale(x + 1) - 1), X) == [10_000]
