"""Compositing, resampling, tone mapping, edge detection and rendering."""

from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    Program,
    create_pixels,
    create_square_matrix,
    create_uniform,
    get_side_length,
)


def composite_layers(layers: list[Array]) -> Any:
    """Flatten uint8 RGBA layers, from the bottom to the top, with the "over" operator."""
    result = layers[0].astype(np.float32) / 255
    for layer in layers[1:]:
        top = layer.astype(np.float32) / 255
        top_alpha, bottom_alpha = top[..., 3:], result[..., 3:]
        alpha = top_alpha + bottom_alpha * (1 - top_alpha)
        color = top[..., :3] * top_alpha + result[..., :3] * bottom_alpha * (1 - top_alpha)
        result = np.concatenate([color / np.maximum(alpha, 1e-6), alpha], axis=-1)
    return (result * 255 + 0.5).astype(np.uint8)


def undistort_lens(image: Array, k1: float, k2: float) -> Any:
    """Remove radial distortion and vignetting, with bilinear interpolation."""
    height, width = image.shape[:2]
    u, v = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    r2 = u**2 + v**2
    scale = 1 + k1 * r2 + k2 * r2**2
    x = np.clip((u * scale + 1) * (width - 1) / 2, 0, width - 1)
    y = np.clip((v * scale + 1) * (height - 1) / 2, 0, height - 1)
    x0, y0 = np.floor(x).astype(int), np.floor(y).astype(int)
    x1, y1 = np.minimum(x0 + 1, width - 1), np.minimum(y0 + 1, height - 1)
    wx, wy = (x - x0)[..., None], (y - y0)[..., None]
    top = image[y0, x0] * (1 - wx) + image[y0, x1] * wx
    bottom = image[y1, x0] * (1 - wx) + image[y1, x1] * wx
    return (top * (1 - wy) + bottom * wy) * (1 + 0.2 * r2)[..., None]


def false_color(image: Array, palette: Array) -> Any:
    """Equalize the histogram of the luma, apply `palette`, and blend the result with `image`."""
    luma = (0.299 * image[..., 0] + 0.587 * image[..., 1] + 0.114 * image[..., 2]).astype(np.uint8)
    cdf = np.bincount(luma.ravel(), minlength=256).cumsum()
    lookup_table = np.round(255 * (cdf - cdf.min()) / (cdf.max() - cdf.min())).astype(np.uint8)
    colored = palette[lookup_table[luma]]
    return (0.7 * colored + 0.3 * image).astype(np.uint8)


def detect_edges(image: Array, threshold: float) -> Any:
    """Return the Sobel gradient magnitude after smoothing and non-maximum suppression."""
    p = np.pad(image, 1, mode="reflect")
    rows = (p[:-2] + 2 * p[1:-1] + p[2:]) / 4
    p = np.pad((rows[:, :-2] + 2 * rows[:, 1:-1] + rows[:, 2:]) / 4, 1, mode="edge")
    gx = p[:-2, 2:] + 2 * p[1:-1, 2:] + p[2:, 2:] - p[:-2, :-2] - 2 * p[1:-1, :-2] - p[2:, :-2]
    gy = p[2:, :-2] + 2 * p[2:, 1:-1] + p[2:, 2:] - p[:-2, :-2] - 2 * p[:-2, 1:-1] - p[:-2, 2:]
    magnitude = np.hypot(gx, gy)
    sector = np.round(np.degrees(np.arctan2(gy, gx)) / 45).astype(int) % 4
    is_peak = np.zeros(image.shape, dtype=bool)
    for index, (dy, dx) in enumerate([(0, 1), (1, 1), (1, 0), (1, -1)]):
        before = np.roll(magnitude, (dy, dx), axis=(0, 1))
        after = np.roll(magnitude, (-dy, -dx), axis=(0, 1))
        is_peak |= (sector == index) & (magnitude >= before) & (magnitude >= after)
    return np.where(is_peak & (magnitude > threshold), magnitude, 0)


def compute_local_mean(image: Array, radius: int) -> Any:
    side = 2 * radius + 1
    padded = np.pad(image, (radius + 1, radius), mode="edge")
    table = padded.cumsum(axis=0).cumsum(axis=1)
    total = (
        table[side:, side:] - table[:-side, side:] - table[side:, :-side] + table[:-side, :-side]
    )
    return total / side**2


def sauvola_threshold(image: Array, radius: int) -> tuple[Any, Any]:
    """Binarize `image` by its local mean and deviation, which come from summed-area tables."""
    mean = compute_local_mean(image, radius)
    deviation = np.sqrt(np.maximum(compute_local_mean(image**2, radius) - mean**2, 0))
    threshold = mean * (1 + 0.2 * (deviation / 0.5 - 1))
    return np.where(image > threshold, 255, 0).astype(np.uint8), threshold


def mandelbrot(side: int, iteration_count: int) -> Any:
    """Return the smoothed escape time of each point of a grid."""
    c = np.linspace(-2, 0.6, side)[None, :] + 1j * np.linspace(-1.2, 1.2, side)[:, None]
    z = np.zeros_like(c)
    counts = np.zeros(c.shape)
    active = np.ones(c.shape, dtype=bool)
    for _ in range(iteration_count):
        z[active] = z[active] ** 2 + c[active]
        active &= np.abs(z) <= 2
        counts += active
    return np.where(active, 0, counts + 1 - np.log2(np.log(np.maximum(np.abs(z), 2))))


def normalize_vectors(vectors: Any) -> Any:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def trace_spheres(side: int, centers: Array, colors: Array, radius: float) -> Any:
    """Render spheres with one ray per pixel and Blinn-Phong shading."""
    x, y = np.meshgrid(np.linspace(-1, 1, side), np.linspace(-1, 1, side))
    rays = normalize_vectors(np.dstack([x, y, np.ones_like(x)]).reshape(-1, 3))
    depth, nearest = np.full(len(rays), 100.0), np.zeros(len(rays), dtype=int)
    for index, center in enumerate(centers):
        projection = rays @ center
        discriminant = projection**2 - center @ center + radius**2
        distance = projection - np.sqrt(np.maximum(discriminant, 0))
        is_hit = (discriminant > 0) & (distance < depth)
        depth[is_hit] = distance[is_hit]
        nearest[is_hit] = index
    points = rays * depth[:, None]
    normals = normalize_vectors(points - centers[nearest])
    to_light = normalize_vectors(np.array([5.0, 5.0, -3.0]) - points)
    diffuse = np.clip(np.einsum("ij,ij->i", normals, to_light), 0, 1)
    specular = np.clip(np.sum(normals * normalize_vectors(to_light - rays), axis=1), 0, 1) ** 32
    shaded = colors[nearest] * (0.1 + diffuse[:, None]) + specular[:, None]
    return np.where(depth[:, None] < 100, shaded, 0.05).reshape(side, side, 3)


def create_scene(size: int) -> tuple[Any, ...]:
    centers = create_uniform(-2, 2, 5, 3) + np.array([0, 0, 5])
    return get_side_length(size // 3), centers, create_uniform(0, 1, 5, 3, seed=1), 1.0


PROGRAMS = [
    Program(composite_layers, lambda n: ([create_pixels(n, 4, seed) for seed in range(4)],)),
    Program(undistort_lens, lambda n: (create_pixels(n, 3), -0.12, 0.02)),
    Program(false_color, lambda n: (create_pixels(3 * n, 3), create_pixels(768, 3).reshape(-1, 3))),
    Program(detect_edges, lambda n: (create_square_matrix(n // 2), 0.3)),
    Program(sauvola_threshold, lambda n: (create_square_matrix(n), 7)),
    Program(mandelbrot, lambda n: (get_side_length(n // 4), 20)),
    Program(trace_spheres, create_scene),
]
