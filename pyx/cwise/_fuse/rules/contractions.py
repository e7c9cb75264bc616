"""Decompositions of products that are a multiply and a sum: `dot`, `cross` and `einsum`.

Any other product stays with NumPy and BLAS. `decomposition_builder.pyx` defines decomposition.
"""

import math
import re
from collections import Counter
from functools import lru_cache, partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np

from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.rules.joins import convert_number_list, stack
from cwise._ir.reductions import apply_op, build_reduction

MIN_PRODUCT_SIZE = 1024  # whatever the fusion threshold; NumPy needs only one call
MAX_MATRIX_SIZE = 32  # the matrix of a `dot`, each of whose elements becomes one multiplication
MAX_SUMMED_LENGTH = 16  # for an `einsum` that uses each element of its operands several times
SUBSCRIPTS = re.compile(r"([a-zA-Z]+(?:,[a-zA-Z]+){0,2})->([a-zA-Z]*)")


def has_supported_dtypes(layouts: list[Any]) -> bool:
    """A 16-bit float accumulates in float32 in NumPy's products, and an integer wraps around."""
    if any(layout is None for layout in layouts):
        return False
    return np.result_type(*[layout.dtype for layout in layouts]) in (np.float32, np.float64)


def multiply_by_small_matrix(builder: DecompositionBuilder, a: Any, b: Any) -> Any:
    """Return `a @ b` as the sum of each column of `a` times the matching row of `b`."""
    terms = (  # a generator, so that a flush materializes at most one term
        builder.call(
            np.multiply,
            builder.apply_view(a, itemgetter((..., i) if b.ndim == 1 else (..., i, None))),
            b[i, ...],
        )
        for i in range(len(b))
    )
    # As in BLAS, the sum starts at +0, so it is never -0.
    return reduce(partial(builder.call, np.add), terms, 0)


def dot(builder: DecompositionBuilder, a: Any, b: Any, /) -> Any:
    b = convert_number_list(b)
    a_meta, b_layout = builder.get_meta_array(a), builder.get_layout(b)
    if not has_supported_dtypes([a_meta, b_layout]) or b_layout.ndim > 2:
        return NotImplemented
    if a_meta.shape[-1] != len(b_layout) or a_meta.size < MIN_PRODUCT_SIZE:
        return NotImplemented
    if b_layout.size <= MAX_MATRIX_SIZE and a_meta.ndim > 1:
        # BLAS is as fast on a contiguous matrix, unless its rows are very short.
        is_blas_call = a_meta.ndim == 2 and a_meta.flags.c_contiguous and not builder.is_lazy(a)
        if is_blas_call and a_meta.dtype == b_layout.dtype and max(b_layout.shape) > 4:
            return NotImplemented
        return multiply_by_small_matrix(builder, a, builder.materialize(b))
    if b_layout.ndim == 1 and (builder.is_lazy(a) or (a_meta.ndim == 1 and builder.is_lazy(b))):
        return builder.call(np.sum, builder.call(np.multiply, a, b), -1)
    return NotImplemented


def cross(builder: DecompositionBuilder, a: Any, b: Any) -> Any:
    """NumPy's source stores each component separately, which takes three passes."""
    layouts = [builder.get_layout(x) for x in (a, b)]
    if not has_supported_dtypes(layouts) or layouts[0].dtype != layouts[1].dtype:
        return NotImplemented
    if layouts[0].shape[-1] != 3 or layouts[1].shape not in (layouts[0].shape, (3,)):
        return NotImplemented
    if layouts[0].ndim < 2 or builder.get_meta_array(a) is None:
        return NotImplemented
    u, v = ([builder.apply_view(x, itemgetter((..., i))) for i in range(3)] for x in (a, b))
    components = [
        builder.call(
            np.subtract,
            builder.call(np.multiply, u[i], v[j]),
            builder.call(np.multiply, u[j], v[i]),
        )
        for i, j in ((1, 2), (2, 0), (0, 1))
    ]
    return stack(builder, components, -1)


@lru_cache(maxsize=256)
def has_c_order_result(subscripts: str, shapes: tuple[tuple[int, ...], ...]) -> bool:
    """Return whether `einsum` accepts C-order operands of `shapes`, and returns that order too."""
    try:
        return bool(np.einsum(subscripts, *map(np.zeros, shapes)).flags.c_contiguous)
    except ValueError:
        return False


def align_axes(labels: str, all_labels: str, array: Any) -> Any:
    """View `array`, whose axes have `labels`, with one axis for each of `all_labels`."""
    transposed = array.transpose([labels.index(x) for x in all_labels if x in labels])
    return transposed[tuple(slice(None) if x in labels else None for x in all_labels)]


def einsum(builder: DecompositionBuilder, subscripts: Any, /, *operands: Any) -> Any:
    match = SUBSCRIPTS.fullmatch(subscripts.replace(" ", "")) if type(subscripts) is str else None
    metas = list(map(builder.get_meta_array, operands))
    if not match or len(operands) < 2 or not has_supported_dtypes(metas):
        return NotImplemented
    inputs, output = match[1].split(","), match[2]
    if any(len(set(labels)) < len(labels) for labels in inputs):  # a diagonal
        return NotImplemented
    small_shapes = tuple(tuple(min(length, 2) for length in meta.shape) for meta in metas)
    if any(0 in meta.strides for meta in metas) or not has_c_order_result(match[0], small_shapes):
        return NotImplemented
    lengths = {
        pair
        for x, meta in zip(inputs, metas, strict=True)
        for pair in zip(x, meta.shape, strict=True)
    }
    if max(Counter(label for label, _ in lengths).values()) > 1:  # an axis is broadcast
        return NotImplemented
    size = math.prod(length for _, length in lengths)
    summed = {label: length for label, length in sorted(lengths) if label not in output}
    is_matrix_product = size > max(meta.size for meta in metas)
    if is_matrix_product and math.prod(summed.values()) > MAX_SUMMED_LENGTH:
        return NotImplemented
    if size < MIN_PRODUCT_SIZE or not builder.is_worth_moving(size, *operands) or len(lengths) > 8:
        return NotImplemented
    all_labels, dtype = output + "".join(summed), np.result_type(*[meta.dtype for meta in metas])
    views = [
        builder.apply_view(x, partial(align_axes, labels, all_labels))
        for x, labels in zip(operands, inputs, strict=True)
    ]
    # The product may be much larger than the result, so it has no lazy array for a flush to store.
    factors = [builder.get_node(builder.call(np.asarray, view, dtype)) for view in views]
    product = reduce(partial(apply_op, "multiply"), factors)
    axis_mask = (1 << len(all_labels)) - (1 << len(output))
    result = builder.create_array(
        build_reduction("sum", product, axis_mask, False) if summed else apply_op("add", product, 0)
    )
    return builder.call(np.ascontiguousarray, result) if len(output) > 1 else result


MOVED_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.dot: dot,
    np.matmul: dot,
    "dot": dot,
    np.cross: cross,
}
ARGUMENT_PRODUCT_DECOMPOSITIONS: dict[Any, Any] = {np.einsum: einsum}
