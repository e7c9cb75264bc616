from typing import Any

from cwise._ir.node import Node
from cwise._ir.operation import Operation

REDUCTION_OPERATIONS: dict[str, Operation]

def create_reduction_node(
    name: str, source: Node, axes: int, targets: Node | None = None
) -> Node: ...
def apply_op(name: str, first: Any, second: Any = None, third: Any = None) -> Node: ...
def squeeze_axes(node: Node, axes: int) -> Node: ...
def build_reduction(
    name: str,
    x: Node,
    axes: int,
    keepdims: bool,
    dtype: Any = None,
    ddof: float = 0,
    initial: Any = None,
    where: Node | None = None,
    mean: Node | None = None,
) -> Node: ...
