from typing import Any

from cwise._ir.node import Node

class LazyArray:
    node: Node | None
    adapter: Any
    items: Any
    is_tuple: bool

class Store:
    nodes: list[Node]
    adapter: Any
    name: str
    result: Any

def set_min_deferred_element_count(size: int) -> int: ...
def set_explain_log(log: Any) -> None: ...
def set_materializer(function: Any) -> None: ...
