"""The single-op benchmark cases: each op of cwise's op table in each applicable dtype."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from cwise._ops.table import INTEGER_DTYPES, OpDefinition, PromotionRule

from benchmarks.workloads.inputs import DTYPES, FLOAT_DTYPES, Array, get_dtype, get_random_array

CAST_DTYPES = FLOAT_DTYPES[:4]
# Ops that accept integers but are timed on floats only.
FLOAT_OPS = ("isnan", "isfinite", "isinf", "signbit", "nan_to_num", "reciprocal", "mul_ftz")
# Each tuple adds a case in which these scalars replace the op's last operands.
SCALAR_OPERANDS: dict[str, list[tuple[float, ...]]] = {
    "clip": [(1, 6)],
    "floor_divide": [(7,)],
    "remainder": [(7,)],
    "fmod": [(7,)],
    "left_shift": [(3,)],
    "right_shift": [(3,)],
    "pow": [(2,), (3,), (0.5,)],
}
# Each magnitude adds a case with large inputs, for which range reduction costs more.
MAX_MAGNITUDES = dict.fromkeys(["sin", "cos", "tan"], (1e4, 1e30))
# The `domain` argument of `get_random_array` for each leading operand; "" is unrestricted.
OPERAND_DOMAINS = {
    **dict.fromkeys(["sqrt", "rsqrt", "log", "log1p", "log2", "log10"], ("positive",)),
    **dict.fromkeys(["arcsin", "arccos", "arctanh"], ("abs_below_one",)),
    **dict.fromkeys(["left_shift", "right_shift"], ("", "exponent")),
    "arccosh": ("above_one",),
    "logit": ("probability",),
    "xlogy": ("", "positive"),
    **dict.fromkeys(["floor_divide", "remainder", "fmod"], ("", "divisor")),
    "pow": ("positive", "exponent"),
    "where": ("condition",),
}


class OpCase(NamedTuple):
    """One op on inputs of one dtype and size."""

    op: OpDefinition
    dtype: str
    size: int
    scalars: tuple[Any, ...] = ()  # replace the last operands; for a cast, the target dtype's name
    distribution: str = "normal"
    user_array: Array | None = None  # the array from --input, which replaces random inputs
    max_magnitude: float = 0  # if nonzero, inputs are uniform in [-max_magnitude, max_magnitude)

    @property
    def label(self) -> str:
        if self.max_magnitude:
            return f"{self.op.name}(x up to {self.max_magnitude:.0e})"
        scalars = ", ".join(map(str, self.scalars))
        return f"{self.op.name}(x, {scalars})" if scalars else self.op.name

    @property
    def array_count(self) -> int:
        """The number of operands that are arrays; the others are scalars or use their defaults."""
        if self.op.promotion_rule is PromotionRule.CAST:
            return 1
        scalar_count = len(self.scalars) or sum(value is not None for value in self.op.defaults)
        return len(self.op.operands) - scalar_count

    def create_arguments(self) -> list[Any]:
        domains = [*OPERAND_DOMAINS.get(self.op.name, ()), "", "", ""]
        if self.op.name == "pow" and self.scalars and isinstance(self.scalars[0], int):
            domains[0] = ""  # an integer exponent allows a negative base
        arrays = [self.create_operand(i, domains[i]) for i in range(self.array_count)]
        return [*arrays, *(get_dtype(x) if isinstance(x, str) else x for x in self.scalars)]

    def create_operand(self, index: int, domain: str) -> Array:
        if self.max_magnitude:
            rng = np.random.default_rng(index)
            values = rng.uniform(-self.max_magnitude, self.max_magnitude, self.size)
            return values.astype(self.dtype)
        if self.user_array is None:
            return get_random_array(self.dtype, self.size, index, domain, self.distribution)
        if domain == "condition":
            return self.user_array > 0
        return np.roll(self.user_array, index) if index else self.user_array


def get_applicable_dtypes(op: OpDefinition) -> Sequence[str]:
    """Return the input dtypes in which `op` is timed."""
    if op.promotion_rule is PromotionRule.CAST:
        return CAST_DTYPES
    if not op.accepts_floats:
        return INTEGER_DTYPES
    is_float_only = op.returns_float or op.family == "rounding" or op.name in FLOAT_OPS
    return FLOAT_DTYPES if is_float_only else DTYPES


def generate_op_cases(
    op: OpDefinition, dtype: str, size: int, distribution: str, user_array: Array | None
) -> Iterator[OpCase]:
    """Yield `op`'s case on arrays, and its variants with scalar operands or large inputs."""
    variants: Sequence[tuple[Any, ...]] = [(), *SCALAR_OPERANDS.get(op.name, [])]
    if op.promotion_rule is PromotionRule.CAST:
        variants = [(target_dtype,) for target_dtype in CAST_DTYPES if target_dtype != dtype]
    for scalars in variants:
        if dtype in FLOAT_DTYPES or not any(isinstance(value, float) for value in scalars):
            yield OpCase(op, dtype, size, scalars, distribution, user_array)
    if dtype in ("float32", "float64") and distribution == "normal" and user_array is None:
        for magnitude in MAX_MAGNITUDES.get(op.name, ()):
            yield OpCase(op, dtype, size, max_magnitude=magnitude)
