"""Records the methods of a Series, a DataFrame or a DataArray.

Each `decompose_` function expresses an element-wise method as ops on aligned operands. It returns
the result's graph node, or None if the library must run the method itself.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from cwise._fuse.tracer.external_arrays import unwrap_array
from cwise._interop.adapter import ArrayAdapter, NodeBuilder, ScalarReduction, TracedOperand
from cwise._interop.labeled_graphs import REDUCTION_METHODS
from cwise._ir.node import Node, create_op_node
from cwise._ir.operation import OPERATIONS

WHERE, IS_NAN, LESS = (OPERATIONS[name] for name in ("where", "isnan", "less"))


def preserves_dtype(x: Node, other: Node) -> bool:
    """Return whether `other` is exact in the dtype of `x`. Otherwise pandas widens the result."""
    if other.dtype is not None:
        return bool(other.dtype == x.dtype)
    with np.errstate(all="ignore"):
        is_number = type(other.value) in (int, float)
        return is_number and (
            float(x.dtype.type(other.value)) == other.value or np.isnan(other.value)
        )


def decompose_where(x: Node, condition: Node, other: Node | None = None) -> Node | None:
    if condition.dtype != np.bool_ or not condition.shape:
        return None
    if other and not preserves_dtype(x, other):
        return None
    return create_op_node(WHERE, condition, x, other or np.nan)


def decompose_fillna(x: Node, value: Node) -> Node | None:
    if not preserves_dtype(x, value) or value.shape:
        return None
    return create_op_node(WHERE, create_op_node(IS_NAN, x), value, x)


def decompose_clip(x: Node, low: Node, high: Node | None = None) -> Node | None:
    bounds = [bound for bound in (low, high) if bound]
    if any(bound.shape or bound.operands or not preserves_dtype(x, bound) for bound in bounds):
        return None
    if not bounds[0].value <= bounds[-1].value:  # the libraries differ on NaN or reversed bounds
        return None
    result = create_op_node(WHERE, create_op_node(LESS, x, low), low, x)
    if high:
        result = create_op_node(WHERE, create_op_node(LESS, high, x), high, result)
    return result


FLOAT_METHODS: dict[str, NodeBuilder] = {
    "where": decompose_where,
    "fillna": decompose_fillna,
    "clip": decompose_clip,
}
ELEMENTWISE_METHODS = FLOAT_METHODS | {
    method_name: partial(create_op_node, OPERATIONS[op_name])
    for method_name, op_name in {
        "abs": "abs", "add": "add", "sub": "subtract", "mul": "multiply", "div": "divide",
    }.items()
}  # fmt: skip
LABELED_METHODS = frozenset({*ELEMENTWISE_METHODS, *REDUCTION_METHODS})


def record_elementwise_method(
    name: str, operands: Sequence[Any], keywords: Mapping[str, Any]
) -> TracedOperand | None:
    node, adapter = operands[0]
    if not all(operands) or (name in FLOAT_METHODS and node.dtype.char not in "fd"):
        return None
    if any(x.adapter and type(x.adapter) is not type(adapter) for x in operands):
        return None
    result: TracedOperand | None = adapter.record_method(
        name, operands, keywords, ELEMENTWISE_METHODS[name]
    )
    return result


def record_labeled_method(
    name: str, values: Sequence[Any], keywords: Mapping[str, Any]
) -> TracedOperand | ScalarReduction | None:
    """Record `values[0].<name>(*values[1:], **keywords)`, or return None if it is unsupported."""
    with suppress(TypeError, ValueError, OverflowError):  # the library raises its own error
        owner = unwrap_array(values[0])
        if owner is None:
            return None
        if name in ELEMENTWISE_METHODS:
            operands = [owner, *map(unwrap_array, values[1:])]
            return record_elementwise_method(name, operands, keywords)
        adapter: ArrayAdapter = owner.adapter
        return adapter.record_reduction(name, owner.node, values[1:], keywords)
    return None
