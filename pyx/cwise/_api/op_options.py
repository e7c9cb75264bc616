"""NumPy's extra parameters of `round` and `nan_to_num`, expressed as compositions of other ops.

In each composition, `apply(name, *operands, dtype=None)` runs an op or builds its node.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from cwise._cpu.evaluate import evaluate
from cwise._interop.array_kinds import is_external_array
from cwise._interop.dispatch import call_on_external_arrays
from cwise._ir.node import create_leaf, create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ops.validation import convert_dtype, convert_input
from cwise._quantized.tensor import dequantize_operand

Apply = Callable[..., Any]
MAX_DECIMALS = 309  # the first power of ten that overflows float64


def compose_round(apply: Apply, x: Any, dtype: np.dtype[Any], decimals: Any) -> Any:
    try:
        decimals = operator.index(decimals)
    except TypeError:
        raise TypeError(f"round: decimals must be an integer, got {decimals!r}") from None
    is_integer = dtype.kind in "biu"
    if not decimals or (is_integer and decimals > 0):
        return apply("round", x)
    power = math.prod([10.0] * min(abs(decimals), MAX_DECIMALS))  # rounded as in NumPy
    scale, unscale = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
    result = apply(unscale, apply("round", apply(scale, x, power)), power)
    return apply("astype", result, dtype=dtype) if is_integer else result


def compose_nan_to_num(
    apply: Apply, x: Any, dtype: np.dtype[Any], nan: Any, posinf: Any, neginf: Any
) -> Any:
    result = apply("nan_to_num", x)
    if dtype.kind in "biu":
        return result
    for special_value, replacement in (math.nan, nan), (math.inf, posinf), (-math.inf, neginf):
        if replacement is None:
            continue
        if type(replacement) not in (int, float):
            replacement = apply("astype", convert_input("nan_to_num", replacement), dtype=dtype)
        mask = apply("isnan", x) if math.isnan(special_value) else apply("equal", x, special_value)
        result = apply("where", mask, replacement, result)
    return result


COMPOSITIONS: dict[str, Apply] = {"round": compose_round, "nan_to_num": compose_nan_to_num}


def build_node(name: str, *operands: Any, dtype: Any = None) -> Any:
    return create_op_node(OPERATIONS[name], *operands, dtype=dtype)


def run_op(name: str, *operands: Any, dtype: Any = None) -> Any:
    return call_on_external_arrays(OPERATIONS[name], operands, dtype=dtype)


def compute_with_options(name: str, x: Any, options: list[Any]) -> Any:
    """Return the op `name` of `x`. `options` has the values of its definition's `options`."""
    x = dequantize_operand(x)
    if is_external_array(x):
        if not hasattr(x, "dtype"):
            raise TypeError(
                f"{name}: {', '.join(dict(OPERATIONS[name].definition.options))} "
                f"requires an x with a single dtype, got {type(x).__name__}"
            )
        dtype = convert_dtype(name, getattr(x.dtype, "numpy_dtype", x.dtype))
        return COMPOSITIONS[name](run_op, x, dtype, *options)
    leaf = create_leaf(np.asarray(convert_input(name, x)))
    root = COMPOSITIONS[name](build_node, leaf, leaf.dtype, *options)
    evaluate(name, [root])
    return root.value
