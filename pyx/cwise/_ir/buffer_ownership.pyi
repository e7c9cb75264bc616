from typing import Any

from cwise._ir.node import Node

def create_host_leaf(value: Any) -> Node: ...
