"""Calls of functions that NumPy implements in Python.

Each workload has the name and the leading positional parameters of the function that it calls.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads.complex_chains import create_complex_factory
from benchmarks.workloads.inputs import Array, get_random_array
from benchmarks.workloads.programs.program import create_square_matrix, get_side_length
from benchmarks.workloads.short_axes import create_3d_vectors
from benchmarks.workloads.workload import Workload, index_workloads

COEFFICIENT_COUNT = 8


def chebval(x: Array, c: Array) -> Any:
    return np.polynomial.chebyshev.chebval(x, c)


def sinc(x: Array) -> Any:
    return np.sinc(x)


def angle(z: Array) -> Any:
    return np.angle(z)


def hanning(length: int) -> Any:
    return np.hanning(length)


def diff(a: Array, order: int) -> Any:
    return np.diff(a, order)


def polyval(p: Array, x: Array) -> Any:
    return np.polyval(p, x)


def unwrap(p: Array) -> Any:
    return np.unwrap(p)


def average(a: Array, axis: None, weights: Array) -> Any:
    return np.average(a, axis, weights)


def outer(a: Array, b: Array) -> Any:
    return np.outer(a, b)


def triu(m: Array) -> Any:
    return np.triu(m)


def gradient(f: Array) -> Any:
    return np.gradient(f)


def trapezoid(y: Array, x: Array) -> Any:
    return np.trapezoid(y, x)


def cross(a: Array, b: Array) -> Any:
    return np.cross(a, b)


def isin(element: Array, test_elements: Array) -> Any:
    return np.isin(element, test_elements)


def create_workload(
    function: Callable[..., Any], create_inputs: Callable[[str, int], list[Any]]
) -> Workload:
    return Workload(function, create_inputs, ("float64",))


def create_polynomial_inputs(dtype: str, size: int) -> list[Array]:
    """Return the points and the coefficients."""
    x = get_random_array(dtype, size, domain="abs_below_one")
    return [x, get_random_array(dtype, COEFFICIENT_COUNT, 1)]


def create_weighted_values(dtype: str, size: int) -> list[Any]:
    values, weights = (get_random_array(dtype, size, seed, "positive") for seed in (0, 1))
    return [values, None, weights]


def create_outer_factors(dtype: str, size: int) -> list[Array]:
    return [get_random_array(dtype, get_side_length(size), seed) for seed in (0, 1)]


def create_curve(dtype: str, size: int) -> list[Array]:
    return [get_random_array(dtype, size, domain="positive"), np.linspace(0, 1, size, dtype=dtype)]


def create_labels(dtype: str, size: int) -> list[Array]:
    return [get_random_array(dtype, size) % 12, np.array([3, 8, 9, 10], dtype)]


NUMPY_FUNCTION_WORKLOADS = index_workloads(
    create_workload(chebval, create_polynomial_inputs),
    create_workload(sinc, lambda dtype, size: [get_random_array(dtype, size)]),
    create_workload(angle, create_complex_factory(1)),
    create_workload(hanning, lambda _, size: [size]),
    create_workload(diff, lambda dtype, size: [get_random_array(dtype, size), 2]),
    create_workload(polyval, lambda dtype, size: create_polynomial_inputs(dtype, size)[::-1]),
    create_workload(unwrap, lambda dtype, size: [get_random_array(dtype, size)]),
    create_workload(average, create_weighted_values),
    create_workload(outer, create_outer_factors),
    create_workload(triu, lambda _, size: [create_square_matrix(size)]),
    create_workload(gradient, lambda _, size: [create_square_matrix(size)]),
    create_workload(trapezoid, create_curve),
    create_workload(cross, lambda dtype, size: create_3d_vectors(dtype, size, 2)),
    Workload(isin, create_labels, ("int64",)),
)
