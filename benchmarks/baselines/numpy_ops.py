"""cwise's element-wise ops in idiomatic NumPy, with SciPy for the special functions."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness.libraries import import_optional
from benchmarks.workloads.inputs import Array

SCIPY_OPS = ("erf", "erfc", "gelu", "gelu_grad", "ndtr", "logit", "xlogy")
special = import_optional("scipy.special")
SQRT_HALF, SQRT_2_OVER_PI = math.sqrt(0.5), math.sqrt(2 / math.pi)


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))  # several times faster than scipy.special.expit


def round_half_away_from_zero(x: Array) -> Any:
    """Round to the nearest integer, with ties away from zero."""
    return np.trunc(x + np.copysign(0.5, x))


def sigmoid_grad(grad: Array, x: Array) -> Any:
    s = sigmoid(x)
    return grad * s * (1 - s)


def silu_grad(grad: Array, x: Array) -> Any:
    s = sigmoid(x)
    return grad * s * (1 + x * (1 - s))


def mish_grad(grad: Array, x: Array) -> Any:
    t = np.tanh(np.log1p(np.exp(x)))
    return grad * (t + x * sigmoid(x) * (1 - t * t))


def gelu_grad(grad: Array, x: Array) -> Any:
    density = SQRT_2_OVER_PI / 2 * np.exp(-0.5 * x * x)
    return grad * (0.5 * (1 + special.erf(x * SQRT_HALF)) + x * density)


def gelu_gate(x: Array) -> Any:
    """Return the tanh term of the GELU approximation."""
    return np.tanh(SQRT_2_OVER_PI * (x + 0.044715 * x * x * x))  # x**3 would be far slower


def gelu_tanh_grad(grad: Array, x: Array) -> Any:
    t = gelu_gate(x)
    return 0.5 * grad * (1 + t + x * (1 - t * t) * SQRT_2_OVER_PI * (1 + 0.134145 * x * x))


# The ops for which neither NumPy nor SciPy has a suitable function of the same name.
NUMPY_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "relu_grad": lambda grad, x: grad * (x > 0),
    "relu6_grad": lambda grad, x: grad * ((x > 0) & (x < 6)),
    "mul_ftz": np.multiply,
    "fast_divide": np.divide,
    "fast_divide_ftz": np.divide,
    "round": np.rint,
    "round_away": round_half_away_from_zero,
    "lround": lambda x: round_half_away_from_zero(x).astype(np.int64),
    "astype": np.ndarray.astype,
    "pow": operator.pow,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "fast_exp": np.exp,
    "sigmoid": sigmoid,
    "fast_sigmoid": sigmoid,
    "softplus": lambda x: np.logaddexp(0, x),
    "log_sigmoid": lambda x: -np.logaddexp(0, -x),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "mish": lambda x: x * np.tanh(np.log1p(np.exp(x))),
    "gelu": lambda x: 0.5 * x * (1 + special.erf(x * SQRT_HALF)),
    "gelu_tanh": lambda x: 0.5 * x * (1 + gelu_gate(x)),
    "leaky_relu": lambda x: np.maximum(x, 0.01 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "hardsigmoid": lambda x: np.clip(x + 3, 0, 6) / 6,
    "hardswish": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "sigmoid_grad": sigmoid_grad,
    "tanh_grad": lambda grad, x: grad * (1 - np.tanh(x) ** 2),
    "softplus_grad": lambda grad, x: grad / (1 + np.exp(-x)),
    "log_sigmoid_grad": lambda grad, x: grad / (1 + np.exp(x)),
    "silu_grad": silu_grad,
    "mish_grad": mish_grad,
    "gelu_grad": gelu_grad,
    "gelu_tanh_grad": gelu_tanh_grad,
    "leaky_relu_grad": lambda grad, x: np.where(x > 0, grad, 0.01 * grad),
    "elu_grad": lambda grad, x: grad * np.exp(np.minimum(x, 0)),
    "hardsigmoid_grad": lambda grad, x: grad * (np.abs(x) < 3) / 6,
    "hardswish_grad": lambda grad, x: grad * np.where(np.abs(x) < 3, x / 3 + 0.5, x > 0),
}


def get_numpy_function(name: str) -> Callable[..., Any]:
    """Return the NumPy or SciPy equivalent of the cwise op `name`."""
    function: Callable[..., Any] = NUMPY_FUNCTIONS.get(name) or getattr(
        special if name in SCIPY_OPS else np, name
    )
    return function
