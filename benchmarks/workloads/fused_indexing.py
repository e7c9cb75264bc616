"""Functions that combine formulas with gathers, scans, searches and scatters."""

from typing import Any

import numpy as np

from benchmarks.workloads.inputs import Array
from benchmarks.workloads.programs.program import (
    create_indices,
    create_pixels,
    create_square_matrix,
    create_uniform,
    get_side_length,
)
from benchmarks.workloads.workload import Workload, index_workloads

EMBEDDING_WIDTH = 64
LEARNING_RATE = 0.01


def color_lookup(field: Array, palette: Array) -> Any:
    """Map the values of `field` in [0, 1] to the 256 RGB colors of `palette`."""
    return palette[(np.clip(field, 0, 1) * 255).astype(np.uint8)]


def bilinear_resize(image: Array, height: int, width: int) -> Any:
    y = np.linspace(0, image.shape[0] - 1, height)[:, None]
    x = np.linspace(0, image.shape[1] - 1, width)[None, :]
    y0, x0 = y.astype(np.intp), x.astype(np.intp)
    y1, x1 = np.minimum(y0 + 1, image.shape[0] - 1), np.minimum(x0 + 1, image.shape[1] - 1)
    wy, wx = (y - y0).astype(image.dtype)[..., None], (x - x0).astype(image.dtype)[..., None]
    top = image[y0, x0] * (1 - wx) + image[y0, x1] * wx
    bottom = image[y1, x0] * (1 - wx) + image[y1, x1] * wx
    return top * (1 - wy) + bottom * wy


def box_filter(image: Array, side: int) -> Any:
    """Return the mean of each `side` x `side` window that lies within `image`."""
    sums = np.cumsum(np.pad(image, ((1, 0), (0, 0))), axis=0)
    sums = np.cumsum(np.pad(sums[side:] - sums[:-side], ((0, 0), (1, 0))), axis=1)
    return (sums[:, side:] - sums[:, :-side]) / side**2


def binned_means(x: Array, values: Array, edges: Array) -> Any:
    bins = np.digitize(x, edges)
    counts = np.bincount(bins, minlength=len(edges) + 1)
    return np.bincount(bins, weights=values, minlength=len(edges) + 1) / np.maximum(counts, 1)


def embedding_update(table: Array, token_ids: Array, gradients: Array) -> Any:
    np.add.at(table, token_ids, -LEARNING_RATE * gradients)
    return table


def create_lookup_inputs(dtype: str, size: int) -> list[Array]:
    field = 1.2 * create_square_matrix(size).astype(dtype) - 0.1
    return [field, create_pixels(256 * 3, 3).reshape(256, 3)]


def create_resize_inputs(dtype: str, size: int) -> list[Any]:
    side = get_side_length(size // 3)
    return [create_uniform(0, 1, side * 2 // 3, side * 2 // 3, 3, dtype=dtype), side, side]


def create_binning_inputs(dtype: str, size: int) -> list[Array]:
    x, values = (create_uniform(0, 1, size, seed=seed, dtype=dtype) for seed in (0, 1))
    return [x, values, np.linspace(0, 1, 65, dtype=dtype)[1:-1] ** 2]


def create_embedding_inputs(dtype: str, size: int) -> list[Array]:
    token_count = max(size // EMBEDDING_WIDTH, 1)
    table, gradients = (
        create_uniform(-1, 1, token_count, EMBEDDING_WIDTH, seed=seed, dtype=dtype)
        for seed in (0, 1)
    )
    return [table, create_indices(token_count, token_count, seed=2), gradients]


FUSED_INDEXING_WORKLOADS = index_workloads(
    Workload(color_lookup, create_lookup_inputs, ("float32",)),
    Workload(bilinear_resize, create_resize_inputs, ("float32",)),
    Workload(box_filter, lambda _, size: [create_square_matrix(size), 7], ("float64",)),
    Workload(binned_means, create_binning_inputs, ("float64",)),
    Workload(embedding_update, create_embedding_inputs, ("float32",)),
)
