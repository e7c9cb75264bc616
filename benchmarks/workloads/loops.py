"""Arithmetic, stencils and masked updates in NumPy: typical uses of hand-written compiled loops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads.chains import create_normal_arrays
from benchmarks.workloads.inputs import Array, get_random_array
from benchmarks.workloads.workload import Workload, index_workloads


def axpby(x: Array, y: Array) -> Any:
    return 2.5 * x + 0.5 * y


def distance(x: Array, y: Array, z: Array) -> Any:
    return np.sqrt(x * x + y * y + z * z)


def polynomial(x: Array) -> Any:
    return ((((((0.1 * x + 0.2) * x + 0.3) * x + 0.4) * x + 0.5) * x + 0.6) * x + 0.7) * x + 0.8


def lorenz(x: Array, y: Array, z: Array) -> Any:
    return x + 0.1 * (y - x), y + 0.01 * (x * (28 - z) - y), z + 0.01 * (x * y - 2.5 * z)


def huber(x: Array, y: Array) -> Any:
    error = np.abs(x - y)
    return np.where(error < 1, 0.5 * error * error, error - 0.5)


def stencil_1d(u: Array, out: Array) -> Any:
    out[1:-1] = u[1:-1] + 0.25 * (u[2:] - 2 * u[1:-1] + u[:-2])
    return out


def stencil_2d(u: Array, out: Array) -> Any:
    out[1:-1, 1:-1] = 0.2 * (
        u[1:-1, 1:-1] + u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
    )
    return out


def stencil_3d(u: Array, out: Array) -> Any:
    out[1:-1, 1:-1, 1:-1] = 0.4 * u[1:-1, 1:-1, 1:-1] + 0.1 * (
        u[2:, 1:-1, 1:-1] + u[:-2, 1:-1, 1:-1] + u[1:-1, 2:, 1:-1] + u[1:-1, :-2, 1:-1]
        + u[1:-1, 1:-1, 2:] + u[1:-1, 1:-1, :-2]
    )  # fmt: skip
    return out


def masked_assign(a: Array, b: Array, y: Array) -> Any:
    mask = a > 0
    y[mask] = a[mask] * b[mask] + 1
    return y


def masked_fill(a: Array, y: Array) -> Any:
    y[a < 0] = 0
    return y


def momentum(grad: Array, v: Array, w: Array) -> Any:
    v *= 0.9
    v += grad
    w -= 0.01 * v
    return v, w


def create_vector_factory(count: int) -> Callable[[str, int], list[Array]]:
    """Return a factory of `count` 1-D arrays."""
    return lambda dtype, size: create_normal_arrays(dtype, size, count)


def create_grid_factory(ndim: int) -> Callable[[str, int], list[Array]]:
    """Return a factory of an input and an output grid, each a cube of about `size` elements."""

    def create_grids(dtype: str, size: int) -> list[Array]:
        side = max(round(size ** (1 / ndim)), 3)
        return [get_random_array(dtype, side**ndim, seed).reshape([side] * ndim) for seed in (0, 1)]

    return create_grids


LOOP_WORKLOADS = index_workloads(
    Workload(axpby, create_vector_factory(2)),
    Workload(distance, create_vector_factory(3)),
    Workload(polynomial, create_vector_factory(1)),
    Workload(lorenz, create_vector_factory(3)),
    Workload(huber, create_vector_factory(2)),
    Workload(momentum, create_vector_factory(3)),
    Workload(stencil_1d, create_grid_factory(1)),
    Workload(stencil_2d, create_grid_factory(2)),
    Workload(stencil_3d, create_grid_factory(3)),
    Workload(masked_assign, create_vector_factory(3)),
    Workload(masked_fill, create_vector_factory(2)),
)
