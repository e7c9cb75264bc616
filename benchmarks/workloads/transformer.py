"""One transformer block of GPT-2 small, in idiomatic NumPy."""

import math
from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array, get_random_array

EMBEDDING_SIZE, HEAD_COUNT = 768, 12
Layer = tuple[Array, Array]  # weight and bias


def layer_norm(x: Array, gain: Array, bias: Array) -> Any:
    mean, variance = x.mean(axis=-1, keepdims=True), x.var(axis=-1, keepdims=True)
    return gain * (x - mean) / np.sqrt(variance + 1e-5) + bias


def linear(x: Array, weight: Array, bias: Array) -> Any:
    return x @ weight + bias


def gelu(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def softmax(x: Array) -> Any:
    exponentials = np.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def transformer_block(x: Array, mask: Array, layers: dict[str, Layer]) -> Any:
    token_count = x.shape[0]
    qkv = linear(layer_norm(x, *layers["ln_1"]), *layers["qkv"])
    q, k, v = qkv.reshape(token_count, 3, HEAD_COUNT, -1).transpose(1, 2, 0, 3)
    weights = softmax(q @ k.transpose(0, 2, 1) / math.sqrt(EMBEDDING_SIZE // HEAD_COUNT) + mask)
    x = x + linear(
        (weights @ v).transpose(1, 0, 2).reshape(token_count, EMBEDDING_SIZE), *layers["output"]
    )
    hidden = gelu(linear(layer_norm(x, *layers["ln_2"]), *layers["up"]))
    return x + linear(hidden, *layers["down"])


def create_block_arguments(token_count: int) -> tuple[Array, Array, dict[str, Layer]]:
    def sample_standard_normal(seed: int, *shape: int) -> Array:
        # `get_random_array` has a standard deviation of 2.
        return get_random_array("float32", math.prod(shape), seed).reshape(shape) / 2

    shapes = {
        "qkv": (EMBEDDING_SIZE, 3 * EMBEDDING_SIZE),
        "output": (EMBEDDING_SIZE, EMBEDDING_SIZE),
        "up": (EMBEDDING_SIZE, 4 * EMBEDDING_SIZE),
        "down": (4 * EMBEDDING_SIZE, EMBEDDING_SIZE),
    }
    layers = {
        name: (
            0.02 * sample_standard_normal(seed, *shape),
            0.02 * sample_standard_normal(seed, shape[1]),
        )
        for seed, (name, shape) in enumerate(shapes.items(), 1)
    }
    layers["ln_1"] = layers["ln_2"] = (
        1 + sample_standard_normal(5, EMBEDDING_SIZE) / 10,
        sample_standard_normal(6, EMBEDDING_SIZE) / 10,
    )
    mask = (1 - np.tri(token_count, dtype=np.float32)) * -1e10
    return sample_standard_normal(0, token_count, EMBEDDING_SIZE), mask, layers
