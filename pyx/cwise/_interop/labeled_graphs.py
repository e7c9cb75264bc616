"""Builds the graphs that the pandas and xarray adapters share: aligned views and reductions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cwise._ir.buffer_ownership import create_host_leaf
from cwise._ir.node import Node
from cwise._ir.reductions import apply_op, build_reduction
from cwise._ir.views import apply_view

# Each reduction method, and the types of the keyword arguments that change its values.
REDUCTION_METHODS: dict[str, dict[str, Any]] = {
    "sum": {"skipna": bool, "min_count": int},
    **{name: {"skipna": bool} for name in ("mean", "min", "max", "any", "all")},
    **{name: {"skipna": bool, "ddof": int} for name in ("var", "std")},
    "count": {},
}


def arrange_axes(node: Node, positions: Sequence[int], ndim: int) -> Node:
    """Return a view of `node` that broadcasts to `ndim` axes, with axis `i` at `positions[i]`.

    Raise ValueError if the IR cannot express that view.
    """
    if list(positions) == list(range(ndim - len(positions), ndim)):
        return node
    order = sorted(range(len(positions)), key=positions.__getitem__)
    key = tuple(slice(None) if axis in positions else None for axis in range(min(positions), ndim))
    if not node.operands:
        return create_host_leaf(node.value.transpose(order)[key])
    view = apply_view(node, lambda array: array.transpose(order)[key])
    if view is None:
        raise ValueError(f"cannot move the axes of shape {node.shape} to positions {positions}")
    return view


def have_supported_options(name: str, options: Mapping[str, Any]) -> bool:
    """Return whether `options` are keyword arguments in `REDUCTION_METHODS[name]`, and valid."""
    types = REDUCTION_METHODS[name]
    return all(type(value) is types.get(key) and value >= 0 for key, value in options.items())


def build_valid_count(x: Node, axis_mask: int) -> Node:
    return build_reduction("count_nonzero", apply_op("equal", x, x), axis_mask, False)


def build_labeled_reduction(
    name: str, x: Node, axes: Sequence[int], skipna: bool, ddof: int, min_count: int
) -> Node | None:
    """Return the graph of the reduction method `name`, or None if it has to run eagerly.

    With `skipna`, a result with too few elements that are not NaN is NaN. `any` and `all` ignore
    `skipna`, and treat NaN as true.
    """
    if x.dtype.kind not in "biu" and x.dtype.char not in "fd":
        return None
    axis_mask = sum(1 << axis for axis in axes)
    element_count = math.prod(x.shape[axis] for axis in axes)
    if min_count > element_count or (name in ("var", "std") and ddof >= element_count):
        return None  # the library may warn, or convert integers to floats
    if name == "count":
        return build_valid_count(x, axis_mask)
    if name in ("any", "all"):
        if x.dtype == np.bool_ and not x.operands and len(axes) == len(x.shape):
            return None  # NumPy stops at the first element that decides the result
        return build_reduction(name, x, axis_mask, False)
    skips_nan = skipna and x.dtype.kind == "f"
    result = build_reduction(f"nan{name}" if skips_nan else name, x, axis_mask, False, ddof=ddof)
    if skips_nan and min_count:
        is_missing = apply_op("less", build_valid_count(x, axis_mask), min_count)
        return apply_op("where", is_missing, np.nan, result)
    return result
