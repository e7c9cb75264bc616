"""Hypothesis strategies for shapes and memory layouts."""

import math
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st

# The long axes are near the runtime's block, row and tile lengths.
LARGE_SHAPES = [
    (4097,), (70_001,), (3, 512), (5, 577), (4, 2049), (2, 3, 4160), (3000, 3), (40, 70, 3),
    (2, 5, 24, 32), (700, 65), (130, 129), (9, 2048), (8191, 1, 2),
]  # fmt: skip
shapes = st.lists(st.integers(0, 9), max_size=4).map(tuple) | st.sampled_from(LARGE_SHAPES)
FILL_BYTE = 0x3C


class Layout(NamedTuple):
    order: list[int]  # the axes in memory order, outermost first
    steps: list[int]  # the slice step of each axis
    padding: int  # elements after each row
    offset: int  # bytes added to the start address
    swapped: bool  # whether the byte order is non-native

    def create_array(self, values):
        """Return a copy of `values` in this layout, and the padded byte buffer that holds it."""
        dtype = values.dtype.newbyteorder() if self.swapped else values.dtype
        spans = [n * abs(step) for n, step in zip(values.shape, self.steps, strict=True)]
        storage_shape = [
            spans[axis] + self.padding * (axis == self.order[-1]) for axis in self.order
        ]
        memory = np.full(
            math.prod(storage_shape) * dtype.itemsize + self.offset + 128, FILL_BYTE, np.uint8
        )
        storage = np.ndarray(storage_shape, dtype, memory, 64 + self.offset).transpose(
            np.argsort(self.order)
        )
        array = storage[*map(slice, spans), ...][*(slice(None, None, s) for s in self.steps), ...]
        array[...] = values
        return array, memory


def sample_mostly(default, *others):
    """Return a strategy that draws `default` two times in three, and otherwise one of `others`."""
    return st.sampled_from([default] * (2 * len(others)) + [*others])


def memory_layouts(ndim, dtype):
    return st.builds(
        Layout,
        order=st.just([*range(ndim)]) | st.permutations(range(ndim)),
        steps=st.just([1] * ndim)
        | st.lists(sample_mostly(1, -1, 2, -3), min_size=ndim, max_size=ndim),
        padding=sample_mostly(0, 1, 16),
        offset=sample_mostly(0, 1, 16, 3 * dtype.itemsize),
        swapped=sample_mostly(False, True) if dtype.kind in "iuf" else st.just(False),
    )


@st.composite
def broadcastable_shapes(draw, shape):
    """Draw a shape that broadcasts to `shape`."""
    if draw(st.booleans()):
        return shape
    return tuple(n if draw(st.booleans()) else 1 for n in shape[draw(st.integers(0, len(shape))) :])


random_generators = st.integers(0, 2**16).map(np.random.default_rng)
