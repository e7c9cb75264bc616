"""Chains of ops on complex arrays. A workload's dtype is that of the real and imaginary parts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array, get_random_array
from benchmarks.workloads.programs.program import get_side_length
from benchmarks.workloads.workload import Workload, index_workloads

MANDELBROT_ITERATION_COUNT = 10


def complex_polynomial(z: Array, c: Array) -> Any:
    return ((z * z + c) * z - (0.5 + 2j)) * z + c


def power_spectrum(z: Array, t: Array, c: Array) -> Any:
    return abs(z * np.exp(-1j * t) + c) ** 2


def wiener_filter(spectrum: Array, response: Array) -> Any:
    return spectrum * np.conj(response) / (np.abs(response) ** 2 + 0.01)


def mobius_transform(z: Array) -> Any:
    return (z - (0.3 + 0.4j)) / (1 - (0.3 - 0.4j) * z)


def nonlinear_phase(field: Array) -> Any:
    """Apply the nonlinear half of a split-step solver for the Schrodinger equation."""
    return field * np.exp(0.1j * (field.real**2 + field.imag**2))


def coherence(a: Array, b: Array) -> Any:
    return (a * b.conj()).sum() / np.sqrt((np.abs(a) ** 2).sum() * (np.abs(b) ** 2).sum())


def masked_mandelbrot(c: Array) -> Any:
    z, counts = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for _ in range(MANDELBROT_ITERATION_COUNT):
        inside = np.abs(z) < 2
        z[inside] = z[inside] ** 2 + c[inside]
        counts += inside
    return counts


def create_complex_array(dtype: str, size: int, seed: int) -> Array:
    return get_random_array(dtype, size, 2 * seed) + 1j * get_random_array(
        dtype, size, 2 * seed + 1
    )


def create_complex_factory(count: int) -> Callable[[str, int], list[Array]]:
    return lambda dtype, size: [create_complex_array(dtype, size, seed) for seed in range(count)]


def create_spectrum_inputs(dtype: str, size: int) -> list[Array]:
    z, c = create_complex_factory(2)(dtype, size)
    return [z, get_random_array(dtype, size, 4), c]


def create_correlated_signals(dtype: str, size: int) -> list[Array]:
    signal, noise = create_complex_factory(2)(dtype, size)
    return [signal, 1j * signal + noise]


def create_complex_plane(dtype: str, size: int) -> list[Array]:
    axis = np.linspace(-1.25, 1.25, get_side_length(size), dtype=dtype)
    return [axis - 0.75 + 1j * axis[:, None]]


COMPLEX_WORKLOADS = index_workloads(
    Workload(complex_polynomial, create_complex_factory(2)),
    Workload(power_spectrum, create_spectrum_inputs),
    Workload(wiener_filter, create_complex_factory(2)),
    Workload(mobius_transform, create_complex_factory(1)),
    Workload(nonlinear_phase, create_complex_factory(1)),
    Workload(coherence, create_correlated_signals),
    # In float32, the rounding of `abs` could change an iteration count.
    Workload(masked_mandelbrot, create_complex_plane, ("float64",)),
)
