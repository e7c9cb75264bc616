"""Decompositions of `nonzero`, and of the reductions of a selection, which is a lazy `x[mask]`.

`decomposition_builder.pyx` defines decomposition.
"""

from functools import partial
from typing import Any

import numpy as np

from cwise._cpu import nonzero
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.tracer.external_arrays import SELECTION_ADAPTER
from cwise._ir.node import NodeKind
from cwise._ir.reductions import build_reduction

# If a smaller fraction of the elements is selected, copying them is faster than reading all.
MIN_SELECTED_FRACTION = 1 / 16
MAX_EXTRA_MASK_BYTES = 8 << 20  # of a mask that eager code does not allocate


def find_nonzero(kernel: Any, builder: DecompositionBuilder, a: Any, /) -> Any:
    layout = builder.get_layout(a)
    if layout is None:
        return NotImplemented
    if layout.dtype != np.bool_ and layout.size > MAX_EXTRA_MASK_BYTES and not builder.is_lazy(a):
        return NotImplemented
    mask = a if layout.dtype == np.bool_ else builder.call(np.not_equal, a, 0)
    return kernel(builder.materialize(mask))


def get_extremum_identity(name: str, dtype: np.dtype[Any]) -> Any:
    if dtype.kind == "f":
        return -np.inf if name == "max" else np.inf
    if dtype.kind == "b":
        return name == "min"
    return np.iinfo(dtype).min if name == "max" else np.iinfo(dtype).max


def reduce_selection(name: str, builder: DecompositionBuilder, selection: Any, /) -> Any:
    """Record the reduction `name` of all elements as one with `where=mask`."""
    if selection.adapter is not SELECTION_ADAPTER or selection.node.dtype.char not in "?bhilBHILfd":
        return NotImplemented
    source, mask_node = selection.node.operands
    if mask_node.kind != NodeKind.INPUT:
        builder.materialize(builder.create_array(mask_node))
    mask = mask_node.value
    selected_count = np.count_nonzero(mask)
    if not selected_count:  # NumPy may warn or raise
        return NotImplemented
    if selected_count < MIN_SELECTED_FRACTION * mask.size:
        selected = source.value[mask] if source.kind == NodeKind.INPUT else selection
        return getattr(builder.materialize(selected), name)()
    initial = get_extremum_identity(name, source.dtype) if name in ("max", "min") else None
    node = build_reduction(name, source, (1 << mask.ndim) - 1, False, None, 0, initial, mask_node)
    result = builder.create_array(node)
    # An integer scalar is never lazy, because NumPy checks its arithmetic for overflow.
    return result if node.dtype.kind == "f" else builder.materialize(result)


FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.flatnonzero: partial(find_nonzero, nonzero.flatnonzero),
    **dict.fromkeys([np.nonzero, "nonzero", np.where], partial(find_nonzero, nonzero.nonzero)),
}
SELECTION_DECOMPOSITIONS: dict[Any, Any] = {
    key: partial(reduce_selection, name)
    for name in ("sum", "mean", "var", "std", "max", "min")
    for key in (name, getattr(np, name))
}
