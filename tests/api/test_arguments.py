"""Argument binding, keyword options and introspection of the element-wise ops."""

import inspect
import pydoc
from itertools import product

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import PromotionRule

from tests.support.samples import assert_same, each_op, get_op, sample_operands


@pytest.fixture
def operands(definition, rng):
    return sample_operands(definition, np.dtype(np.float64), 70, rng)


@each_op
def test_out_by_keyword_position_or_tuple(definition, operands):
    expected = get_op(definition)(*operands)
    leading_arguments = (
        [*operands, expected.dtype] if definition.promotion_rule is PromotionRule.CAST else operands
    )
    op = getattr(cw, definition.name)
    for call in (
        lambda out: op(*leading_arguments, out),
        lambda out: op(*leading_arguments, out=out),
        lambda out: op(*leading_arguments, out=(out,)),
    ):
        out = np.ones_like(expected)
        assert call(out) is out
        assert_same(out, expected)


@each_op
def test_operands_by_keyword_or_as_lists(definition, operands):
    op = get_op(definition)
    assert_same(op(**dict(zip(definition.operands, operands, strict=True))), op(*operands))
    assert_same(op(*(x.tolist() for x in operands)), op(*operands))


@each_op
def test_where_preserves_unselected_elements(definition, operands, rng):
    op = get_op(definition)
    expected = op(*operands)
    mask = rng.random(expected.shape) < 0.5
    for where in (mask, mask.tolist(), True, False, np.True_, np.array(False), mask[:1]):
        out = np.ones_like(expected)
        op(*operands, out=out, where=where)
        assert_same(out, np.where(where, expected, np.ones_like(expected)))


@each_op
def test_empty_and_read_only_operands(definition, operands):
    op = get_op(definition)
    expected = op(*operands)
    for shape in [(0,), (3, 0), (0, 5, 2)]:
        assert_same(op(*(x[:0].reshape(shape) for x in operands)), expected[:0].reshape(shape))
    for x in operands:
        x.flags.writeable = False
    assert_same(op(*operands), expected)


@each_op
def test_defaults_match_the_signature(definition, operands):
    required = operands[: len(operands) - len(definition.defaults)]
    op = getattr(cw, definition.name)
    bound = inspect.signature(op).bind(*required, dtype=get_op(definition)(*operands).dtype)
    bound.apply_defaults()
    assert_same(op(*bound.args, **bound.kwargs), get_op(definition)(*required))


@each_op
def test_op_exposes_its_signature_help_and_aliases(definition):
    op = getattr(cw, definition.name)
    names = list(inspect.signature(op).parameters)
    assert tuple(names[: len(definition.operands)]) == definition.operands
    keywords = ["casting", "dtype", "order", "out", "where", *dict(definition.options)]
    assert sorted(names[len(definition.operands) :]) == sorted(keywords)
    help_text = pydoc.plain(pydoc.render_doc(op))
    assert f"{definition.name}({definition.operands[0]}," in "".join(
        help_text.split()
    )  # pydoc may wrap it
    assert definition.doc in help_text
    assert op.__name__ == definition.name
    assert {definition.name, *definition.aliases} <= set(cw.__all__)
    assert all(getattr(cw, alias) is op for alias in definition.aliases)


def test_inputs_broadcast_to_a_larger_out():
    out = np.zeros((2, 3))
    assert cw.add([1, 2, 3], 1, out=out).tolist() == [[2, 3, 4]] * 2
    assert cw.negative(5, out=out).tolist() == [[-5] * 3] * 2


def test_zero_dimensional_out_is_returned():
    out = np.zeros(())
    assert cw.add(1, 2, out=out) is out
    assert out == 3


def test_maximum_number_of_dimensions():
    x = np.arange(8.0).reshape((2, 2, 2) + (1,) * 61)
    assert np.array_equal(cw.add(x, x.T), x + x.T)


def test_numpy_error_state_has_no_effect():
    with np.errstate(all="raise"):
        assert_same(cw.divide([1.0, 0.0], 0), [np.inf, np.nan])
        assert cw.multiply(np.float16(1), 1e300) == np.inf
        assert np.add(np.ones(3), 1).tolist() == [2] * 3  # no FP exception flag stays set


@pytest.mark.parametrize("order", ["C", "F", "A", "K", "f", None])
@pytest.mark.parametrize("layouts", ["CC", "FF", "CF"])
def test_order_matches_numpy(order, layouts):
    a, b = (np.array(np.arange(12.0).reshape(3, 4), order=layout) for layout in layouts)
    result, expected = cw.add(a, b, order=order), np.add(a, b, order=order)
    assert_same(result, expected)
    assert result.strides == expected.strides


@pytest.mark.parametrize("casting", ["no", "equiv", "safe", "same_kind", "unsafe"])
def test_casting_matches_numpy(casting):
    dtypes = ["i2", "i8", "f4", ">f4", "f8"]
    for first_dtype, second_dtype, out_dtype, dtype in product(
        dtypes, dtypes, dtypes, [None, "i8", "f4"]
    ):
        a, b = np.array([1.5, 7.25]).astype(first_dtype), np.array([2.75, -3]).astype(second_dtype)
        out, expected = np.zeros(2, out_dtype), np.zeros(2, out_dtype)
        try:
            np.add(a, b, out=expected, dtype=dtype, casting=casting)
        except TypeError:
            with pytest.raises(TypeError, match=r"add: cannot cast .* under the rule"):
                cw.add(a, b, out=out, dtype=dtype, casting=casting)
        else:
            assert cw.add(a, b, out=out, dtype=dtype, casting=casting) is out
        assert out.tolist() == expected.tolist()


def test_an_ellipsis_as_out_gives_an_array_for_scalars():
    result = cw.add(1.5, np.float32(2), out=...)
    assert (type(result), result.shape, result.dtype, result) == (np.ndarray, (), np.float32, 3.5)


def test_invalid_order_and_casting_raise():
    with pytest.raises(ValueError, match="add: order must be one of"):
        cw.add([1], 2, order="Z")
    with pytest.raises(TypeError, match="not a MaskedArray"):
        cw.add(np.ma.array([1]), 2, order="F")
    with pytest.raises(TypeError, match="astype: cannot cast x from float64 to int8"):
        cw.astype([1.5], np.int8, casting="safe")


@pytest.mark.parametrize("add", [np.add, cw.add])
def test_an_out_from_broadcast_arrays_warns_as_in_numpy(add):
    out, _ = np.broadcast_arrays(np.zeros(3), np.zeros((2, 3)))
    with pytest.warns(DeprecationWarning, match="broadcast_arrays"):
        add(np.ones((2, 3)), 1, out=out)
    assert out.tolist() == [[2] * 3] * 2


@pytest.mark.parametrize(("name", "alpha"), [("leaky_relu", 0.01), ("elu", 1.0)])
def test_alpha_has_a_default_and_broadcasts_per_channel(name, alpha, rng):
    op, x = getattr(cw, name), rng.standard_normal((5, 3, 7)).astype(np.float32)
    assert_same(op(x), op(x, alpha))
    alphas = np.float32([0.25, -2, 0])
    assert_same(op(x, alphas[:, None]), np.stack([op(x[:, c], alphas[c]) for c in range(3)], 1))
