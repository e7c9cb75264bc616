"""Measures an implementation's maximum error in ULP (units in the last place)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from cwise._ops.table import OpDefinition, PromotionRule

from benchmarks.harness.validation import is_float_array, sample_elements
from benchmarks.workloads.inputs import Array
from tools.accuracy.error_metrics import compute_errors, get_error_bound, has_relative_bound
from tools.accuracy.references import compute_true_value


def get_ulp_scale(op: OpDefinition, dtype: np.dtype[Any]) -> float:
    """Return the factor that converts `op`'s error to ULP; some float32 bounds are relative."""
    return 2.0**23 if has_relative_bound(op, dtype) else 1


def get_ulp_bound(op: OpDefinition, dtype: np.dtype[Any]) -> float:
    """Return the error bound that cwise documents for `op` in `dtype`."""
    return get_error_bound(op, dtype) * get_ulp_scale(op, dtype)


@np.errstate(all="ignore")
def measure_ulp_error(
    op: OpDefinition, arguments: Sequence[Any], result: Array, cwise_sample: Array
) -> float | None:
    """Return the maximum error of a sample of `result`, an implementation's output for `op`.

    `cwise_sample` is the same sample of cwise's validated result; integer and bool results must
    equal it. Return None for integer and longdouble operands, which have no reference values.
    """
    actual = sample_elements(result).astype(cwise_sample.dtype)
    if not is_float_array(cwise_sample):
        return 0.0 if np.array_equal(actual, cwise_sample) else np.inf
    samples = [
        sample_elements(x)
        for x in (arguments[:1] if op.promotion_rule is PromotionRule.CAST else arguments)
    ]
    dtype = next(x.dtype for x in reversed(samples) if isinstance(x, np.ndarray))
    if dtype.itemsize > 8 or not is_float_array(np.empty(0, dtype)):
        return None
    omitted_count = len(op.operands) - len(samples)
    samples += op.defaults[len(op.defaults) - omitted_count :]
    operands = [
        np.broadcast_to(x, actual.shape).astype(dtype)
        for name, x in zip(op.operands, samples, strict=True)
        if name != "grad"
    ]
    reference = compute_true_value(op.name, *operands)
    # Accept a zero of either sign.
    actual = np.where((actual == 0) & (reference == 0), reference.astype(actual.dtype), actual)
    max_error = float(compute_errors(op, operands, actual, reference).max())
    return max_error * get_ulp_scale(op, actual.dtype)
