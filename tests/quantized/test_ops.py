"""An op on QTensors equals dequantizing, applying the op, and quantizing into `out`."""

import tracemalloc

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS, PromotionRule

from tests.support.fusion import assert_same_value
from tests.support.quantization import (
    FORMATS,
    create_zero_tensor,
    dequantize_reference,
    each_quantized_dtype,
    enumerate_integers,
    quantize_reference,
)
from tests.support.samples import each_float_op


@each_quantized_dtype
@each_float_op
def test_every_op_is_dequantize_op_quantize(dtype, definition):
    op, values = getattr(cw, definition.name), np.resize(enumerate_integers(dtype), 1 << 16)
    scale = 0.07 if values.itemsize == 1 else 0.0003
    permutations = [values, values.reshape(256, 256).T.ravel(), values[::-1]]  # all 8-bit pairs
    tensors = [
        cw.QTensor(permutation, scale=scale, zero_point=3)
        for permutation in permutations[: len(definition.operands)]
    ]
    keywords = {"dtype": np.float16} if definition.promotion_rule is PromotionRule.CAST else {}
    expected = op(*map(dequantize_reference, tensors), **keywords)
    if definition.name not in ("relu", "relu6"):
        assert_same_value(op(*tensors, **keywords), expected)
    for out in (
        create_zero_tensor(1 << 16, np.int8, exponent=-5),
        create_zero_tensor(1 << 16, "u2", scale=0.001, zero_point=9),
    ):
        if np.isnan(expected).any():
            with pytest.raises(ValueError, match=f"{definition.name}: NaN"):
                op(*tensors, out=out, **keywords)
            assert not out.values.any()
        else:
            assert op(*tensors, out=out, **keywords) is out
            assert_same_value(out.values, quantize_reference(expected, out))


def test_ops_without_may_give_nan_return_no_nan_for_finite_operands():
    magnitudes = np.float32([0, 1e-45, 1e-20, 0.5, 1, 3, 20, 90, 200, 1e10, 1e20, 3.4e38])
    finite = np.concatenate([magnitudes, -magnitudes])
    for definition in OP_DEFINITIONS:
        if (
            definition.accepts_floats
            and not definition.may_return_nan
            and definition.promotion_rule not in (PromotionRule.CAST, PromotionRule.INT64)
        ):
            operands = np.meshgrid(*[finite] * len(definition.operands))
            assert not np.isnan(getattr(cw, definition.name)(*operands)).any(), definition.name


def test_invalid_integers_that_the_tensor_does_not_contain_do_not_raise():
    q = cw.QTensor(np.resize(np.arange(1, 128, dtype=np.int8), 50_000), exponent=-3)
    out = create_zero_tensor(50_000, np.int8, exponent=-5)
    assert_same_value(
        cw.log(q, out=out).values, quantize_reference(cw.log(dequantize_reference(q)), out)
    )


@each_quantized_dtype
@pytest.mark.parametrize("keywords", FORMATS)
def test_rectifiers_keep_the_format(dtype, keywords):
    q = cw.QTensor(enumerate_integers(dtype), **keywords)
    bound = 20.5 * q.scale
    calls = [cw.relu, cw.relu6, lambda x: cw.clip(x, -bound, bound), lambda x: cw.clip(x, max=1)]
    for call in [*calls, lambda x: cw.clip(x, bound, -bound), lambda x: cw.clip(x, -np.inf)]:
        result = call(q)
        assert (result.scale, result.zero_point, result.exponent) == (
            q.scale,
            q.zero_point,
            q.exponent,
        )
        assert_same_value(result.values, quantize_reference(call(dequantize_reference(q)), q))


def test_other_calls_return_ndarrays():
    q = cw.QTensor(np.int8([-100, 100]), exponent=0)
    assert_same_value(cw.add(q, q), np.float32([-200, 200]))
    assert_same_value(cw.clip(q, np.float32([0, 300])), np.float32([0, 300]))
    assert_same_value(cw.relu(q, out=np.empty(2)), np.float64([0, 100]))
    assert_same_value(2 * q - q, np.float32([-100, 100]))
    assert_same_value(np.sin(q), np.sin(np.float32([-100, 100])))
    assert (np.sum(q), np.mean(q), np.max(q)) == (0, 0, 100)
    with pytest.raises(ValueError, match="clip: NaN"):
        cw.clip(q, np.nan)


def test_writing_into_a_tensor():
    values = np.int8([-100, 10, 100])
    q = cw.QTensor(values, exponent=0)
    q += q
    assert values.tolist() == [-128, 20, 127]
    cw.multiply(np.ones(3), 2.5, out=q, where=[True, False, False])
    q[1] = 7.4
    q[[2]] = -1e9
    assert values.tolist() == [2, 7, -128]
    with pytest.raises(ValueError, match="NaN"):
        cw.add(q, [0, 0, np.nan], out=q)
    assert values.tolist() == [2, 7, -128]
    cw.relu(q, out=cw.QTensor(values[::-1], exponent=-1))
    assert values.tolist() == [0, 14, 4]


@pytest.mark.parametrize("op", [cw.relu, cw.sigmoid, cw.log1p, lambda q, out: cw.add(q, q, out)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_in_place_needs_no_temporary(op, dtype):
    q = create_zero_tensor(1 << 22, dtype, scale=0.1, zero_point=1)
    tracemalloc.start()
    try:
        assert op(q, out=q) is q
        assert tracemalloc.get_traced_memory()[1] < q.values.nbytes // 8
    finally:
        tracemalloc.stop()


def test_reductions_use_the_dequantized_values(rng):
    q = cw.quantize(rng.standard_normal((40, 50)).astype(np.float32), np.int8)
    np.testing.assert_array_equal(cw.std(q, axis=1), cw.std(q.dequantize(), axis=1))
    np.testing.assert_array_equal(cw.softmax(q), cw.softmax(q.dequantize()))
