"""Decomposes softmax, logsumexp and the norms into reductions and element-wise ops.

`axes` is a bit mask of the reduced axes. A row is the set of elements that are reduced together.
"""

from libc.stdint cimport uint64_t

from cwise._ir.node cimport Node
from cwise._ir.reductions cimport (
    apply_op, build_element_count, cast_node, create_reduction_node, get_compute_type, squeeze_axes,
)
from cwise._ops.operand cimport TYPE_MASK, WEAK_INT, get_dtype

from functools import cache

import numpy as np


cdef int get_result_type(Node x, Node weight=None, Node bias=None) except -1:
    """Return the result's type index, by the rule of float ops that NumPy lacks, like `sigmoid`."""
    cdef Node result = apply_op("sigmoid", x), parameter
    for parameter in (weight, bias):
        if parameter is not None and result.type_code != parameter.type_code < WEAK_INT:
            result = apply_op("add", result, np.zeros((), parameter.dtype))
    return result.type_code & TYPE_MASK


def get_result_dtype(Node x, Node weight, Node bias):
    return get_dtype(get_result_type(x, weight, bias))


def softmax(Node x, uint64_t axes) -> Node:
    cdef int result_type = get_result_type(x)
    x = cast_node(x, get_compute_type(result_type))
    exponentials = apply_op("exp", apply_op("subtract", x, create_reduction_node("max", x, axes)))
    reciprocal = apply_op("divide", 1, create_reduction_node("sum", exponentials, axes))
    return cast_node(apply_op("multiply", exponentials, reciprocal), result_type)


cdef Node build_log_sum_exp(Node shifted, uint64_t axes):
    """Return log(sum(exp(shifted))) as log1p(sum - 1), where each row's maximum is 0.

    The largest term is exactly 1. If it is unique, the other terms are summed without it, because
    adding 1 would round away their low-order bits.
    """
    exponentials = apply_op("exp", shifted)
    total = create_reduction_node("sum", exponentials, axes)
    sum_without_ones = create_reduction_node("sum_excluding_ones", exponentials, axes)
    has_unique_maximum = apply_op("less", total, 2)
    total_minus_one = apply_op("subtract", total, 1)
    return apply_op(
        "log1p", apply_op("where", has_unique_maximum, sum_without_ones, total_minus_one)
    )


def log_softmax(Node x, uint64_t axes) -> Node:
    cdef int result_type = get_result_type(x)
    x = cast_node(x, get_compute_type(result_type))
    shifted = apply_op("subtract", x, create_reduction_node("max", x, axes))
    return cast_node(apply_op("subtract", shifted, build_log_sum_exp(shifted, axes)), result_type)


def logsumexp(Node x, uint64_t axes, keepdims) -> Node:
    cdef int result_type = get_result_type(x)
    x = cast_node(x, get_compute_type(result_type))
    maximum = create_reduction_node("max", x, axes)
    result = apply_op("add", maximum, build_log_sum_exp(apply_op("subtract", x, maximum), axes))
    result = apply_op("where", apply_op("isfinite", maximum), result, maximum)
    result = cast_node(result, result_type)
    return result if keepdims else squeeze_axes(result, axes)


@cache
def get_scaling_constants(dtype) -> tuple:
    """Return (min_magnitude, max_magnitude, upscale, downscale, min_normal), all powers of two.

    Squares of magnitudes between the two bounds can be summed without overflow or underflow. The
    two factors scale smaller and larger magnitudes toward that range.
    """
    max_exponent = np.finfo(dtype).maxexp
    exponents = [max_exponent * quarters // 4 for quarters in (-1, 1, 3, -3)]
    return (*[np.ldexp(dtype.type(1), exponent) for exponent in exponents], np.finfo(dtype).tiny)


cdef tuple rescale_rows(Node x, uint64_t axes, eps):
    """Return (x * factor, eps * factor**2), so that no row's squares overflow or underflow."""
    min_magnitude, max_magnitude, upscale, downscale, min_normal = get_scaling_constants(x.dtype)
    maximum = create_reduction_node("max_magnitude", x, axes)
    factor = apply_op("where", apply_op("greater", maximum, max_magnitude), downscale, 1)
    if eps < min_magnitude * min_magnitude:
        factor = apply_op("where", apply_op("less", maximum, min_magnitude), upscale, factor)
    scaled_eps = apply_op("multiply", apply_op("multiply", factor, eps), factor)
    if eps:  # scaled_eps may underflow to 0, and a constant row must give zeros, not NaN
        scaled_eps = apply_op("maximum", scaled_eps, min_normal)
    return apply_op("multiply", x, factor), scaled_eps


cdef Node build_mean(str reduction_name, Node x, uint64_t axes):
    count = build_element_count(x, axes, skips_nan=False, where=None, type_index=x.type_code)
    return apply_op("divide", create_reduction_node(reduction_name, x, axes), count)


cdef Node divide_by_rms(Node x, uint64_t axes, Node eps, Node weight):
    factor = apply_op("rsqrt", apply_op("add", build_mean("sum_squares", x, axes), eps))
    x = apply_op("multiply", x, factor)
    return x if weight is None else apply_op("multiply", x, weight)


def layer_norm(Node x, uint64_t axes, Node weight, Node bias, eps) -> Node:
    cdef int result_type = get_result_type(x, weight, bias)
    x, scaled_eps = rescale_rows(cast_node(x, get_compute_type(result_type)), axes, eps)
    for _ in range(2):  # the second iteration removes the rounding error of the first mean
        x = apply_op("subtract", x, build_mean("sum", x, axes))
    x = divide_by_rms(x, axes, scaled_eps, weight)
    return cast_node(x if bias is None else apply_op("add", x, bias), result_type)


def rms_norm(Node x, uint64_t axes, Node weight, eps) -> Node:
    cdef int result_type = get_result_type(x, weight)
    x, scaled_eps = rescale_rows(cast_node(x, get_compute_type(result_type)), axes, eps)
    return cast_node(divide_by_rms(x, axes, scaled_eps, weight), result_type)
