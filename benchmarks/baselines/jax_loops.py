"""Functional versions, for `jax.jit`, of the `workloads.loops` that assign to a subscript."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads import loops


class MutableArray:
    """Translates a subscript assignment into a functional update of the JAX array `value`."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __setitem__(self, index: Any, update: Any) -> None:
        self.value = self.value.at[index].set(update)


def convert_stencil(stencil: Callable[..., Any]) -> Callable[..., Any]:
    return lambda u, out: stencil(u, MutableArray(out)).value


def masked_assign(a: Any, b: Any, y: Any) -> Any:
    return np.where(a > 0, a * b + 1, y)


def masked_fill(a: Any, y: Any) -> Any:
    return np.where(a < 0, 0, y)


JAX_FUNCTIONS: dict[Callable[..., Any], Callable[..., Any]] = {
    loops.stencil_1d: convert_stencil(loops.stencil_1d),
    loops.stencil_2d: convert_stencil(loops.stencil_2d),
    loops.stencil_3d: convert_stencil(loops.stencil_3d),
    loops.masked_assign: masked_assign,
    loops.masked_fill: masked_fill,
}
