from cwise._ir.node import Node

class FusionGroup:
    shape: tuple[int, ...]
    mask: Node | None
    roots: list[Node]
    outs: list[Node | None]
    order: list[Node]
    operands: dict[Node, list[Node]]
    overwritten_inputs: list[Node]
    def number_nodes(self) -> tuple[object, ...]: ...
