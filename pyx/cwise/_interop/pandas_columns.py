"""Converts between pandas columns and NumPy arrays. Nullable columns map to masked arrays."""

from typing import Any

import numpy as np
import pandas as pd

NULLABLE_ARRAY_CLASSES = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)
ARROW_ARRAY_CLASS = pd.arrays.ArrowExtensionArray


def get_backing_array(value: Any) -> Any:
    return value.array if isinstance(value, pd.Series | pd.Index) else value


def column_to_ndarray(name: str, value: Any) -> Any:
    if value is pd.NA:
        return np.ma.MaskedArray(np.False_, True)  # bool never widens the result dtype
    if isinstance(value, pd.MultiIndex):
        raise TypeError(f"{name}: operands must be numeric, got a MultiIndex")
    column = get_backing_array(value)
    if not isinstance(column, pd.api.extensions.ExtensionArray):
        return value
    if (
        isinstance(column, (*NULLABLE_ARRAY_CLASSES, ARROW_ARRAY_CLASS))
        and column.dtype.kind in "biuf"
    ):
        dtype = column.dtype.numpy_dtype
        return np.ma.MaskedArray(column.to_numpy(dtype, na_value=dtype.type(0)), column.isna())
    if isinstance(column, pd.arrays.NumpyExtensionArray | pd.arrays.SparseArray):
        return np.asarray(column)
    raise TypeError(f"{name}: column dtype must be bool, integer or float, got {column.dtype}")


def ndarray_to_column(name: str, result: Any, operands: list[Any]) -> Any:
    """Convert a masked `result` to a nullable column, Arrow-backed if any of `operands` is."""
    if not isinstance(result, np.ma.MaskedArray):
        return result
    if result.dtype.char == "g":
        raise TypeError(f"{name}: result dtype longdouble is not supported for a nullable column")
    values = np.asarray(result.data)
    if values.dtype.kind not in "biu" and values.itemsize == 2:
        values = values.astype(np.float32)  # pandas has no nullable 16-bit floats
    column = pd.array(values, copy=False)
    column[np.ma.getmaskarray(result)] = pd.NA
    if any(isinstance(get_backing_array(value), ARROW_ARRAY_CLASS) for value in operands):
        return column.astype(f"{values.dtype.name}[pyarrow]")
    return column
