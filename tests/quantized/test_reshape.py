"""`QTensor.T` and `QTensor.reshape` keep each element's real value."""

import cwise as cw
import numpy as np
import pytest

from tests.support.samples import assert_same

VALUES = np.arange(24, dtype=np.int8).reshape(2, 3, 4)
TENSORS = [
    cw.QTensor(VALUES, exponent=-2),
    cw.QTensor(VALUES, exponent=[0, 1, 2], axis=1),
    cw.QTensor(VALUES, scale=[0.5, 3], zero_point=[1, -1], axis=0),
]
VIEWS = [
    lambda x: x.T,
    lambda x: x.reshape(-1),
    lambda x: x.reshape(6, 2, 2),
    lambda x: x.reshape((2, 3, 2, 2)),
    lambda x: x.T.reshape(4, 6, order="A"),
]


@pytest.mark.parametrize("tensor", TENSORS)
@pytest.mark.parametrize("view", VIEWS)
def test_view_keeps_the_real_values(tensor, view, each_threshold):
    result = view(tensor)
    assert np.shares_memory(result.values, VALUES)
    assert (result.exponent is None) == (tensor.exponent is None)
    assert_same(result.dequantize(), view(tensor.dequantize()))
    assert_same(cw.fuse(lambda x: view(x) * 2)(tensor), view(tensor.dequantize()) * 2)


def test_reshape_rejects_channels_that_span_two_axes():
    with pytest.raises(ValueError, match=r"more than one axis of shape \(4, 6\)"):
        TENSORS[1].reshape(4, 6)
