"""The definition of a benchmark program, and helpers that create its inputs."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads.inputs import Array

DEFAULT_LARGE_SIZE = 10**6


class Program(NamedTuple):
    """A function to time with and without `cw.fuse`.

    `create_arguments(size)` returns arguments of about `size` elements, on which `function` can
    be called repeatedly. `category` selects the performance target: "arrays", "indexing" or
    "scalars" names what dominates the run time, "package" marks a third-party function, and
    "applications" marks the programs of the package with that name.
    """

    function: Callable[..., Any] | str  # a third-party function is named as "module:name"
    create_arguments: Callable[[int], tuple[Any, ...]]
    category: str = "arrays"
    large_size: int = DEFAULT_LARGE_SIZE  # the largest size at which the program is timed
    required_modules: tuple[str, ...] = ()  # the optional libraries that the arguments need

    @property
    def name(self) -> str:
        if isinstance(self.function, str):
            return self.function.partition(".")[0] + "." + self.function.partition(":")[2]
        return self.function.__qualname__


def create_uniform(
    low: float, high: float, *shape: int, seed: int = 0, dtype: str = "float64"
) -> Array:
    return np.random.default_rng(seed).uniform(low, high, shape).astype(dtype)


def create_normal(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng(seed).standard_normal(shape)


def create_indices(stop: int, *shape: int, seed: int = 0) -> Array:
    """Return uniformly distributed int64 values in [0, stop)."""
    return np.random.default_rng(seed).integers(stop, size=shape)


def create_vectors(size: int, *ranges: tuple[float, float]) -> tuple[Array, ...]:
    """Return one uniformly distributed 1-D array for each (low, high) in `ranges`."""
    return tuple(create_uniform(*bounds, size, seed=seed) for seed, bounds in enumerate(ranges))


def get_side_length(size: int) -> int:
    """Return the side length of a square of about `size` elements, and at least 8."""
    return max(math.isqrt(size), 8)


def create_square_matrix(size: int, seed: int = 0) -> Array:
    side = get_side_length(size)
    return create_uniform(0, 1, side, side, seed=seed)


def create_rgb_image(size: int, seed: int = 0) -> Array:
    side = max(math.isqrt(size // 3), 4)
    return create_uniform(0, 1, side, side, 3, seed=seed)


def create_pixels(size: int, channel_count: int, seed: int = 0) -> Array:
    """Return a square uint8 image of about `size` elements, with interleaved channels."""
    side = get_side_length(size // channel_count)
    return create_indices(256, side, side, channel_count, seed=seed).astype(np.uint8)
