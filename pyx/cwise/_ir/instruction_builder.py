"""Builds a LoweredOp from the kernels of this CPU's instruction set."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cwise._ir.lowered_op import LoweredOp
from cwise._ir.numpy_loops import find_loop
from cwise._kernels import ISA, KERNELS, VECTOR_BYTES
from cwise._ops.lowering import (
    COMPUTE_DTYPES,
    InstructionBuilder,
    LoweringResult,
    get_python_int_range,
    lower_output_cast,
)
from cwise._ops.operand import TYPE_NAMES
from cwise._ops.promotion import FLOAT_DTYPES, get_promotion_dtype
from cwise._ops.table import Formula, OpDefinition, PromotionRule

ITEMSIZES = {name: get_promotion_dtype(name).itemsize for name in TYPE_NAMES}

# Nanoseconds per element, measured on a Zen 5. BYTE_COST is per unit of `Formula.cost` and per
# byte of lane size, LONGDOUBLE_COST is per unit, and NUMPY_FLOAT_COST is for a NumPy inner loop.
BYTE_COST = 0.0015 * 64 / VECTOR_BYTES[ISA]
LONGDOUBLE_COST = 1.5
NUMPY_FLOAT_COST = 1.0


def get_lane_size(dtype: str) -> int:
    return ITEMSIZES[COMPUTE_DTYPES.get(dtype, dtype)]


class CpuInstructionBuilder(InstructionBuilder):
    """Collects the instructions of one op, in the format that LoweredOp takes."""

    def __init__(self) -> None:
        self.instructions: list[tuple[object, int, tuple[int, ...], int, float]] = []

    def emit_instruction(
        self,
        kernel: object,
        sources: Sequence[int],
        result_dtype: str,
        cost_ns: float,
        data: int = 0,
    ) -> int:
        """Append an instruction and return its value number. Values 0 to 2 are the operands."""
        self.instructions.append((kernel, data, tuple(sources), ITEMSIZES[result_dtype], cost_ns))
        return 2 + len(self.instructions)

    def emit_literal(self, bits: int) -> int:
        return self.emit_instruction(None, (), "int64", 0, bits)

    def emit_kernel(
        self, name: str, dtype: str, sources: Sequence[int], result_dtype: str, cost: int = 1
    ) -> int:
        is_scalar_loop = "longdouble" in (dtype, result_dtype)
        lane_size = max(get_lane_size(dtype), ITEMSIZES[result_dtype])
        unit_ns = LONGDOUBLE_COST if is_scalar_loop else BYTE_COST * lane_size
        kernel = KERNELS[name.removesuffix("_bits"), dtype.removesuffix("_bits")]
        return self.emit_instruction(kernel, sources, result_dtype, cost * unit_ns)

    def emit_ufunc(self, name: str, loop: Sequence[str], sources: Sequence[int]) -> int:
        inner_loop = find_loop(getattr(np, name), [np.dtype(dtype).num for dtype in loop])
        if inner_loop is None:
            raise TypeError(f"numpy.{name} has no inner loop for {', '.join(loop[:-1])}")
        cost = NUMPY_FLOAT_COST if loop[-1] in FLOAT_DTYPES else BYTE_COST * 8
        kernel, data = inner_loop
        return self.emit_instruction(kernel, sources, loop[-1], cost, data)

    def get_compute_dtype(self, definition: OpDefinition, formula: Formula, loop: str) -> str:
        """Return the dtype of the kernel to run. Most 16-bit float kernels widen internally."""
        has_kernel = (formula.name, loop.removesuffix("_bits")) in KERNELS
        if has_kernel and definition.promotion_rule is not PromotionRule.INT64:
            return loop
        return COMPUTE_DTYPES.get(loop, loop)

    def build_lowered_op(self, name: str, lowering_result: LoweringResult) -> LoweredOp:
        result, result_type, operand_dtypes, checks, condition = lowering_result
        return LoweredOp(
            name,
            len(operand_dtypes),
            self.instructions,
            result,
            result_type,
            checks,
            operand_dtypes,
            [get_python_int_range(dtype) for dtype in operand_dtypes],
            condition,
        )


@cache
def lower_store(name: str, result_type: int, out_type: int) -> LoweredOp:
    """Return the cast from an op's result to `out`."""
    builder = CpuInstructionBuilder()
    source, target = TYPE_NAMES[result_type], TYPE_NAMES[out_type]
    return builder.build_lowered_op(name, lower_output_cast(builder, name, source, target))
