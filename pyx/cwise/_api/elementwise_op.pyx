"""`Op`, the type of the public element-wise functions. It parses a call and dispatches it."""
cimport cython
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE

from cwise._api.function_base cimport Function
from cwise._api.vectorcall cimport PyVectorcall_NARGS
from cwise._cpu.single_op cimport call_op

from inspect import Parameter, Signature
from numbers import Integral

from cwise._api.op_options import compute_with_options
from cwise._api.ufunc_options import call_with_options
from cwise._interop.dispatch import call_on_external_arrays
from cwise._ir.operation import OPERATIONS
from cwise._ops.table import PromotionRule
from cwise._quantized.tensor import QTensor, call_on_qtensors


cdef object call_with_op_options(Op op, list arguments):
    """Run `round` or `nan_to_num`. The op COPY applies the parameters that all ops have."""
    x, out, dtype, where = arguments[0], arguments[OUT], arguments[DTYPE], arguments[WHERE]
    order, casting = arguments[ORDER], arguments[CASTING]
    if dtype is not None:
        x = COPY(x, dtype=dtype, casting=casting)
    result = compute_with_options(op.name, x, arguments[FIRST_OPTION:][:len(op.definition.options)])
    if out is None and where is True and order is None:
        return result
    return COPY(result, out=out, where=where, order=order, casting=casting)


cdef object parse_and_call(Op op, PyObject** args, size_t nargsf, PyObject* kwnames):
    cdef PyObject* values[PARAMETER_COUNT]
    op.parse_arguments(args, nargsf, kwnames, values)
    if has_op_options(values):
        return call_with_op_options(op, [<object>values[i] for i in range(PARAMETER_COUNT)])
    if has_ufunc_options(op, values):
        arguments = [<object>values[i] for i in range(FIRST_OPTION)]
        return call_with_options(op.operation, arguments[:op.operation.arity], *arguments[OUT:])
    return op.run(
        <object>values[0], <object>values[1], <object>values[2],
        <object>values[OUT], <object>values[DTYPE], <object>values[WHERE],
    )


@cython.final
cdef class Op(Function):
    """An element-wise operation."""

    def __init__(self, Operation operation not None):
        self.operation, self.definition = operation, operation.definition
        self.defaults = self.definition.defaults
        self.takes_dtype = self.definition.promotion_rule is PromotionRule.CAST
        self.parameter_indices = {name: i for i, name in enumerate(self.definition.operands)}
        self.parameter_indices.update(
            out=OUT, dtype=DTYPE, where=WHERE, order=ORDER, casting=CASTING
        )
        for alias, name in self.definition.operand_aliases:
            self.parameter_indices[alias] = self.parameter_indices[name]
        for i, (name, _) in enumerate(self.definition.options):
            self.parameter_indices[name] = FIRST_OPTION + i
        self.initialize(self.definition.name, <void*>parse_and_call)

    @property
    def __signature__(self):
        no_defaults = [Parameter.empty] * (self.operation.arity - len(self.defaults))
        positional = dict(zip(self.definition.operands, [*no_defaults, *self.defaults]))
        keywords = dict(
            self.definition.options, dtype=None, where=True, order="K", casting="same_kind"
        )
        if self.takes_dtype:
            positional["dtype"] = Parameter.empty
            keywords["casting"] = "unsafe"
            del keywords["dtype"]
        positional["out"] = None
        groups = (positional, Parameter.POSITIONAL_OR_KEYWORD), (keywords, Parameter.KEYWORD_ONLY)
        return Signature([
            Parameter(name, kind, default=default)
            for defaults, kind in groups for name, default in defaults.items()
        ])

    cdef int parse_arguments(
        self, PyObject** args, size_t nargsf, PyObject* kwnames, PyObject** values
    ) except -1:
        """Fill `values` with a borrowed reference to each parameter's argument or default."""
        cdef Py_ssize_t count = PyVectorcall_NARGS(nargsf), arity = self.operation.arity, i
        cdef Py_ssize_t required_count = arity - len(self.defaults)
        cdef Py_ssize_t max_count = arity + self.takes_dtype + 1  # `out` may be positional
        cdef int index
        if count > max_count:
            raise TypeError(
                f"{self.name}() takes at most {max_count} positional arguments, got {count}"
            )
        for i in range(PARAMETER_COUNT):
            values[i] = args[i] if i < min(count, arity) else NULL
        if count > arity:
            index = DTYPE if self.takes_dtype else OUT
            if self.name == "round" and isinstance(<object>args[arity], Integral):
                index = FIRST_OPTION  # NumPy's `round(x, decimals)`
            values[index] = args[arity]
        if count > arity + 1:
            values[OUT] = args[arity + 1]
        for i in range(PyTuple_GET_SIZE(<object>kwnames) if kwnames else 0):
            keyword = <object>PyTuple_GET_ITEM(<object>kwnames, i)
            index = self.parameter_indices.get(keyword, -1)
            if index < 0:
                raise TypeError(f"{self.name}() got an unexpected keyword argument {keyword!r}")
            if values[index]:
                raise TypeError(f"{self.name}() got multiple values for argument {keyword!r}")
            values[index] = args[count + i]
        for i in range(PARAMETER_COUNT):
            if values[i]:
                continue
            if i < required_count:
                missing = self.definition.operands[i]
                raise TypeError(f"{self.name}() missing required argument {missing!r}")
            if i < arity:
                values[i] = PyTuple_GET_ITEM(self.defaults, i - required_count)
            else:
                values[i] = get_parameter_default(i)
        return 0

    cdef object run(self, first, second, third, out, dtype, where):
        """Try the fast path for ndarrays and scalars, then dispatch on the argument types."""
        result = call_op(self.operation, first, second, third, out, dtype, where)
        if result is not NotImplemented:
            return result
        if isinstance(out, tuple) and len(out) == 1:
            return self.run(first, second, third, out[0], dtype, where)
        inputs = (first, second, third)[:self.operation.arity]
        for value in (first, second, third, out, where):
            if isinstance(value, QTensor):
                return call_on_qtensors(self.operation, inputs, out, dtype, where)
        return call_on_external_arrays(self.operation, inputs, out, dtype, where)


cdef Op COPY = Op(OPERATIONS["clip"])  # without bounds, it is the identity for every dtype
