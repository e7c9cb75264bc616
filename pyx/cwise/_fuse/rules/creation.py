"""Decompositions of the NumPy functions that create constant arrays and ranges.

`decomposition_builder.pyx` defines decomposition.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.rules.decompositions import NUMBER_TYPES
from cwise._ir.node import Node, create_leaf
from cwise._ir.reductions import apply_op
from cwise._ir.views import create_concat_node, create_copy_node

MAX_NDIM = 8
# A range is the sum of a column of row starts and one row of offsets, followed by a tail.
RANGE_ROW_LENGTH = 2048
RANGE_THRESHOLD_MULTIPLIER = 8  # NumPy is faster while a range fits the cache


def full(builder: DecompositionBuilder, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    lengths = tuple(shape) if type(shape) in (tuple, list) else (shape,)
    if not 0 < len(lengths) <= MAX_NDIM or not all(type(x) is int and x > 0 for x in lengths):
        return NotImplemented
    is_number = type(fill_value) in NUMBER_TYPES or type(fill_value) in np.ScalarType
    if not (is_number and builder.is_worth_moving(math.prod(lengths))):
        return NotImplemented
    dtype = builder.get_dtype(np.asarray(fill_value).dtype if dtype is None else dtype)
    if dtype is None:
        return NotImplemented
    scalar = np.full(1, fill_value, dtype)[0]  # raises and warns as the eager call would
    return builder.create_array(create_copy_node(create_leaf(scalar), lengths))


def fill_shape(value: int, builder: DecompositionBuilder, shape: Any, dtype: Any = None) -> Any:
    return full(builder, shape, value, float if dtype is None else dtype)


def full_like(builder: DecompositionBuilder, a: Any, fill_value: Any, dtype: Any = None) -> Any:
    if (meta := builder.get_meta_array(a)) is None:
        return NotImplemented
    return full(builder, meta.shape, fill_value, meta.dtype if dtype is None else dtype)


def fill_like(value: int, builder: DecompositionBuilder, a: Any, dtype: Any = None) -> Any:
    return full_like(builder, a, value, dtype)


def create_range_parts(start: int, step: int, count: int, dtype: Any) -> tuple[Node, Any]:
    """Return the whole rows of an integer range as a node, and the nonempty tail as an array."""
    row_count = (count - 1) // RANGE_ROW_LENGTH
    row_starts = start + step * RANGE_ROW_LENGTH * np.arange(row_count + 1)
    offsets = step * np.arange(RANGE_ROW_LENGTH)
    tail = row_starts[-1] + offsets[: count - row_count * RANGE_ROW_LENGTH]
    rows = apply_op("add", row_starts[:-1, None].astype(dtype), offsets.astype(dtype))
    return create_copy_node(rows, (row_count * RANGE_ROW_LENGTH,)), tail.astype(dtype)


def is_long_range(builder: DecompositionBuilder, count: int) -> bool:
    return count > RANGE_ROW_LENGTH and builder.is_large(count, RANGE_THRESHOLD_MULTIPLIER)


def arange(builder: DecompositionBuilder, *bounds: Any, dtype: Any = np.int64) -> Any:
    dtype = builder.get_dtype(dtype)
    if not 0 < len(bounds) <= 3 or dtype is None or dtype.itemsize < 4:
        return NotImplemented
    # Within this limit, every element and every difference of two is exact in `dtype`.
    limit = 1 << (23 if dtype == np.float32 else 30 if dtype.itemsize == 4 else 50)
    if dtype.kind == "u" or not all(type(x) is int and abs(x) < limit for x in bounds):
        return NotImplemented
    if 0 in bounds[2:] or not is_long_range(builder, len(indices := range(*bounds))):
        return NotImplemented
    rows, tail = create_range_parts(indices.start, indices.step, len(indices), dtype)
    return builder.create_array(create_concat_node([rows, create_leaf(tail)], 0))


def linspace(
    builder: DecompositionBuilder, start: Any, stop: Any, num: Any = 50, endpoint: Any = True
) -> Any:
    if not all(type(x) in (int, float, np.float64) and abs(x) < 1e18 for x in (start, stop)):
        return NotImplemented
    if type(num) is not int or type(endpoint) is not bool or not is_long_range(builder, num):
        return NotImplemented
    start, stop = float(start), float(stop)
    if not (step := (stop - start) / (num - endpoint)):
        return NotImplemented
    rows, tail = create_range_parts(0, 1, num, np.float64)
    rows = apply_op("add", apply_op("multiply", rows, step), start)
    tail = tail * step + start
    if endpoint:
        tail[-1] = stop
    return builder.create_array(create_concat_node([rows, create_leaf(tail)], 0))


MOVED_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.zeros_like: partial(fill_like, 0), np.ones_like: partial(fill_like, 1),
    np.full_like: full_like,
}  # fmt: skip
ARGUMENT_PRODUCT_DECOMPOSITIONS: dict[Any, Any] = {
    np.zeros: partial(fill_shape, 0), np.ones: partial(fill_shape, 1), np.full: full,
    np.arange: arange, np.linspace: linspace,
}  # fmt: skip
