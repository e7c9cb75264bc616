"""Decompositions of `cumsum`, `cumprod` and `ufunc.accumulate`, which run at once.

`decomposition_builder.pyx` defines decomposition.
"""

from functools import partial
from typing import Any

import numpy as np

from cwise._cpu import scans
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder
from cwise._fuse.rules.decompositions import is_valid_axis
from cwise._ir.node import create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ir.views import create_copy_node


def scan_lazy_array(
    ufunc: np.ufunc, builder: DecompositionBuilder, a: Any, axis: Any, dtype: np.dtype[Any]
) -> Any:
    """Compute `a` into the result array, and scan that in place."""
    size, node = builder.get_layout(a).size, builder.get_node(a)
    if axis is None and len(node.shape) > 1:
        node = create_copy_node(node, (size,))
    result = builder.compute_node(create_op_node(OPERATIONS["astype"], node, dtype=dtype), a)
    return scans.accumulate(ufunc, result, axis or 0, dtype, result)


def scan(
    ufunc: np.ufunc, builder: DecompositionBuilder, a: Any, /, axis: Any = None, dtype: Any = None
) -> Any:
    layout = builder.get_layout(a)
    if not is_valid_axis(0 if axis is None else axis, layout):
        return NotImplemented
    if dtype is not None and (dtype := builder.get_dtype(dtype)) is None:
        return NotImplemented
    result_dtype = ufunc.accumulate(np.empty(0, layout.dtype), dtype=dtype).dtype
    if result_dtype.char not in "bhilBHILfd" or not np.can_cast(layout.dtype, result_dtype):
        return NotImplemented
    if builder.is_lazy(a) and builder.get_meta_array(a) is not None:
        result = scan_lazy_array(ufunc, builder, a, axis, result_dtype)
    else:
        a = builder.materialize(a)
        result = scans.accumulate(ufunc, a.ravel() if axis is None else a, axis or 0, dtype)
    return NotImplemented if result is None else result


def accumulate(
    ufunc: np.ufunc, builder: DecompositionBuilder, a: Any, /, axis: Any = 0, dtype: Any = None
) -> Any:
    return NotImplemented if axis is None else scan(ufunc, builder, a, axis, dtype)


FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    **dict.fromkeys([np.cumsum, "cumsum"], partial(scan, np.add)),
    **dict.fromkeys([np.cumprod, "cumprod"], partial(scan, np.multiply)),
    **{
        ufunc.accumulate: partial(accumulate, ufunc)
        for ufunc in (np.add, np.multiply, np.maximum, np.minimum)
    },
}
