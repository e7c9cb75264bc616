"""The chains of `workloads.chains` as parallel Numba loops.

Constants are cast to the input's scalar type, because a Python float promotes float32 to float64.
"""

from collections.abc import Callable
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.harness.libraries import import_optional
from benchmarks.workloads.chains import RADIANS_PER_DEGREE
from benchmarks.workloads.inputs import Array

numba = import_optional("numba")
numba.set_num_threads(min(cw.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
parallel_jit: Callable[[Any], Callable[..., Any]] = numba.njit(parallel=True, error_model="numpy")


@parallel_jit
def bias_relu6(x: Array, scale: Array, bias: Array) -> Any:
    out, cast = np.empty_like(x), x.dtype.type
    for n in numba.prange(x.shape[0]):
        for k in range(x.shape[1]):
            out[n, k] = min(max(x[n, k] * scale[k] + bias[k], cast(0)), cast(6))
    return out


@parallel_jit
def swiglu(gate: Array, up: Array) -> Any:
    out, one = np.empty_like(gate), gate.dtype.type(1)
    for n in numba.prange(gate.size):
        out[n] = gate[n] / (one + np.exp(-gate[n])) * up[n]
    return out


@parallel_jit
def lstm_gates(i: Array, f: Array, g: Array, o: Array, c: Array) -> Any:
    new_c, out, one = np.empty_like(c), np.empty_like(c), c.dtype.type(1)
    for n in numba.prange(c.size):
        new_c[n] = c[n] / (one + np.exp(-f[n])) + np.tanh(g[n]) / (one + np.exp(-i[n]))
        out[n] = np.tanh(new_c[n]) / (one + np.exp(-o[n]))
    return new_c, out


@parallel_jit
def adam(w: Array, grad: Array, m: Array, v: Array) -> Any:
    new_m, new_v, new_w, cast = np.empty_like(w), np.empty_like(w), np.empty_like(w), w.dtype.type
    for n in numba.prange(w.size):
        new_m[n] = mean = cast(0.9) * m[n] + cast(0.1) * grad[n]
        new_v[n] = mean_square = cast(0.999) * v[n] + cast(0.001) * grad[n] * grad[n]
        new_w[n] = w[n] - cast(0.001) * mean / (np.sqrt(mean_square) + cast(1e-8))
    return new_m, new_v, new_w


@parallel_jit
def normalise_image(image: Array, mean: Array, std: Array) -> Any:
    out, cast = np.empty(image.shape, mean.dtype), mean.dtype.type
    for n in numba.prange(image.shape[0]):
        for k in range(3):
            out[n, k] = (cast(image[n, k]) - mean[k]) / std[k]
    return out


@parallel_jit
def logistic_loss(z: Array, y: Array) -> Any:
    out, zero = np.empty_like(z), z.dtype.type(0)
    for n in numba.prange(z.size):
        out[n] = max(z[n], zero) - z[n] * y[n] + np.log1p(np.exp(-abs(z[n])))
    return out


@parallel_jit
def haversine(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Any:
    out, cast = np.empty_like(lat1), lat1.dtype.type
    radians, half_radians = cast(RADIANS_PER_DEGREE), cast(RADIANS_PER_DEGREE / 2)
    for n in numba.prange(lat1.size):
        sin_lat = np.sin((lat2[n] - lat1[n]) * half_radians)
        sin_lon = np.sin((lon2[n] - lon1[n]) * half_radians)
        a = (
            sin_lat * sin_lat
            + np.cos(lat1[n] * radians) * np.cos(lat2[n] * radians) * sin_lon * sin_lon
        )
        out[n] = cast(12742) * np.arcsin(np.sqrt(a))
    return out


@parallel_jit
def bucket(t: Array) -> Any:
    out = np.empty_like(t)
    for n in numba.prange(t.size):
        out[n] = min(max((t[n] - 1000) // 60, 0), 1439)
    return out
