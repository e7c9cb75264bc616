"""Prints the instructions of a fusion group, one for each line."""

import numpy as np

from cwise._compiler.group_plan import FusionGroup
from cwise._ir.node import Node, NodeKind
from cwise._ops.lowering import lower_ufunc
from cwise._ops.operand import get_dtype_name


def format_dtype(node: Node) -> str:
    return str(get_dtype_name(node.dtype)).removesuffix("_bits")


def format_node(node: Node, operands: list[Node], variable_names: dict[Node, str]) -> str:
    """Return the right-hand side of a line of the listing, such as `add(v0, v1) -> float32`."""
    if node.kind == NodeKind.TABLE:
        return f"table {node.value.dtype} {node.value.shape}"
    if node.operation is None:
        return f"load {format_dtype(node)} {node.shape}"
    notes = ["NumPy's loop"] if node.operation.lowering_function is lower_ufunc else []
    dtypes = [format_dtype(operand) for operand in operands if operand.shape]
    narrower = [x for x in dtypes if x not in ("float64", "bool")]
    if node.dtype == np.float64 and narrower and node.requested_type is None:
        notes.append(f"promotes {narrower[0]} to float64")
    arguments = ", ".join(variable_names[operand] for operand in operands)
    suffix = "".join(f"  [{note}]" for note in notes)
    return f"{node.operation.name}({arguments}) -> {format_dtype(node)}{suffix}"


def format_instructions(fusion_group: FusionGroup) -> list[str]:
    lines = []
    variable_names: dict[Node, str] = {}
    variable_count = 0
    for node in fusion_group.order:
        if not node.operation and not node.shape and not isinstance(node.value, np.ndarray):
            variable_names[node] = repr(node.value)
            continue
        expression = format_node(node, fusion_group.operands.get(node, []), variable_names)
        variable_names[node] = f"v{variable_count}"
        variable_count += 1
        lines.append(f"{variable_names[node]} = {expression}")
    lines.append(f"store {', '.join(variable_names[root] for root in fusion_group.roots)}")
    return lines
