"""Chains of element-wise ops to fuse, in the subset of NumPy that JAX and PyTorch also support."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads.inputs import Array, get_random_array

RADIANS_PER_DEGREE = math.pi / 180


def bias_relu6(x: Array, scale: Array, bias: Array) -> Any:
    return np.clip(x * scale + bias, 0, 6)


def swiglu(gate: Array, up: Array) -> Any:
    return gate / (1 + np.exp(-gate)) * up


def lstm_gates(i: Array, f: Array, g: Array, o: Array, c: Array) -> Any:
    """Return an LSTM's new cell and hidden states from its four gates and its cell state `c`."""
    c = c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
    return c, np.tanh(c) / (1 + np.exp(-o))


def adam(w: Array, grad: Array, m: Array, v: Array) -> Any:
    m = 0.9 * m + 0.1 * grad
    v = 0.999 * v + 0.001 * grad * grad
    return m, v, w - 0.001 * m / (np.sqrt(v) + 1e-8)


def normalise_image(image: Array, mean: Array, std: Array) -> Any:
    return (image - mean) / std


def logistic_loss(z: Array, y: Array) -> Any:
    return np.clip(z, 0, None) - z * y + np.log1p(np.exp(-np.abs(z)))


def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Any:
    """Return the great-circle distance in km between points given in degrees."""
    sin_lat = np.sin((lat2 - lat1) * (RADIANS_PER_DEGREE / 2))
    sin_lon = np.sin((lon2 - lon1) * (RADIANS_PER_DEGREE / 2))
    a = (
        sin_lat**2
        + np.cos(lat1 * RADIANS_PER_DEGREE) * np.cos(lat2 * RADIANS_PER_DEGREE) * sin_lon**2
    )
    return 12742 * np.arcsin(np.sqrt(a))


def bucket(t: Array) -> Any:
    """Map times in seconds to the minute of the day."""
    return np.clip((t - 1000) // 60, 0, 1439)


def create_normal_arrays(dtype: str, size: int, count: int) -> list[Array]:
    return [get_random_array(dtype, size, seed) for seed in range(count)]


def create_layer_inputs(dtype: str, size: int) -> list[Array]:
    width = math.gcd(size, 1024)
    return [
        get_random_array(dtype, size).reshape(-1, width),
        *create_normal_arrays(dtype, width, 2),
    ]


def create_image_inputs(dtype: str, size: int) -> list[Array]:
    pixels = get_random_array("uint8", math.ceil(size / 3) * 3).reshape(-1, 3)
    return [pixels, np.array([123.7, 116.3, 103.5], dtype), np.array([58.4, 57.1, 57.4], dtype)]


def create_optimizer_state(dtype: str, size: int) -> list[Array]:
    return [*create_normal_arrays(dtype, size, 3), get_random_array(dtype, size, 3, "positive")]


def create_logits_and_labels(dtype: str, size: int) -> list[Array]:
    return [
        get_random_array(dtype, size),
        get_random_array(dtype, size, 1, "condition").astype(dtype),
    ]


def create_coordinates(dtype: str, size: int) -> list[Array]:
    return [5 * x for x in create_normal_arrays(dtype, size, 4)]


def create_timestamps(dtype: str, size: int) -> list[Array]:
    """Return times in seconds, in the integer dtype with the `itemsize` of the float `dtype`."""
    return [get_random_array(dtype.replace("float", "int"), size) % 90_000]


class Chain(NamedTuple):
    """A function to time, and the factory of its arguments."""

    function: Callable[..., Any]
    create_inputs: Callable[[str, int], list[Array]]  # takes a dtype name and an element count


CHAINS = {
    chain.function.__name__: chain
    for chain in (
        Chain(bias_relu6, create_layer_inputs),
        Chain(swiglu, lambda dtype, size: create_normal_arrays(dtype, size, 2)),
        Chain(lstm_gates, lambda dtype, size: create_normal_arrays(dtype, size, 5)),
        Chain(adam, create_optimizer_state),
        Chain(normalise_image, create_image_inputs),
        Chain(logistic_loss, create_logits_and_labels),
        Chain(haversine, create_coordinates),
        Chain(bucket, create_timestamps),
    )
}


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)
