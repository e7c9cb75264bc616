"""Defines the public reductions and normalization ops, and the kernels that implement them.

The build runs this file by path, so it imports nothing from cwise or NumPy.
"""

from typing import Any, NamedTuple

VECTOR_FLOAT_DTYPES = ("float32", "float64")
NATIVE_FLOAT_DTYPES = (*VECTOR_FLOAT_DTYPES, "longdouble")
NUMERIC_DTYPES = (
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *NATIVE_FLOAT_DTYPES,
)


class ReductionKernel(NamedTuple):
    """A kernel that applies `transform` to each element and reduces the results with `combiner`.

    Both fields name constants of `_kernels/loops/reductions.pxd`.
    """

    name: str
    dtypes: tuple[str, ...]
    combiner: str
    transform: str = "NO_TRANSFORM"


REDUCTION_KERNELS = [
    ReductionKernel("sum", (*NATIVE_FLOAT_DTYPES, "int64"), "SUM"),
    ReductionKernel("prod", (*NATIVE_FLOAT_DTYPES, "int64"), "PROD"),
    ReductionKernel("max", NUMERIC_DTYPES, "MAX"),
    ReductionKernel("min", NUMERIC_DTYPES, "MIN"),
    ReductionKernel("nanmax", NATIVE_FLOAT_DTYPES, "NANMAX"),
    ReductionKernel("nanmin", NATIVE_FLOAT_DTYPES, "NANMIN"),
    ReductionKernel("nansum", NATIVE_FLOAT_DTYPES, "SUM", "NAN_TO_ZERO"),
    ReductionKernel("count_non_nan", NATIVE_FLOAT_DTYPES, "SUM", "IS_NOT_NAN"),
    ReductionKernel("sum_squares", NATIVE_FLOAT_DTYPES, "SUM", "SQUARE"),
    ReductionKernel("sum_excluding_ones", NATIVE_FLOAT_DTYPES, "SUM", "ONE_TO_ZERO"),
    ReductionKernel("max_magnitude", NATIVE_FLOAT_DTYPES, "MAX", "ABSOLUTE_VALUE"),
    ReductionKernel("sum_scaled", VECTOR_FLOAT_DTYPES, "SUM", "SCALE"),
    ReductionKernel("sum_scaled_squares", VECTOR_FLOAT_DTYPES, "SUM", "SCALE_AND_SQUARE"),
    ReductionKernel("sum_squared_differences", VECTOR_FLOAT_DTYPES, "SUM", "SUBTRACT_AND_SQUARE"),
]
# For (kernel, op), the kernel that applies the element-wise op first, with the same bits. The
# second operand of a binary op has one value for each result.
FUSED_KERNELS = {
    ("sum", "square"): "sum_squares",
    ("max", "abs"): "max_magnitude",
    ("sum", "multiply"): "sum_scaled",
    ("sum_squares", "multiply"): "sum_scaled_squares",
    ("sum_squares", "subtract"): "sum_squared_differences",
}


class ReductionDefinition(NamedTuple):
    """The definition of one public reduction."""

    name: str
    parameters: str  # the names after the array, space-separated; those after "*" are keyword-only
    doc: str
    result: str  # describes the result dtype in the docs

    @property
    def skips_nan(self) -> bool:
        return self.name.startswith("nan")

    @property
    def base(self) -> str:
        """The name without its "nan" prefix."""
        return self.name.removeprefix("nan")


PARAMETER_DEFAULTS = {
    "axis": None, "dtype": None, "out": None, "keepdims": False, "initial": None, "where": True,
    "ddof": 0, "mean": None, "correction": None,
}  # fmt: skip
SUM_PARAMETERS = "axis dtype out keepdims initial where"
MEAN_PARAMETERS = "axis dtype out keepdims * where"
VAR_PARAMETERS = "axis dtype out ddof keepdims * where mean correction"
MAX_PARAMETERS = "axis out keepdims initial where"
ARGMAX_PARAMETERS = "axis out * keepdims"
ANY_PARAMETERS = "axis out keepdims * where"
INPUT_DTYPE = "the input dtype"
SUM_DTYPE = "a 64-bit integer for integers and bools, otherwise the input dtype"
MEAN_DTYPE = "float64 for integers and bools, otherwise the input dtype"

REDUCTIONS_WITH_NAN_VARIANT = [
    ReductionDefinition("sum", SUM_PARAMETERS, "The sum.", SUM_DTYPE),
    ReductionDefinition("mean", MEAN_PARAMETERS, "The arithmetic mean.", MEAN_DTYPE),
    ReductionDefinition(
        "var", VAR_PARAMETERS, "The variance, with the divisor `n - ddof`.", MEAN_DTYPE
    ),
    ReductionDefinition("std", VAR_PARAMETERS, "The standard deviation, `sqrt(var)`.", MEAN_DTYPE),
    ReductionDefinition("max", MAX_PARAMETERS, "The maximum.", INPUT_DTYPE),
    ReductionDefinition("min", MAX_PARAMETERS, "The minimum.", INPUT_DTYPE),
    ReductionDefinition("argmax", ARGMAX_PARAMETERS, "The index of the first maximum.", "int64"),
    ReductionDefinition("argmin", ARGMAX_PARAMETERS, "The index of the first minimum.", "int64"),
]
REDUCTIONS = [
    *REDUCTIONS_WITH_NAN_VARIANT,
    ReductionDefinition("prod", SUM_PARAMETERS, "The product.", SUM_DTYPE),
    ReductionDefinition("any", ANY_PARAMETERS, "Whether any element is nonzero.", "bool"),
    ReductionDefinition("all", ANY_PARAMETERS, "Whether all elements are nonzero.", "bool"),
    ReductionDefinition(
        "count_nonzero", "axis * keepdims", "The number of nonzero elements.", "int64"
    ),
    *(
        definition._replace(name=f"nan{definition.name}", doc=f"`{definition.name}`, ignoring NaN.")
        for definition in REDUCTIONS_WITH_NAN_VARIANT
    ),
]


class NormalizationDefinition(NamedTuple):
    """The definition of one public op of the softmax or norm families."""

    name: str
    parameters: dict[str, Any]  # the default of each parameter between the array and `out`
    doc: str
    error_bound: str  # for the docs; `e` is the machine epsilon of the result dtype


NORMALIZATIONS = [
    NormalizationDefinition(
        "softmax", {"axis": -1}, "`exp(x) / sum(exp(x))`.",
        "relative `(8 + max(x) - x) * e`",
    ),
    NormalizationDefinition(
        "log_softmax", {"axis": -1}, "`x - logsumexp(x)`.",
        "relative `(8 + g) * e`, where `g` is the difference of the two largest elements",
    ),
    NormalizationDefinition(
        "logsumexp", {"axis": None, "keepdims": False}, "`log(sum(exp(x)))`.",
        "`(8 + g) * e` times `abs(max(x)) + result - max(x)`, with `g` as for `log_softmax`",
    ),
    NormalizationDefinition(
        "layer_norm", {"weight": None, "bias": None, "eps": 1e-5},
        "`(x - mean(x)) / sqrt(var(x) + eps) * weight + bias`, over the last axis.",
        "`8 * e * max(1, abs(result))`, before `weight` and `bias` are applied",
    ),
    NormalizationDefinition(
        "rms_norm", {"weight": None, "eps": 1e-6},
        "`x / sqrt(mean(x**2) + eps) * weight`, over the last axis.",
        "relative `8 * e`",
    ),
]  # fmt: skip
