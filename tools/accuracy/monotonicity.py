"""Measures how far a monotonic op moves in the wrong direction between consecutive inputs."""

import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from cwise._ops.table import OpDefinition

from tools.accuracy.error_metrics import WorstCase, call_op, measure_error
from tools.accuracy.exact_references import Array, Reference
from tools.accuracy.sampling import sample_operand

CHUNK_SIZE = 2**16
FLOAT32_INFINITY_BITS = 0x7F800000


def get_reversal_bound(definition: OpDefinition) -> float:
    """Return the largest permitted reversal in ULP. Leaving an asymptote exceeds every bound."""
    return 0 if definition.preserves_monotonicity else sys.float_info.max


@np.errstate(all="ignore")
def get_floats_around(centers: Array, dtype: Any, length: int) -> Array:
    """Return `length` consecutive floats around each of `centers`, in ascending order."""
    signed_dtype = f"i{np.dtype(dtype).itemsize}"
    offsets = (np.arange(length) - length // 2).astype(signed_dtype)
    x = (centers.astype(dtype).view(signed_dtype)[:, None] + offsets).view(dtype).ravel()
    return np.sort(x[np.isfinite(x)].astype(float)).astype(dtype)


def iterate_ascending_float32(stride: int) -> Iterator[Array]:
    """Yield every `stride`th float32, in ascending chunks that overlap by one element."""
    offsets = np.arange(CHUNK_SIZE + 1, dtype=np.uint32) * np.uint32(stride)
    for start in range(0, FLOAT32_INFINITY_BITS, CHUNK_SIZE * stride):
        bits = offsets[offsets <= FLOAT32_INFINITY_BITS - start] + np.uint32(start)
        magnitudes = bits.view(np.float32)
        yield magnitudes
        yield -magnitudes[::-1]


def get_floats_near_saturation(definition: OpDefinition, infinity: Array) -> Array:
    """Return the floats around the input at which the op reaches its value at `infinity`."""
    unsigned_dtype, asymptote = f"u{infinity.itemsize}", call_op(definition, infinity)[0]

    def convert_bits(bits: int) -> Array:
        return np.copysign(np.array([bits], unsigned_dtype).view(infinity.dtype), infinity)

    def is_saturated(bits: int) -> bool:
        return bool(call_op(definition, convert_bits(bits))[0] == asymptote)

    bit_patterns = range(int(abs(infinity).view(unsigned_dtype)[0]))
    saturation_bits = bisect_left(bit_patterns, True, key=is_saturated)
    return get_floats_around(convert_bits(saturation_bits), infinity.dtype, 2**14)


def iterate_ascending_samples(definition: OpDefinition, dtype: Any, count: int) -> Iterator[Array]:
    """Yield ascending chunks of floats near both saturation points and near random samples."""
    for infinity in (-np.inf, np.inf):
        yield get_floats_near_saturation(definition, np.array([infinity], dtype))
    for seed in range(max(count // CHUNK_SIZE, 1)):
        with np.errstate(all="ignore"):
            centers = sample_operand(dtype, CHUNK_SIZE // 16, np.random.default_rng(seed))
        yield get_floats_around(centers, dtype, 16)


@np.errstate(all="ignore")
def find_worst_reversal(
    definition: OpDefinition, chunks: Iterable[Array], op: Reference | None = None
) -> WorstCase:
    """Return the largest reversal in ULP, and the two consecutive inputs that produce it.

    A reversal is a decrease of an increasing op, or the converse. It is infinite if the result
    leaves an asymptote that it has reached. `op` defaults to the cwise op.
    """
    op, worst = op or partial(call_op, definition), WorstCase()
    for x in chunks:
        result = op(x)
        left_values, right_values = result[:-1], result[1:]
        is_reversal = (
            right_values < left_values
            if definition.monotonicity > 0
            else right_values > left_values
        )
        reversal_indices = np.flatnonzero(is_reversal)
        if not reversal_indices.size:
            continue
        left_asymptote, right_asymptote = op(np.array([-np.inf, np.inf], x.dtype))
        left_values, right_values = left_values[reversal_indices], right_values[reversal_indices]
        reversals = measure_error(right_values, left_values.astype(np.longdouble))
        reversals[(left_values == right_asymptote) | (right_values == left_asymptote)] = np.inf
        if reversals.max() > worst.error:
            index = reversal_indices[reversals.argmax()]
            worst = WorstCase(float(reversals.max()), (float(x[index]), float(x[index + 1])))
    return worst
