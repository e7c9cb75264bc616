"""Decompositions of `histogram` and `histogram2d` into searches and a `bincount`.

NumPy computes the edges, from the extrema of the samples. `decomposition_builder.pyx` defines
decomposition.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._ir.node import Node, create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ir.reductions import apply_op
from cwise._ir.table_lookups import build_gather_node, build_search_node

SAMPLE_TYPE_CHARS = "bhilBHIfd"
MAX_EDGE_COUNT = 1 << 15  # along one axis; a bin number fits uint16, and a pair of them int32
MAX_EDGE_DEVIATION = 0.25  # of evenly spaced edges, in bins
MIN_UNIFORM_RANGE = 1e-300  # keeps the bins per unit finite
MAX_EXACT_EDGE = 2**53  # an int64 sample compares with a smaller edge alike as a float64
CHUNK_SIZE = 1 << 22  # samples; bounds the memory of their bin numbers


def has_only_numbers(value: Any, depth: int = 2) -> bool:
    """Return whether `value` is None, or numbers in at most `depth` levels of lists and tuples."""
    if type(value) in (list, tuple):
        return depth > 0 and all(has_only_numbers(item, depth - 1) for item in value)
    if type(value) is np.ndarray:
        return value.dtype.char in SAMPLE_TYPE_CHARS
    return value is None or type(value) in (int, float) or isinstance(value, np.number)


def compute_extrema(builder: DecompositionBuilder, samples: Any) -> NDArray[Any]:
    extrema = builder.create_sequence([builder.call(x, samples) for x in (np.min, np.max)])
    return np.array(builder.materialize(extrema))


def build_uniform_search(samples: Node, edges: NDArray[Any]) -> Node | None:
    """Return `searchsorted(edges, samples, "right")`, or None unless `edges` are evenly spaced.

    The estimated bin is off by at most 1, so comparisons with its two edges give the exact result.
    For NaN, the result is 0.
    """
    bin_count, distances = len(edges) - 1, edges - np.float64(edges[0])
    if not distances[-1] > MIN_UNIFORM_RANGE:
        return None
    scale = bin_count / distances[-1]
    if np.abs(distances * scale - np.arange(len(edges))).max() > MAX_EDGE_DEVIATION:
        return None
    position = apply_op("multiply", apply_op("subtract", samples, np.float64(edges[0])), scale)
    position = apply_op("fmin", apply_op("fmax", position, 0), bin_count - 1)
    result = estimate = create_op_node(OPERATIONS["astype"], position, dtype=np.int32)
    for table in (edges[:-1], edges[1:]):
        edge = build_gather_node(table, estimate)
        result = apply_op("add", result, apply_op("greater_equal", samples, edge))
    return result


def build_bin_numbers(
    builder: DecompositionBuilder, samples: Any, edges: NDArray[Any], may_bisect: bool = True
) -> Node | None:
    """Return the bin of each sample, counted from 1. Outliers get 0 or `len(edges)`."""
    if not (1 < len(edges) <= MAX_EDGE_COUNT and edges.dtype.char in SAMPLE_TYPE_CHARS):
        return None
    if not (edges.dtype.isnative and np.abs(edges, dtype=float).max() < MAX_EXACT_EDGE):
        return None
    node = builder.get_operand_node(samples)
    numbers = build_uniform_search(node, edges)
    if numbers is None and may_bisect:
        numbers = build_search_node(edges, node, "right")
    # The last bin includes its right edge.
    return numbers and apply_op("subtract", numbers, apply_op("equal", node, edges[-1]))


def split_samples(builder: DecompositionBuilder, samples: Any) -> list[Any]:
    """Split an ndarray into chunks. A lazy array stays whole, because eager code stores it."""
    if builder.is_lazy(samples) or builder.get_layout(samples).size <= CHUNK_SIZE:
        return [samples]
    vector = builder.materialize(samples).ravel("K")
    return [vector[i : i + CHUNK_SIZE] for i in range(0, len(vector), CHUNK_SIZE)]


def histogram(builder: DecompositionBuilder, a: Any, bins: Any = 10, range: Any = None) -> Any:
    bins, range = map(builder.materialize, (bins, range))
    layout = builder.get_layout(a)
    if layout is None or layout.dtype.char not in SAMPLE_TYPE_CHARS:
        return NotImplemented
    if not (has_only_numbers(bins) and has_only_numbers(range)):
        return NotImplemented
    has_edges = np.ndim(bins) > 0
    needs_extrema = range is None and not has_edges
    probe = compute_extrema(builder, a) if needs_extrema else np.empty(0, layout.dtype)
    edges = np.histogram_bin_edges(probe, bins, range)
    counts = np.zeros(len(edges) + 1, np.intp)
    for samples in split_samples(builder, a):
        # NumPy bisects only explicit edges; its own estimate is inexact for unevenly rounded ones.
        node = build_bin_numbers(builder, samples, edges, may_bisect=has_edges)
        if node is None:
            return NotImplemented
        node = create_op_node(OPERATIONS["astype"], node, dtype=np.uint16)
        numbers = builder.compute_node(node, samples).ravel("K")
        counts += builder.call(np.bincount, numbers, None, len(counts))
    return counts[1:-1].copy(), edges


def histogram2d(
    builder: DecompositionBuilder,
    x: Any,
    y: Any,
    bins: Any = 10,
    range: Any = None,
    *,
    weights: Any = None,
) -> Any:
    layouts = [builder.get_layout(samples) for samples in (x, y)]
    bins, range = map(builder.materialize, (bins, range))
    if not all(a is not None and a.dtype.char in SAMPLE_TYPE_CHARS for a in layouts):
        return NotImplemented
    if not (layouts[0].shape == layouts[1].shape == (layouts[0].size,)):
        return NotImplemented
    if not (has_only_numbers(bins) and has_only_numbers(range)):
        return NotImplemented
    dtype = np.result_type(*[layout.dtype for layout in layouts])
    x, y = (builder.call(np.asarray, samples, dtype) for samples in (x, y))
    _, *edges = np.histogram2d(
        compute_extrema(builder, x), compute_extrema(builder, y), bins, range
    )
    rows, columns = (build_bin_numbers(builder, *pair) for pair in zip((x, y), edges, strict=True))
    if rows is None or columns is None:
        return NotImplemented
    shape = len(edges[0]) + 1, len(edges[1]) + 1
    numbers = builder.create_array(apply_op("add", apply_op("multiply", rows, shape[1]), columns))
    counts = builder.call(np.bincount, numbers, weights, minlength=shape[0] * shape[1])
    return counts.reshape(shape).astype(float)[1:-1, 1:-1], *edges


FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.histogram: histogram,
    np.histogram2d: histogram2d,
}
