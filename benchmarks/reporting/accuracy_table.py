"""Prints the accuracy tables of docs/reference/accuracy.md.

Usage: python -m benchmarks.reporting.accuracy_table RESULTS [RESULTS ...]

Each RESULTS file is the output of a complete `tools.accuracy.sweep`. The NumPy and PyTorch
baselines are measured here, on fewer inputs and with weaker criteria: only finite inputs count, and
a zero may have either sign.
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from cwise._ops.table import EXACT, OP_DEFINITIONS, OpDefinition

from benchmarks.baselines.numpy_ops import get_numpy_function
from benchmarks.baselines.torch_ops import get_torch_function, to_numpy, to_torch
from tools.accuracy.error_metrics import WorstCase, call_op, get_error_bound, has_relative_bound
from tools.accuracy.exact_references import Array
from tools.accuracy.sampling import is_unary
from tools.accuracy.sweep import (
    find_worst_case_in_chunks,
    iterate_float32_inputs,
    iterate_sampled_inputs,
)

BASELINE_STRIDE, BASELINE_SAMPLE_COUNT = 1021, 2**19
Baseline = Callable[..., Array]


def get_baselines(name: str) -> list[Baseline]:
    return [
        get_numpy_function(name),
        lambda *operands: to_numpy(get_torch_function(name)(*map(to_torch, operands))),
    ]


def measure_baseline(definition: OpDefinition, dtype: str, baseline: Baseline) -> WorstCase:
    def call_baseline(*operands: Array) -> Array:
        grad = [np.ones_like(operands[0])] if "grad" in definition.operands else []
        cwise_result, result = call_op(definition, *operands), baseline(*grad, *operands)
        result = np.where(result == 0, np.copysign(0, cwise_result), result)
        is_finite = np.isfinite(operands).all(axis=0)
        return np.asarray(np.where(is_finite, result, cwise_result), dtype)

    if dtype == "float32" and is_unary(definition):
        chunks = iterate_float32_inputs(definition, BASELINE_STRIDE)
    else:
        chunks = iterate_sampled_inputs(definition, dtype, BASELINE_SAMPLE_COUNT)
    if not definition.defaults:
        return find_worst_case_in_chunks(definition, chunks, call_baseline)
    default_chunks = ([x, np.full_like(x, definition.defaults[0])] for x, _ in chunks)
    return find_worst_case_in_chunks(definition, default_chunks, lambda x, _: call_baseline(x))


def format_error(error: float) -> str:
    """Format an error for the table. Fixed-point values round up, so they never understate it."""
    if error >= 1000 or 0 < error < 0.01:
        return f"{error:.1e}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return f"{np.ceil(max(error, 0.5) * 100) / 100:.2f}"


def print_table(dtype: str, sweeps: list[dict[str, WorstCase]]) -> None:
    columns = ["Op", "Bound", "cwise", "At", *["Without FMA"] * len(sweeps[1:]), "NumPy", "PyTorch"]
    print("", " | ".join(["", *columns, ""]).strip(), "|---" * len(columns) + "|", sep="\n")
    for definition in OP_DEFINITIONS:
        name, is_relative = definition.name, has_relative_bound(definition, dtype)
        if definition.error_bound is EXACT or (name.startswith("fast_") and not is_relative):
            continue
        prefix = f"{name} {dtype} "
        cases = [
            max(WorstCase(*saved) for key, saved in sweep.items() if key.startswith(prefix))
            for sweep in sweeps
        ]
        cases += [measure_baseline(definition, dtype, baseline) for baseline in get_baselines(name)]
        cwise_error, *other_errors = (format_error(case.error) for case in cases)
        bound = "2**-16" if is_relative else f"{get_error_bound(definition, dtype):g}"
        operands = cases[0].operands if cases[0].error > 0.5 or is_relative else ()
        operand_text = ", ".join(str(np.dtype(dtype).type(x)) for x in operands)
        cells = [f"`{name}`", bound, cwise_error, operand_text, *other_errors]
        print(" | ".join(["", *cells, ""]).strip(), flush=True)


if __name__ == "__main__":
    results = [json.loads(Path(name).read_text()) for name in sys.argv[1:]]
    print_table("float32", results)
    print_table("float64", results)
