"""An invalid call raises an error that names the op and the cause, and leaves `out` unchanged."""

import cwise as cw
import numpy as np
import pytest

from tests.support.errors import assert_raises, make_valid_operands
from tests.support.samples import each_op, get_op


@each_op
@pytest.mark.parametrize("dtype", ["complex64", "object", "U3", "S3", "M8[s]", "m8[s]", "i2,i2"])
def test_unsupported_dtypes_raise(definition, dtype):
    op, unsupported, operands = (
        get_op(definition),
        np.zeros(3, dtype),
        make_valid_operands(definition, 3),
    )
    for i in range(len(operands)):
        with assert_raises(TypeError, definition.name, str(unsupported.dtype)):
            op(*operands[:i], unsupported, *operands[i + 1 :])
    with assert_raises(TypeError, definition.name, str(unsupported.dtype)):
        op(*operands, out=unsupported)
    with assert_raises(TypeError, definition.name):
        op(*operands, dtype=unsupported.dtype)


@each_op
def test_invalid_keyword_arguments_raise(definition):
    op, operands = get_op(definition), make_valid_operands(definition, (2, 3))
    out = np.ones_like(op(*operands))
    read_only = out.view()
    read_only.flags.writeable = False
    for error, keywords, substrings in [
        (ValueError, {"out": out[0]}, ["(3,)", "(2, 3)"]),
        (ValueError, {"out": out[:1]}, ["(1, 3)", "(2, 3)"]),
        (ValueError, {"out": out.T}, ["(3, 2)"]),
        (ValueError, {"out": read_only}, ["read-only"]),
        (ValueError, {"out": out, "where": np.ones(4, bool)}, ["(4,)", "(2, 3)"]),
        (TypeError, {"out": out.tolist()}, ["list"]),
        (ValueError, {"out": (out, out)}, ["out"]),
        (TypeError, {"where": np.ones(3, bool)}, ["out"]),
        (TypeError, {"where": False}, ["out"]),
        (TypeError, {"out": out, "where": np.ones(3)}, ["bool", "float64"]),
        (TypeError, {"out": out, "dtype": "nonsense"}, ["nonsense"]),
        (TypeError, {"out": out, "precision": 2}, ["precision"]),
        (TypeError, {"out": out, definition.operands[0]: 1}, [definition.operands[0]]),
    ]:
        with assert_raises(error, definition.name, *substrings):
            op(*operands, **keywords)
    assert (out == 1).all()


@each_op
def test_invalid_operands_raise(definition):
    op, operands = get_op(definition), make_valid_operands(definition, 3)
    for error, arguments in [
        (TypeError, []),
        (TypeError, [*operands, None, None, None]),
        (TypeError, [None, *operands[1:]]),
        (TypeError, [1j, *operands[1:]]),
        (TypeError, ["1", *operands[1:]]),
        (ValueError, [[[1], [1, 2]], *operands[1:]]),
    ]:
        with assert_raises(error, definition.name):
            op(*arguments)
    if len(operands) > 1:
        with assert_raises(ValueError, definition.name, "(2, 4)", "(3,)"):
            op(np.ones((2, 4), int), *operands[1:])


def test_result_dtype_cannot_be_cast_to_out():
    out = np.ones(3, np.int32)
    with assert_raises(TypeError, "add", "float64", "int32"):
        cw.add(out, 0.5, out=out)
    assert (out == 1).all()


@pytest.mark.parametrize(
    ("name", "operands"),
    [("add", [300]), ("add", [-1]), ("where", [1, 256]), ("clip", [256, 300]), ("clip", [-5, -1])],
)
def test_python_int_out_of_range(name, operands):
    x = np.ones(3, np.uint8)
    operands = [True, x, operands[-1]] if name == "where" else [x, *operands]
    with assert_raises(OverflowError, name, "uint8"):
        getattr(cw, name)(*operands, out=x)
    assert (x == 1).all()


def test_result_too_large_to_allocate():
    tall = np.broadcast_to(1.0, (2**31, 1))
    for other in (tall.T, tall.T[:, : 2**26]):
        with pytest.raises((ValueError, MemoryError)):
            cw.add(tall, other)
