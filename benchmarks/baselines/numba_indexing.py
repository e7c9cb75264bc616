"""The functions of `workloads.fused_indexing` as parallel Numba loops."""

from typing import Any

import numpy as np

from benchmarks.baselines.numba_chains import numba, parallel_jit
from benchmarks.workloads.fused_indexing import LEARNING_RATE
from benchmarks.workloads.inputs import Array

THREAD_COUNT: int = numba.get_num_threads()


@parallel_jit
def color_lookup(field: Array, palette: Array, out: Array) -> Any:
    cast = field.dtype.type
    for i in numba.prange(field.shape[0]):
        for j in range(field.shape[1]):
            index = np.uint8(min(max(field[i, j], cast(0)), cast(1)) * cast(255))
            for k in range(3):
                out[i, j, k] = palette[index, k]
    return out


@parallel_jit
def bilinear_resize(image: Array, height: int, width: int, out: Array) -> Any:
    cast, last_row, last_column = image.dtype.type, image.shape[0] - 1, image.shape[1] - 1
    y_scale, x_scale = last_row / (height - 1), last_column / (width - 1)
    for i in numba.prange(height):
        y0 = int(i * y_scale)
        upper, lower, wy = image[y0], image[min(y0 + 1, last_row)], cast(i * y_scale - y0)
        for j in range(width):
            column = int(j * x_scale)
            x0, x1 = np.uint64(column), np.uint64(min(column + 1, last_column))
            wx = cast(j * x_scale - column)
            for k in range(3):
                top = upper[x0, k] * (cast(1) - wx) + upper[x1, k] * wx
                bottom = lower[x0, k] * (cast(1) - wx) + lower[x1, k] * wx
                out[i, j, k] = top * (cast(1) - wy) + bottom * wy
    return out


@parallel_jit
def box_filter(image: Array, side: int, out: Array) -> Any:
    """Each thread slides the window down its own rows, and keeps one row of column sums."""
    row_count, scale = out.shape[0], 1 / side**2
    for thread in numba.prange(THREAD_COUNT):
        start, stop = thread * row_count // THREAD_COUNT, (thread + 1) * row_count // THREAD_COUNT
        column_sums = np.zeros(image.shape[1])
        for i in range(start, start + side - 1):
            for j in range(image.shape[1]):
                column_sums[j] += image[i, j]
        for i in range(start, stop):
            first_row, last_row, out_row = image[i], image[i + side - 1], out[i]
            for j in range(image.shape[1]):
                column_sums[j] += last_row[j]
            total, entering = 0.0, column_sums[side:]
            for j in range(side):
                total += column_sums[j]
            out_row[0] = total * scale
            for j in range(len(entering)):
                total += entering[j] - column_sums[j]
                out_row[j + 1] = total * scale
            for j in range(image.shape[1]):
                column_sums[j] -= first_row[j]
    return out


@parallel_jit
def binned_means(x: Array, values: Array, edges: Array, out: Array) -> Any:
    """Each thread accumulates its own sums and counts."""
    sums, counts = np.zeros((THREAD_COUNT, len(out))), np.zeros((THREAD_COUNT, len(out)))
    for thread in numba.prange(THREAD_COUNT):
        for n in range(thread * len(x) // THREAD_COUNT, (thread + 1) * len(x) // THREAD_COUNT):
            index = np.searchsorted(edges, x[n], side="right")
            sums[thread, index] += values[n]
            counts[thread, index] += 1
    for index in range(len(out)):
        total = count = 0.0
        for thread in range(THREAD_COUNT):
            total += sums[thread, index]
            count += counts[thread, index]
        out[index] = total / max(count, 1)
    return out


@parallel_jit
def embedding_update(table: Array, token_ids: Array, gradients: Array) -> Any:
    """Each thread updates its own rows of `table`, so that repeated indices do not race."""
    scale = table.dtype.type(-LEARNING_RATE)
    for thread in numba.prange(THREAD_COUNT):
        for n in range(len(token_ids)):
            if token_ids[n] % THREAD_COUNT == thread:
                row, gradient = table[token_ids[n]], gradients[n]
                for k in range(len(row)):
                    row[k] += scale * gradient[k]
    return table
