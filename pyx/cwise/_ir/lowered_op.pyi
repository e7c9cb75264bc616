from collections.abc import Sequence

from cwise._ops.table import OperandCheck

SIGNAL_DATA: int

class LoweredOp:
    name: str
    result_type: int
    checks: tuple[OperandCheck, ...]
    operand_dtypes: tuple[str, ...]
    def __init__(
        self,
        name: str,
        arity: int,
        instructions: Sequence[tuple[object, int, tuple[int, ...], int, float]],
        result: int,
        result_type: str,
        checks: Sequence[tuple[int, OperandCheck]],
        operand_dtypes: Sequence[str],
        python_int_ranges: Sequence[tuple[int, int]],
        condition: int | None = None,
    ) -> None: ...
