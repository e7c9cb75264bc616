"""The normalization ops (softmax and the norms) as expressions over the last axis.

`xp` is the array namespace: `numpy` or `jax.numpy`.
"""

from collections.abc import Callable
from typing import Any


def softmax(xp: Any, x: Any) -> Any:
    exponentials = xp.exp(x - x.max(axis=-1, keepdims=True))
    return exponentials / exponentials.sum(axis=-1, keepdims=True)


def log_softmax(xp: Any, x: Any) -> Any:
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - xp.log(xp.exp(shifted).sum(axis=-1, keepdims=True))


def logsumexp(xp: Any, x: Any) -> Any:
    row_max = x.max(axis=-1, keepdims=True)
    return (row_max + xp.log(xp.exp(x - row_max).sum(axis=-1, keepdims=True)))[..., 0]


def layer_norm(xp: Any, x: Any, weight: Any, bias: Any) -> Any:
    centered = x - x.mean(axis=-1, keepdims=True)
    return centered / xp.sqrt((centered**2).mean(axis=-1, keepdims=True) + 1e-5) * weight + bias


def rms_norm(xp: Any, x: Any, weight: Any) -> Any:
    return x / xp.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-6) * weight


NORMALIZATION_FUNCTIONS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (softmax, log_softmax, logsumexp, layer_norm, rms_norm)
}
