"""Programs whose time on small arrays is dominated by the overhead of each op and each flush."""

import math
from typing import Any

import numpy as np

from benchmarks.workloads.chains import create_normal_arrays
from benchmarks.workloads.inputs import Array, get_random_array
from benchmarks.workloads.workload import Workload


def scale_and_add(a: Array, b: Array) -> Any:
    return a * 2.5 + b


def interpolate(a: Array, b: Array) -> Any:
    return a + 0.25 * (b - a)


def mix_products(a: Array, b: Array) -> Any:
    return (a * b + 1.5) * (a - b) + a * 0.5


def evaluate_gaussian(a: Array, b: Array) -> Any:
    return 0.4 * np.exp(-0.5 * (a - b) ** 2) + b


def evaluate_polynomial(a: Array, b: Array) -> Any:
    return (((((0.1 * a + 0.2) * a + 0.3) * a + 0.4) * a + 0.5) * a + 0.6) * a + b


def iterate_map(a: Array, b: Array) -> Any:
    for _ in range(8):
        a = (a - b) * 0.5 + 0.125
    return a


def sum_products(a: Array, b: Array) -> Any:
    return (a * b).sum()


def compute_rms_error(a: Array, b: Array) -> Any:
    return np.sqrt(np.mean((a - b) ** 2))


def find_max_difference(a: Array, b: Array) -> Any:
    return np.abs(a - b).max()


# The number of array ops in each function of two arrays.
ARITHMETIC_CHAINS = {
    scale_and_add: 2, interpolate: 3, mix_products: 6, evaluate_polynomial: 12, iterate_map: 24,
}  # fmt: skip
ELEMENTWISE_CHAINS = ARITHMETIC_CHAINS | {evaluate_gaussian: 6}
REDUCTION_CHAINS = {sum_products: 2, compute_rms_error: 3, find_max_difference: 3}


def solve_triangular(lower: Array, b: Array) -> Any:
    x = np.zeros_like(b)
    for i in range(len(b)):
        x[i] = (b[i] - (lower[i, :i] * x[:i]).sum()) / lower[i, i]
    return x


def solve_triangular_by_columns(lower: Array, b: Array) -> Any:
    x = b.copy()
    for j in range(len(b)):
        x[j] /= lower[j, j]
        x[j + 1 :] -= lower[j + 1 :, j] * x[j]
    return x


def factor_cholesky(matrix: Array) -> Any:
    lower = np.zeros_like(matrix)
    for i in range(len(matrix)):
        for j in range(i):
            lower[i, j] = (matrix[i, j] - np.dot(lower[i, :j], lower[j, :j])) / lower[j, j]
        lower[i, i] = np.sqrt(matrix[i, i] - np.sum(lower[i, :i] ** 2))
    return lower


def multiply_sparse_rows(row_starts: Array, columns: Array, values: Array, x: Array) -> Any:
    y = np.empty_like(x)
    for row in range(len(x)):
        start, stop = row_starts[row], row_starts[row + 1]
        y[row] = values[start:stop] @ x[columns[start:stop]]
    return y


def multiply_small_matrices(matrices: Array, x: Array) -> Any:
    for i in range(len(matrices)):
        x = 0.5 * (matrices[i] @ x) + 0.1
    return x


def create_positive_definite_matrix(dtype: str, order: int) -> Array:
    noise = get_random_array(dtype, order * order).reshape(order, order)
    return np.asarray((noise + noise.T) / order + 4 * np.eye(order), dtype)


def create_triangular_system(dtype: str, size: int) -> list[Array]:
    order = math.isqrt(size)
    return [np.tril(create_positive_definite_matrix(dtype, order)), get_random_array(dtype, order)]


def create_sparse_inputs(dtype: str, size: int) -> list[Array]:
    row_count = math.isqrt(size)
    columns = np.random.default_rng(0).integers(row_count, size=16 * row_count)
    values, x = get_random_array(dtype, len(columns)), get_random_array(dtype, row_count, 1)
    return [16 * np.arange(row_count + 1), columns, values, x]


def create_small_matrices(dtype: str, size: int) -> list[Array]:
    matrices, x = create_normal_arrays(dtype, 16 * math.isqrt(size), 2)
    return [matrices.reshape(-1, 4, 4) / 4, x[:16].reshape(4, 4)]


def create_cholesky_input(dtype: str, size: int) -> list[Array]:
    return [create_positive_definite_matrix(dtype, max(math.isqrt(size) // 4, 1))]


SLICE_LOOPS = [
    Workload(solve_triangular, create_triangular_system),
    Workload(solve_triangular_by_columns, create_triangular_system),
    Workload(factor_cholesky, create_cholesky_input),
    Workload(multiply_sparse_rows, create_sparse_inputs),
    Workload(multiply_small_matrices, create_small_matrices),
]
