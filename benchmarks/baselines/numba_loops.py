"""The functions of `workloads.loops` as parallel Numba loops.

Indices are provably non-negative, because Numba's wraparound check prevents vectorization. Where
the NumPy version allocates its results, these take preallocated outputs, which avoids page faults.
"""

from typing import Any

import numpy as np

from benchmarks.baselines.numba_chains import numba, parallel_jit
from benchmarks.workloads.inputs import Array


@parallel_jit
def axpby(x: Array, y: Array, out: Array) -> Any:
    cast = x.dtype.type
    for n in numba.prange(x.size):
        out[n] = cast(2.5) * x[n] + cast(0.5) * y[n]
    return out


@parallel_jit
def distance(x: Array, y: Array, z: Array, out: Array) -> Any:
    for n in numba.prange(x.size):
        out[n] = np.sqrt(x[n] * x[n] + y[n] * y[n] + z[n] * z[n])
    return out


@parallel_jit
def polynomial(x: Array, out: Array) -> Any:
    cast = x.dtype.type
    for n in numba.prange(x.size):
        t = x[n]
        high_terms = ((cast(0.1) * t + cast(0.2)) * t + cast(0.3)) * t + cast(0.4)
        out[n] = (((high_terms * t + cast(0.5)) * t + cast(0.6)) * t + cast(0.7)) * t + cast(0.8)
    return out


@parallel_jit
def lorenz(x: Array, y: Array, z: Array, new_x: Array, new_y: Array, new_z: Array) -> Any:
    cast = x.dtype.type
    for n in numba.prange(x.size):
        a, b, c = x[n], y[n], z[n]
        new_x[n] = a + cast(0.1) * (b - a)
        new_y[n] = b + cast(0.01) * (a * (cast(28) - c) - b)
        new_z[n] = c + cast(0.01) * (a * b - cast(2.5) * c)
    return new_x, new_y, new_z


@parallel_jit
def huber(x: Array, y: Array, out: Array) -> Any:
    half = x.dtype.type(0.5)
    for n in numba.prange(x.size):
        error = abs(x[n] - y[n])
        out[n] = half * error * error if error < 1 else error - half
    return out


@parallel_jit
def stencil_1d(u: Array, out: Array) -> Any:
    cast = u.dtype.type
    for n in numba.prange(u.size - 2):
        i = np.uint64(n)
        left, center, right = u[i], u[i + np.uint64(1)], u[i + np.uint64(2)]
        out[i + np.uint64(1)] = center + cast(0.25) * (right - cast(2) * center + left)
    return out


@parallel_jit
def stencil_2d(u: Array, out: Array) -> Any:
    weight = u.dtype.type(0.2)
    for i in numba.prange(u.shape[0] - 2):
        above, row, below, out_row = u[i], u[i + 1], u[i + 2], out[i + 1]
        for j in range(u.shape[1] - 2):
            out_row[j + 1] = weight * (
                row[j + 1] + below[j + 1] + above[j + 1] + row[j + 2] + row[j]
            )
    return out


@parallel_jit
def stencil_3d(u: Array, out: Array) -> Any:
    center_weight, neighbor_weight = u.dtype.type(0.4), u.dtype.type(0.1)
    for i in numba.prange(u.shape[0] - 2):
        for j in range(u.shape[1] - 2):
            row, out_row = u[i + 1, j + 1], out[i + 1, j + 1]
            front, back, above, below = u[i, j + 1], u[i + 2, j + 1], u[i + 1, j], u[i + 1, j + 2]
            for k in range(u.shape[2] - 2):
                neighbors = back[k + 1] + front[k + 1] + below[k + 1] + above[k + 1]
                out_row[k + 1] = center_weight * row[k + 1] + neighbor_weight * (
                    neighbors + row[k + 2] + row[k]
                )
    return out


@parallel_jit
def masked_assign(a: Array, b: Array, y: Array) -> Any:
    one = a.dtype.type(1)
    for n in numba.prange(a.size):
        if a[n] > 0:
            y[n] = a[n] * b[n] + one
    return y


@parallel_jit
def masked_fill(a: Array, y: Array) -> Any:
    for n in numba.prange(a.size):
        if a[n] < 0:
            y[n] = 0
    return y


@parallel_jit
def momentum(grad: Array, v: Array, w: Array) -> Any:
    cast = grad.dtype.type
    for n in numba.prange(grad.size):
        v[n] = v[n] * cast(0.9) + grad[n]
        w[n] -= cast(0.01) * v[n]
    return v, w
