"""Quantization formats, and NumPy references for quantize and dequantize."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import QUANTIZED_DTYPES

each_quantized_dtype = pytest.mark.parametrize("dtype", QUANTIZED_DTYPES)
FORMATS = [
    {"exponent": -4},
    {"exponent": -149},
    {"exponent": 100},
    {"scale": 0.0123, "zero_point": 101},
    {"scale": 3e-42, "zero_point": 7},
    {"scale": 1.7e33, "zero_point": 127},
]


def enumerate_integers(dtype):
    limits = np.iinfo(dtype)
    return np.arange(limits.min, limits.max + 1).astype(dtype)


def get_scale_and_zero_point(q):
    """Return the parameters of the QTensor `q` as float32 arrays that broadcast against it."""
    shape = [-1 if axis == q.axis else 1 for axis in range(q.ndim)]
    return (np.reshape(np.float32(value), shape) for value in (q.scale, q.zero_point))


def dequantize_reference(q):
    scale, zero_point = get_scale_and_zero_point(q)
    return (q.values.astype(np.float32) - zero_point) * scale


def quantize_reference(real, like):
    """Return the integers that represent `real` in the format of the QTensor `like`."""
    scale, zero_point = get_scale_and_zero_point(like)
    limits = np.iinfo(like.values.dtype)
    with np.errstate(all="ignore"):
        rounded = np.rint(np.asarray(real).astype(np.float32) / scale) + zero_point
    return np.clip(rounded, limits.min, limits.max).astype(like.values.dtype)


def create_zero_tensor(shape, dtype, **keywords):
    """Return a QTensor whose stored integers are all zero."""
    return cw.QTensor(np.zeros(shape, dtype), **keywords)
