"""Ops on CuPy arrays. Kernels run on CuPy's current stream of the GPU that holds the arrays."""

import math
from collections.abc import Sequence
from typing import Any

import cupy
import numpy as np

from cwise._cuda import executor
from cwise._cuda.device_array import DeviceArray
from cwise._interop.adapter import VIEW_ATTRIBUTES, TracedOperand
from cwise._interop.gpu_adapter import GpuAdapter
from cwise._interop.request import OpRequest
from cwise._ir.node import Node
from cwise._ops.operand import BFLOAT16_BITS, get_dtype_name
from cwise._ops.validation import check_dtype_supported


def create_device_array(array: Any) -> DeviceArray:
    return DeviceArray(array, array.data.ptr, array.shape, array.strides, array.dtype)


class CupyDevice:
    """Implements `_cuda.operands.Device` with CuPy's allocator and streams.

    `name` is the op or fused function that error messages start with.
    """

    def __init__(self, name: str, index: int) -> None:
        self.name, self.index = name, index

    def activate(self) -> Any:
        return cupy.cuda.Device(self.index)

    def get_stream(self) -> Any:
        return cupy.cuda.get_current_stream()

    def describe_array(self, value: Any, role: str) -> DeviceArray | None:
        if not isinstance(value, cupy.ndarray):
            return None
        if value.device.id != self.index:
            raise TypeError(
                f"{self.name}: cannot mix arrays on GPUs {self.index} and {value.device.id}"
            )
        check_dtype_supported(self.name, value.dtype, role)
        if not value.dtype.isnative or value.dtype.char == "g":
            raise TypeError(f"{self.name}: {role} has dtype {value.dtype}, unsupported on a GPU")
        return create_device_array(value)

    def allocate(
        self, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[Any]
    ) -> DeviceArray:
        if dtype is BFLOAT16_BITS:
            raise TypeError(f"{self.name}: dtype torch.bfloat16 requires a tensor operand")
        memory = cupy.cuda.alloc(math.prod(shape) * dtype.itemsize)
        return create_device_array(
            cupy.ndarray(shape, dtype, memory, [n * dtype.itemsize for n in strides])
        )

    def upload(self, words: list[int]) -> DeviceArray:
        return create_device_array(cupy.asarray(np.array(words, np.int64)))


def run_op(request: OpRequest) -> Any:
    first_array = next(value for value in request.operands if isinstance(value, cupy.ndarray))
    return executor.call_op(CupyDevice(request.name, first_array.device.id), *request)


class CupyAdapter(GpuAdapter):
    """Fusion rules for CuPy arrays on the GPU with the given device index."""

    follows_numpy = True
    metadata_attributes = frozenset(
        {"device", "dtype", "itemsize", "nbytes", "ndim", "shape", "size"}
    )

    def __init__(self, index: int) -> None:
        self.index, self.device = index, ("cupy", index)

    @classmethod
    def unwrap_array(cls, value: Any) -> TracedOperand | None:
        if type(value) is not cupy.ndarray or get_dtype_name(value.dtype) in (None, "longdouble"):
            return None
        node = executor.create_input_leaf("fuse", CupyDevice("fuse", value.device.id), value)
        node.has_external_buffer = getattr(value.data.mem, "_owner", True) is None
        return TracedOperand(node, cls(value.device.id))

    @classmethod
    def is_getattr_side_effect_free(cls, value: Any, name: str) -> bool:
        return type(value) is cupy.ndarray and name in (*cls.metadata_attributes, *VIEW_ATTRIBUTES)

    @classmethod
    def is_getitem_side_effect_free(cls, value: Any, key: Any) -> bool:
        return type(value) is cupy.ndarray

    @classmethod
    def copy_array(cls, value: Any) -> Any:
        return value.copy("K")

    def create_meta_array(self, node: Node) -> Any:
        with cupy.cuda.Device(self.index):
            memory = cupy.cuda.alloc(node.dtype.itemsize)
            return cupy.ndarray(node.shape, node.dtype, memory, [0] * len(node.shape))

    def get_device(self, name: str) -> CupyDevice:
        return CupyDevice(name, self.index)


ADAPTER_CLASS = CupyAdapter
