"""Models and optimizers whose arrays are stored in dicts, lists and attributes."""

import math
from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import Program, create_uniform
from benchmarks.workloads.transformer import gelu, layer_norm, softmax

ArraysByName = dict[str, Array]


def create_weights(seed: int, *shape: int) -> Array:
    limit = len(shape) / math.sqrt(shape[0])
    return create_uniform(-limit, limit, *shape, seed=seed, dtype="float32")


def adam_on_dicts(params: ArraysByName, grads: ArraysByName, state: dict[str, Any]) -> None:
    state["step"] += 1
    for name, grad in grads.items():
        state["m"][name] = 0.9 * state["m"][name] + 0.1 * grad
        state["v"][name] = 0.999 * state["v"][name] + 0.001 * grad**2
        mean = state["m"][name] / (1 - 0.9 ** state["step"])
        variance = state["v"][name] / (1 - 0.999 ** state["step"])
        params[name] -= 0.001 * mean / (np.sqrt(variance) + 1e-8)


def create_optimizer_state(size: int) -> tuple[ArraysByName, ArraysByName, dict[str, Any]]:
    params = {name: create_weights(seed, size) for seed, name in enumerate("abc")}
    grads = {name: create_weights(seed, size) for seed, name in enumerate(params, 3)}
    m, v = ({name: np.zeros_like(value) for name, value in params.items()} for _ in "mv")
    return params, grads, {"step": 0, "m": m, "v": v}


class Perceptron:
    def __init__(self, *widths: int) -> None:
        self.weights = [create_weights(i, *widths[i : i + 2]) for i in range(len(widths) - 1)]
        self.biases = [np.zeros(width, np.float32) for width in widths[1:]]

    def train_step(self, x: Array, labels: Array) -> Any:
        activations = [x]
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            activations.append(np.tanh(activations[-1] @ weight + bias))
        error = softmax(activations[-1] @ self.weights[-1] + self.biases[-1])
        rows = np.arange(len(x))
        loss = -np.log(error[rows, labels] + 1e-9).mean()
        error[rows, labels] -= 1
        error /= len(x)
        for layer in reversed(range(len(self.weights))):
            weight_grad, bias_grad = activations[layer].T @ error, error.sum(axis=0)
            if layer:
                error = (error @ self.weights[layer].T) * (1 - activations[layer] ** 2)
            self.weights[layer] -= 0.01 * weight_grad
            self.biases[layer] -= 0.01 * bias_grad
        return loss


def create_training_batch(size: int) -> tuple[Perceptron, Array, Array]:
    width = min(max(math.isqrt(size), 2), 64)
    row_count = max(size // width, 1)
    x = create_uniform(-1, 1, row_count, width, dtype="float32")
    return (
        Perceptron(width, width, width, 10),
        x,
        create_uniform(0, 10, row_count, seed=1, dtype="int64"),
    )


class TransformerBlock:
    def __init__(self, seed: int, width: int) -> None:
        self.norm = np.ones(width, np.float32), np.zeros(width, np.float32)
        self.qkv, self.output = (
            create_weights(seed, width, 3 * width),
            create_weights(seed + 1, width, width),
        )
        self.up, self.down = (
            create_weights(seed + 2, width, 4 * width),
            create_weights(seed, 4 * width, width),
        )
        self.bias = create_weights(seed + 3, 4 * width)

    def attend(self, x: Array, head_count: int = 4) -> Any:
        token_count, width = x.shape
        q, k, v = (x @ self.qkv).reshape(token_count, 3, head_count, -1).transpose(1, 2, 0, 3)
        scores = q @ k.swapaxes(1, 2) / math.sqrt(width // head_count)
        scores = np.where(np.tri(token_count, dtype=bool), scores, -1e9)
        return (softmax(scores) @ v).swapaxes(0, 1).reshape(token_count, width) @ self.output

    def __call__(self, x: Array) -> Any:
        x = x + self.attend(layer_norm(x, *self.norm))
        return x + gelu(layer_norm(x, *self.norm) @ self.up + self.bias) @ self.down


class Transformer:
    def __init__(self, vocabulary_size: int, token_count: int, width: int) -> None:
        self.token_embeddings, self.position_embeddings = (
            create_weights(0, vocabulary_size, width),
            create_weights(1, token_count, width),
        )
        self.blocks = [TransformerBlock(seed, width) for seed in (10, 20)]

    def forward(self, token_ids: Array) -> Any:
        x = self.token_embeddings[token_ids] + self.position_embeddings[: len(token_ids)]
        for block in self.blocks:
            x = block(x)
        return x @ self.token_embeddings.T


def create_model_and_prompt(size: int) -> tuple[Transformer, Array]:
    """Return a model and token IDs for which the four heads' scores total `size` elements."""
    token_count = max(math.isqrt(size // 4), 1)
    width = min(4 * token_count, 256)
    return Transformer(1000, token_count, width), create_uniform(
        0, 1000, token_count, dtype="int64"
    )


def mixture_step(x: Array, means: Array, variances: Array) -> tuple[Any, Any]:
    """Run one expectation-maximization step of a 1-D Gaussian mixture model."""
    log_density = -0.5 * ((x[:, None] - means) ** 2 / variances + np.log(2 * np.pi * variances))
    responsibilities = softmax(log_density)
    totals = responsibilities.sum(axis=0)
    means = (responsibilities * x[:, None]).sum(axis=0) / totals
    return means, (responsibilities * (x[:, None] - means) ** 2).sum(axis=0) / totals


PROGRAMS = [
    Program(adam_on_dicts, create_optimizer_state, large_size=2**20),
    Program(Perceptron.train_step, create_training_batch),
    Program(Transformer.forward, create_model_and_prompt),
    Program(
        mixture_step,
        lambda n: (
            create_uniform(-4, 4, max(n // 8, 2)),
            np.linspace(-3, 3, 8),
            create_uniform(0.5, 2, 8),
        ),
    ),
]
