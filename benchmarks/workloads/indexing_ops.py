"""The cases and operands of the indexing ops: gathers, scans, searches and scatters."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from benchmarks.workloads.inputs import Array, get_random_array

# The dtypes of each op, with the most common one first. An int64 `bincount` has no weights.
INDEXING_OP_DTYPES = {
    "take": ("float64", "float32"),
    "cumsum": ("float64", "float32", "int64"),
    "cumprod": ("float64", "float32"),
    "searchsorted": ("float64", "float32"),
    "digitize": ("float64", "float32"),
    "interp": ("float64",),
    "bincount": ("int64", "float64"),
}
SCAN_OPS = ("cumsum", "cumprod")
SEARCH_OPS = ("searchsorted", "digitize", "interp")
SCAN_LAYOUTS = ("1-D", "first axis", "last axis")
INDEX_ORDERS = ("random", "sorted")
# In 8-byte elements, these tables fit in vector registers, fit in L1, and take 64 MiB.
TABLE_LENGTHS = (16, 2**12, 2**23)


class IndexingCase(NamedTuple):
    op_name: str
    dtype: str
    size: int  # the number of indices, keys or scanned elements
    layout: str  # one of SCAN_LAYOUTS for a scan, and otherwise one of INDEX_ORDERS
    table_length: int = 0  # the number of table entries or bins; 0 for a scan


def list_cases(op_name: str, dtype: str, size: int) -> Iterator[IndexingCase]:
    if op_name in SCAN_OPS:
        return (IndexingCase(op_name, dtype, size, layout) for layout in SCAN_LAYOUTS)
    return (
        IndexingCase(op_name, dtype, size, order, table_length)
        for table_length in TABLE_LENGTHS
        for order in INDEX_ORDERS
    )


@lru_cache(len(INDEX_ORDERS))
def get_keys(size: int, order: str) -> Array:
    """Return uniformly distributed values in [0, 1), which are cached and shared between cases."""
    if order == "sorted":
        return np.sort(get_keys(size, "random"))
    return np.random.default_rng(0).random(size)


def create_scan_arguments(case: IndexingCase) -> tuple[Array, int]:
    x = get_random_array(case.dtype, case.size)
    if case.op_name == "cumprod":
        x = np.exp(x / 4096)  # keeps the product far from overflow and from subnormals
    if case.layout == "1-D":
        return x, 0
    row_length = 1 << (case.size.bit_length() - 1) // 2
    matrix = x[: case.size - case.size % row_length].reshape(-1, row_length)
    return matrix, 0 if case.layout == "first axis" else 1


def create_arguments(case: IndexingCase) -> tuple[Any, ...]:
    """Return the positional arguments of NumPy's function `case.op_name`."""
    if case.op_name in SCAN_OPS:
        return create_scan_arguments(case)
    keys, table_length = get_keys(case.size, case.layout), case.table_length
    if case.op_name not in SEARCH_OPS:
        indices = (keys * table_length).astype(np.intp)
        if case.op_name == "take":
            return get_random_array(case.dtype, table_length), indices
        weights = None if case.dtype == "int64" else get_random_array(case.dtype, case.size)
        return indices, weights, table_length
    # The spacing is irregular, so that no implementation can compute an index from the key.
    table = (1 + np.abs(get_random_array("float64", table_length))).cumsum()
    table, keys = (table / table[-1]).astype(case.dtype), keys.astype(case.dtype, copy=False)
    if case.op_name == "interp":
        return keys, table, table**2
    return (table, keys) if case.op_name == "searchsorted" else (keys, table)
