"""Lowers an op with given operand types to instructions: casts, a formula and operand checks.

The instructions are in SSA form, and a value is identified by its index. The first indices are the
op's operands. The loop dtype is the result of type promotion. The compute dtype is the one that the
formula runs in, such as float32 for the loop dtype float16.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cwise._ops.operand import MIN_SCALAR_TYPE_CODE, TYPE_NAMES, get_dtype_name, get_type_code_name
from cwise._ops.promotion import (
    BFLOAT16_DTYPES,
    HALF_DTYPES,
    WEAK_SCALARS,
    can_cast,
    get_common_dtype,
    get_promotion_dtype,
    resolve_dtypes,
)
from cwise._ops.table import (
    INTEGER_DTYPES,
    IS_NONZERO,
    MIXED_SIGN_ORDER,
    OPS,
    SIGNED_DTYPES,
    Formula,
    HalfPrecisionMode,
    OpDefinition,
    OperandCheck,
    PromotionRule,
)

INT64_RANGE = (-(2**63), 2**63 - 1)
SCALAR_STORAGE_DTYPES = {"int": "int64", "float": "float64"}  # for Python scalars
COMPUTE_DTYPES = {"bool": "uint8", **dict.fromkeys(HALF_DTYPES, "float32")}
CAST_COST = 3  # in the unit of `Formula.cost`


class InstructionBuilder(ABC):
    """Collects an op's instructions for one back end. Methods take and return value indices."""

    @abstractmethod
    def emit_literal(self, bits: int) -> int: ...

    @abstractmethod
    def emit_kernel(
        self, name: str, dtype: str, sources: Sequence[int], result_dtype: str, cost: int = 1
    ) -> int:
        """Emit a kernel call on `dtype`. `name` is a formula, or the target dtype of a cast."""

    @abstractmethod
    def emit_ufunc(self, name: str, loop: Sequence[str], sources: Sequence[int]) -> int:
        """Emit a call of a NumPy ufunc. `loop` lists the operand dtypes, then the result dtype."""

    @abstractmethod
    def get_compute_dtype(self, definition: OpDefinition, formula: Formula, loop: str) -> str:
        """Return the dtype in which this back end runs `formula` for the loop dtype `loop`."""

    def emit_formula(self, formula: Formula, dtype: str, *sources: int) -> int:
        result_dtype = "bool" if formula.signature.endswith("m") else dtype
        return self.emit_kernel(formula.name, dtype, sources, result_dtype, formula.cost)

    def emit_cast(self, value: int, source: str, target: str) -> int:
        """Cast `value` from the dtype `source` to the dtype `target`, rounding at most once."""
        if source.removesuffix("_bits") == target.removesuffix("_bits"):
            return value
        if source == "bool":
            return self.emit_cast(self.emit_formula(IS_NONZERO, "uint8", value), "uint8", target)
        if target == "bool":
            compute_dtype = COMPUTE_DTYPES.get(source, source)
            widened = self.emit_cast(value, source, compute_dtype)
            return self.emit_formula(IS_NONZERO, compute_dtype, widened)
        return self.emit_kernel(target, source, [value], target, CAST_COST)

    def emit_checks(
        self, definition: OpDefinition, dtype: str, value: int
    ) -> list[tuple[int, OperandCheck]]:
        """Emit the op's checks of `value`, and return each with the index of its failure mask.

        Call this after emitting the formula, whose arithmetic hides the operand's load latency.
        """
        checks = [check for check in definition.checks if dtype in check.formula.dtypes]
        return [(self.emit_formula(check.formula, dtype, value), check) for check in checks]


class LoweringResult(NamedTuple):
    """The inputs and outputs of an op's instructions. Each int is a value index."""

    result: int
    result_type: str
    operand_dtypes: Sequence[str]  # the dtype that each operand is cast to
    checks: Sequence[tuple[int, OperandCheck]] = ()
    condition: int | None = None  # for `where`: the mask that selects one of the other operands


def lower_cast(builder: InstructionBuilder, source: str, target: str) -> LoweringResult:
    return LoweringResult(builder.emit_cast(0, source, target), target, [source])


def emit_operand_cast(
    builder: InstructionBuilder, index: int, type_name: str, loop_dtype: str, compute_dtype: str
) -> int:
    """Cast operand `index` to `loop_dtype`, and then to `compute_dtype`."""
    value = builder.emit_cast(index, SCALAR_STORAGE_DTYPES.get(type_name, type_name), loop_dtype)
    return builder.emit_cast(value, loop_dtype, compute_dtype)


def get_integer_range(dtype: str) -> tuple[int, int]:
    limits = np.iinfo(dtype)
    return int(limits.min), int(limits.max)


def get_python_int_range(dtype: str) -> tuple[int, int]:
    """Return the inclusive range of the Python ints that can be cast to `dtype` through int64."""
    min_value, max_value = get_integer_range(dtype) if dtype in INTEGER_DTYPES else INT64_RANGE
    return min_value, min(max_value, INT64_RANGE[1])


def get_operand_type_names(definition: OpDefinition, type_codes: Sequence[int]) -> list[str]:
    """Return each operand's dtype name, "int", "float" or "None". Only clip bounds may be None."""
    type_names = [get_type_code_name(type_code) for type_code in type_codes]
    required = definition.operands[:1] if definition.has_clip_bounds else definition.operands
    for operand, type_name in zip(required, type_names, strict=False):
        if type_name == "None":
            raise TypeError(f"{definition.name}: {operand} must be an array or a number, not None")
    if definition.is_x_strongly_typed:
        type_names[0] = SCALAR_STORAGE_DTYPES.get(type_names[0], type_names[0])
    return type_names


def select_formula(
    definition: OpDefinition, type_names: Sequence[str], loop_dtype: str, is_last_scalar: bool
) -> Formula:
    """Return the formula for `loop_dtype`. `is_last_scalar` is true for a 0-d last operand."""
    if definition.has_clip_bounds and "None" in type_names:
        definition = OPS[definition.one_sided_ops[type_names[1] == "None"]]
    if definition.fallback_op and loop_dtype != "float32":
        definition = OPS[definition.fallback_op]
    if definition.bool_op and loop_dtype == "bool":
        definition = OPS[definition.bool_op]
    if definition.formula_op:
        definition = OPS[definition.formula_op]
    formulas = definition.list_formulas()
    if (
        definition.half_precision_mode is HalfPrecisionMode.DEDICATED_FORMULAS
        and loop_dtype in HALF_DTYPES
    ):
        _, float16_formula, bfloat16_formula = formulas
        return bfloat16_formula if loop_dtype in BFLOAT16_DTYPES else float16_formula
    compute_dtype = COMPUTE_DTYPES.get(loop_dtype, loop_dtype)
    uses_scalar_variant = is_last_scalar and compute_dtype in definition.scalar_operand_dtypes
    return formulas[1 if uses_scalar_variant else 0]


def emit_mixed_sign_comparison(
    builder: InstructionBuilder, formula: Formula, type_names: Sequence[str]
) -> int:
    """Compare a signed integer with a uint64 exactly. Their common dtype, float64, would round."""
    signed_index = int(type_names[0] == "uint64")
    unsigned_index = 1 - signed_index
    widened = builder.emit_cast(signed_index, type_names[signed_index], "int64")
    order = builder.emit_formula(MIXED_SIGN_ORDER, "int64", widened, unsigned_index)
    zero = builder.emit_literal(0)
    sources = (order, zero) if signed_index == 0 else (zero, order)
    return builder.emit_formula(formula, "int64", *sources)


def lower_op(
    builder: InstructionBuilder,
    definition: OpDefinition,
    type_codes: Sequence[int],
    dtype_index: int | None,
) -> LoweringResult:
    """Emit the op for operands of `type_codes`, or raise TypeError if it does not support them.

    `dtype_index` is the index of the call's `dtype` argument in TYPE_NAMES.
    """
    rule = definition.promotion_rule
    type_names = get_operand_type_names(definition, type_codes)
    condition_count = definition.operands.count("condition")  # a condition is the first operand
    loop_dtype, result_dtype = resolve_dtypes(
        definition,
        [name for name in type_names[condition_count:] if name != "None"],
        None if dtype_index is None else TYPE_NAMES[dtype_index],
    )
    if rule is PromotionRule.CAST:
        return lower_cast(builder, type_names[0], loop_dtype)

    is_last_scalar = type_codes[-1] >= MIN_SCALAR_TYPE_CODE
    formula = select_formula(definition, type_names, loop_dtype, is_last_scalar)
    compute_dtype = builder.get_compute_dtype(definition, formula, loop_dtype)
    operand_dtypes = ["bool"] * condition_count + [loop_dtype] * (len(type_names) - condition_count)
    if (
        rule is PromotionRule.PREDICATE
        and "uint64" in type_names
        and any(name in SIGNED_DTYPES for name in type_names)
    ):
        result = emit_mixed_sign_comparison(builder, formula, type_names)
        return LoweringResult(result, result_dtype, operand_dtypes)

    # A logical formula only compares its operands with zero, so bools need no conversion to 0 or 1.
    is_logical = rule is PromotionRule.LOGICAL or bool(definition.bool_op)
    accepts_raw_bools = is_logical and loop_dtype == "bool"
    values = [
        emit_operand_cast(builder, i, name, "bool", "bool")
        if i < condition_count or accepts_raw_bools
        else emit_operand_cast(builder, i, name, loop_dtype, compute_dtype)
        for i, name in enumerate(type_names)
        if name != "None"
    ]
    is_identity = type_names.count("None") == 2  # `clip` without bounds
    result = values[0] if is_identity else builder.emit_formula(formula, compute_dtype, *values)
    if not formula.signature.endswith("m"):
        result = builder.emit_cast(result, compute_dtype, result_dtype)
    checks = builder.emit_checks(definition, compute_dtype, values[-1])
    condition = values[0] if condition_count else None
    return LoweringResult(result, result_dtype, operand_dtypes, checks, condition)


def lower_ufunc(
    builder: InstructionBuilder,
    definition: OpDefinition,
    type_codes: Sequence[int],
    dtype_index: int | None,
) -> LoweringResult:
    """Emit the NumPy ufunc `definition.name`, with the loop dtypes that NumPy resolves for it."""
    type_names = [get_type_code_name(type_code) for type_code in type_codes]
    requested_dtype = None if dtype_index is None else TYPE_NAMES[dtype_index]
    input_types = [
        type(WEAK_SCALARS[name]) if name in WEAK_SCALARS else get_promotion_dtype(name)
        for name in type_names
    ]
    keywords = {}
    if requested_dtype:
        keywords["signature"] = (*[None] * len(type_names), get_promotion_dtype(requested_dtype))
    numpy_dtypes = getattr(np, definition.name).resolve_dtypes((*input_types, None), **keywords)
    loop_dtypes = [get_dtype_name(dtype) or "" for dtype in numpy_dtypes]
    if not all(loop_dtypes):
        raise TypeError(
            f"numpy.{definition.name} resolves to an unsupported dtype for {', '.join(type_names)}"
        )
    # NumPy resolved bfloat16 as float16, so substitute it back. Its loops run in float32.
    bfloat16_names = [name for name in BFLOAT16_DTYPES if name in (*type_names, requested_dtype)]
    if bfloat16_names and requested_dtype != "float16":
        has_float16 = "float16" in type_names and not requested_dtype
        substitute = get_common_dtype(bfloat16_names + ["float16"] * has_float16)
        loop_dtypes = [substitute if name == "float16" else name for name in loop_dtypes]
    compute_dtypes = ["float32" if name in BFLOAT16_DTYPES else name for name in loop_dtypes]
    values = [
        emit_operand_cast(builder, i, name, loop_dtypes[i], compute_dtypes[i])
        for i, name in enumerate(type_names)
    ]
    result = builder.emit_ufunc(definition.name, compute_dtypes, values)
    result = builder.emit_cast(result, compute_dtypes[-1], loop_dtypes[-1])
    return LoweringResult(result, loop_dtypes[-1], loop_dtypes[:-1])


def lower_output_cast(
    builder: InstructionBuilder, op_name: str, source: str, target: str
) -> LoweringResult:
    """Emit the cast from the result dtype `source` to `target`, the dtype of `out`."""
    if not can_cast(source, target):
        raise TypeError(
            f"{op_name}: cannot cast the result from {source} to out's {target} "
            "under the rule 'same_kind'"
        )
    return lower_cast(builder, source, target)
