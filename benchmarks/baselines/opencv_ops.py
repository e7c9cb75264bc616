"""cwise's element-wise ops in OpenCV, on single-channel images."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import Implementation, UnsupportedError

cv2: Any = import_module("cv2")
cv2.setNumThreads(cw.get_num_threads())

COMPARISONS = {
    "less": cv2.CMP_LT, "less_equal": cv2.CMP_LE, "greater": cv2.CMP_GT,
    "greater_equal": cv2.CMP_GE, "equal": cv2.CMP_EQ, "not_equal": cv2.CMP_NE,
}  # fmt: skip
OPENCV_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(cv2, name) for name in ("add", "subtract", "multiply", "divide")},
    **{name: getattr(cv2, name) for name in ("sqrt", "exp", "log", "pow")},
    **{name: getattr(cv2, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
    "invert": cv2.bitwise_not,
    "hypot": cv2.magnitude,
    **{name: partial(cv2.compare, cmpop=code) for name, code in COMPARISONS.items()},
    **dict.fromkeys(["fast_divide", "fast_divide_ftz"], cv2.divide),
    **dict.fromkeys(["maximum", "fmax"], cv2.max),
    **dict.fromkeys(["minimum", "fmin"], cv2.min),
    "relu": lambda x: cv2.threshold(x, 0, 0, cv2.THRESH_TOZERO)[1],
    "relu6": lambda x: cv2.min(cv2.max(x, 0), 6),
    "clip": lambda x, low, high: cv2.min(cv2.max(x, low), high),
    "abs": lambda x: cv2.absdiff(x, 0),
    "square": lambda x: cv2.multiply(x, x),
    "rsqrt": lambda x: cv2.pow(x, -0.5),
    "mul_ftz": cv2.multiply,
    "fast_exp": cv2.exp,
}


def prepare_op(name: str, arguments: Sequence[Any]) -> Implementation:
    """Return the equivalent of the cwise op `name` on `arguments`, or raise UnsupportedError."""
    first_operand = arguments[0]
    if name not in OPENCV_FUNCTIONS or first_operand.dtype.name == "bfloat16":
        raise UnsupportedError
    width = np.gcd(first_operand.size, 1024)  # OpenCV parallelizes over image rows
    images = [x.reshape(-1, width) if isinstance(x, np.ndarray) else x for x in arguments]
    call = partial(OPENCV_FUNCTIONS[name], *images)
    try:
        call()
    except cv2.error as error:
        raise UnsupportedError from error
    return Implementation(
        call, lambda image: image != 0 if name in COMPARISONS else np.asarray(image)
    )
