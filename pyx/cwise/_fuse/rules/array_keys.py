"""Parses a subscript that contains index arrays, and builds the offsets of what it selects.

A key is the tuple of a subscript's components. A row is the subarray that one index selects.
"""

import math
from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwise._cpu.nonzero import flatnonzero
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.rules.joins import convert_number_list
from cwise._fuse.rules.value_ranges import find_interval_within
from cwise._ir.node import Node, create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ir.reductions import apply_op

FULL_SLICE = slice(None)


class IndexedView(NamedTuple):
    """An array after the basic components of a key, with the indexed axes moved to the front."""

    table: NDArray[Any]
    indices: list[Any]  # an integer array in C order, possibly lazy, for each indexed axis
    index_shape: tuple[int, ...]  # their broadcast shape
    result_axis: int = 0  # the position of `index_shape` in the shape of NumPy's result
    is_masked: bool = False  # the indices are those of a mask's true elements

    @property
    def row_shape(self) -> tuple[int, ...]:
        return self.table.shape[len(self.indices) :]


def is_integer(value: Any) -> bool:
    return type(value) is int or (isinstance(value, np.integer) and value.dtype.kind in "iu")


def is_basic_component(component: Any) -> bool:
    if type(component) is slice:
        bounds = component.start, component.stop, component.step
        return all(bound is None or is_integer(bound) for bound in bounds)
    return component is None or component is ... or is_integer(component)


def parse_mask_key(array: NDArray[Any], mask: Any, basic_key: Sequence[Any]) -> IndexedView | None:
    """Parse `array[mask, *basic_key]`. The axes that `mask` covers become one."""
    if mask.shape != array.shape[: mask.ndim]:
        return None
    view = array[*[FULL_SLICE] * mask.ndim, *basic_key]
    table = view.reshape((mask.size, *view.shape[mask.ndim :]), copy=False)
    indices: Any = flatnonzero(mask)
    return IndexedView(table, [indices], indices.shape, is_masked=True)


def parse_integer_key(
    array: NDArray[Any], key: Sequence[Any], shapes: dict[int, tuple[int, ...]]
) -> IndexedView:
    """Parse `array[key]`. `shapes` has the shape of each index array, by its position in `key`."""
    view = array[tuple(FULL_SLICE if i in shapes else x for i, x in enumerate(key))]
    ellipsis_ndim = array.ndim - sum(x is not None and x is not ... for x in key)
    # NumPy counts an integer as an index array when it tests whether those are adjacent.
    axis, axes_by_position = 0, {}
    for position, component in enumerate(key):
        if position in shapes or is_integer(component):
            axes_by_position[position] = axis
        axis += ellipsis_ndim if component is ... else not is_integer(component)
    first, last = min(axes_by_position), max(axes_by_position)
    result_axis = axes_by_position[first] if last - first < len(axes_by_position) else 0
    axes = [axes_by_position[position] for position in shapes]
    table = view.transpose(axes + [x for x in range(view.ndim) if x not in axes])
    distinct_shapes = set(shapes.values())
    shape = np.broadcast_shapes(*distinct_shapes) if len(distinct_shapes) > 1 else None
    indices = [key[position] for position in shapes]
    return IndexedView(table, indices, shape or distinct_shapes.pop(), result_axis)


def parse_key(builder: DecompositionBuilder, array: Any, key: Sequence[Any]) -> IndexedView | None:
    """Parse `array[key]`, after materializing `array`. Return None if NumPy must index it."""
    array = builder.get_layout(builder.materialize(array))
    key = list(map(convert_number_list, key))
    metas = {i: builder.get_meta_array(x) for i, x in enumerate(key) if not is_basic_component(x)}
    if array is None or not metas or any(meta is None for meta in metas.values()):
        return None
    view = None
    try:
        if all(meta.dtype.kind in "iu" for meta in metas.values()):
            view = parse_integer_key(array, key, {i: meta.shape for i, meta in metas.items()})
        elif list(metas) == [0] and metas[0].dtype == np.bool_:
            view = parse_mask_key(array, builder.materialize(key[0]), key[1:])
    except (IndexError, OverflowError, ValueError):
        return None
    return view if view and view.table.size else None


def build_offset_terms(
    builder: DecompositionBuilder, view: IndexedView, strides: Sequence[int], dtype: Any
) -> list[Node] | None:
    """Return `index * stride` for each indexed axis, or None if an index is out of range.

    The terms have `dtype`. With None, they have the dtypes of the indices if those are the offsets.
    """
    terms = []
    for index, length, stride in zip(view.indices, view.table.shape, strides, strict=False):
        term = builder.get_operand_node(index)
        interval = find_interval_within(builder, term, (-length, length - 1))
        if interval is None:
            return None
        if term.dtype != (dtype or np.int64) and (dtype or interval[0] < 0):
            term = create_op_node(OPERATIONS["astype"], term, dtype=dtype or np.int64)
        if interval[0] < 0:
            term = apply_op("where", apply_op("less", term, 0), apply_op("add", term, length), term)
        terms.append(term if stride == 1 else apply_op("multiply", term, stride))
    return terms


def add_nodes(nodes: Sequence[Node]) -> Node:
    return reduce(partial(apply_op, "add"), nodes)


def merge_indexed_axes(builder: DecompositionBuilder, view: IndexedView) -> IndexedView | None:
    """Return an equivalent of `view` with one indexed axis, or None if that is impossible.

    If `view` has several index arrays, their ranges are checked.
    """
    if len(view.indices) == 1:
        return view
    try:
        table = view.table.reshape((-1, *view.row_shape), copy=False)
    except ValueError:
        return None
    lengths = view.table.shape[: len(view.indices)]
    strides = [math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
    terms = build_offset_terms(builder, view, strides, np.int64)
    if terms is None:
        return None
    return view._replace(table=table, indices=[builder.create_array(add_nodes(terms))])
