"""Gives the CUDA back end access to PyTorch's tensors, allocator and current stream."""

from collections.abc import Sequence
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

import cupy
import numpy as np
import torch

from cwise._cuda.device_array import DeviceArray
from cwise._interop.torch_memory import NUMPY_DTYPES, check_readable, get_torch_dtype


@lru_cache(maxsize=256)
def wrap_stream_handle(device_index: int, handle: int) -> Any:
    # PyTorch streams implement the `__cuda_stream__` protocol only from version 2.10.
    return cupy.cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, handle)))


class TorchDevice:
    """Implements `_cuda.operands.Device` for the GPU that holds `template_tensor`.

    `name` is the op or fused function that error messages start with.
    """

    def __init__(self, name: str, template_tensor: Any) -> None:
        self.name, self.template_tensor, self.index = (
            name,
            template_tensor,
            template_tensor.get_device(),
        )

    def activate(self) -> Any:
        # On exit, `cupy.cuda.Device` would create a context on GPU 0, which uses hundreds of MB.
        return torch.cuda.device(self.index)

    def get_stream(self) -> Any:
        return wrap_stream_handle(self.index, torch.cuda.current_stream(self.index).cuda_stream)

    def describe_array(self, value: Any, role: str) -> DeviceArray | None:
        if not isinstance(value, torch.Tensor):
            return None
        if not value.is_cuda or value.get_device() != self.index:
            raise TypeError(
                f"{self.name}: cannot mix tensors on {self.template_tensor.device} "
                f"and {value.device}"
            )
        check_readable(self.name, value)
        return self.create_device_array(value)

    def create_device_array(self, tensor: Any) -> DeviceArray:
        dtype = NUMPY_DTYPES[tensor.dtype]
        strides = [stride * dtype.itemsize for stride in tensor.stride()]
        return DeviceArray(tensor, tensor.data_ptr(), tensor.shape, strides, dtype)

    def allocate(
        self, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[Any]
    ) -> DeviceArray:
        torch_dtype = get_torch_dtype(dtype)
        return self.create_device_array(
            self.template_tensor.new_empty_strided(shape, strides, dtype=torch_dtype)
        )

    def upload(self, words: list[int]) -> DeviceArray:
        return self.create_device_array(self.template_tensor.new_tensor(words, dtype=torch.int64))
