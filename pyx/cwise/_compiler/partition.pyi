from cwise._compiler.group_plan import FusionGroup
from cwise._ir.node import Node

def partition_graph(name: str, roots: list[Node]) -> list[FusionGroup]: ...
