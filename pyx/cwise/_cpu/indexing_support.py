"""Argument tests and conversions that the scan, scatter and take drivers share."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwise._cpu.single_op import apply_op
from cwise._ir.operation import OPERATIONS

ASTYPE = OPERATIONS["astype"]


def is_index_array(indices: Any) -> bool:
    """Return whether `indices` is a nonempty ndarray of a dtype that casts safely to intp."""
    return (
        type(indices) is np.ndarray
        and indices.dtype.char in "bhilqBHI"
        and indices.ndim > 0
        and indices.size > 0
    )


def convert_to_dense(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `array` as an aligned, C-contiguous array of `dtype`. It is copied if necessary."""
    flags = array.flags
    if array.dtype == dtype and flags.c_contiguous and flags.aligned:
        return array
    result: NDArray[Any] = apply_op(ASTYPE, array, dtype=dtype)
    return np.asarray(result, order="C")


@cache
def matches_numpy_combiner(name: str, dtype: np.dtype[Any]) -> bool:
    """Return whether the combiner `name` has NumPy's results for `dtype` on this platform.

    NumPy's maximum and minimum of two zeros depend on the CPU. The kernels return the second.
    """
    if dtype.kind != "f" or name not in ("maximum", "minimum"):
        return True
    ufunc, zeros = getattr(np, name), np.array([0.0, -0.0, 0.0], dtype)
    scattered = -zeros
    ufunc.at(scattered, np.arange(3), zeros)
    return bool(ufunc.accumulate(zeros).tobytes() == scattered.tobytes() == zeros.tobytes())
