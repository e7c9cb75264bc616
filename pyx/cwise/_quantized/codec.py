"""Defines the internal ops `dequantize` and `quantize`, between stored integers and float32.

An op on QTensors dequantizes its inputs, computes in float32, and quantizes if `out` is a QTensor.
"""

from collections.abc import Sequence

from cwise._ir.instruction_builder import BYTE_COST, CpuInstructionBuilder
from cwise._ir.lowered_op import SIGNAL_DATA
from cwise._ir.operation import Operation
from cwise._kernels import KERNELS
from cwise._ops.lowering import SCALAR_STORAGE_DTYPES, LoweringResult
from cwise._ops.operand import TYPE_NAMES, get_type_code_name
from cwise._ops.table import EXACT, NAN_CHECK, OpDefinition, OperandCheck, PromotionRule

OPERAND_NAMES = ("x", "scale", "zero_point")
OPERAND_DTYPES = ["float32"] * len(OPERAND_NAMES)


def lower_conversion(
    builder: CpuInstructionBuilder,
    definition: OpDefinition,
    type_codes: Sequence[int],
    dtype_index: int | None,
) -> LoweringResult:
    """Emit a quantization to `TYPE_NAMES[dtype_index]`, or a dequantization if that is None."""
    x, scale, zero_point = range(3)  # the value indices of the operands
    x_dtype = get_type_code_name(type_codes[x])
    if x_dtype == "None":
        raise TypeError(f"{definition.name}: x must be an array or a number, not None")
    if dtype_index is None:
        sources = (x, scale, zero_point)
        result = builder.emit_kernel("dequantize", x_dtype, sources, "float32", cost=4)
        return LoweringResult(result, "float32", OPERAND_DTYPES)
    result_dtype = TYPE_NAMES[dtype_index]
    x = builder.emit_cast(x, SCALAR_STORAGE_DTYPES.get(x_dtype, x_dtype), "float32")
    kernel = KERNELS["quantize", result_dtype]
    # With SIGNAL_DATA, the kernel receives a flag that it sets if it encounters NaN.
    kernel_data = SIGNAL_DATA if definition.checks else 0
    result = builder.emit_instruction(
        kernel, (x, scale, zero_point), result_dtype, 32 * BYTE_COST, kernel_data
    )
    checks = builder.emit_checks(definition, "float32", x)
    return LoweringResult(result, result_dtype, OPERAND_DTYPES, checks)


def create_conversion_op(name: str, *checks: OperandCheck) -> Operation:
    definition = OpDefinition(
        name, OPERAND_NAMES, PromotionRule.CAST, family="", error_bound=EXACT, cost=0, doc="",
        checks=checks,
    )  # fmt: skip
    return Operation(definition, lower_conversion)


DEQUANTIZE = create_conversion_op("dequantize")
QUANTIZE = create_conversion_op("quantize", NAN_CHECK)
# For inputs that cannot be NaN. A call with `out` then needs no validation pass before it writes.
QUANTIZE_UNCHECKED = create_conversion_op("quantize")
