"""Validates quantization parameters, and derives the format of a quantized tensor from them.

A format is per-tensor, with scalar parameters, or per-channel, with one entry for each index of an
axis. Each function's `caller` is the name of the public function, for error messages.
"""

import operator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwise._cpu.single_op import apply_op
from cwise._ir.operation import OPERATIONS
from cwise._ops.float_mode import in_ieee_mode
from cwise._ops.lowering import get_integer_range
from cwise._ops.operand import get_dtype_name
from cwise._ops.table import NAN_CHECK, QUANTIZED_DTYPES

MIN_EXPONENT, MAX_EXPONENT = -149, 127  # of the powers of two that float32 can represent
SCALAR_TYPES = {int, float, type(None), *np.sctypeDict.values()}


class QuantizationFormat(NamedTuple):
    """Maps stored integers to the real values `(values - zero_point) * scale`."""

    dtype: np.dtype[Any]
    scale: Any  # like the next two fields, a scalar, or a read-only vector if `axis` is set
    zero_point: Any
    exponent: Any  # log2(scale) if the format was specified by an exponent, otherwise None
    axis: int | None
    operands: tuple[Any, Any]  # `scale` and `zero_point` in float32, shaped to broadcast

    @in_ieee_mode
    def is_equivalent(self, other: "QuantizationFormat") -> bool:
        return self is other or (
            (self.dtype, self.axis) == (other.dtype, other.axis)
            and all(map(np.array_equal, self.operands, other.operands))
        )


def validate_storage_dtype(caller: str, dtype: Any) -> np.dtype[Any]:
    """Return `dtype` in native byte order, or raise if a QTensor cannot store it."""
    storage_dtype: np.dtype[Any] = np.dtype(dtype)
    if storage_dtype.type.__name__ not in QUANTIZED_DTYPES:
        raise TypeError(
            f"{caller}: the storage dtype must be int8, uint8, int16 or uint16, got {storage_dtype}"
        )
    return storage_dtype if storage_dtype.isnative else storage_dtype.newbyteorder()


def normalize_axis(caller: str, axis: Any, ndim: int) -> int:
    axis = operator.index(axis)
    if not -ndim <= axis < ndim:
        raise ValueError(f"{caller}: axis {axis} is out of range for {ndim} dimensions")
    return int(axis % ndim)


def convert_parameter(
    caller: str, name: str, value: Any, channel_count: int | None
) -> NDArray[Any]:
    """Return `value` as a vector of `channel_count` entries, or as a 0-d array if that is None."""
    if type(value) is int and value.bit_length() > 63:
        raise ValueError(
            f"{caller}: {name} must fit in int64, got an integer of {value.bit_length()} bits"
        )
    array = np.asarray(value)
    if get_dtype_name(array.dtype) == "bfloat16":
        array = array.astype(np.float32)
    if array.dtype.kind not in ("fiu" if name == "scale" else "iu") and array.size:
        expected = "a real number" if name == "scale" else "an integer"
        raise TypeError(f"{caller}: {name} must be {expected}, got dtype {array.dtype}")
    if channel_count is None:
        if array.size != 1:
            raise ValueError(
                f"{caller}: {name} must be a scalar when axis is None, got shape {array.shape}"
            )
        return array.reshape(())
    if array.shape not in ((), (channel_count,)):
        raise ValueError(
            f"{caller}: {name} has shape {array.shape}, but the axis has length {channel_count}"
        )
    return np.broadcast_to(array, (channel_count,))


def check_elements(caller: str, is_valid: Any, values: NDArray[Any], template: str) -> None:
    """Raise ValueError, formatting `template` with the first of `values` that is not valid."""
    if not np.all(is_valid):
        first_invalid = values[np.logical_not(is_valid)].flat[0]
        raise ValueError(f"{caller}: {template.format(first_invalid)}")


def cast_array(array: Any, dtype: Any) -> Any:
    return apply_op(OPERATIONS["astype"], array, dtype=dtype)


def copy_read_only(array: NDArray[Any], dtype: Any, shape: tuple[int, ...] | None = None) -> Any:
    copy = cast_array(array if shape is None else array.reshape(shape), dtype)
    if copy.ndim:
        copy.flags.writeable = False
    return copy


def build_format(
    caller: str,
    dtype: np.dtype[Any],
    exponent: Any,
    scale: Any,
    zero_point: Any,
    axis: int | None = None,
    shape: tuple[int, ...] = (),
) -> QuantizationFormat:
    """Validate the parameters and return their format. `dtype` and `axis` are already valid."""
    if (exponent is None) == (scale is None) or (exponent is not None and zero_point is not None):
        raise TypeError(f"{caller}: expected either exponent, or scale with an optional zero_point")
    channel_count = None if axis is None else shape[axis]
    if exponent is not None:
        exponent = convert_parameter(caller, "exponent", exponent, channel_count)
        is_valid = (exponent >= MIN_EXPONENT) & (exponent <= MAX_EXPONENT)
        template = f"exponent {{}} is outside float32's range, {MIN_EXPONENT} to {MAX_EXPONENT}"
        check_elements(caller, is_valid, exponent, template)
        exponent = copy_read_only(exponent, np.int32)
        scale = np.ldexp(1.0, exponent)
    unrounded_scale = convert_parameter(caller, "scale", scale, channel_count)
    is_valid = (unrounded_scale > 0) & np.isfinite(unrounded_scale)
    check_elements(caller, is_valid, unrounded_scale, "scale must be positive and finite, got {}")
    scale = copy_read_only(unrounded_scale, np.float32)
    check_elements(caller, scale > 0, unrounded_scale, "scale {} underflows to 0 in float32")

    min_value, max_value = get_integer_range(dtype.name)
    zero_point = 0 if zero_point is None else zero_point
    zero_point = convert_parameter(caller, "zero_point", zero_point, channel_count)
    is_valid = (zero_point >= min_value) & (zero_point <= max_value)
    check_elements(caller, is_valid, zero_point, f"zero_point {{}} is outside {dtype}'s range")
    float_zero_point = zero_point.astype(np.float32)
    max_offset = np.maximum(max_value - float_zero_point, float_zero_point - min_value)
    is_valid = np.isfinite(apply_op(OPERATIONS["multiply"], max_offset, scale))
    template = f"at scale {{}}, the dequantized extremes of {dtype} overflow float32"
    check_elements(caller, is_valid, unrounded_scale, template)

    if axis is None:
        exponent = None if exponent is None else int(exponent)
        operands = scale, np.float32(zero_point)
        return QuantizationFormat(dtype, float(scale), int(zero_point), exponent, None, operands)
    broadcast_shape = (shape[axis],) + (1,) * (len(shape) - 1 - axis)
    operands = (
        copy_read_only(scale, np.float32, broadcast_shape),
        copy_read_only(zero_point, np.float32, broadcast_shape),
    )
    zero_point = copy_read_only(zero_point, dtype)
    return QuantizationFormat(dtype, scale, zero_point, exponent, axis, operands)


@lru_cache(maxsize=256, typed=True)
def get_per_tensor_format(
    caller: str, dtype: Any, exponent: Any, scale: Any, zero_point: Any
) -> QuantizationFormat:
    return build_format(caller, validate_storage_dtype(caller, dtype), exponent, scale, zero_point)


@in_ieee_mode
def resolve_format(
    caller: str,
    dtype: Any,
    shape: tuple[int, ...],
    exponent: Any,
    scale: Any,
    zero_point: Any,
    axis: Any,
) -> QuantizationFormat:
    """Return the format of a tensor of `dtype` and `shape`, or raise for an invalid argument."""
    if axis is None and {type(exponent), type(scale), type(zero_point)} <= SCALAR_TYPES:
        return get_per_tensor_format(caller, dtype, exponent, scale, zero_point)
    axis = None if axis is None else normalize_axis(caller, axis, len(shape))
    dtype = validate_storage_dtype(caller, dtype)
    return build_format(caller, dtype, exponent, scale, zero_point, axis, shape)


@in_ieee_mode
def find_smallest_exponent(x: NDArray[Any], dtype: np.dtype[Any], axis: int | None) -> Any:
    """Return the smallest exponent at which `x` does not saturate: per channel if `axis` is set."""
    reduced_axes = tuple(i for i in range(x.ndim) if i != axis)
    x_min, x_max = (
        cast_array(cast_array(reduction(x, reduced_axes, initial=0), np.float32), np.float64)
        for reduction in (np.min, np.max)
    )
    if np.isnan(x_min).any():
        nan_index = int(np.argmax(apply_op(OPERATIONS["isnan"], x)))
        raise NAN_CHECK.create_error("quantize", nan_index, x.shape, x.shape)
    min_value, max_value = get_integer_range(dtype.name)
    # Ties round to even. max_value is odd, so max_value + 0.5 saturates; min_value - 0.5 does not.
    positive_exponent = np.frexp(x_max / (max_value + 0.5))[1]
    mantissa, negative_exponent = np.frexp(x_min / (min_value - 0.5))
    negative_exponent = np.where(x_min < 0, negative_exponent - (mantissa == 0.5), MIN_EXPONENT)
    exponent = np.maximum(np.where(x_max > 0, positive_exponent, MIN_EXPONENT), MIN_EXPONENT)
    if min_value < 0:
        exponent = np.maximum(exponent, negative_exponent)
    else:
        # An exponent large enough to round the negative values to 0 would lose the positive ones.
        template = (
            f"no exponent can represent {{:g}} in {dtype}; "
            "use a signed dtype, or pass exponent or scale"
        )
        check_elements("quantize", negative_exponent <= exponent, np.asarray(x_min), template)
    max_magnitude = np.ldexp(float(max(max_value, -min_value)), exponent)
    if not np.isfinite(x_max - x_min).all() or (max_magnitude > np.finfo(np.float32).max).any():
        raise ValueError(
            f"quantize: no exponent can represent the range {np.min(x_min):g} to {np.max(x_max):g} "
            f"of x in {dtype} without overflowing float32"
        )
    return np.where(x_min == x_max, 0, exponent)[()]
