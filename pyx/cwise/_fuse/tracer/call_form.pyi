from collections.abc import Callable
from typing import Any

from cwise._ir.operation import Operation

class CallForm:
    operation: Operation
    function: Callable[..., Any]
    is_cwise_op: bool
    is_operator: bool
    is_ufunc: bool
    is_method: bool
    is_divmod: bool
    library: str
    def __init__(
        self,
        operation: Operation,
        function: Callable[..., Any],
        kind: str,
        library: str = "",
        get_error_modes: Callable[[], dict[str, str]] | None = None,
    ) -> None: ...
