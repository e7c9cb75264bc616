"""A lazy array that is returned, stored or inspected behaves as a distinct ndarray."""

from collections import deque, namedtuple
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, sample_normal
from tests.support.outcomes import LARGE, compare_with_eager, each_size


class Momentum:
    def __init__(self):
        self.m = np.zeros(5)
        self.history = []

    @cw.fuse
    def step(self, g):
        self.m = 0.5 * self.m + g
        self.history.append(g * 2)
        return self.m + 1


def test_attributes_set_in_the_call_are_materialized():
    optimizer, g, out = Momentum(), np.ones(5), np.empty(5)
    optimizer.step(g)
    optimizer.step(g, out=g)
    optimizer.step(g, out=out)
    assert_same_value(optimizer.m, np.full(5, 3.25))
    assert_same_value(optimizer.history[1], np.full(5, 2.0))


def test_returned_dataclass_holds_ndarrays():
    @dataclass
    class Output:
        y: np.ndarray

    assert_same_value(cw.fuse(lambda x: Output(x + 1))(np.ones(2)).y, np.full(2, 2.0))


def test_intermediate_that_escapes_a_failed_call_is_materialized(defer_all_ops):
    escaped = []

    @cw.fuse
    def append_and_raise(x):
        escaped.append(x * 2)
        raise KeyError

    x = np.ones(4)
    with pytest.raises(KeyError):
        append_and_raise(x)
    x[:] = 100
    assert_same_value(escaped[0], np.full(4, 2.0))


def test_threads_that_materialize_a_lazy_array_share_one_ndarray():
    @cw.fuse
    def fill_rows_in_threads(x):
        y = np.exp(x)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda row: y.__setitem__(row, -1), range(4)))
        return y

    assert (fill_rows_in_threads(np.zeros((4, 1 << 19))) == -1).all()


@dataclass(slots=True)
class Slotted:
    u: object


def test_saved_activations_are_materialized():
    @cw.fuse
    def forward(model, x, *, cache):
        model.layers[0].saved.append((x, x + 1))
        cache["h"] = x * 2
        return Slotted(x - 1)

    model, cache = SimpleNamespace(layers=[SimpleNamespace(saved=deque())]), {}
    result = forward(model, np.ones(2), cache=cache)
    assert {type(a) for a in (*model.layers[0].saved[0], cache["h"], result.u)} == {np.ndarray}


def test_results_keep_their_structure(defer_all_ops):
    pair = namedtuple("pair", "low high")

    @cw.fuse
    def build_results(x, *, shift):
        y = x + shift
        return {"pair": pair(y, y * 2), "list": [y, x, 3], "none": None}

    x = sample_normal(9)
    result = build_results(x, shift=1)
    assert type(result["pair"]) is pair
    assert_same_value(result["pair"].high, (x + 1) * 2)
    assert result["list"][0] is result["pair"].low
    assert result["list"][1] is x
    assert (result["list"][2], result["none"]) == (3, None)


def test_equal_results_are_separate_arrays(defer_all_ops):
    first, second = cw.fuse(lambda x: (x + 1, x + 1))(sample_normal(5))
    assert_same_value(first, second)
    assert not np.shares_memory(first, second)


@each_size
def test_lazy_argument_outlives_a_failed_call(size):
    def generate_rows(table):
        yield from table

    @cw.fuse
    def append_generator_and_raise(table, generators):
        generators.append(generate_rows(table + 1))
        raise KeyError

    with pytest.raises(KeyError):
        append_generator_and_raise(table := np.zeros((2, size)), generators := [])
    table += 5
    assert next(generators[0]).tolist() == [1] * size


class Model:
    def get(self, x):
        return np.tanh(x) * np.exp(x)


def test_bits_do_not_depend_on_lazy_arrays_of_earlier_calls(rng):
    @cw.fuse
    def raise_with_lazy_local(x):
        y = x * 2
        raise KeyError(y.shape)

    fused, x = cw.fuse(lambda model, x: model.get(x)), rng.standard_normal(LARGE)
    expected = fused(Model(), x)
    with pytest.raises(KeyError) as failure:  # its traceback holds the frame, and so `y`
        raise_with_lazy_local(x)
    np.testing.assert_array_equal(fused(Model(), x), expected)
    assert failure.tb is not None


class TestObjectIdentity:
    def test_asarray_gives_its_argument(self, x):
        def decrement_copy(x):
            y = np.asarray(x)
            if y is x:
                y = y.copy()
            y -= 1
            return y

        compare_with_eager(decrement_copy, x)

    def test_asarray_gives_an_intermediate(self, x):
        def check_identities(x):
            y = x * 2
            return np.asarray(y) is y, type(y) is np.ndarray, y is x * 2

        assert compare_with_eager(check_identities, x) == (True, True, False)

    def test_equal_results_are_two_arrays(self, x):
        a, b = cw.fuse(lambda x: (x * 2, x * 2))(x)
        assert not np.shares_memory(a, b)

    def test_data_array_wraps_an_ndarray(self, x):
        xr = pytest.importorskip("xarray")
        assert type(compare_with_eager(lambda x: xr.DataArray(x * 2), x).data) is np.ndarray
