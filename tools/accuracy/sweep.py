"""Measures the worst error of each op, and exits with status 1 if one exceeds its bound.

Usage: python -m tools.accuracy.sweep [OP ...]

A unary op is measured on all 2**32 float32 inputs. float64, and ops with several operands, are
measured on seeded samples. For a monotonic op, the largest reversal between consecutive inputs is
measured too. Each measurement is saved, so an interrupted sweep resumes where it stopped.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import cwise as cw
import numpy as np
from cwise._ops.table import OPS, OpDefinition, get_cuda_error_bound

from tools.accuracy.error_metrics import (
    WorstCase,
    call_op,
    find_worst_case,
    get_error_bound,
    get_sampled_operand_names,
)
from tools.accuracy.exact_references import Array
from tools.accuracy.monotonicity import (
    find_worst_reversal,
    get_reversal_bound,
    iterate_ascending_float32,
    iterate_ascending_samples,
)
from tools.accuracy.sampling import is_unary, sample_accuracy_operands

CHUNK_SIZE = 2**15  # the reference's temporaries stay in the L2 cache
Chunks = Iterable[list[Array]]


def iterate_float32_inputs(definition: OpDefinition, stride: int = 1) -> Iterator[list[Array]]:
    """Yield operands for every `stride`th bit pattern, with optional operands at their defaults."""
    options = [np.full(CHUNK_SIZE, default, np.float32) for default in definition.defaults]
    offsets = np.arange(CHUNK_SIZE, dtype=np.uint32) * np.uint32(stride)
    for start in range(0, 2**32, CHUNK_SIZE * stride):
        yield [(offsets + np.uint32(start)).view(np.float32), *options]


def iterate_sampled_inputs(
    definition: OpDefinition, dtype: Any, count: int
) -> Iterator[list[Array]]:
    for seed in range(max(count // CHUNK_SIZE, 1)):
        yield sample_accuracy_operands(definition, dtype, CHUNK_SIZE, seed)


def find_worst_case_in_chunks(
    definition: OpDefinition, chunks: Chunks, op: Callable[..., Array] | None = None
) -> WorstCase:
    worst = WorstCase()
    for operands in chunks:
        chunk_worst = find_worst_case(definition, operands, op, error_threshold=worst.error)
        if chunk_worst.error > worst.error:
            worst = chunk_worst
    return worst


def list_measurements(
    definition: OpDefinition, op: Callable[..., Array] | None, stride: int, sample_count: int
) -> Iterator[tuple[str, float, Callable[[], WorstCase]]]:
    """Yield the name, the bound and the measuring function of each measurement of one op."""
    strided, sampled = f"stride {stride}", f"{sample_count} samples"
    inputs = {}
    if is_unary(definition):
        inputs["float32", strided] = iterate_float32_inputs(definition, stride)
    if len(get_sampled_operand_names(definition)) > 1:
        inputs["float32", sampled] = iterate_sampled_inputs(definition, "float32", sample_count)
    inputs["float64", sampled] = iterate_sampled_inputs(definition, "float64", sample_count)
    for (dtype, method), chunks in inputs.items():
        measure = partial(find_worst_case_in_chunks, definition, chunks, op)
        yield f"{definition.name} {dtype} {method}", get_error_bound(definition, dtype), measure
    if definition.monotonicity and not op:  # CUDA's math library does not guarantee monotonicity
        for method, ascending_chunks in (
            (f"float32 {strided}", iterate_ascending_float32(stride)),
            (f"float64 {sampled}", iterate_ascending_samples(definition, "float64", sample_count)),
        ):
            measure = partial(find_worst_reversal, definition, ascending_chunks)
            yield f"{definition.name} reversal {method}", get_reversal_bound(definition), measure


def call_op_on_gpu(definition: OpDefinition, *operands: Array) -> Array:
    result: Array = call_op(definition, *map(import_module("cupy").asarray, operands)).get()
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    float_op_names = [name for name, definition in OPS.items() if definition.accepts_floats]
    parser.add_argument(
        "ops", nargs="*", default=float_op_names, help="default: all that accept floats"
    )
    parser.add_argument("--stride", type=int, default=1, help="step between float32 bit patterns")
    parser.add_argument("--samples", type=int, default=2**24, help="sample count per op and dtype")
    parser.add_argument("--results", type=Path, help="JSON file of saved measurements")
    parser.add_argument("--cuda", action="store_true", help="measure the GPU kernels")
    options = parser.parse_args()
    if unknown := sorted(set(options.ops) - set(float_op_names)):
        parser.error(f"not ops that accept floats: {', '.join(unknown)}")
    target = "cuda" if options.cuda else cw.info()["isa"]
    path = options.results or Path(f"build/accuracy-{target}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    saved = json.loads(path.read_text()) if path.exists() else {}

    # Freeing a large block raises glibc's mmap threshold, so temporaries reuse their pages. That
    # makes a sweep 4x faster.
    np.empty(2**24, np.uint8)

    has_failure = False
    for name in options.ops:
        definition, op = OPS[name], None
        if options.cuda:
            op = partial(call_op_on_gpu, definition)
            definition = definition._replace(
                error_bound=get_cuda_error_bound(definition.error_bound, 4)
            )
        measurements = list_measurements(definition, op, options.stride, options.samples)
        for key, bound, measure in measurements:
            if key not in saved:
                saved[key] = measure()
                path.write_text(json.dumps(saved, indent=0))
            error, operands = saved[key]
            has_failure |= error > bound
            verdict = "FAILED" if error > bound else "ok"
            limit = f"of {bound:.3g}" if bound < sys.float_info.max else ""
            print(f"{key:50}{error:9.3g} {limit:12}{verdict:7}", *operands, flush=True)
    return int(has_failure)


if __name__ == "__main__":
    sys.exit(main())
