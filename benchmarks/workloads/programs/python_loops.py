"""Programs that loop in Python over numbers, elements, rows or slices."""

import math
from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_square_matrix,
    create_uniform,
    create_vectors,
)


def collatz_steps(limit: int) -> int:
    step_count = 0
    for start in range(1, limit):
        value = start
        while value != 1:
            value = 3 * value + 1 if value % 2 else value // 2
            step_count += 1
    return step_count


def pendulum(step_count: int) -> tuple[float, float]:
    angle, velocity, dt = 1.0, 0.0, 0.001
    for _ in range(step_count):
        velocity -= dt * (9.81 * math.sin(angle) + 0.1 * velocity)
        angle += dt * velocity
    return angle, velocity


def solve_tridiagonal(
    subdiagonal: Array, diagonal: Array, superdiagonal: Array, rhs: Array
) -> Array:
    """Solve a tridiagonal system with the Thomas algorithm."""
    n = len(rhs)
    pivots, x = diagonal.copy(), rhs.copy()
    for i in range(1, n):
        factor = subdiagonal[i] / pivots[i - 1]
        pivots[i] -= factor * superdiagonal[i - 1]
        x[i] -= factor * x[i - 1]
    x[-1] /= pivots[-1]
    for i in range(n - 2, -1, -1):
        x[i] = (x[i] - superdiagonal[i] * x[i + 1]) / pivots[i]
    return x


def warping_distance(a: Array, b: Array) -> Any:
    """Return the dynamic time warping distance between the series `a` and `b`."""
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            cost[i + 1, j + 1] = abs(a[i] - b[j]) + min(cost[i, j], cost[i + 1, j], cost[i, j + 1])
    return cost[-1, -1]


def smooth_rows(samples: Array, weight: float) -> Array:
    smoothed = np.empty_like(samples)
    smoothed[0] = samples[0]
    for row in range(1, samples.shape[0]):
        smoothed[row] = weight * samples[row] + (1 - weight) * smoothed[row - 1]
    return smoothed


def cholesky(matrix: Array) -> Array:
    lower = np.zeros_like(matrix)
    for j in range(len(matrix)):
        lower[j, j] = np.sqrt(matrix[j, j] - lower[j, :j] @ lower[j, :j])
        lower[j + 1 :, j] = (matrix[j + 1 :, j] - lower[j + 1 :, :j] @ lower[j, :j]) / lower[j, j]
    return lower


def lu(matrix: Array) -> Array:
    factors = matrix.copy()
    for k in range(len(factors) - 1):
        factors[k + 1 :, k] /= factors[k, k]
        factors[k + 1 :, k + 1 :] -= factors[k + 1 :, k, None] * factors[k, k + 1 :]
    return factors


def suppress_boxes(boxes: Array, scores: Array, max_iou: float) -> list[int]:
    """Return the indices of the boxes that survive non-maximum suppression."""
    left, top, right, bottom = boxes.T
    areas = (right - left) * (bottom - top)
    order, selected = np.argsort(-scores), []
    while order.size:
        best, remaining = order[0], order[1:]
        selected.append(int(best))
        width = np.minimum(right[best], right[remaining]) - np.maximum(left[best], left[remaining])
        height = np.minimum(bottom[best], bottom[remaining]) - np.maximum(top[best], top[remaining])
        intersection = np.maximum(width, 0) * np.maximum(height, 0)
        order = remaining[intersection / (areas[best] + areas[remaining] - intersection) <= max_iou]
    return selected


def oscillator_peaks(x: Array, v: Array, step_count: int) -> list[Any]:
    peaks = []
    for _ in range(step_count):
        x = x + 0.01 * v
        v = v - 0.01 * x
        peaks.append(x.max())
    return peaks


def create_positive_definite(size: int) -> tuple[Array]:
    factor = create_square_matrix(size)
    return (factor @ factor.T + len(factor) * np.eye(len(factor)),)


def create_detections(size: int) -> tuple[Array, Array, float]:
    count = max(size // 4, 2)
    corners, box_sizes = create_uniform(0, 500, count, 2), create_uniform(20, 120, count, 2, seed=1)
    return np.hstack([corners, corners + box_sizes]), create_uniform(0, 1, count, seed=2), 0.5


PROGRAMS = [
    Program(collatz_steps, lambda n: (n,), "scalars", 5000),
    Program(pendulum, lambda n: (n,), "scalars", 10**5),
    Program(
        solve_tridiagonal,
        lambda n: create_vectors(n, (0, 1), (3, 4), (0, 1), (0, 1)),
        "indexing",
        10**4,
    ),
    Program(
        warping_distance, lambda n: create_vectors(math.isqrt(n), (0, 1), (0, 1)), "indexing", 10**4
    ),
    Program(smooth_rows, lambda n: (create_square_matrix(n), 0.2), "indexing"),
    Program(cholesky, create_positive_definite, "indexing"),
    Program(lu, create_positive_definite, "indexing", 250_000),
    Program(suppress_boxes, create_detections, "indexing", 20_000),
    Program(oscillator_peaks, lambda n: (*create_vectors(n, (0, 1), (0, 1)), 20)),
]
