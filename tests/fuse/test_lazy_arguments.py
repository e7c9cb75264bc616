"""A call that receives a lazy array sees its values, and reads other arguments immediately."""

import abc

import numpy as np
import pytest

from tests.support.outcomes import LARGE, assert_same_outcome, each_size


class PositiveMeta(type):
    def __instancecheck__(cls, value):
        return bool((value > 0).all())


class Positive(metaclass=PositiveMeta):
    pass


class Reader:
    def __array_function__(self, function, types, args, keywords):
        return args[0].max()

    @property
    def dtype(self):
        return np.dtype(np.float32)


@each_size
@pytest.mark.parametrize(
    "function",
    [
        lambda x: isinstance(x * 2, Positive),
        lambda x: isinstance(x * 2, (int, Positive)),
        lambda x: isinstance(x * 2, (int, (Positive,))),
        lambda x: isinstance(x * 2, int | Positive),
        lambda x: isinstance(x * 2, abc.ABC),
        lambda x: np.result_type(x * 2, Reader()),
        lambda x: np.full_like(x, x * 2),
        lambda x: np.full_like(fill_value=x * 2, a=x),
        lambda x: np.zeros_like(x * 2, dtype=Reader()),
    ],
)
def test_user_code_receives_the_values(function, size):
    assert_same_outcome(function, np.ones(size))


def test_class_and_dtype_queries_compute_nothing():
    def inspect_intermediate(x):
        y = x * 2
        is_array = isinstance(y, (list, np.ndarray))
        return (y + is_array).astype(np.result_type(np.float32, y)) + np.size(y)

    assert assert_same_outcome(inspect_intermediate, np.ones(LARGE)) == 1


def mutate_slice_start(x):
    start = np.array(3)
    y = (x * 2)[start:]
    start += 10
    return y


def mutate_slice_step(x):
    step = np.array(1)
    y = (x * 2).reshape(-1, 2)[:, ::step]
    step[...] = -1
    return y + 1


def mutate_shape(x):
    shape = [-1, 2]
    y = (x * 2).reshape(shape)
    shape[1] = 7
    return y


def mutate_axes(x):
    axes = [1, 0]
    y = np.transpose((x * 2).reshape(-1, 2), axes)
    axes[0], axes[1] = 0, 1
    return y


def mutate_operands(x):
    factor, axis, terms = np.array(2.0), np.array(0), [1.0, 2.0]
    y = x.reshape(-1, 2) * factor + terms
    z = np.roll(y, axis + 1, axis), np.clip(y, factor, None), y.max(axis)
    factor += 1
    axis += 1
    terms[0] = 9.0
    return y, z


@each_size
@pytest.mark.parametrize(
    "function", [mutate_slice_start, mutate_slice_step, mutate_shape, mutate_axes, mutate_operands]
)
def test_argument_is_read_at_the_call(function, size):
    assert_same_outcome(function, np.arange(size, dtype=float))
