"""Decompositions of the NumPy functions that join or repeat arrays, as CONCAT and VIEW nodes.

`decomposition_builder.pyx` defines decomposition.
"""

import math
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.rules.decompositions import NUMBER_TYPES, build_axis_key, is_valid_axis
from cwise._fuse.rules.view_functions import is_immutable_index
from cwise._ir.node import Node, create_leaf, create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ir.views import create_concat_node, create_copy_node, create_slice_node

MAX_PART_COUNT = 64  # each part is an output of the fusion group
ROLL_READ_COUNT = 2  # an array is usually combined with its rolled copy
MAX_LIST_LENGTH = 16  # of a list of numbers that is one of the parts
# For each mode of `np.pad`, the slices that fill `width` elements before and after `length` ones.
PADDING_SLICES: dict[str, Callable[[int, int], tuple[range, range]]] = {
    "edge": lambda width, length: (range(1), range(length - 1, length)),
    "wrap": lambda width, length: (range(length - width, length), range(width)),
    "reflect": lambda width, length: (
        range(width, 0, -1),
        range(length - 2, length - 2 - width, -1),
    ),
    "symmetric": lambda width, length: (
        range(width - 1, -1, -1),
        range(length - 1, length - 1 - width, -1),
    ),
}


def convert_number_list(value: Any) -> Any:
    """Return a short list of numbers as an array, and any other value unchanged."""
    is_short_list = type(value) in (list, tuple) and len(value) <= MAX_LIST_LENGTH
    if is_short_list and all(type(x) in NUMBER_TYPES or isinstance(x, np.number) for x in value):
        return np.array(value)
    return value


def join_arrays(
    builder: DecompositionBuilder, arrays: Any, axis: Any, transform: Any = None
) -> Any:
    """Concatenate the views `transform(array)` of `arrays` along `axis`."""
    values = builder.get_elements(arrays)
    if not 0 < len(values) <= MAX_PART_COUNT or type(axis) is not int:
        return NotImplemented
    values = list(map(convert_number_list, values))
    metas = list(map(builder.get_meta_array, values))
    if any(meta is None for meta in metas):
        return NotImplemented
    metas = list(map(transform, metas)) if transform else metas
    if not all(is_valid_axis(axis, meta) for meta in metas):
        return NotImplemented
    axis %= metas[0].ndim
    if len({(meta.ndim, meta.shape[:axis], meta.shape[axis + 1 :]) for meta in metas}) > 1:
        return NotImplemented
    dtype, parts = np.result_type(*[meta.dtype for meta in metas]), []
    for value, meta in zip(values, metas, strict=True):
        node = builder.get_node(value)
        if node.shape != meta.shape:  # a transform only inserts axes of length 1
            node = create_copy_node(node, meta.shape)
        if meta.dtype != dtype:
            node = create_op_node(OPERATIONS["astype"], node, dtype=dtype)
        parts.append(node)
    return builder.create_array(create_concat_node(parts, axis))


def concatenate(builder: DecompositionBuilder, arrays: Any, /, axis: Any = 0) -> Any:
    return join_arrays(builder, arrays, axis)


def stack(builder: DecompositionBuilder, arrays: Any, axis: Any = 0) -> Any:
    metas = list(map(builder.get_meta_array, builder.get_elements(arrays)[:MAX_PART_COUNT]))
    if not metas or not all(is_valid_axis(axis, meta, 1) for meta in metas):
        return NotImplemented
    if len({meta.shape for meta in metas}) > 1:
        return NotImplemented
    key = build_axis_key(axis % (metas[0].ndim + 1), None)
    return join_arrays(builder, arrays, axis, itemgetter(key))


def hstack(builder: DecompositionBuilder, tup: Any) -> Any:
    values = builder.get_elements(tup)
    first = builder.get_layout(convert_number_list(values[0])) if values else None
    return NotImplemented if first is None else join_arrays(builder, tup, int(first.ndim > 1))


def vstack(builder: DecompositionBuilder, tup: Any) -> Any:
    return join_arrays(builder, tup, 0, np.atleast_2d)


def dstack(builder: DecompositionBuilder, tup: Any) -> Any:
    return join_arrays(builder, tup, 2, np.atleast_3d)


def column_stack(builder: DecompositionBuilder, tup: Any) -> Any:
    return join_arrays(builder, tup, 1, lambda array: array[:, None] if array.ndim < 2 else array)


def append(builder: DecompositionBuilder, arr: Any, values: Any, axis: Any = None) -> Any:
    if axis is not None:
        return join_arrays(builder, (arr, values), axis)
    parts = [
        [x] if type(x) in NUMBER_TYPES or isinstance(x, np.number) else x for x in (arr, values)
    ]
    layouts = [builder.get_layout(convert_number_list(x)) for x in parts]
    are_vectors = all(layout is not None and layout.ndim == 1 for layout in layouts)
    return join_arrays(builder, parts, 0) if are_vectors else NotImplemented


def roll_node(node: Node, shift: int, axis: int) -> Node:
    length = node.shape[axis]
    if not (shift := shift % length):
        return create_copy_node(node, node.shape)
    ranges = range(length - shift, length), range(length - shift)
    return create_concat_node([create_slice_node(node, axis, x, len(x)) for x in ranges], axis)


def roll(builder: DecompositionBuilder, a: Any, shift: Any, axis: Any = None) -> Any:
    meta = builder.get_meta_array(a)
    shifts, axes = (x if type(x) in (tuple, list) else (x,) for x in (shift, axis))
    if meta is None or not all(isinstance(x, int | np.signedinteger) for x in shifts):
        return NotImplemented
    if axis is None and len(shifts) == 1:
        node = create_copy_node(builder.get_node(a, ROLL_READ_COUNT), (meta.size,))
        node = roll_node(node, int(shifts[0]), 0)
        return builder.create_array(create_copy_node(node, meta.shape) if meta.ndim > 1 else node)
    shifts = shifts * len(axes) if len(shifts) == 1 else shifts
    if not 0 < len(axes) == len(shifts) <= meta.ndim:
        return NotImplemented
    if not all(is_valid_axis(x, meta) for x in axes):
        return NotImplemented
    node = builder.get_node(a, ROLL_READ_COUNT)
    for axis_shift, rolled_axis in zip(shifts, axes, strict=True):
        node = roll_node(node, int(axis_shift), rolled_axis % meta.ndim)
    return builder.create_array(node)


def parse_pad_widths(pad_width: Any, ndim: int) -> list[list[int]] | None:
    """Return the widths before and after each axis, or None for an unusual `pad_width`."""
    rows = pad_width if type(pad_width) in (tuple, list) else [pad_width]
    if all(type(width) is int for width in rows):
        rows = [rows]
    if len(rows) not in (1, ndim) or not all(type(row) in (tuple, list) for row in rows):
        return None
    if {len(row) for row in rows} not in ({1}, {2}):
        return None
    if not all(type(width) is int and width >= 0 for row in rows for width in row):
        return None
    return [[row[0], row[-1]] for row in rows] * (ndim // len(rows))


def pad_axis(node: Node, axis: int, widths: Sequence[int], mode: str, fill: Node) -> Node:
    parts = [node]
    for side, width in enumerate(widths):
        if width and mode == "constant":
            part = create_copy_node(fill, (*node.shape[:axis], width, *node.shape[axis + 1 :]))
        elif width:
            indices = PADDING_SLICES[mode](width, node.shape[axis])[side]
            part = create_slice_node(node, axis, indices, width)
        else:
            continue
        parts.insert(len(parts) * side, part)
    return create_concat_node(parts, axis) if len(parts) > 1 else node


def pad(
    builder: DecompositionBuilder,
    array: Any,
    pad_width: Any,
    mode: Any = "constant",
    **options: Any,
) -> Any:
    layout = builder.get_layout(array)
    if layout is None or layout.flags.fnc or type(mode) is not str:
        return NotImplemented
    widths = parse_pad_widths(pad_width, layout.ndim)
    if not widths or not 0 < sum(map(any, widths)) <= 3 or max(map(max, widths)) > layout.size:
        return NotImplemented
    fill = np.zeros(1, layout.dtype)
    if mode == "constant" and options.keys() <= {"constant_values"}:
        value = options.get("constant_values", 0)
        if type(value) not in NUMBER_TYPES and not isinstance(value, np.number):
            return NotImplemented
        fill = np.pad(fill, (1, 0), constant_values=value) if options else fill
    elif options or mode not in PADDING_SLICES:
        return NotImplemented
    elif mode != "edge" and any(max(x) >= n for x, n in zip(widths, layout.shape, strict=True)):
        return NotImplemented  # the padding repeats
    node = builder.get_node(array)
    for axis in reversed(range(layout.ndim)):  # so that the first cut is along the first axis
        node = pad_axis(node, axis, widths[axis], mode, create_leaf(fill[0]))
    return builder.create_array(node)


def repeat_elements(
    builder: DecompositionBuilder,
    a: Any,
    shape: Sequence[int],
    counts: Sequence[int],
    is_tiled: bool,
) -> Any:
    """Reshape `a` to `shape`, and repeat each element, or axis if `is_tiled`, `counts` times."""
    result_shape = tuple(length * count for length, count in zip(shape, counts, strict=True))
    if (
        min(counts) < 1
        or max(counts) == 1
        or not builder.is_worth_moving(math.prod(result_shape), a)
    ):
        return NotImplemented
    node = create_copy_node(builder.get_node(a), tuple(shape))
    for axis, count in enumerate(counts):
        if count > 1:
            new_axis = axis if is_tiled else axis + 1
            node = create_copy_node(node, (*node.shape[:new_axis], 1, *node.shape[new_axis:]))
            node = create_slice_node(node, new_axis, range(1), count)
            node = create_copy_node(node, (*result_shape[: axis + 1], *shape[axis + 1 :]))
    return builder.create_array(node)


def tile(builder: DecompositionBuilder, A: Any, reps: Any) -> Any:
    A = convert_number_list(A)
    counts, meta = reps if type(reps) is tuple else (reps,), builder.get_meta_array(A)
    if meta is None or not is_immutable_index(counts) or not 0 < len(counts) <= meta.ndim + 2:
        return NotImplemented
    shape = (1,) * (len(counts) - meta.ndim) + meta.shape
    return repeat_elements(builder, A, shape, (1,) * (len(shape) - len(counts)) + counts, True)


def repeat(builder: DecompositionBuilder, a: Any, repeats: Any, axis: Any = None) -> Any:
    layout = builder.get_layout(a)
    if layout is None or type(repeats) is not int:
        return NotImplemented
    if axis is None:
        return repeat_elements(builder, a, [layout.size], [repeats], False)
    if not is_valid_axis(axis, layout):
        return NotImplemented
    counts = [repeats if i == axis % layout.ndim else 1 for i in range(layout.ndim)]
    return repeat_elements(builder, a, layout.shape, counts, False)


def meshgrid(builder: DecompositionBuilder, *xi: Any, indexing: Any = "xy") -> Any:
    layouts = list(map(builder.get_layout, xi))
    if not 1 < len(xi) <= 4 or any(layout is None or layout.ndim > 1 for layout in layouts):
        return NotImplemented
    if type(indexing) is not str or indexing not in ("xy", "ij"):
        return NotImplemented
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" else list(range(len(xi)))
    shape = tuple(layouts[axis].size for axis in axes)
    if not builder.is_worth_moving(math.prod(shape)):
        return NotImplemented
    grids = []
    for value, grid_axis in zip(xi, axes, strict=True):
        lengths = tuple(length if axis == grid_axis else 1 for axis, length in enumerate(shape))
        node = create_copy_node(builder.get_node(value), lengths)
        for axis, length in enumerate(shape):
            if axis != grid_axis:
                node = create_slice_node(node, axis, range(1), length)
        grids.append(builder.create_array(node))
    return builder.create_sequence(tuple(grids))


MOVED_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.concatenate: concatenate, np.stack: stack, np.hstack: hstack, np.vstack: vstack,
    np.dstack: dstack, np.column_stack: column_stack, np.roll: roll, np.pad: pad,
}  # fmt: skip
ARGUMENT_PRODUCT_DECOMPOSITIONS: dict[Any, Any] = {
    np.tile: tile, np.repeat: repeat, np.meshgrid: meshgrid, "repeat": repeat,
    np.append: append,
}  # fmt: skip
