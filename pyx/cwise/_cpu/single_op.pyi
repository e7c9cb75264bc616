from typing import Any

from cwise._ir.operation import Operation

def apply_op(
    operation: Operation, *inputs: Any, out: Any = None, dtype: Any = None, where: Any = True
) -> Any: ...
