"""Checks whether cwise can read a PyTorch tensor's storage directly, and views it as an ndarray."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch

from cwise._ops.operand import TYPE_NAMES, get_dtype_name
from cwise._ops.validation import convert_dtype

# Other subclasses may override operators.
SUPPORTED_TENSOR_CLASSES = {torch.Tensor, torch.nn.Parameter}
TORCH_DTYPES = [getattr(torch, name) for name in TYPE_NAMES if hasattr(torch, name)]
NUMPY_DTYPES = {dtype: convert_dtype("cwise", dtype) for dtype in TORCH_DTYPES}


def get_torch_dtype(dtype: np.dtype[Any]) -> Any:
    name = str(get_dtype_name(dtype)).removesuffix("_bits")
    if name == "longdouble":
        raise TypeError("dtype longdouble is not supported for a tensor")
    return getattr(torch, name)


def needs_autograd(tensor: Any) -> bool:
    return tensor.requires_grad or torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None


def is_torch_tracing() -> bool:
    """Return whether a PyTorch tracer, dispatch mode or transform must intercept every op."""
    return bool(
        torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or torch._C._get_tracing_state()
    )


def has_strided_storage(tensor: Any) -> bool:
    """Return False for sparse, nested, lazily negated and wrapper tensors."""
    if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_neg():
        return False
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        return False
    with suppress(RuntimeError):
        return not torch._is_functional_tensor(tensor) and (
            tensor.data_ptr() != 0 or not tensor.numel()
        )
    return False


def check_readable(name: str, tensor: Any) -> None:
    if is_torch_tracing():
        raise TypeError(
            f"{name}: PyTorch is tracing or transforming, and cannot record cwise's ops"
        )
    if not has_strided_storage(tensor):
        raise TypeError(
            f"{name}: tensor must have strided storage, got a sparse, nested, lazily negated "
            f"or wrapper tensor with layout={tensor.layout}"
        )
    if tensor.dtype not in NUMPY_DTYPES:
        raise TypeError(f"{name}: a tensor has dtype {tensor.dtype}, which is not supported")


def view_as_ndarray(tensor: Any) -> Any:
    """Return an ndarray view of `tensor`. Unlike `tensor.numpy()`, this keeps it resizable."""
    dtype = NUMPY_DTYPES[tensor.dtype]
    if not tensor.numel():
        return np.empty(tensor.shape, dtype)
    interface = {
        "version": 3,
        "data": (tensor.data_ptr(), False),
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * dtype.itemsize for stride in tensor.stride()),
        "typestr": f"V{dtype.itemsize}",
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=tensor)).view(dtype)


def tensor_to_ndarray(name: str, value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if not value.is_cpu:
        raise TypeError(f"{name}: device '{value.device}' is not supported; pass tensor.cpu()")
    check_readable(name, value)
    return view_as_ndarray(value)


def get_cuda_device(name: str, tensor: Any) -> Any:
    try:
        import cupy  # noqa: F401
    except ImportError as error:
        raise ImportError(
            f"{name}: a tensor on a GPU needs CuPy; install cwise[cuda12] or cwise[cuda13]"
        ) from error
    from cwise._interop.torch_device import TorchDevice

    return TorchDevice(name, tensor)
