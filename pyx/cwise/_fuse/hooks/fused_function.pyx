# cython: binding=False, always_allow_keywords=False
"""The entry point of a fused function, for callers that are not rewritten.

It runs the rewritten code, handles `out=` and `where=`, and materializes all lazy arrays before it
returns or raises.
"""
from cpython.object cimport PyObject

from cwise._api.vectorcall cimport (
    PyObject_Vectorcall, PyVectorcall_Call, PyVectorcall_NARGS, enable_vectorcall,
)
from cwise._fuse.hooks.call_wrapper cimport create_call_wrapper
from cwise._fuse.hooks.calls cimport MAY_PASS_OUT, DecoratedCallable
from cwise._fuse.hooks.compiled_rules cimport get_function_rule
from cwise._fuse.tracer.lazy_array cimport TraceState, get_trace_state
from cwise._fuse.tracer.materialization cimport flush, materialize_value

cimport numpy as cnp

from functools import partial

from cwise._fuse.hooks import bound_method, out_argument

cnp.import_array()

cdef extern from "python_types.h" namespace "cw":
    bint has_frame_evaluation_hook()

cdef extern from "Python.h":
    object PyMethod_New(object function, object instance)

cdef object FusedMethod = bound_method.FusedMethod
cdef object create_partial = partial.__new__  # much faster than FusedMethod's own constructor


cdef class FusedFunctionBase(DecoratedCallable):
    """The compiled base class of a fused function, which implements calls and method binding."""

    cdef void* vectorcall
    cdef str name  # for error messages

    def __init__(self, function, str name, excerpt):
        DecoratedCallable.__init__(self, function, excerpt)
        self.name = name
        self.vectorcall = <void*>call_fused
        enable_vectorcall(self, &self.vectorcall)

    def __call__(self, *args, **keywords):
        return PyVectorcall_Call(self, args, keywords)

    def __get__(self, instance, owner):
        if self.rewrite is None:
            return self._bind_wrapped(instance, owner)
        if instance is None:
            return self
        if has_frame_evaluation_hook():  # see `call_fused`
            return self._eager_function.__get__(instance, owner)
        return create_partial(FusedMethod, PyMethod_New(self, instance))


cdef object call_fused(FusedFunctionBase fused, PyObject** args, size_t nargsf, PyObject* kwnames):
    """The vectorcall function (PEP 590) of a fused function."""
    cdef TraceState* state = get_trace_state()
    cdef PyObject* outer_stores
    cdef Py_ssize_t count = PyVectorcall_NARGS(nargsf), i
    out, where, keywords, function = None, True, None, None
    if kwnames:
        keywords = {name: <object>args[count + i] for i, name in enumerate(<tuple>kwnames)}
        output_keywords = fused.get_output_keywords()
        out = keywords.pop("out", None) if "out" in output_keywords else None
        where = keywords.pop("where", True) if "where" in output_keywords else True
    # A tool such as torch.compile that compiles the frames it evaluates gets the original code.
    if not has_frame_evaluation_hook():
        function = fused.get_rewritten(MAY_PASS_OUT if keywords else 0)
    if function is None:
        rule = get_function_rule(fused._eager_function)
        function = create_call_wrapper(fused._eager_function, rule, None)
    # Deferred stores exist here only if a finalizer or a signal handler has interrupted another
    # fused call. They belong to that call, so this one must not commit them.
    outer_stores = state.deferred_stores
    state.deferred_stores = NULL
    try:
        if kwnames:
            result = function(*[<object>args[i] for i in range(count)], **keywords)
        else:
            result = PyObject_Vectorcall(function, args, count, NULL)
        if out is not None or where is not True:
            # Transfer the only reference, so that the result is written to `out` alone.
            result_holder, result = [result], None
            result = out_argument.write_results_to_out(fused.name, result_holder, out, where)
        flush(None, None)  # without a reason, since a return is not a graph break
        return materialize_value(result)
    except BaseException:
        # A generator or a traceback may hold lazy arrays.
        flush("function raises an exception", None)
        raise
    finally:
        state.deferred_stores = outer_stores
