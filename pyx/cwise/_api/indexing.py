"""The public gathers, scans, searches and scatters.

Each op runs cwise's kernels on large ndarrays. NumPy's function runs every other call, which
includes those that raise, and dispatches on other libraries' arrays.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from cwise._cpu import scatters
from cwise._cpu.evaluate import evaluate
from cwise._cpu.indexing_support import is_index_array
from cwise._cpu.row_gather import take_rows
from cwise._cpu.scans import accumulate
from cwise._ir import table_lookups
from cwise._ir.node import Node, create_leaf, create_op_node, create_store_node
from cwise._ir.operation import OPERATIONS
from cwise._ops.indexing_table import INDEXING_DEFINITIONS
from cwise._ops.operand import get_dtype_name

# Below these sizes, NumPy is faster than building and evaluating a graph.
MIN_TAKE_BYTES = 1 << 16  # of the indices as int64, or of the result
MIN_BINCOUNT_SIZE = 1 << 13
MIN_SEARCH_KEY_COUNT = 1 << 11
# Checking the order of a much longer table costs more than the faster search saves.
MAX_TABLE_ENTRIES_PER_KEY = 8


def call_fallback(op: Callable[..., Any], *args: Any, out: Any = None) -> Any:
    """Run `op` on tensors, or else run NumPy's function. `args` has every parameter, `out` too."""
    if (tensor_class := getattr(sys.modules.get("torch"), "Tensor", None)) is not None:
        for value in args:
            if type(value) is not np.ndarray and isinstance(value, tensor_class):
                return import_module("cwise._interop.torch_indexing").call_on_tensors(op, args, out)
    return getattr(np, op.__name__)(*args)


def evaluate_in_c_order(name: str, node: Node, out: Any = None) -> Any:
    if out is None and len(node.shape) > 1 and node.axes != sorted(node.axes):
        out = np.empty(node.shape, node.dtype)
    if out is None:
        evaluate(name, [node])
        return node.value
    evaluate(name, [create_store_node(node, create_leaf(out), None)])
    return out


def take_elements(vector: Any, indices: Any, out: Any) -> Any:
    """Return `vector.take(indices, out=out)` for a contiguous `vector`, or None."""
    if out is not None and not (
        type(out) is np.ndarray
        and (out.shape, out.dtype) == (indices.shape, vector.dtype)
        and out.flags.writeable
        and not np.may_share_memory(out, vector)
    ):
        return None
    node = table_lookups.build_gather_node(vector, create_leaf(indices), checks_range=True)
    try:
        return None if node is None else evaluate_in_c_order("take", node, out)
    except IndexError:
        return None


def try_take(a: Any, indices: Any, axis: Any, out: Any, mode: Any) -> Any:
    if axis is None:
        length = a.size
    elif type(axis) is int and -a.ndim <= axis < a.ndim:
        length = a.shape[axis]
    else:
        return None
    if not length or indices.size * max(a.nbytes // length, 8) < MIN_TAKE_BYTES:
        return None
    if not (is_index_array(indices) and get_dtype_name(a.dtype)):
        return None
    if mode != "raise":
        if mode not in ("wrap", "clip"):
            return None
        bounds = [np.int64(length)] if mode == "wrap" else [0, np.int64(length - 1)]
        operation = OPERATIONS["remainder" if mode == "wrap" else "clip"]
        indices = evaluate_in_c_order("take", create_op_node(operation, indices, *bounds))
    if axis is None or a.ndim == 1:
        return take_elements(a.ravel(), indices, out)
    return take_rows(np.ascontiguousarray(a), indices, axis % a.ndim, out)


def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: Any = "raise") -> Any:
    if type(a) is type(indices) is np.ndarray:
        result = try_take(a, indices, axis, out, mode)
        return a.take(indices, axis, out, mode) if result is None else result
    return call_fallback(take, a, indices, axis, out, mode, out=out)


def run_scan(
    op: Callable[..., Any], ufunc: np.ufunc, a: Any, axis: Any, dtype: Any, out: Any
) -> Any:
    if type(a) is np.ndarray:
        source = a.ravel() if axis is None and a.ndim != 1 else a
        result = accumulate(ufunc, source, 0 if axis is None else axis, dtype, out)
        if result is not None:
            return result
    with np.errstate(all="ignore"):  # the kernels issue no floating-point warnings either
        return call_fallback(op, a, axis, dtype, out, out=out)


def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return run_scan(cumsum, np.add, a, axis, dtype, out)


def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return run_scan(cumprod, np.multiply, a, axis, dtype, out)


def convert_table(table: Any) -> Any:
    """Convert a flat list or tuple of numbers to an ndarray, and return any other value as is."""
    is_flat = type(table) in (list, tuple) and all(type(x) in (int, float) for x in table)
    return np.asarray(table) if is_flat else table


def should_search(keys: Any, table: Any) -> bool:
    """Return whether cwise's search is faster than NumPy's, and can read `keys`."""
    return (
        type(keys) is np.ndarray
        and keys.size >= MIN_SEARCH_KEY_COUNT
        and type(table) in (np.ndarray, list, tuple)
        and getattr(table, "size", 0) <= MAX_TABLE_ENTRIES_PER_KEY * keys.size
        and get_dtype_name(keys.dtype) is not None
    )


def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if should_search(v, a) and sorter is None:
        node = table_lookups.build_search_node(convert_table(a), create_leaf(v), side)
        if node is not None:
            return evaluate_in_c_order("searchsorted", node)
    return call_fallback(searchsorted, a, v, side, sorter)


def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    if should_search(x, bins):
        node = table_lookups.build_digitize_node(create_leaf(x), convert_table(bins), right)
        if node is not None:
            return evaluate_in_c_order("digitize", node)
    return call_fallback(digitize, x, bins, right)


def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    # The node copies `xp` and `fp`, which pays only if there are more keys than points.
    if should_search(x, xp) and period is None and np.size(xp) <= x.size:
        tables = convert_table(xp), convert_table(fp)
        node = table_lookups.build_interp_node(create_leaf(x), *tables, left, right)
        if node is not None:
            return evaluate_in_c_order("interp", node)
    return call_fallback(interp, x, xp, fp, left, right, period)


def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    if type(x) is np.ndarray and x.size >= MIN_BINCOUNT_SIZE:
        result = scatters.bincount(x, weights, minlength)
        if result is not None:
            return result
    return call_fallback(bincount, x, weights, minlength)


def publish_ops() -> dict[str, Callable[..., Any]]:
    """Give each op its public module and documentation, and return the ops by name."""
    for name, doc, result in INDEXING_DEFINITIONS:
        op = globals()[name]
        op.__module__ = "cwise"
        op.__doc__ = (
            f"{doc}\n\nThe parameters are those of `numpy.{name}`.\nResult dtype: {result}."
        )
    return {definition.name: globals()[definition.name] for definition in INDEXING_DEFINITIONS}


INDEXING_OPS = publish_ops()
