"""Measures an op's error in the unit of its error bound: ULP, or relative error."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import cwise as cw
import numpy as np
from cwise._ops.table import OpDefinition

from tools.accuracy.exact_references import Array, Reference, finfo
from tools.accuracy.references import compute_true_value, convert_array

# The target dtype that `astype` is measured with, for each source dtype. Each cast rounds.
CAST_TARGETS = {
    "float64": "float32",
    "float32": "float16",
    "float16": "bfloat16",
    "bfloat16": "float16",
}


class WorstCase(NamedTuple):
    """The largest error and its operands. A correctly rounded result may be reported as 0."""

    error: float = 0.0
    operands: tuple[float, ...] = ()


def get_sampled_operand_names(definition: OpDefinition) -> tuple[str, ...]:
    """Return the operands to sample: all but `grad`, since a gradient's bound assumes grad = 1."""
    return tuple(name for name in definition.operands if name != "grad")


def has_relative_bound(definition: OpDefinition, dtype: Any) -> bool:
    """Return whether the op's bound for `dtype` is a relative error instead of a count of ULP."""
    return bool(definition.error_bound.relative) and np.dtype(dtype) == np.float32


def get_error_bound(definition: OpDefinition, dtype: Any) -> float:
    """Return the op's error bound for `dtype`, in the unit that `compute_errors` returns."""
    if has_relative_bound(definition, dtype):
        return definition.error_bound.relative
    return (
        definition.error_bound.half_precision_ulp
        if np.dtype(dtype).itemsize == 2
        else definition.error_bound.ulp
    )


def call_op(definition: OpDefinition, *operands: Array) -> Array:
    """Call the cwise op on the operands that `get_sampled_operand_names` lists."""
    op, dtype = getattr(cw, definition.name), operands[-1].dtype
    if definition.name == "astype":
        return op(*operands, CAST_TARGETS[dtype.name])
    if definition.name == "where":
        return op(operands[0] != 0, *operands[1:])
    if "grad" in definition.operands:
        return op(dtype.type(1), *operands)
    result = op(*operands)
    return result if result.dtype == dtype else result.astype(dtype)  # bool and integer results


def measure_error(result: Array, true_value: Array, relative: bool = False) -> Array:
    """Return the error of each element of `result` against `true_value`, in ULP.

    If `relative`, the unit is abs(true_value) clamped to the normal range. The error is infinite
    for a zero of the wrong sign, and where exactly one of the two values is NaN.
    """
    info = finfo(result.dtype)
    mpmath_value = true_value if true_value.dtype == object else None
    if mpmath_value is not None:  # mpmath's zero has no sign
        true_value = convert_array(mpmath_value, np.longdouble)
        true_value = np.where(mpmath_value == 0, np.copysign(0, result), true_value)
    one = true_value.dtype.type(1)
    result = result.astype(true_value.dtype)
    # An overflowed result counts as 2**maxexp, or as the true value if that is larger.
    overflow_value = np.ldexp(one, info.maxexp)
    overflowed = np.isinf(result) & np.isfinite(true_value)
    substitute = np.copysign(np.maximum(overflow_value, abs(true_value)), result)
    result = np.where(overflowed, substitute, result)
    unit = np.clip(abs(true_value), one * info.smallest_normal, one * info.max)
    if not relative:
        unit = np.ldexp(one, np.frexp(unit)[1] - 1 - info.nmant)
    error = np.where(result == true_value, 0, abs(result - true_value) / unit)
    if mpmath_value is not None:
        difference = abs(convert_array(result, object) - mpmath_value)
        mpmath_error = difference / convert_array(unit, object)
        error = np.where(np.isfinite(result), mpmath_error.astype(float), error)
    has_zero = (result == 0) | (true_value == 0)
    has_wrong_zero_sign = has_zero & (np.signbit(result) != np.signbit(true_value))
    error = np.where(has_wrong_zero_sign | np.isnan(error), np.inf, error)
    return np.where(np.isnan(result) & np.isnan(true_value), 0, error)


def shift_by_ulps(x: Array, ulp_count: int, toward: float) -> Array:
    """Return `x` shifted by `ulp_count` ULP in the direction of `toward`.

    Infinities and zeros stay, and nothing is shifted onto zero, where an op may be discontinuous.
    """
    shifted = x
    for _ in range(ulp_count):
        shifted = np.nextafter(shifted, np.array(toward, x.dtype))
    return np.where(np.isfinite(x) & (x != 0) & (shifted != 0), shifted, x)


def compute_errors(
    definition: OpDefinition,
    operands: Sequence[Array],
    result: Array,
    true_value: Array,
    reference: Reference | None = None,
) -> Array:
    """Return the error of each element of `result`, in the unit of the op's bound.

    `true_value` is the output of `reference`, which defaults to `compute_true_value`. If the bound
    has an `input_ulp`, the error is the distance to the range that the true value covers when the
    inputs are perturbed by that many ULP.
    """
    bound = definition.error_bound
    perturbed = operands[: bound.perturbed_operand_count]
    fixed = operands[bound.perturbed_operand_count :]
    reference = reference or partial(compute_true_value, definition.name)
    if bound.input_ulp:
        # The range is spanned by the values at the inputs and at both perturbed inputs.
        low = high = true_value
        for toward in (-np.inf, np.inf):
            value = reference(
                *(shift_by_ulps(x, bound.input_ulp, toward) for x in perturbed), *fixed
            )
            low, high = np.minimum(low, value), np.maximum(high, value)
        wide_result = convert_array(result, true_value.dtype)
        is_in_range = (low < wide_result) & (wide_result < high)
        true_value = np.where(is_in_range, wide_result, np.where(wide_result <= low, low, high))
    return measure_error(result, true_value, has_relative_bound(definition, perturbed[0].dtype))


def find_worst_case(
    definition: OpDefinition,
    operands: Sequence[Array],
    op: Callable[..., Array] | None = None,
    error_threshold: float = 0,
) -> WorstCase:
    """Return the largest error of `op` (default: the cwise op) on operands of one shape and dtype.

    Errors below `error_threshold` may be omitted, which saves most of the work in a long sweep.
    """
    with np.errstate(all="ignore"):
        if definition.name == "lround":  # values outside the range of int64 raise
            operands = [np.where(abs(operands[0].astype(float)) < 2.0**63, operands[0], False)]
        result = op(*operands) if op else call_op(definition, *operands)
        true_value = compute_true_value(definition.name, *operands)
        unsigned_dtype = f"u{result.itemsize}"
        if result.itemsize == 2:  # a cast of the true value to 16 bits may round twice
            candidates = np.arange(result.size)
        else:
            rounded = true_value.astype(result.dtype)
            candidates = np.flatnonzero(result.view(unsigned_dtype) != rounded.view(unsigned_dtype))
        if candidates.size and error_threshold and not has_relative_bound(definition, result.dtype):
            # A lower bound on the ULP eliminates most candidates cheaply.
            min_ulp = abs(true_value[candidates]) * (float(finfo(result.dtype).eps) / 2)
            absolute_error = abs(result[candidates] - true_value[candidates])
            candidates = candidates[~(absolute_error < error_threshold * min_ulp)]
        if not candidates.size:
            return WorstCase()
        operands = [operand[candidates] for operand in operands]
        errors = compute_errors(definition, operands, result[candidates], true_value[candidates])
        index = errors.argmax()
        return WorstCase(float(errors[index]), tuple(float(operand[index]) for operand in operands))
