"""Validates an op's arguments, and converts array-likes such as lists to ndarrays.

Each function's `op_name` is the prefix of its error messages.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwise._ops.operand import BFLOAT16_BITS, get_dtype_name

DLPACK_CUDA = 2  # kDLCUDA, a DLPack device type


def check_dtype_supported(op_name: str, dtype: np.dtype[Any], description: str) -> None:
    if get_dtype_name(dtype) is None:
        raise TypeError(
            f"{op_name}: {description} has dtype {dtype}; "
            "only bool, integer and real floating-point dtypes are supported"
        )


def is_on_gpu(value: Any) -> bool:
    if hasattr(value, "__cuda_array_interface__"):
        return True
    # The CUDA array interface cannot describe bfloat16, so also query DLPack. That raises for an
    # array that it cannot export.
    with suppress(BufferError, RuntimeError, TypeError, ValueError):
        return hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == DLPACK_CUDA
    return False


def convert_input(op_name: str, value: Any) -> Any:
    """Return `value` as an ndarray of a supported dtype. None and Python scalars are unchanged."""
    if value is None or type(value) in (bool, int, float):
        return value
    if type(value) is np.ndarray and get_dtype_name(value.dtype):
        return value
    type_name = type(value).__name__
    # np.asarray might silently copy a GPU array to the host.
    if not isinstance(value, np.generic) and is_on_gpu(value):
        raise TypeError(
            f"{op_name}: cannot read an input of type {type_name} on the GPU; "
            "only CuPy arrays and PyTorch tensors are supported there"
        )
    supports_only_dlpack = hasattr(value, "__dlpack__") and not hasattr(value, "__array__")
    try:
        array = np.from_dlpack(value) if supports_only_dlpack else np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{op_name}: {error}") from error
    except (BufferError, RuntimeError, TypeError) as error:
        raise TypeError(f"{op_name}: cannot read an input of type {type_name}: {error}") from error
    check_dtype_supported(op_name, array.dtype, f"an input of type {type_name}")
    return array


def convert_output(op_name: str, out: Any) -> NDArray[Any]:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"{op_name}: out must be an array, not {type(out).__name__}")
    check_dtype_supported(op_name, out.dtype, "out")
    return np.asarray(out)


def convert_mask(op_name: str, where: Any) -> Any:
    """Return `where` as True or a bool array. As in NumPy, a list is cast but an ndarray is not."""
    if where is None or (isinstance(where, np.ndarray) and where.dtype != np.bool_):
        actual = "None" if where is None else where.dtype
        raise TypeError(f"{op_name}: where must be of dtype bool, not {actual}")
    mask = np.asarray(convert_input(op_name, where), dtype=np.bool_)
    return True if mask.ndim == 0 and mask else mask


def convert_dtype(op_name: str, dtype: Any) -> np.dtype[Any]:
    if isinstance(dtype, getattr(sys.modules.get("torch"), "dtype", ())):
        dtype_name = str(dtype).removeprefix("torch.")
        dtype = BFLOAT16_BITS if dtype_name == "bfloat16" else dtype_name
    try:
        numpy_dtype: np.dtype[Any] = np.dtype(dtype)
    except TypeError as error:
        raise TypeError(f"{op_name}: {error}") from error
    check_dtype_supported(op_name, numpy_dtype, "the result")
    return numpy_dtype


def compute_dense_strides(shape: Sequence[int], axis_order: Sequence[int]) -> list[int]:
    """Return the strides, in elements, of a dense array. `axis_order` is outermost first."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(axis_order):
        strides[axis], stride = stride, stride * max(shape[axis], 1)
    return strides
