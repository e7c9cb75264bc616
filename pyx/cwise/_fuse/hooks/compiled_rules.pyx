# cython: binding=False, always_allow_keywords=False
"""Looks up the tracing rule of a function, and applies it to the arguments of a call.

The rules are defined in `rules/function_table.py`. Arguments follow the vectorcall convention:
`args` holds `count` positional arguments, then one value for each name in the tuple `kwnames`.
"""
cimport cython
from cpython.tuple cimport PyTuple_GET_ITEM

from cwise._api.elementwise_op cimport (
    DTYPE, OUT, PARAMETER_COUNT, WHERE, Op, get_parameter_default, has_ufunc_options,
)
from cwise._fuse.hooks.access cimport create_meta_array
from cwise._fuse.rules.decomposition_builder cimport (
    ARGUMENT_PRODUCT, LARGEST_ARGUMENT, LAZY_ARGUMENT, MOVE_MULTIPLIER, MOVED_ARGUMENT,
    SELECTION_ARGUMENT, estimate_size, get_min_decomposed_size, has_lazy_array,
)
from cwise._fuse.tracer.casts cimport record_cast
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.operands cimport is_selection
from cwise._fuse.tracer.recording cimport record_op
from cwise._fuse.tracer.side_effects cimport (
    get_adapter_class, is_builtin_collection, is_isinstance_side_effect_free, is_side_effect_free,
)
from cwise._fuse.tracer.uniform_ops cimport try_uniform_op

cimport numpy as cnp

import sys
import types

import numpy as np

from cwise._fuse.rules import decompositions, function_table
from cwise._ops.table import PromotionRule

cnp.import_array()

cdef enum:
    COPY = PARAMETER_COUNT  # the index of a cast's `copy`, after the parameters of an op

cdef dict PARAMETER_INDICES = {"out": OUT, "dtype": DTYPE, "where": WHERE, "copy": COPY}
cdef frozenset READ_ONLY_KEYWORDS = frozenset(function_table.READ_ONLY_KEYWORDS.split())
cdef object accepts_arguments = decompositions.accepts_arguments
cdef DecompositionBuilder decomposition_builder = None


cdef int set_decomposition_builder(DecompositionBuilder builder) except -1:
    """Set the builder that decompositions receive. It depends on a module that imports this one."""
    global decomposition_builder
    decomposition_builder = builder
    return 0


cdef bint is_large_call(SizeCriterion criterion, PyObject** args, Py_ssize_t count) except -1:
    cdef double size = 1
    cdef Py_ssize_t i
    if not count or criterion == LAZY_ARGUMENT:
        return count and type(<object>args[0]) is LazyArray
    if criterion == SELECTION_ARGUMENT:
        return is_selection(<object>args[0])
    for i in range(1, count if criterion == LARGEST_ARGUMENT else 0):
        if estimate_size(<object>args[i], False) >= get_min_decomposed_size():
            return True
    for i in range(count if criterion == ARGUMENT_PRODUCT else 1):
        size *= estimate_size(<object>args[i], criterion == ARGUMENT_PRODUCT)
    if criterion == MOVED_ARGUMENT and not has_lazy_array(<object>args[0]):
        size /= <int>MOVE_MULTIPLIER
    return size >= get_min_decomposed_size()


@cython.final
cdef class CompiledFunctionRule:
    """A `FunctionRule` with C attributes and a parsed parameter list."""

    def __init__(self, rule):
        self.call_form, self.decomposition = rule.call_form, rule.decomposition
        self.reduction_rule = rule.reduction_rule
        self.max_read_only_arguments = rule.max_read_only_arguments
        self.required_count, self.copies = rule.required_count, rule.copies
        self.ignores_elements, self.takes_class = rule.ignores_elements, rule.takes_class
        self.inspects_shape = rule.inspected_metadata == "shape"
        self.inspects_order = rule.inspected_metadata == "order"
        self.inspects_dtypes = rule.inspected_metadata == "dtypes"
        self.is_cast = (
            bool(rule.parameters)
            and self.call_form.operation.definition.promotion_rule is PromotionRule.CAST
        )
        self.fast_path_argument_count = -1
        if self.call_form is not None:
            if self.call_form.operation.definition.promotion_rule is not PromotionRule.CAST:
                self.fast_path_argument_count = self.call_form.operation.arity
        self.is_eager_only = not (self.call_form or self.decomposition or self.reduction_rule)
        self.size_criterion = rule.size_criterion
        indices = [
            (name, PARAMETER_INDICES.get(name, i)) for i, name in enumerate(rule.parameters.split())
        ]
        positional_count = len(rule.parameters.partition("*")[0].split())
        self.positional_indices = [index for _, index in indices[:positional_count]]
        self.keyword_indices = {name: index for name, index in indices if name.isidentifier()}
        self.keyword_indices.pop("_", None)

    cdef object record_as_op(self, PyObject** args, Py_ssize_t count, PyObject* kwnames):
        """Bind the arguments and record one op. Return NotImplemented if they are unsupported."""
        cdef PyObject* values[PARAMETER_COUNT + 1]
        cdef int i, index
        if count == self.fast_path_argument_count and not kwnames:
            result = try_uniform_op(self.call_form, args, False)
            if result is not None:
                return result
        if self.call_form.is_cwise_op:
            (<Op>self.call_form.function).parse_arguments(args, count, kwnames, values)
            if has_ufunc_options(self.call_form.function, values):
                return NotImplemented
        elif count > len(self.positional_indices):
            return NotImplemented
        else:
            for i in range(PARAMETER_COUNT + 1):
                values[i] = NULL
            for i in range(count + count_keywords(kwnames)):
                if i < count:
                    index = self.positional_indices[i]
                else:
                    name = <object>PyTuple_GET_ITEM(<object>kwnames, i - count)
                    index = self.keyword_indices.get(name, -1)
                if index < 0 or values[index]:
                    return NotImplemented
                values[index] = args[i]
            for i in range(PARAMETER_COUNT):
                if not values[i] and i < self.required_count:
                    return NotImplemented
                values[i] = values[i] if values[i] else get_parameter_default(i)
        dtype, out = materialize_value(<object>values[DTYPE]), <object>values[OUT]
        if self.is_cast:
            copies = <object>values[COPY] if values[COPY] else self.copies
            # `np.array(copy=False)` raises if a copy is required, so NumPy must run it.
            if copies is not True and (copies is not False or self.call_form.function is np.array):
                return NotImplemented
            return record_cast(self.call_form, <object>values[0], dtype, copies)
        if type(out) is tuple and len(<tuple>out) == 1 and not self.call_form.is_method:
            out = (<tuple>out)[0]
        return record_op(
            self.call_form, <object>values[0], <object>values[1], <object>values[2], out, dtype,
            <object>values[WHERE],
        )

    cdef object record_decomposition(self, PyObject** args, Py_ssize_t count, PyObject* kwnames):
        """Record the call as several ops. Return NotImplemented if unsupported or unprofitable."""
        if not is_large_call(self.size_criterion, args, count + count_keywords(kwnames)):
            return NotImplemented
        if needs_numpy_error_handling():
            return NotImplemented
        positional = [decomposition_builder, *[<object>args[i] for i in range(count)]]
        keywords = {
            name: <object>args[count + i]
            for i, name in enumerate(<tuple>kwnames if kwnames else ())
        }
        if not accepts_arguments(self.decomposition, len(positional), *keywords):
            return NotImplemented
        try:
            return self.decomposition(*positional, **keywords)
        except BaseException as error:
            # Its frames hold arrays without data, which a tool that prints locals would read.
            raise error.with_traceback(None)

    cdef bint is_read_only_call(self, list args, Py_ssize_t count, PyObject* kwnames) except -1:
        """Return whether the call writes to no array and runs no user code, so needs no flush."""
        if count > self.max_read_only_arguments:
            return False
        if kwnames and not (
            self.max_read_only_arguments and READ_ONLY_KEYWORDS.issuperset(<object>kwnames)
        ):
            return False
        if self.takes_class and count == 2:
            if not is_isinstance_side_effect_free(args[1]):
                return False
            args = args[:1]
        for value in args:
            is_opaque = self.ignores_elements and (
                is_builtin_collection(value) or type(value) is type
            )
            if not (is_opaque or is_side_effect_free(value)):
                if not (self.ignores_elements and is_read_only_external_attribute(value, "shape")):
                    return False
        return not needs_numpy_error_handling()

    cdef object get_meta_argument(self, LazyArray lazy_array, Py_ssize_t index):
        """Return an array without data to pass as argument `index`, or None if data is needed."""
        inspects_first = self.inspects_shape or self.inspects_order
        if not (self.inspects_dtypes or (index == 0 and inspects_first)):
            return None
        if self.inspects_order and lazy_array.node.strides is not None:
            return None
        adapter = lazy_array.adapter
        if adapter is not None and not (self.ignores_elements and adapter.is_writable):
            return None
        return create_meta_array(lazy_array)


cdef bint is_read_only_external_attribute(object owner, str name) except -1:
    """Return whether `owner` is another library's array, and `owner.<name>` has no side effects."""
    adapter = get_adapter_class(owner)
    return adapter is not None and adapter.is_getattr_side_effect_free(owner, name)


cdef dict function_rules = {
    function: CompiledFunctionRule(rule)
    for function, rule in function_table.build_function_rules().items()
}
# Instances of these classes are hashed by identity, so a dict lookup runs no user code.
cdef set function_classes = {type(function) for function in function_rules} | {types.FunctionType}
cdef dict unregistered_libraries = dict(function_table.OPTIONAL_LIBRARY_RULES)
cdef dict modules = sys.modules
cdef Py_ssize_t last_module_count = 0


cdef int register_imported_libraries() except -1:
    """Add the rules of each optional library that has been imported since the last check."""
    global last_module_count
    last_module_count = len(modules)
    for name in [name for name in unregistered_libraries if name in modules]:
        if getattr(modules[name].__spec__, "_initializing", False):
            last_module_count = 0  # check again at the next lookup
            continue
        build_rules = unregistered_libraries.pop(name, lambda _: {})
        for function, rule in build_rules(modules[name]).items():
            function_rules[function] = CompiledFunctionRule(rule)
            function_classes.add(type(function))
    return 0


cdef CompiledFunctionRule get_function_rule(object function):
    """Return the rule of `function`, or None if it has none."""
    if len(modules) != last_module_count:
        register_imported_libraries()
    if type(type(function)) is type and type(function) in function_classes:
        return function_rules.get(function)
    return None
