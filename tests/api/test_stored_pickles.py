"""Pickles written by release 0.1.0 still load. The file was generated at commit 9173b90."""

import pickle
from pathlib import Path

import cwise as cw
import numpy as np
import pytest

UNPICKLED_OBJECTS = pickle.loads((Path(__file__).parents[1] / "stored/0.1.0.pickle").read_bytes())
INTEGERS = np.arange(-6, 6).reshape(3, 4)


@pytest.mark.parametrize(
    ("name", "dtype", "axis", "exponent", "dequantized"),
    [
        ("exponent", np.int8, None, -3, INTEGERS / 8),
        ("affine", np.uint8, None, None, INTEGERS / 4),
        ("exponents", np.int16, 0, [-1, 0, 2], INTEGERS * [[0.5], [1], [4]]),
        ("channels", np.uint16, 1, None, (INTEGERS + np.arange(4)) * [0.5, 1, 2, 4]),
        ("element", np.int8, None, -3, np.array(3 / 8)),
    ],
)
def test_tensor_keeps_its_format_and_values(name, dtype, axis, exponent, dequantized):
    tensor = UNPICKLED_OBJECTS["tensors"][name]
    assert (type(tensor), tensor.values.dtype, tensor.axis) == (cw.QTensor, dtype, axis)
    assert np.asarray(tensor.exponent).tolist() == exponent
    assert tensor.dequantize().tolist() == dequantized.tolist()


def test_op_unpickles_to_the_public_op_of_the_same_name():
    assert len(UNPICKLED_OBJECTS["ops"]) > 70
    assert all(op is getattr(cw, name) for name, op in UNPICKLED_OBJECTS["ops"].items())
