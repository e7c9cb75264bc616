"""Fusion does not change the reference counts that NumPy, pandas and weak references observe."""

import types
import weakref

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import import_source, sample_normal
from tests.support.outcomes import assert_same_outcome, each_size


def resize_new(x):
    b = np.ones(2)
    b.resize(4)
    return b, x + 1


def resize_lazy(x):
    y = x + 1
    b = y * 2
    b.resize(len(x) + y.ndim)
    return b


def resize_aliased(x):
    b = x * 2
    alias = b
    b.resize(4)
    return alias


def resize_attribute(x):
    holder = types.SimpleNamespace(b=x * 2)
    holder.b.resize(4)
    return holder.b


@each_size
@pytest.mark.parametrize("function", [resize_new, resize_lazy, resize_aliased, resize_attribute])
def test_resize_sees_no_extra_reference(function, size):
    assert_same_outcome(function, np.ones(size))
    assert cw.fuse(resize_new)(np.ones(size))[0].tolist() == [1, 1, 0, 0]


@each_size
@pytest.mark.parametrize(
    ("statement", "warning_count"),
    [
        ("table['x'][mask] = 0", 1),
        ("table['x'][mask] += 1", 1),
        ("table.x[0] = lazy[0]", 1),
        ("table['x'].loc[mask] = 0", 1),
        ("table[['x']]['x'] = lazy * 2", 1),
        ("table['x'].fillna(0, inplace=True)", 1),
        ("table['x'].where(lazy > 2, 0, inplace=True)", 1),
        ("table.x.update(lazy * 2)", 1),
        ("(table['x'] * 2)[mask] = 0", 1),
        ("lazy[mask] = 0", 0),
        ("lazy.clip(0, 1, inplace=True)", 0),
        ("table['x'] = lazy", 0),
    ],
)
def test_pandas_detects_chained_assignment(statement, warning_count, size, tmp_path, recwarn):
    table = pytest.importorskip("pandas").DataFrame({"x": np.arange(size, dtype=float)})
    source = f"def f(table):\n lazy = table['x'] * 2\n mask = lazy > 3\n {statement}\n return lazy"
    function = import_source(tmp_path, source).f
    cw.fuse(function)(table.copy())
    assert [x.category.__name__ for x in recwarn] == ["ChainedAssignmentError"] * warning_count


X = sample_normal(10_000)


def test_local_keeps_its_array_alive_after_its_last_read():
    @cw.fuse
    def is_weak_reference_alive(x):
        y = x * 2
        reference = weakref.ref(y)
        return reference() is not None

    assert is_weak_reference_alive(X)
