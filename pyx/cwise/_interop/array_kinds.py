"""Classifies operands by the array library that they belong to."""

import sys
from enum import IntEnum
from functools import lru_cache
from importlib import import_module
from types import ModuleType

import numpy as np


class ArrayKind(IntEnum):
    """A family of operand classes, named after the module of this package that handles it.

    Among the operands of a call, the kind with the highest value is unwrapped first.
    """

    NDARRAY = 0
    NDARRAY_SUBCLASSES = 1
    MASKED_ARRAYS = 2
    TORCH_TENSORS = 3
    PANDAS_OBJECTS = 4
    CUPY_ARRAYS = 5
    UFUNC_OVERRIDES = 6
    DASK_ARRAYS = 7
    XARRAY_OBJECTS = 8


KNOWN_CLASSES = [
    (ArrayKind.NDARRAY, "numpy", ["memmap", "generic"]),
    (ArrayKind.MASKED_ARRAYS, "numpy.ma", ["MaskedArray"]),
    (ArrayKind.TORCH_TENSORS, "torch", ["Tensor"]),
    (ArrayKind.PANDAS_OBJECTS, "pandas", ["Series", "DataFrame", "Index"]),
    (ArrayKind.PANDAS_OBJECTS, "pandas.api.extensions", ["ExtensionArray"]),
    (ArrayKind.PANDAS_OBJECTS, "pandas.api.typing", ["NAType"]),
    (ArrayKind.CUPY_ARRAYS, "cupy", ["ndarray"]),
    (ArrayKind.DASK_ARRAYS, "dask.array", ["Array"]),
    (ArrayKind.XARRAY_OBJECTS, "xarray", ["DataArray", "Dataset", "Variable"]),
]


@lru_cache(maxsize=256)
def get_class_array_kind(cls: type) -> ArrayKind:
    for kind, module_name, class_names in KNOWN_CLASSES:
        if any(
            issubclass(cls, getattr(sys.modules.get(module_name), name, ())) for name in class_names
        ):
            return kind
    default_array_ufunc = np.ndarray.__array_ufunc__
    overrides_ufuncs = getattr(cls, "__array_ufunc__", default_array_ufunc) not in (
        default_array_ufunc,
        None,
    )
    if issubclass(cls, np.ndarray) and cls is not np.ndarray:
        return ArrayKind.UFUNC_OVERRIDES if overrides_ufuncs else ArrayKind.NDARRAY_SUBCLASSES
    is_arrow_column = hasattr(cls, "__arrow_c_stream__")
    return (
        ArrayKind.UFUNC_OVERRIDES if overrides_ufuncs and not is_arrow_column else ArrayKind.NDARRAY
    )


def get_array_kind(value: object) -> ArrayKind:
    cls: type = type(value)
    return get_class_array_kind(cls)


def is_external_array(value: object) -> bool:
    """Return whether `value` needs an interop module, as opposed to conversion to an ndarray."""
    return get_array_kind(value) is not ArrayKind.NDARRAY


def import_interop_module(kind: ArrayKind) -> ModuleType:
    return import_module(f"{__package__}.{kind.name.lower()}")
