from typing import Any

import numpy as np
from numpy.typing import NDArray

def accumulate(
    ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> NDArray[Any] | None: ...
