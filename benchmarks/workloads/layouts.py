"""Operands with broadcasts, strides, mixed dtypes, masks and in-place outputs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.workloads.inputs import Array, get_random_array


class Layout(NamedTuple):
    """The arguments of one case. An op with n operands takes the first n of `operands`."""

    operands: list[Array]
    applies_to_unary: bool = True  # false if the layout is a relation between operands
    keywords: dict[str, Array] = {}  # noqa: RUF012


def get_layout_factories(dtype: str, size: int) -> dict[str, Callable[[], Layout]]:
    """Return, by label, the factories of layouts whose results have about `size` elements."""
    row_count = max(size // 1024, 1)

    def create_arrays(*shapes: tuple[int, ...]) -> list[Array]:
        return [
            get_random_array(dtype, int(np.prod(shape)), seed).reshape(shape).copy()
            for seed, shape in enumerate(shapes)
        ]

    def create_broadcast(shape: tuple[int, ...], other_shape: tuple[int, ...]) -> Layout:
        return Layout(create_arrays(shape, other_shape, other_shape), applies_to_unary=False)

    def create_views(base_shape: tuple[int, ...], get_view: Callable[[Array], Array]) -> Layout:
        return Layout([get_view(x) for x in create_arrays(base_shape, base_shape, base_shape)])

    def create_mixed_dtypes(first_dtype: str) -> Layout:
        operands = [get_random_array(first_dtype, size), *create_arrays((size,), (size,))]
        return Layout(operands, applies_to_unary=False)

    def create_masked() -> Layout:
        *operands, out = create_arrays(*[(size,)] * 4)
        where = get_random_array(dtype, size, domain="condition")
        return Layout(operands, keywords={"out": out, "where": where})

    def create_in_place() -> Layout:
        operands = create_arrays(*[(size,)] * 3)
        return Layout(operands, keywords={"out": operands[0]})

    nchw_shape = (max(size // (64 * 56 * 56), 1), 64, 56, 56)
    hwc_shape = (max(size // (683 * 3), 1), 683, 3)
    return {
        "NCHW, per channel": lambda: create_broadcast(nchw_shape, (64, 1, 1)),
        "HWC, 3 channels": lambda: create_broadcast(hwc_shape, (3,)),
        "row broadcast": lambda: create_broadcast((row_count, 1024), (1024,)),
        "column broadcast": lambda: create_broadcast((row_count, 1024), (row_count, 1)),
        "Fortran order": lambda: create_views((row_count, 1024), lambda x: x.T),
        "column slice": lambda: create_views((row_count * 2, 1024), lambda x: x[:, 256:768]),
        "one column": lambda: create_views((size, 4), lambda x: x[:, 1]),
        "stride 2": lambda: create_views((2 * size,), lambda x: x[::2]),
        "reversed": lambda: create_views((size,), lambda x: x[::-1]),
        "mixed with uint8": lambda: create_mixed_dtypes("uint8"),
        "mixed with float16": lambda: create_mixed_dtypes("float16"),
        "where=": create_masked,
        "odd length and offset": lambda: create_views((size + 14,), lambda x: x[1:]),
        "in place": create_in_place,
    }
