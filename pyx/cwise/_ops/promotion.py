"""Type promotion: resolves an op's loop dtype, to which operands are cast, and its result dtype.

The rules are NumPy's, with bfloat16 promoted like float16. Dtypes are passed by name. "int" and
"float" denote Python scalars, which are weakly typed (NEP 50): they adopt another operand's dtype.
"""

from collections.abc import Sequence

import numpy as np

from cwise._ops.table import INTEGER_DTYPES, NATIVE_FLOAT_DTYPES, OpDefinition, PromotionRule

BFLOAT16_DTYPES = ("bfloat16", "bfloat16_bits")
HALF_DTYPES = ("float16", *BFLOAT16_DTYPES)
FLOAT_DTYPES = HALF_DTYPES + NATIVE_FLOAT_DTYPES
WEAK_SCALARS: dict[str, float] = {"int": 0, "float": 0.0}  # sample values for `np.result_type`
FIXED_RESULT_DTYPES = {
    PromotionRule.PREDICATE: "bool",
    PromotionRule.LOGICAL: "bool",
    PromotionRule.INT64: "int64",
}


def get_promotion_dtype(name: str) -> np.dtype[np.generic]:
    """Return the NumPy dtype that represents `name` in promotion: float16 for bfloat16."""
    return np.dtype("float16" if name in BFLOAT16_DTYPES else name)


def get_common_dtype(names: Sequence[str]) -> str:
    arguments = [
        WEAK_SCALARS[name] if name in WEAK_SCALARS else get_promotion_dtype(name) for name in names
    ]
    dtype = np.result_type(*arguments)
    if dtype.char == "g":
        return "longdouble"
    bfloat16_names = [name for name in names if name in BFLOAT16_DTYPES]
    if dtype.char != "e" or not bfloat16_names:
        return str(dtype.type.__name__)
    # Neither float16 nor bfloat16 can represent all values of the other.
    return "float32" if "float16" in names else max(bfloat16_names)


def can_cast(source: str, target: str) -> bool:
    """Return whether NumPy's casting rule "same_kind" allows a cast from `source` to `target`."""
    if source in WEAK_SCALARS:
        return target in FLOAT_DTYPES or (source == "int" and target in INTEGER_DTYPES)
    return bool(np.can_cast(get_promotion_dtype(source), get_promotion_dtype(target), "same_kind"))


def promote_to_float(names: Sequence[str]) -> str:
    """Return the smallest float dtype to which each operand casts safely, as `np.exp` does."""
    common_dtype = get_common_dtype(names)
    if common_dtype in FLOAT_DTYPES:
        return common_dtype
    strong_dtypes = [common_dtype] if any(name in WEAK_SCALARS for name in names) else names
    return get_common_dtype([get_common_dtype([name, "float16"]) for name in strong_dtypes])


def promote_to_wide_float(names: Sequence[str]) -> str:
    """Return the common dtype, ignoring Python scalars. Integers promote to float32 or wider."""
    dtype = get_common_dtype([name for name in names if name not in WEAK_SCALARS] or ["float64"])
    return dtype if dtype in FLOAT_DTYPES else get_common_dtype([dtype, "float32"])


def resolve_dtypes(
    definition: OpDefinition, operand_dtypes: Sequence[str], requested_dtype: str | None
) -> tuple[str, str]:
    """Return the loop dtype and the result dtype. `requested_dtype` is the `dtype` argument."""
    op_name, rule = definition.name, definition.promotion_rule
    if rule is PromotionRule.CAST:
        if requested_dtype is None:
            raise TypeError(f"{op_name}() missing required argument 'dtype'")
        return requested_dtype, requested_dtype
    if result_dtype := FIXED_RESULT_DTYPES.get(rule):
        if requested_dtype not in (None, result_dtype):
            raise TypeError(f"{op_name}: dtype must be {result_dtype}, got {requested_dtype}")
        if rule is PromotionRule.LOGICAL and (
            len(set(operand_dtypes)) > 1 or operand_dtypes[0] in WEAK_SCALARS
        ):
            return "bool", result_dtype  # a cast to the common dtype could turn nonzero into zero
        return get_common_dtype(operand_dtypes), result_dtype

    loop_dtype = common_dtype = requested_dtype or get_common_dtype(operand_dtypes)
    if rule is PromotionRule.FLOAT and requested_dtype not in FLOAT_DTYPES:
        loop_dtype = promote_to_float(operand_dtypes)
    elif rule is PromotionRule.WIDE_FLOAT and requested_dtype not in FLOAT_DTYPES:
        loop_dtype = promote_to_wide_float(operand_dtypes)
    elif common_dtype in FLOAT_DTYPES and not definition.accepts_floats:
        raise TypeError(
            f"{op_name}: dtype {common_dtype} is not supported; expected bool or an integer dtype"
        )
    elif rule is PromotionRule.DIVIDE and common_dtype not in FLOAT_DTYPES:
        loop_dtype = "float64"
    elif rule in (PromotionRule.BOOL_AS_INT8, PromotionRule.SHIFT) and common_dtype == "bool":
        loop_dtype = "int8"
    elif rule is PromotionRule.NUMERIC and common_dtype == "bool":
        raise TypeError(f"{op_name}: dtype bool is not supported; cast to an integer dtype first")
    if requested_dtype and loop_dtype != requested_dtype:
        raise TypeError(f"{op_name}: cannot compute in dtype {requested_dtype}")
    for dtype in operand_dtypes:
        if not can_cast(dtype, loop_dtype):
            raise TypeError(
                f"{op_name}: cannot cast {dtype} to {loop_dtype} under the rule 'same_kind'"
            )
    return loop_dtype, loop_dtype
