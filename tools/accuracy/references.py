"""The true value of each op, computed in higher precision than the dtype under test.

Each formula is arranged so that cancellation occurs only at a zero of the function itself.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import cwise as cw
import numpy as np
from cwise._ops.table import OPS
from mpmath import mp
from scipy import special

from tools.accuracy.exact_references import EXACT_OPS, Array, Reference, get_exact_reference


def exp_of_square(x: Array, rate: float) -> Array:
    """Return exp(rate * x * x) in longdouble, splitting `x` so that its square is not rounded."""
    high = x.astype(np.float32).astype(x.dtype)
    return np.exp(rate * high * high) * np.exp(rate * (x - high) * (x + high))


def ncdf_longdouble(x: Array) -> Array:
    """Return the standard normal CDF, corrected for the rounding of z = -x / sqrt(2)."""
    z = -x / np.sqrt(np.longdouble(2))
    return cw.erfc(z) / 2 * (exp_of_square(z, 1) * exp_of_square(x, -0.5))


# Maps the name of a NumPy function to the name of its mpmath equivalent.
MPMATH_NAMES = {
    **{name: name for name in ("exp", "expm1", "log", "log1p", "log10", "sqrt", "hypot")},
    **{name: name for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "pow": "power",
}


def create_math_namespace(
    exp_cutoff: float, parse_number: Callable[[str], Any], **functions: Any
) -> SimpleNamespace:
    """Return the elementary functions of one precision: NumPy's, overridden by `functions`.

    exp(exp_cutoff) must be finite in this precision, and overflow in the dtype under test.
    `parse_number` converts a decimal string to this precision.
    """
    numpy_functions = {
        name: getattr(np, name) for name in (*MPMATH_NAMES, "exp2", "log2", "cbrt", "logaddexp")
    }
    return SimpleNamespace(
        exp_cutoff=exp_cutoff, parse_number=parse_number, **numpy_functions | functions
    )


def vectorize_function(function: Callable[..., Any]) -> Reference:
    """Return a function that applies the scalar `function` element-wise to object arrays."""
    return lambda *arrays: np.frompyfunc(function, len(arrays), 1)(*arrays)


PI = "3.14159265358979323846264338327950288419716939937510"
FLOAT64 = create_math_namespace(600, float, erf=special.erf, erfc=special.erfc, ncdf=special.ndtr)
# NumPy and SciPy have no longdouble erf or erfc. Those of cwise only call libm's erfl and erfcl.
LONGDOUBLE = create_math_namespace(
    3000, np.longdouble, erf=cw.erf, erfc=cw.erfc, ncdf=ncdf_longdouble
)
MPMATH = create_math_namespace(
    30000,
    mp.mpf,
    exp2=vectorize_function(lambda x: 2**x),
    log2=vectorize_function(lambda x: mp.log(x, 2)),
    cbrt=vectorize_function(lambda x: mp.sign(x) * mp.cbrt(abs(x))),
    logaddexp=vectorize_function(
        lambda a, b: max(a, b) + mp.log1p(mp.exp(-min(abs(a - b), 30000)))
    ),
    **{name: vectorize_function(getattr(mp, name)) for name in ("erf", "erfc", "ncdf")},
    **{
        name: vectorize_function(getattr(mp, mpmath_name))
        for name, mpmath_name in MPMATH_NAMES.items()
    },
)


def build_references(math: SimpleNamespace) -> dict[str, Reference]:
    """Return the reference of each inexact op by name. Gradients omit `grad`, and assume 1."""
    gaussian_cutoff = (2 * math.exp_cutoff) ** 0.5

    def clamp(x: Array, limit: float = math.exp_cutoff) -> Array:
        return np.clip(x, -limit, limit)

    def exp(x: Array) -> Array:
        return math.exp(clamp(x))

    def sigmoid(x: Array) -> Array:
        return 1 / (1 + exp(-x))

    def softplus(x: Array) -> Array:
        return np.maximum(x, 0) + math.log1p(exp(-abs(x)))

    def sigmoid_derivative(x: Array) -> Array:
        return 1 / (2 + exp(x) + exp(-x))

    def make_gated(factor: Reference) -> Reference:
        """Return the function x * factor(x), with x clamped below so that -inf * 0 cannot occur."""
        return lambda x: np.where(x < -math.exp_cutoff, -math.exp_cutoff, x) * factor(x)

    def gelu_coefficient(x: Array, cubic_weight: int) -> Array:
        """Return z / x for weight 1 and dz/dx for weight 3, where gelu_tanh(x) = x sigmoid(z)."""
        polynomial = 1 + cubic_weight * math.parse_number("0.044715") * x * x
        return math.sqrt(8 / math.parse_number(PI)) * polynomial

    def gelu_cubic(x: Array) -> Array:
        return clamp(x) * gelu_coefficient(clamp(x), 1)

    def gelu_grad(x: Array) -> Array:
        x = clamp(x, gaussian_cutoff)
        return math.ncdf(x) + x * math.exp(-x * x / 2) / math.sqrt(2 * math.parse_number(PI))

    def gelu_tanh_grad(x: Array) -> Array:
        z = gelu_cubic(x)
        return sigmoid(z) + clamp(x) * gelu_coefficient(clamp(x), 3) * sigmoid_derivative(z)

    def mish_grad(x: Array) -> Array:
        softplus_x = softplus(x)
        sech_squared = 4 * sigmoid_derivative(2 * softplus_x)
        return math.tanh(softplus_x) + clamp(x) * sigmoid(x) * sech_squared

    def hardsigmoid(x: Array) -> Array:
        return np.clip(x + 3, 0, 6) / 6

    def select_by_sign(x: Array, if_nonpositive: Array, if_positive: Array) -> Array:
        return np.where(x > 0, if_positive, np.where(x <= 0, if_nonpositive, x))

    def logit(p: Array) -> Array:
        return np.where(p > 0.25, math.log1p((2 * p - 1) / (1 - p)), math.log(p / (1 - p)))

    unwrapped_names = (*MPMATH_NAMES.keys() - EXACT_OPS.keys(), "log2", "cbrt", "logaddexp")
    return {name: getattr(math, name) for name in unwrapped_names} | {
        "exp": exp,
        "exp2": lambda x: math.exp2(clamp(x)),
        "sinh": lambda x: math.sinh(clamp(x)),
        "cosh": lambda x: math.cosh(clamp(x)),
        "radians": lambda x: x * math.parse_number(PI) / 180,
        "degrees": lambda x: x * 180 / math.parse_number(PI),
        "logit": logit,
        "xlogy": lambda x, y: np.where((x == 0) & (y == y), 0, x * math.log(y)),
        "ndtr": lambda x: math.ncdf(clamp(x, gaussian_cutoff)),
        "expm1": lambda x: math.expm1(clamp(x)),
        "rsqrt": lambda x: 1 / math.sqrt(x),
        "erf": lambda x: math.erf(clamp(x)),
        "erfc": lambda x: math.erfc(clamp(x, math.exp_cutoff**0.5)),
        "fast_exp": exp,
        "fast_sigmoid": sigmoid,
        "sigmoid": sigmoid,
        "softplus": softplus,
        "log_sigmoid": lambda x: -softplus(-x),
        "silu": make_gated(sigmoid),
        "mish": make_gated(lambda x: math.tanh(softplus(x))),
        "gelu": make_gated(lambda x: math.ncdf(clamp(x, gaussian_cutoff))),
        "gelu_tanh": make_gated(lambda x: sigmoid(gelu_cubic(x))),
        "leaky_relu": lambda x, alpha: select_by_sign(
            x, alpha * np.where(alpha == 0, clamp(x), x), x
        ),
        "elu": lambda x, alpha: select_by_sign(x, alpha * math.expm1(clamp(x)), x),
        "hardsigmoid": hardsigmoid,
        "hardswish": make_gated(hardsigmoid),
        "sigmoid_grad": sigmoid_derivative,
        "tanh_grad": lambda x: 4 * sigmoid_derivative(2 * x),
        "softplus_grad": sigmoid,
        "log_sigmoid_grad": lambda x: sigmoid(-x),
        "silu_grad": lambda x: sigmoid(x) + clamp(x) * sigmoid_derivative(x),
        "mish_grad": mish_grad,
        "gelu_grad": gelu_grad,
        "gelu_tanh_grad": gelu_tanh_grad,
        "leaky_relu_grad": lambda x, alpha: select_by_sign(x, alpha, 1),
        "elu_grad": lambda x, alpha: select_by_sign(x, alpha * exp(x), 1),
        "hardsigmoid_grad": lambda x: np.where(abs(x) >= 3, 0, (1 + 0 * x) / 6),
        "hardswish_grad": lambda x: np.where(x <= -3, 0, np.where(x >= 3, 1, (2 * x + 3) / 6)),
    }


MPMATH_REFERENCES = EXACT_OPS | build_references(MPMATH)
REFERENCES = {
    np.dtype(np.float64): build_references(FLOAT64),
    np.dtype(np.longdouble): build_references(LONGDOUBLE),
}


def convert_to_mpf(x: Any) -> Any:
    return mp.fdiv(*x.as_integer_ratio(), prec=128) if np.isfinite(x) else mp.mpf(float(x))


def convert_to_longdouble(number: Any) -> Any:
    if not mp.isfinite(number):
        return float(number)
    fraction, exponent = mp.frexp(number)
    high = float(fraction)
    return np.ldexp(np.longdouble(high) + float(fraction - high), max(-99999, min(exponent, 99999)))


def convert_array(x: Array, dtype: Any) -> Array:
    """Cast `x` to `dtype`. The dtype `object` denotes mpmath numbers."""
    if np.dtype(dtype) == object:
        return vectorize_function(convert_to_mpf)(x.astype(np.longdouble))
    return (vectorize_function(convert_to_longdouble)(x) if x.dtype == object else x).astype(dtype)


def get_reference_dtype(dtype: Any) -> np.dtype[Any]:
    """Return the dtype in which the true values for results of `dtype` are computed."""
    return np.dtype(np.longdouble if np.dtype(dtype).itemsize == 8 else np.float64)


def widen_and_quiet(x: Array, dtype: Any) -> Array:
    """Cast `x` to `dtype`, replacing each signaling NaN by a quiet NaN of the same sign.

    cwise treats all NaNs alike, but libm returns NaN for a signaling operand in the cases that
    ignore a quiet one, such as pow(NaN, 0), pow(1, NaN) and hypot(inf, NaN). A cast is not enough:
    NumPy converts float16 in software, which preserves the signaling bit.
    """
    result = np.array(x, dtype)
    is_nan = np.isnan(result)
    result[is_nan] = np.copysign(np.nan, result[is_nan])
    return result


def compute_true_value(name: str, *operands: Array) -> Array:
    """Return the unrounded value of op `name` for arrays of one float dtype up to float64."""
    definition, dtype = OPS[name], operands[-1].dtype
    reference_dtype = get_reference_dtype(dtype)
    reference = REFERENCES[reference_dtype].get(name) or get_exact_reference(name, dtype)
    if name in EXACT_OPS and "grad" in definition.operands:
        reference = partial(reference, 1)
    with np.errstate(all="ignore"):
        return reference(*(widen_and_quiet(x, reference_dtype) for x in operands)).astype(
            reference_dtype, copy=False
        )
