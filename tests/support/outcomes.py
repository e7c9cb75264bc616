"""Compares everything that can be observed of a fused call with the undecorated call."""

import copy
import math
import warnings
from contextlib import suppress

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.tracer.lazy_array import set_min_deferred_element_count

from tests.support.fusion import assert_same_value

SMALL, LARGE = 70, 70_014  # below and above every size from which ops and views are lazy
each_size = pytest.mark.parametrize("size", [SMALL, LARGE])


def describe_value(value):
    """Return a comparable description: the type, and an array's dtype, layout and elements."""
    if isinstance(value, tuple | list):
        return type(value), [describe_value(element) for element in value]
    if not hasattr(value, "dtype") or isinstance(value, type):
        return type(value), repr(value)
    array = np.asarray(value)
    if array.dtype.kind == "f":  # neither a NaN's bits nor a zero's sign is specified
        array = np.where(np.isnan(array), np.nan, array + 0).astype(np.float64)
    strides = zip(np.asarray(value).strides, array.shape, strict=True)
    layout = array.shape, [stride for stride, length in strides if length > 1]
    elements = array.tolist() if array.dtype.kind == "O" else hash(array.tobytes())
    return type(value), repr(value.dtype), layout, elements


def observe_call(function, args):
    """Call `function` on copies, and describe its result or exception, warnings and arguments."""
    args = copy.deepcopy(args)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = describe_value(function(*args))
        except Exception as error:
            result = type(error), str(error)
    return {
        "result": result,
        "warnings": [(x.category, str(x.message), x.filename, x.lineno) for x in caught],
        "arguments": describe_value(args),
    }


def count_fused_passes(function, *args):
    """Call `function` fused on copies of `args`, and count the passes that ran lazy ops.

    A profile names such a pass `function:line` or `fuse`, and an eager cwise op by its own name.
    """
    # Recording keeps the warnings filters, so fusion is on or off as it is for the caller.
    with cw.profile() as profile, warnings.catch_warnings(record=True), suppress(Exception):
        cw.fuse(function)(*copy_arguments(args))
    return sum(
        totals.calls for name, totals in profile.ops.items() if ":" in name or name == "fuse"
    )


def get_fusion_threshold():
    threshold = set_min_deferred_element_count(1)
    set_min_deferred_element_count(threshold)
    return threshold


def assert_fuses(function, *args):
    """Assert that a fused pass runs, unless every array in `args` is below the fusion threshold.

    A comparison with the eager call passes trivially if fusion is off, as it is under a warnings
    filter or an `np.errstate` that raises floating-point errors.
    """
    size = max((math.prod(value.shape) for value in args if hasattr(value, "shape")), default=0)
    threshold = get_fusion_threshold()
    if size >= threshold:
        assert count_fused_passes(function, *args), (
            f"no fused pass ran for {size} elements, with a fusion threshold of {threshold}"
        )


def assert_same_outcome(function, *args, must_fuse=True):
    """Assert that fusing `function` changes nothing, and return the number of passes that ran.

    Pass `must_fuse=False` if every op of `function` falls back to its library for these `args`.
    """
    expected = observe_call(function, args)
    assert observe_call(cw.fuse(function), args) == expected
    if must_fuse:
        assert_fuses(function, *args)
    with cw.profile() as profile:
        observe_call(cw.fuse(function), args)
    return sum(totals.calls for totals in profile.ops.values())


def copy_arguments(args):
    return [value.copy() if hasattr(value, "copy") else value for value in args]


def compare_with_eager(function, *args, must_fuse=True):
    """Assert that a fused and an eager call agree in results and arguments, and return the result.

    Unlike `assert_same_outcome`, this compares labels and masks, and lets exceptions propagate.
    """
    fused_args, eager_args = copy_arguments(args), copy_arguments(args)
    actual = cw.fuse(function)(*fused_args)
    assert_same_value(actual, function(*eager_args))
    assert_same_value(fused_args, eager_args)
    if must_fuse:
        assert_fuses(function, *args)
    return actual
