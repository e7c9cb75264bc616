"""Decompositions of NumPy functions into element-wise ops and reductions.

`decomposition_builder.pyx` defines decomposition.
"""

import inspect
import math
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from cwise._api.elementwise import OPS
from cwise._fuse.rules.decomposition_builder import DecompositionBuilder

NUMBER_TYPES = (bool, int, float)


@lru_cache(maxsize=256)
def accepts_arguments(decomposition: Any, positional_count: int, *keywords: str) -> bool:
    """Return whether the signature of `decomposition` accepts such a call."""
    try:
        inspect.signature(decomposition).bind(*range(positional_count), **dict.fromkeys(keywords))
    except TypeError:
        return False
    return True


def is_float_array(meta: Any) -> bool:
    return meta is not None and meta.dtype.kind == "f"


def is_valid_axis(axis: Any, meta: Any, new_axis_count: int = 0) -> bool:
    if meta is None or type(axis) is not int:
        return False
    return bool(-meta.ndim - new_axis_count <= axis < meta.ndim + new_axis_count)


def build_axis_key(axis: int, index: slice | int | None) -> tuple[Any, ...]:
    """Return the subscript that applies `index` to `axis` and keeps all other axes."""
    return (*[slice(None)] * axis, index, ...)


def select(builder: DecompositionBuilder, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions = builder.get_elements(condlist)
    choices = [*builder.get_elements(choicelist), default]
    metas = [
        x if type(x) in NUMBER_TYPES or isinstance(x, np.number) else builder.get_meta_array(x)
        for x in choices
    ]
    masks = list(map(builder.get_meta_array, conditions))
    if len(choices) != len(masks) + 1 or not masks or any(x is None for x in metas + masks):
        return NotImplemented
    dtype, shapes = np.result_type(*metas), {np.shape(x) for x in metas + masks} - {()}
    if len(shapes) > 1 or dtype.kind not in "iuf" or any(x.dtype != np.bool_ for x in masks):
        return NotImplemented
    # Only 0 to 127 fit every integer dtype.
    if any(type(x) in NUMBER_TYPES and dtype.kind != "f" and not 0 <= x < 128 for x in metas):
        return NotImplemented
    *cast_choices, result = (
        builder.call(OPS["astype"], x, dtype) if np.ndim(meta) else dtype.type(x)
        for x, meta in zip(choices, metas, strict=True)
    )
    for condition, choice in reversed(list(zip(conditions, cast_choices, strict=True))):
        result = builder.call(np.where, condition, choice, result)
    return result


def nan_to_num(
    builder: DecompositionBuilder, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not is_float_array(meta := builder.get_meta_array(x)):
        return NotImplemented
    limits = np.finfo(meta.dtype)
    values = nan, limits.max if posinf is None else posinf, limits.min if neginf is None else neginf
    if not all(type(value) in (int, float, meta.dtype.type) for value in values):
        return NotImplemented
    masks = (
        builder.call(np.isnan, x),
        builder.call(np.equal, x, np.inf),
        builder.call(np.equal, x, -np.inf),
    )
    for mask, value in zip(masks, values, strict=True):
        x = builder.call(np.where, mask, meta.dtype.type(value), x)
    return x


def round_decimals(builder: DecompositionBuilder, a: Any, decimals: Any = 0) -> Any:
    if not is_float_array(builder.get_meta_array(a)) or type(decimals) is not int:
        return NotImplemented
    if abs(decimals) > 22:  # 10**22 is the largest power of ten that is exact in float64
        return NotImplemented
    scale, unscale = (np.multiply, np.divide) if decimals >= 0 else (np.divide, np.multiply)
    power = float(10 ** abs(decimals))
    return builder.call(unscale, builder.call(np.rint, builder.call(scale, a, power)), power)


def isclose(
    builder: DecompositionBuilder,
    a: Any,
    b: Any,
    rtol: Any = 1e-05,
    atol: Any = 1e-08,
    equal_nan: Any = False,
) -> Any:
    metas = [builder.get_meta_array(x) for x in (a, b) if type(x) not in (int, float)]
    if not all(map(is_float_array, metas)) or len({x.shape for x in metas}) != 1:
        return NotImplemented
    if not all(type(x) in (int, float) and math.isfinite(x) for x in (rtol, atol)):
        return NotImplemented
    call = builder.call
    b = float(b) if type(b) is int else b
    if type(b) is float:
        tolerance, is_finite = atol + rtol * abs(b), math.isfinite(b)
    else:
        tolerance = call(np.add, atol, call(np.multiply, rtol, call(np.abs, b)))
        is_finite = call(np.isfinite, b)
    is_close = call(np.less_equal, call(np.abs, call(np.subtract, a, b)), tolerance)
    result = call(np.bitwise_or, call(np.bitwise_and, is_close, is_finite), call(np.equal, a, b))
    if equal_nan is not True:
        return result if equal_nan is False else NotImplemented
    return call(np.bitwise_or, result, call(np.bitwise_and, call(np.isnan, a), call(np.isnan, b)))


def ptp(builder: DecompositionBuilder, a: Any, axis: Any = None) -> Any:
    if not is_valid_axis(axis, meta := builder.get_meta_array(a)) or meta.ndim < 2:
        return NotImplemented
    return builder.call(np.subtract, builder.call(np.max, a, axis), builder.call(np.min, a, axis))


def diff(builder: DecompositionBuilder, a: Any, *, axis: Any = -1) -> Any:
    meta = builder.get_meta_array(a)
    if not is_valid_axis(axis, meta) or meta.shape[axis] < 2 or meta.dtype.kind == "b":
        return NotImplemented
    keys = (build_axis_key(axis % meta.ndim, index) for index in (slice(1, None), slice(-1)))
    return builder.call(np.subtract, *(builder.apply_view(a, itemgetter(key)) for key in keys))


FIRST_ARGUMENT_DECOMPOSITIONS: dict[Any, Any] = {
    np.ptp: ptp, np.select: select, np.nan_to_num: nan_to_num, np.isclose: isclose, np.diff: diff,
    np.round: round_decimals, np.around: round_decimals, "round": round_decimals,
}  # fmt: skip
