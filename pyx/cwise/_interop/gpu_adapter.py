"""The base class of the adapters for CuPy arrays and PyTorch CUDA tensors."""

from collections.abc import Sequence
from typing import Any

from cwise._interop.adapter import ArrayAdapter, CallForm, TracedOperand
from cwise._ir.node import Node


class GpuAdapter(ArrayAdapter):
    is_writable = True

    @classmethod
    def should_defer(cls, value: Any, call_form: CallForm, min_deferred_element_count: int) -> bool:
        return True

    def get_device(self, name: str) -> Any:
        """Return the `_cuda.operands.Device` of this adapter. `name` prefixes error messages."""
        raise NotImplementedError

    def record_op(
        self, call_form: CallForm, operands: Sequence[TracedOperand], dtype: Any
    ) -> TracedOperand | None:
        from cwise._cuda.codegen import has_cuda_implementation

        host_nodes = [node for node, adapter in operands if not (adapter and adapter.device)]
        if any(node.shape or node.operation for node in host_nodes):
            return None
        result = super().record_op(call_form, operands, dtype)
        return result if result and has_cuda_implementation(result.node) else None

    def wrap_array(self, array: Any) -> Any:
        return array.owner

    def evaluate(self, name: str, roots: list[Node], log: Any) -> None:
        from cwise._cuda import executor

        executor.evaluate(name, self.get_device(name), roots, log)
