from typing import Any

import numpy as np
from numpy.typing import NDArray

SCATTER_KERNELS: dict[tuple[str, np.dtype[Any]], int]

def run_scatter(
    name: str, target: NDArray[Any], indices: NDArray[Any], values: NDArray[Any]
) -> None: ...
def count_indices(totals: NDArray[Any], indices: NDArray[Any]) -> None: ...
