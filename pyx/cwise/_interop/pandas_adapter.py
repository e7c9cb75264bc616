"""Fusion rules for Series and DataFrames: an op is fused only if its result equals pandas'."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from pandas.core.computation import expressions

from cwise._interop.adapter import (
    THRESHOLD_MULTIPLIER,
    ArrayAdapter,
    CallForm,
    NodeBuilder,
    ScalarReduction,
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
from cwise._ir.operation import OPERATIONS
from cwise._ir.reductions import apply_op

SIDE_EFFECT_FREE_ATTRIBUTES = {"dtype", "index", "name", "ndim", "shape", "size"}
NUMEXPR_OPS = {
    "add", "subtract", "multiply", "divide", "pow", "bitwise_and", "bitwise_or", "bitwise_xor",
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal",
}  # fmt: skip
ARITHMETIC_METHODS = {"add", "sub", "mul", "div"}
# Maps a DataFrame's `axis` argument to the axis of its node, which is transposed.
NODE_AXES = {0: 1, "index": 1, 1: 0, "columns": 0}
SERIES_REDUCTION_MULTIPLIER = 16  # times the fusion threshold; pandas is faster on a shorter Series
# (class,) for a scalar, (class, dtype) for an ndarray, (class, dtype, name) for a pandas object.
OperandSpec = tuple[Any, ...]


@lru_cache(maxsize=256)
def get_dummy_series(dtype: Any) -> Any:
    return create_dummy_operand(2, pd.Series, dtype)


def create_dummy_operand(length: int, cls: Any, dtype: Any = None, name: Any = None) -> Any:
    """Return an operand of ones, with `length` along each axis, for an `OperandSpec`."""
    if cls is pd.DataFrame:
        return pd.DataFrame(np.ones((length, length), dtype))
    if cls is pd.Series:
        return pd.Series(np.ones(length, dtype), name=name, copy=False)
    return np.ones(length, dtype) if cls is np.ndarray else cls(1)


@lru_cache(maxsize=1024)
def infer_result_spec(
    function: Callable[..., Any], keywords: tuple[tuple[str, Any], ...], *specs: OperandSpec
) -> OperandSpec | None:
    """Call `function` on dummy operands and describe the result, or return None if not fusible."""
    # pandas has special cases for an empty DataFrame.
    length = 2 if any(spec[0] is pd.DataFrame for spec in specs) else 0
    dummy_operands = [create_dummy_operand(length, *spec) for spec in specs]
    dtypes = [spec[1] for spec in specs if len(spec) > 1]
    for scalar in dummy_operands:  # pandas converts some NumPy scalars to Python scalars
        if isinstance(scalar, np.generic) and any(
            np.result_type(dtype, scalar) != np.result_type(dtype, scalar.item())
            for dtype in dtypes
        ):
            return None
    try:
        # An op that warns must run eagerly.
        with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
            result = function(*dummy_operands, **dict(keywords))
    except (NotImplementedError, TypeError, ValueError, Warning):
        return None
    dtype = result.dtypes.iloc[0] if type(result) is pd.DataFrame else result.dtype
    return type(result), dtype, getattr(result, "name", None)


def may_differ_under_numexpr(result: Node) -> bool:
    """Return whether pandas would compute `result` with numexpr, and might promote differently."""
    if not expressions.USE_NUMEXPR or math.prod(result.shape) <= expressions._MIN_ELEMENTS:
        return False
    # pandas converts a NumPy scalar to a Python scalar, so only the dtypes of arrays count.
    dtypes = {x.dtype.name for x in result.operands if x.shape}
    if not dtypes <= expressions._ALLOWED_DTYPES["evaluate"]:
        return False
    name = result.operation.name if result.operation else ""
    if name not in NUMEXPR_OPS:
        return False
    if dtypes == {"float32"} or (dtypes == {"bool"} and name.startswith("bitwise")):
        # Numexpr treats Python scalars as 64-bit.
        return any(not x.shape for x in result.operands)
    return not dtypes <= ({"float64"} if name == "pow" else {"float64", "int64"})


def get_node_axis(axis: Any) -> int | None:
    """Return the node's axis for the `axis` argument of a DataFrame method, or None if invalid."""
    return NODE_AXES.get(axis) if type(axis) in (int, str) else None


def get_fusible_values(value: Any) -> Any:
    """Return the values of a Series, or those of a DataFrame as (columns, rows); or None."""
    if type(value) is pd.Series:
        return value._values if type(value.name) in (str, int, type(None)) else None
    if type(value) is not pd.DataFrame or len(value._mgr.blocks) != 1:
        return None
    values = value._mgr.blocks[0].values
    if type(values) is not np.ndarray:
        return None
    # For row-major values, the memory order of a result depends on the data.
    column_stride, row_stride = map(abs, values.strides)
    return values if len(values) == 1 or column_stride > row_stride > 0 else None


class PandasAdapter(ArrayAdapter):
    """The labels of a Series or a DataFrame that has one real NumPy dtype and no `attrs`.

    `axes` has the Index of each axis of the node: (index,) or (columns, index). The operands of a
    fused op must have identical labels on the axes that they share.
    """

    labeled_methods = frozenset(
        {"abs", "clip", "fillna", "where", *ARITHMETIC_METHODS, *REDUCTION_METHODS}
    )

    def __init__(self, axes: tuple[Any, ...], name: Any = None) -> None:
        self.axes, self.name = axes, name
        self.array_class = pd.Series if len(axes) == 1 else pd.DataFrame

    @classmethod
    def should_defer(cls, value: Any, call_form: CallForm, min_deferred_element_count: int) -> bool:
        if type(value) is pd.DataFrame:
            return math.prod(value.shape) >= THRESHOLD_MULTIPLIER * (min_deferred_element_count - 1)
        return type(value) is pd.Series

    @classmethod
    def should_defer_method(cls, value: Any, name: str, min_deferred_element_count: int) -> bool:
        if type(value) is pd.Series and name in REDUCTION_METHODS:
            return len(value) >= SERIES_REDUCTION_MULTIPLIER * (min_deferred_element_count - 1)
        return super().should_defer_method(value, name, min_deferred_element_count)

    @classmethod
    def unwrap_array(cls, value: Any) -> TracedOperand | None:
        values = get_fusible_values(value)
        if type(values) is not np.ndarray or value.attrs or not value.flags.allows_duplicate_labels:
            return None
        if not (values.size and values.dtype.kind in "biuf" and values.dtype.isnative):
            return None
        name = value.name if values.ndim == 1 else None
        return TracedOperand(create_host_leaf(values), cls(tuple(value.axes[::-1]), name))

    @classmethod
    def is_getattr_side_effect_free(cls, value: Any, name: str) -> bool:
        if type(value) is pd.DataFrame:
            return name in SIDE_EFFECT_FREE_ATTRIBUTES or (
                not hasattr(pd.DataFrame, name) and name in value.columns
            )
        return type(value) is pd.Series and name in SIDE_EFFECT_FREE_ATTRIBUTES

    @classmethod
    def is_getitem_side_effect_free(cls, value: Any, key: Any) -> bool:
        return type(value) is pd.DataFrame and type(key) in (str, int)

    def record_op(
        self, call_form: CallForm, operands: Sequence[TracedOperand], dtype: Any
    ) -> TracedOperand | None:
        # Other NumPy functions delegate to pandas' methods, whose semantics differ from NumPy's.
        is_supported_call = call_form.is_cwise_op or call_form.is_operator or call_form.is_ufunc
        if not (is_supported_call or call_form.function is np.where):
            return None
        if call_form.operation.name == "pow" and operands[0].node.dtype == np.bool_:
            return None  # the dtype depends on the exponent's value: 2 gives int8
        nodes = align_operands(operands, NODE_AXES["columns"] if is_supported_call else None)
        if nodes is None:
            return None
        node = create_op_node(call_form.operation, *nodes, dtype=dtype)
        if call_form.is_divmod and node.dtype.char in "ef" and not call_form.is_cwise_op:
            return None  # pandas widens the result if a divisor is zero
        if not call_form.is_cwise_op and may_differ_under_numexpr(node):
            return None
        keywords = {} if dtype is None else {"dtype": dtype}
        return attach_labels(call_form.function, operands, keywords, node)

    def record_method(
        self,
        name: str,
        operands: Sequence[TracedOperand],
        keywords: Mapping[str, Any],
        build_node: NodeBuilder,
    ) -> TracedOperand | None:
        series_axis = None
        if name in ARITHMETIC_METHODS:
            series_axis = get_node_axis(keywords.get("axis", "columns"))
        if keywords and (series_axis is None or keywords.keys() != {"axis"}):
            return None
        nodes = align_operands(operands, series_axis)
        node = build_node(*nodes) if nodes else None
        if node is None or node.shape != operands[0].node.shape or may_differ_under_numexpr(node):
            return None
        return attach_labels(getattr(self.array_class, name), operands, keywords, node)

    def record_reduction(
        self, name: str, node: Node, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> TracedOperand | ScalarReduction | None:
        options = dict(keywords)
        axis = get_node_axis(options.pop("axis", "index"))
        if args or axis is None or not have_supported_options(name, options):
            return None
        function = getattr(self.array_class, name)
        # `ddof` and `min_count` would make the result for a dummy operand NaN.
        dummy_keywords = {key: keywords[key] for key in ("axis", "skipna") if key in keywords}
        if self.array_class is pd.Series:
            # The type depends on pandas' options, so it is not cached.
            scalar = function(get_dummy_series(node.dtype), **dummy_keywords)
            result = build_pandas_reduction(name, node, 0, **options)
            return None if result is None else ScalarReduction(result, type(scalar))
        spec = infer_result_spec(function, (*dummy_keywords.items(),), (pd.DataFrame, node.dtype))
        result = build_pandas_reduction(name, node, axis, **options)
        if result is None or spec is None or spec[1] != result.dtype:
            return None
        return TracedOperand(result, PandasAdapter((self.axes[1 - axis],), spec[2]))

    def wrap_array(self, array: Any) -> Any:
        if self.array_class is pd.DataFrame:
            return pd.DataFrame(array.T, self.axes[1], self.axes[0], copy=False)
        return pd.Series(array, self.axes[0], name=self.name, copy=False)


def get_result_axes(operands: Sequence[TracedOperand]) -> tuple[Any, ...]:
    operand_axes: list[tuple[Any, ...]] = [x.adapter.axes for x in operands if x.adapter]
    return max(operand_axes, key=len)


def align_operands(operands: Sequence[TracedOperand], series_axis: int | None) -> list[Node] | None:
    """Return nodes that broadcast as pandas aligns `operands`, or None if their labels differ.

    Beside a DataFrame, a Series extends along the node axis `series_axis`; None rejects it.
    """
    axes = get_result_axes(operands)
    nodes = []
    for node, adapter in operands:
        if adapter is None:
            if node.shape and (len(axes) > 1 or node.shape != (len(axes[0]),)):
                return None
            nodes.append(node)
            continue
        positions = list(range(len(axes)))
        if len(adapter.axes) < len(axes):
            if series_axis is None:
                return None
            positions = [series_axis]
        for index, position in zip(adapter.axes, positions, strict=True):
            if not (index is axes[position] or index.identical(axes[position])):
                return None
        nodes.append(arrange_axes(node, positions, len(axes)))
    return nodes


def attach_labels(
    function: Callable[..., Any],
    operands: Sequence[TracedOperand],
    keywords: Mapping[str, Any],
    result: Node,
) -> TracedOperand | None:
    """Attach the labels that pandas would give `result`, or return None if it is not fusible."""
    specs: list[OperandSpec] = []
    for node, adapter in operands:
        if adapter:
            specs.append((adapter.array_class, node.dtype, adapter.name))
        elif node.shape:
            specs.append((np.ndarray, node.dtype))
        elif node.value is None or type(node.value) is np.ndarray:
            return None
        else:
            specs.append((type(node.value),))
    spec = infer_result_spec(function, (*keywords.items(),), *specs)
    if spec is None or spec[1] != result.dtype:
        return None
    if spec[0] is np.ndarray:  # the node of a DataFrame is transposed
        return TracedOperand(result, None) if len(result.shape) == 1 else None
    return TracedOperand(result, PandasAdapter(get_result_axes(operands), spec[2]))


def build_pandas_reduction(
    name: str, x: Node, axis: int, skipna: bool = True, ddof: int = 1, min_count: int = 0
) -> Node | None:
    """Return the graph of the pandas method `name`, or None if it has to run eagerly."""
    if name == "any" and skipna and x.dtype.kind == "f":
        x = apply_op("greater", apply_op("abs", x), 0)
    if name not in ("var", "std") or x.dtype != np.float32:
        return build_labeled_reduction(name, x, [axis], skipna, ddof, min_count)
    # pandas computes the variance in float64, and rounds it before the square root.
    widened = create_op_node(OPERATIONS["astype"], x, dtype=np.float64)
    variance = build_labeled_reduction("var", widened, [axis], skipna, ddof, min_count)
    if variance is None:
        return None
    variance = create_op_node(OPERATIONS["astype"], variance, dtype=np.float32)
    return apply_op("sqrt", variance) if name == "std" else variance
