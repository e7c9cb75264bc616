# cython: binding=False, always_allow_keywords=False
"""Decides which Python callees are rewritten.

The user's modules and the decorated function's own package are always rewritten. A function of any
other installed package is rewritten if an argument is or directly holds a large array. Of the
`EXCLUDED_LIBRARIES`, only the functions in `rules/numpy_sources.py` are, for large ndarrays.
"""
cimport cython
from cpython.object cimport PyObject

from cwise._api.vectorcall cimport (
    PyObject_Vectorcall, PyVectorcall_Call, PyVectorcall_NARGS, enable_vectorcall,
)
from cwise._fuse.hooks.argument_sizes cimport (
    has_large_array, is_large_numpy_call, may_override_numpy_function,
)
from cwise._fuse.hooks.call_wrapper cimport create_call_wrapper
from cwise._fuse.hooks.compiled_rules cimport (
    CompiledFunctionRule, count_keywords, get_function_rule,
)
from cwise._fuse.hooks.rewrite_cache cimport get_package, get_rewritten_function, get_source_rule
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport (
    Store, get_source_location, get_trace_state, has_lazy_arrays,
)
from cwise._fuse.tracer.store_execution cimport execute_store

from cwise._fuse.rules import function_table

cdef extern from "Python.h":
    bint PyFunction_Check(object value)

cdef extern from "python_types.h" namespace "cw":
    T* per_thread[T](T*)

cdef struct DecoratedScope:
    PyObject* package  # of the innermost running decorated function; NULL for the user's modules

cdef frozenset EXCLUDED_LIBRARIES = frozenset(function_table.EXCLUDED_LIBRARIES)


cdef inline object get_decorated_package():
    cdef PyObject* package = per_thread(<DecoratedScope*>NULL).package
    return <object>package if package else None


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class LibraryCall:
    """Stands for a library's function at one call site, until the arguments are known."""

    cdef void* vectorcall
    cdef object function  # the callable that runs if the call is not rewritten
    cdef object implementation  # the Python function to rewrite
    cdef object source_rule  # the SourceRule of a NumPy function; otherwise None
    cdef object runtime

    def __call__(self, *args, **keywords):
        return PyVectorcall_Call(self, args, keywords)


cdef LibraryCall create_library_call(function, implementation, source_rule, runtime):
    cdef LibraryCall call = LibraryCall.__new__(LibraryCall)
    call.function, call.implementation = function, implementation
    call.source_rule, call.runtime = source_rule, runtime
    call.vectorcall = <void*>call_library_function
    return call


cdef bint should_rewrite(LibraryCall call, PyObject** args, Py_ssize_t count) except -1:
    if call.source_rule is not None:
        return (
            is_large_numpy_call(call.source_rule, args, count)
            and (
                call.function is call.implementation
                or not may_override_numpy_function(args, count)
            )
            and not needs_numpy_error_handling()
        )
    if has_large_array(args, count):
        return True
    if get_trace_state().log:
        (<object>get_trace_state().log).add_rewrite_failure(
            get_source_location(), call.function,
            "it belongs to an installed package, and no argument is or holds a large array",
        )
    return False


cdef object call_library_function(
    LibraryCall call, PyObject** args, size_t nargsf, PyObject* kwnames
):
    cdef Py_ssize_t count = PyVectorcall_NARGS(nargsf)
    cdef CompiledFunctionRule rule = get_function_rule(call.function)
    function = None
    if should_rewrite(call, args, count + count_keywords(kwnames)):
        # A decomposition keeps a lazy argument lazy where the source would materialize it.
        if call.source_rule is not None and rule is not None and rule.decomposition is not None:
            result = rule.record_decomposition(args, count, kwnames)
            if result is not NotImplemented:
                return execute_store(result) if type(result) is Store else result
        function = get_rewritten_function(call.implementation, call.runtime)
    if function is None:
        function = call.function
        if has_lazy_arrays() or not (rule is None or rule.is_eager_only):
            function = create_call_wrapper(function, rule, None)
    return PyObject_Vectorcall(function, args, count, kwnames)


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class DecoratedCall:
    """Calls a rewritten function with `package` as the decorated function's package."""

    cdef void* vectorcall
    cdef object rewritten_function, package

    def __call__(self, *args, **keywords):
        return PyVectorcall_Call(self, args, keywords)


cdef object call_in_package(DecoratedCall call, PyObject** args, size_t nargsf, PyObject* kwnames):
    cdef DecoratedScope* scope = per_thread(<DecoratedScope*>NULL)
    cdef PyObject* outer_package = scope.package
    scope.package = NULL
    if call.package is not None:
        scope.package = <PyObject*>call.package
    try:
        return PyObject_Vectorcall(call.rewritten_function, args, nargsf, kwnames)
    finally:
        scope.package = outer_package


cdef object bind_decorated_package(object rewritten_function, object package):
    """Return the callable that runs a decorated function of `package`; None for no rewrite."""
    if rewritten_function is None or package is get_decorated_package():
        return rewritten_function
    cdef DecoratedCall call = DecoratedCall.__new__(DecoratedCall)
    call.rewritten_function, call.package = rewritten_function, package
    call.vectorcall = <void*>call_in_package
    return call


cdef object resolve_python_function(object function, bint is_decorated, object runtime):
    """Return an equivalent of `function` that accepts and returns lazy arrays, or None.

    `is_decorated` is true if `cw.fuse` wraps a method, a partial or an object that calls it.
    """
    package = get_package(function)
    if package is not None and package in EXCLUDED_LIBRARIES:
        source_rule = get_source_rule(function)
        if source_rule is None:
            return None
        return create_library_call(function, function, source_rule, runtime)
    if is_decorated:
        return bind_decorated_package(get_rewritten_function(function, runtime), package)
    if package is None or package is get_decorated_package():
        return get_rewritten_function(function, runtime)
    return create_library_call(function, function, None, runtime)


cdef object resolve_numpy_dispatcher(object dispatcher, object runtime):
    """Like `resolve_python_function`, for a function with `__array_function__` dispatch."""
    implementation = dispatcher._implementation
    source_rule = get_source_rule(implementation) if PyFunction_Check(implementation) else None
    if source_rule is None:
        return None
    return create_library_call(dispatcher, implementation, source_rule, runtime)


# `enable_vectorcall` takes the offset of the field from an instance.
cdef LibraryCall library_prototype = LibraryCall()
cdef DecoratedCall decorated_prototype = DecoratedCall()
enable_vectorcall(library_prototype, &library_prototype.vectorcall)
enable_vectorcall(decorated_prototype, &decorated_prototype.vectorcall)
