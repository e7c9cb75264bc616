from typing import Any

from numpy.typing import NDArray

def take_rows(array: Any, indices: Any, axis: int = 0, out: Any = None) -> NDArray[Any] | None: ...
