"""The indexing ops in NumPy, PyTorch and JAX. Converting the operands is not timed.

Each `prepare_*` function returns a library's equivalent of `getattr(np, name)(*arguments)`.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.baselines.compilers import import_jax
from benchmarks.baselines.implementation import Implementation, UnsupportedError

# On a table of up to this length, JAX's linear search is faster than its default binary search.
MAX_COMPARE_ALL_LENGTH = 16


def prepare_numpy(name: str, arguments: Sequence[Any]) -> Implementation:
    return Implementation(partial(getattr(np, name), *arguments))


def prepare_torch(name: str, arguments: Sequence[Any]) -> Implementation:
    if name == "interp":
        raise UnsupportedError
    torch = import_module("benchmarks.baselines.torch_ops").torch
    operands = [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in arguments]
    function = partial(torch.bucketize, right=True) if name == "digitize" else getattr(torch, name)
    return Implementation(partial(function, *operands))


def prepare_jax(name: str, arguments: Sequence[Any]) -> Implementation:
    jax = import_jax()
    function = getattr(jax.numpy, name)
    if name == "bincount":  # under `jit`, the length of the result must be a constant
        function = partial(function, length=arguments[-1])
    elif name in ("searchsorted", "digitize"):
        table = arguments[0 if name == "searchsorted" else 1]
        if len(table) <= MAX_COMPARE_ALL_LENGTH:
            function = partial(function, method="compare_all")
    static_indices = [i for i, x in enumerate(arguments) if isinstance(x, int)]
    compiled = jax.jit(function, static_argnums=static_indices)
    operands = [jax.device_put(x) if isinstance(x, np.ndarray) else x for x in arguments]
    return Implementation(lambda: compiled(*operands).block_until_ready())


# Maps each baseline's module name to its `prepare_*` function.
BASELINES = {"numpy": prepare_numpy, "torch": prepare_torch, "jax": prepare_jax}
