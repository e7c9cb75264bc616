"""Converts Python int operands that are outside the range of an op's dtype, or of int64."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cwise._ops.float_mode import in_ieee_mode
from cwise._ops.lowering import INT64_RANGE, get_integer_range, get_python_int_range
from cwise._ops.table import INTEGER_DTYPES, OpDefinition, PromotionRule


@in_ieee_mode
def convert_int_to_float(value: int, dtype: str) -> Any:
    """Return a float that rounds to the same `dtype` value as `value`, which overflows int64."""
    if dtype == "longdouble":
        return np.longdouble(value)
    if dtype == "float64":
        return float(value)
    # Round to odd at 50 bits, which prevents a double rounding error in the cast to `dtype`.
    shift = value.bit_length() - 50
    return float((value >> shift | (value % (1 << shift) != 0)) << shift)


def is_inferred_as_uint64(value: Any) -> bool:
    """Return whether `value` is a Python int for which `np.asarray` infers uint64."""
    return type(value) is int and INT64_RANGE[1] < value < 2**64


def convert_int_operand(definition: OpDefinition, operand_name: str, value: int, dtype: str) -> Any:
    """Return an operand that is equivalent to the out-of-range `value`, or raise OverflowError."""
    rule, is_binary = definition.promotion_rule, len(definition.operands) == 2
    if rule is PromotionRule.LOGICAL and is_binary:
        raise OverflowError  # NumPy converts the operands of these ops to int64
    if dtype == "bool":
        return bool(value)
    if rule is PromotionRule.FLOAT and dtype in ("float16", "float32"):
        # Return a NumPy scalar, because a Python float would promote an integer array to float64.
        with np.errstate(all="ignore"):
            return np.dtype(dtype).type(convert_int_to_float(value, dtype))
    if dtype not in INTEGER_DTYPES:
        return convert_int_to_float(value, dtype)
    min_value, max_value = get_integer_range(dtype)
    if operand_name == "min" and value < min_value:
        return min_value
    if operand_name == "max":
        value = min(value, max_value)
    if min_value <= value <= max_value:
        return np.dtype(dtype).type(value)
    if rule is PromotionRule.PREDICATE and is_binary:
        return math.inf if value > 0 else -math.inf
    if definition.operands[0] == operand_name == "x" and is_inferred_as_uint64(value):
        return np.uint64(value)
    raise OverflowError


def convert_out_of_range_ints(
    definition: OpDefinition, operand_dtypes: Sequence[str], operands: Sequence[Any]
) -> list[Any]:
    """Return `operands` with equivalents for the Python ints that overflow `operand_dtypes`.

    The replacements have different types, so the caller must lower the op again.
    """
    converted = list(operands)
    if definition.is_x_strongly_typed and is_inferred_as_uint64(operands[0]):
        # This changes the dtypes of the other operands, which are checked after the next lowering.
        return [np.uint64(operands[0]), *operands[1:]]
    if definition.promotion_rule is PromotionRule.PREDICATE and all(
        type(value) is int for value in operands[:2]
    ):
        # These two bools are in the same order as the two ints.
        converted[:2] = operands[0] > operands[1], operands[0] < operands[1]
        return converted
    for i, dtype in enumerate(operand_dtypes):
        min_value, max_value = get_python_int_range(dtype)
        if type(value := operands[i]) is int and not min_value <= value <= max_value:
            try:
                converted[i] = convert_int_operand(definition, definition.operands[i], value, dtype)
            except OverflowError:
                value_text = value if value.bit_length() < 200 else f"of {value.bit_length()} bits"
                raise OverflowError(
                    f"{definition.name}: Python integer {value_text} is out of bounds for {dtype}"
                ) from None
    return converted
