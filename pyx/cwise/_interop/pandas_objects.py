"""Ops on Series, DataFrames and Indexes, with the label alignment of pandas operators."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from cwise._interop.array_kinds import is_external_array
from cwise._interop.dispatch import call_on_external_arrays, dispatch_request
from cwise._interop.pandas_adapter import PandasAdapter
from cwise._interop.pandas_alignment import OuterJoin
from cwise._interop.pandas_columns import column_to_ndarray, ndarray_to_column
from cwise._interop.request import OpRequest
from cwise._ir.operation import OPERATIONS
from cwise._ops.validation import convert_input

ADAPTER_CLASS = PandasAdapter
NAMED_CLASSES = (pd.Series, pd.Index)
COLUMN_CLASSES = (*NAMED_CLASSES, pd.api.extensions.ExtensionArray)


def filter_by_type(cls: Any, values: Sequence[Any]) -> list[Any]:
    return [value for value in values if isinstance(value, cls)]


def get_common_name(values: Sequence[Any]) -> Any:
    names = {value.name for value in filter_by_type(NAMED_CLASSES, values)}
    return names.pop() if len(names) == 1 else None


def check_shape(request: OpRequest, shape: tuple[int, ...]) -> None:
    """Raise ValueError if the inputs do not broadcast to `shape`, the shape of the labels."""
    shapes = {x.shape for x in request.inputs if hasattr(x, "shape")} - {shape, ()}
    if shapes and (result_shape := request.broadcast_shapes(shape, *shapes)) != shape:
        raise ValueError(
            f"{request.name}: result shape {result_shape} does not match the label shape {shape}"
        )


def run_on_columns(request: OpRequest) -> Any:
    """Run the op on 1-D operands without alignment, and return an array that pandas can store."""
    array_request = request.map_operands(partial(column_to_ndarray, request.name))
    if request.has_out:
        return dispatch_request(array_request)
    if columns := filter_by_type(COLUMN_CLASSES, request.inputs):
        check_shape(array_request, (len((filter_by_type(pd.Series, columns) or columns)[0]),))
        return ndarray_to_column(request.name, dispatch_request(array_request), columns)
    if any(np.ndim(value) for value in array_request.inputs):
        raise TypeError(
            f"{request.name}: pandas.NA can be combined only with scalars and pandas objects"
        )
    result = dispatch_request(array_request)
    return pd.NA if result is np.ma.masked else result[()]


def reindex_with_fill(row_join: OuterJoin, value: Any) -> Any:
    """Reindex a Series to the labels of `row_join`, with NaN or NA at missing labels."""
    if not isinstance(value, pd.Series) or (indexer := row_join.get_indexer(value.index)) is None:
        return value
    if value.dtype == np.bool_ and (indexer < 0).any():
        value = value.astype("boolean")  # otherwise `take` converts to object dtype
    return pd.Series(value.array.take(indexer, allow_fill=True), copy=False)


def reindex_with_mask(name: str, row_join: OuterJoin, value: Any) -> Any:
    """Reindex a Series to the labels of `row_join`, as an array masked at missing labels."""
    array = column_to_ndarray(name, value)
    if not isinstance(value, pd.Series) or (indexer := row_join.get_indexer(value.index)) is None:
        return array
    values = array if len(array) else np.zeros(1, array.dtype)
    return np.ma.MaskedArray(values[indexer], indexer < 0)


def run_aligned(request: OpRequest, row_join: OuterJoin) -> Any:
    """Reindex the Series operands to the labels of `row_join`, then run the op."""
    if row_join.is_trivial:
        return run_on_columns(request)
    filled_request = request.map_operands(partial(reindex_with_fill, row_join))
    pairs = zip(request.inputs, filled_request.inputs, strict=True)
    if any(
        original is not reindexed and original.dtype.kind != reindexed.dtype.kind
        for original, reindexed in pairs
    ):
        # Filling with NaN converted integers to floats, which skips checks such as the one for a
        # zero divisor. Run the op on the masked integers as well, only to raise those errors.
        masked_request = request.map_operands(partial(reindex_with_mask, request.name, row_join))
        dispatch_request(masked_request._replace(out=create_scratch_output(request.out)))
    return run_on_columns(filled_request)


def create_scratch_output(out: Any) -> Any:
    return None if out is None else np.ma.MaskedArray(np.empty_like(out))


def run_on_series(request: OpRequest) -> Any:
    series = filter_by_type(pd.Series, request.operands)
    row_join = OuterJoin([value.index for value in series])
    result = run_aligned(request, row_join)
    if request.has_out:
        return result
    result_series = (
        series[0]._constructor(result, index=row_join.labels, copy=False).__finalize__(series[0])
    )
    result_series.name = get_common_name(request.inputs)
    return result_series


def is_single_block(frame: Any) -> bool:
    """Return whether one ndarray holds all columns of `frame`, so that `to_numpy` is a view."""
    if not frame.size:
        return not frame.shape[1]
    row = frame.iloc[:1]
    first = row.iloc[:, 0]
    return isinstance(first.dtype, np.dtype) and np.may_share_memory(row.to_numpy(), first.values)


def frame_to_ndarray(value: Any) -> Any:
    return value.to_numpy() if isinstance(value, pd.DataFrame) else value


def create_column_getter(name: str, value: Any, column_join: OuterJoin) -> Callable[[int], Any]:
    """Return a function that maps a result column's index to the matching part of `value`."""
    if isinstance(value, pd.DataFrame):
        column_values = [column for _, column in value.items()]
        indexer = column_join.get_indexer(value.columns)
    elif isinstance(value, pd.Series):
        array = column_to_ndarray(name, value)
        column_values = [array[i, ...] for i in range(len(array))]
        indexer = column_join.get_indexer(value.index)
    elif np.ndim(array := column_to_ndarray(name, value)):
        return lambda i: array[..., min(i, array.shape[-1] - 1)]
    else:
        return lambda i: value
    if indexer is None:
        return column_values.__getitem__
    missing_column = pd.Series(np.nan, value.index) if value.ndim == 2 else np.float64("nan")
    if column_values and all(column_value.dtype.kind == "b" for column_value in column_values):
        missing_column = pd.Series(pd.NA, value.index, "boolean") if value.ndim == 2 else pd.NA
    return lambda i: column_values[indexer[i]] if indexer[i] >= 0 else missing_column


def run_by_column(
    request: OpRequest, row_join: OuterJoin, column_join: OuterJoin
) -> dict[int, Any]:
    column_getters = [
        create_column_getter(request.name, value, column_join) for value in request.inputs
    ]
    results = []
    for i, label in enumerate(column_join.labels):
        try:
            inputs = tuple(get_column(i) for get_column in column_getters)
            results.append(run_aligned(request._replace(inputs=inputs), row_join))
        except (ArithmeticError, TypeError, ValueError) as error:
            error.add_note(f"in column {label!r}")
            raise
    return dict(enumerate(results))


def run_on_frames(request: OpRequest) -> Any:
    frames = filter_by_type(pd.DataFrame, request.operands)
    row_join = OuterJoin([frame.index for frame in frames])
    column_labeled_operands = filter_by_type((pd.DataFrame, pd.Series), request.operands)
    column_join = OuterJoin([value.axes[-1] for value in column_labeled_operands])
    unlabeled_inputs = [x for x in request.inputs if not isinstance(x, pd.DataFrame | pd.Series)]
    check_shape(
        request._replace(inputs=tuple(unlabeled_inputs)),
        (len(row_join.labels), len(column_join.labels)),
    )
    array_request = request.map_operands(partial(column_to_ndarray, request.name))
    is_aligned = row_join.is_trivial and column_join.is_trivial
    if (
        is_aligned
        and all(map(is_single_block, frames))
        and not filter_by_type(np.ma.MaskedArray, array_request.inputs)
    ):
        data = dispatch_request(array_request.map_operands(frame_to_ndarray))
        if request.has_out:
            return data
    else:
        request.reject_out(
            "the DataFrames are not aligned or not backed by one ndarray each; pass .to_numpy()"
        )
        data = run_by_column(request, row_join, column_join)
    result = frames[0]._constructor(data, index=row_join.labels, copy=False)
    result.columns = column_join.labels
    return result.__finalize__(frames[0])


def run_on_indexes(request: OpRequest) -> Any:
    result = run_on_columns(request)
    if request.has_out or result.dtype == np.bool_:  # `index > 0` also returns an ndarray
        return result
    dtype = np.float32 if result.dtype == np.float16 else None  # pandas has no float16 Index
    return pd.Index(result, dtype, copy=False, name=get_common_name(request.inputs))


def have_same_labels(labeled_operands: Sequence[Any]) -> bool:
    frames = filter_by_type(pd.DataFrame, labeled_operands)
    axes = [value.axes[-1] for value in labeled_operands], [frame.index for frame in frames]
    return all(OuterJoin(labels).is_trivial for labels in axes if labels)


def cast_condition_to_bool(request: OpRequest) -> OpRequest:
    """Cast the condition to bool before alignment, so that a missing label gives NA.

    A numeric condition would be filled with NaN, which is truthy.
    """
    condition, *branches = request.inputs
    if isinstance(condition, pd.Series | pd.DataFrame):
        condition = call_on_external_arrays(OPERATIONS["astype"], [condition], dtype=np.bool_)
    return request._replace(inputs=(condition, *branches))


def run_op(request: OpRequest) -> Any:
    if not isinstance(request.out, np.ndarray):
        request.reject_out("pandas objects are copied on write; out must be a NumPy array")
    inputs = [x if is_external_array(x) else convert_input(request.name, x) for x in request.inputs]
    request = request._replace(inputs=tuple(inputs))
    labeled_operands = filter_by_type((pd.Series, pd.DataFrame), inputs)
    if request.operation.definition.operands[0] == "condition" and not have_same_labels(
        labeled_operands
    ):
        request = cast_condition_to_bool(request)
    for cls, run_function in (
        (pd.DataFrame, run_on_frames),
        (pd.Series, run_on_series),
        (pd.Index, run_on_indexes),
    ):
        if filter_by_type(cls, request.operands):
            return run_function(request)
    return run_on_columns(request)
