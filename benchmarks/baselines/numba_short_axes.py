"""The functions of `workloads.short_axes` as parallel Numba loops, with preallocated outputs.

The length of each short axis is a constant, and interleaved arrays are indexed as flat arrays, so
that LLVM can unroll the short axis and vectorize the long one.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.baselines.numba_chains import numba, parallel_jit
from benchmarks.workloads.inputs import Array
from benchmarks.workloads.short_axes import FEATURE_COUNT

# Reassociation lets LLVM vectorize a sum over a long axis.
reassociating_jit: Callable[[Any], Callable[..., Any]] = numba.njit(
    parallel=True, error_model="numpy", fastmath=True
)


@parallel_jit
def blend_rgba(top: Array, bottom: Array, out: Array) -> Any:
    one = top.dtype.type(1)
    for i in numba.prange(top.shape[0]):
        a, b, result = top[i].ravel(), bottom[i].ravel(), out[i].ravel()
        for j in range(top.shape[1]):
            top_weight = a[4 * j + 3]
            bottom_weight = b[4 * j + 3] * (one - top_weight)
            alpha = top_weight + bottom_weight
            for k in range(3):
                color = a[4 * j + k] * top_weight + b[4 * j + k] * bottom_weight
                result[4 * j + k] = color / alpha
            result[4 * j + 3] = alpha
    return out


@parallel_jit
def blend_rgb(top: Array, bottom: Array, mask: Array, out: Array) -> Any:
    one = top.dtype.type(1)
    for i in numba.prange(top.shape[0]):
        a, b, result = top[i].ravel(), bottom[i].ravel(), out[i].ravel()
        for j in range(top.shape[1]):
            weight = mask[i, j]
            for k in range(3):
                result[3 * j + k] = a[3 * j + k] * weight + b[3 * j + k] * (one - weight)
    return out


@parallel_jit
def overlay_rgba(top: Array, bottom: Array, out: Array) -> Any:
    for i in numba.prange(top.shape[0]):
        a, b, result = top[i].ravel(), bottom[i].ravel(), out[i].ravel()
        for j in range(top.shape[1]):
            alpha = np.int64(a[4 * j + 3])
            for k in range(3):
                total = np.uint16(a[4 * j + k] * alpha + b[4 * j + k] * (255 - alpha) + 127)
                result[3 * j + k] = total // np.uint16(255)
    return out


@parallel_jit
def bgr_to_gray(image: Array, rgb_weights: Array, out: Array) -> Any:
    cast, red, green, blue = out.dtype.type, rgb_weights[0], rgb_weights[1], rgb_weights[2]
    for i in numba.prange(image.shape[0]):
        row = image[i].ravel()
        for j in range(image.shape[1]):
            out[i, j] = (
                cast(row[3 * j + 2]) * red + cast(row[3 * j + 1]) * green + cast(row[3 * j]) * blue
            )
    return out


@parallel_jit
def rgb_to_ycbcr(image: Array, out: Array) -> Any:
    cast = image.dtype.type
    for i in numba.prange(image.shape[0]):
        row, result = image[i].ravel(), out[i].ravel()
        for j in range(image.shape[1]):
            red, green, blue = row[3 * j], row[3 * j + 1], row[3 * j + 2]
            luma = cast(0.299) * red + cast(0.587) * green + cast(0.114) * blue
            result[3 * j] = luma
            result[3 * j + 1] = cast(0.5) + cast(0.564) * (blue - luma)
            result[3 * j + 2] = cast(0.5) + cast(0.713) * (red - luma)
    return out


@reassociating_jit
def center_distances(points: Array, centers: Array, out: Array) -> Any:
    for i in numba.prange(len(points)):
        for j in range(len(centers)):
            total = 0.0
            for k in range(FEATURE_COUNT):
                total += (points[i, k] - centers[j, k]) ** 2
            out[i, j] = total
    return out


@reassociating_jit
def nbody_forces(positions: Array, masses: Array, out: Array) -> Any:
    flat = positions.ravel()
    for i in numba.prange(len(masses)):
        x, y, z = positions[i, 0], positions[i, 1], positions[i, 2]
        force_x = force_y = force_z = 0.0
        for j in range(len(masses)):
            dx, dy, dz = flat[3 * j] - x, flat[3 * j + 1] - y, flat[3 * j + 2] - z
            squared = dx * dx + dy * dy + dz * dz + 0.01
            weight = masses[j] / (squared * np.sqrt(squared))
            force_x += dx * weight
            force_y += dy * weight
            force_z += dz * weight
        out[i, 0], out[i, 1], out[i, 2] = force_x, force_y, force_z
    return out


@parallel_jit
def unit_vectors(vectors: Array, out: Array) -> Any:
    for i in numba.prange(len(vectors)):
        x, y, z = vectors[i, 0], vectors[i, 1], vectors[i, 2]
        scale = 1 / np.sqrt(x * x + y * y + z * z)
        out[i, 0], out[i, 1], out[i, 2] = x * scale, y * scale, z * scale
    return out


@parallel_jit
def cross_products(a: Array, b: Array, out: Array) -> Any:
    for i in numba.prange(len(a)):
        ax, ay, az, bx, by, bz = a[i, 0], a[i, 1], a[i, 2], b[i, 0], b[i, 1], b[i, 2]
        out[i, 0], out[i, 1], out[i, 2] = ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx
    return out


@reassociating_jit
def lattice_moments(
    populations: Array, cx: Array, cy: Array, density: Array, ux: Array, uy: Array
) -> Any:
    for i in numba.prange(populations.shape[0]):
        for j in range(populations.shape[1]):
            mass = momentum_x = momentum_y = 0.0
            for k in range(9):
                mass += populations[i, j, k]
                momentum_x += populations[i, j, k] * cx[k]
                momentum_y += populations[i, j, k] * cy[k]
            density[i, j], ux[i, j], uy[i, j] = mass, momentum_x / mass, momentum_y / mass
    return density, ux, uy


@reassociating_jit
def max_pool(planes: Array, out: Array) -> Any:
    for channel in numba.prange(out.shape[0]):
        for i in range(out.shape[1]):
            upper, lower = planes[channel, 2 * i], planes[channel, 2 * i + 1]
            for j in range(out.shape[2]):
                left, right = (
                    max(upper[2 * j], lower[2 * j]),
                    max(upper[2 * j + 1], lower[2 * j + 1]),
                )
                out[channel, i, j] = max(left, right)
    return out


@parallel_jit
def mean_pool(image: Array, out: Array) -> Any:
    quarter = image.dtype.type(0.25)
    for i in numba.prange(out.shape[0]):
        upper, lower, result = image[2 * i].ravel(), image[2 * i + 1].ravel(), out[i].ravel()
        for j in range(out.shape[1]):
            for k in range(3):
                n = 6 * j + k
                result[3 * j + k] = quarter * (upper[n] + upper[n + 3] + lower[n] + lower[n + 3])
    return out
