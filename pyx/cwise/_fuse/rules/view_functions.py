"""Decompositions of the NumPy functions and methods that return a view or a copy of one array.

`decomposition_builder.pyx` defines decomposition.
"""

from collections.abc import Callable
from operator import methodcaller
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._ir.views import create_copy_node

# These never read or copy the elements of their first argument.
VIEW_FUNCTIONS = [
    np.atleast_1d, np.atleast_2d, np.atleast_3d, np.broadcast_to, np.diagonal, np.expand_dims,
    np.flip, np.fliplr, np.flipud, np.matrix_transpose, np.moveaxis, np.rollaxis, np.rot90,
    np.squeeze, np.swapaxes, np.transpose, sliding_window_view,
]  # fmt: skip
VIEW_METHODS = ["diagonal", "squeeze", "swapaxes", "transpose"]


def is_immutable_index(value: Any) -> bool:
    """Return whether `value` is None, an int or a tuple of ints, so a view can apply it later."""
    if type(value) is tuple:
        return all(type(item) is int for item in value)
    return value is None or type(value) is int


def create_view_decomposition(function: Any) -> Callable[..., Any]:
    max_argument_count = 0 if function.__name__.startswith("atleast") else np.inf

    def apply_view_function(
        builder: DecompositionBuilder, a: Any, /, *args: Any, **keywords: Any
    ) -> Any:
        if not builder.is_lazy(a) or builder.get_layout(a) is None:
            return NotImplemented
        if len(args) > max_argument_count or not keywords.keys() <= {"axis", "axes", "k"}:
            return NotImplemented
        if not all(map(is_immutable_index, (*args, *keywords.values()))):
            return NotImplemented
        return builder.apply_view(a, lambda array: function(array, *args, **keywords))

    return apply_view_function


def copy_with_shape(builder: DecompositionBuilder, a: Any, shape: tuple[int, ...]) -> Any:
    """Return a new C-order array of `shape` with the elements of `a`."""
    return builder.create_array(create_copy_node(builder.get_node(a), shape))


def copy(builder: DecompositionBuilder, a: Any, /) -> Any:
    layout = builder.get_layout(a)
    return NotImplemented if layout is None else copy_with_shape(builder, a, layout.shape)


def copy_keeping_order(builder: DecompositionBuilder, a: Any) -> Any:
    return NotImplemented if builder.get_meta_array(a) is None else copy(builder, a)


def ascontiguousarray(builder: DecompositionBuilder, a: Any) -> Any:
    layout = builder.get_layout(a)
    if layout is None:
        return NotImplemented
    return a if layout.flags.c_contiguous else copy(builder, a)


def flatten(builder: DecompositionBuilder, a: Any, /) -> Any:
    layout = builder.get_layout(a)
    return NotImplemented if layout is None else copy_with_shape(builder, a, (layout.size,))


def reshape(builder: DecompositionBuilder, a: Any, /, *shape: Any) -> Any:
    lengths = shape[0] if len(shape) == 1 and type(shape[0]) is tuple else shape
    layout = builder.get_layout(a) if builder.is_lazy(a) else None
    if layout is None or not (lengths and is_immutable_index(lengths)):
        return NotImplemented
    transform = methodcaller("reshape", lengths, copy=False)
    try:
        transform(layout)
    except ValueError:  # NumPy copies, or raises this error again
        a = copy(builder, a)
    return builder.apply_view(a, transform)


def reshape_function(builder: DecompositionBuilder, a: Any, shape: Any, /) -> Any:
    return reshape(builder, a, shape)


def ravel(builder: DecompositionBuilder, a: Any, /) -> Any:
    layout = builder.get_layout(a)
    if layout is None:
        return NotImplemented
    return reshape(builder, a, -1) if layout.flags.c_contiguous else flatten(builder, a)


LAZY_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    **{function: create_view_decomposition(function) for function in VIEW_FUNCTIONS},
    **{name: create_view_decomposition(getattr(np.ndarray, name)) for name in VIEW_METHODS},
    np.reshape: reshape_function, np.ravel: ravel, "reshape": reshape, "ravel": ravel,
}  # fmt: skip
MOVED_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.copy: copy_keeping_order, np.ascontiguousarray: ascontiguousarray,
    "copy": copy, "flatten": flatten,
}  # fmt: skip
