"""The indexing ops on other libraries' arrays, and as public functions."""

import inspect
import pickle

import cwise as cw
import numpy as np
import pytest
from cwise._api.indexing import INDEXING_OPS

from tests.support.samples import assert_same

VALUES, INDICES = np.linspace(1, 2, 9000), np.arange(9000) % 7
ARGUMENTS = {
    "take": (VALUES, INDICES),
    "cumsum": (VALUES,),
    "cumprod": (VALUES[:9],),
    "searchsorted": (VALUES, VALUES),
    "digitize": (VALUES, VALUES),
    "interp": (VALUES, VALUES, VALUES),
    "bincount": (INDICES, VALUES),
}
each_name = pytest.mark.parametrize("name", INDEXING_OPS)


@each_name
def test_op_is_public_and_works_in_a_fused_function(name):
    op, args = getattr(cw, name), ARGUMENTS[name]
    assert pickle.loads(pickle.dumps(op)) is op
    assert f"numpy.{name}" in inspect.getdoc(op)
    assert_same(cw.fuse(lambda x: op(x * 1, *args[1:]) + 1)(args[0]), getattr(np, name)(*args) + 1)


@each_name
def test_tensors_give_a_tensor(name):
    torch = pytest.importorskip("torch")
    result = getattr(cw, name)(*map(torch.from_numpy, ARGUMENTS[name]))
    assert_same(result.numpy(), getattr(np, name)(*ARGUMENTS[name]))


def test_tensors_keep_their_gradient_and_out():
    torch = pytest.importorskip("torch")
    x = torch.ones(2, 3, requires_grad=True)
    cw.take(cw.cumsum(x, 1), [2, 2], axis=-1).sum().backward()
    assert x.grad.tolist() == [[2] * 3] * 2
    with pytest.raises(TypeError, match="interp: only CPU tensors"):
        cw.interp(x, [0, 1], [0, 1])
    out = torch.zeros(3)
    assert cw.cumsum(torch.ones(3), out=out) is out
    assert out.tolist() == [1, 2, 3]


def test_masked_arrays_and_series_are_dispatched_by_numpy():
    assert cw.cumsum(np.ma.array([1, 2, 3], mask=[0, 1, 0])).tolist() == [1, None, 4]
    series = pytest.importorskip("pandas").Series([1, 2], ["a", "b"])
    assert cw.cumsum(series).to_dict() == {"a": 1, "b": 3}
