"""`ReductionOp`, the type of the public reductions and normalization ops.

Its fast path handles a reduction of an ndarray with only `axis`, `dtype`, `keepdims` and `ddof`.
All other calls go to the slow path in `reductions.py`. Bit i of an axis mask selects axis i.
"""
cimport cython
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

cimport numpy as cnp

from cwise._api.function_base cimport Function
from cwise._api.vectorcall cimport PyObject_Vectorcall, PyVectorcall_NARGS
from cwise._cpu.evaluate cimport evaluate
from cwise._cpu.small_reduction cimport run_small_reduction
from cwise._ir.node cimport create_bound_leaf
from cwise._ir.operation cimport get_requested_type
from cwise._ir.reductions cimport build_reduction, get_axis_mask
from cwise._ops.operand cimport Operand, bind_array, has_nonstandard_dtype

cnp.import_array()

cdef extern from "numpy/arrayobject.h":
    Py_ssize_t PyArray_CountNonzero(cnp.ndarray array) except -1

# The index of each parameter's field in `ReductionArguments`.
cdef dict PARAMETER_INDICES = {"a": 0, "axis": 1, "dtype": 2, "keepdims": 3, "ddof": 4}
cdef set SMALL_ARRAY_REDUCTIONS = {"sum", "mean", "max", "min", "argmax", "argmin"}
cdef object DEFAULT_KEEPDIMS = False, DEFAULT_DDOF = 0


@cython.final
cdef class ReductionParser:
    """Parses a vectorcall into `ReductionArguments`."""

    def __init__(self, str parameters):
        """`parameters` are the names after the array. Those after "*" are keyword-only."""
        positional_names = ["a", *parameters.partition("*")[0].split()]
        self.positional_indices = [PARAMETER_INDICES.get(name, -1) for name in positional_names]
        self.keyword_indices = {
            name: PARAMETER_INDICES[name] for name in parameters.split()
            if name in PARAMETER_INDICES
        }

    cdef bint parse_arguments(
        self, PyObject** args, Py_ssize_t count, PyObject* kwnames, ReductionArguments* call
    ) except -1:
        """Fill `call`. Return False if the arguments are invalid or require the slow path."""
        cdef PyObject** values = <PyObject**>call
        cdef Py_ssize_t i
        cdef int index, seen_mask = 0
        if not 0 < count <= len(self.positional_indices):
            return False
        call.axis = call.dtype = <PyObject*>None
        call.keepdims, call.ddof = <PyObject*>DEFAULT_KEEPDIMS, <PyObject*>DEFAULT_DDOF
        for i in range(count + (PyTuple_GET_SIZE(<object>kwnames) if kwnames else 0)):
            if i < count:
                index = self.positional_indices[i]
            else:
                keyword = <object>PyTuple_GET_ITEM(<object>kwnames, i - count)
                index = self.keyword_indices.get(keyword, -1)
            if index < 0 or seen_mask >> index & 1:
                return False
            values[index], seen_mask = args[i], seen_mask | 1 << index
        return type(<object>call.keepdims) is bool and type(<object>call.ddof) is int


cdef bint cannot_raise_or_warn(
    Node x, uint64_t axis_mask, const ReductionArguments* call
) except -1:
    """Whether reducing `x` can neither raise nor warn, except for an all-NaN slice."""
    cdef Py_ssize_t slice_length = 1
    cdef int axis
    for axis in range(x.dims.ndim):
        slice_length *= x.dims.lengths[axis] if axis_mask >> axis & 1 else 1
    dtype = <object>call.dtype
    if dtype is not None and (get_requested_type(dtype) < 0 or cnp.dtype(dtype).char not in "fd"):
        return False
    return axis_mask and x.dims.size and 0 <= <object>call.ddof < slice_length


cdef bint may_warn(str name) except -1:
    """Whether the reduction `name` warns for an all-NaN slice. The result then contains NaN."""
    return name.startswith("nan") and name != "nansum"


cpdef bint has_nan(object result) except -1:
    is_nan = result != result
    return PyArray_CountNonzero(is_nan) != 0 if type(is_nan) is cnp.ndarray else bool(is_nan)


cdef Node build_reduction_graph(
    str name, Node x, uint64_t axis_mask, const ReductionArguments* call
):
    return build_reduction(
        name, x, axis_mask, <object>call.keepdims, <object>call.dtype, <object>call.ddof
    )


cdef object try_small_reduction(str name, const ReductionArguments* call):
    """Reduce a small array to a scalar without building a graph, or return None if unsupported."""
    cdef Operand operand
    if type(<object>call.array) is not cnp.ndarray or name not in SMALL_ARRAY_REDUCTIONS:
        return None
    if <object>call.dtype is not None or <object>call.keepdims is True:
        return None
    if not bind_array(<cnp.ndarray>call.array, &operand):
        return None
    axis = <object>call.axis
    if axis is None or (operand.ndim == 1 and type(axis) is int and get_axis_mask(axis, 1)):
        return run_small_reduction(name, &operand)
    return None


cdef object parse_and_call(ReductionOp op, PyObject** args, size_t nargsf, PyObject* kwnames):
    cdef Py_ssize_t count = PyVectorcall_NARGS(nargsf)
    cdef Operand operand
    cdef uint64_t axis_mask
    cdef ReductionArguments call
    cdef Node node
    if (
        op.parser is not None
        and op.parser.parse_arguments(args, count, kwnames, &call)
        and type(<object>call.array) is cnp.ndarray
        and not has_nonstandard_dtype(<object>call.array)
        and bind_array(<cnp.ndarray>call.array, &operand)
    ):
        result = try_small_reduction(op.name, &call)
        if result is not None:
            return result
        node = create_bound_leaf(<object>call.array, &operand, None)
        axis_mask = get_axis_mask(<object>call.axis, operand.ndim)
        if cannot_raise_or_warn(node, axis_mask, &call) and not (
            type(<object>call.axis) is tuple and "arg" in op.name
        ):
            node = build_reduction_graph(op.name, node, axis_mask, &call)
            evaluate(op.name, [node])
            if not (op.may_warn and has_nan(node.value)):
                return node.value
    return PyObject_Vectorcall(op.slow_path, args, count, kwnames)


@cython.final
cdef class ReductionOp(Function):
    """A reduction or a normalization op."""

    def __init__(self, str name, str parameters, slow_path):
        """`parameters` is as for `ReductionParser`. If it is empty, every call uses `slow_path`."""
        self.slow_path, self.may_warn = slow_path, may_warn(name)
        self.parser = ReductionParser(parameters) if parameters else None
        self.initialize(name, <void*>parse_and_call)
