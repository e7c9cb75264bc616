"""Describes an op that the tracer did not record, for `explain` and the profile."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cwise._fuse.tracer.external_arrays import get_adapter_class
from cwise._fuse.tracer.lazy_array import LazyArray


def format_operand_type(value: Any) -> str:
    if type(value) is np.ndarray:
        return f"{value.dtype} array"
    return "array" if type(value) is LazyArray else type(value).__name__


def has_adapter(value: Any) -> bool:
    """Return whether `value` is an array, lazy or not, that is not a real-valued NumPy array."""
    if type(value) is LazyArray:
        return value.adapter is not None
    value_type: type = type(value)
    return get_adapter_class(value_type) is not None


def describe_fallback(op_name: str, reason: str, operands: Sequence[Any]) -> str | None:
    """Return the message for a fallback, or None if none of its `operands` is an array.

    The types of `operands` are appended to `reason`. Without any, `reason` is the whole message.
    """
    if not operands:
        return reason
    if not any(hasattr(type(x), "shape") or type(x) is LazyArray for x in operands):
        return None
    is_numpy_call = op_name in vars(np) and not any(map(has_adapter, operands))
    target = f"numpy.{op_name}" if is_numpy_call else f"eager {op_name}"
    return f"fallback to {target}: {reason} {' and '.join(map(format_operand_type, operands))}"
