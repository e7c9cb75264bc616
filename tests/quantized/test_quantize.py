"""`cw.quantize` and `QTensor.dequantize` with explicit quantization parameters."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, sample_normal
from tests.support.quantization import (
    FORMATS,
    create_zero_tensor,
    dequantize_reference,
    each_quantized_dtype,
    enumerate_integers,
    quantize_reference,
)


@each_quantized_dtype
@pytest.mark.parametrize("keywords", FORMATS)
def test_every_value_and_every_tie(dtype, keywords):
    q = cw.QTensor(enumerate_integers(dtype), **keywords)
    real = q.dequantize()
    assert_same_value(real, dequantize_reference(q))
    assert_same_value(cw.quantize(real, dtype, **keywords).values, q.values)
    ties = (real.astype(np.float64) + q.scale / 2).astype(np.float32)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    x = np.append(x, np.float32([np.inf, -np.inf, 3e38, -3e38, -0.0]))
    assert_same_value(cw.quantize(x, dtype, **keywords).values, quantize_reference(x, q))


def test_quantize_matches_known_values():
    assert cw.quantize([0.5, 1.5, 2.5, -2.5], np.int8, scale=1).values.tolist() == [0, 2, 2, -2]
    assert cw.quantize([np.inf, -np.inf], np.uint8, scale=1, zero_point=133).values.tolist() == [
        255,
        0,
    ]
    # The zero point is added after rounding, so an odd one does not move ties.
    assert cw.quantize([0.5, 1.5], np.uint8, scale=1, zero_point=1).values.tolist() == [1, 3]


@each_quantized_dtype
@pytest.mark.parametrize("shape", [(3, 5, 7), (4, 600, 3), (2, 3, 4000)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_per_axis_quantization_matches_the_reference(dtype, shape, axis):
    x = (
        np.asfortranarray(sample_normal(*shape, dtype=np.float64))
        if axis
        else sample_normal(*shape)[::-1]
    )
    scale, zero_point = np.linspace(0.01, 0.1, shape[axis]), np.arange(shape[axis]) % 100
    q = cw.quantize(x, dtype, scale=scale, zero_point=zero_point, axis=axis)
    assert (q.axis, q.exponent) == (axis % 3, None)
    assert_same_value(q.values, quantize_reference(x, q))
    assert_same_value(q.dequantize(), dequantize_reference(q))
    assert_same_value(
        cw.relu6(q).values, quantize_reference(np.clip(dequantize_reference(q), 0, 6), q)
    )
    assert_same_value(cw.tanh(q), cw.tanh(dequantize_reference(q)))


@pytest.mark.parametrize("keywords", [{}, {"scale": 1}])
def test_nan_raises(keywords):
    with pytest.raises(ValueError, match=r"quantize: NaN.*\(1, 0\)"):
        cw.quantize([[1], [np.nan]], np.int8, **keywords)


@pytest.mark.parametrize(
    ("keywords", "error", "cause"),
    [
        ({"scale": 0}, ValueError, "positive"),
        ({"scale": -1.0}, ValueError, "positive"),
        ({"scale": np.nan}, ValueError, "finite"),
        ({"scale": np.inf}, ValueError, "finite"),
        ({"scale": 1e-50}, ValueError, "float32"),
        ({"scale": 1e37}, ValueError, "extremes"),
        ({"scale": 2e36, "zero_point": 127}, ValueError, "extremes"),
        ({"exponent": 121}, ValueError, "extremes"),
        ({"exponent": -150}, ValueError, "float32"),
        ({"exponent": 10**30}, ValueError, "exponent"),
        ({"exponent": 0.5}, TypeError, "integer"),
        ({"scale": "1"}, TypeError, "real number"),
        ({"scale": 1, "zero_point": 128}, ValueError, "outside int8"),
        ({"scale": 1, "zero_point": 0.5}, TypeError, "integer"),
        ({"scale": [1, 2, 3]}, ValueError, "when axis is None"),
        ({"scale": [1, 2, 3], "axis": 0}, ValueError, "length 2"),
        ({"scale": 1, "zero_point": [1, 2], "axis": 1}, ValueError, "length 3"),
        ({"scale": [1, 0], "axis": 0}, ValueError, "positive"),
        ({"scale": 1, "axis": 2}, ValueError, "axis 2"),
        ({"scale": 1, "exponent": 0}, TypeError, "either"),
        ({"zero_point": 1}, TypeError, "either"),
    ],
)
def test_invalid_quantization_parameters_raise(keywords, error, cause):
    with pytest.raises(error, match=f"QTensor: .*{cause}"):
        create_zero_tensor((2, 3), np.int8, **keywords)
    with pytest.raises(error, match=f"quantize: .*{cause}"):
        cw.quantize(np.zeros((2, 3)), np.int8, **keywords)


def test_invalid_value_arrays_raise():
    for values in (np.zeros(2, np.int32), np.zeros(2), [1, 2]):
        with pytest.raises(TypeError, match="int8, uint8, int16 or uint16"):
            cw.QTensor(values, exponent=0)
    with pytest.raises(TypeError, match="mask"):
        cw.quantize(np.ma.masked_less([1.0, 2.0], 2), np.int8)


@each_quantized_dtype
@pytest.mark.parametrize("axis", [None, 1])
def test_quantization_matches_onnx_runtime(dtype, axis):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    scale = np.float32([0.0123, 0.5, 3.3]) if axis else np.array(0.0123, np.float32)
    zero_point = np.array([0, 5, 127], dtype) if axis else np.array(101, dtype)

    def run_operator(operator, x, result_dtype):
        def make_value_info(name, dtype):
            element_type = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return onnx.helper.make_tensor_value_info(name, element_type, x.shape)

        node = onnx.helper.make_node(operator, ["x", "s", "z"], ["y"], axis=1)
        constants = [
            onnx.numpy_helper.from_array(scale, "s"),
            onnx.numpy_helper.from_array(zero_point, "z"),
        ]
        inputs, outputs = [make_value_info("x", x.dtype)], [make_value_info("y", result_dtype)]
        graph = onnx.helper.make_graph([node], "test", inputs, outputs, constants)
        opsets = [onnx.helper.make_opsetid("", 21)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=10)
        return runtime.InferenceSession(model.SerializeToString()).run(None, {"x": x})[0]

    values = np.repeat(enumerate_integers(dtype)[:, None], 3, axis=1)
    q = cw.QTensor(values, scale=scale, zero_point=zero_point, axis=axis)
    assert_same_value(q.dequantize(), run_operator("DequantizeLinear", values, np.float32))
    x = np.concatenate([q.dequantize() + scale / 2, q.dequantize() * np.float32(1.37)])
    quantized = cw.quantize(x, dtype, scale=scale, zero_point=zero_point, axis=axis)
    assert_same_value(quantized.values, run_operator("QuantizeLinear", x, dtype))
