# cython: nonecheck=True
"""Records a reduction or a normalization op as graph nodes, if the result matches NumPy's."""
cimport cython
from libc.stdint cimport uint64_t

cimport numpy as cnp

from cwise._api.reduction_op cimport (
    ReductionArguments, build_reduction_graph, cannot_raise_or_warn, has_nan, may_warn,
    try_small_reduction,
)
from cwise._fuse.tracer.complex_recording cimport is_complex_operand, record_complex_reduction
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, create_lazy_array, get_min_deferred_element_count, get_trace_state,
    is_unmaterialized,
)
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.operands cimport bind_native_array, get_input_node
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits
from cwise._fuse.tracer.views cimport record_view
from cwise._ir.node cimport Node, create_typed_op_node
from cwise._ir.operation cimport NO_TYPE
from cwise._ir.reductions cimport create_reduction_node, get_axis_mask, squeeze_axes
from cwise._ops.operand cimport BOOL, FLOAT64, TYPE_MASK, Operand

import numpy as np

from cwise._api.reductions import REDUCTION_OPS, build_normalization_graph
from cwise._ir.operation import OPERATIONS
from cwise._ops.operand import TYPE_NAMES
from cwise._ops.reduction_table import NORMALIZATIONS, REDUCTIONS

cnp.import_array()

# Element counts below which NumPy is faster on a materialized array.
cdef enum:
    MIN_REDUCTION_SIZE = 256  # NumPy finishes before a reduction along an axis is planned
    MIN_TRACED_SEARCH_SIZE = 2048  # for `any`, `argmax` and the other rules with `stops_early`
    MIN_FULL_SEARCH_SIZE = 1 << 17  # for those rules and `norm`, over the whole array

cdef int FLOAT16 = TYPE_NAMES.index("float16"), LONGDOUBLE = TYPE_NAMES.index("longdouble")
cdef double REDUCTION_COST_NS = 0.05  # per input element
cdef dict DEFINITIONS = {definition.name: definition for definition in REDUCTIONS}
cdef dict REDUCTIONS_BY_UFUNC = {"add": "sum", "maximum": "max", "minimum": "min"}
# NumPy replaces NaN with an infinity in these, and may return the index of a NaN.
cdef set EAGER_REDUCTIONS = {"nanargmax", "nanargmin"}


cdef Node get_array_node(object value):
    """Return the node of an argument that `bind_native_array` accepts, or None."""
    cdef Operand operand
    return get_input_node(value, &operand, None) if bind_native_array(value, &operand) else None


cdef inline object resolve_argument(object value):
    """Return an unmaterialized lazy array for `value` if there is one, else its eager value."""
    if type(value) is LazyArray and (<LazyArray>value).base is not None:
        value = record_view(value)
    return value if is_unmaterialized(value) else materialize_value(value)


cdef object create_lazy_reduction(Node node, Node x):
    """Return a lazy array for `node`, a reduction of `x`, and add its cost to the trace."""
    lazy_array = create_lazy_array(node, None)
    get_trace_state().estimated_ns += REDUCTION_COST_NS * x.dims.size
    return lazy_array


@cython.final
cdef class ReductionRule:
    """Records the calls of one reduction function or method."""

    def __init__(
        self, str name, str parameters, default_axis=None, bint is_cwise_op=False,
        normalization=None,
    ):
        self.name, self.parameters = name, ReductionParser(parameters)
        self.default_axis, self.normalization = default_axis, normalization
        self.is_cwise_op = is_cwise_op
        self.may_warn = may_warn(name)
        self.stops_early = name in ("any", "all", "argmax", "argmin", "count_nonzero")
        self.computes_mean = name.removeprefix("nan") in ("mean", "var", "std")

    cdef object record(self, PyObject** args, Py_ssize_t count, PyObject* names):
        """Return a lazy array or the result; NotImplemented if the call has to run eagerly."""
        cdef ReductionArguments call
        if self.normalization is not None:
            return self.record_normalization(args, count, names)
        if not self.parameters.parse_arguments(args, count, names, &call):
            return NotImplemented
        if self.default_axis is not None and count == 1 and not (names and "axis" in <tuple>names):
            call.axis = <PyObject*>self.default_axis
        if not self.is_cwise_op and needs_numpy_error_handling():
            return NotImplemented
        enforce_trace_limits()
        array = resolve_argument(<object>call.array)
        call.array = <PyObject*>array
        if is_complex_operand(array):
            if self.is_cwise_op:
                return NotImplemented
            return record_complex_reduction(self.name, &call)
        result = try_small_reduction(self.name, &call)
        if result is not None:
            return result
        if self.stops_early and not self.is_cwise_op and type(array) is cnp.ndarray:
            if cnp.PyArray_SIZE(<cnp.ndarray>array) < MIN_TRACED_SEARCH_SIZE:
                return NotImplemented
        cdef Node x = get_array_node(array), node
        if x is None or not (self.is_cwise_op or matches_numpy(self, x, &call)):
            return NotImplemented
        cdef uint64_t axes = get_axis_mask(<object>call.axis, x.dims.ndim)
        if not cannot_raise_or_warn(x, axes, &call):
            return NotImplemented
        if type(<object>call.axis) is tuple and ("arg" in self.name or self.name == "norm"):
            return NotImplemented
        if self.name == "norm":
            node = create_typed_op_node(
                OPERATIONS["sqrt"], [create_reduction_node("sum_squares", x, axes)], NO_TYPE
            )
            node = node if <object>call.keepdims else squeeze_axes(node, axes)
        else:
            node = build_reduction_graph(self.name, x, axes, &call)
        result = create_lazy_reduction(node, x)
        if self.may_warn:
            result = materialize_value(result)
            return NotImplemented if has_nan(result) else result
        # An integer scalar is likely to be a count or an index, and NumPy checks its arithmetic.
        is_integer = not node.dims.ndim and node.type_code & TYPE_MASK < FLOAT16
        if is_integer or x.dims.size < get_min_deferred_element_count():
            return materialize_value(result)
        return result

    cdef object record_normalization(self, PyObject** args, Py_ssize_t count, PyObject* names):
        keys = <tuple>names if names else ()
        keywords = {key: <object>args[count + i] for i, key in enumerate(keys)}
        array, options = REDUCTION_OPS[self.name].bind(
            [<object>args[i] for i in range(count)], keywords
        )
        enforce_trace_limits()
        cdef Node x = get_array_node(resolve_argument(array))
        if x is None or not x.dims.size or "out" in options:
            return NotImplemented
        for key, value in options.items():
            if key in ("weight", "bias"):
                options[key] = get_array_node(resolve_argument(value))
                if options[key] is None:
                    return NotImplemented
            elif type(value) not in (bool, int, float):
                return NotImplemented
        return create_lazy_reduction(build_normalization_graph(self.normalization, x, options), x)


cdef bint matches_numpy(ReductionRule rule, Node x, const ReductionArguments* call) except -1:
    """Return whether the fused reduction differs from NumPy's only by rounding, and is as fast."""
    cdef int type_index = x.type_code & TYPE_MASK
    name, dtype = rule.name, <object>call.dtype
    if type_index == FLOAT16 or type_index > LONGDOUBLE:  # NumPy's 16-bit partial sums overflow
        return False
    # Whether a product overflows depends on the order of its factors.
    if name == "prod" and (type_index > FLOAT16 or dtype is not None):
        return False
    if name == "norm":
        return FLOAT16 < type_index <= FLOAT64 and (
            x.arity or x.dims.size >= MIN_FULL_SEARCH_SIZE or <object>call.axis is not None
        )
    if dtype is not None and rule.computes_mean and name != "mean":
        return False
    if x.arity:
        return True
    if x.dims.size < MIN_REDUCTION_SIZE and not rule.computes_mean:
        return False
    if rule.stops_early and (type_index == BOOL or <object>call.axis is None or x.dims.ndim == 1):
        return type_index != BOOL and x.dims.size >= MIN_FULL_SEARCH_SIZE
    return True


def build_reduction_function_rules() -> dict:
    rules = {
        getattr(np, name): ReductionRule(name, definition.parameters)
        for name, definition in DEFINITIONS.items() if name not in EAGER_REDUCTIONS
    }
    rules |= {np.amax: rules[np.max], np.amin: rules[np.min]}
    rules[np.linalg.norm] = ReductionRule("norm", "ord axis keepdims")
    for ufunc, name in REDUCTIONS_BY_UFUNC.items():
        rules[getattr(np, ufunc).reduce] = ReductionRule(name, "axis * keepdims", 0)
    for name, definition in DEFINITIONS.items():
        if not definition.skips_nan:
            rules[REDUCTION_OPS[name]] = ReductionRule(
                name, definition.parameters, is_cwise_op=True
            )
    for definition in NORMALIZATIONS:
        name = definition.name
        rules[REDUCTION_OPS[name]] = ReductionRule(name, "", normalization=definition)
    return rules


def build_reduction_method_rules() -> dict:
    return {
        name: ReductionRule(name, definition.parameters)
        for name, definition in DEFINITIONS.items() if hasattr(np.ndarray, name)
    }
