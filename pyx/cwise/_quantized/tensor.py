"""`QTensor`, `quantize`, and the evaluation of element-wise ops on quantized tensors.

A channel is one index of the axis along which a tensor's quantization parameters vary.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from cwise._cpu.evaluate import evaluate
from cwise._cpu.single_op import apply_op
from cwise._interop.array_kinds import is_external_array
from cwise._interop.dispatch import call_on_external_arrays
from cwise._ir.buffer_ownership import create_host_leaf
from cwise._ir.node import Node, create_leaf, create_op_node, create_store_node
from cwise._ir.operation import OPERATIONS, OPERATIONS_BY_UFUNC, Operation
from cwise._ops.float_mode import in_ieee_mode
from cwise._ops.python_ints import convert_int_to_float
from cwise._ops.table import OpDefinition
from cwise._ops.validation import (
    convert_dtype,
    convert_input,
    convert_mask,
    convert_output,
    is_on_gpu,
)
from cwise._quantized.codec import DEQUANTIZE, QUANTIZE, QUANTIZE_UNCHECKED
from cwise._quantized.formats import (
    QuantizationFormat,
    find_smallest_exponent,
    normalize_axis,
    resolve_format,
    validate_storage_dtype,
)

SUPPORTED_UFUNC_KEYWORDS = {"out", "dtype", "where"}
ASTYPE, CLIP = OPERATIONS["astype"], OPERATIONS["clip"]


class QTensor(NDArrayOperatorsMixin):
    """A quantized array that represents `values * 2**exponent` or `(values - zero_point) * scale`.

    `values` is an int8, uint8, int16 or uint16 array, and is not copied. If `axis` is given,
    `exponent`, `scale` and `zero_point` may have one entry for each index of that axis.
    """

    __slots__ = ("_format", "_values")
    __module__ = "cwise"
    _values: Any
    _format: QuantizationFormat

    def __init__(
        self,
        values: Any,
        exponent: Any = None,
        *,
        scale: Any = None,
        zero_point: Any = None,
        axis: int | None = None,
    ) -> None:
        self._values = values = convert_to_ndarray("QTensor", "values", values)
        self._format = resolve_format(
            "QTensor", values.dtype, values.shape, exponent, scale, zero_point, axis
        )

    @property
    def values(self) -> NDArray[Any]:
        """The stored integers."""
        return self._values  # type: ignore[no-any-return]

    @property
    def scale(self) -> Any:
        """The quantization step size, rounded to float32."""
        return self._format.scale

    @property
    def zero_point(self) -> Any:
        """The stored integer that represents 0.0."""
        return self._format.zero_point

    @property
    def exponent(self) -> Any:
        """`log2(scale)` if the tensor was created with an exponent, otherwise None."""
        return self._format.exponent

    @property
    def axis(self) -> int | None:
        """The axis of per-channel quantization, or None for per-tensor quantization."""
        return self._format.axis

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def T(self) -> "QTensor":
        """A view with the axes reversed."""
        axis = None if self.axis is None else self.ndim - 1 - self.axis
        return QTensor(self._values.T, axis=axis, **self._get_parameters())

    def reshape(self, *shape: Any, order: Any = "C") -> "QTensor":
        """Return the tensor with a new shape. It is a view if `values.reshape` returns one."""
        values = self._values.reshape(*shape, order=order)
        if self.axis is None:
            return wrap_values(values, self._format)
        if order in ("A", "a"):  # it refers to the layout of `values`
            order = "F" if np.isfortran(self._values) else "C"
        try:
            axis, channels = find_channel_axis(
                self._get_channel_indices().reshape(values.shape, order=order)
            )
        except IndexError:
            raise ValueError(
                f"reshape: the channels on axis {self.axis} of shape {self.shape} would vary along "
                f"more than one axis of shape {values.shape}"
            ) from None
        return QTensor(values, axis=axis, **self._get_parameters(channels))

    def dequantize(self) -> Any:
        """Return the represented values in float32."""
        return apply_op(DEQUANTIZE, self._values, *self._format.operands)

    @in_ieee_mode
    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError(
                "copy=False is not supported: dequantization allocates a float32 array"
            )
        result = self.dequantize()
        if dtype is not None and np.dtype(dtype).kind in "iu":  # saturate, unlike NumPy's cast
            result = apply_op(ASTYPE, result, dtype=np.dtype(dtype).newbyteorder("="))
        return np.asarray(result, dtype)

    @in_ieee_mode
    def __float__(self) -> float:
        return float(self.dequantize())

    def __int__(self) -> int:
        return int(self.dequantize())

    @in_ieee_mode
    def __bool__(self) -> bool:
        return bool(self.dequantize())

    def __len__(self) -> int:
        return len(self._values)

    def _get_parameters(self, channels: Any = ...) -> dict[str, Any]:
        """Return the constructor's quantization parameters, restricted to `channels`."""
        names = ["scale", "zero_point"] if self.exponent is None else ["exponent"]
        if self.axis is None:
            return {name: getattr(self, name) for name in names}
        return {name: getattr(self, name)[channels] for name in names}

    def _get_channel_indices(self) -> NDArray[Any]:
        """Return each element's channel index, as a broadcast view."""
        scales = self._format.operands[0]
        indices = np.arange(scales.size, dtype=np.min_scalar_type(scales.size))
        return np.broadcast_to(indices.reshape(scales.shape), self.shape)

    def __repr__(self) -> str:
        keywords = self._get_parameters() | ({} if self.axis is None else {"axis": self.axis})
        parameters = ", ".join(f"{name}={value!r}" for name, value in keywords.items())
        values = repr(self._values).replace("\n", "\n" + " " * len("QTensor("))
        return f"QTensor({values}, {parameters})"

    def __reduce__(self) -> tuple[Any, ...]:
        return restore, (self._values, self._get_parameters() | {"axis": self.axis})

    def __getitem__(self, key: Any) -> "QTensor":
        # A trailing ellipsis makes NumPy return a 0-d view instead of a scalar.
        subscripts = key if isinstance(key, tuple) else (key,)
        key = key if any(subscript is ... for subscript in subscripts) else (*subscripts, ...)
        values = self._values[key]
        if self.axis is None:
            return wrap_values(values, self._format)
        # Apply `key` to each element's channel index, to find the channels of the result.
        axis, channels = find_channel_axis(self._get_channel_indices()[key])
        return QTensor(values, axis=axis, **self._get_parameters(channels))

    def __setitem__(self, key: Any, value: Any) -> None:
        target = self[key]
        call_on_qtensors(CLIP, (value, None, None), target, None, True)  # no bounds: only quantizes
        if not np.may_share_memory(target._values, self._values):  # advanced indexing made a copy
            self._values[key] = target._values

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        operation = OPERATIONS_BY_UFUNC.get(ufunc)
        outs = keywords.get("out", (None,))
        if (
            operation is not None
            and operation.name in OPERATIONS
            and method == "__call__"
            and keywords.keys() <= SUPPORTED_UFUNC_KEYWORDS
            and all(x is not None for x in inputs)
        ):
            dtype, where = keywords.get("dtype"), keywords.get("where", True)
            return call_on_qtensors(operation, inputs, outs[0], dtype, where)
        if method == "at" or any(isinstance(out, QTensor) for out in outs):
            return NotImplemented
        return getattr(ufunc, method)(*map(dequantize_operand, inputs), **keywords)


def wrap_values(values: Any, format: QuantizationFormat) -> QTensor:
    """Return a QTensor of `values` in `format`, without validating either."""
    tensor = QTensor.__new__(QTensor)
    tensor._values = np.asarray(values) if type(values) is format.dtype.type else values
    tensor._format = format
    return tensor


def restore(values: Any, keywords: dict[str, Any]) -> QTensor:
    """Unpickle a QTensor. Stored pickles refer to this function by its module and name."""
    return QTensor(values, **keywords)


def convert_to_ndarray(caller: str, parameter: str, value: Any) -> Any:
    """Return the argument `parameter` of the public function `caller` as an exact ndarray."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "mask") and isinstance(value, np.ndarray):
        raise TypeError(f"{caller}: {parameter} must not be a masked array; a QTensor has no mask")
    if isinstance(value, QTensor):
        raise TypeError(f"{caller}: {parameter} must be integers, not a QTensor; use its .values")
    if value is None:
        raise TypeError(f"{caller}: {parameter} must be an array or a number, not None")
    if type(value) is int and value.bit_length() > 63:
        return np.asarray(convert_int_to_float(value, "float32"))
    return np.asarray(convert_input(caller, value))


def dequantize_operand(value: Any) -> Any:
    return value.dequantize() if isinstance(value, QTensor) else value


def find_channel_axis(channels: NDArray[Any]) -> tuple[int | None, Any]:
    """Return the axis along which `channels` varies, and the channel indices along that axis.

    `channels` holds each element's channel index. If it is a single value, the axis is None.
    """
    if not channels.size:
        empty_axes = [i for i, length in enumerate(channels.shape) if length == 0]
        axis = next((i for i in empty_axes if channels.strides[i]), empty_axes[0])
        return axis, np.zeros(0, np.intp)
    # Shrink each broadcast axis, which has stride 0, to length 1.
    compact = channels[tuple(slice(None if stride else 1) for stride in channels.strides)]
    for axis in range(channels.ndim):
        vector = compact[tuple(slice(None if i == axis else 1) for i in range(channels.ndim))]
        if channels.strides[axis] and (compact == vector).all():
            return axis, vector.ravel()
    if compact.size > 1:
        raise IndexError(
            f"indexing a per-channel QTensor gives a result of shape {channels.shape} whose "
            "channels vary along more than one axis; flatten the index first"
        )
    return None, compact.item()


def preserves_format(definition: OpDefinition, inputs: Sequence[Any], out: Any) -> bool:
    """Return whether the op clips a QTensor to scalar bounds, with a result in the same format."""
    is_clip = definition.has_clip_bounds or definition.clip_bounds
    if not is_clip or not isinstance(inputs[0], QTensor):
        return False
    x, *bounds = inputs
    if any(type(bound) not in (int, float) and np.ndim(bound) for bound in bounds):
        return False
    return out is None or (
        isinstance(out, QTensor) and out.shape == x.shape and out._format.is_equivalent(x._format)
    )


def build_dequantize_node(tensor: QTensor) -> Node:
    return create_op_node(DEQUANTIZE, create_host_leaf(tensor._values), *tensor._format.operands)


def build_quantize_node(x: Any, like: QTensor, operation: Operation = QUANTIZE) -> Node:
    """Return a node that quantizes `x` to the format of `like`."""
    return create_op_node(operation, x, *like._format.operands, dtype=like._format.dtype)


def quantize_bound(bound: Any, format: QuantizationFormat) -> Any:
    if type(bound) in (int, float):
        return apply_op(QUANTIZE, bound, *format.operands, dtype=format.dtype)
    return call_on_external_arrays(
        QUANTIZE, [dequantize_operand(bound), *format.operands], dtype=format.dtype
    )


def clip_quantized(x: QTensor, bounds: Sequence[Any], out: Any, where: Any) -> Any:
    """Clip the stored integers of `x` to the quantized `bounds`.

    That equals clipping the real values, because quantization is monotonic and inverts
    dequantization.
    """
    format = x._format
    bounds = [None if bound is None else quantize_bound(bound, format) for bound in bounds]
    if out is None:
        return wrap_values(call_on_external_arrays(CLIP, [x._values, *bounds], where=where), format)
    call_on_external_arrays(CLIP, [x._values, *bounds], out._values, where=where)
    return out


def run_unfused(
    operation: Operation, inputs: Sequence[Any], out: Any, dtype: Any, where: Any
) -> Any:
    """Dequantize, run the op and quantize as separate calls, which accept external arrays."""
    for value in filter(is_on_gpu, (*inputs, out, where)):
        raise TypeError(
            f"{operation.name}: operands must be on one device, "
            f"got QTensor (cpu) and {type(value).__module__}.{type(value).__name__} (cuda)"
        )
    dequantized = [dequantize_operand(value) for value in inputs]
    if not isinstance(out, QTensor):
        return call_on_external_arrays(operation, dequantized, out, dtype, where)
    result = call_on_external_arrays(operation, dequantized, dtype=dtype)
    operands = [result, *out._format.operands]
    call_on_external_arrays(QUANTIZE, operands, out._values, out._format.dtype, where)
    return out


def run_fused(operation: Operation, inputs: Sequence[Any], out: Any, dtype: Any, where: Any) -> Any:
    """Dequantize, run the op and quantize in one pass over memory, if the arguments allow it."""
    name = operation.name
    unquantized = [value for value in (*inputs, out, where) if not isinstance(value, QTensor)]
    dtype = None if dtype is None else convert_dtype(name, dtype)
    # Only the unfused path validates a non-native `dtype`, and `where` without `out`.
    if (
        (dtype is not None and not dtype.isnative)
        or (out is None and where is not True)
        or any(map(is_external_array, unquantized))
    ):
        return run_unfused(operation, inputs, out, dtype, where)
    operands: Any = [
        build_dequantize_node(x) if isinstance(x, QTensor) else convert_input(name, x)
        for x in inputs
    ]
    root = create_op_node(operation, *operands, dtype=dtype)
    if out is None:
        evaluate(name, [root])
        return root.value
    if isinstance(out, QTensor):
        # Dequantized values are always finite, and so is a scalar within the range of float32.
        are_inputs_finite = all(
            type(x) is Node or (type(x) in (int, float) and abs(x) < 1e38) for x in operands
        )
        may_be_nan = (
            not are_inputs_finite or dtype is not None or operation.definition.may_return_nan
        )
        root = build_quantize_node(root, out, QUANTIZE if may_be_nan else QUANTIZE_UNCHECKED)
    out_node = create_leaf(out._values if isinstance(out, QTensor) else convert_output(name, out))
    mask_node = None if where is True else create_leaf(convert_mask(name, where))
    evaluate(name, [create_store_node(root, out_node, mask_node)])
    return out


def call_on_qtensors(
    operation: Operation, inputs: Sequence[Any], out: Any, dtype: Any, where: Any
) -> Any:
    """Run `operation` for a call in which an input, `out` or `where` is a QTensor."""
    name = operation.name
    if isinstance(where, QTensor):
        raise TypeError(f"{name}: where must be of dtype bool, not a QTensor")
    try:
        if dtype is None and preserves_format(operation.definition, inputs, out):
            bounds = operation.definition.clip_bounds or inputs[1:]
            return clip_quantized(inputs[0], bounds, out, where)
        return run_fused(operation, inputs, out, dtype, where)
    except (TypeError, ValueError) as error:
        # Replace the name of an internal op in the message with that of the op that was called.
        if name != "quantize" and str(error).startswith(("quantize:", "clip:")):
            error.args = (f"{name}:{str(error).partition(':')[2]}",)
        raise


def quantize(
    x: Any,
    dtype: Any,
    exponent: Any = None,
    *,
    scale: Any = None,
    zero_point: Any = None,
    axis: int | None = None,
) -> QTensor:
    """Return a QTensor that stores `round(x / scale) + zero_point` as the integer type `dtype`.

    The arithmetic is in float32, ties round to even, and out-of-range values saturate. NaN raises
    `ValueError`. If neither `scale` nor `exponent` is given, the smallest exponent that avoids
    saturation is used: one for the whole tensor, or one for each index of `axis`.
    """
    if not isinstance(x, QTensor):
        x = convert_to_ndarray("quantize", "x", x)
    if exponent is None and scale is None and zero_point is None:
        axis = None if axis is None else normalize_axis("quantize", axis, x.ndim)
        exponent = find_smallest_exponent(
            np.asarray(x), validate_storage_dtype("quantize", dtype), axis
        )
    format = resolve_format("quantize", dtype, x.shape, exponent, scale, zero_point, axis)
    if isinstance(x, QTensor):
        values = run_fused(QUANTIZE, (x, *format.operands), None, format.dtype, True)
    else:
        x = convert_input("quantize", x)
        values = apply_op(QUANTIZE, x, *format.operands, dtype=format.dtype)
    return wrap_values(values, format)
