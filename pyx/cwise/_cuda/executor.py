"""Entry points of the CUDA back end: evaluate a graph of element-wise ops, or call a single op."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cwise._compiler.partition import partition_graph
from cwise._cuda.device_array import DeviceArray
from cwise._cuda.group_runner import GroupRunner, run_groups
from cwise._cuda.operands import Device
from cwise._ir.node import Node, create_leaf, create_op_node, create_store_node
from cwise._ir.operation import Operation
from cwise._ops.validation import convert_input, convert_mask

SCALAR_CLASSES = (bool, int, float, np.generic, type(None))


def create_mixed_operands_error(name: str, value: Any, role: str) -> TypeError:
    cls = type(value)
    return TypeError(
        f"{name}: cannot mix GPU arrays with {role} of type {cls.__module__}.{cls.__name__}; "
        "all arrays must belong to one library and be on one GPU"
    )


def create_input_leaf(name: str, device: Device, value: Any, role: str = "an input") -> Node:
    """Return the leaf node of a GPU array or host scalar. `role` names it in error messages."""
    if device_array := device.describe_array(value, role):
        return device_array.create_leaf()
    is_scalar = isinstance(value, SCALAR_CLASSES) or (type(value) is np.ndarray and not value.ndim)
    if is_scalar and role != "out":
        return create_leaf(convert_input(name, value))
    raise create_mixed_operands_error(name, value, role)


def create_mask_leaf(name: str, device: Device, where: Any) -> Node:
    node = create_input_leaf(name, device, where, "where")
    if not isinstance(node.value, DeviceArray):
        return create_leaf(convert_mask(name, where))
    convert_mask(name, np.empty(0, node.dtype))  # raises TypeError unless the dtype is bool
    return node


def evaluate(name: str, device: Device, roots: list[Node], log: Any = None) -> None:
    """Give each root its value, or execute it if it is a STORE."""
    fusion_groups = partition_graph(name, roots)
    for fusion_group in fusion_groups if log else ():
        log.add_fusion_group(fusion_group)
    runners = [GroupRunner(name, fusion_group, device) for fusion_group in fusion_groups]
    with device.activate():
        run_groups(runners)
    for runner in runners:
        for root, out, result in zip(
            runner.fusion_group.roots, runner.outs, runner.results, strict=True
        ):
            if out is None:
                root.set_materialized_value(result)


def call_op(
    device: Device, operation: Operation, inputs: Sequence[Any], out: Any, dtype: Any, where: Any
) -> Any:
    name = operation.name
    if dtype is not None and not dtype.isnative:
        raise TypeError(f"{name}: dtype must have native byte order on a GPU, got {dtype.str!r}")
    leaves = [create_input_leaf(name, device, value) for value in inputs]
    mask = None if where is True else create_mask_leaf(name, device, where)
    out_leaf = None if out is None else create_input_leaf(name, device, out, "out")
    root = create_op_node(operation, *leaves, dtype=dtype)
    evaluate(name, device, [create_store_node(root, out_leaf, mask) if out_leaf else root])
    return root.value.owner if out is None else out
