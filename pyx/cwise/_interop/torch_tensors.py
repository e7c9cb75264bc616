"""Element-wise ops on PyTorch tensors. CPU tensors are converted to and from ndarrays without a
copy.
"""

from functools import partial
from typing import Any

import numpy as np
import torch

from cwise._interop.dispatch import run_on_ndarrays
from cwise._interop.request import OpRequest
from cwise._interop.torch_adapter import TensorAdapter
from cwise._interop.torch_memory import get_cuda_device, needs_autograd, tensor_to_ndarray
from cwise._ops.operand import get_dtype_name

ADAPTER_CLASS = TensorAdapter


def convert_to_tensor(name: str, result: Any) -> Any:
    array = np.asarray(result)
    if array.dtype.char == "g":
        raise TypeError(f"{name}: result dtype longdouble is not supported for a tensor")
    if array.dtype.kind == "V" or get_dtype_name(array.dtype) == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)


def run_on_cpu(request: OpRequest) -> Any:
    result = run_on_ndarrays(request.map_operands(partial(tensor_to_ndarray, request.name)))
    return request.out if request.has_out else convert_to_tensor(request.name, result)


def is_host_scalar(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not (value.is_cuda or value.ndim)


def run_on_gpu(request: OpRequest, cuda_tensor: Any) -> Any:
    device = get_cuda_device(request.name, cuda_tensor)
    from cwise._cuda import executor

    inputs = tuple(
        tensor_to_ndarray(request.name, x) if is_host_scalar(x) else x for x in request.inputs
    )
    return executor.call_op(device, *request._replace(inputs=inputs))


def run_op(request: OpRequest) -> Any:
    cuda_tensor = None
    for value in request.operands:
        if isinstance(value, torch.Tensor):
            if needs_autograd(value):
                raise TypeError(
                    f"{request.name}: a tensor requires grad, which cwise cannot record; "
                    "pass tensor.detach()"
                )
            cuda_tensor = value if value.is_cuda else cuda_tensor
    result = run_on_cpu(request) if cuda_tensor is None else run_on_gpu(request, cuda_tensor)
    if isinstance(request.out, torch.Tensor):
        # Autograd detects in-place changes to saved tensors by their version counter.
        torch.autograd.graph.increment_version(request.out)
    return result
