from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from cwise._ir.operation import Operation

class Node:
    operation: Operation | None
    value: Any
    type_code: int
    sequence_number: int
    is_checked: bool
    has_external_buffer: bool
    source_location: Any
    index: int
    operands: tuple[Node, ...]
    shape: tuple[int, ...]
    axes: list[int]
    dtype: Any
    requested_type: int | None
    def set_materialized_value(self, value: Any) -> None: ...

def create_leaf(value: Any) -> Node: ...
def create_remote_leaf(
    value: Any, dtype: np.dtype[Any], shape: Sequence[int], strides: Sequence[int] | None = None
) -> Node: ...
def create_op_node(operation: Operation, *operands: Any, dtype: Any = None) -> Node: ...
def sort_topologically(roots: Iterable[Node]) -> list[Node]: ...
