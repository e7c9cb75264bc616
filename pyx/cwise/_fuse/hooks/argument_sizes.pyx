"""Inspects the arguments of a call to decide whether its callee is rewritten. It runs no user code.

`args` holds `count` values: the positional arguments, then the keyword arguments.
"""
from cpython.list cimport PyList_GetSlice
from cpython.object cimport Py_TPFLAGS_HEAPTYPE, Py_TYPE, PyTypeObject
from cpython.tuple cimport PyTuple_GetSlice

cimport numpy as cnp

from cwise._fuse.hooks.access cimport load_attribute
from cwise._fuse.hooks.compiled_rules cimport get_function_rule, is_read_only_external_attribute
from cwise._fuse.tracer.complex_pairs cimport is_lazy_complex
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, get_min_deferred_element_count, is_unmaterialized,
)
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.side_effects cimport (
    get_adapter_class, is_number, is_numpy_scalar, is_scalar,
)
from cwise._fuse.tracer.views cimport get_lazy_layout, is_lazy_view

import math
from itertools import islice
from types import FunctionType, ModuleType, NoneType

import numpy as np

cnp.import_array()

cdef extern from "Python.h":
    ctypedef struct PyMemberDef:
        const char* name
        int member_type "type"
        Py_ssize_t offset
    ctypedef struct ClassLayout "PyTypeObject":
        PyMemberDef* tp_members
        PyObject* tp_mro
    int Py_T_OBJECT_EX
    object PyMember_GetOne(const char* instance, PyMemberDef* member)
    object PyObject_GenericGetDict(object instance, void* context)

cdef enum:
    # Bounds the time of a call whose argument is a long collection.
    MAX_INSPECTED_VALUE_COUNT = 128

cdef object UFUNC_CALL_FORM = get_function_rule(np.add).call_form
# Besides scalars, the argument types that have no `__array_function__` and contain no array type.
cdef tuple NON_OVERRIDING_TYPES = (
    NoneType, str, complex, range, FunctionType, np.ufunc, np.poly1d, type(np._NoValue),
)


cdef inline object resolve_argument(object value):
    """Return an unmaterialized lazy array, the items of a lazy sequence, or the eager value.

    For a lazy view it returns an ndarray of the same layout, whose data must not be read.
    """
    if type(value) is not LazyArray or is_unmaterialized(value):
        return value
    if is_lazy_view(value):
        return get_lazy_layout(value)
    if (<LazyArray>value).items is not None and (<LazyArray>value).value is None:
        return (<LazyArray>value).items
    return materialize_value(value)


cdef bint is_large_array(object value) except -1:
    """Return whether ops on `value`, which `resolve_argument` has returned, may be lazy."""
    cdef Py_ssize_t min_size = get_min_deferred_element_count()
    if cnp.PyArray_Check(value):
        return cnp.PyArray_SIZE(<cnp.ndarray>value) >= min_size
    if type(value) is LazyArray:
        adapter = (<LazyArray>value).adapter
        if adapter is not None and adapter.device:
            return True
        return (<LazyArray>value).node.dims.size >= min_size
    adapter = get_adapter_class(value)
    if adapter is None:
        return False
    # Ops on GPU, Dask and quantized arrays gain at any size.
    if not adapter.labeled_methods and adapter.should_defer(value, UFUNC_CALL_FORM, min_size):
        return True
    return is_read_only_external_attribute(value, "shape") and math.prod(value.shape) >= min_size


cdef list list_slot_values(object instance):
    """Return the values of the `__slots__` of `instance` that are set."""
    cdef list values = []
    cdef PyMemberDef* member
    for cls in <tuple>(<ClassLayout*>Py_TYPE(instance)).tp_mro:
        if not (<PyTypeObject*>cls).tp_flags & Py_TPFLAGS_HEAPTYPE:
            continue
        member = (<ClassLayout*><PyObject*>cls).tp_members
        while member and member.name:
            if member.member_type == Py_T_OBJECT_EX:
                try:
                    values.append(PyMember_GetOne(<const char*><PyObject*>instance, member))
                except AttributeError:
                    pass
            member += 1
    return values


cdef list list_held_values(object owner):
    """Return the first elements of a tuple, a list or a dict, and the attributes of an instance."""
    cdef list values = list_slot_values(owner)
    if isinstance(owner, tuple):
        values += PyTuple_GetSlice(owner, 0, MAX_INSPECTED_VALUE_COUNT)
    elif isinstance(owner, list):
        values += PyList_GetSlice(owner, 0, MAX_INSPECTED_VALUE_COUNT)
    elif isinstance(owner, dict):
        values += islice(get_dict_values(owner), MAX_INSPECTED_VALUE_COUNT)
    if Py_TYPE(owner).tp_dictoffset and not issubclass(type(owner), (type, ModuleType)):
        attributes = PyObject_GenericGetDict(owner, NULL)
        values += islice(get_dict_values(attributes), MAX_INSPECTED_VALUE_COUNT)
    return values


cdef object get_dict_values = dict.values  # ignores a subclass's override


cdef bint has_large_array(PyObject** args, Py_ssize_t count) except -1:
    """Return whether an argument is a large array, or directly holds one."""
    cdef Py_ssize_t i
    for i in range(count):
        value = resolve_argument(<object>args[i])
        if is_large_array(value):
            return True
        if is_scalar(value) or type(value) is cnp.ndarray or type(value) is LazyArray:
            continue
        for held_value in list_held_values(value):
            if is_large_array(resolve_argument(held_value)):
                return True
    return False


cdef inline bint is_lazy_ndarray(object value) except -1:
    if not is_unmaterialized(value):
        return False
    return (<LazyArray>value).adapter is None or is_lazy_complex(value)


cdef bint is_large_numpy_call(object source_rule, PyObject** args, Py_ssize_t count) except -1:
    """Return whether the NumPy function with this `SourceRule` gains from fusion on `args`."""
    cdef double size = 0, size_product = 1, element_count
    cdef double threshold = get_min_deferred_element_count() - 1
    cdef Py_ssize_t i
    if count and is_integer(<object>args[0]) and source_rule.takes_length:
        return <object>args[0] > threshold * source_rule.threshold_multiplier
    for i in range(count):
        value = resolve_argument(<object>args[i])
        if type(value) is cnp.ndarray:
            element_count = cnp.PyArray_SIZE(<cnp.ndarray>value)
        elif is_lazy_ndarray(value):
            element_count = (<LazyArray>value).node.dims.size
        else:
            continue
        size = max(size, element_count)
        size_product *= element_count
    if max(size, size_product) <= threshold:  # the common case reads no field of the rule
        return False
    if source_rule.rejects_complex and may_have_complex(args, count):
        return False
    if size and source_rule.is_outer_product:
        size = size_product
    return size > threshold * source_rule.threshold_multiplier


cdef bint may_have_complex(PyObject** args, Py_ssize_t count) except -1:
    """Return False if all of `args` are real scalars and real ndarrays."""
    cdef Py_ssize_t i
    for i in range(count):
        value = resolve_argument(<object>args[i])
        if is_number(value):
            continue
        if not (type(value) is cnp.ndarray or is_lazy_ndarray(value) or is_numpy_scalar(value)):
            return True
        if load_attribute(value, "dtype").kind == "c":
            return True
    return False


cdef inline bint is_integer(object value) except -1:
    return type(value) is int or (is_scalar(value) and isinstance(value, cnp.integer))


cdef bint may_override(object value, bint inspects_elements) except -1:
    if type(value) is cnp.ndarray:
        return cnp.PyArray_ISOBJECT(<cnp.ndarray>value)
    if inspects_elements and (type(value) is tuple or type(value) is list):
        return len(value) > MAX_INSPECTED_VALUE_COUNT or any(
            [may_override(resolve_argument(x), False) for x in value]
        )
    if is_scalar(value) or is_lazy_ndarray(value):
        return False
    return not any([type(value) is cls for cls in NON_OVERRIDING_TYPES])


cdef bint may_override_numpy_function(PyObject** args, Py_ssize_t count) except -1:
    """Return whether `__array_function__` dispatch may find a type other than `ndarray`."""
    cdef Py_ssize_t i
    for i in range(count):
        if may_override(resolve_argument(<object>args[i]), True):
            return True
    return False
