"""The `out=` and `where=` keywords that `cw.fuse` adds to a function."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, sample_normal


def test_nested_call_with_an_invalid_out_writes_nothing():
    pair, first = cw.fuse(lambda x: (x + 1, x * 2)), np.zeros(4)
    with pytest.raises(ValueError, match="shape"):
        cw.fuse(lambda x: pair(x, out=(first, np.zeros(3))))(np.arange(4.0))
    assert not first.any()


@cw.fuse
def adam(w, m, v, g):
    new_m = 0.9 * m + 0.1 * g
    new_v = 0.99 * v + 0.01 * g * g
    return w - 0.001 * new_m / (np.sqrt(new_v) + 1e-8) + 0 * m * v, new_m, new_v


@pytest.mark.parametrize("size", [5, 64, 100_003])
def test_out_updates_inputs_in_place(size, defer_all_ops):
    w, m, v, g = (
        sample_normal(size),
        sample_normal(size),
        abs(sample_normal(size)),
        sample_normal(size),
    )
    expected = adam(w, m, v, g)
    result = adam(w, m, v, g, out=(w, m, v))
    for actual, output, reference in zip(result, (w, m, v), expected, strict=True):
        assert actual is output
        assert_same_value(output, reference)


@pytest.mark.parametrize("shapes", [((5000,), (5000,)), ((50, 100), (100,))])
def test_out_may_alias_inputs_in_another_order(shapes, defer_all_ops):
    a, b = sample_normal(*shapes[0]), sample_normal(*shapes[1])
    expected = b * 2, a + b
    cw.fuse(lambda a, b: (b * 2, a + b))(a, b, out=(b, a))
    assert_same_value(b, expected[0])
    assert_same_value(a, expected[1])
    c, d = a.copy(), a + 1
    cw.fuse(lambda c, d: (d, c))(c, d, out=(c, d))
    assert_same_value(d, a)
    assert_same_value(c, a + 1)


def test_out_casts_broadcasts_and_masks(defer_all_ops):
    x = sample_normal(7)
    out = np.zeros((2, 7), ">f8")
    assert cw.fuse(lambda x: x * 2)(x, out=out, where=x > 0) is out
    np.testing.assert_array_equal(out, np.broadcast_to(np.where(x > 0, x * 2, 0), (2, 7)))


def test_none_in_out_allocates_that_result(defer_all_ops):
    x, out = sample_normal(7), np.empty(7, np.float32)
    first, second = cw.fuse(lambda x: (x + 1, x + 2))(x, out=(None, out))
    assert second is out
    assert_same_value(first, x + 1)


def test_declared_out_parameter_takes_precedence(defer_all_ops):
    assert_same_value(cw.fuse(lambda x, out: x + out)(np.ones(2), out=2), np.full(2, 3.0))


def test_invalid_out_raises_before_any_write(defer_all_ops):
    pair = cw.fuse(lambda x: (x + 1, x + 2))
    x, valid = sample_normal(6), np.zeros(6, np.float32)
    read_only = np.zeros(6, np.float32)
    read_only.flags.writeable = False
    for out, error, pattern in [
        ((valid,), ValueError, "2 results"),
        ((valid, np.zeros(5, np.float32)), ValueError, "shape"),
        ((valid, np.zeros(6, int)), TypeError, "same_kind"),
        ((valid, read_only), ValueError, "read-only"),
        ((valid, valid), ValueError, "share memory"),
        ((valid, [0] * 6), TypeError, "array"),
    ]:
        with pytest.raises(error, match=pattern):
            pair(x, out=out)
        assert not valid.any()
    with pytest.raises(TypeError, match="where requires"):
        pair(x, where=x > 0)


def test_nested_function_with_out(defer_all_ops):
    swap = cw.fuse(lambda a, b: (b, a + 1))

    @cw.fuse
    def read_then_swap(a, b):
        pre_write_result = a * 2
        swap(a, b, out=(a, b))
        return pre_write_result

    a, b = np.zeros(5), np.full(5, 7.0)
    assert not read_then_swap(a, b).any()
    assert (a.tolist(), b.tolist()) == ([7] * 5, [1] * 5)
