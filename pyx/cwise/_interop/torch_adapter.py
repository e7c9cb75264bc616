"""Fusion rules for PyTorch tensors: an op is fused only if the result equals that of PyTorch."""

import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from cwise._interop import torch_memory as memory
from cwise._interop.adapter import (
    THRESHOLD_MULTIPLIER,
    VIEW_ATTRIBUTES,
    ArrayAdapter,
    CallForm,
    TracedOperand,
)
from cwise._interop.gpu_adapter import GpuAdapter
from cwise._ir.node import Node, create_leaf, create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ops.table import ZERO_DIVISOR_CHECK
from cwise._ops.validation import compute_dense_strides

ASTYPE, DIVIDE, MULTIPLY = (OPERATIONS[name] for name in ("astype", "divide", "multiply"))
# Under CUDA autocast, `**` and `number / x` give float32 for 16-bit floats.
AUTOCAST_OPS = (OPERATIONS["pow"], DIVIDE)
METADATA_ATTRIBUTES = frozenset(
    {"device", "dtype", "is_cpu", "is_cuda", "itemsize", "nbytes", "ndim", "requires_grad", "shape"}
)


@lru_cache(maxsize=1024)
def infer_torch_dtype(function: Callable[..., Any], default_dtype: Any, *operand_types: Any) -> Any:
    """Return the dtype of `function`'s result in PyTorch, or None if it returns no tensor.

    `operand_types` has a dtype for each tensor and a class for each scalar. `default_dtype` is
    PyTorch's current default, and serves only as part of the cache key.
    """
    dummy_operands = [
        x(1) if type(x) is type else torch.empty(0, dtype=x, device="cpu") for x in operand_types
    ]
    try:
        with warnings.catch_warnings(action="ignore"):
            result = function(*dummy_operands)
    except (RuntimeError, TypeError):
        return None
    return result.dtype if type(result) is torch.Tensor else None


def have_compatible_layouts(nodes: Sequence[Node]) -> bool:
    """Return whether PyTorch and NumPy choose the same result layout for operands `nodes`."""
    layouts = {(node.shape, tuple(node.axes)) for node in nodes if len(node.shape) > 1}
    return len(layouts) < 2 or all(list(axes) == sorted(axes) for _, axes in layouts)


def has_default_strides(operand: TracedOperand) -> bool:
    """Return whether `operand` has exactly the C-order strides, on axes of length 1 too."""
    node, adapter = operand
    if node.axes != sorted(node.axes) and 1 not in node.shape:
        return False
    if node.operation or not isinstance(adapter, TensorAdapter):
        return True
    return list(adapter.tensor.stride()) == list(
        compute_dense_strides(node.shape, range(len(node.shape)))
    )


def is_unrepresentable(number: Any, dtype: Any) -> bool:
    """Return whether `dtype`, an integer or 16-bit float type, cannot hold `number` exactly."""
    if dtype.kind in "biu":
        return dtype.kind != "b" and not np.iinfo(dtype).min <= number <= np.iinfo(dtype).max
    with np.errstate(all="ignore"):
        rounded: Any = np.float16(number) if dtype.kind == "f" else np.float32(number)
    return bool(
        float(rounded) != number or (dtype.kind == "V" and rounded.view(np.uint32) & 0xFFFF)
    )


def build_torch_op_node(call_form: CallForm, nodes: Sequence[Node]) -> Node | None:
    """Build a node with PyTorch's semantics for an operator or ufunc, or return None.

    `nodes` may be Python scalars, bool tensors, and tensors of one other dtype.
    """
    operation, tensors = call_form.operation, [node for node in nodes if node.dtype is not None]
    scalars = [node.value for node in nodes if node.dtype is None]
    dtypes = {node.dtype for node in tensors} - {np.dtype(bool)} or {np.dtype(bool)}
    dtype = dtypes.pop()
    is_float = dtype.kind in "fV"
    if (
        dtypes
        or not have_compatible_layouts(tensors)
        or (not is_float and float in map(type, scalars))
    ):
        return None
    node = create_op_node(operation, *nodes)
    if call_form.is_operator:
        # PyTorch wraps an out-of-range scalar.
        if not is_float and any(is_unrepresentable(scalar, dtype) for scalar in scalars):
            return None
        if is_float and ZERO_DIVISOR_CHECK in operation.definition.checks:  # signs of zero differ
            return None
        if operation is DIVIDE and nodes[0].dtype is None:
            return build_scalar_division_node(nodes, dtype) if is_float else None
        if (
            is_float
            and dtype.itemsize == 2
            and any(is_unrepresentable(scalar, dtype) for scalar in scalars)
        ):
            # PyTorch multiplies and divides by the scalar in float32. In other ops the scalar's
            # precision depends on the device.
            if operation not in (MULTIPLY, DIVIDE):
                return None
            node = create_op_node(
                ASTYPE, create_op_node(operation, *nodes, dtype=np.float32), dtype=dtype
            )
    operand_types: Any = [
        type(x.value) if x.dtype is None else memory.get_torch_dtype(x.dtype) for x in nodes
    ]
    expected_dtype = infer_torch_dtype(
        call_form.function, torch.get_default_dtype(), *operand_types
    )
    return node if expected_dtype == memory.get_torch_dtype(node.dtype) else None


def build_scalar_division_node(nodes: Sequence[Node], dtype: Any) -> Node:
    """Build `scalar / tensor` as PyTorch computes it: `(1 / tensor) * scalar`."""
    reciprocal = create_op_node(DIVIDE, 1, nodes[1])
    if nodes[0].value == 1:
        return reciprocal
    if dtype.itemsize > 2:
        return create_op_node(MULTIPLY, reciprocal, nodes[0])
    return create_op_node(
        ASTYPE, create_op_node(MULTIPLY, reciprocal, nodes[0], dtype=np.float32), dtype=dtype
    )


class TensorAdapter(ArrayAdapter):
    """Fusion rules for strided CPU tensors that autograd does not track.

    `tensor` supplies the device and class of new tensors.
    """

    is_writable = True
    metadata_attributes = METADATA_ATTRIBUTES

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor

    @classmethod
    def should_defer(cls, value: Any, call_form: CallForm, min_deferred_element_count: int) -> bool:
        return type(value) in memory.SUPPORTED_TENSOR_CLASSES and (
            value.numel() >= THRESHOLD_MULTIPLIER * (min_deferred_element_count - 1)
            or value.is_cuda
            or (not call_form.is_operator and value.dtype is torch.bfloat16)
        )

    @classmethod
    def unwrap_array(cls, value: Any) -> TracedOperand | None:
        if type(value) not in memory.SUPPORTED_TENSOR_CLASSES or not (
            value.is_cpu or value.is_cuda
        ):
            return None
        if memory.is_torch_tracing() or torch._C._len_torch_function_stack():
            return None
        if value.dtype not in memory.NUMPY_DTYPES or memory.needs_autograd(value):
            return None
        if not memory.has_strided_storage(value) or (0 in value.stride() and value.ndim > 1):
            return None
        adapter = CudaTensorAdapter(value) if value.is_cuda else TensorAdapter(value)
        adapter.is_writable = torch.is_inference_mode_enabled() or not value.is_inference()
        node = adapter.create_tensor_leaf(value)
        node.has_external_buffer = not value.untyped_storage().resizable()
        return TracedOperand(node, adapter)

    @classmethod
    def is_getattr_side_effect_free(cls, value: Any, name: str) -> bool:
        return type(value) in memory.SUPPORTED_TENSOR_CLASSES and name in (
            *METADATA_ATTRIBUTES,
            *VIEW_ATTRIBUTES,
        )

    @classmethod
    def is_getitem_side_effect_free(cls, value: Any, key: Any) -> bool:
        return type(value) in memory.SUPPORTED_TENSOR_CLASSES

    @classmethod
    def copy_array(cls, value: Any) -> Any:
        if not value.is_leaf or value.grad is None:
            return value.clone()
        copy = value.detach().clone().requires_grad_(value.requires_grad)
        copy.grad = value.grad.clone()
        return copy

    def create_tensor_leaf(self, tensor: Any) -> Node:
        return create_leaf(memory.view_as_ndarray(tensor))

    def record_op(
        self, call_form: CallForm, operands: Sequence[TracedOperand], dtype: Any
    ) -> TracedOperand | None:
        nodes = [node for node, _ in operands]
        is_unsupported_by_numpy = self.device or any(x.dtype and x.dtype.kind == "V" for x in nodes)
        if call_form.is_cwise_op or (
            is_unsupported_by_numpy and not (call_form.is_operator or call_form.is_method)
        ):
            result = super().record_op(call_form, operands, dtype)
            return result if result and result.node.dtype.char != "g" else None
        if not call_form.is_operator and call_form.function is np.where:  # returns an ndarray
            return TracedOperand(create_op_node(call_form.operation, *nodes), None)
        has_numpy_operand = any(adapter is None and x.dtype is not None for x, adapter in operands)
        if (
            has_numpy_operand
            or dtype is not None
            or not (call_form.is_operator or call_form.is_ufunc)
        ):
            return None
        if (
            self.device
            and torch.is_autocast_enabled("cuda")
            and call_form.operation in AUTOCAST_OPS
        ):
            return None
        node = build_torch_op_node(call_form, nodes)
        # PyTorch derives the stride of an axis of length 1 from the strides of the operands.
        if node and 1 in node.shape and not all(map(has_default_strides, operands)):
            return None
        return TracedOperand(node, self) if node else None

    def create_meta_array(self, node: Node) -> Any:
        return self.tensor.new_empty((), dtype=memory.get_torch_dtype(node.dtype)).expand(
            node.shape
        )

    def allocate_result(self, node: Node) -> tuple[Any, Node] | None:
        strides, dtype = (
            compute_dense_strides(node.shape, node.axes),
            memory.get_torch_dtype(node.dtype),
        )
        tensor = torch.empty_strided(node.shape, strides, dtype=dtype, device="cpu")
        return tensor, self.create_tensor_leaf(tensor)

    def can_store(self, call_form: CallForm, operands: Sequence[Any], out: Any) -> bool:
        other_tensors = [x for x in operands if isinstance(x, torch.Tensor) and x is not out]
        shares_storage = any(x.untyped_storage() is out.untyped_storage() for x in other_tensors)
        return call_form.is_cwise_op or (
            call_form.is_operator and not shares_storage and 0 not in out.stride()
        )

    def mark_written(self, value: Any) -> None:
        torch.autograd.graph.increment_version(value)


class CudaTensorAdapter(TensorAdapter, GpuAdapter):
    """The rules of `TensorAdapter`, with evaluation on the GPU that holds `tensor`."""

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.device = tensor, ("torch", tensor.get_device())

    def create_tensor_leaf(self, tensor: Any) -> Node:
        device = self.get_device("fuse")
        from cwise._cuda import executor

        return executor.create_input_leaf("fuse", device, tensor)

    def get_device(self, name: str) -> Any:
        return memory.get_cuda_device(name, self.tensor)

    def allocate_result(self, node: Node) -> None:
        return None
