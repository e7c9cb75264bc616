"""The indexing ops on PyTorch tensors.

As for the reductions, cwise handles strided CPU tensors that need no gradient, and PyTorch all
others.
"""

from collections.abc import Callable
from typing import Any

import torch

from cwise._interop import torch_memory as memory
from cwise._interop.torch_reductions import can_run_on_host, convert_to_tensor
from cwise._ops.validation import convert_dtype


def scan_tensor(name: str, a: Any, axis: Any, dtype: Any, out: Any) -> Any:
    dtype = None if dtype is None else memory.get_torch_dtype(convert_dtype(name, dtype))
    return getattr(torch, name)(a.flatten() if axis is None else a, axis or 0, dtype=dtype, out=out)


def take_from_tensor(a: Any, indices: Any, axis: Any, out: Any, mode: str) -> Any:
    if out is not None or mode != "raise":
        raise TypeError(
            "take: out and mode are not supported when the call falls back to PyTorch, "
            f"got out={type(out).__name__} and mode={mode!r}"
        )
    a, indices = torch.as_tensor(a), torch.as_tensor(indices).long()
    if axis is None:
        return a.flatten()[indices]
    return a[(slice(None),) * range(a.ndim)[axis] + (indices,)]


# Each function takes the parameters of the op, by position.
PYTORCH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "take": take_from_tensor,
    "cumsum": lambda *args: scan_tensor("cumsum", *args),
    "cumprod": lambda *args: scan_tensor("cumprod", *args),
    "searchsorted": lambda a, v, side, sorter: torch.searchsorted(a, v, side=side, sorter=sorter),
    "bincount": torch.bincount,
}


def convert_argument(name: str, value: Any) -> Any:
    if isinstance(value, torch.dtype):
        return convert_dtype(name, value)
    return memory.tensor_to_ndarray(name, value)


def call_on_tensors(op: Callable[..., Any], args: tuple[Any, ...], out: Any) -> Any:
    """Return `op(*args)` as a tensor, or `out` if that element of `args` is not None."""
    name, tensors = op.__name__, [value for value in args if isinstance(value, torch.Tensor)]
    has_bfloat16 = any(tensor.dtype is torch.bfloat16 for tensor in tensors)  # NumPy lacks it
    if memory.is_torch_tracing() or has_bfloat16 or not all(map(can_run_on_host, tensors)):
        if name not in PYTORCH_FUNCTIONS:
            x = tensors[0]
            raise TypeError(
                f"{name}: only CPU tensors that need no gradient and have a NumPy dtype are "
                f"supported, got device='{x.device}', requires_grad={x.requires_grad} and {x.dtype}"
            )
        return PYTORCH_FUNCTIONS[name](*args)
    result = op(*[convert_argument(name, value) for value in args])
    if isinstance(out, torch.Tensor):
        torch.autograd.graph.increment_version(out)
    return convert_to_tensor(result) if out is None else out
