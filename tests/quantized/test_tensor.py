"""QTensor as an object: indexing, conversion, copying and repr."""

import copy
import pickle

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value


@pytest.mark.parametrize(
    "key",
    [
        1,
        (..., 2),
        (slice(None), 1),
        np.s_[:, ::-2],
        np.s_[None, 1:, 1:2],
        (0, 1, 2),
        np.s_[:, :0],
        np.s_[:0],
        np.s_[:, [2, 0]],
        np.s_[[0, 1], [1, 2]],
        np.arange(24).reshape(2, 3, 4) % 5 == 0,
    ],
)
@pytest.mark.parametrize("axis", [None, 1])
def test_indexing_preserves_the_dequantized_values(key, axis):
    keywords = {"scale": [0.5, 2, 3], "zero_point": [1, 2, 3]} if axis else {"exponent": -2}
    q = cw.QTensor(np.arange(24, dtype=np.int16).reshape(2, 3, 4), axis=axis, **keywords)
    assert isinstance(q[key], cw.QTensor)
    assert_same_value(np.asarray(q[key]), np.asarray(np.asarray(q)[key]))


def test_attributes_conversion_copying_and_repr():
    values = np.array([[1, 2], [3, 4]], ">i2")
    scale = np.array([0.5, 0.25])
    q = cw.QTensor(values, scale=scale, zero_point=1, axis=1)
    scale[:] = 9
    assert q.values is values
    assert np.shares_memory(q[0].values, values)
    assert np.asarray(q).tolist() == [[0, 0.25], [1, 0.75]]
    assert (len(q), q.shape, float(q[1, 1])) == (2, (2, 2), 0.75)
    for clone in (pickle.loads(pickle.dumps(q)), copy.deepcopy(q)):
        assert_same_value(clone.dequantize(), q.dequantize())
    assert (
        repr(cw.QTensor(np.int8([1]), exponent=-2))
        == "QTensor(array([1], dtype=int8), exponent=-2)"
    )
    with pytest.raises(ValueError, match="copy"):
        np.asarray(q, copy=False)
