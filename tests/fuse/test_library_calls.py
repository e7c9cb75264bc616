"""A function of another installed package is rewritten only for a call with a large array."""

import sys
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, capture_explain_output, import_source
from tests.support.outcomes import LARGE, SMALL
from tests.support.rewrites import find_rewritten_functions

LIBRARY_SOURCE = """
import functools
import numpy as np

def accept(*args, **keywords):
    return None

def scale(x):
    return x * 2

def simulate(n):
    return np.ones(n) * 2 + 1

def run_simulation(n, *_):
    return simulate(n)

def call(function, *args):
    return function(*args)

def overwrite(arrays):
    arrays[0][0][:] = 0

def decorate(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)
    return wrapper

class Model:
    def __init__(self, weights):
        self.weights = weights

    def __call__(self):
        return simulate(3)
"""
Pair = namedtuple("Pair", "first second")


class SlotHolder:
    __slots__ = ("unset", "value")

    def __init__(self, value):
        self.value = value


class DerivedSlotHolder(SlotHolder):
    pass


def install_library(directory, name, monkeypatch):
    (site_directory := directory / "site-packages").mkdir(exist_ok=True)
    module = import_source(site_directory, LIBRARY_SOURCE, name)
    monkeypatch.setitem(sys.modules, name, module)
    return module


@pytest.fixture
def library(tmp_path, monkeypatch):
    return install_library(tmp_path, "library", monkeypatch)


def list_library_rewrites(function, *args):
    names = find_rewritten_functions(cw.fuse(function), *args)
    return sorted(name for module_name, name in names if module_name == "library")


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x: x,
        np.ma.array,
        lambda x: [1, x],
        lambda x: Pair(1, x),
        lambda x: {"key": x},
        lambda x: OrderedDict(key=x),
        lambda x: SimpleNamespace(value=x),
        SlotHolder,
        DerivedSlotHolder,
    ],
)
def test_choice_depends_on_the_arguments_of_each_call(library, wrap):
    for function in (lambda x: library.accept(0, x), lambda x: library.accept(keyword=x)):
        rewrites = [
            list_library_rewrites(function, wrap(np.ones(size))) for size in (SMALL, LARGE, SMALL)
        ]
        assert rewrites == [[], ["accept"], []]


def test_indirectly_held_array_does_not_count(library):
    assert list_library_rewrites(lambda x: library.accept([[x]]), np.ones(LARGE)) == []


@pytest.mark.integration
@pytest.mark.parametrize(
    ("module_name", "class_name"),
    [("pandas", "Series"), ("pandas", "DataFrame"), ("xarray", "DataArray"), ("torch", "tensor")],
)
def test_external_array_counts_by_its_size(library, size, module_name, class_name):
    value = getattr(pytest.importorskip(module_name), class_name)(np.ones(size))
    assert list_library_rewrites(lambda: library.accept(value)) == ["accept"] * (size == LARGE)


def test_bound_arguments_count(library, size):
    model, bound = library.Model(np.ones(size)), partial(library.accept, np.ones(size))
    expected = ["Model.__call__", "accept"] * (size == LARGE)
    assert list_library_rewrites(lambda: (model(), bound())) == expected


def test_lazy_argument_counts_by_its_size(library):
    x = np.ones((2, LARGE))
    assert list_library_rewrites(lambda: library.scale(x + 1)) == ["scale"]
    assert list_library_rewrites(lambda: library.scale((x + 1).sum(axis=1))) == []


def test_inspection_runs_no_user_code(library):
    class Unreadable(dict):
        def fail(self, *_):
            pytest.fail("the argument was accessed")

        __getattribute__ = __iter__ = __len__ = __eq__ = values = fail

    value = Unreadable(key=np.ones(LARGE))
    assert list_library_rewrites(lambda: library.accept(value)) == ["accept"]


def test_call_that_runs_as_written_flushes(library):
    def add_then_overwrite(x):
        y = x + 1
        library.overwrite([[x]])
        return y

    assert_same_value(cw.fuse(add_then_overwrite)(np.ones(LARGE)), np.full(LARGE, 2.0))


def test_users_module_is_always_rewritten(tmp_path):
    module = import_source(tmp_path, LIBRARY_SOURCE, "library")
    expected = ["run_simulation", "simulate"]
    assert list_library_rewrites(lambda: module.run_simulation(LARGE)) == expected


def test_librarys_decorator_does_not_hide_the_users_function(library):
    simulate = library.decorate(lambda n: np.ones(n) * 2)
    assert list_library_rewrites(lambda: simulate(LARGE)) == ["decorate.<locals>.wrapper"]
    simulate = library.decorate(library.simulate)
    assert list_library_rewrites(lambda: simulate(LARGE)) == []


def test_decorated_functions_own_package_is_always_rewritten(library):
    expected, fused = ["run_simulation", "simulate"], cw.fuse(library.run_simulation)
    assert list_library_rewrites(library.run_simulation, LARGE) == expected
    assert list_library_rewrites(partial(library.run_simulation, LARGE)) == expected
    assert list_library_rewrites(lambda: fused(LARGE)) == expected
    assert list_library_rewrites(library.Model(None)) == ["Model.__call__", "simulate"]


def test_package_is_foreign_outside_its_decorated_function(library, tmp_path, monkeypatch):
    other, fused = install_library(tmp_path, "other", monkeypatch), cw.fuse(library.call)

    def call_after_failure():
        with pytest.raises(TypeError):
            fused(None)
        return library.simulate(3)

    def call_in_thread():
        with ThreadPoolExecutor(1) as pool:
            rewrites.extend(pool.submit(list_library_rewrites, lambda: library.scale(3)).result())

    assert list_library_rewrites(call_after_failure) == ["call"]
    assert list_library_rewrites(other.call, library.simulate, 3) == []
    assert list_library_rewrites(library.call, cw.fuse(lambda: library.simulate(3))) == ["call"]
    expected = ["run_simulation"]
    assert list_library_rewrites(lambda: library.run_simulation(3, np.ones(LARGE))) == expected
    rewrites = []
    fused(call_in_thread)
    assert rewrites == []


def test_explain_names_the_cause(library, capsys):
    output = capture_explain_output(capsys, cw.fuse(lambda n: library.simulate(n)), LARGE)
    assert "simulate runs eagerly: it belongs to an installed package" in output
