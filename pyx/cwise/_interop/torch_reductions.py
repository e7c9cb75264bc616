"""Reductions and normalization ops on PyTorch tensors.

cwise's kernels handle strided CPU tensors that need no gradient. PyTorch handles all others.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from cwise._interop import torch_memory as memory
from cwise._ops.operand import BFLOAT16_BITS
from cwise._ops.reduction_table import NORMALIZATIONS
from cwise._ops.validation import convert_dtype

NORMALIZATION_DEFAULTS = {definition.name: definition.parameters for definition in NORMALIZATIONS}
TORCH_FUNCTION_NAMES = {"max": "amax", "min": "amin"}
TORCH_PARAMETER_NAMES = {"axis": "dim", "keepdims": "keepdim", "ddof": "correction"}


def can_run_on_host(tensor: Any) -> bool:
    return (
        tensor.is_cpu
        and tensor.dtype in memory.NUMPY_DTYPES
        and not (memory.needs_autograd(tensor) and torch.is_grad_enabled())
        and memory.has_strided_storage(tensor)
    )


def convert_to_tensor(result: Any) -> Any:
    array = np.asarray(result)
    if array.dtype == BFLOAT16_BITS:
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    memory.get_torch_dtype(array.dtype)  # raises TypeError for longdouble
    return torch.from_numpy(array)


def reduce_tensor(
    name: str, run_on_host: Callable[..., Any], x: Any, arguments: dict[str, Any]
) -> Any:
    tensors = [value for value in (x, *arguments.values()) if isinstance(value, torch.Tensor)]
    if memory.is_torch_tracing() or not all(map(can_run_on_host, tensors)):
        return run_in_pytorch(name, x, arguments)
    arrays = {key: memory.tensor_to_ndarray(name, value) for key, value in arguments.items()}
    result = run_on_host(memory.view_as_ndarray(x), **arrays)
    if isinstance(out := arguments.get("out"), torch.Tensor):
        torch.autograd.graph.increment_version(out)
    return convert_to_tensor(result) if out is None else out


def run_in_pytorch(name: str, x: Any, arguments: dict[str, Any]) -> Any:
    function = getattr(torch, TORCH_FUNCTION_NAMES.get(name, name), None)
    unsupported_parameters = sorted(arguments.keys() & {"out", "where", "initial", "mean"})
    if function is None or unsupported_parameters:
        feature = (
            f"parameter {unsupported_parameters[0]}" if unsupported_parameters else "this reduction"
        )
        raise TypeError(
            f"{name}: {feature} is not supported when the call falls back to PyTorch, got a tensor "
            f"with device='{x.device}' and requires_grad={x.requires_grad}"
        )
    arguments = NORMALIZATION_DEFAULTS.get(name, {"axis": None}) | arguments
    if (dtype := arguments.pop("dtype", None)) is not None:
        x = x.to(memory.get_torch_dtype(convert_dtype(name, dtype)))
    if name.endswith("_norm"):
        return getattr(torch.nn.functional, name)(x, x.shape[-1:], **arguments)
    if name in ("var", "std"):
        arguments.setdefault("ddof", 0)
    axis = arguments["axis"]
    if name in ("prod", "count_nonzero", "softmax", "log_softmax"):
        return run_on_flattened_axes(name, function, x, axis, arguments.get("keepdims", False))
    if axis is None and not name.startswith("arg"):
        arguments["axis"] = tuple(range(x.ndim))
    return function(
        x, **{TORCH_PARAMETER_NAMES.get(key, key): value for key, value in arguments.items()}
    )


def run_on_flattened_axes(name: str, function: Any, x: Any, axis: Any, keepdims: bool) -> Any:
    """Flatten the axes in `axis` into one, for a PyTorch `function` that takes a single `dim`."""
    axes = np.lib.array_utils.normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    trailing_axes = tuple(range(-len(axes), 0))
    transposed = x.movedim(axes, trailing_axes)
    result = function(transposed.flatten(-len(axes)), -1)
    if name in NORMALIZATION_DEFAULTS:
        return result.reshape(transposed.shape).movedim(trailing_axes, axes)
    shape = [1 if i in axes else length for i, length in enumerate(x.shape)]
    return result.reshape(shape) if keepdims else result
