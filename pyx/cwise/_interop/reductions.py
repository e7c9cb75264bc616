"""Reductions and normalization ops (softmax, layer_norm and the like) on external arrays.

In every function, `run_on_host` is the op's implementation for ndarrays, and `arguments` maps the
names of the other parameters to the values that the caller passed.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cwise._interop.array_kinds import ArrayKind, get_array_kind
from cwise._ir.node import Node
from cwise._ops.reduction_table import NormalizationDefinition

HostFunction = Callable[..., Any]
GraphBuilder = Callable[[Node, dict[str, Any]], Node]


def reduce_external_array(
    name: str, run_on_host: HostFunction, a: Any, arguments: dict[str, Any]
) -> Any:
    """Delegate the reduction `name` to the library of `a`, through NumPy except for tensors."""
    if get_array_kind(a) is ArrayKind.TORCH_TENSORS:
        return import_module(f"{__package__}.torch_reductions").reduce_tensor(
            name, run_on_host, a, arguments
        )
    return getattr(np, name)(a, **arguments)


def normalize_external_array(
    definition: NormalizationDefinition,
    run_on_host: HostFunction,
    build_graph: GraphBuilder,
    x: Any,
    arguments: dict[str, Any],
) -> Any:
    """Apply a normalization op to `x`, and return an array of the same library.

    `build_graph(x_node, arguments)` returns the op's graph, for evaluation on a GPU.
    """
    kind = get_array_kind(x)
    if kind is ArrayKind.TORCH_TENSORS:
        return import_module(f"{__package__}.torch_reductions").reduce_tensor(
            definition.name, run_on_host, x, arguments
        )
    if kind is ArrayKind.CUPY_ARRAYS:
        return import_module(f"{__package__}.cupy_normalizations").normalize_cupy_array(
            definition.name, build_graph, x, arguments
        )
    if kind is ArrayKind.NDARRAY_SUBCLASSES:
        result = run_on_host(np.asarray(x), **arguments)
        return result if "out" in arguments or result.shape != x.shape else x.__array_wrap__(result)
    is_supported = kind in (
        ArrayKind.DASK_ARRAYS,
        ArrayKind.XARRAY_OBJECTS,
        ArrayKind.PANDAS_OBJECTS,
    )
    if not (is_supported and hasattr(x, "ndim")):
        raise TypeError(
            f"{definition.name}: x of type {type(x).__name__} is not supported; pass a NumPy array"
        )
    if "out" in arguments:
        raise TypeError(f"{definition.name}: out is not supported for x of type {type(x).__name__}")
    axis = arguments.get("axis", definition.parameters.get("axis", -1))
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim, definition.name)
    if kind is ArrayKind.DASK_ARRAYS:
        return normalize_dask_array(definition, run_on_host, x, axes, arguments)
    if "keepdims" in definition.parameters and arguments.get("keepdims"):
        raise TypeError(
            f"{definition.name}: keepdims=True is not supported for x of type {type(x).__name__}"
        )
    if kind is ArrayKind.XARRAY_OBJECTS:
        return normalize_xarray_object(definition, run_on_host, build_graph, x, axes, arguments)
    return attach_pandas_labels(run_on_host(x.to_numpy(), **arguments), x, axes)


def normalize_dask_array(
    definition: NormalizationDefinition,
    run_on_host: HostFunction,
    x: Any,
    axes: tuple[int, ...],
    arguments: dict[str, Any],
) -> Any:
    """Rechunk `x` so that no chunk boundary crosses `axes`, then apply the op to each chunk."""
    x = x.rechunk(dict.fromkeys(axes, -1))
    array_parameters = [
        parameter for parameter in ("weight", "bias") if np.ndim(arguments.get(parameter, 0))
    ]
    dask_array = import_module("dask.array")
    parameter_arrays = [
        dask_array.broadcast_to(dask_array.asarray(arguments[parameter]), x.shape).rechunk(x.chunks)
        for parameter in array_parameters
    ]
    is_reduction, keepdims = "keepdims" in definition.parameters, arguments.get("keepdims")
    constant_arguments = {
        key: value for key, value in arguments.items() if key not in array_parameters
    }
    constant_arguments |= {"keepdims": True} if is_reduction else {}

    def normalize_chunk(chunk: Any, *parameter_chunks: Any) -> Any:
        return run_on_host(
            chunk,
            **constant_arguments,
            **dict(zip(array_parameters, parameter_chunks, strict=True)),
        )

    meta = normalize_chunk(
        *(np.ones([1] * x.ndim, array.dtype) for array in (x, *parameter_arrays))
    )
    chunks = [(1,) if is_reduction and i in axes else sizes for i, sizes in enumerate(x.chunks)]
    result = x.map_blocks(
        normalize_chunk, *parameter_arrays, chunks=chunks, dtype=meta.dtype, token=definition.name
    )
    return result.squeeze(axes) if is_reduction and not keepdims else result


def normalize_xarray_object(
    definition: NormalizationDefinition,
    run_on_host: HostFunction,
    build_graph: GraphBuilder,
    x: Any,
    axes: tuple[int, ...],
    arguments: Any,
) -> Any:
    is_ndarray = get_array_kind(x.data) is ArrayKind.NDARRAY
    data = (
        run_on_host(x.data, **arguments)
        if is_ndarray
        else normalize_external_array(definition, run_on_host, build_graph, x.data, arguments)
    )
    if data.ndim == x.ndim:
        return x.copy(deep=False, data=data)
    return x.reduce(lambda *_, **__: data, [x.dims[axis] for axis in axes])


def attach_pandas_labels(result: Any, x: Any, axes: tuple[int, ...]) -> Any:
    """Wrap `result` with the labels of the axes of the pandas object `x` that were not reduced."""
    pandas = import_module("pandas")
    if result.ndim == 2:
        return pandas.DataFrame(result, x.index, x.columns, copy=False)
    if result.ndim and x.ndim == 2:
        return pandas.Series(result, x.axes[1 - axes[0]], copy=False)
    if result.ndim and isinstance(x, pandas.Series):
        return pandas.Series(result, x.index, name=x.name, copy=False)
    return result
