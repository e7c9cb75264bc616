"""Work on arrays with an axis of 2 to 12 elements: channels, coordinates and lattice directions.

The functions are in the subset of NumPy that JAX also supports. `size` is the element count of the
largest array in the eager function, which can be a temporary.
"""

from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.applications.physics import D2Q9_VELOCITIES
from benchmarks.workloads.programs.program import create_pixels, create_uniform, get_side_length
from benchmarks.workloads.workload import Workload, index_workloads

CENTER_COUNT = 12
FEATURE_COUNT = 8


def blend_rgba(top: Array, bottom: Array) -> Any:
    """Composite two float RGBA images with the "over" operator."""
    bottom_weight = bottom[..., 3:] * (1 - top[..., 3:])
    alpha = top[..., 3:] + bottom_weight
    color = (top[..., :3] * top[..., 3:] + bottom[..., :3] * bottom_weight) / alpha
    return np.concatenate([color, alpha], axis=-1)


def blend_rgb(top: Array, bottom: Array, mask: Array) -> Any:
    return top * mask[..., None] + bottom * (1 - mask[..., None])


def overlay_rgba(top: Array, bottom: Array) -> Any:
    """Blend the uint8 RGBA image `top` onto the RGB channels of `bottom`, in fixed point."""
    alpha = top[..., 3:].astype(np.uint16)
    return ((top[..., :3] * alpha + bottom[..., :3] * (255 - alpha) + 127) // 255).astype(np.uint8)


def bgr_to_gray(image: Array, rgb_weights: Array) -> Any:
    return (image[..., ::-1] * rgb_weights).sum(axis=-1)


def rgb_to_ycbcr(image: Array) -> Any:
    red, green, blue = image[..., 0], image[..., 1], image[..., 2]
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return np.stack([luma, 0.5 + 0.564 * (blue - luma), 0.5 + 0.713 * (red - luma)], axis=-1)


def center_distances(points: Array, centers: Array) -> Any:
    return ((points[:, None, :] - centers[None, :, :]) ** 2).sum(axis=2)


def nbody_forces(positions: Array, masses: Array) -> Any:
    offsets = positions[None, :, :] - positions[:, None, :]
    squared = (offsets**2).sum(axis=2) + 0.01
    return (offsets * (masses / (squared * np.sqrt(squared)))[:, :, None]).sum(axis=1)


def unit_vectors(vectors: Array) -> Any:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def cross_products(a: Array, b: Array) -> Any:
    return np.cross(a, b)


def lattice_moments(populations: Array, cx: Array, cy: Array) -> Any:
    """Return the density and the two velocity components of a D2Q9 lattice."""
    density = populations.sum(axis=2)
    return density, (populations * cx).sum(axis=2) / density, (populations * cy).sum(2) / density


def max_pool(planes: Array) -> Any:
    """Pool 2x2 windows of a (channel, height, width) array."""
    channel_count, height, width = planes.shape
    return planes.reshape(channel_count, height // 2, 2, width // 2, 2).max(axis=(2, 4))


def mean_pool(image: Array) -> Any:
    """Pool 2x2 windows of a (height, width, 3) array."""
    height, width, _ = image.shape
    return image.reshape(height // 2, 2, width // 2, 2, 3).mean(axis=(1, 3))


def create_images(dtype: str, size: int, channel_count: int, count: int = 1) -> list[Array]:
    """Return `count` square images with an even side length and interleaved channels."""
    side = get_side_length(size // channel_count) // 2 * 2
    return [
        create_uniform(0.01, 1, side, side, channel_count, seed=seed, dtype=dtype)
        for seed in range(count)
    ]


def create_masked_images(dtype: str, size: int) -> list[Array]:
    top, bottom, mask = create_images(dtype, size, 3, 3)
    return [top, bottom, mask[..., 0].copy()]


def create_gray_inputs(dtype: str, size: int) -> list[Array]:
    return [create_pixels(size, 3), np.array([0.299, 0.587, 0.114], dtype)]


def create_points_and_centers(dtype: str, size: int) -> list[Array]:
    point_count = max(size // (CENTER_COUNT * FEATURE_COUNT), 1)
    return [
        create_uniform(-1, 1, count, FEATURE_COUNT, seed=seed, dtype=dtype)
        for seed, count in enumerate((point_count, CENTER_COUNT))
    ]


def create_point_masses(dtype: str, size: int) -> list[Array]:
    count = get_side_length(size // 3)
    masses = create_uniform(0.5, 2, count, seed=1, dtype=dtype)
    return [create_uniform(-1, 1, count, 3, dtype=dtype), masses]


def create_3d_vectors(dtype: str, size: int, count: int) -> list[Array]:
    return [image.reshape(-1, 3) for image in create_images(dtype, size, 3, count)]


def create_lattice(dtype: str, size: int) -> list[Array]:
    return [*create_images(dtype, size, 9), *D2Q9_VELOCITIES.T.astype(dtype, order="C")]


def create_planes(dtype: str, size: int) -> list[Array]:
    return [create_images(dtype, size, 16)[0].transpose(2, 0, 1).copy()]


SHORT_AXIS_WORKLOADS = index_workloads(
    Workload(blend_rgba, lambda dtype, size: create_images(dtype, size, 4, 2), ("float32",)),
    Workload(blend_rgb, create_masked_images, ("float32",)),
    Workload(overlay_rgba, lambda _, size: [create_pixels(size, 4, i) for i in (0, 1)], ("uint8",)),
    Workload(bgr_to_gray, create_gray_inputs, ("float32",)),
    Workload(rgb_to_ycbcr, lambda dtype, size: create_images(dtype, size, 3), ("float32",)),
    Workload(center_distances, create_points_and_centers, ("float64",)),
    Workload(nbody_forces, create_point_masses, ("float64",)),
    Workload(unit_vectors, lambda dtype, size: create_3d_vectors(dtype, size, 1), ("float64",)),
    Workload(cross_products, lambda dtype, size: create_3d_vectors(dtype, size, 2), ("float64",)),
    Workload(lattice_moments, create_lattice, ("float64",)),
    Workload(max_pool, create_planes, ("float32",)),
    Workload(mean_pool, lambda dtype, size: create_images(dtype, size, 3), ("float32",)),
)
