# cython: binding=False, always_allow_keywords=False
"""The hooks that resolve a callee: `f(x)` is rewritten as `resolve_callee(f, flags)(x)`.

The result is the rewritten form of a Python function, a wrapper that records or materializes the
arguments of any other callable, or the callable itself if no argument can be a lazy array.
"""
from cpython.object cimport PyObject

cimport numpy as cnp

from cwise._fuse.hooks.access cimport load_attribute
from cwise._fuse.hooks.call_wrapper cimport create_call_wrapper
from cwise._fuse.hooks.compiled_rules cimport (
    CompiledFunctionRule, get_function_rule, is_read_only_external_attribute,
    set_decomposition_builder,
)
from cwise._fuse.hooks.library_calls cimport (
    bind_decorated_package, resolve_numpy_dispatcher, resolve_python_function,
)
from cwise._fuse.rules.decomposition_builder cimport DecompositionBuilder
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, create_lazy_array, get_min_deferred_element_count, has_deferred_stores,
    has_lazy_arrays, has_unmaterialized_values, is_unmaterialized,
)
from cwise._fuse.tracer.materialization cimport flush, materialize_value
from cwise._fuse.tracer.side_effects cimport (
    get_adapter_class, has_static_type, lookup_class_attribute,
)
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits

import functools
import math

import numpy as np

from cwise._fuse.hooks import access, bound_method, operators
from cwise._fuse.hooks.signatures import accepts_keyword
from cwise._fuse.rewriter.ast_builders import RuntimeBindings
from cwise._fuse.rules import function_table, numpy_sources
from cwise._fuse.rules.decomposition_builder import SizeCriterion
from cwise._fuse.rules.labeled_methods import LABELED_METHODS, record_labeled_method
from cwise._interop.adapter import ScalarReduction

cnp.import_array()

cdef extern from "Python.h":
    bint PyFunction_Check(object value)
    bint PyCFunction_Check(object value)
    PyObject* PyCFunction_GET_SELF(object function)
    bint PyModule_Check(object value)
    bint PyMethod_Check(object value)
    PyObject* PyMethod_GET_FUNCTION(object method)
    PyObject* PyMethod_GET_SELF(object method)
    object PyMethod_New(object function, object instance)

cdef object partial = functools.partial, FusedMethod = bound_method.FusedMethod
cdef object get_bound_method = bound_method.get_bound_method
cdef object NUMPY_DISPATCHER_TYPE = type(np.sum), NUMPY_WHERE = np.where
cdef dict METHOD_RULES = {
    name: CompiledFunctionRule(rule) for name, rule in function_table.build_method_rules().items()
}
# The methods that are recorded as element-wise ops.
cdef set OP_METHODS = {
    name for name, rule in function_table.build_method_rules().items() if rule.call_form
}
cdef set COLLECTION_METHODS = {"append", "get", "items", "keys", "values"}
cdef CompiledFunctionRule LIST_APPEND_RULE = CompiledFunctionRule(
    function_table.FunctionRule(1, ignores_elements=True)
)
cdef CompiledFunctionRule READ_ONLY_RULE = CompiledFunctionRule(
    function_table.FunctionRule(function_table.ANY_COUNT)
)
# By address, since hashing an arbitrary callee may run user code.
cdef dict HELPER_RULES = {
    id(function): CompiledFunctionRule(rule)
    for function, rule in numpy_sources.HELPER_RULES.items()
}


cdef class DecoratedCallable:
    """A callable that `cwise.fuse` wraps, as seen from another fused function that calls it."""

    def __init__(self, function, excerpt):
        self._eager_function = function
        if PyFunction_Check(function):
            self.rewrite = RewrittenFunction(function)
            self.rewrite.excerpt = excerpt

    cdef tuple get_output_keywords(self):
        """Return those of "out" and "where" that the wrapped function does not accept itself."""
        code = None if self.rewrite is None else self._eager_function.__code__
        cdef tuple cache = self.keyword_cache
        if cache is None or cache[0] is not code:
            names = [x for x in ("out", "where") if not accepts_keyword(self._eager_function, x)]
            self.keyword_cache = cache = code, tuple(names)
        return cache[1]

    cdef object get_rewritten(self, int flags):
        """Return the rewritten form of the wrapped callable, or None if it has none."""
        if self.rewrite is None:
            return get_rewritten_callable(self._eager_function, flags | IS_DECORATED)
        rewritten_function = self.rewrite.get_current(RUNTIME)
        return bind_decorated_package(rewritten_function, self.rewrite.package)


cdef inline bint binds_as_function(object value) noexcept:
    """Return whether `value`, as a class attribute, receives the instance as first argument."""
    if isinstance(value, DecoratedCallable):
        return (<DecoratedCallable>value).rewrite is not None
    return PyFunction_Check(value)


cdef object get_rewritten_callable(object function, int flags):
    """Return an equivalent of `function` that accepts and returns lazy arrays, or None."""
    cdef PyObject* call_method
    if PyFunction_Check(function):
        return resolve_python_function(function, flags & IS_DECORATED, RUNTIME)
    if type(function) is NUMPY_DISPATCHER_TYPE:
        return resolve_numpy_dispatcher(function, RUNTIME)
    if has_static_type(function) and not PyMethod_Check(function) and type(function) is not partial:
        return None
    if isinstance(function, DecoratedCallable):
        if flags & MAY_PASS_OUT and (<DecoratedCallable>function).get_output_keywords():
            return None
        return (<DecoratedCallable>function).get_rewritten(flags)
    if PyMethod_Check(function):
        inner = get_rewritten_callable(<object>PyMethod_GET_FUNCTION(function), flags)
        return None if inner is None else PyMethod_New(inner, <object>PyMethod_GET_SELF(function))
    if type(function) is FusedMethod:
        return get_rewritten_callable(get_bound_method(function), flags)
    if type(function) is partial:
        if function.keywords:
            flags |= MAY_PASS_OUT
        inner = get_rewritten_callable(function.func, flags)
        return None if inner is None else partial(inner, *function.args, **function.keywords)
    call_method = lookup_class_attribute(type(function), "__call__")
    if call_method and binds_as_function(<object>call_method):
        inner = get_rewritten_callable(<object>call_method, flags)
        return None if inner is None else PyMethod_New(inner, function)
    return None


cdef inline bint is_single_op(CompiledFunctionRule rule) noexcept:
    """`np.where` is decomposed only with one argument, which that materializes."""
    return rule is not None and rule.call_form is not None and (
        rule.decomposition is None or rule.call_form.function is NUMPY_WHERE
    )


cdef inline bint may_have_rule(object builtin) noexcept:
    """Return whether a built-in function is unbound, or is bound to a module or a ufunc."""
    cdef PyObject* owner = PyCFunction_GET_SELF(builtin)
    return not owner or PyModule_Check(<object>owner) or type(<object>owner) is cnp.ufunc


cpdef object resolve_callee(function, int flags):
    """Return the object to call in place of `function`. This runs before the arguments do."""
    cdef CompiledFunctionRule rule = None
    if type(function) is LazyArray:
        function = materialize_value(function)
    if has_deferred_stores() and not is_single_op(get_function_rule(function)):
        commit_deferred_stores()
    rewritten = None if flags & SKIP_REWRITE else get_rewritten_callable(function, flags)
    if rewritten is not None:
        return rewritten
    if flags & HAS_MATERIALIZED_ARGUMENTS:
        flush("call to {} may have side effects", function)
        return function
    if not PyCFunction_Check(function) or may_have_rule(function):
        rule = get_function_rule(function)
    if flags & ARGUMENTS_RECORD_NO_OPS and not has_lazy_arrays():
        if rule is None or rule.is_eager_only:
            return function
    if rule is None:
        rule = HELPER_RULES.get(<size_t><void*>function)
    return create_call_wrapper(function, rule, None)


cdef bint has_labeled_method(object value, str name) except -1:
    """Return whether `value` is a pandas or xarray object whose method `name` may be recorded."""
    adapter = (<LazyArray>value).adapter if is_unmaterialized(value) else get_adapter_class(value)
    if adapter is None or name not in adapter.labeled_methods:
        return False
    # An eager call would flush the trace, so any size is deferred once the trace has an op.
    min_size = 1 if has_unmaterialized_values() else get_min_deferred_element_count()
    return is_unmaterialized(value) or adapter.should_defer_method(value, name, min_size)


def call_labeled_method(owner, str name, /, *args, **keywords):
    """Record a method of a pandas or xarray object, or else call it eagerly."""
    enforce_trace_limits()
    values = [x if is_unmaterialized(x) else materialize_value(x) for x in (owner, *args)]
    # Materializing one argument may have materialized an earlier one.
    values = [x if is_unmaterialized(x) else materialize_value(x) for x in values]
    if has_labeled_method(values[0], name) and not needs_numpy_error_handling():
        result = record_labeled_method(name, values, keywords)
        if type(result) is ScalarReduction:
            scalar = materialize_value(create_lazy_array(result.node, None))
            if math.isfinite(scalar):
                return result.scalar_type(scalar)
        elif result is not None:
            return create_lazy_array(result.node, result.adapter)
    flush("call to {} may have side effects", name)
    method = getattr(materialize_value(owner), name)
    return create_call_wrapper(method, None, None)(*args, **keywords)


cdef bint has_numpy_method_semantics(object owner) except -1:
    return (
        is_read_only_external_attribute(owner, "shape") and get_adapter_class(owner).follows_numpy
    )


def resolve_method(owner, str name, int flags, /):
    """Return the object to call in place of the method `owner.<name>`."""
    cdef CompiledFunctionRule rule
    if not has_lazy_arrays() and has_static_type(owner) and type(owner) is not cnp.ndarray:
        return resolve_callee(getattr(owner, name), flags)
    if not PyModule_Check(owner):
        commit_deferred_stores()
    if (
        type(owner) is LazyArray and not is_unmaterialized(owner)
        and (<LazyArray>owner).base is None
    ):
        owner = materialize_value(owner)
    if name in LABELED_METHODS and has_labeled_method(owner, name):
        return partial(call_labeled_method, owner, name)
    if type(owner) is cnp.ndarray or type(owner) is LazyArray or (
        name in OP_METHODS and has_numpy_method_semantics(owner)
    ):
        rule = METHOD_RULES.get(name)
        if rule is not None and (
            not rule.is_eager_only or has_lazy_arrays() or not flags & ARGUMENTS_RECORD_NO_OPS
        ):
            return create_call_wrapper(name, rule, owner)
    elif (
        has_lazy_arrays() and name in METHOD_RULES and is_read_only_external_attribute(owner, name)
    ):
        return create_call_wrapper(getattr(owner, name), READ_ONLY_RULE, None)
    elif type(owner) is list and name == "append" and has_lazy_arrays():
        return create_call_wrapper(owner.append, LIST_APPEND_RULE, None)
    elif type(owner) is dict and name in COLLECTION_METHODS and has_lazy_arrays():
        return create_call_wrapper(getattr(owner, name), READ_ONLY_RULE, None)
    return resolve_callee(load_attribute(owner, name), flags)


# `globals()` gives the Python object of a cpdef function.
HOOKS = {"resolve_callee": globals()["resolve_callee"], "resolve_method": resolve_method}
set_decomposition_builder(DecompositionBuilder(HOOKS["resolve_callee"]))
# The functions whose decomposition applies even if no argument is lazy.
DECOMPOSED_NAMES = {
    function.__name__
    for criterion, table in function_table.DECOMPOSITION_TABLES
    for function in table
    if callable(function) and criterion != SizeCriterion.LAZY_ARGUMENT
}
cdef object RUNTIME = RuntimeBindings(
    hooks=access.HOOKS | operators.HOOKS | HOOKS,
    op_names=function_table.OP_NAMES - numpy_sources.SOURCE_NAMES,
    unguarded_names=numpy_sources.SOURCE_NAMES | (DECOMPOSED_NAMES - function_table.OP_NAMES),
    method_names=frozenset({*METHOD_RULES, *LABELED_METHODS, *COLLECTION_METHODS}),
)


def get_runtime_bindings():
    """Return the RuntimeBindings that every rewrite uses."""
    return RUNTIME
