"""Time-stepped stencils, masked updates and formulas on whole arrays."""

from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_rgb_image,
    create_square_matrix,
    create_uniform,
    create_vectors,
)

TIME_STEP_COUNT = 5


def heat(initial: Array) -> Array:
    """Integrate the 2-D heat equation with explicit finite differences."""
    u = initial.copy()
    for _ in range(TIME_STEP_COUNT):
        u[1:-1, 1:-1] += 0.2 * (
            u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        )
    return u


def burgers(initial: Array, viscosity: float, dt: float) -> Array:
    """Integrate the viscous Burgers equation with periodic boundaries."""
    u = initial.copy()
    for _ in range(TIME_STEP_COUNT):
        previous = u.copy()
        flux = 0.5 * previous**2
        diffusion = viscosity * (previous[2:] - 2 * previous[1:-1] + previous[:-2])
        u[1:-1] = previous[1:-1] + dt * (diffusion - (flux[1:-1] - flux[:-2]))
        u[0], u[-1] = u[-2], u[1]
    return u


def laplacian(field: Array) -> Any:
    vertical = np.roll(field, 1, axis=0) + np.roll(field, -1, axis=0)
    return vertical + np.roll(field, 1, axis=1) + np.roll(field, -1, axis=1) - 4 * field


def gray_scott(u: Array, v: Array, rates: dict[str, float]) -> tuple[Array, Array]:
    """Integrate the Gray-Scott reaction-diffusion model."""
    for _ in range(TIME_STEP_COUNT):
        reaction = u * v * v
        u = u + 0.16 * laplacian(u) - reaction + rates["feed"] * (1 - u)
        v = v + 0.08 * laplacian(v) + reaction - (rates["feed"] + rates["kill"]) * v
    return u, v


def life(board: Array) -> Array:
    """Advance Conway's Game of Life."""
    board = board.copy()
    for _ in range(TIME_STEP_COUNT):
        columns = board[:-2] + board[1:-1] + board[2:]
        alive = board[1:-1, 1:-1]
        neighbor_count = columns[:, :-2] + columns[:, 1:-1] + columns[:, 2:] - alive
        board[1:-1, 1:-1] = (neighbor_count == 3) | ((alive == 1) & (neighbor_count == 2))
    return board


def escape_times(real: Array, imaginary: Array) -> Array:
    """Count each point's Mandelbrot iterations before it diverges."""
    x, y, counts = np.zeros_like(real), np.zeros_like(real), np.zeros(real.shape, np.int32)
    for _ in range(TIME_STEP_COUNT):
        inside = x * x + y * y < 4
        next_x = x[inside] ** 2 - y[inside] ** 2 + real[inside]
        y[inside] = 2 * x[inside] * y[inside] + imaginary[inside]
        x[inside] = next_x
        counts[inside] += 1
    return counts


def spiking_neurons(current: Array) -> tuple[Array, Array]:
    voltage, spikes = np.full_like(current, -65), np.zeros(current.shape, np.int64)
    for _ in range(TIME_STEP_COUNT):
        voltage += 0.2 * (-65 - voltage + 10 * current)
        fired = voltage > -50
        voltage[fired] = -70
        spikes += fired
    return voltage, spikes


def vapour_pressure(kelvin: Array) -> Any:
    """Return the saturation vapor pressure over ice or water, by the Magnus formula."""
    celsius = np.asarray(kelvin) - 273.15
    pressure, frozen = np.empty_like(celsius), celsius < 0
    pressure[frozen] = 611.2 * np.exp(22.46 * celsius[frozen] / (272.62 + celsius[frozen]))
    pressure[~frozen] = 611.2 * np.exp(17.62 * celsius[~frozen] / (243.12 + celsius[~frozen]))
    return pressure


def accelerations(positions: Array, masses: Array) -> Array:
    """Return the gravitational accelerations of an N-body system."""
    dx, dy, dz = (positions[None, :, k] - positions[:, None, k] for k in range(3))
    weights = masses * (dx**2 + dy**2 + dz**2 + 0.01) ** -1.5
    return np.stack([(weights * offset).sum(axis=1) for offset in (dx, dy, dz)], axis=1)


def lorenz_derivative(x: Array, y: Array, z: Array) -> tuple[Any, Any, Any]:
    return 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z


def lorenz_ensemble(x: Array, y: Array, z: Array, dt: float) -> tuple[Array, Array, Array]:
    for _ in range(TIME_STEP_COUNT):
        dx, dy, dz = lorenz_derivative(x, y, z)
        dx, dy, dz = lorenz_derivative(x + dt / 2 * dx, y + dt / 2 * dy, z + dt / 2 * dz)
        x, y, z = x + dt * dx, y + dt * dy, z + dt * dz
    return x, y, z


def prepare_image(pixels: Array) -> Array:
    mean = np.array([0.485, 0.456, 0.406], np.float32)
    std = np.array([0.229, 0.224, 0.225], np.float32)
    scaled = (pixels.astype(np.float32) / 255 - mean) / std
    return np.ascontiguousarray(scaled.transpose(2, 0, 1))


def create_bodies(size: int) -> tuple[Array, Array]:
    count = len(create_square_matrix(size))
    return create_uniform(-1, 1, count, 3), create_uniform(0.5, 2, count, seed=1)


PROGRAMS = [
    Program(heat, lambda n: (create_square_matrix(n),)),
    Program(burgers, lambda n: (create_uniform(0, 1, max(n, 4)), 0.3, 0.1)),
    Program(
        gray_scott,
        lambda n: (
            create_square_matrix(n),
            create_square_matrix(n, 1) / 4,
            {"feed": 0.035, "kill": 0.06},
        ),
    ),
    Program(life, lambda n: ((create_square_matrix(n) > 0.6).astype(np.uint8),)),
    Program(
        escape_times,
        lambda n: (create_square_matrix(n) * 3 - 2, create_square_matrix(n, 1) * 2 - 1),
    ),
    Program(spiking_neurons, lambda n: create_vectors(n, (0, 4))),
    Program(vapour_pressure, lambda n: create_vectors(n, (240, 310))),
    Program(accelerations, create_bodies),
    Program(lorenz_ensemble, lambda n: (*create_vectors(n, (-9, 9), (-9, 9), (10, 30)), 0.01)),
    Program(prepare_image, lambda n: ((create_rgb_image(n) * 255).astype(np.uint8),)),
]
