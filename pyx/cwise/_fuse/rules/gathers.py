"""Decompositions of `array[indices]`, `take` and `take_along_axis`.

`decomposition_builder.pyx` defines decomposition, and `array_keys.py` defines key and row.
"""

import math
from collections.abc import Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from cwise._api.indexing import try_take
from cwise._cpu.row_gather import take_rows
from cwise._fuse.rules.array_keys import (
    IndexedView,
    add_nodes,
    build_offset_terms,
    merge_indexed_axes,
    parse_key,
)
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.rules.decompositions import is_valid_axis
from cwise._fuse.rules.joins import MAX_LIST_LENGTH, convert_number_list, stack
from cwise._ir.node import Node
from cwise._ir.reductions import apply_op
from cwise._ir.table_lookups import TableLayout, build_gather_node, get_table_layout
from cwise._ir.views import create_copy_node

MAX_RESULT_NDIM = 8
MAX_UNROLLED_ROW_SIZE = 4  # the compiler unrolls such a last axis
MAX_GATHERED_ROW_SIZE = 16  # NumPy copies a longer row faster than a gather of its elements
MIN_COPIED_ROW_BYTES = 8  # the row kernel's int64 indices must not be larger than its result
TAKE_THRESHOLD_MULTIPLIER = 3


def build_offsets(
    builder: DecompositionBuilder, view: IndexedView, layout: TableLayout
) -> Node | None:
    """Return the offset of each selected element, or None if an index is out of range."""
    dtype: Any = np.int32 if max(layout.length, *view.table.shape) < 2**31 else np.int64
    terms = build_offset_terms(
        builder, view, layout.strides, None if layout.strides == (1,) else dtype
    )
    if terms is None:
        return None
    row_shape, row_offsets = view.row_shape, np.array(layout.origin, dtype)
    if not row_shape:
        return (
            apply_op("add", add_nodes(terms), layout.origin) if layout.origin else add_nodes(terms)
        )
    for length, stride in zip(row_shape, layout.strides[len(terms) :], strict=True):
        row_offsets = row_offsets[..., None] + np.arange(length, dtype=dtype) * stride
    # If the last term is broadcast, the row offsets are added to it first, on fewer elements.
    is_broadcast = terms[-1].shape != view.index_shape
    terms = [add_nodes(terms[:-1]), terms[-1]] if is_broadcast else [add_nodes(terms)]
    terms = [create_copy_node(term, term.shape + (1,) * len(row_shape)) for term in terms]
    return add_nodes([*terms[:-1], apply_op("add", terms[-1], row_offsets)])


def gather_elements(builder: DecompositionBuilder, view: IndexedView) -> Any:
    layout = get_table_layout(view.table)
    offsets = layout and build_offsets(builder, view, layout)
    node = offsets and build_gather_node(view.table, offsets)
    return NotImplemented if node is None else builder.create_array(node)


def copy_rows(builder: DecompositionBuilder, view: IndexedView) -> Any:
    merged = merge_indexed_axes(builder, view)
    rows = merged and take_rows(merged.table, builder.materialize(merged.indices[0]))
    return NotImplemented if rows is None else rows


def stack_rows(builder: DecompositionBuilder, view: IndexedView) -> Any:
    """Record a few long rows, such as the channels in `image[..., [2, 1, 0]]`, as views."""
    indices = builder.materialize(view.indices[0]).tolist()
    if not all(-len(view.table) <= index < len(view.table) for index in indices):
        return NotImplemented
    return stack(builder, [view.table[index] for index in indices])


def gather_in_c_order(builder: DecompositionBuilder, view: IndexedView, is_operand: bool) -> Any:
    """Return the selected rows, with the axes of the indices first."""
    table, row_size = view.table, math.prod(view.row_shape)
    # The caller has tested the size. This excludes an empty result, and one beyond any memory.
    if not builder.is_large(math.prod(view.index_shape) * row_size, multiplier=0):
        return NotImplemented
    if len(view.index_shape) + len(view.row_shape) > MAX_RESULT_NDIM:
        return NotImplemented
    # NumPy's result keeps the memory order of a row.
    if len(view.row_shape) > 1 and builder.get_meta_array(table[(0,) * len(view.indices)]) is None:
        return NotImplemented
    # The row kernel is the fastest for contiguous rows, but `X[mask].mean(0)` stores no selection.
    prefers_gather = (is_operand and view.is_masked) or not table.flags.c_contiguous
    max_row_size = MAX_GATHERED_ROW_SIZE if prefers_gather else MAX_UNROLLED_ROW_SIZE
    if row_size <= max_row_size or row_size * table.itemsize < MIN_COPIED_ROW_BYTES:
        return gather_elements(builder, view)
    if table.flags.c_contiguous:
        return copy_rows(builder, view)
    has_few_rows = len(view.indices) == len(view.index_shape) == 1 and (
        view.index_shape[0] <= MAX_LIST_LENGTH
    )
    return stack_rows(builder, view) if has_few_rows else NotImplemented


def gather(
    builder: DecompositionBuilder, array: Any, key: Sequence[Any], is_operand: bool = False
) -> Any:
    """Return `array[key]`. `is_operand` is true if an op reads the result."""
    view = parse_key(builder, array, key)
    if view is None:
        return NotImplemented
    result = gather_in_c_order(builder, view, is_operand)
    if result is NotImplemented or not view.result_axis:
        return result
    # As in NumPy, the axes of the indices remain the outermost in memory.
    axes = list(range(len(view.index_shape), len(view.index_shape) + len(view.row_shape)))
    axes[view.result_axis : view.result_axis] = range(len(view.index_shape))
    return builder.apply_view(result, methodcaller("transpose", axes))


def take(
    builder: DecompositionBuilder, a: Any, /, indices: Any, axis: Any = None, *, mode: Any = "raise"
) -> Any:
    indices = convert_number_list(indices)
    index_layout, layout = builder.get_layout(indices), builder.get_layout(a)
    if index_layout is None or index_layout.dtype.char not in "bhilBHI" or type(mode) is not str:
        return NotImplemented
    if not is_valid_axis(0 if axis is None else axis, layout):
        return NotImplemented
    length = layout.size if axis is None else layout.shape[axis]
    if not builder.is_large(index_layout.size * (layout.size // length), TAKE_THRESHOLD_MULTIPLIER):
        return NotImplemented
    a = builder.materialize(a)
    if mode == "wrap":
        indices = builder.call(np.remainder, indices, np.int64(length))
    elif mode == "clip":
        indices = builder.call(np.clip, indices, np.int64(0), np.int64(length - 1))
    elif mode != "raise":
        return NotImplemented
    result = NotImplemented
    if axis is None or axis % a.ndim == 0:
        result = gather(builder, a.ravel() if axis is None else a, [indices])
    if result is NotImplemented:
        result = try_take(a, builder.materialize(indices), axis, None, "raise")
    return NotImplemented if result is None else result


def take_along_axis(builder: DecompositionBuilder, arr: Any, indices: Any, axis: Any) -> Any:
    index_layout, layout = builder.get_layout(indices), builder.get_layout(arr)
    if index_layout is None or not (
        is_valid_axis(axis, layout) and index_layout.dtype.kind in "iu"
    ):
        return NotImplemented
    if index_layout.ndim != layout.ndim or not builder.is_large(index_layout.size):
        return NotImplemented
    key = [
        indices
        if i == axis % layout.ndim
        else np.arange(length).reshape(-1, *[1] * (layout.ndim - 1 - i))
        for i, length in enumerate(layout.shape)
    ]
    return gather(builder, arr, key)


LARGEST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.take: take, "take": take, np.take_along_axis: take_along_axis,
}  # fmt: skip
