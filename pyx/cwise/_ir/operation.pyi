from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cwise._ops.lowering import LoweringResult
from cwise._ops.table import OpDefinition

type _LoweringFunction = Callable[[Any, OpDefinition, Sequence[int], int | None], LoweringResult]

class Operation:
    name: str
    definition: OpDefinition
    arity: int
    lowering_function: _LoweringFunction
    def __init__(self, definition: OpDefinition, lowering_function: _LoweringFunction) -> None: ...

OPERATIONS: dict[str, Operation]
OPERATIONS_BY_UFUNC: dict[np.ufunc, Operation]
