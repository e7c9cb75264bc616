"""Without a scale, `cw.quantize` selects an exponent at which no value saturates, or raises."""

import cwise as cw
import numpy as np
import pytest

from tests.support.quantization import each_quantized_dtype

each_unsigned_dtype = pytest.mark.parametrize("dtype", [np.uint8, np.uint16])


@each_unsigned_dtype
@pytest.mark.parametrize("size", [0, 3, 10_000])
def test_negative_value_raises_for_an_unsigned_dtype(dtype, size, rng):
    with pytest.raises(ValueError, match=f"no exponent can represent -1 in {dtype.__name__};"):
        cw.quantize(np.append(rng.random(size), -1.0), dtype)


@each_unsigned_dtype
def test_each_channel_is_checked_with_its_own_scale(dtype):
    with pytest.raises(ValueError, match="represent -2 in"):
        cw.quantize([[1e9, -3], [1, -2]], dtype, axis=0)


@each_unsigned_dtype
def test_negative_value_that_rounds_to_zero_is_accepted(dtype):
    positive_only = cw.quantize(np.float32([0.75]), dtype)
    negative_half_scale = np.float32(-positive_only.scale / 2)
    q = cw.quantize(np.float32([0.75, negative_half_scale]), dtype)
    assert (q.exponent, q.values.tolist()) == (positive_only.exponent, [positive_only.values[0], 0])
    with pytest.raises(ValueError, match="no exponent"):
        cw.quantize(np.float32([0.75, np.nextafter(negative_half_scale, -1)]), dtype)


@each_quantized_dtype
def test_exponent_is_the_smallest_without_saturation(dtype):
    limits = np.iinfo(dtype)
    edge_values = np.float32([limits.max + 0.5, limits.min - 0.5, 1, -1, 1e-45, 3e20, 1e-41])
    edge_values = edge_values if limits.min else edge_values[edge_values > 0]
    for value in np.concatenate(
        [edge_values, np.nextafter(edge_values, 0), np.nextafter(edge_values, edge_values * 2)]
    ):
        exponent = cw.quantize(np.array([0, value]), dtype).exponent

        def is_representable(exponent, value=value):
            return limits.min <= np.rint(np.float64(value) / 2.0**exponent) <= limits.max

        assert is_representable(exponent)
        assert exponent == -149 or not value or not is_representable(exponent - 1)


def test_automatic_exponent_edge_cases():
    assert cw.quantize(np.zeros(3), np.int8).exponent == 0
    assert cw.quantize(np.zeros((0, 2)), np.int8).exponent == 0
    assert cw.quantize(3, np.int8).dequantize() == 3
    per_row = cw.quantize([[1, 0.5], [0, 0], [100, -256]], np.int8, axis=0)
    assert per_row.exponent.tolist() == [-6, 0, 1]
    for x in ([np.inf], [1e300], [3.4e38]):
        with pytest.raises(ValueError, match="no exponent"):
            cw.quantize(x, np.int8)
