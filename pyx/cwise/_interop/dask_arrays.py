"""Ops on Dask arrays. An op only extends the task graph, by one task for each result chunk."""

import math
from collections.abc import Callable, Sequence
from operator import getitem, pow
from typing import Any

import dask.array
import numpy as np
from dask.array.utils import meta_from_array

from cwise._compiler.partition import partition_graph
from cwise._cpu.evaluate import evaluate
from cwise._interop.adapter import ArrayAdapter, CallForm, TracedOperand
from cwise._interop.array_kinds import is_external_array
from cwise._interop.dispatch import call_on_external_arrays
from cwise._interop.request import OpRequest
from cwise._interop.ufunc_like import UfuncLike, get_array_inputs
from cwise._ir.node import Node, create_leaf, create_op_node, create_remote_leaf, sort_topologically
from cwise._ops.operand import get_dtype_name


def map_chunks(function: Callable[..., Any], arrays: Sequence[Any], meta: Any) -> Any:
    """Apply `function` to the corresponding chunks of `arrays`, with broadcasting."""
    axes = tuple(range(meta.ndim))
    operands = [
        argument for array in arrays for argument in (array, axes[meta.ndim - array.ndim :])
    ]
    return dask.array.blockwise(function, axes, *operands, meta=meta, token=function.__name__)


def run_op(request: OpRequest) -> Any:
    request.reject_out("Dask arrays are evaluated lazily; use dask.array.store")
    ufunc = UfuncLike(request)
    # Dask cannot hash the constant `masked`.
    inputs = [
        np.ma.MaskedArray(0.0, True) if x is np.ma.masked else x for x in get_array_inputs(request)
    ]
    arrays = [dask.array.asanyarray(value) for value in inputs]
    known_shapes = [tuple(1 if math.isnan(n) else n for n in array.shape) for array in arrays]
    ndim = len(request.broadcast_shapes(*known_shapes))
    # Infer the result dtype from empty arrays: Dask's inference uses dummy elements, on which an op
    # may raise. Scalars are passed unchanged, because a host array cannot be combined with
    # chunks on a GPU.
    meta_inputs = [
        value if type(value) is np.ndarray and not value.ndim else meta_from_array(array, ndim=1)
        for value, array in zip(inputs, arrays, strict=True)
    ]
    return map_chunks(ufunc, arrays, meta_from_array(ufunc(*meta_inputs), ndim=ndim))


def is_dask_leaf(node: Node) -> bool:
    return isinstance(node.value, dask.array.Array)


class ChunkTask:
    """A picklable form of the graph of `roots`, which Dask calls on each set of input chunks."""

    def __init__(self, name: str, roots: Sequence[Node]) -> None:
        self.__name__ = f"cwise_{name}"
        order = sort_topologically(roots)
        inputs = list(filter(is_dask_leaf, order))
        scalars = [node for node in order if not (node.operation or is_dask_leaf(node))]
        op_nodes = [node for node in order if node.operation]
        node_indices = {node: i for i, node in enumerate(inputs + scalars + op_nodes)}
        self.scalars = [node.value for node in scalars]
        self.instructions: list[Any] = [
            (
                node.operation,
                [node_indices[operand] for operand in node.operands],
                None if node.requested_type is None else node.dtype,
            )
            for node in op_nodes
        ]
        self.result_indices = [node_indices[root] for root in roots]

    def __call__(self, *chunks: Any) -> Any:
        # Chunks may be external arrays, such as masked arrays, even if `meta` is an ndarray.
        are_ndarrays = not any(map(is_external_array, chunks))
        values = [
            *(create_leaf(np.asarray(x)) if are_ndarrays else x for x in chunks),
            *self.scalars,
        ]
        for operation, operand_indices, dtype in self.instructions:
            inputs = [values[i] for i in operand_indices]
            if are_ndarrays:
                values.append(create_op_node(operation, *inputs, dtype=dtype))
            else:
                values.append(call_on_external_arrays(operation, inputs, dtype=dtype))
        results = [values[i] for i in self.result_indices]
        if are_ndarrays:
            evaluate(self.__name__.removeprefix("cwise_"), results)
            results = [node.value for node in results]
        return tuple(results) if len(results) > 1 else results[0]


class DaskAdapter(ArrayAdapter):
    """Fusion rules for Dask arrays that have a known shape and ndarray chunks."""

    device = "dask"
    follows_numpy = True
    metadata_attributes = frozenset({"dtype", "itemsize", "nbytes", "ndim", "shape", "size"})

    @classmethod
    def should_defer(cls, value: Any, call_form: CallForm, min_deferred_element_count: int) -> bool:
        return True

    @classmethod
    def unwrap_array(cls, value: Any) -> TracedOperand | None:
        if type(value) is not dask.array.Array or get_dtype_name(value.dtype) is None:
            return None
        if type(meta_from_array(value, ndim=1)) is not np.ndarray or math.isnan(value.size):
            return None
        return TracedOperand(create_remote_leaf(value, value.dtype, value.shape), cls())

    @classmethod
    def is_getattr_side_effect_free(cls, value: Any, name: str) -> bool:
        return type(value) is dask.array.Array and name in (*cls.metadata_attributes, "chunks", "T")

    def record_op(
        self, call_form: CallForm, operands: Sequence[TracedOperand], dtype: Any
    ) -> TracedOperand | None:
        nodes = [node for node, _ in operands]
        # Dask returns the same array for a cast to its own dtype, and int8 for `bool ** 2`.
        is_identity_cast = call_form.is_method and dtype is not None and dtype == nodes[0].dtype
        if is_identity_cast or (call_form.function is pow and nodes[0].dtype == np.bool_):
            return None
        for i, (node, adapter) in enumerate(operands):
            if node.shape and not adapter:
                nodes[i] = create_remote_leaf(
                    dask.array.asanyarray(node.value), node.dtype, node.shape
                )
        return TracedOperand(create_op_node(call_form.operation, *nodes, dtype=dtype), self)

    def create_meta_array(self, node: Node) -> Any:
        return np.broadcast_to(np.empty((), node.dtype), node.shape)

    def evaluate(self, name: str, roots: list[Node], log: Any) -> None:
        # Roots share a task only if their inputs have equal chunks, so that fusion does not change
        # the chunks of any result.
        groups: dict[object, list[Node]] = {}
        for root in roots:
            chunks = {
                node.value.chunks for node in sort_topologically([root]) if is_dask_leaf(node)
            }
            groups.setdefault(frozenset(chunks), []).append(root)
        for group in groups.values():
            for fusion_group in partition_graph(name, group) if log else ():
                log.add_fusion_group(fusion_group)
            arrays = [node.value for node in sort_topologically(group) if is_dask_leaf(node)]
            meta_arrays = [np.empty((0,) * len(root.shape), root.dtype) for root in group]
            results = [map_chunks(ChunkTask(name, group), arrays, meta_arrays[0])]
            if len(group) > 1:
                axes = tuple(range(meta_arrays[0].ndim))
                results = [
                    dask.array.blockwise(getitem, axes, results[0], axes, i, None, meta=meta)
                    for i, meta in enumerate(meta_arrays)
                ]
            for root, result in zip(group, results, strict=True):
                root.set_materialized_value(result)


ADAPTER_CLASS = DaskAdapter
