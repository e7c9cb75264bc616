"""Implements the `out=` and `where=` arguments of a fused function.

Where possible, the ops that produce a result write directly to `out`, without a temporary array.
`name` is the function's name, for error messages.
"""

from collections.abc import Sequence
from copy import deepcopy
from itertools import combinations
from typing import Any

import numpy as np

from cwise._api.elementwise import OPS
from cwise._fuse.tracer.external_arrays import unwrap_array
from cwise._fuse.tracer.lazy_array import LazyArray, Store
from cwise._fuse.tracer.materialization import materialize_value
from cwise._fuse.tracer.store_execution import execute_store
from cwise._interop.array_kinds import is_external_array
from cwise._ir.node import Node, create_leaf, create_store_node
from cwise._ops.validation import convert_input, convert_mask, convert_output
from cwise._quantized.tensor import QTensor, build_dequantize_node, build_quantize_node


def is_unmaterialized(value: Any) -> bool:
    return type(value) is LazyArray and value.node is not None


def get_host_node(name: str, value: Any) -> Node | None:
    """Return the graph node of `value`, or None if `value` is not readable as a NumPy array."""
    if is_unmaterialized(value):
        return None if value.adapter and value.adapter.device else value.node
    if isinstance(value, QTensor):
        return build_dequantize_node(value)
    if is_external_array(value):
        return None
    return create_leaf(np.asarray(convert_input(name, value)))


def build_host_store(
    name: str, values: Sequence[Any], outs: Sequence[Any], where: Any
) -> Store | None:
    """Return the Store that writes `values` to NumPy arrays or QTensors; None for other types."""
    if any(is_external_array(x) and not isinstance(x, QTensor) for x in (*outs, where)):
        return None
    nodes = [node for value in values if (node := get_host_node(name, value))]
    if len(nodes) < len(values):
        return None
    destinations = [
        create_leaf(out.values if isinstance(out, QTensor) else convert_output(name, out))
        for out in outs
    ]
    mask = None if where is True else create_leaf(convert_mask(name, where))
    store = Store()
    store.name, store.nodes = name, []
    for node, out, destination in zip(nodes, outs, destinations, strict=True):
        value = build_quantize_node(node, out) if isinstance(out, QTensor) else node
        store.nodes.append(create_store_node(value, destination, mask))
    return store


def build_device_store(
    name: str, values: Sequence[Any], outs: Sequence[Any], where: Any
) -> Store | None:
    """Return the Store for tensors or CuPy arrays that are all on one device; otherwise None."""
    masks = [] if where is True else [where]
    operands = [unwrap_array(value) for value in (*values, *outs, *masks)]
    adapters: list[Any] = [operand and operand.adapter for operand in operands]
    if not all(x and x.is_writable and x.device == adapters[0].device for x in adapters):
        return None
    nodes = [operand.node for operand in operands if operand]
    mask = nodes.pop() if masks else None
    if mask:
        convert_mask(name, np.empty(0, mask.dtype))  # raises unless the dtype is bool
    store, count = Store(), len(values)
    store.name, store.adapter, store.result = name, adapters[0], tuple(outs)
    store.nodes = [create_store_node(nodes[i], nodes[count + i], mask) for i in range(count)]
    return store


def copy_to_outputs(name: str, values: list[Any], outs: Sequence[Any], where: Any) -> None:
    """Copy materialized `values` to `outs`, for any combination of array libraries.

    The copy is `clip` without bounds. An entry of `outs` that is None has no entry in `values`.
    """
    arrays = [(index, out) for index, out in enumerate(outs) if isinstance(out, np.ndarray)]
    for (first_index, first), (second_index, second) in combinations(arrays, 2):
        if np.shares_memory(first, second):
            raise ValueError(f"{name}: out[{first_index}] and out[{second_index}] share memory")
    outs = [out for out in outs if out is not None]
    if len(outs) > 1:
        values, where = [deepcopy(value) for value in values], deepcopy(where)
        # Validate every copy first, so that an error leaves all outputs unchanged.
        for value, out in zip(values, outs, strict=True):
            OPS["clip"](value, out=out, where=False)
            OPS["clip"](value, out=deepcopy(out), where=where)
    for value, out in zip(values, outs, strict=True):
        OPS["clip"](value, out=out, where=where)


def write_results_to_out(name: str, result_holder: list[Any], out: Any, where: Any) -> Any:
    """Write a function's result to `out`, and return it with its arrays replaced by those of `out`.

    `result_holder` is a list with the only reference to the result, which this function removes.
    """
    if out is None:
        raise TypeError(f"{name}: where requires out, because masked elements are not computed")
    result = result_holder.pop()
    result = result.items if type(result) is LazyArray and result.is_tuple else result
    result = result if is_unmaterialized(result) else materialize_value(result)
    result_type, is_sequence = type(result), isinstance(result, tuple | list)
    values = [
        x if is_unmaterialized(x) else materialize_value(x)
        for x in (result if is_sequence else (result,))
    ]
    outs = out if type(out) is tuple else (out,)
    if len(values) != len(outs):
        raise ValueError(
            f"{name}: out must have one entry for each of the {len(values)} results, "
            f"got {len(outs)}"
        )
    targets = [target for target in outs if target is not None]
    if where is not True and len(targets) < len(outs):
        index = next(index for index, target in enumerate(outs) if target is None)
        raise TypeError(f"{name}: where requires an array for every result, got out[{index}]=None")
    returned = [
        value if target is None else target for value, target in zip(values, outs, strict=True)
    ]
    values = [value for value, target in zip(values, outs, strict=True) if target is not None]
    if any(value is None for value in values):
        raise TypeError(f"{name}: out requires an array result, but the function returned None")
    store = build_host_store(name, values, targets, where)
    store = store or build_device_store(name, values, targets, where)
    if store:
        del result, values  # a lazy array that is still referenced would get its own buffer too
        execute_store(store)
    else:
        returned = list(map(materialize_value, returned))
        try:
            copy_to_outputs(name, list(map(materialize_value, values)), outs, where)
        except (TypeError, ValueError) as error:
            error.args = (str(error).replace("clip:", f"{name}:", 1),)
            raise
    returned = list(map(materialize_value, returned))
    return getattr(result_type, "_make", result_type)(returned) if is_sequence else returned[0]
