"""Fusion rules for DataArrays: an op is fused only if its result equals xarray's."""

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import xarray
from xarray.indexes import PandasIndex, PandasMultiIndex

from cwise._interop.adapter import (
    THRESHOLD_MULTIPLIER,
    ArrayAdapter,
    CallForm,
    NodeBuilder,
    TracedOperand,
)
from cwise._interop.labeled_graphs import (
    REDUCTION_METHODS,
    arrange_axes,
    build_labeled_reduction,
    have_supported_options,
)
from cwise._ir.buffer_ownership import create_host_leaf
from cwise._ir.node import Node, create_op_node
from cwise._ops.operand import get_dtype_name

SIDE_EFFECT_FREE_ATTRIBUTES = {"attrs", "dims", "dtype", "name", "ndim", "shape", "size"}
# The coordinate of a dummy operand, which shows whether an op copies coordinates or drops their
# attributes.
PROBE_NAME, PROBE = "cwise_probe", xarray.Variable((), 0, {"preserved": True})


class Coordinates(NamedTuple):
    """The coordinate variables of a DataArray, and the indexes of those that have one."""

    variables: dict[Hashable, Any]
    indexes: dict[Hashable, Any]

    def has_same_coordinate(self, other: "Coordinates", name: Hashable) -> bool:
        a, b = self.variables[name], other.variables[name]
        return type(self.indexes.get(name)) is type(other.indexes.get(name)) and (
            a is b or (a.dtype == b.dtype and a.identical(b))
        )

    def select_dimensions(self, dims: Sequence[Hashable]) -> "Coordinates":
        """Return the coordinates that have no dimension outside `dims`."""
        variables = {name: x for name, x in self.variables.items() if {*x.dims} <= {*dims}}
        return Coordinates(variables, {k: x for k, x in self.indexes.items() if k in variables})


def merge_coordinates(adapters: Sequence["DataArrayAdapter"]) -> Coordinates | None:
    """Return the union of the coordinates, or None if xarray would align or drop any of them."""
    if len(adapters) == 1:
        return adapters[0].coordinates
    merged = Coordinates({}, {})
    for other in (adapter.coordinates for adapter in adapters):
        shared_names = merged.variables.keys() & other.variables.keys()
        if not all(merged.has_same_coordinate(other, name) for name in shared_names):
            return None
        # On a shared name, the earlier operand's object takes precedence.
        merged = Coordinates(*(a | b | a for a, b in zip(merged, other, strict=True)))
    dims = {dim for adapter in adapters for dim in adapter.dims}
    if any(merged.variables[dim].dims != (dim,) for dim in dims & merged.variables.keys()):
        return None
    # Alignment appends to each operand the indexes of its dimensions that it lacks.
    names: list[Hashable] = []
    for adapter in adapters:
        names += [*adapter.coordinates.variables, *merged.select_dimensions(adapter.dims).indexes]
    return Coordinates(*({name: x[name] for name in names if name in x} for x in merged))


def get_reduced_axes(dims: tuple[Hashable, ...], dim: Any) -> list[int]:
    """Return the axes that the argument `dim` names; an empty list if it is not supported."""
    if dim is None or dim is ...:
        return list(range(len(dims)))
    names = dim if type(dim) in (tuple, list) else [dim]
    if not all(type(name) is str and name in dims for name in names):
        return []
    return [dims.index(name) for name in names] if len({*names}) == len(names) else []


def get_memory_order(array: Any) -> list[int]:
    """Return the axes of `array` that are longer than 1, by decreasing stride."""
    axes = [axis for axis, length in enumerate(array.shape) if length > 1]
    return sorted(axes, key=lambda axis: -array.strides[axis])


class DataArrayAdapter(ArrayAdapter):
    """The labels of a nonempty DataArray in memory.

    Each op is also applied to dummy operands, so that xarray determines the
    dimensions, name, attributes and dtype of the result.
    """

    labeled_methods = frozenset({"clip", "fillna", "where", *REDUCTION_METHODS})

    def __init__(self, array: Any, coordinates: Coordinates) -> None:
        self.dims, self.name, self.attrs = array.dims, array.name, array.attrs
        self.coordinates = coordinates

    @classmethod
    def should_defer(cls, value: Any, call_form: CallForm, min_deferred_element_count: int) -> bool:
        min_size = THRESHOLD_MULTIPLIER * (min_deferred_element_count - 1)
        return type(value) is xarray.DataArray and value.size >= min_size

    @classmethod
    def unwrap_array(cls, value: Any) -> TracedOperand | None:
        if type(value) is not xarray.DataArray or value.chunks is not None or not value.size:
            return None
        data = value.data
        if type(data) is not np.ndarray or get_dtype_name(data.dtype) is None:
            return None
        coordinates = Coordinates(dict(value._coords), dict(value._indexes))
        if any(type(x) not in (PandasIndex, PandasMultiIndex) for x in value._indexes.values()):
            return None
        if not data.dtype.isnative or len({*value.dims}) < data.ndim:
            return None
        node = create_host_leaf(data if data.ndim else data[()])
        return TracedOperand(node, cls(value, coordinates))

    @classmethod
    def is_getattr_side_effect_free(cls, value: Any, name: str) -> bool:
        if type(value) is xarray.DataArray and name in SIDE_EFFECT_FREE_ATTRIBUTES:
            return True
        if type(value) not in (xarray.DataArray, xarray.Dataset) or hasattr(type(value), name):
            return False
        return name in (value.variables if type(value) is xarray.Dataset else value.coords)

    @classmethod
    def is_getitem_side_effect_free(cls, value: Any, key: Any) -> bool:
        return type(value) in (xarray.DataArray, xarray.Dataset) and type(key) is str

    def record_op(
        self, call_form: CallForm, operands: Sequence[TracedOperand], dtype: Any
    ) -> TracedOperand | None:
        # Other functions, such as `np.clip`, convert some of their operands to ndarrays.
        aligns_by_name = call_form.is_cwise_op or call_form.is_operator or call_form.is_ufunc
        labels = {(x.dims, *x.coordinates.variables) for _, x in operands if x}
        if not aligns_by_name and call_form.function is not np.where and len(labels) > 1:
            return None
        function = call_form.function if dtype is None else partial(call_form.function, dtype=dtype)
        build_node = partial(create_op_node, call_form.operation, dtype=dtype)
        return record_elementwise_call(function, operands, build_node)

    def record_method(
        self,
        name: str,
        operands: Sequence[TracedOperand],
        keywords: Mapping[str, Any],
        build_node: NodeBuilder,
    ) -> TracedOperand | None:
        function = getattr(xarray.DataArray, name)
        return None if keywords else record_elementwise_call(function, operands, build_node)

    def record_reduction(
        self, name: str, node: Node, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> TracedOperand | None:
        options = {key: value for key, value in keywords.items() if value is not None}
        axes = get_reduced_axes(self.dims, args[0] if args else options.pop("dim", None))
        if not axes or len(args) > 1 or type(options.pop("keep_attrs", True)) is not bool:
            return None
        if not have_supported_options(name, options):
            return None
        skipna, ddof = options.get("skipna", True), options.get("ddof", 0)
        result = build_labeled_reduction(
            name, node, axes, skipna, ddof, options.get("min_count", 0)
        )
        if result is None:
            return None
        # The dummy operand has the memory order of `node`, and only NaN, which is what may warn.
        dummy_shape = [min(node.shape[axis], 2) for axis in node.axes]
        data = np.full(dummy_shape, np.nan if node.dtype.kind == "f" else 1, node.dtype)
        dummy = self.create_data_array(data.transpose(np.argsort(node.axes)), {}, {})
        dummy_keywords = {**keywords, **({"ddof": 0} if ddof else {})}
        try:
            with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
                dummy_result = getattr(dummy, name)(*args, **dummy_keywords)
        except Warning:
            return None
        memory_order = [axis for axis in result.axes if result.shape[axis] > 1]
        if (dummy_result.dtype, get_memory_order(dummy_result.data)) != (
            result.dtype,
            memory_order,
        ):
            return None
        coordinates = self.coordinates.select_dimensions(dummy_result.dims)
        return TracedOperand(result, DataArrayAdapter(dummy_result, coordinates))

    def create_data_array(self, data: Any, variables: Any, indexes: Any) -> Any:
        """Return a DataArray that shares `data` and the coordinate `variables`, as ops do."""
        variable = xarray.Variable(self.dims, data, self.attrs, fastpath=True)
        return xarray.DataArray(
            variable, dict(variables), name=self.name, indexes=dict(indexes), fastpath=True
        )

    def wrap_array(self, array: Any) -> Any:
        return self.create_data_array(np.asarray(array), *self.coordinates)


def create_dummy_operand(node: Node, adapter: DataArrayAdapter | None, probe: Any) -> Any:
    """Return an operand like `node` that is empty, unless it has no axes."""
    if adapter is None and not node.shape:
        return node.dtype.type(1) if node.operands else node.value
    data = np.ones((0,) * len(node.shape), node.dtype)
    if adapter is None:
        return data
    variables = {PROBE_NAME: probe} if adapter.coordinates.variables else {}
    return adapter.create_data_array(data, variables, {})


def record_elementwise_call(
    function: Callable[..., Any], operands: Sequence[TracedOperand], build_node: NodeBuilder
) -> TracedOperand | None:
    """Return the lazy result of `function(*operands)`, or None if it is not fusible."""
    if not any(x.node.shape or x.node.operands for x in operands):
        return None
    probe = PROBE.copy(deep=False)
    with np.errstate(all="ignore"):
        dummy_result = function(*(create_dummy_operand(*x, probe) for x in operands))
    if type(dummy_result) is np.ndarray:  # `np.where` ignores labels, and broadcasts by position
        node = build_node(*(x.node for x in operands))
        if node is None or not node.shape or node.dtype != dummy_result.dtype:
            return None
        return TracedOperand(node, None)
    dims, nodes = dummy_result.dims, []
    sizes: dict[Hashable, int] = {}
    for node, adapter in operands:
        operand_dims = adapter.dims if adapter else ()
        for dim, size in zip(operand_dims, node.shape, strict=False):
            if sizes.setdefault(dim, size) != size:
                return None
        nodes.append(arrange_axes(node, [*map(dims.index, operand_dims)], len(dims)))
    node = build_node(*nodes)
    if node is None or (node.dtype, node.shape) != (dummy_result.dtype, (*map(sizes.get, dims),)):
        return None
    coordinates = merge_coordinates([x.adapter for x in operands if x.adapter])
    if coordinates is None:
        return None
    result_probe = dummy_result._coords.get(PROBE_NAME, probe)
    if not result_probe.attrs and any(x.attrs for x in coordinates.variables.values()):
        return None
    if result_probe is not probe:
        copies = {name: x.copy(deep=False) for name, x in coordinates.variables.items()}
        coordinates = coordinates._replace(variables=copies)
    return TracedOperand(node, DataArrayAdapter(dummy_result, coordinates))
