"""Caches the rewritten code of each function on its code object.

A rewritten function runs that code with the original function's globals, closure and defaults.
"""
cimport cython
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF

from cwise._fuse.tracer.lazy_array cimport get_source_location, get_trace_state

import gc
import sys
import warnings
import weakref
from types import ModuleType

from cwise._fuse.rewriter.pipeline import describe_missing_source, rewrite_code
from cwise._fuse.rules.numpy_sources import SOURCE_RULES
from cwise._fuse.rules.packages import find_package

cdef extern from "Python.h":
    PyObject* get_code "PyFunction_GET_CODE"(object function)
    PyObject* get_globals "PyFunction_GET_GLOBALS"(object function)
    PyObject* get_defaults "PyFunction_GET_DEFAULTS"(object function)
    PyObject* get_keyword_defaults "PyFunction_GET_KW_DEFAULTS"(object function)
    PyObject* get_closure "PyFunction_GET_CLOSURE"(object function)
    object PyFunction_NewWithQualName(object code, PyObject* globals, object name)
    int PyFunction_SetDefaults(object function, PyObject* defaults) except -1
    int PyFunction_SetKwDefaults(object function, PyObject* defaults) except -1
    int PyFunction_SetClosure(object function, PyObject* closure) except -1
    int PyUnstable_Code_GetExtra(PyObject* code, Py_ssize_t index, void** value) except -1
    int PyUnstable_Code_SetExtra(PyObject* code, Py_ssize_t index, void* value) except -1

cdef extern from "python_types.h" namespace "cw":
    Py_ssize_t request_code_extra_index()

cdef Py_ssize_t CODE_EXTRA_INDEX = request_code_extra_index()
cdef cython.pymutex insertion_lock
cdef set entries_with_functions = set()  # the entries whose `rewritten_function` is set


@cython.final
cdef class CacheEntry:
    """The cache entry of one code object, which owns the entry through its `co_extra` field."""

    cdef object code  # the rewritten code, or the reason why there is none; None until first use
    cdef object package  # the installed package that contains the code; None for the user's code
    cdef object source_rule  # the SourceRule of a NumPy function on the allow-list, or None
    cdef void* last_function  # the address of the last function seen; never dereferenced
    # Cached once the same function is called twice in a row, until that function is freed.
    cdef object rewritten_function, function_weakref

    def clear_function(self, _=None):
        entries_with_functions.discard(self)
        self.rewritten_function = self.function_weakref = None


def clear_cached_functions(phase, info):
    """Drop the cached functions before a full garbage collection.

    Their closures and globals may refer to the originals, in a cycle that the collector cannot see.
    """
    if entries_with_functions and phase == "start" and info["generation"] == 2:
        for entry in list(entries_with_functions):
            entry.clear_function()


gc.callbacks.append(clear_cached_functions)


cdef inline CacheEntry get_cache_entry(object function):
    cdef void* existing = NULL
    PyUnstable_Code_GetExtra(get_code(function), CODE_EXTRA_INDEX, &existing)
    if existing:
        return <CacheEntry>existing
    cdef CacheEntry entry = CacheEntry()
    entry.package = find_package(function.__globals__)
    if entry.package == "numpy":
        key = function.__globals__["__name__"], function.__code__.co_qualname
        entry.source_rule = SOURCE_RULES.get(key)
    with insertion_lock:
        PyUnstable_Code_GetExtra(get_code(function), CODE_EXTRA_INDEX, &existing)
        if not existing:
            PyUnstable_Code_SetExtra(get_code(function), CODE_EXTRA_INDEX, <void*>entry)
            Py_INCREF(entry)
    return <CacheEntry>existing if existing else entry


cdef object get_package(object function):
    """Return the name of the installed package of `function`, or None if it is the user's.

    A decorator's wrapper belongs to the package of the function whose `__module__` it has copied.
    """
    package = get_cache_entry(function).package
    if package is None or not get_closure(function):
        return package
    module_name = function.__module__
    if type(module_name) is not str or module_name is function.__globals__.get("__name__"):
        return package
    module = sys.modules.get(module_name)
    return find_package(vars(module) if type(module) is ModuleType else {"__name__": module_name})


cdef object get_source_rule(object function):
    return get_cache_entry(function).source_rule


cdef inline bint has_same_bindings(object rewritten_function, object function) noexcept:
    return (
        rewritten_function is not None
        and get_globals(rewritten_function) == get_globals(function)
        and get_closure(rewritten_function) == get_closure(function)
        and get_defaults(rewritten_function) == get_defaults(function)
        and get_keyword_defaults(rewritten_function) == get_keyword_defaults(function)
    )


cdef object create_rewritten_function(object function, object code):
    """Return a function that runs `code` like `function`, or None if `code` is a failure reason."""
    if type(code) is str:
        if get_trace_state().log:
            log = <object>get_trace_state().log
            log.add_rewrite_failure(get_source_location(), function, code)
        return None
    rewritten_function = PyFunction_NewWithQualName(
        code, get_globals(function), function.__qualname__
    )
    if get_defaults(function):
        PyFunction_SetDefaults(rewritten_function, get_defaults(function))
    if get_keyword_defaults(function):
        PyFunction_SetKwDefaults(rewritten_function, get_keyword_defaults(function))
    if get_closure(function):
        PyFunction_SetClosure(rewritten_function, get_closure(function))
    return rewritten_function


cdef object get_rewritten_function(object function, object runtime):
    """Return the rewritten form of an undecorated callee, or None if it runs eagerly."""
    cdef CacheEntry entry = get_cache_entry(function)
    rewritten_function = entry.rewritten_function
    if has_same_bindings(rewritten_function, function):
        return rewritten_function
    if entry.code is None:
        entry.code = rewrite_code(function, runtime)
    rewritten_function = create_rewritten_function(function, entry.code)
    if rewritten_function is not None and entry.last_function == <void*>function:
        function_weakref = weakref.ref(function, entry.clear_function)
        entry.rewritten_function, entry.function_weakref = rewritten_function, function_weakref
        entries_with_functions.add(entry)
    entry.last_function = <void*>function
    return rewritten_function


@cython.final
cdef class RewrittenFunction:
    """The rewritten form of a decorated function, updated if its code or bindings change."""

    def __init__(self, function):
        self.function = function

    cdef object get_current(self, object runtime):
        function, rewritten_function = self.function, self.rewritten_function
        cdef bint has_new_code = get_code(function) != <PyObject*>self.code
        if not has_new_code and has_same_bindings(rewritten_function, function):
            return rewritten_function
        cdef CacheEntry entry = get_cache_entry(function)
        no_source_reason = describe_missing_source(function.__code__) if has_new_code else None
        if entry.code is None or (
            has_new_code and entry.code == no_source_reason and self.excerpt is not None
        ):
            entry.code = rewrite_code(function, runtime, self.excerpt)
        rewritten_function = create_rewritten_function(function, entry.code)
        self.package = get_package(function)
        self.rewritten_function = rewritten_function
        self.code = <object>get_code(function)
        if has_new_code and entry.code == no_source_reason:
            message = f"fuse: {function.__qualname__} runs eagerly: {no_source_reason}"
            warnings.warn(message, RuntimeWarning)
        return rewritten_function
