"""Decompositions of `array[indices] = values`, `ufunc.at` and `bincount`, which run at once.

Lazy indices and values are materialized in one pass, which is faster than cache-sized chunks.
`decomposition_builder.pyx` defines decomposition, and `array_keys.py` defines key and row.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cwise._cpu import scatters
from cwise._cpu.indexing_support import is_index_array
from cwise._fuse.rules.array_keys import IndexedView, merge_indexed_axes, parse_key
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder

MAX_EXTRA_INDEX_BYTES = 8 << 20  # beyond the index arrays that eager code allocates


def is_iterated_forward(builder: DecompositionBuilder, value: Any) -> bool:
    """Return whether `value` cannot make NumPy's iteration order differ from C order."""
    layout = builder.get_layout(value)
    return layout is None or (
        builder.get_meta_array(value) is not None and min(layout.strides) >= 0
    )


def exceeds_index_memory_limit(builder: DecompositionBuilder, view: IndexedView) -> bool:
    """Return whether the indices of `view` need a flat copy that is too large. NumPy makes none."""
    layouts = [builder.get_layout(index) for index in view.indices]
    if len(layouts) == 1 and (layouts[0].ndim == 1 or layouts[0].flags.c_contiguous):
        return False
    eager_bytes = sum(
        layout.nbytes
        for index, layout in zip(view.indices, layouts, strict=True)
        if builder.is_lazy(index)
    )
    copy_bytes = math.prod(view.index_shape) * scatters.INT64.itemsize
    return bool(copy_bytes > eager_bytes + MAX_EXTRA_INDEX_BYTES)


def scatter(
    ufunc: np.ufunc | None,
    builder: DecompositionBuilder,
    array: Any,
    key: Sequence[Any],
    values: Any,
) -> Any:
    """Run `ufunc.at(array, key, values)`, or `array[key] = values` if `ufunc` is None."""
    view = parse_key(builder, array, key)
    if view is None or view.result_axis:
        return NotImplemented
    if not builder.is_large(math.prod(view.index_shape + view.row_shape)):
        return NotImplemented
    if not all(is_iterated_forward(builder, x) for x in (*view.indices, values)):
        return NotImplemented
    if exceeds_index_memory_limit(builder, view):
        return NotImplemented
    view = merge_indexed_axes(builder, view)
    if view is None:
        return NotImplemented
    indices, values = builder.materialize(builder.create_sequence([view.indices[0], values]))
    if not (is_index_array(indices) and builder.prepare_write(builder.materialize(array))):
        return NotImplemented
    indices = np.ascontiguousarray(indices) if indices.ndim > 1 else indices
    result = scatters.scatter(ufunc, view.table, indices, values)
    return NotImplemented if result is None else None


def apply_at(ufunc: np.ufunc, builder: DecompositionBuilder, a: Any, key: Any, b: Any, /) -> Any:
    return scatter(ufunc, builder, a, key if type(key) is tuple else [key], b)


def bincount(
    builder: DecompositionBuilder, x: Any, /, weights: Any = None, minlength: Any = 0
) -> Any:
    x, weights = builder.materialize(builder.create_sequence([x, weights]))
    result = scatters.bincount(x, weights, minlength)
    return NotImplemented if result is None else result


FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {np.bincount: bincount}
LARGEST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    ufunc.at: partial(apply_at, ufunc) for ufunc in (np.add, np.maximum, np.minimum)
}
