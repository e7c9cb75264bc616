from typing import Any

from cwise._ir.operation import Operation
from cwise._ops.table import OpDefinition

class Op:
    __name__: str
    __qualname__: str
    operation: Operation
    definition: OpDefinition
    def __init__(self, operation: Operation) -> None: ...
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...
