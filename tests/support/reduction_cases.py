"""Random inputs and arguments for the reductions."""

import math
import warnings

import numpy as np
from cwise._ops.reduction_table import NUMERIC_DTYPES, REDUCTIONS

REDUCTION_NAMES = [definition.name for definition in REDUCTIONS]
DTYPES = ["bool", "float16", *NUMERIC_DTYPES]
SHAPES = [
    (1,), (7,), (64,), (2049,), (70_001,), (1, 1), (300, 1), (1, 300), (700, 3), (3, 700),
    (9, 4100), (67, 130), (520, 127), (5, 6, 7), (2, 90, 33), (40, 3, 200), (3, 4, 5, 6),
    (30_000, 5), (140, 2100),
]  # fmt: skip


def randomize_layout(rng, x):
    """Return the values of `x` transposed in memory, strided, unaligned, byte-swapped or as is."""
    order = rng.permutation(x.ndim)
    layout_index = rng.integers(7)
    if layout_index == 0:
        return x.transpose(order).copy().transpose(np.argsort(order))
    if layout_index == 1:
        index = tuple(slice(None, None, rng.choice([1, 1, 2, -1])) for _ in x.shape)
        buffer = np.empty(
            [abs(s.step) * n + 1 for s, n in zip(index, x.shape, strict=True)], x.dtype
        )
        view = buffer[index][tuple(map(slice, x.shape))]
    elif layout_index == 2:
        view = np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    elif layout_index == 3:
        view = np.empty(x.shape, x.dtype.newbyteorder())
    else:
        return x
    view[...] = x
    return view


def sample_reduction_case(rng, name):
    """Return a random input array and keyword arguments for the reduction `name`."""
    shape, dtype = SHAPES[rng.integers(len(SHAPES))], np.dtype(rng.choice(DTYPES))
    if name == "prod":
        x = rng.choice(
            [1, -1, 2], shape, p=[0.5, 0.5 - 0.5 / math.prod(shape), 0.5 / math.prod(shape)]
        )
    else:
        x = rng.integers(-90, 90, shape) * (rng.random(shape) < rng.choice([0.01, 0.99]))
    is_moment = name.endswith(("var", "std"))  # negative values would wrap and be ill-conditioned
    x = (abs(x) if is_moment and dtype.kind == "u" else x).astype(dtype)
    if dtype.kind == "f" and rng.random() < 0.5:
        x[rng.random(shape) < rng.choice([0.001, 0.3])] = np.nan
    axes = tuple(int(i) for i in rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)])
    axis = [None, axes[0] - x.ndim, axes[0] if "arg" in name else axes][rng.integers(3)]
    return randomize_layout(rng, x), {"axis": axis, "keepdims": bool(rng.integers(2))}


def capture_outcome(function, *args, **keywords):
    """Return the call's result, or ValueError if it raises one, and whether it warned."""
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        try:
            return function(*args, **keywords), bool(caught)
        except ValueError:
            return ValueError, False
