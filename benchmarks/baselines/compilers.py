"""Workloads compiled by numexpr, Numba, JAX and PyTorch.

Each `prepare_*` function returns a call that takes NumPy arrays and returns NumPy arrays.
"""

import inspect
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from types import FunctionType
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.harness.fused_workloads import Baseline, Function
from benchmarks.harness.libraries import import_optional
from benchmarks.harness.timing import Call
from benchmarks.workloads.chains import RADIANS_PER_DEGREE, as_tuple
from benchmarks.workloads.inputs import Array


def format_clip(value: str, high: int) -> str:
    """Return `clip(value, 0, high)` using `where`; numexpr's minimum and maximum return float64."""
    return f"where({value} < 0, 0, where({value} > {high}, {high}, {value}))"


# Passed as variables of the input dtype, because a float literal makes numexpr compute in float64.
NUMEXPR_CONSTANTS = {
    "beta1": 0.9,
    "one_minus_beta1": 0.1,
    "beta2": 0.999,
    "one_minus_beta2": 0.001,
    "learning_rate": 0.001,
    "eps": 1e-8,
    "radians": RADIANS_PER_DEGREE,
    "half_radians": RADIANS_PER_DEGREE / 2,
}
# For each chain, the name and expression of each result, in evaluation order.
NUMEXPR_EXPRESSIONS = {
    "bias_relu6": {"y": format_clip("x * scale + bias", 6)},
    "swiglu": {"y": "gate / (1 + exp(-gate)) * up"},
    "lstm_gates": {
        "c": "c / (1 + exp(-f)) + tanh(g) / (1 + exp(-i))",
        "y": "tanh(c) / (1 + exp(-o))",
    },
    "adam": {
        "m": "beta1 * m + one_minus_beta1 * grad",
        "v": "beta2 * v + one_minus_beta2 * grad * grad",
        "w": "w - learning_rate * m / (sqrt(v) + eps)",
    },
    "normalise_image": {"y": "(image - mean) / std"},
    "logistic_loss": {"loss": "where(z > 0, z, 0) - z * y + log1p(exp(-abs(z)))"},
    "haversine": {
        "y": "12742 * arcsin(sqrt(sin((lat2 - lat1) * half_radians)**2"
        " + cos(lat1 * radians) * cos(lat2 * radians) * sin((lon2 - lon1) * half_radians)**2))"
    },
    "bucket": {"y": format_clip("(t - 1000) // 60", 1439)},
}


def replace_numpy(function: Function, module: Any) -> Function:
    """Return a copy of `function` in which the global `np` is bound to `module`."""
    namespace = function.__globals__ | {"np": module}
    return FunctionType(function.__code__, namespace, closure=function.__closure__)


def prepare_numexpr(function: Function, arrays: Sequence[Array]) -> Call:
    numexpr, expressions = import_optional("numexpr"), NUMEXPR_EXPRESSIONS[function.__name__]
    numexpr.set_num_threads(cw.get_num_threads())
    variables = {
        name: np.array(value).astype(arrays[-1].dtype) for name, value in NUMEXPR_CONSTANTS.items()
    }
    variables.update(zip(inspect.signature(function).parameters, arrays, strict=True))

    def call() -> Any:
        values = variables.copy()
        for name, expression in expressions.items():
            values[name] = numexpr.evaluate(expression, values)
        return tuple(values[name] for name in expressions)

    return call


def prepare_numba(function: Function, arrays: Sequence[Array]) -> Call:
    loop = getattr(import_module("benchmarks.baselines.numba_chains"), function.__name__)
    return partial(loop, *arrays)


def create_numba_baseline(module_name: str) -> Baseline:
    """Return the baseline whose loops are in `benchmarks.baselines.<module_name>`."""

    def load_loop(function: Function) -> Any:
        return getattr(import_module(f"benchmarks.baselines.{module_name}"), function.__name__)

    return Baseline(load_loop, ("numba",), takes_outputs=True)


def import_jax() -> Any:
    """Return the `jax` module, configured for the CPU and for 64-bit dtypes."""
    jax = import_optional("jax")
    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_platforms", "cpu")
    return jax


def compile_jax(function: Function) -> Function:
    """Return `function` under `jax.jit`, with a tuple of NumPy arrays as its result."""
    jax = import_jax()
    compiled = jax.jit(replace_numpy(function, jax.numpy))
    return lambda *arrays: tuple(map(np.asarray, as_tuple(compiled(*arrays))))


def prepare_jax(function: Function, arrays: Sequence[Array]) -> Call:
    return partial(compile_jax(function), *arrays)


def prepare_torch(function: Function, arrays: Sequence[Array]) -> Call:
    torch = import_module("benchmarks.baselines.torch_ops").torch
    torch.compiler.reset()  # avoids the recompilation limit, after which it would run eagerly
    compiled = torch.compile(replace_numpy(function, torch), dynamic=False)
    return lambda: tuple(t.numpy() for t in as_tuple(compiled(*map(torch.from_numpy, arrays))))


COMPILERS = {
    "numexpr": prepare_numexpr,
    "numba": prepare_numba,
    "jax": prepare_jax,
    "torch": prepare_torch,
}
