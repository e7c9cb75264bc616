"""The CUDA expression of each op in the op table, and of the instructions that lowering adds."""

from typing import NamedTuple

from cwise._ops.table import BINARY, OP_DEFINITIONS, UNARY


class Expression(NamedTuple):
    """A C++ expression on `operands`, which have type `T`. It may call `include/*.cuh`."""

    operands: tuple[str, ...]
    code: str


EXPRESSIONS = {
    definition.name: Expression(definition.operands, definition.cuda)
    for definition in OP_DEFINITIONS
    if definition.cuda
}
EXPRESSIONS |= {
    f"{definition.name}_by_scalar": Expression(
        definition.operands, definition.cuda_scalar_variant or definition.cuda
    )
    for definition in OP_DEFINITIONS
    if definition.scalar_operand_dtypes
}
EXPRESSIONS |= {
    "nan_to_num_float16": Expression(UNARY, "replace_nonfinite(x, T(65504))"),
    "nan_to_num_bfloat16": Expression(UNARY, "replace_nonfinite(x, T(0xFFp120))"),
    "is_zero": Expression(UNARY, "x == 0"),
    "is_nonzero": Expression(UNARY, "x != 0"),
    "is_negative": Expression(UNARY, "x < 0"),
    "rounds_outside_int64": Expression(UNARY, "x >= T(0x1p63) || double(x) < -0x1p63"),
    "mixed_sign_order": Expression(BINARY, "(x1 | x2) < 0 ? -1 : x1 - x2"),
}
