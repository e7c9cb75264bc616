"""Normalization ops (softmax, layer_norm and the like) on CuPy arrays.

This evaluates the same graph as the CPU back end, built by `_ir.normalizations`, so dtypes and
special values agree. CuPy computes the reduction nodes, and cwise's fused kernels all other nodes.
"""

from collections.abc import Callable, Sequence
from math import inf
from typing import Any

import cupy
import numpy as np

from cwise._cuda import executor
from cwise._cuda.device_array import DeviceArray
from cwise._cuda.group_runner import copy_device_array
from cwise._interop.cupy_arrays import CupyDevice, create_device_array
from cwise._ir.node import Node, create_op_node, create_store_node, sort_topologically
from cwise._ir.operation import OPERATIONS
from cwise._ir.reductions import REDUCTION_OPERATIONS, apply_op
from cwise._ops.validation import compute_dense_strides

ASTYPE = OPERATIONS["astype"]
SQUEEZE = REDUCTION_OPERATIONS["squeeze"]
# For each reduction node, the CuPy function and the element-wise op that precedes it.
CUPY_REDUCTIONS: dict[object, tuple[str, Callable[[Node], Node]]] = {
    REDUCTION_OPERATIONS["max"]: ("max", lambda x: x),
    REDUCTION_OPERATIONS["max_magnitude"]: ("max", lambda x: apply_op("abs", x)),
    REDUCTION_OPERATIONS["sum"]: ("sum", lambda x: x),
    REDUCTION_OPERATIONS["sum_squares"]: ("sum", lambda x: apply_op("square", x)),
    REDUCTION_OPERATIONS["sum_excluding_ones"]: (
        "sum",
        lambda x: apply_op("where", apply_op("equal", x, 1), 0, x),
    ),
}


def create_view(array: DeviceArray, shape: Sequence[int], strides: Sequence[int]) -> Any:
    """Return a `cupy.ndarray`, never a subclass, that starts at the address of `array`."""
    return cupy.ndarray(shape, array.dtype, array.owner.data, strides)


def materialize_node(device: CupyDevice, node: Node) -> DeviceArray:
    """Return the value of `node`, whose graph must contain only element-wise ops."""
    executor.evaluate(device.name, device, [node])
    array: DeviceArray = node.value
    return array


def compute_reduction(device: CupyDevice, node: Node) -> DeviceArray:
    """Return the value of the reduction `node`, in which each reduced axis has length 1."""
    function_name, transform = CUPY_REDUCTIONS[node.operation]
    array = materialize_node(device, transform(node.operands[0]))
    axes = tuple(axis for axis, length in enumerate(array.shape) if length != node.shape[axis])
    if not axes:
        return array
    if any(offset % array.dtype.itemsize for offset in (array.argument_word, *array.strides)):
        array = copy_device_array(device.name, device, array)  # CuPy requires aligned elements
    # Each CuPy thread adds its elements sequentially, so a float32 sum would lose accuracy in
    # proportion to the length of the axis.
    options = {"dtype": np.float64} if function_name == "sum" else {}
    result = getattr(cupy, function_name)(
        create_view(array, array.shape, array.strides), axis=axes, keepdims=True, **options
    )
    result_node = create_device_array(result).create_leaf()
    if result_node.dtype != node.dtype:
        result_node = create_op_node(ASTYPE, result_node, dtype=node.dtype)
    return materialize_node(device, result_node)


def compute_squeeze(device: CupyDevice, node: Node) -> DeviceArray:
    """Return the value of `node`: a view of its operand without some axes of length 1."""
    array = materialize_node(device, node.operands[0])
    pairs = zip(array.shape, array.strides, strict=True)
    remaining_strides = (stride for length, stride in pairs if length > 1)
    strides = [next(remaining_strides) if n > 1 else array.dtype.itemsize for n in node.shape]
    return create_device_array(create_view(array, node.shape, strides))


def materialize_reductions(device: CupyDevice, root: Node) -> None:
    """Replace each reduction and squeeze in the graph of `root` by its value."""
    # Popping drops the reference to each node, so a temporary array is freed after its last use.
    stack = sort_topologically([root])[::-1]
    while stack:
        node = stack.pop()
        if node.operation is SQUEEZE:
            node.set_materialized_value(compute_squeeze(device, node))
        elif node.operation in REDUCTION_OPERATIONS.values():
            node.set_materialized_value(compute_reduction(device, node))


def create_out_leaf(device: CupyDevice, out: Any, result_shape: tuple[int, ...]) -> Node:
    leaf = executor.create_input_leaf(device.name, device, out, "out")
    if leaf.shape != result_shape:  # an element-wise kernel would broadcast the result
        raise ValueError(
            f"{device.name}: out has shape {leaf.shape}, but the result has shape {result_shape}"
        )
    return leaf


def normalize_cupy_array(
    name: str, build_graph: Callable[[Node, dict[str, Any]], Node], x: Any, arguments: Any
) -> Any:
    """Apply the op `name` to `x` on its GPU. `build_graph` validates `arguments`."""
    device, arguments = CupyDevice(name, x.device.id), dict(arguments)
    out = arguments.pop("out", None)
    if type(out) is tuple and len(out) == 1:
        (out,) = out
    x_leaf = executor.create_input_leaf(name, device, x, "x")
    for parameter in ("weight", "bias"):
        if (value := arguments.get(parameter)) is not None:
            arguments[parameter] = executor.create_input_leaf(name, device, value, parameter)
    with device.activate():
        if name == "logsumexp" and not x.ndim and arguments.get("axis") is None:
            # A 0-d input is reduced as one element of a 1-D array.
            x_leaf = create_device_array(create_view(x_leaf.value, [1], [x.itemsize])).create_leaf()
            arguments["keepdims"] = False
        root = build_graph(x_leaf, arguments)
        out_leaf = None if out is None else create_out_leaf(device, out, root.shape)
        if not x.size:
            # `root` is a host array: empty, or filled with -inf, the logsumexp of no elements.
            strides = compute_dense_strides(root.shape, root.axes)
            out_leaf = out_leaf or device.allocate(root.shape, strides, root.dtype).create_leaf()
            root = create_op_node(ASTYPE, -inf, dtype=root.dtype)
        materialize_reductions(device, root)
        executor.evaluate(name, device, [create_store_node(root, out_leaf) if out_leaf else root])
    return (out_leaf or root).value.owner
