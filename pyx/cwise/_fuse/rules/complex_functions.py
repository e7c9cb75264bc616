"""Decompositions of the NumPy functions and methods that are specific to complex arrays.

`decomposition_builder.pyx` defines decomposition.
"""

from typing import Any

import numpy as np

from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.tracer.complex_pairs import ComplexAdapter
from cwise._fuse.tracer.lazy_array import LazyArray


def is_complex_array(value: Any) -> bool:
    if type(value) is LazyArray:
        return type(value.adapter) is ComplexAdapter and bool(value.node and value.node.shape)
    return type(value) is np.ndarray and value.dtype.kind == "c" and value.ndim > 0


def conjugate(builder: DecompositionBuilder, a: Any, /) -> Any:
    """Unlike the ufunc, the method returns a real array itself."""
    return builder.call(np.conjugate, a) if is_complex_array(a) else NotImplemented


def real(builder: DecompositionBuilder, a: Any, /) -> Any:
    return builder.apply_view(a, np.real) if is_complex_array(a) else NotImplemented


def imag(builder: DecompositionBuilder, a: Any, /) -> Any:
    return builder.apply_view(a, np.imag) if is_complex_array(a) else NotImplemented


LAZY_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {np.real: real, np.imag: imag}
FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {"conj": conjugate, "conjugate": conjugate}
