"""Seeded inputs that cover every magnitude, concentrated where a formula branches or cancels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from cwise._ops.table import OpDefinition

from tools.accuracy.error_metrics import get_sampled_operand_names
from tools.accuracy.exact_references import Array, finfo

# The magnitudes of the negative roots of the gradients of gelu, gelu_tanh, mish, silu and
# hardswish.
GRADIENT_ROOTS = (
    0.7517915246935645,
    0.7524614220710163,
    1.1924312145154952,
    1.2784645427610737,
    1.5,
)


def get_special_values(dtype: Any) -> Array:
    info = finfo(dtype)
    limits = [info.smallest_subnormal, info.smallest_normal]
    values = np.array([0, *limits, 0.5, 1, 2, 3, 6, info.max, np.inf, np.nan], dtype)
    return np.concatenate([values, -values])


def get_breakpoints(dtype: Any) -> list[Array]:
    """Return groups of magnitudes at which a formula changes branch, clamps or over/underflows."""
    info = finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    range_limits = np.log(2) * np.array([info.maxexp, -info.minexp, info.nmant - info.minexp + 1])
    clamps = np.array([10, 20, 40, 88.8, 120, 709.9, 760, 2.0**-60, 2.0**64])
    exp_arguments = np.concatenate([range_limits, clamps])
    return [
        np.arange(1, 49) / 8,  # intervals of erf and tanh, rounding ties, corners of activations
        np.arange(1, 64) * np.log(2) / 16,  # exp table entries and their midpoints
        np.arange(1, 129) * np.log(2) / 2,  # integer powers of two in expm1
        np.ldexp(1.0, exponents),
        np.ldexp(0.75, exponents),  # where the range reduction of log changes the exponent
        abs(np.ldexp(0.75, np.arange(-8, 8)) - 1),  # the same for log1p
        np.array(GRADIENT_ROOTS),
        np.concatenate([exp_arguments, exp_arguments / 2]),
        np.sqrt(np.concatenate([exp_arguments, 2 * exp_arguments])),
    ]


def sample_random_bits(dtype: Any, count: int, rng: np.random.Generator) -> Array:
    return np.frombuffer(rng.bytes(count * np.dtype(dtype).itemsize), dtype)


def sample_operand(dtype: Any, count: int, rng: np.random.Generator) -> Array:
    """Return `count` values: 25% random bit patterns, 25% near breakpoints and 50% typical."""
    groups = get_breakpoints(dtype)
    centers = np.concatenate([rng.choice(group, count // 4 // len(groups)) for group in groups])
    distance_exponents = rng.integers(3, finfo(dtype).nmant + 3, centers.size)
    relative_offsets = np.ldexp(rng.uniform(-1, 1, centers.size), -distance_exponents)
    near_breakpoints = centers * (1 + relative_offsets)
    typical = rng.random(count // 2) * rng.choice([2.0**-9, 0.1, 1, 3, 8, 40, 110, 760], count // 2)
    magnitudes = np.concatenate([near_breakpoints, typical])
    signed = (magnitudes * rng.choice([-1, 1], magnitudes.size)).astype(dtype)
    return np.concatenate([signed, sample_random_bits(dtype, count - magnitudes.size, rng)])


def sample_jitter(rng: np.random.Generator, x: Array) -> Array:
    """Return a factor near 1 for each element of `x`, at distances from 1 down to below 1 ULP."""
    distance_exponents = rng.integers(0, finfo(x.dtype).nmant + 3, x.size)
    return 1 + np.ldexp(rng.uniform(-1, 1, x.size), -distance_exponents)


def fill_finite_powers(rng: np.random.Generator, x: Array, y: Array) -> None:
    """Choose `x` and `y` so that x**y is in range. Independent operands mostly over/underflow."""
    info = finfo(x.dtype)
    x[:] = abs(x)
    x[: x.size // 2] = rng.uniform(0.7, 1.5, x.size // 2)
    result_exponent = rng.uniform(info.minexp - info.nmant - 2, info.maxexp + 1, x.size)
    y[:] = result_exponent / np.log2(x.astype(float))
    y[::4] = np.rint(y[::4])


def fill_near_pi_multiples(rng: np.random.Generator, x: Array) -> None:
    """Choose `x` near multiples of pi / 4, where the range reduction cancels or branches."""
    multiples = np.rint(2 ** rng.uniform(0, finfo(x.dtype).nmant, x.size))
    x[:] = multiples * (np.pi / 4) + (sample_jitter(rng, x) - 1)


def fill_near_breakpoint_ratios(rng: np.random.Generator, y: Array, x: Array) -> None:
    """Choose `y` so that y / x is near a breakpoint of the arctangent."""
    y[:] = x * rng.choice([0.25, 0.5, 0.5625, 1, 1 / 0.5625], x.size) * sample_jitter(rng, x)


def fill_near_zero_logaddexp(rng: np.random.Generator, a: Array, b: Array) -> None:
    """Choose `a` and `b` so that exp(a) + exp(b) is near 1, where logaddexp cancels."""
    probability = 2 ** -rng.exponential(2, a.size)
    a[:], b[:] = np.log(probability), np.log1p(-probability) * sample_jitter(rng, a)


def fill_near_unit_breakpoints(rng: np.random.Generator, x: Array) -> None:
    """Choose `x` near the breakpoints and poles of the ops whose domain ends at 1."""
    x[:] = rng.choice([0.2, 0.5, 1], x.size) * sample_jitter(rng, x)


# Each function overwrites half of the samples of the listed ops with their hardest inputs.
HARD_CASE_FILLERS: dict[Callable[..., None], tuple[str, ...]] = {
    fill_finite_powers: ("pow",),
    fill_near_zero_logaddexp: ("logaddexp",),
    fill_near_pi_multiples: ("sin", "cos", "tan"),
    fill_near_breakpoint_ratios: ("arctan2", "hypot"),
    fill_near_unit_breakpoints: ("arcsin", "arccos", "arccosh", "arctanh", "logit"),
}


def sample_accuracy_operands(
    definition: OpDefinition, dtype: Any, count: int, seed: int = 0
) -> list[Array]:
    """Return an array for each sampled operand: `count` samples, then all special-value tuples."""
    rng = np.random.default_rng(seed)
    arity = len(get_sampled_operand_names(definition))
    with np.errstate(all="ignore"):
        operands = [rng.permutation(sample_operand(dtype, count, rng)) for _ in range(arity)]
        for fill_hard_cases, names in HARD_CASE_FILLERS.items():
            if definition.name in names:
                fill_hard_cases(rng, *(x[: count // 2] for x in operands))
    specials = np.meshgrid(*[get_special_values(dtype)] * arity)
    return [
        np.append(sampled, special) for sampled, special in zip(operands, specials, strict=True)
    ]


def is_unary(definition: OpDefinition) -> bool:
    """Return whether the op has one sampled operand apart from those with a numeric default."""
    default_count = sum(default is not None for default in definition.defaults)
    return len(get_sampled_operand_names(definition)) == 1 + default_count
