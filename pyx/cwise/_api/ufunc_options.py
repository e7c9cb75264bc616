"""The slow path of an element-wise call, for the ufunc options `order`, `casting` and `out=...`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cwise._cpu.evaluate import evaluate
from cwise._interop.array_kinds import is_external_array
from cwise._ir.node import Node, create_leaf, create_op_node, create_store_node
from cwise._ir.operation import OPERATIONS, Operation
from cwise._ops.operand import get_dtype_name, get_type_code_name
from cwise._ops.promotion import get_promotion_dtype, resolve_dtypes
from cwise._ops.table import PromotionRule
from cwise._ops.validation import convert_dtype, convert_input, convert_mask, convert_output

ASTYPE = OPERATIONS["astype"]
CASTING_RULES = ("no", "equiv", "safe", "same_kind", "unsafe")
ORDERS = ("K", "C", "F", "A")


def check_cast(op_name: str, description: str, source: Any, target: Any, casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(
            f"{op_name}: cannot cast {description} from {source} to {target} "
            f"under the rule {casting!r}"
        )


def build_op_node(operation: Operation, inputs: Sequence[Any], dtype: Any, casting: str) -> Node:
    """Return the op's node, or raise TypeError if the rule `casting` forbids an input's cast."""
    definition, nodes = operation.definition, list(map(create_leaf, inputs))
    promoted_indices = [
        i for i, x in enumerate(inputs) if x is not None and definition.operands[i] != "condition"
    ]
    # Type promotion allows only "same_kind" casts, so unsafe ones become explicit ops.
    if (
        casting == "unsafe"
        and dtype is not None
        and definition.promotion_rule not in (PromotionRule.PREDICATE, PromotionRule.INT64)
    ):
        for i in promoted_indices:
            nodes[i] = create_op_node(ASTYPE, nodes[i], dtype=dtype)
    root = create_op_node(operation, *nodes, dtype=dtype)
    type_names = [get_type_code_name(nodes[i].type_code) for i in promoted_indices]
    requested_dtype = None if dtype is None else get_dtype_name(dtype)
    loop_dtype, _ = resolve_dtypes(definition, type_names, requested_dtype)
    for i, type_name in zip(promoted_indices, type_names, strict=True):
        if nodes[i].dtype is not None and nodes[i].operation is None:
            byte_order = np.asarray(inputs[i]).dtype.byteorder
            source = get_promotion_dtype(type_name).newbyteorder(byte_order)
            target = get_promotion_dtype(loop_dtype)
            check_cast(definition.name, definition.operands[i], source, target, casting)
    return root


def call_with_options(
    operation: Operation,
    inputs: Sequence[Any],
    out: Any,
    dtype: Any,
    where: Any,
    order: Any,
    casting: Any,
) -> Any:
    """Run `operation`. As in NumPy, `out=...` returns a 0-d array instead of a scalar."""
    op_name, returns_array = operation.name, out is ...
    out = out[0] if type(out) is tuple and len(out) == 1 else None if returns_array else out
    order = "K" if order is None else order.upper() if isinstance(order, str) else order
    casting = casting or ("unsafe" if operation is ASTYPE else "same_kind")
    for keyword, value, choices in ("order", order, ORDERS), ("casting", casting, CASTING_RULES):
        if value not in choices:
            raise ValueError(f"{op_name}: {keyword} must be one of {choices}, got {value!r}")
    for value in filter(is_external_array, (*inputs, out, where)):
        raise TypeError(
            f"{op_name}: order=, casting= and out=... require NumPy arrays, "
            f"not a {type(value).__name__}"
        )
    if out is None and where is not True:
        raise TypeError(
            f"{op_name}: where requires out, or unselected elements would be uninitialized"
        )

    inputs = [convert_input(op_name, value) for value in inputs]
    dtype = None if dtype is None else convert_dtype(op_name, dtype)
    root = build_op_node(operation, inputs, dtype, casting)
    if order == "A":
        is_fortran = all(x.flags.f_contiguous for x in inputs if isinstance(x, np.ndarray))
        order = "F" if is_fortran else "C"
    if out is None and (order == "K" or not root.shape):
        evaluate(op_name, [root])
        return np.asarray(root.value) if returns_array else root.value
    if out is None:
        out = np.empty(root.shape, root.dtype, order)
    out_array = convert_output(op_name, out)
    if out_array.dtype != root.dtype:
        result_dtype, out_dtype = (
            get_promotion_dtype(str(get_dtype_name(x.dtype))) for x in (root, out_array)
        )
        out_dtype = out_dtype.newbyteorder(out_array.dtype.byteorder)
        check_cast(op_name, "the result", result_dtype, out_dtype, casting)
        root = create_op_node(ASTYPE, root, dtype=out_array.dtype.newbyteorder("="))
    out_node = create_leaf(out_array)
    mask_node = None if where is True else create_leaf(convert_mask(op_name, where))
    evaluate(op_name, [create_store_node(root, out_node, mask_node)])
    return out
