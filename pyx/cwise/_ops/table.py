"""Defines every element-wise op: its operands, dtypes, error bound, cost and documentation.

The kernels, the public functions, the stubs, the op reference, the tests and the benchmarks are all
derived from this table. The build runs this file by path, so it imports nothing from cwise or
NumPy.
"""

from enum import Enum
from typing import NamedTuple

SIGNED_DTYPES = ("int8", "int16", "int32", "int64")
UNSIGNED_DTYPES = ("uint8", "uint16", "uint32", "uint64")
INTEGER_DTYPES = SIGNED_DTYPES + UNSIGNED_DTYPES
NATIVE_FLOAT_DTYPES = ("float32", "float64", "longdouble")
NUMERIC_DTYPES = INTEGER_DTYPES + NATIVE_FLOAT_DTYPES
QUANTIZED_DTYPES = ("int8", "uint8", "int16", "uint16")


class PromotionRule(Enum):
    """Maps the operands' common dtype to the result dtype. Each value is shown in the docs."""

    COMMON_DTYPE = "the common dtype"
    NUMERIC = "the common dtype; bool is not supported"
    BOOL_AS_INT8 = "the common dtype; bool gives int8"
    BITWISE = "the common dtype; floats are not supported"
    SHIFT = "the common dtype; bool gives int8, and floats are not supported"
    FLOAT = "a float, as for `np.exp`"
    WIDE_FLOAT = "a float; float32 or wider for integers"
    DIVIDE = "a float, as for `np.divide`"
    PREDICATE = "bool"
    LOGICAL = "bool, from the operands' truth values"
    INT64 = "int64"
    CAST = "the `dtype` argument"


class HalfPrecisionMode(Enum):
    """How a formula is evaluated for float16 and bfloat16 operands."""

    ROUNDED = "compute in float32, and round the result to 16 bits"
    UNROUNDED = "compute in float32; the result is always representable in 16 bits"
    SIGN_ONLY = "shift the bits to the upper half of a float32; only the sign bit changes"
    RAW_BITS = "use the uint16 kernel, because the formula only selects one of its operands"
    DEDICATED_FORMULAS = "compute `<name>_float16` or `<name>_bfloat16` in float32"


class ErrorBound(NamedTuple):
    """The maximum error over all inputs, in units in the last place (ULP).

    0.5 ULP means correctly rounded.
    """

    ulp: float  # for float32 and float64
    half_precision_ulp: float = 1  # for float16 and bfloat16
    input_ulp: int = 0  # backward error: the bound holds for some real input within this distance
    relative: float = 0  # if nonzero, a relative error that replaces `ulp` for normal float32
    perturbed_operand_count: int = 1  # the leading operands after `grad` that `input_ulp` covers


EXACT = ErrorBound(0.5, half_precision_ulp=0.5)
TWO_ULP = ErrorBound(2)
FOUR_ULP = ErrorBound(4)
MIXED_EIGHT_ULP = ErrorBound(8, input_ulp=1)  # a mixed forward-backward error
FAST_RELATIVE_ERROR = 2.0**-16  # of `fast_exp` and `fast_sigmoid` in float32


def get_cuda_error_bound(bound: ErrorBound, itemsize: int) -> ErrorBound:
    """Widen `bound` for CUDA's less accurate math library, for floats of `itemsize` bytes."""
    if bound == EXACT or itemsize == 2:
        return bound
    return bound._replace(ulp=min(5 * bound.ulp, 20), input_ulp=8 * bound.input_ulp)


class Formula(NamedTuple):
    """An inline function of `_kernels/formulas/<family>.pxd`, compiled to a kernel per dtype.

    `signature` has a letter for each operand and one for the result: v is a vector, m a mask stored
    as bools, and s a scalar that is constant over the loop.
    """

    name: str
    family: str
    signature: str
    dtypes: tuple[str, ...]
    cost: int = 1  # approximate instructions per float32 vector, used to estimate run time
    # Values of the scalar operand that get a specialized loop. If there are any, the family also
    # defines `<name>_supports(scalar)`, and `fallback_formula` runs when that returns false.
    specialized_scalars: tuple[float, ...] = ()
    # Whether the family defines `finish_<name>(result, *operands)`, which fixes up special cases.
    # Inside the formula, that branch would prevent the compiler from interleaving unrolled vectors.
    has_fixup: bool = False
    fallback_formula: str = ""
    half_precision_mode: HalfPrecisionMode = HalfPrecisionMode.ROUNDED
    # Whether the vector program interpreter, which runs several fused ops in SIMD registers, has
    # opcodes for this formula. Each opcode adds build time.
    in_vector_program: bool = False
    combines_masks: bool = False  # whether that interpreter has opcodes for it on bool operands


class OperandCheck(NamedTuple):
    """Raises `error` if the predicate `formula` is true for any element of the last operand."""

    formula: Formula
    error: type[Exception]
    message: str

    def create_error(
        self, op_name: str, flat_index: int, loop_shape: tuple[int, ...], op_shape: tuple[int, ...]
    ) -> Exception:
        """Return the exception for the element at `flat_index` of `loop_shape`, in C order.

        The message gives the element's index in `op_shape`, which broadcasts to `loop_shape`.
        """
        index: tuple[int, ...] = ()
        for loop_length, op_length in zip(reversed(loop_shape), reversed(op_shape), strict=False):
            flat_index, coordinate = divmod(flat_index, loop_length)
            index = (min(coordinate, op_length - 1), *index)
        location = f" at index {index if len(index) > 1 else index[0]}" if index else ""
        return self.error(f"{op_name}: {self.message}{location}")


ZERO_DIVISOR_CHECK = OperandCheck(
    Formula("is_zero", "comparisons", "vm", INTEGER_DTYPES),
    ZeroDivisionError,
    "integer division by zero",
)
NEGATIVE_EXPONENT_CHECK = OperandCheck(
    Formula("is_negative", "comparisons", "vm", SIGNED_DTYPES),
    ValueError,
    "integer base with a negative integer exponent",
)
NAN_CHECK = OperandCheck(
    Formula("isnan", "comparisons", "vm", NATIVE_FLOAT_DTYPES),
    ValueError,
    "NaN cannot be converted to an integer",
)
INT64_RANGE_CHECK = OperandCheck(
    Formula("rounds_outside_int64", "rounding", "vm", ("uint64", *NATIVE_FLOAT_DTYPES)),
    OverflowError,
    "rounded value is out of range for int64",
)


class OpDefinition(NamedTuple):
    """The definition of one public element-wise op."""

    name: str
    operands: tuple[str, ...]
    promotion_rule: PromotionRule
    family: str  # the module in `_kernels/formulas/` that implements the op
    error_bound: ErrorBound
    cost: int  # see `Formula`
    doc: str
    defaults: tuple[float | None, ...] = ()  # default values of the trailing operands
    checks: tuple[OperandCheck, ...] = ()
    formula_op: str = ""  # if set, the op whose formula is reused
    fallback_op: str = ""  # if set, the op that implements every dtype except float32
    # The dtypes that use the formula `<name>_by_scalar` when the last operand is 0-d.
    scalar_operand_dtypes: tuple[str, ...] = ()
    specialized_scalars: tuple[float, ...] = ()  # see `Formula`
    has_fixup: bool = False  # see `Formula`
    aliases: tuple[str, ...] = ()
    operand_aliases: tuple[tuple[str, str], ...] = ()  # (another keyword, the operand's name)
    # (name, default) of each keyword-only parameter that `_api/op_options.py` implements.
    options: tuple[tuple[str, float | None], ...] = ()
    cuda: str = ""  # a C++ expression on operands of type T; it calls into `_cuda/include/*.cuh`
    cuda_scalar_variant: str = ""  # if set, replaces `cuda` when the last operand is 0-d
    half_precision_mode: HalfPrecisionMode = HalfPrecisionMode.ROUNDED
    in_vector_program: bool = False  # see `Formula`
    combines_masks: bool = False  # see `Formula`
    # For `clip`: the ops that implement it when only `min` is given, and when only `max` is.
    one_sided_ops: tuple[str, ...] = ()
    bool_op: str = ""  # if set, the op that implements bool operands
    flushes_subnormals: bool = False  # whether subnormal float32 operands and results become zero
    monotonicity: int = 0  # 1 if the exact function is non-decreasing in `x`, -1 if non-increasing
    preserves_monotonicity: bool = False  # whether the rounded results are monotonic too
    may_return_nan: bool = False  # whether finite operands can produce NaN
    clip_bounds: tuple[int, int | None] | None = None  # (min, max) of an equivalent `clip`

    @property
    def has_clip_bounds(self) -> bool:
        """Whether the last two operands are bounds, either of which may be None."""
        return bool(self.one_sided_ops)

    @property
    def is_x_strongly_typed(self) -> bool:
        """Whether a Python scalar `x` counts as int64 or float64 in promotion, as in `np.clip`."""
        return self.has_clip_bounds or self.promotion_rule is PromotionRule.CAST

    @property
    def returns_float(self) -> bool:
        """Whether the result dtype is a float for all operand dtypes."""
        return self.promotion_rule in (
            PromotionRule.FLOAT,
            PromotionRule.WIDE_FLOAT,
            PromotionRule.DIVIDE,
        )

    @property
    def accepts_floats(self) -> bool:
        return self.promotion_rule not in (PromotionRule.BITWISE, PromotionRule.SHIFT)

    def list_formulas(self) -> list[Formula]:
        """Return the main formula, then any variants for a scalar operand or for 16-bit floats."""
        if self.formula_op:
            return []
        operand_codes = "".join("m" if name == "condition" else "v" for name in self.operands)
        returns_mask = self.promotion_rule in (PromotionRule.PREDICATE, PromotionRule.LOGICAL)
        result_code = "m" if returns_mask else "v"
        dtypes: tuple[str, ...] = NATIVE_FLOAT_DTYPES if self.returns_float else NUMERIC_DTYPES
        if self.fallback_op:
            dtypes = ("float32",)
        elif not self.accepts_floats:
            dtypes = INTEGER_DTYPES
        main = Formula(
            self.name, self.family, operand_codes + result_code, dtypes, self.cost,
            has_fixup=self.has_fixup, half_precision_mode=self.half_precision_mode,
            in_vector_program=self.in_vector_program, combines_masks=self.combines_masks,
        )  # fmt: skip
        if self.half_precision_mode is HalfPrecisionMode.DEDICATED_FORMULAS:
            names = (f"{self.name}_float16", f"{self.name}_bfloat16")
            return [main, *(main._replace(name=name, dtypes=("float32",)) for name in names)]
        if not self.scalar_operand_dtypes:
            return [main]
        scalar_variant = Formula(
            f"{self.name}_by_scalar", self.family, operand_codes[:-1] + "s" + result_code,
            self.scalar_operand_dtypes, min(self.cost, 14 if self.specialized_scalars else 8),
            self.specialized_scalars, fallback_formula=self.name,
        )  # fmt: skip
        return [main, scalar_variant]


# Abbreviations for the table below.
UNARY = ("x",)
BINARY = ("x1", "x2")
GRAD = ("grad", "x")
(
    COMMON_DTYPE, NUMERIC, BOOL_AS_INT8, BITWISE, SHIFT, FLOAT, WIDE_FLOAT, DIVIDE, PREDICATE,
    LOGICAL, INT64, CAST,
) = PromotionRule  # fmt: skip
ROUNDED, UNROUNDED, SIGN_ONLY, RAW_BITS, DEDICATED_FORMULAS = HalfPrecisionMode


def define_gradient(
    op_name: str,
    family: str,
    cost: int,
    error_bound: ErrorBound = MIXED_EIGHT_ULP,
    *,
    cuda: str,
    **extra_operands: float,
) -> OpDefinition:
    """Return the definition of `<op_name>_grad`. `extra_operands` maps names to default values."""
    doc = f"`grad` times the derivative of `{op_name}` at its input `x`."
    operands, defaults = (*GRAD, *extra_operands), tuple(extra_operands.values())
    return OpDefinition(
        f"{op_name}_grad", operands, WIDE_FLOAT, family, error_bound, cost, doc, defaults, cuda=cuda
    )


# Positional fields: name, operands, promotion rule, family, error bound, cost, doc.
# fmt: off
OP_DEFINITIONS = (
    OpDefinition("relu", UNARY, COMMON_DTYPE, "rectifiers", EXACT, 1,
        "`max(x, 0)`. NaN propagates.", half_precision_mode=UNROUNDED, in_vector_program=True,
        clip_bounds=(0, None), cuda="maximum(x, T(0))"),
    OpDefinition("relu6", UNARY, COMMON_DTYPE, "rectifiers", EXACT, 2,
        "`min(max(x, 0), 6)`. NaN propagates.", half_precision_mode=UNROUNDED,
        in_vector_program=True, clip_bounds=(0, 6), cuda="minimum(maximum(x, T(0)), T(6))"),
    OpDefinition("relu_grad", GRAD, COMMON_DTYPE, "rectifiers", EXACT, 2,
        "`grad` where `x > 0`, else 0.", half_precision_mode=UNROUNDED, cuda="x > 0 ? grad : T(0)"),
    OpDefinition("relu6_grad", GRAD, COMMON_DTYPE, "rectifiers", EXACT, 3,
        "`grad` where `0 < x < 6`, else 0.", half_precision_mode=UNROUNDED,
        cuda="x > 0 && x < 6 ? grad : T(0)"),
    OpDefinition("clip", ("x", "min", "max"), COMMON_DTYPE, "rectifiers", EXACT, 6,
        "`minimum(maximum(x, min), max)`. A bound may be an array, or None.", defaults=(None, None),
        aliases=("clamp",), half_precision_mode=UNROUNDED, in_vector_program=True,
        operand_aliases=(("a_min", "min"), ("a_max", "max")),
        one_sided_ops=("maximum", "minimum"), cuda="minimum(maximum(x, min), max)"),
    OpDefinition("maximum", BINARY, COMMON_DTYPE, "rectifiers", EXACT, 3,
        "The larger operand. NaN propagates.", half_precision_mode=UNROUNDED,
        in_vector_program=True, cuda="maximum(x1, x2)"),
    OpDefinition("minimum", BINARY, COMMON_DTYPE, "rectifiers", EXACT, 3,
        "The smaller operand. NaN propagates.", half_precision_mode=UNROUNDED,
        in_vector_program=True, cuda="minimum(x1, x2)"),
    OpDefinition("fmax", BINARY, COMMON_DTYPE, "rectifiers", EXACT, 5,
        "The larger operand, ignoring NaN unless both are NaN.", half_precision_mode=UNROUNDED,
        cuda="x1 != x1 ? x2 : x2 != x2 ? x1 : maximum(x1, x2)"),
    OpDefinition("fmin", BINARY, COMMON_DTYPE, "rectifiers", EXACT, 5,
        "The smaller operand, ignoring NaN unless both are NaN.", half_precision_mode=UNROUNDED,
        cuda="x1 != x1 ? x2 : x2 != x2 ? x1 : minimum(x1, x2)"),
    OpDefinition("nan_to_num", UNARY, COMMON_DTYPE, "rectifiers", EXACT, 4,
        "`x`, with NaN replaced by `nan`, and each infinity by `posinf`, `neginf` or else the "
        "nearest finite value.", options=(("nan", 0.0), ("posinf", None), ("neginf", None)),
        half_precision_mode=DEDICATED_FORMULAS, cuda="replace_nonfinite(x, LARGEST<T>)"),

    OpDefinition("add", BINARY, COMMON_DTYPE, "arithmetic", EXACT, 1, "`x1 + x2`.",
        in_vector_program=True, cuda="wrapping(x1) + wrapping(x2)"),
    OpDefinition("subtract", BINARY, NUMERIC, "arithmetic", EXACT, 1, "`x1 - x2`.",
        in_vector_program=True, cuda="wrapping(x1) - wrapping(x2)"),
    OpDefinition("multiply", BINARY, COMMON_DTYPE, "arithmetic", EXACT, 1, "`x1 * x2`.",
        in_vector_program=True, cuda="wrapping(x1) * wrapping(x2)"),
    OpDefinition("divide", BINARY, DIVIDE, "arithmetic", EXACT, 8, "`x1 / x2`.",
        in_vector_program=True, may_return_nan=True, cuda="x1 / x2"),
    OpDefinition("negative", UNARY, NUMERIC, "arithmetic", EXACT, 1, "`-x`.",
        half_precision_mode=SIGN_ONLY, in_vector_program=True, cuda="-wrapping(x)"),
    OpDefinition("positive", UNARY, NUMERIC, "arithmetic", EXACT, 1, "`+x`.",
        half_precision_mode=SIGN_ONLY, cuda="x"),
    OpDefinition("reciprocal", UNARY, BOOL_AS_INT8, "arithmetic", EXACT, 8,
        "`1 / x`. An integer result is truncated toward zero.", cuda="reciprocal(x)"),
    OpDefinition("abs", UNARY, COMMON_DTYPE, "arithmetic", EXACT, 1, "The absolute value.",
        aliases=("absolute",),
        half_precision_mode=SIGN_ONLY, in_vector_program=True, cuda="magnitude(x)"),
    OpDefinition("fabs", UNARY, FLOAT, "arithmetic", EXACT, 1, "`abs`, as a float.",
        formula_op="abs"),
    OpDefinition("copysign", BINARY, FLOAT, "arithmetic", EXACT, 1, "`x1` with the sign of `x2`.",
        half_precision_mode=SIGN_ONLY, cuda="copysign(x1, x2)"),
    OpDefinition("heaviside", BINARY, FLOAT, "arithmetic", EXACT, 6,
        "0 where `x1 < 0`, `x2` where `x1 == 0`, and 1 where `x1 > 0`.",
        half_precision_mode=UNROUNDED, cuda="x1 == 0 ? x2 : x1 > 0 ? T(1) : x1 < 0 ? T(0) : x1"),
    OpDefinition("square", UNARY, BOOL_AS_INT8, "arithmetic", EXACT, 1, "`x * x`.",
        in_vector_program=True, cuda="wrapping(x) * wrapping(x)"),
    OpDefinition("sign", UNARY, NUMERIC, "arithmetic", EXACT, 4,
        "The sign of `x`: -1, 0 or 1. NaN propagates.",
        cuda="x > 0 ? T(1) : x < 0 ? T(-1) : magnitude(x)"),
    OpDefinition("sqrt", UNARY, FLOAT, "arithmetic", EXACT, 12, "The square root.",
        in_vector_program=True, may_return_nan=True, cuda="sqrt(x)"),
    OpDefinition("mul_ftz", BINARY, COMMON_DTYPE, "arithmetic", EXACT, 10,
        "`x1 * x2`; in float32, subnormal operands and results are flushed to zero.",
        fallback_op="multiply", flushes_subnormals=True, cuda="multiply_ftz(x1, x2)"),
    OpDefinition("fast_divide", BINARY, DIVIDE, "arithmetic", TWO_ULP, 8,
        "`x1 / x2`. Approximate on a GPU; on a CPU it is identical to `divide`.",
        formula_op="divide", may_return_nan=True, cuda="divide_approx(x1, x2)"),
    OpDefinition("fast_divide_ftz", BINARY, DIVIDE, "arithmetic", TWO_ULP, 12,
        "`x1 / x2`; in float32, subnormal operands and results are flushed to zero.",
        fallback_op="divide", flushes_subnormals=True, may_return_nan=True,
        cuda="divide_approx_ftz(x1, x2)"),

    OpDefinition("floor_divide", BINARY, BOOL_AS_INT8, "division", EXACT, 24,
        "`x1 // x2`, exactly. An integer zero divisor raises `ZeroDivisionError`.",
        checks=(ZERO_DIVISOR_CHECK,), scalar_operand_dtypes=INTEGER_DTYPES, may_return_nan=True,
        cuda="floor_quotient(x1, x2)"),
    OpDefinition("remainder", BINARY, BOOL_AS_INT8, "division", EXACT, 28,
        "`x1 % x2`, with the sign of `x2`. An integer zero divisor raises `ZeroDivisionError`.",
        checks=(ZERO_DIVISOR_CHECK,), scalar_operand_dtypes=INTEGER_DTYPES, may_return_nan=True,
        aliases=("mod",), cuda="floor_remainder(x1, x2)"),
    OpDefinition("fmod", BINARY, BOOL_AS_INT8, "division", EXACT, 28,
        "The remainder with the sign of `x1`. An integer zero divisor gives 0.",
        scalar_operand_dtypes=INTEGER_DTYPES, may_return_nan=True,
        cuda="truncated_remainder(x1, x2)"),

    OpDefinition("exp", UNARY, FLOAT, "exponentials", TWO_ULP, 12, "`e**x`.",
        in_vector_program=True, monotonicity=1, cuda="exp(x)"),
    OpDefinition("exp2", UNARY, FLOAT, "exponentials", TWO_ULP, 12,
        "`2**x`, exact for an integer `x`.", monotonicity=1, cuda="exp2(x)"),
    OpDefinition("expm1", UNARY, FLOAT, "exponentials", TWO_ULP, 19,
        "`exp(x) - 1`, accurate near 0.", monotonicity=1, cuda="expm1(x)"),
    OpDefinition("tanh", UNARY, FLOAT, "exponentials", TWO_ULP, 18, "The hyperbolic tangent.",
        in_vector_program=True, monotonicity=1, cuda="tanh(x)"),
    OpDefinition("fast_exp", UNARY, WIDE_FLOAT, "exponentials",
        TWO_ULP._replace(relative=FAST_RELATIVE_ERROR), 12,
        "`exp`; in float32, approximated to 16 significant bits.", fallback_op="exp",
        monotonicity=1, cuda="exp2_approx(x * T(LOG2_E))"),
    OpDefinition("log", UNARY, FLOAT, "logarithms", TWO_ULP, 15, "The natural logarithm.",
        in_vector_program=True, monotonicity=1, may_return_nan=True, cuda="log(x)"),
    OpDefinition("log1p", UNARY, FLOAT, "logarithms", TWO_ULP, 26, "`log(1 + x)`, accurate near 0.",
        in_vector_program=True, monotonicity=1, may_return_nan=True, cuda="log1p(x)"),
    OpDefinition("log2", UNARY, FLOAT, "logarithms", TWO_ULP, 23,
        "The base-2 logarithm, exact for powers of 2.", monotonicity=1, may_return_nan=True,
        cuda="log2(x)"),
    OpDefinition("log10", UNARY, FLOAT, "logarithms", TWO_ULP, 23,
        "The base-10 logarithm, exact for powers of 10.", monotonicity=1, may_return_nan=True,
        cuda="log10(x)"),
    OpDefinition("xlogy", BINARY, WIDE_FLOAT, "logarithms", FOUR_ULP, 19,
        "`x1 * log(x2)`, but 0 where `x1` is 0 and `x2` is not NaN.", may_return_nan=True,
        cuda="x1 == 0 && x2 == x2 ? T(0) : x1 * log(x2)"),
    OpDefinition("logit", UNARY, WIDE_FLOAT, "logarithms", FOUR_ULP, 28,
        "`log(x / (1 - x))`, the inverse of `sigmoid`.", monotonicity=1, may_return_nan=True,
        cuda="log_odds(x)"),
    OpDefinition("logaddexp", BINARY, FLOAT, "logistic",
        ErrorBound(4, input_ulp=1, perturbed_operand_count=2), 42, "`log(exp(x1) + exp(x2))`.",
        cuda="log_add_exp(x1, x2)"),
    OpDefinition("cbrt", UNARY, FLOAT, "powers", TWO_ULP, 27,
        "The cube root, exact for perfect cubes.", monotonicity=1, cuda="cbrt(x)"),
    OpDefinition("rsqrt", UNARY, WIDE_FLOAT, "powers", TWO_ULP, 13, "`1 / sqrt(x)`.",
        has_fixup=True, in_vector_program=True, may_return_nan=True, cuda="rsqrt(x)"),
    OpDefinition("pow", BINARY, BOOL_AS_INT8, "powers", TWO_ULP, 55,
        "`x1**x2`. Integer overflow wraps. A negative integer exponent raises `ValueError`.",
        checks=(NEGATIVE_EXPONENT_CHECK,), scalar_operand_dtypes=NUMERIC_DTYPES,
        specialized_scalars=(2, 3, 4, -1, -2, 0.5, -0.5), has_fixup=True, aliases=("power",),
        may_return_nan=True, cuda_scalar_variant="power_by_scalar(x1, x2)", cuda="power(x1, x2)"),
    OpDefinition("erf", UNARY, WIDE_FLOAT, "gaussians", TWO_ULP, 24, "The error function.",
        monotonicity=1, cuda="erf(x)"),
    OpDefinition("erfc", UNARY, WIDE_FLOAT, "gaussians", FOUR_ULP, 37,
        "`1 - erf(x)`, accurate for large `x`.", monotonicity=-1, cuda="erfc(x)"),
    OpDefinition("ndtr", UNARY, WIDE_FLOAT, "gaussians", FOUR_ULP, 38,
        "The standard normal cumulative distribution function, `erfc(-x / sqrt(2)) / 2`.",
        monotonicity=1, cuda="normal_distribution(x)"),

    OpDefinition("sin", UNARY, FLOAT, "trigonometric", TWO_ULP, 24, "The sine.", has_fixup=True,
        cuda="sin(x)"),
    OpDefinition("cos", UNARY, FLOAT, "trigonometric", TWO_ULP, 24, "The cosine.", has_fixup=True,
        cuda="cos(x)"),
    OpDefinition("tan", UNARY, FLOAT, "trigonometric", TWO_ULP, 36, "The tangent.", has_fixup=True,
        cuda="tan(x)"),
    OpDefinition("radians", UNARY, FLOAT, "trigonometric", TWO_ULP, 1,
        "`x * (pi / 180)`, bitwise identical to NumPy's result.", aliases=("deg2rad",),
        in_vector_program=True, cuda="x * (T(PI) / 180)"),
    OpDefinition("degrees", UNARY, FLOAT, "trigonometric", TWO_ULP, 1,
        "`x * (180 / pi)`, bitwise identical to NumPy's result.", aliases=("rad2deg",),
        in_vector_program=True, cuda="x * (180 / T(PI))"),
    OpDefinition("arcsin", UNARY, FLOAT, "inverse_trig", TWO_ULP, 22, "The inverse sine.",
        aliases=("asin",), monotonicity=1, may_return_nan=True, cuda="asin(x)"),
    OpDefinition("arccos", UNARY, FLOAT, "inverse_trig", TWO_ULP, 24, "The inverse cosine.",
        aliases=("acos",), monotonicity=-1, may_return_nan=True, cuda="acos(x)"),
    OpDefinition("arctan", UNARY, FLOAT, "inverse_trig", TWO_ULP, 26, "The inverse tangent.",
        aliases=("atan",), monotonicity=1, cuda="atan(x)"),
    OpDefinition("arctan2", BINARY, FLOAT, "inverse_trig", TWO_ULP, 36,
        "The polar angle of the point `(x2, x1)`, in radians.", has_fixup=True, aliases=("atan2",),
        cuda="atan2(x1, x2)"),
    OpDefinition("hypot", BINARY, FLOAT, "inverse_trig", TWO_ULP, 20,
        "`sqrt(x1**2 + x2**2)`, without intermediate overflow.", cuda="hypot(x1, x2)"),
    OpDefinition("sinh", UNARY, FLOAT, "hyperbolic", TWO_ULP, 28, "The hyperbolic sine.",
        monotonicity=1, cuda="sinh(x)"),
    OpDefinition("cosh", UNARY, FLOAT, "hyperbolic", TWO_ULP, 21, "The hyperbolic cosine.",
        cuda="cosh(x)"),
    OpDefinition("arcsinh", UNARY, FLOAT, "hyperbolic", TWO_ULP, 42, "The inverse hyperbolic sine.",
        aliases=("asinh",), monotonicity=1, cuda="asinh(x)"),
    OpDefinition("arccosh", UNARY, FLOAT, "hyperbolic", TWO_ULP, 42,
        "The inverse hyperbolic cosine.", aliases=("acosh",), monotonicity=1, may_return_nan=True,
        cuda="acosh(x)"),
    OpDefinition("arctanh", UNARY, FLOAT, "hyperbolic", TWO_ULP, 36,
        "The inverse hyperbolic tangent.", aliases=("atanh",), monotonicity=1, may_return_nan=True,
        cuda="atanh(x)"),

    OpDefinition("sigmoid", UNARY, WIDE_FLOAT, "logistic", FOUR_ULP, 15, "`1 / (1 + exp(-x))`.",
        in_vector_program=True, monotonicity=1, preserves_monotonicity=True, cuda="logistic(x)"),
    OpDefinition("fast_sigmoid", UNARY, WIDE_FLOAT, "logistic",
        FOUR_ULP._replace(relative=FAST_RELATIVE_ERROR), 12,
        "`sigmoid`; in float32, approximated to 16 significant bits.", fallback_op="sigmoid",
        monotonicity=1, cuda="logistic_approx(x)"),
    OpDefinition("softplus", UNARY, WIDE_FLOAT, "logistic", FOUR_ULP, 28, "`log(1 + exp(x))`.",
        aliases=("log1pexp",), monotonicity=1, cuda="log_one_plus_exp(x)"),
    OpDefinition("log_sigmoid", UNARY, WIDE_FLOAT, "logistic", FOUR_ULP, 28, "`log(sigmoid(x))`.",
        monotonicity=1, cuda="-log_one_plus_exp(-x)"),
    OpDefinition("silu", UNARY, WIDE_FLOAT, "logistic", FOUR_ULP, 19, "`x * sigmoid(x)`.",
        in_vector_program=True, cuda="silu(x)"),
    OpDefinition("mish", UNARY, WIDE_FLOAT, "logistic", FOUR_ULP, 27, "`x * tanh(softplus(x))`.",
        cuda="mish(x)"),
    OpDefinition("gelu", UNARY, WIDE_FLOAT, "gaussians", FOUR_ULP, 38,
        "`x * (1 + erf(x / sqrt(2))) / 2`.", cuda="gelu(x)"),
    OpDefinition("gelu_tanh", UNARY, WIDE_FLOAT, "logistic", MIXED_EIGHT_ULP, 33,
        "`x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))) / 2`.", cuda="gelu_tanh(x)"),
    OpDefinition("leaky_relu", (*UNARY, "alpha"), WIDE_FLOAT, "linear_units", FOUR_ULP, 5,
        "`x` where `x > 0`, else `alpha * x`. `alpha` may be an array.", defaults=(0.01,),
        cuda="x > 0 ? x : alpha * (alpha == 0 && x < -1 ? T(-1) : x)"),
    OpDefinition("elu", (*UNARY, "alpha"), WIDE_FLOAT, "linear_units", FOUR_ULP, 23,
        "`x` where `x > 0`, else `alpha * expm1(x)`. `alpha` may be an array.", defaults=(1.0,),
        cuda="x > 0 ? x : alpha * expm1(x)"),
    OpDefinition("hardsigmoid", UNARY, WIDE_FLOAT, "linear_units", FOUR_ULP, 4,
        "`relu6(x + 3) / 6`.", monotonicity=1, cuda="hard_logistic(x)"),
    OpDefinition("hardswish", UNARY, WIDE_FLOAT, "linear_units", FOUR_ULP, 6,
        "`x * hardsigmoid(x)`.", cuda="(x < -3 ? T(-3) : x) * hard_logistic(x)"),

    define_gradient("sigmoid", "logistic", 21, cuda="grad * logistic_derivative(x, T(1))"),
    define_gradient("tanh", "logistic", 22, cuda="grad * logistic_derivative(x + x, T(4))"),
    define_gradient("softplus", "logistic", 18, cuda="grad * logistic(x)"),
    define_gradient("log_sigmoid", "logistic", 21, cuda="grad * logistic(-x)"),
    define_gradient("silu", "logistic", 25, cuda="grad * silu_derivative(x)"),
    define_gradient("mish", "logistic", 38, cuda="grad * mish_derivative(x)"),
    define_gradient("gelu", "gaussians", 38, cuda="grad * gelu_derivative(x)"),
    define_gradient("gelu_tanh", "logistic", 44, cuda="grad * gelu_tanh_derivative(x)"),
    define_gradient("leaky_relu", "linear_units", 5, FOUR_ULP, alpha=0.01,
        cuda="grad * (x > 0 ? T(1) : x <= 0 ? alpha : x)"),
    define_gradient("elu", "linear_units", 28, alpha=1.0,
        cuda="x > 0 ? grad : grad * elu_derivative(x, alpha)")._replace(may_return_nan=True),
    define_gradient("hardsigmoid", "linear_units", 5, FOUR_ULP,
        cuda="fabs(x) >= 3 ? T(0) : grad * (x == x ? T(1.0 / 6) : x)"),
    define_gradient("hardswish", "linear_units", 6, FOUR_ULP,
        cuda="x <= -3 ? T(0) : x >= 3 ? grad : grad * ((x + T(1.5)) * T(1.0 / 3))"),

    OpDefinition("floor", UNARY, COMMON_DTYPE, "rounding", EXACT, 1,
        "Round down to an integer value.", half_precision_mode=UNROUNDED, cuda="round_down(x)"),
    OpDefinition("ceil", UNARY, COMMON_DTYPE, "rounding", EXACT, 1, "Round up to an integer value.",
        half_precision_mode=UNROUNDED, cuda="round_up(x)"),
    OpDefinition("trunc", UNARY, COMMON_DTYPE, "rounding", EXACT, 1,
        "Round toward zero to an integer value.", half_precision_mode=UNROUNDED,
        cuda="round_toward_zero(x)"),
    OpDefinition("round", UNARY, COMMON_DTYPE, "rounding", EXACT, 1,
        "Round to `decimals` decimal places, ties to even.", half_precision_mode=UNROUNDED,
        options=(("decimals", 0),), cuda="round_ties_even(x)"),
    OpDefinition("rint", UNARY, FLOAT, "rounding", EXACT, 1, "`round(x)`, as a float.",
        formula_op="round"),
    OpDefinition("round_away", UNARY, COMMON_DTYPE, "rounding", EXACT, 5,
        "Round to the nearest integer value, ties away from zero.", half_precision_mode=UNROUNDED,
        cuda="round_ties_away(x)"),
    OpDefinition("lround", UNARY, INT64, "rounding", EXACT, 5,
        "`round_away` as int64. NaN raises `ValueError`, a value out of range `OverflowError`.",
        checks=(NAN_CHECK, INT64_RANGE_CHECK), formula_op="round_away"),

    OpDefinition("less", BINARY, PREDICATE, "comparisons", EXACT, 2, "`x1 < x2`.",
        in_vector_program=True, cuda="x1 < x2"),
    OpDefinition("less_equal", BINARY, PREDICATE, "comparisons", EXACT, 2, "`x1 <= x2`.",
        in_vector_program=True, cuda="x1 <= x2"),
    OpDefinition("greater", BINARY, PREDICATE, "comparisons", EXACT, 2, "`x1 > x2`.",
        in_vector_program=True, cuda="x1 > x2"),
    OpDefinition("greater_equal", BINARY, PREDICATE, "comparisons", EXACT, 2, "`x1 >= x2`.",
        in_vector_program=True, cuda="x1 >= x2"),
    OpDefinition("equal", BINARY, PREDICATE, "comparisons", EXACT, 2, "`x1 == x2`.",
        in_vector_program=True, cuda="x1 == x2"),
    OpDefinition("not_equal", BINARY, PREDICATE, "comparisons", EXACT, 2, "`x1 != x2`.",
        in_vector_program=True, cuda="x1 != x2"),
    OpDefinition("isnan", UNARY, PREDICATE, "comparisons", EXACT, 2, "Whether `x` is NaN.",
        in_vector_program=True, cuda="x != x"),
    OpDefinition("isfinite", UNARY, PREDICATE, "comparisons", EXACT, 3,
        "Whether `x` is neither inf nor NaN.", cuda="is_finite(x)"),
    OpDefinition("isinf", UNARY, PREDICATE, "comparisons", EXACT, 3, "Whether `x` is inf or -inf.",
        cuda="x == x && !is_finite(x)"),
    OpDefinition("signbit", UNARY, PREDICATE, "comparisons", EXACT, 2,
        "Whether `x` has its sign bit set; true for -0.0.", cuda="has_sign_bit(x)"),
    OpDefinition("where", ("condition", "x1", "x2"), COMMON_DTYPE, "comparisons", EXACT, 3,
        "`x1` where `condition` is true, else `x2`.", half_precision_mode=RAW_BITS,
        in_vector_program=True, cuda="condition ? x1 : x2"),
    OpDefinition("astype", UNARY, CAST, "casts", EXACT, 1,
        "`x` cast to `dtype`, rounded once. Float to integer truncates and saturates; NaN gives 0.",
        formula_op="cast"),

    OpDefinition("bitwise_and", BINARY, BITWISE, "bitwise", EXACT, 1, "`x1 & x2`.",
        bool_op="logical_and", in_vector_program=True, cuda="x1 & x2"),
    OpDefinition("bitwise_or", BINARY, BITWISE, "bitwise", EXACT, 1,
        "The bits that are set in either operand.", bool_op="logical_or", in_vector_program=True,
        cuda="x1 | x2"),
    OpDefinition("bitwise_xor", BINARY, BITWISE, "bitwise", EXACT, 1, "`x1 ^ x2`.",
        bool_op="logical_xor", in_vector_program=True, cuda="x1 ^ x2"),
    OpDefinition("invert", UNARY, BITWISE, "bitwise", EXACT, 1, "`~x`.",
        aliases=("bitwise_not", "bitwise_invert"), bool_op="logical_not", cuda="~x"),
    OpDefinition("left_shift", BINARY, SHIFT, "bitwise", EXACT, 4,
        "`x1 << x2`. If `x2` is negative or at least the bit width, the result is 0.",
        aliases=("bitwise_left_shift",), cuda="shift_left(x1, x2)"),
    OpDefinition("right_shift", BINARY, SHIFT, "bitwise", EXACT, 4,
        "`x1 >> x2`. If `x2` is negative or at least the bit width: -1 for `x1 < 0`, else 0.",
        aliases=("bitwise_right_shift",), cuda="shift_right(x1, x2)"),
    OpDefinition("logical_and", BINARY, LOGICAL, "bitwise", EXACT, 2,
        "Whether both operands are nonzero.", combines_masks=True, cuda="x1 != 0 && x2 != 0"),
    OpDefinition("logical_or", BINARY, LOGICAL, "bitwise", EXACT, 2,
        "Whether either operand is nonzero.", combines_masks=True, cuda="x1 != 0 || x2 != 0"),
    OpDefinition("logical_xor", BINARY, LOGICAL, "bitwise", EXACT, 2,
        "Whether exactly one operand is nonzero.", combines_masks=True,
        cuda="(x1 != 0) != (x2 != 0)"),
    OpDefinition("logical_not", UNARY, LOGICAL, "bitwise", EXACT, 2, "Whether `x` is zero.",
        combines_masks=True, cuda="x == 0"),
)
# fmt: on

OPS = {definition.name: definition for definition in OP_DEFINITIONS}

# Internal formulas, which `lowering.py` emits.
IS_NONZERO = Formula("is_nonzero", "comparisons", "vm", NUMERIC_DTYPES, 2)
# Compares an int64 with a uint64. The sign of the result gives their order.
MIXED_SIGN_ORDER = Formula("mixed_sign_order", "comparisons", "vvv", ("int64",), 5)
# Formulas on the parts of complex values. Their half-precision mode omits the 16-bit loops.
COMPLEX_PART_FORMULAS = [
    Formula(
        name, family, signature, ("float32", "float64"), cost,
        half_precision_mode=DEDICATED_FORMULAS, in_vector_program=family == "arithmetic",
    )
    for name, family, signature, cost in (
        ("add_to_product", "arithmetic", "vvvv", 1),
        ("subtract_from_product", "arithmetic", "vvvv", 1),
        ("complex_abs", "complex_parts", "vvv", 24),
        ("complex_exp_real", "complex_parts", "vvvv", 6),
        ("complex_exp_imag", "complex_parts", "vvvv", 4),
    )
]  # fmt: skip


def list_all_formulas() -> list[Formula]:
    """Return every formula that the build compiles to kernels, without duplicates."""
    checks = [check.formula for definition in OP_DEFINITIONS for check in definition.checks]
    public = [formula for definition in OP_DEFINITIONS for formula in definition.list_formulas()]
    internal = [IS_NONZERO, MIXED_SIGN_ORDER, *COMPLEX_PART_FORMULAS]
    return list({formula.name: formula for formula in internal + checks + public}.values())
