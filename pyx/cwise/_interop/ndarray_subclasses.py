"""Ops on ndarray subclasses, such as `np.matrix`, that wrap results with `__array_wrap__`."""

from typing import Any

import numpy as np

from cwise._interop.array_kinds import ArrayKind, get_array_kind
from cwise._interop.dispatch import run_on_ndarrays
from cwise._interop.request import OpRequest


def run_op(request: OpRequest) -> Any:
    result = run_on_ndarrays(request)
    wrappers = [
        value for value in request.inputs if get_array_kind(value) is ArrayKind.NDARRAY_SUBCLASSES
    ]
    if request.has_out or not wrappers:
        return result
    wrapper = max(wrappers, key=lambda value: value.__array_priority__)
    return wrapper.__array_wrap__(np.asarray(result), None, not result.ndim)
