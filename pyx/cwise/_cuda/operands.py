"""Kernel operands, and the interface to the library that owns the GPU arrays.

Operands with equal `cache_key` differ only in address or value, so they can share a kernel.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

import numpy as np

from cwise._cuda.device_array import DeviceArray, get_type_code_and_bits
from cwise._ops.table import OP_DEFINITIONS

SPECIALIZED_SCALARS = {
    value for definition in OP_DEFINITIONS for value in definition.specialized_scalars
}


class ScalarOperand(NamedTuple):
    value: Any
    type_code: int
    argument_word: int  # the bit pattern of `value`, as passed to a kernel
    cache_key: object


KernelOperand = DeviceArray | ScalarOperand


class Device(Protocol):
    """One GPU, accessed through the library (CuPy or PyTorch) that owns the arrays of a call."""

    def activate(self) -> AbstractContextManager[Any]:
        """Return a context manager that makes this GPU the thread's current device."""

    def get_stream(self) -> Any:
        """Return the library's current stream as a CuPy stream."""

    def describe_array(self, value: Any, role: str) -> DeviceArray | None:
        """Describe `value`, or return None if it is not an array of the library.

        Raise TypeError if it is on another device or has an unsupported dtype. `role` names it in
        the message.
        """

    def allocate(
        self, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[Any]
    ) -> DeviceArray:
        """Allocate an uninitialized array. `strides` are in elements."""

    def upload(self, words: list[int]) -> DeviceArray:
        """Copy `words` to a new int64 array on the GPU."""


def create_kernel_operand(value: Any) -> KernelOperand:
    """Describe a leaf's value. A scalar that may select a specialized kernel is in `cache_key`."""
    if isinstance(value, DeviceArray):
        return value
    type_code, bits = get_type_code_and_bits(value)
    is_specialized = value is not None and float(value) in SPECIALIZED_SCALARS
    return ScalarOperand(value, type_code, bits, (type_code, bits) if is_specialized else type_code)


def filter_device_arrays(leaves: Sequence[KernelOperand]) -> list[DeviceArray]:
    return [leaf for leaf in leaves if isinstance(leaf, DeviceArray)]
