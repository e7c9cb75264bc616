"""Creates the public function of each reduction and normalization op, and validates its arguments.

An op is built as a graph of `Node`s, whose leaves are the input arrays, and is then evaluated. An
axis mask is an int with bit i set if axis i is reduced. `arguments` holds, by name, the arguments
of a call that differ from their defaults.
"""

import warnings
from collections.abc import Callable
from functools import partial
from inspect import Parameter, Signature
from math import inf, prod
from numbers import Real
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from cwise._api.reduction_op import ReductionOp, has_nan
from cwise._cpu.evaluate import evaluate
from cwise._interop.array_kinds import is_external_array
from cwise._interop.reductions import normalize_external_array, reduce_external_array
from cwise._ir import normalizations
from cwise._ir.node import Node, create_leaf, create_store_node
from cwise._ir.reductions import apply_op, build_reduction
from cwise._ops.reduction_table import (
    NORMALIZATIONS,
    PARAMETER_DEFAULTS,
    REDUCTIONS,
    NormalizationDefinition,
    ReductionDefinition,
)
from cwise._ops.validation import convert_dtype, convert_input, convert_mask, convert_output
from cwise._quantized.tensor import QTensor, build_dequantize_node, dequantize_operand

# NumPy's messages for a slice with too few elements.
ALL_NAN_MESSAGE = "All-NaN slice encountered"
DDOF_MESSAGE = "Degrees of freedom <= 0 for slice"
STATISTIC_WARNINGS = {"mean": "Mean of empty slice", "var": DDOF_MESSAGE, "std": DDOF_MESSAGE}


def create_input_node(op_name: str, value: Any) -> Node:
    if isinstance(value, QTensor):
        return build_dequantize_node(value)
    if value is None:
        raise TypeError(f"{op_name}: the input must be an array or a number, not None")
    return create_leaf(np.asarray(convert_input(op_name, value)))


def parse_axis_mask(op_name: str, axis: Any, ndim: int) -> int:
    """Return the axis mask of `axis`, which is None, an integer or a tuple of integers."""
    for entry in axis if type(axis) is tuple else [0 if axis is None else axis]:
        if isinstance(entry, bool) or not hasattr(entry, "__index__"):
            raise TypeError(f"{op_name}: axis must be an integer, got {type(entry).__name__}")
    axes = range(ndim) if axis is None else normalize_axis_tuple(axis, ndim, op_name)
    return sum(1 << index for index in axes)


def validate_out(op_name: str, out: Any, shape: tuple[int, ...], dtype: Any) -> Any:
    """Return `out` as an ndarray, or raise if it cannot store a result of `shape` and `dtype`."""
    array = convert_output(op_name, out[0] if type(out) is tuple and len(out) == 1 else out)
    if not array.flags.writeable:
        raise ValueError(f"{op_name}: out is read-only")
    if array.shape != shape:
        raise ValueError(
            f"{op_name}: out has shape {array.shape}, but the result has shape {shape}"
        )
    if array.dtype.kind in "biu" and not np.can_cast(dtype, array.dtype, "same_kind"):
        raise TypeError(f"{op_name}: cannot cast the result from {dtype} to out's {array.dtype}")
    return array


def evaluate_node(op_name: str, node: Node, out: Any = None) -> Any:
    """Return the value of `node`, stored in `out` if that is not None."""
    if out is None:
        evaluate(op_name, [node])
        return node.value
    out_node = create_leaf(validate_out(op_name, out, node.shape, node.dtype))
    evaluate(op_name, [create_store_node(node, out_node)])
    return out[0] if type(out) is tuple else out


def create_broadcast_leaf(op_name: str, parameter: str, value: Any, shape: tuple[int, ...]) -> Node:
    try:
        return create_leaf(np.broadcast_to(value, shape))
    except ValueError:
        raise ValueError(
            f"{op_name}: {parameter} has shape {np.shape(value)}, "
            f"which does not broadcast to {shape}"
        ) from None


def count_smallest_slice(
    definition: ReductionDefinition, x: Node, axis_mask: int, where: Node | None
) -> int:
    """Return the minimum number of elements of `x` that contribute to one result element."""
    if definition.skips_nan:
        not_nan = apply_op("equal", x, x)
        where = not_nan if where is None else apply_op("logical_and", where, not_nan)
    if where is None:
        return prod(length for axis, length in enumerate(x.shape) if axis_mask >> axis & 1)
    counts = build_reduction("count_nonzero", where, axis_mask, True)
    return int(evaluate_node(definition.name, counts).min())


def get_ddof(op_name: str, arguments: dict[str, Any]) -> Real:
    """Return the argument `ddof`, or its alias `correction`."""
    ddof = arguments.get("ddof", 0)
    if "correction" in arguments:
        if ddof:
            raise ValueError(
                f"{op_name}: ddof and correction are mutually exclusive, "
                f"got ddof={ddof!r} and correction={arguments['correction']!r}"
            )
        ddof = arguments["correction"]
    if not isinstance(ddof, Real):
        raise TypeError(f"{op_name}: ddof must be a real number, got {type(ddof).__name__}")
    return ddof


def resolve_reduction_dtype(definition: ReductionDefinition, x: Node, dtype: Any, out: Any) -> Any:
    """Return the validated `dtype`, or the one that a float `out` implies, or None."""
    if dtype is None:
        has_float_out = isinstance(out, np.ndarray) and out.dtype.kind == "f"
        if has_float_out and "dtype" in definition.parameters and x.dtype.kind == "f":
            return np.promote_types(x.dtype, out.dtype)
        return None
    dtype = convert_dtype(definition.name, dtype)
    if not dtype.isnative:
        raise TypeError(
            f"{definition.name}: dtype must have native byte order, got {dtype.str!r}; "
            "pass out= with that dtype"
        )
    is_nan_statistic = definition.skips_nan and definition.base in STATISTIC_WARNINGS
    if is_nan_statistic and dtype.kind in "biu" and x.dtype.kind == "f":
        raise TypeError(
            f"{definition.name}: dtype must be floating-point for a {x.dtype} input, got {dtype}"
        )
    return dtype


def run_reduction(
    definition: ReductionDefinition, a: Any, out: Any = None, **arguments: Any
) -> Any:
    """Reduce `a`, which is a QTensor or is convertible to an ndarray."""
    op_name, x = definition.name, create_input_node(definition.name, a)
    axis, keepdims = arguments.get("axis"), bool(arguments.get("keepdims"))
    # NumPy handles the degenerate cases: a 0-d input, an empty input, and axis=().
    if not x.shape or not prod(x.shape) or (type(axis) is tuple and not axis):
        array = np.asarray(convert_input(op_name, dequantize_operand(a)))
        result = getattr(np, op_name)(array, **arguments)
        if out is None:
            return result
        return evaluate_node(op_name, create_leaf(np.asarray(result)), out)

    if definition.base.startswith("arg") and type(axis) is tuple:
        raise TypeError(f"{op_name}: axis must be an integer or None, got {axis}")
    axis_mask = parse_axis_mask(op_name, axis, len(x.shape))
    ddof = float(get_ddof(op_name, arguments))
    dtype = resolve_reduction_dtype(definition, x, arguments.get("dtype"), out)
    mask = convert_mask(op_name, arguments.get("where", True))
    where = None if mask is True else create_broadcast_leaf(op_name, "where", mask, x.shape)
    initial, mean = arguments.get("initial"), arguments.get("mean")
    if where is not None and initial is None and definition.base in ("max", "min"):
        raise ValueError(
            f"{op_name}: initial is required with where, because {op_name} has no identity"
        )
    if initial is not None and np.ndim(initial):
        raise ValueError(f"{op_name}: initial must be a scalar, got shape {np.shape(initial)}")
    if mean is not None:
        mean = create_broadcast_leaf(op_name, "mean", convert_input(op_name, mean), x.shape)

    node = build_reduction(op_name, x, axis_mask, keepdims, dtype, ddof, initial, where, mean)
    if out is not None:
        validate_out(op_name, out, node.shape, node.dtype)
    get_min_count = partial(count_smallest_slice, definition, x, axis_mask, where)
    result = evaluate_and_check_slices(definition, node, get_min_count, ddof)
    if out is not None:
        return evaluate_node(op_name, create_leaf(result), out)
    # NumPy distinguishes `long long` ("q" and "Q") from `long`, which has the same kernels.
    type_char = getattr(getattr(a, "dtype", None) if dtype is None else dtype, "char", "")
    if type_char in ("q", "Q") and result.dtype == type_char and "arg" not in op_name:
        return result.astype(type_char)
    return result


def evaluate_and_check_slices(
    definition: ReductionDefinition, node: Node, get_min_count: Callable[[], int], ddof: float
) -> Any:
    """Evaluate `node`, and warn or raise as NumPy does if a reduced slice has too few elements."""
    result = evaluate_node(definition.name, node)
    if definition.name.startswith("nanarg") and not get_min_count():
        raise ValueError(f"{definition.name}: {ALL_NAN_MESSAGE}")
    may_warn = definition.base in STATISTIC_WARNINGS or definition.name in ("nanmax", "nanmin")
    if may_warn and (ddof or has_nan(result)) and get_min_count() <= ddof:
        message = STATISTIC_WARNINGS.get(definition.base, ALL_NAN_MESSAGE)
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    return result


def build_normalization_graph(
    definition: NormalizationDefinition, x: Node, arguments: dict[str, Any]
) -> Node:
    """Return the op's root node. In `arguments`, `weight` and `bias` must be nodes or None."""
    op_name, shape, arguments = definition.name, x.shape, definition.parameters | arguments
    axis = arguments.pop("axis", -1)
    is_logsumexp = "keepdims" in arguments
    if not shape and axis is None and is_logsumexp:
        vector = create_leaf(np.reshape(evaluate_node(op_name, x), 1))
        return normalizations.logsumexp(vector, 1, False)
    if not shape:
        raise ValueError(f"{op_name}: x must have at least one dimension, got shape ()")
    if not (axis_mask := parse_axis_mask(op_name, axis, len(shape))):
        raise ValueError(f"{op_name}: axis must contain at least one axis, got {axis}")
    for parameter in ("weight", "bias"):
        if (node := arguments.get(parameter)) is not None and node.shape != shape[-1:]:
            # Called only to raise if the shapes do not broadcast.
            create_broadcast_leaf(op_name, parameter, np.broadcast_to(0, node.shape), shape)
    if "eps" in arguments:
        if not (isinstance(eps := arguments["eps"], Real) and 0 <= float(eps) < inf):
            raise ValueError(f"{op_name}: eps must be a finite, non-negative number, got {eps!r}")
        arguments["eps"] = float(eps)
    if prod(shape):
        root: Node = getattr(normalizations, op_name)(x, axis_mask, **arguments)
        return root
    dtype = normalizations.get_result_dtype(x, arguments.get("weight"), arguments.get("bias"))
    result = np.empty(shape, dtype)
    if is_logsumexp:
        result = np.asarray(result.max(axis, keepdims=arguments["keepdims"], initial=-inf))
    return create_leaf(result)


def run_normalization(
    definition: NormalizationDefinition, x: Any, out: Any = None, **arguments: Any
) -> Any:
    """Run the op on `x`, which is a QTensor or is convertible to an ndarray."""
    op_name = definition.name
    for parameter in ("weight", "bias"):
        value = arguments.get(parameter)
        if type(value) in (int, float):
            arguments[parameter] = create_leaf(value)  # stays weakly typed in promotion
        elif value is not None:
            arguments[parameter] = create_input_node(op_name, value)
    root = build_normalization_graph(definition, create_input_node(op_name, x), arguments)
    return evaluate_node(op_name, root, out)


class ArgumentBinder:
    """Binds a call's arguments to parameter names, faster than `Signature.bind`."""

    def __init__(
        self, op_name: str, array_parameter: str, defaults: dict[str, Any], keyword_only_count: int
    ) -> None:
        """`defaults` has every parameter after `array_parameter`, the keyword-only ones last."""
        self.op_name, self.defaults = op_name, defaults
        positional_count = 1 + len(defaults) - keyword_only_count
        self.positional_names = [array_parameter, *defaults][:positional_count]
        self.signature = Signature(
            [Parameter(array_parameter, Parameter.POSITIONAL_OR_KEYWORD)]
            + [
                Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default)
                if name in self.positional_names
                else Parameter(name, Parameter.KEYWORD_ONLY, default=default)
                for name, default in defaults.items()
            ]
        )

    def __call__(self, args: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the array argument, and the other arguments that differ from their defaults."""
        array_parameter = self.positional_names[0]
        bound = dict(zip(self.positional_names, args, strict=False)) | keywords
        is_complete = len(bound) == len(args) + len(keywords) and array_parameter in bound
        array = bound.pop(array_parameter, None)
        if not (is_complete and bound.keys() <= self.defaults.keys()):
            try:
                self.signature.bind(*args, **keywords)  # raises Python's standard message
            except TypeError as error:
                raise TypeError(f"{self.op_name}() {error}") from None
        return array, {name: x for name, x in bound.items() if x is not self.defaults[name]}


def create_public_op(
    binder: ArgumentBinder, fast_path_parameters: str, slow_path: Callable[..., Any], doc: str
) -> ReductionOp:
    op = ReductionOp(binder.op_name, fast_path_parameters, slow_path)
    vars(op).update(__name__=binder.op_name, __qualname__=binder.op_name, __module__="cwise")
    vars(op).update(__doc__=doc, __signature__=binder.signature, bind=binder)
    return op


def create_reduction_op(definition: ReductionDefinition) -> ReductionOp:
    parameters = definition.parameters
    defaults = {name: PARAMETER_DEFAULTS[name] for name in parameters.split() if name != "*"}
    keyword_only_count = len(parameters.partition("*")[2].split())
    binder = ArgumentBinder(definition.name, "a", defaults, keyword_only_count)

    def call_reduction(*args: Any, **keywords: Any) -> Any:
        a, arguments = binder(args, keywords)
        if is_external_array(a) and not isinstance(a, QTensor):
            reduce_ndarray = partial(run_reduction, definition)
            return reduce_external_array(definition.name, reduce_ndarray, a, arguments)
        return run_reduction(definition, a, **arguments)

    # Only the slow path detects the all-NaN slices for which nanargmax and nanargmin raise.
    fast_path_parameters = "" if definition.name.startswith("nanarg") else parameters
    doc = (
        f"{definition.doc}\n\nThe parameters are those of `numpy.{definition.name}`.\n"
        f"Result dtype: {definition.result}."
    )
    return create_public_op(binder, fast_path_parameters, call_reduction, doc)


def create_normalization_op(definition: NormalizationDefinition) -> ReductionOp:
    defaults = definition.parameters | {"out": None}
    binder = ArgumentBinder(definition.name, "x", defaults, keyword_only_count=1)

    def call_normalization(*args: Any, **keywords: Any) -> Any:
        x, arguments = binder(args, keywords)
        if is_external_array(x) and not isinstance(x, QTensor):
            normalize_ndarray = partial(run_normalization, definition)
            build_graph = partial(build_normalization_graph, definition)
            return normalize_external_array(
                definition, normalize_ndarray, build_graph, x, arguments
            )
        return run_normalization(definition, x, **arguments)

    doc = (
        f"{definition.doc}\n\nError bound: {definition.error_bound}.\n"
        "`e` is the machine epsilon of the result dtype.\n\n"
        "out: the output array. It may alias `x`."
    )
    return create_public_op(binder, "", call_normalization, doc)


REDUCTION_OPS = {
    **{definition.name: create_reduction_op(definition) for definition in REDUCTIONS},
    **{definition.name: create_normalization_op(definition) for definition in NORMALIZATIONS},
}
