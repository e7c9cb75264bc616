from typing import Any

from cwise._ir.node import Node

def evaluate(name: str, roots: list[Node], log: Any = None) -> int: ...
