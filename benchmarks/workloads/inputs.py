"""Seeded random input arrays."""

from collections.abc import Callable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from cwise._ops.table import INTEGER_DTYPES
from numpy.typing import NDArray

Array = NDArray[Any]

FLOAT_DTYPES = ("float16", "bfloat16", "float32", "float64", "longdouble")
DTYPES = FLOAT_DTYPES + INTEGER_DTYPES
# The values of --data: normally distributed, spanning all exponents, 10% NaN, and subnormal.
DISTRIBUTIONS = ("normal", "wide", "nan", "subnormal")
# Longer arrays repeat their values with this period, which is too long for a branch predictor.
MAX_PERIOD = 2**20 + 7
# Functions that map any float into a domain.
DOMAIN_TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "positive": np.abs,
    "above_one": lambda x: 1 + np.abs(x),
    "abs_below_one": lambda x: x / (1 + np.abs(x)),
    "probability": lambda x: np.abs(x) / (1 + np.abs(x)),
}


def get_dtype(name: str) -> np.dtype[Any]:
    """Return `np.dtype(name)`, importing ml_dtypes for "bfloat16"."""
    dtype: np.dtype[Any] = np.dtype(
        import_module("ml_dtypes").bfloat16 if name == "bfloat16" else name
    )
    return dtype


def get_float_info(dtype: np.dtype[Any]) -> Any:
    """Return `np.finfo(dtype)`, or its ml_dtypes equivalent for bfloat16."""
    return (import_module("ml_dtypes") if dtype.name == "bfloat16" else np).finfo(dtype)


def generate_floats(
    rng: np.random.Generator, dtype: np.dtype[Any], count: int, distribution: str
) -> Array:
    values, info = 2 * rng.standard_normal(count), get_float_info(dtype)
    if distribution == "wide":
        exponents = rng.integers(max(info.minexp, -1022), min(info.maxexp, 1024) - 4, count)
        values = np.ldexp(values, exponents)
    elif distribution == "nan":
        values[rng.random(count) < 0.1] = np.nan
    elif distribution == "subnormal":
        values = np.ldexp(values.astype(np.longdouble), info.minexp - 4)
    return values.astype(dtype)


def generate_integers(
    rng: np.random.Generator, dtype: np.dtype[Any], count: int, distribution: str, domain: str
) -> Array:
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    if domain == "exponent":
        low, high = 0, 7
    elif domain == "divisor" and distribution != "wide":
        low, high = max(low, -100), 100
    values: Array = rng.integers(low, high, count, dtype, endpoint=True)
    return values


@lru_cache(8)
def get_random_array(
    dtype_name: str, size: int, seed: int = 0, domain: str = "", distribution: str = "normal"
) -> Array:
    """Return a 1-D random array, which is cached and therefore shared between callers.

    `domain` restricts the values: "condition" (bools, whatever `dtype_name` is), "divisor"
    (nonzero), "exponent" (0 to 7 for integers), a key of DOMAIN_TRANSFORMS, or "" for none.
    """
    rng, dtype, count = np.random.default_rng(seed), get_dtype(dtype_name), min(size, MAX_PERIOD)
    if domain == "condition":
        values = rng.random(count) < 0.5
    elif dtype_name in FLOAT_DTYPES:
        values = generate_floats(rng, dtype, count, distribution)
        if domain in DOMAIN_TRANSFORMS:
            values = DOMAIN_TRANSFORMS[domain](values).astype(dtype)
    else:
        values = generate_integers(rng, dtype, count, distribution, domain)
    if domain == "divisor":
        values[values == 0] = 1
    return np.resize(values, size)
