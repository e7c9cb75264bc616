from collections.abc import Callable
from typing import Any

class ReductionOp:
    __name__: str
    __qualname__: str
    def __init__(self, name: str, parameters: str, slow_path: Callable[..., Any]) -> None: ...
    def __call__(self, *args: Any, **keywords: Any) -> Any: ...

def has_nan(result: Any) -> bool: ...
