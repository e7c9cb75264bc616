"""`array[indices] = values`, `ufunc.at` and `bincount` on ndarrays.

Updates are applied in the order of the indices, so consecutive chunks of the indices and values can
be passed in consecutive calls. A function that returns None has written nothing, and NumPy must run
the call. That includes every call that raises.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwise._cpu.index_range import are_indices_in_range, find_largest_index
from cwise._cpu.indexing_support import convert_to_dense, is_index_array, matches_numpy_combiner
from cwise._cpu.scatter_kernels import SCATTER_KERNELS, count_indices, run_scatter

INT64, FLOAT64 = np.dtype(np.int64), np.dtype(np.float64)
UNSIGNED_DTYPES = {itemsize: np.dtype(f"u{itemsize}") for itemsize in (1, 2, 4, 8)}
COMBINER_NAMES: dict[np.ufunc | None, str] = {
    None: "replace",
    np.add: "add",
    np.maximum: "maximum",
    np.minimum: "minimum",
}
REAL_TYPE_CHARS = "?bhilqBHILQefd"  # without longdouble, which has no kernels
CHUNK_SIZE = 1 << 18  # elements; bounds the memory of the converted indices and values


def convert_values(values: Any, dtype: np.dtype[Any]) -> NDArray[Any] | None:
    """Return `values` as an ndarray, or None if its cast to `dtype` could change a result."""
    if type(values) not in (np.ndarray, bool, int, float) and not isinstance(values, np.generic):
        return None
    array = np.asarray(values)
    if array.dtype.char not in REAL_TYPE_CHARS:
        return None
    if np.can_cast(array.dtype, dtype):
        return array
    # NumPy combines in the common dtype. For a scalar that `dtype` represents exactly, that gives
    # the same result, unless it turns integers into floats.
    if array.ndim or (np.promote_types(array.dtype, dtype).kind == "f") != (dtype.kind == "f"):
        return None
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
    return converted if converted.item() == array.item() else None


def broadcast_to_rows(
    values: NDArray[Any], index_shape: tuple[int, ...], row_shape: tuple[int, ...]
) -> NDArray[Any] | None:
    """Return `values` with one row for each index, or None if that fails or needs a large copy."""
    try:
        if values.shape != index_shape + row_shape:
            values = np.broadcast_to(values, index_shape + row_shape)
        return values.reshape((-1, *row_shape), copy=None if values.size <= CHUNK_SIZE else False)
    except ValueError:
        return None


def convert_to_matrix(rows: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return `rows` as a matrix of `dtype` with contiguous rows; only one if they are broadcast."""
    rows = rows if rows.strides[0] else rows[:1]
    if not (rows.dtype == dtype and rows.flags.aligned and rows[:1].flags.c_contiguous):
        rows = convert_to_dense(rows, dtype)
    return rows.reshape(len(rows), -1)


def view_as_rows(array: NDArray[Any]) -> NDArray[Any] | None:
    """Return a matrix view with a contiguous row for each index of the first axis, or None."""
    if array.ndim == 1:
        return array[:, None] if abs(array.strides[0]) >= array.itemsize else None
    row = array[:1]
    has_disjoint_rows = len(array) == 1 or abs(array.strides[0]) >= row.nbytes
    return array.reshape(len(array), -1) if row.flags.c_contiguous and has_disjoint_rows else None


def scatter(
    ufunc: np.ufunc | None, array: Any, indices: Any, values: Any, *, checks_range: bool = True
) -> NDArray[Any] | None:
    """Run `ufunc.at(array, indices, values)`, or `array[indices] = values` if `ufunc` is None.

    Return `array`, or None. With `checks_range=False`, an index that is out of range is skipped.
    """
    name = COMBINER_NAMES.get(ufunc)
    if not (
        name
        and type(array) is np.ndarray
        and array.ndim
        and array.size
        and array.dtype.char in REAL_TYPE_CHARS
        and array.dtype.isnative
        and array.flags.writeable
        and array.flags.aligned
        and is_index_array(indices)
        and (indices.flags.c_contiguous or (indices.ndim == 1 and indices.strides[0] > 0))
    ):
        return None
    kernel_dtype = UNSIGNED_DTYPES[array.itemsize] if ufunc is None else array.dtype
    if (name, kernel_dtype) not in SCATTER_KERNELS or not matches_numpy_combiner(name, array.dtype):
        return None
    target, values = view_as_rows(array), convert_values(values, array.dtype)
    if target is None or values is None or target.shape[1] > CHUNK_SIZE:
        return None
    if np.may_share_memory(array, indices) or np.may_share_memory(array, values):
        return None
    rows = broadcast_to_rows(values, indices.shape, array.shape[1:])
    if rows is None:
        return None
    indices, step = indices.reshape(-1), CHUNK_SIZE // target.shape[1]
    if checks_range and not all(
        are_indices_in_range(convert_to_dense(indices[i : i + CHUNK_SIZE], INT64), len(array))
        for i in range(0, len(indices), CHUNK_SIZE)
    ):
        return None
    for i in range(0, len(indices), step):
        index_chunk = convert_to_dense(indices[i : i + step], INT64)
        value_chunk = convert_to_matrix(rows[i : i + step], array.dtype)
        run_scatter(name, target.view(kernel_dtype), index_chunk, value_chunk)
    return array


def bincount(indices: Any, weights: Any = None, minlength: Any = 0) -> NDArray[Any] | None:
    """Return `np.bincount(indices, weights, minlength)`, or None."""
    if not (is_index_array(indices) and indices.ndim == 1):
        return None
    if type(minlength) is not int or minlength < 0:
        return None
    if weights is not None and not (
        type(weights) is np.ndarray
        and weights.shape == indices.shape
        and weights.dtype.char in REAL_TYPE_CHARS
    ):
        return None
    is_counted_as_is = weights is None and indices.dtype.isnative
    indices = convert_to_dense(indices, indices.dtype if is_counted_as_is else INT64)
    largest = find_largest_index(indices)
    if largest is None:
        return None
    totals = np.zeros(max(largest + 1, minlength), INT64 if weights is None else FLOAT64)
    if weights is None:
        count_indices(totals, indices)
    else:
        run_scatter("add", totals[:, None], indices, convert_to_dense(weights, FLOAT64)[:, None])
    return totals
