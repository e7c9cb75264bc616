# cython: binding=False, always_allow_keywords=False
"""Wraps a function that is not rewritten, so that rewritten code can call it with lazy arrays.

The wrapper records the call as ops if the function's rule allows that. Otherwise it materializes
the arguments and calls the function, after a flush unless the call is known to be read-only.
Arguments follow the vectorcall convention (PEP 590).
"""
cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject

cimport numpy as cnp

from cwise._api.vectorcall cimport (
    PyObject_Vectorcall, PyVectorcall_Call, PyVectorcall_NARGS, enable_vectorcall,
)
from cwise._fuse.hooks.compiled_rules cimport count_keywords
from cwise._fuse.tracer.deferred_stores cimport forward_stored_value
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, Store, get_min_deferred_element_count, has_deferred_stores, has_lazy_arrays,
    has_unmaterialized_values, is_unmaterialized, log_graph_break,
)
from cwise._fuse.tracer.materialization cimport flush, materialize_value
from cwise._fuse.tracer.side_effects cimport has_static_type
from cwise._fuse.tracer.store_execution cimport commit_deferred_stores, execute_store

cnp.import_array()

cdef extern from "Python.h":
    PyObject** PySequence_Fast_ITEMS(object sequence)


@cython.final
@cython.no_gc
@cython.freelist(8)
cdef class CallWrapper:
    cdef void* vectorcall
    cdef object function  # a callable, or the name of a method of `owner`
    cdef CompiledFunctionRule rule  # None for an unknown function
    cdef object owner  # the array of a method call, or None

    def __call__(self, *args, **keywords):
        return PyVectorcall_Call(self, args, keywords)


cdef object create_call_wrapper(object function, CompiledFunctionRule rule, object owner):
    cdef CallWrapper wrapper = CallWrapper.__new__(CallWrapper)
    wrapper.function, wrapper.rule, wrapper.owner = function, rule, owner
    wrapper.vectorcall = <void*>call_function if owner is None else <void*>call_method
    return wrapper


cdef object call_method(CallWrapper wrapper, PyObject** args, size_t nargsf, PyObject* kwnames):
    """The vectorcall function of a method, which prepends the owner to the arguments."""
    cdef Py_ssize_t count = PyVectorcall_NARGS(nargsf), i
    cdef Py_ssize_t total_count = count + count_keywords(kwnames)
    cdef PyObject* owner = <PyObject*>wrapper.owner
    if not total_count:
        return call_function(wrapper, &owner, 1, NULL)
    cdef PyObject** all_args = <PyObject**>PyMem_Malloc((total_count + 1) * sizeof(PyObject*))
    if not all_args:
        raise MemoryError()
    all_args[0] = owner
    for i in range(total_count):
        all_args[i + 1] = args[i]
    try:
        return call_function(wrapper, all_args, count + 1, kwnames)
    finally:
        PyMem_Free(all_args)


cdef object call_function(CallWrapper wrapper, PyObject** args, size_t nargsf, PyObject* kwnames):
    """The vectorcall function, which forwards the values of deferred stores to the arguments."""
    cdef Py_ssize_t count = PyVectorcall_NARGS(nargsf), i
    if kwnames:  # keyword arguments such as `where` are not forwarded
        commit_deferred_stores()
    if not has_deferred_stores():
        return record_or_call(wrapper, args, count, kwnames)
    operands = [forward_stored_value(<object>args[i]) for i in range(count)]
    return record_or_call(wrapper, PySequence_Fast_ITEMS(operands), count, NULL)


cdef inline bint is_eager_cast_input(object value) noexcept:
    """Return whether `value` is a small array or a built-in object, whose cast is never lazy."""
    if type(value) is cnp.ndarray:
        return cnp.PyArray_SIZE(<cnp.ndarray>value) < get_min_deferred_element_count()
    return type(value) is not LazyArray and has_static_type(value)


cdef object record_or_call(
    CallWrapper wrapper, PyObject** args, Py_ssize_t count, PyObject* kwnames
):
    """Try to record an op, a decomposition and a reduction, in that order; else call eagerly."""
    cdef CompiledFunctionRule rule = wrapper.rule
    if rule is not None and not (rule.is_cast and count and is_eager_cast_input(<object>args[0])):
        result = NotImplemented
        if rule.call_form is not None:
            result = rule.record_as_op(args, count, kwnames)
        if result is NotImplemented and rule.decomposition is not None:
            result = rule.record_decomposition(args, count, kwnames)
        if type(result) is Store:
            return execute_store(result)
        if result is not NotImplemented:
            return result
    if rule is not None and rule.reduction_rule is not None:
        result = rule.reduction_rule.record(args, count, kwnames)
        if result is not NotImplemented:
            return result
    return call_eagerly(wrapper, args, count, kwnames)


cdef object call_eagerly(CallWrapper wrapper, PyObject** args, Py_ssize_t count, PyObject* kwnames):
    cdef Py_ssize_t i
    cdef CompiledFunctionRule rule = wrapper.rule
    cdef bint is_method = wrapper.owner is not None, has_meta_argument = False
    if not has_lazy_arrays() and not is_method:
        return PyObject_Vectorcall(wrapper.function, args, count, kwnames)
    if rule is None:
        flush("call to {} may have side effects", wrapper.function)
    log_graph_break("call to {} requires a materialized array", wrapper.function)
    cdef list values = [<object>args[i] for i in range(count + count_keywords(kwnames))]
    for i in range(len(values)):
        meta_array = None
        if rule is not None and i < count and is_unmaterialized(values[i]):
            meta_array = rule.get_meta_argument(values[i], i)
        has_meta_argument |= meta_array is not None
        values[i] = materialize_value(values[i]) if meta_array is None else meta_array
    if rule is not None and (has_meta_argument or has_unmaterialized_values()):
        if not rule.is_read_only_call(values, count, kwnames):
            flush("call to {} may have side effects with these arguments", wrapper.function)
            values = [materialize_value(<object>args[i]) for i in range(len(values))]
    function = getattr(values[0], wrapper.function) if is_method else wrapper.function
    return PyObject_Vectorcall(
        function, PySequence_Fast_ITEMS(values) + is_method, count - is_method, kwnames
    )


# `enable_vectorcall` takes the offset of the field from an instance.
cdef CallWrapper prototype = create_call_wrapper(None, None, None)
enable_vectorcall(prototype, &prototype.vectorcall)
