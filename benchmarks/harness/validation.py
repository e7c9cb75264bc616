"""Validates results before they are timed, with NumPy as the reference."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cwise._ops.table import EXACT, OpDefinition

from benchmarks.baselines.numpy_ops import NUMPY_FUNCTIONS, SCIPY_OPS, get_numpy_function
from benchmarks.harness.timing import Call
from benchmarks.workloads.chains import as_tuple
from benchmarks.workloads.inputs import Array, get_float_info

SAMPLE_SIZE = 2048


class WrongResultError(Exception):
    """A result differs from its reference, so its timing is invalid."""


def sample_elements(value: Any) -> Any:
    """Return at most SAMPLE_SIZE elements of an array: both ends, and seeded random indices.

    Arrays of equal size are sampled at the same indices. A non-array `value` is returned as is.
    """
    if not isinstance(value, np.ndarray):
        return value
    indices = np.arange(min(value.size, SAMPLE_SIZE))
    if value.size > SAMPLE_SIZE:
        first_indices = indices[: SAMPLE_SIZE // 8]
        random_indices = np.random.default_rng(0).integers(value.size, size=SAMPLE_SIZE * 3 // 4)
        indices = np.concatenate([first_indices, random_indices, value.size - 1 - first_indices])
    return value.flat[indices].astype(value.dtype.newbyteorder("="))


def is_float_array(value: Any) -> bool:
    """Return whether `value` is an array of neither bools nor integers (bfloat16's kind is V)."""
    return isinstance(value, np.ndarray) and value.dtype.kind not in "biu"


@np.errstate(all="ignore")
def validate_close(label: str, actual: Array, expected: Array, tolerance: Any = 0) -> None:
    """Raise WrongResultError, naming `label`, unless abs(actual - expected) <= tolerance.

    With a nonzero `tolerance`, elements where `expected` is not finite are ignored.
    """
    if actual.shape != expected.shape:
        raise WrongResultError(f"{label} has shape {actual.shape}, expected {expected.shape}")
    mismatches = actual != expected
    if np.any(tolerance):
        abs_error = np.abs(actual.astype(np.longdouble) - expected)
        mismatches &= np.isfinite(expected.astype(actual.dtype)) & ~(abs_error <= tolerance)
    if mismatches.any():
        raise WrongResultError(
            f"{label} returned {actual[mismatches][0]}, expected {expected[mismatches][0]}"
        )


@np.errstate(all="ignore")
def validate_op_result(
    label: str, op: OpDefinition, arguments: Sequence[Any], result: Array
) -> None:
    """Compare a sample of `result` with the NumPy baseline of `op`, computed in a wider float."""
    actual, samples = sample_elements(result), [sample_elements(x) for x in arguments]
    wide_dtype = np.float64 if op.name in SCIPY_OPS else np.longdouble
    operands = [
        x.astype(wide_dtype)
        if is_float_array(x) or (is_float_array(actual) and isinstance(x, np.ndarray))
        else x
        for x in samples
    ]
    expected = get_numpy_function(op.name)(*operands)
    if not is_float_array(actual):
        return validate_close(label, actual, expected)

    info, expected = get_float_info(actual.dtype), expected.astype(np.longdouble)
    eps = max(float(info.eps), 2.0**-52)  # the NumPy expressions' constants are float64
    max_ulp = 1 if op.error_bound == EXACT else 2 if actual.itemsize == 2 else 16
    scale = np.abs(expected) + info.smallest_normal
    # A composed NumPy expression loses relative accuracy to cancellation, and a bound with
    # `input_ulp` allows a backward error. In both cases the tolerance grows with the operands.
    is_reference_inexact = op.name in (*NUMPY_FUNCTIONS, *SCIPY_OPS) and op.error_bound != EXACT
    if is_reference_inexact or op.error_bound.input_ulp:
        scale += np.prod([1 + np.abs(x) for x in operands if is_float_array(x)], axis=0)
        # Ignore non-finite operands, because the expression may not propagate NaN.
        expected[~np.isfinite(scale)] = np.nan
    tolerance = scale * (max_ulp * eps + op.error_bound.relative * (actual.itemsize == 4))
    # ignore subnormals, which `op` flushes to zero
    if op.flushes_subnormals and actual.dtype == np.float32:
        expected[np.min(np.abs([expected, *operands]), axis=0) < info.smallest_normal] = np.nan
    return validate_close(label, actual, expected, tolerance)


def validate_dtype(label: str, actual: Array, expected: Array) -> None:
    if actual.dtype != expected.dtype:
        raise WrongResultError(f"{label} has dtype {actual.dtype}, expected {expected.dtype}")


def validate_outputs(label: str, call: Call, expected_outputs: Sequence[Array]) -> None:
    """Run `call`, and compare the dtype and a sample of each output with `expected_outputs`."""
    for actual, expected in zip(as_tuple(call()), expected_outputs, strict=True):
        validate_dtype(label, actual, expected)
        expected = sample_elements(expected)
        tolerance = (
            256 * np.finfo(expected.dtype).eps * (1 + abs(expected))
            if is_float_array(expected)
            else 0
        )
        validate_close(label, sample_elements(actual), expected, tolerance)


def validate_all_elements(label: str, call: Call, expected_outputs: Sequence[Array]) -> None:
    """Run `call`, and compare its outputs with `expected_outputs` by `validate_nested`."""
    validate_nested(label, as_tuple(call()), tuple(expected_outputs))


def validate_nested(label: str, actual: Any, expected: Any) -> None:
    """Compare two values in full, recursing into dicts, sequences and the workloads' objects.

    The relative tolerance for floats is sqrt(eps), because a program can amplify rounding errors.
    """
    if type(actual) is not type(expected):
        raise WrongResultError(f"{label} has type {type(actual)}, expected {type(expected)}")
    if type(expected).__module__.startswith("benchmarks."):
        validate_nested(label, vars(actual), vars(expected))
    elif isinstance(expected, dict):
        validate_nested(label, [*actual.items()], [*expected.items()])
    elif isinstance(expected, tuple | list):
        validate_nested(label, len(actual), len(expected))
        for pair in zip(actual, expected, strict=True):
            validate_nested(label, *pair)
    elif actual is not expected:
        actual, expected = np.asarray(actual), np.asarray(expected)
        if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
            raise WrongResultError(
                f"{label} has dtype {actual.dtype} and shape {actual.shape}, "
                f"expected {expected.dtype} and {expected.shape}"
            )
        matches = actual == expected
        if expected.dtype.kind in "fc":
            rtol = np.finfo(expected.dtype).eps ** 0.5
            mean_magnitude = np.abs(expected[np.isfinite(expected)]).sum() / max(expected.size, 1)
            matches = np.isclose(actual, expected, rtol, rtol * mean_magnitude, equal_nan=True)
        if not matches.all():
            raise WrongResultError(
                f"{label} returned {actual[~matches][0]}, expected {expected[~matches][0]}"
            )
