"""A rewritten function keeps the bindings, line numbers and object lifetimes of the original."""

import gc
import sys
import traceback
import warnings
import weakref
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes, import_source, sample_normal

SCALE = 1


def test_rebound_globals_closures_and_attributes_take_effect(monkeypatch):
    settings, shift = SimpleNamespace(gain=1), 0
    fused = cw.fuse(lambda x: x * SCALE * settings.gain + shift)
    assert fused(np.ones(1)) == 1
    monkeypatch.setitem(globals(), "SCALE", 2)
    settings.gain, shift = 3, 4
    assert fused(np.ones(1)) == 10


X = sample_normal(10_000)


def test_reassigned_defaults_and_code_take_effect():
    def scale_and_shift(x, k=1, *, shift=0):
        return x * k + shift

    fused, results = cw.fuse(lambda x: scale_and_shift(x)), []
    for change in ({}, {"__defaults__": (2,)}, {"__kwdefaults__": {"shift": 5}}):
        for name, value in change.items():
            setattr(scale_and_shift, name, value)
        results += [fused(np.ones(1))[0] for _ in range(3)]
    scale_and_shift.__code__ = (lambda x, k, *, shift: -x).__code__
    assert [*results, fused(np.ones(1))[0]] == [1] * 3 + [2] * 3 + [7] * 3 + [-1]


def test_nested_code_objects_and_globals_are_unchanged(tmp_path):
    module = import_source(tmp_path, "def f(x):\n    def inner(): pass\n    return inner, x * 2\n")
    names = set(vars(module))
    assert cw.fuse(module.f)(X)[0].__code__ is module.f(X)[0].__code__
    assert set(vars(module)) == names


def test_tracebacks_and_warnings_report_the_source_line():
    def warn_then_fail(x):
        warnings.warn("note", stacklevel=3)
        return x * 2 + np.ones(3)

    fused, lineno = cw.fuse(lambda x: warn_then_fail(x)), sys._getframe().f_lineno
    with pytest.warns(UserWarning) as caught, pytest.raises(ValueError) as raised:
        fused(X)
    frames = [frame for frame in traceback.extract_tb(raised.tb) if frame.filename == __file__]
    assert [frame.lineno - lineno for frame in frames] == [2, 0, -2]
    assert (caught[0].filename, caught[0].lineno) == (__file__, lineno + 2)


def test_a_rewrite_keeps_no_closure_alive():
    def create_closure(array):
        def add_recursively(x, depth):
            return add_recursively(x + array, depth - 1) if depth else x

        return add_recursively

    reference = weakref.ref(array := sample_normal(10_000))
    cw.fuse(create_closure(array))(X, 3)
    del array
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    "function",
    [
        lambda a, w: np.dot(a, w),
        lambda a, w: np.einsum("ij,ij->i", a, a),
        lambda a, w: np.sinc(a),
        lambda a, w: np.hanning(len(a)),
        lambda a, w: np.exp(a[0, :] @ w - np.dot(a[1], w[::-1])),
    ],
)
def test_result_does_not_depend_on_unrelated_lazy_arrays(function):
    def call_beside_lazy_array(a, w):
        unrelated = a + 1
        return function(a, w), unrelated

    a, w = sample_normal(50_000, 3), sample_normal(3)
    assert_same_value(cw.fuse(call_beside_lazy_array)(a, w)[0], cw.fuse(function)(a, w))


def test_views_and_chained_assignments_stay_lazy():
    def combine_columns(x):
        y = z = x * 2
        first, transposed = y[:, 0], z.T
        return first + transposed[1]

    x = sample_normal(50_000, 2)
    assert_same_value(cw.fuse(combine_columns)(x), combine_columns(x))
    assert get_pass_sizes(cw.fuse(combine_columns), x) == [50_000]


def test_keyword_is_evaluated_before_a_starred_iterator_writes_its_operand():
    def overwrite(x):
        x[:] = 0
        yield from ()

    def call_with_starred(x):
        return (lambda *, value: value)(*overwrite(x), value=x + 1)

    assert_same_value(cw.fuse(call_with_starred)(X.copy()), call_with_starred(X.copy()))
