"""The tracing rules of library functions: which are recorded as ops, and which are read-only.

A call of a function without a rule first computes all lazy arrays, since it may have side effects.
A missing rule therefore costs speed, but never changes a result.
"""

import math
import operator
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from cwise._api.elementwise import OPS
from cwise._api.indexing import INDEXING_OPS
from cwise._fuse.rules import (
    complex_functions,
    contractions,
    creation,
    decompositions,
    gathers,
    histograms,
    joins,
    masks,
    scans,
    scatters,
    searches,
    view_functions,
)
from cwise._fuse.rules.decomposition_builder import SizeCriterion
from cwise._fuse.tracer.call_form import CallForm
from cwise._fuse.tracer.reductions import (
    ReductionRule,
    build_reduction_function_rules,
    build_reduction_method_rules,
)
from cwise._ir.operation import OPERATIONS, OPERATIONS_BY_UFUNC, Operation
from cwise._ops.lowering import lower_op
from cwise._ops.reduction_table import REDUCTIONS
from cwise._ops.table import ZERO_DIVISOR_CHECK, PromotionRule

# The libraries whose functions are not rewritten.
EXCLUDED_LIBRARIES = {
    "cupy", "cwise", "dask", "numpy", "pandas", "torch", "xarray", *sys.stdlib_module_names,
}  # fmt: skip
# None of these keywords makes a function in the table write to an array.
READ_ONLY_KEYWORDS = (
    "a_max a_min append atol axes axis axis1 axis2 casting constant_values copy correction ddof"
    " decimals default dtype endpoint equal_nan fill_value indexing indices initial k keepdims kind"
    " left max min minlength mode n ndmin num offset optimize ord order pad_width period prepend"
    " repeats reps retstep right rtol shape shift side sparse stable start step stop subok weights"
    " where argname msg_prefix A M N"
)
ANY_COUNT = 9  # the `max_read_only_arguments` of a function that has no positional `out`


class FunctionRule(NamedTuple):
    """How a call of one function or method is traced."""

    # A call with at most this many positional arguments, all free of side effects, is read-only.
    max_read_only_arguments: int = 0
    call_form: CallForm | None = None  # the op that a call records
    # The op's parameter names, separated by spaces. "_" is a positional-only parameter, and those
    # after "*" are keyword-only.
    parameters: str = ""
    required_count: int = 0  # the number of leading parameters that have no default
    copies: bool = True  # for a cast, the default of `copy`
    # Which lazy arguments need not be computed: "shape" for the first, "order" for the first if it
    # is in C order, and "dtypes" for all positional ones.
    inspected_metadata: str = ""
    ignores_elements: bool = False  # the function does not access the elements of a collection
    takes_class: bool = False  # the second argument is a class, as in `isinstance`
    decomposition: Callable[..., Any] | None = None
    size_criterion: SizeCriterion = SizeCriterion.FIRST_ARGUMENT  # for `decomposition`
    reduction_rule: ReductionRule | None = None


# The key of a table is a function, or the name of a method.
DECOMPOSITION_TABLES = [
    (SizeCriterion.FIRST_ARGUMENT, decompositions.FIRST_ARGUMENT_DECOMPOSITIONS),
    (SizeCriterion.LAZY_ARGUMENT, complex_functions.LAZY_ARGUMENT_DECOMPOSITIONS),
    (SizeCriterion.FIRST_ARGUMENT, complex_functions.FIRST_ARGUMENT_DECOMPOSITIONS),
    (SizeCriterion.LAZY_ARGUMENT, view_functions.LAZY_ARGUMENT_DECOMPOSITIONS),
    *[
        (SizeCriterion.MOVED_ARGUMENT, module.MOVED_ARGUMENT_DECOMPOSITIONS)
        for module in (contractions, creation, joins, view_functions)
    ],
    *[
        (SizeCriterion.ARGUMENT_PRODUCT, module.ARGUMENT_PRODUCT_DECOMPOSITIONS)
        for module in (contractions, creation, joins)
    ],
    *[
        (SizeCriterion.FIRST_ARGUMENT, module.FIRST_ARGUMENT_DECOMPOSITIONS)
        for module in (histograms, masks, scans, scatters, searches)
    ],
    *[
        (SizeCriterion.LARGEST_ARGUMENT, module.LARGEST_ARGUMENT_DECOMPOSITIONS)
        for module in (gathers, scatters, searches)
    ],
    (SizeCriterion.SELECTION_ARGUMENT, masks.SELECTION_DECOMPOSITIONS),
]
# Read-only functions and methods, by the number of positional arguments that precede any `out`.
READ_ONLY_FUNCTIONS = {
    1: "diag fliplr flipud matrix_transpose isscalar linalg.det linalg.inv linalg.cholesky"
    " nonzero flatnonzero real imag angle",
    2: "all any argmax argmin max min amax amin nanmax nanmin ptp median dot vdot inner outer"
    " matmul concatenate stack hstack vstack dstack column_stack linalg.solve take ravel squeeze"
    " expand_dims transpose flip tile triu tril broadcast_to count_nonzero argsort sort"
    " array_equal append finfo iinfo dtype issubdtype copy ascontiguousarray bincount",
    3: "sum prod mean std var nansum nanmean nanstd nanvar cumsum cumprod reshape swapaxes moveaxis"
    " roll repeat split array_split diff tensordot take_along_axis trace zeros ones empty eye"
    " identity tri searchsorted select interp pad rollaxis rot90 diagonal"
    " lib.stride_tricks.sliding_window_view digitize",
    ANY_COUNT: "arange linspace full linalg.norm einsum atleast_1d atleast_2d atleast_3d"
    " broadcast_arrays meshgrid broadcast_shapes isclose allclose cross polyval"
    " float16 float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool_ longdouble"
    " complex64 complex128",
}
READ_ONLY_METHODS = {
    1: "conj conjugate",
    2: "all any argmax argmin max min dot",
    3: "sum prod mean std var cumsum cumprod take",
    ANY_COUNT: "copy diagonal flatten item nonzero ravel repeat reshape squeeze swapaxes tolist"
    " transpose view",
}
READ_ONLY_BUILTINS = [
    abs, bool, complex, divmod, float, int, max, min, pow, range, round, slice, sum,
]  # fmt: skip
SHAPE_ONLY_FUNCTIONS = "shape ndim size can_cast iscomplexobj isrealobj isscalar"
ORDER_ONLY_FUNCTIONS = "empty_like zeros_like ones_like full_like"
# The names of the NumPy functions that may record an op.
OP_NAMES = frozenset(
    [
        name
        for name, value in vars(np).items()
        if isinstance(value, np.ufunc) and not value.signature
    ]
    + ["around", "astype", "clip", "round", "where"]
    + ["diff", "isclose", "nan_to_num", "outer", "ptp", "roll", "select"]
    + ["amax", "amin", "norm", "reduce", *(reduction.name for reduction in REDUCTIONS)]
)


def iter_read_only_rules(names_by_count: dict[int, str]) -> Iterator[tuple[str, FunctionRule]]:
    for count, names in names_by_count.items():
        for name in names.split():
            yield name, FunctionRule(count)


def build_ufunc_rule(
    function: Any, operation: Operation, library: str = "", get_error_modes: Any = None
) -> FunctionRule:
    call_form = CallForm(operation, function, "ufunc", library, get_error_modes)
    count = operation.arity
    # NumPy warns if these two receive `out` by position.
    options = "* out dtype where" if function in (np.maximum, np.minimum) else "out * dtype where"
    return FunctionRule(0 if library else count, call_form, "_ " * count + options, count)


def build_op_rule(
    op_name: str,
    function: Any,
    kind: str,
    max_read_only_arguments: int,
    parameters: str,
    required_count: int,
) -> FunctionRule:
    call_form = CallForm(OPERATIONS[op_name], function, kind)
    return FunctionRule(max_read_only_arguments, call_form, parameters, required_count)


def add_reduction_rules(
    rules: dict[Any, FunctionRule], reduction_rules: dict[Any, ReductionRule]
) -> dict[Any, FunctionRule]:
    return rules | {
        key: rules.get(key, FunctionRule(2))._replace(reduction_rule=reduction_rule)
        for key, reduction_rule in reduction_rules.items()
    }


def add_decompositions(rules: dict[Any, FunctionRule], for_methods: bool) -> None:
    for criterion, table in DECOMPOSITION_TABLES:
        for key, decomposition in table.items():
            if isinstance(key, str) == for_methods:
                rule = rules.get(key, FunctionRule())
                rules[key] = rule._replace(decomposition=decomposition, size_criterion=criterion)


def build_function_rules() -> dict[Any, FunctionRule]:
    """Return the rules of NumPy's, Python's and cwise's functions, by function object."""
    numpy = {
        operator.attrgetter(name)(np): rule
        for name, rule in iter_read_only_rules(READ_ONLY_FUNCTIONS)
    }
    numpy |= {
        getattr(np, name): FunctionRule(ANY_COUNT, inspected_metadata="shape")
        for name in SHAPE_ONLY_FUNCTIONS.split()
    }
    numpy |= {
        getattr(np, name): FunctionRule(ANY_COUNT, inspected_metadata="order")
        for name in ORDER_ONLY_FUNCTIONS.split()
    }
    numpy[np.result_type] = FunctionRule(ANY_COUNT, inspected_metadata="dtypes")
    numpy |= {ufunc: build_ufunc_rule(ufunc, op) for ufunc, op in OPERATIONS_BY_UFUNC.items()}
    for ufunc in (np.fmod, np.reciprocal):  # NumPy warns of an integer zero divisor here too
        definition = OPERATIONS_BY_UFUNC[ufunc].definition._replace(checks=(ZERO_DIVISOR_CHECK,))
        numpy[ufunc] = build_ufunc_rule(ufunc, Operation(definition, lower_op))
    numpy[np.where] = build_op_rule("where", np.where, "function", 3, "_ _ _", 3)
    numpy[np.clip] = build_op_rule("clip", np.clip, "function", 3, "a a_min a_max out", 3)
    numpy[np.round] = numpy[np.around] = build_op_rule("round", np.round, "function", 2, "a", 1)
    numpy[np.astype] = build_op_rule("astype", np.astype, "function", 2, "_ dtype * copy", 1)
    numpy[np.array] = build_op_rule("astype", np.array, "function", 2, "object dtype * copy", 1)
    for function in (np.asarray, np.asanyarray):
        rule = build_op_rule("astype", function, "function", 2, "a dtype", 1)
        numpy[function] = rule._replace(copies=False)
    add_decompositions(numpy, for_methods=False)
    numpy |= {op: numpy[getattr(np, name)] for name, op in INDEXING_OPS.items()}
    python = dict.fromkeys(
        [*READ_ONLY_BUILTINS, *filter(callable, vars(math).values())], FunctionRule(ANY_COUNT)
    )
    python[len] = python[type] = FunctionRule(2, inspected_metadata="shape", ignores_elements=True)
    python[isinstance] = python[len]._replace(takes_class=True)
    python[abs] = FunctionRule(1, CallForm(OPERATIONS["abs"], abs, "operator"), "_", 1)
    cwise_ops = {
        op: FunctionRule(
            op.operation.arity + (op.definition.promotion_rule is PromotionRule.CAST),
            CallForm(op.operation, op, "cwise_op"),
        )
        for op in OPS.values()
    }
    return add_reduction_rules(numpy | python | cwise_ops, build_reduction_function_rules())


def build_method_rules() -> dict[str, FunctionRule]:
    """Return the rules of `ndarray` methods, by name. `self` counts as an argument."""
    methods = dict(iter_read_only_rules(READ_ONLY_METHODS))
    methods["clip"] = build_op_rule("clip", np.ndarray.clip, "method", 3, "_ min max out", 2)
    methods["round"] = build_op_rule("round", np.ndarray.round, "method", 2, "_", 1)
    methods["astype"] = build_op_rule(
        "astype", np.ndarray.astype, "method", ANY_COUNT, "_ dtype * copy", 1
    )
    add_decompositions(methods, for_methods=True)
    return add_reduction_rules(methods, build_reduction_method_rules())


def build_cupy_rules(cupy: Any) -> dict[Any, FunctionRule]:
    rules = {}
    for numpy_ufunc, operation in OPERATIONS_BY_UFUNC.items():
        if type(ufunc := getattr(cupy, numpy_ufunc.__name__, None)) is cupy.ufunc:
            rules[ufunc] = build_ufunc_rule(ufunc, operation, "cupy")
    where = CallForm(OPERATIONS["where"], cupy.where, "function", "cupy")
    return rules | {cupy.where: FunctionRule(0, where, "_ _ _", 3)}


def build_scipy_rules(special: Any) -> dict[Any, FunctionRule]:
    op_names = {"expit": "sigmoid", "log_expit": "log_sigmoid"}
    op_names |= {name: name for name in ("erf", "erfc", "logit", "ndtr", "xlogy")}
    ufuncs = {getattr(special, name): OPERATIONS[op_name] for name, op_name in op_names.items()}
    return {
        function: build_ufunc_rule(function, operation, get_error_modes=special.geterr)
        for function, operation in ufuncs.items()
        if type(function) is np.ufunc
    }


# The function that builds the rules of each optional module, once that module has been imported.
OPTIONAL_LIBRARY_RULES = {"cupy": build_cupy_rules, "scipy.special": build_scipy_rules}
