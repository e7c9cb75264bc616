"""Particle, lattice and mesh simulations."""

from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_normal,
    create_uniform,
    get_side_length,
)

D2Q9_VELOCITIES = np.array(
    [[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, 1], [-1, -1], [1, -1]]
)
D2Q9_WEIGHTS = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)
D2Q9_OPPOSITES = [0, 3, 4, 1, 2, 7, 8, 5, 6]


def nbody_leapfrog(positions: Array, velocities: Array, masses: Array) -> tuple[Any, ...]:
    """Advance a gravitational system by two steps, and return its state and kinetic energy."""
    for _ in range(2):
        positions = positions + 0.005 * velocities
        offsets = positions[None, :, :] - positions[:, None, :]
        inverse_cubes = (np.sum(offsets**2, axis=-1) + 0.01) ** -1.5
        acceleration = np.sum(offsets * (masses * inverse_cubes)[:, :, None], axis=1)
        velocities = velocities + 0.01 * acceleration
        positions = positions + 0.005 * velocities
    return positions, velocities, 0.5 * np.sum(masses * np.sum(velocities**2, axis=1))


def create_star_cluster(size: int) -> tuple[Array, ...]:
    count = get_side_length(size // 3)
    masses = create_uniform(0.5, 2, count, seed=2) / count
    return create_normal(count, 3), create_normal(count, 3, seed=1), masses


def lattice_boltzmann(populations: Array, obstacle: Array, relaxation_time: float) -> Any:
    """Advance a D2Q9 flow around `obstacle`, and return its vorticity."""
    f = populations.copy()
    for _ in range(3):
        for index, (cx, cy) in enumerate(D2Q9_VELOCITIES):
            f[:, :, index] = np.roll(f[:, :, index], (cy, cx), axis=(0, 1))
        reflected = f[obstacle][:, D2Q9_OPPOSITES]
        density = f.sum(axis=2)
        ux = (f * D2Q9_VELOCITIES[:, 0]).sum(axis=2) / density
        uy = (f * D2Q9_VELOCITIES[:, 1]).sum(axis=2) / density
        cu = ux[..., None] * D2Q9_VELOCITIES[:, 0] + uy[..., None] * D2Q9_VELOCITIES[:, 1]
        speed_squared = (ux**2 + uy**2)[..., None]
        equilibrium = (
            density[..., None] * D2Q9_WEIGHTS * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * speed_squared)
        )
        f += (equilibrium - f) / relaxation_time
        f[obstacle] = reflected
    return np.gradient(uy, axis=1) - np.gradient(ux, axis=0)


def create_flow(size: int) -> tuple[Any, ...]:
    side = get_side_length(size // 9)
    populations = D2Q9_WEIGHTS * create_uniform(0.99, 1.01, side, side, 9)
    populations[:, :, 1] += 0.05
    y, x = np.ogrid[:side, :side]
    return populations, (x - side / 4) ** 2 + (y - side / 2) ** 2 < (side / 8) ** 2, 0.6


def particle_in_cell(x: Array, v: Array, cell_count: int, dt: float) -> tuple[Any, ...]:
    """Advance a periodic 1-D electrostatic plasma in the unit interval."""
    for _ in range(2):
        scaled = x * cell_count
        left = np.floor(scaled).astype(int)
        fraction = scaled - left
        right = (left + 1) % cell_count
        density = np.bincount(left, weights=1 - fraction, minlength=cell_count)
        density += np.bincount(right, weights=fraction, minlength=cell_count)
        field = np.cumsum(1 - density * cell_count / len(x)) / cell_count
        field -= field.mean()
        v = v - dt * (field[left] * (1 - fraction) + field[right] * fraction)
        x = np.mod(x + dt * v, 1)
    return x, v, 0.5 * np.mean(v**2) + 0.5 * np.mean(field**2)


def create_plasma(size: int) -> tuple[Any, ...]:
    count = max(size // 2, 8)
    return create_uniform(0, 1, count), create_normal(count, seed=1), 256, 0.01


def cloth_springs(positions: Array, edges: Array, faces: Array, rest_length: float) -> Any:
    """Advance a mass-spring mesh, and return its vertices and unit face normals."""
    velocities = np.zeros_like(positions)
    for _ in range(2):
        offsets = positions[edges[:, 1]] - positions[edges[:, 0]]
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        tension = 50 * (lengths - rest_length) * offsets / lengths
        forces = np.tile([0, 0, -9.81], (len(positions), 1))
        np.add.at(forces, edges[:, 0], tension)
        np.add.at(forces, edges[:, 1], -tension)
        velocities = 0.99 * velocities + 0.01 * forces
        positions = positions + 0.01 * velocities
    a, b, c = positions[faces[:, 0]], positions[faces[:, 1]], positions[faces[:, 2]]
    normals = np.cross(b - a, c - a)
    return positions, normals / np.linalg.norm(normals, axis=1)[:, None]


def create_cloth(size: int) -> tuple[Any, ...]:
    side = get_side_length(size // 16)
    positions = np.indices((side, side, 1)).reshape(3, -1).T + 0.1 * create_normal(side**2, 3)
    corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
    edges = (corners + np.array([0, 1, 0, side])).reshape(-1, 2)
    faces = (corners + np.array([0, 1, side, 1, side + 1, side])).reshape(-1, 3)
    return np.ascontiguousarray(positions), edges, faces, 1.0


PROGRAMS = [
    Program(nbody_leapfrog, create_star_cluster),
    Program(lattice_boltzmann, create_flow),
    Program(particle_in_cell, create_plasma),
    Program(cloth_springs, create_cloth),
]
