"""QTensor operands and outputs in fused functions."""

import cwise as cw
import numpy as np

from tests.support.fusion import assert_same_value, get_pass_sizes, sample_normal
from tests.support.quantization import create_zero_tensor, dequantize_reference, quantize_reference


def test_quantized_operands_and_outputs():
    a = cw.quantize(sample_normal(20_000), np.int8)
    b = cw.quantize(sample_normal(20_000), np.uint16, scale=0.001, zero_point=30_000)
    x, out = sample_normal(20_000), create_zero_tensor(20_000, np.int8, exponent=-4)

    def compute_eagerly(a, x):
        return np.tanh(cw.relu(a)) * x + b - a * 2

    fused = cw.fuse(compute_eagerly)
    expected = (
        cw.tanh(cw.relu(dequantize_reference(a))) * x
        + dequantize_reference(b)
        - dequantize_reference(a) * 2
    )
    assert_same_value(fused(a, x), expected)
    assert fused(a, x, out=out) is out
    assert_same_value(out.values, quantize_reference(expected, out))

    rectified, quantized = cw.fuse(
        lambda a, x: (cw.relu(a), cw.quantize(x + a, "i2", exponent=-9))
    )(a, x)
    assert_same_value(rectified.values, cw.relu(a).values)
    assert_same_value(quantized.values, quantize_reference(x + dequantize_reference(a), quantized))
    assert get_pass_sizes(cw.fuse(lambda a, b: cw.sigmoid(a) * b + 1), a, b, out=out) == [20_000]


def test_in_place_write_does_not_change_earlier_results():
    @cw.fuse
    def increment_in_place(q):
        pre_write_result = q * 1
        cw.add(q, 1, out=q)
        return pre_write_result, q[:1], q.values + 1

    pre_write_result, first, integers = increment_in_place(cw.QTensor(np.int8([2, 4]), exponent=-1))
    assert (pre_write_result.tolist(), first.values.tolist(), integers.tolist()) == (
        [1, 2],
        [4],
        [5, 7],
    )
    assert type(first.values) is np.ndarray
