"""The op for NumPy's cast from a float to an integer. cwise's own cast saturates instead.

NumPy's result for NaN or a value out of range depends on the CPU and the compiler. This op has the
result of x86's conversion instructions, and is used only for dtypes where NumPy has it too.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from cwise._cpu.single_op import apply_op
from cwise._ir.instruction_builder import CpuInstructionBuilder
from cwise._ir.operation import OPERATIONS, Operation
from cwise._ops.lowering import CAST_COST, LoweringResult
from cwise._ops.operand import get_type_code_name
from cwise._ops.table import OpDefinition

# Both sides of the limits of each integer dtype, and values that no integer represents.
PROBE_MAGNITUDES = [
    *(2.0**bits * factor for bits in (7, 8, 15, 16, 31, 32, 63, 64) for factor in (0.99, 1, 1.3)),
    1.5, 1e30, np.inf, np.nan,
]  # fmt: skip


def lower_numpy_cast(
    builder: CpuInstructionBuilder, definition: OpDefinition, type_codes: Sequence[int], dtype: Any
) -> LoweringResult:
    source, target = get_type_code_name(type_codes[0]), get_type_code_name(dtype)
    kernel_name = f"truncate_to_{target.removeprefix('u')}"
    result = builder.emit_kernel(kernel_name, source, [0], target, CAST_COST)
    return LoweringResult(result, target, [source])


FLOAT_TO_INTEGER_CAST = Operation(OPERATIONS["astype"].definition, lower_numpy_cast)


@cache
def supports_float_to_integer_cast(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Return whether FLOAT_TO_INTEGER_CAST matches NumPy's vector, scalar and strided loops."""
    if source.char not in "fd" or target.kind not in "iu":
        return False
    samples = np.array([sign * x for x in PROBE_MAGNITUDES for sign in (1, -1)], source)
    repeated = np.repeat(samples, 64)
    with np.errstate(all="ignore"):
        single_results = np.concatenate([x.astype(target) for x in samples[:, None]])
        results = single_results, repeated.astype(target)[::64], repeated[::64].astype(target)
    actual = apply_op(FLOAT_TO_INTEGER_CAST, samples, dtype=target)
    return all(np.array_equal(actual, expected) for expected in results)
