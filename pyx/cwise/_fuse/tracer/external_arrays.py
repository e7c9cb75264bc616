"""Records and evaluates ops on QTensors and on external arrays, those of other libraries."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from cwise._cpu.evaluate import evaluate
from cwise._fuse.tracer.complex_pairs import ComplexAdapter, allocate_complex_result
from cwise._fuse.tracer.lazy_array import LazyArray
from cwise._fuse.tracer.numpy_semantics import matches_numpy_result
from cwise._interop.adapter import ArrayAdapter, TracedOperand
from cwise._interop.array_kinds import ArrayKind, get_class_array_kind, import_interop_module
from cwise._ir.buffer_ownership import create_host_leaf
from cwise._ir.node import Node, create_leaf, create_op_node, create_store_node
from cwise._ir.operation import OPERATIONS
from cwise._ops.operand import get_dtype_name, get_type_code_name
from cwise._ops.promotion import BFLOAT16_DTYPES
from cwise._ops.validation import convert_dtype
from cwise._quantized.tensor import QTensor, build_dequantize_node, preserves_format

Materializer = Callable[[Any], Any]


class QuantizedAdapter(ArrayAdapter):
    """Only requests deferral: an op on a QTensor returns an ndarray, which needs no adapter."""

    @classmethod
    def should_defer(cls, value: Any, call_form: Any, min_deferred_element_count: int) -> bool:
        return True


class SelectionAdapter(ArrayAdapter):
    """The adapter of a lazy `array[mask]`, whose length is unknown until it is materialized."""

    device = "selection"
    follows_numpy = True

    def record_op(self, call_form: Any, operands: Sequence[TracedOperand], dtype: Any) -> None:
        """Return None: `recording.record_op` handles equal masks, and other ops run eagerly."""

    def evaluate(self, name: str, roots: list[Node], log: Any) -> None:
        evaluate(name, roots, log)


SELECTION_ADAPTER = SelectionAdapter()


@lru_cache(maxsize=256)
def get_adapter_class(cls: type) -> type[ArrayAdapter] | None:
    if cls is QTensor:
        return QuantizedAdapter
    kind = get_class_array_kind(cls)
    if kind in (ArrayKind.NDARRAY, ArrayKind.UFUNC_OVERRIDES):
        return None
    return getattr(import_interop_module(kind), "ADAPTER_CLASS", ArrayAdapter)


def is_lazy_array(value: Any) -> bool:
    return type(value) is LazyArray


def unwrap_array(value: Any) -> TracedOperand | None:
    """Return the node and the adapter of an operand, or None if it cannot be fused."""
    cls: type = type(value)
    if is_lazy_array(value):
        is_complex = type(value.adapter) is ComplexAdapter
        return None if is_complex else TracedOperand(value.node, value.adapter)
    if cls in (bool, int, float, type(None)):
        return TracedOperand(create_leaf(value), None)
    if cls is np.ndarray or cls.__module__ == "numpy":
        is_real = isinstance(value, np.ndarray | np.generic) and get_dtype_name(value.dtype)
        return TracedOperand(create_host_leaf(value), None) if is_real else None
    if cls is QTensor:
        return TracedOperand(build_dequantize_node(value), None)
    adapter = get_adapter_class(cls)
    return adapter.unwrap_array(value) if adapter else None


def record_in_fusible_subset(
    call_form: Any, values: Sequence[Any], dtype: Any, materialize: Materializer
) -> TracedOperand | None:
    """Return the lazy result of an op, or None unless it matches the result of the library."""
    operands = [unwrap_array(value) for value in values]
    unwrapped = [operand for operand in operands if operand]
    adapters = sorted(
        (x.adapter for x in unwrapped if x.adapter), key=lambda adapter: not adapter.device
    )
    if len(unwrapped) < len(values):
        return None
    if not adapters:  # an operand is a QTensor, whose operators and ufuncs are cwise ops
        is_op = call_form.operation.name in OPERATIONS and not call_form.is_method
        if (
            not is_op
            or preserves_format(call_form.operation.definition, values, None)
            or call_form.library
        ):
            return None
        node = create_op_node(call_form.operation, *(x.node for x in unwrapped), dtype=dtype)
        return (
            TracedOperand(node, None) if node.shape and call_form.function is not np.where else None
        )
    has_huge_int = any(type(x) is int and x.bit_length() > 63 for x in values)
    if (
        has_huge_int
        and not call_form.is_cwise_op
        and any(x.node.dtype == np.bool_ for x in unwrapped)
    ):
        return None  # NumPy converts the int to int64, which raises
    adapter = adapters[0]
    if any(not isinstance(adapter, type(other)) for other in adapters):
        return None
    if QTensor in map(type, values):
        return None
    if len({other.device for other in adapters} - {None}) > 1:
        return None
    if call_form.library and call_form.library not in adapter.device:
        return None
    if adapter.device and any(x.node.operation and not x.adapter for x in unwrapped):
        materialized = [
            materialize(v) if not x.adapter else v for v, x in zip(values, unwrapped, strict=True)
        ]
        return record_in_fusible_subset(call_form, materialized, dtype, materialize)
    result: TracedOperand | None = adapter.record_op(call_form, unwrapped, dtype)
    if result is None or call_form.is_cwise_op:
        return result
    type_codes = tuple(x.node.type_code for x in unwrapped)
    if (
        adapter.follows_numpy
        and not call_form.library
        and not set(map(get_type_code_name, type_codes)) & {*BFLOAT16_DTYPES}
    ):
        matches_numpy = matches_numpy_result(
            call_form, result.node.type_code, type_codes, dtype, None
        )
        return result if matches_numpy else None
    return result


def should_defer(value: Any, call_form: Any, min_deferred_element_count: int) -> bool:
    cls: type = type(value)
    adapter = get_adapter_class(cls)
    return adapter is not None and adapter.should_defer(
        value, call_form, min_deferred_element_count
    )


def record_op(
    call_form: Any,
    values: Sequence[Any],
    dtype: Any,
    min_deferred_element_count: int,
    materialize: Materializer,
) -> TracedOperand | None:
    """Return the lazy result of an op, or None if the op has to run eagerly.

    An op whose data needs a check runs eagerly, so that it raises or warns at its own call.
    """
    if not any(
        is_lazy_array(x) or should_defer(x, call_form, min_deferred_element_count) for x in values
    ):
        return None
    with suppress(TypeError, ValueError, OverflowError):  # the eager call raises the error
        dtype = None if dtype is None else convert_dtype(call_form.operation.name, dtype)
        result = record_in_fusible_subset(call_form, values, dtype, materialize)
        return None if result is None or result.node.is_checked else result
    return None


def can_replace(result: TracedOperand, old: Node, adapter: Any) -> bool:
    """Return whether `result` has the type, shape and device of the destination node `old`."""
    new, new_adapter = result
    return bool(
        new_adapter and adapter and new_adapter.is_writable
        and new_adapter.device == adapter.device
        and type(new_adapter) is type(adapter)
        and (new.type_code, new.shape) == (old.type_code, old.shape)
    )  # fmt: skip


def create_output_leaves(
    call_form: Any, result: TracedOperand, values: Sequence[Any], out: Any, where: Any
) -> tuple[Node, Node | None] | None:
    """Return the leaves of `out` and `where`, or None if `result` cannot be stored directly."""
    target = None if type(out) is QTensor else unwrap_array(out)
    mask = None if where is True else unwrap_array(where)
    adapter = result.adapter
    if not (target and target.adapter and can_replace(result, *target)):
        return None
    if not (target.adapter.is_writable and adapter.can_store(call_form, values, out)):
        return None
    if where is not True and not (mask and mask.node.dtype == np.bool_):
        return None
    if mask and mask.node.shape and (mask.adapter and mask.adapter.device) != adapter.device:
        return None
    return target.node, mask and mask.node


def evaluate_lazy_arrays(name: str, lazy_arrays: Sequence[Any], store: Any, log: Any) -> list[Any]:
    """Return the values of `lazy_arrays`, each computed on its device; then execute `store`."""
    values: dict[Any, Any] = {}
    groups: dict[object, list[Any]] = {}
    for lazy_array in lazy_arrays:
        groups.setdefault(lazy_array.adapter and lazy_array.adapter.device, []).append(lazy_array)
    store_device = store and store.adapter and store.adapter.device
    if store:
        groups[store_device] = groups.pop(store_device, [])
    for device, members in groups.items():
        has_store = store and device == store_device
        complex_results = {
            x: allocate_complex_result(name, x.node, log)
            for x in members
            if type(x.adapter) is ComplexAdapter
        }
        members = [x for x in members if x not in complex_results]
        allocations = {x: x.adapter.allocate_result(x.node) for x in members if x.adapter}
        roots = [
            create_store_node(x.node, allocations[x][1]) if allocations.get(x) else x.node
            for x in members
        ]
        roots += [node for _, stores in complex_results.values() for node in stores]
        evaluate_group = (
            (members[0].adapter if members else store.adapter).evaluate if device else evaluate
        )
        evaluate_group(name, roots + (store.nodes if has_store else []), log)
        for lazy_array, (array, _) in complex_results.items():
            values[lazy_array] = array if lazy_array.node.shape else array[0]
        for lazy_array in members:
            if allocations.get(lazy_array):
                values[lazy_array], out = allocations[lazy_array]
                lazy_array.node.set_materialized_value(out.value)
            else:
                value = lazy_array.node.value
                values[lazy_array] = (
                    lazy_array.adapter.wrap_array(value) if lazy_array.adapter else value
                )
    if store and store.adapter:
        for written in store.result if type(store.result) is tuple else [store.result]:
            store.adapter.mark_written(written)
    return [values[lazy_array] for lazy_array in lazy_arrays]
