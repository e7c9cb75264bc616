from typing import Any

import numpy as np

TYPE_NAMES: tuple[str, ...]
BFLOAT16_BITS: np.dtype[Any]
MIN_SCALAR_TYPE_CODE: int

def get_dtype_name(dtype: np.dtype[Any]) -> str | None: ...
def get_type_code_name(type_code: int) -> str: ...
