"""Bounds the values of an integer array, by interval analysis of its ops or by reading it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwise._cpu.index_range import find_largest_index
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._ir.node import Node, NodeKind
from cwise._ir.reductions import build_reduction
from cwise._ir.table_lookups import GATHER, SEARCHES
from cwise._ops.lowering import lower_op

type Interval = tuple[int, int]  # the inclusive bounds

MAX_ANALYSIS_DEPTH = 6  # levels of ops
# The analysis reads an input only if the analyzed array has this many times more elements.
MIN_ELEMENTS_PER_READ = 16
MAX_EAGER_READ_COUNT = 1 << 14  # NumPy finds the extrema of so few elements faster than a graph
DTYPE_INTERVALS: dict[Any, Interval] = {np.dtype(bool): (0, 1)} | {
    np.dtype(char): (np.iinfo(char).min, np.iinfo(char).max) for char in "bhilBHIL"
}


def bound_product(a: Interval, b: Interval) -> Interval:
    products = [x * y for x in a for y in b]
    return min(products), max(products)


def bound_quotient(a: Interval, b: Interval) -> Interval | None:
    quotients = [x // y for x in a for y in b] if b[0] > 0 else None
    return (min(quotients), max(quotients)) if quotients else None


def bound_bitwise_and(a: Interval, b: Interval) -> Interval | None:
    upper_bounds = [high for low, high in (a, b) if low >= 0]
    return (0, min(upper_bounds)) if upper_bounds else None


def bound_right_shift(a: Interval, b: Interval) -> Interval | None:
    return (a[0] >> b[1], a[1] >> b[0]) if min(a[0], b[0]) >= 0 else None


def bound_union(a: Interval, b: Interval) -> Interval:
    return min(a[0], b[0]), max(a[1], b[1])


# Each rule maps the intervals of an op's operands to that of its exact result, or to None.
OP_RULES: dict[str, Callable[..., Interval | None]] = {
    "astype": lambda a: a,
    "add": lambda a, b: (a[0] + b[0], a[1] + b[1]),
    "subtract": lambda a, b: (a[0] - b[1], a[1] - b[0]),
    "multiply": bound_product,
    "floor_divide": bound_quotient,
    "remainder": lambda a, b: (0, b[1] - 1) if b[0] > 0 else None,
    "bitwise_and": bound_bitwise_and,
    "right_shift": bound_right_shift,
    "minimum": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "maximum": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "clip": lambda a, low, high: (min(max(a[0], low[0]), high[0]), min(max(a[1], low[1]), high[1])),
    "where": lambda condition, a, b: bound_union(a, b),
}


def contains_interval(outer: Interval, inner: Interval) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


def read_nonnegative_interval(array: NDArray[Any]) -> Interval | None:
    """Return `(0, array.max())` if the range kernel can read `array` and no value is negative."""
    if not (array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative):
        return None
    largest = find_largest_index(array.ravel())
    return None if largest is None else (0, largest)


def bound_leaf(value: Any, max_read_count: int) -> Interval | None:
    if type(value) is not np.ndarray:
        return (int(value), int(value)) if isinstance(value, (int, np.integer)) else None
    if value.dtype.kind not in "iu" or value.size > max_read_count:
        return None
    return read_nonnegative_interval(value) or (int(value.min()), int(value.max()))


def bound_op(node: Node, max_read_count: int, depth: int) -> Interval | None:
    """Return an interval for an integer `node` that is not a leaf, ignoring overflow, or None."""
    operation, operands = node.operation, node.operands
    if operation is GATHER:
        return bound_leaf(operands[1].value, max_read_count)
    if operation in SEARCHES.values():
        return 0, operands[2].value
    if operation is None:
        rule = OP_RULES["astype"] if node.kind == NodeKind.VIEW else bound_union
    elif node.kind == NodeKind.REDUCE and operation.name == "find":
        return 0, math.prod(operands[0].shape) // math.prod(node.shape) - 1
    elif node.kind == NodeKind.REDUCE and operation.name in ("squeeze", "max", "min"):
        rule = OP_RULES["astype"]
    elif operation.lowering_function is lower_op and operation.name in OP_RULES:
        rule = OP_RULES[operation.name]
    else:
        return None
    intervals: list[Any] = [bound_node(operand, max_read_count, depth - 1) for operand in operands]
    # Each operand is cast to the result dtype, which must preserve its values.
    if all(x and contains_interval(DTYPE_INTERVALS[node.dtype], x) for x in intervals):
        return rule(*intervals)
    return None


def bound_node(node: Node, max_read_count: int, depth: int) -> Interval | None:
    """Return an interval that contains the values of `node`; None unless those are integers."""
    limits = DTYPE_INTERVALS.get(node.dtype)
    if node.kind == NodeKind.INPUT:
        return bound_leaf(node.value, max_read_count) or limits
    if limits is None or not depth or node.dtype == np.bool_:
        return limits
    interval = bound_op(node, max_read_count, depth)
    return interval if interval and contains_interval(limits, interval) else limits


def measure_interval(builder: DecompositionBuilder, node: Node) -> Interval:
    """Read `node` in one pass. The compiler also stores a live node that is costly to recompute."""
    if node.kind == NodeKind.INPUT:
        array = node.value
        if interval := bound_leaf(array, MAX_EAGER_READ_COUNT) or read_nonnegative_interval(array):
            return interval
    axis_mask = (1 << len(node.shape)) - 1
    extrema = [build_reduction(name, node, axis_mask, False) for name in ("min", "max")]
    lazy_extrema = builder.create_sequence([builder.create_array(x) for x in extrema])
    low, high = builder.materialize(lazy_extrema)
    return int(low), int(high)


def find_interval_within(
    builder: DecompositionBuilder, node: Node, limits: Interval
) -> Interval | None:
    """Return an interval within `limits` that contains the integer array `node`, if there is one.

    The array is read only if its dtype and ops do not prove that.
    """
    interval = bound_node(node, math.prod(node.shape) // MIN_ELEMENTS_PER_READ, MAX_ANALYSIS_DEPTH)
    if interval is None or not contains_interval(limits, interval):
        interval = measure_interval(builder, node)
    return interval if contains_interval(limits, interval) else None
