"""Determines whether an operation on an object is side-effect free, so runs no user code."""
from cpython.module cimport PyModule_CheckExact, PyModule_GetDict
from cpython.object cimport Py_TPFLAGS_HEAPTYPE, Py_TYPE, PyTypeObject
from cpython.slice cimport PySlice_Check

cimport numpy as cnp

from collections import namedtuple
from types import (
    ClassMethodDescriptorType, FunctionType, MemberDescriptorType, MethodDescriptorType,
    UnionType, WrapperDescriptorType,
)

import numpy as np

from cwise._fuse.rewriter.lazy_imports import LAZY_IMPORT_TYPE
from cwise._fuse.tracer import external_arrays

cnp.import_array()

cdef extern from "python_types.h" namespace "cw":
    bint has_generic_getattr(object value)
    bint has_generic_setattr(object value)
    bint is_descriptor(object value)

cdef extern from "Python.h":
    ctypedef struct PySliceObject:
        PyObject* start
        PyObject* stop
        PyObject* step

cdef extern from "numpy/arrayobject.h":
    bint has_object_references "PyDataType_REFCHK"(cnp.PyArray_Descr* dtype)

cdef enum:
    MAX_CACHED_CLASS_COUNT = 512
    MAX_INSPECTED_LENGTH = 64  # a longer tuple or list is assumed to have side effects

# Descriptors that only bind a function or read a field.
cdef set SIDE_EFFECT_FREE_DESCRIPTORS = {
    FunctionType, MemberDescriptorType, MethodDescriptorType, ClassMethodDescriptorType,
    staticmethod, type(namedtuple("Pair", "first").first),
}
cdef set BUILTIN_COLLECTIONS = {
    bytes, dict, frozenset, list, range, set, str, tuple,
    type({}.items()), type({}.keys()), type({}.values()),
}
cdef dict adapter_classes = {}
cdef object lazy_import_type = LAZY_IMPORT_TYPE


cdef bint is_side_effect_free(object value, int depth=3) except -1:
    """Return whether `value` has only numbers, strings and known arrays, up to `depth` levels."""
    if type(value) is cnp.ndarray:
        return not has_object_references(cnp.PyArray_DESCR(<cnp.ndarray>value))
    if is_number(value) or value is None or type(value) is str or value is ...:
        return True
    if type(value) is type:  # a class defined in Python might be called
        return not (<PyTypeObject*>value).tp_flags & Py_TPFLAGS_HEAPTYPE
    if type(value) is tuple or type(value) is list:
        if len(value) > MAX_INSPECTED_LENGTH:
            return False
        for item in value:
            if not depth or not is_side_effect_free(item, depth - 1):
                return False
        return True
    if PySlice_Check(value):
        bounds = <PySliceObject*>value
        return (
            is_side_effect_free(<object>bounds.start, 0)
            and is_side_effect_free(<object>bounds.stop, 0)
            and is_side_effect_free(<object>bounds.step, 0)
        )
    if is_numpy_scalar(value):
        return type(value) is not np.void
    if type(value) is complex or type(value) is range or isinstance(value, cnp.dtype):
        return True
    adapter = get_adapter_class(value)
    return adapter is not None and adapter.is_side_effect_free(value)


cdef bint is_lazy_import(object value) noexcept:
    return type(value) is lazy_import_type


cdef bint is_isinstance_side_effect_free(object value) except -1:
    """Return whether `isinstance(x, value)` calls no metaclass's `__instancecheck__`."""
    if type(value) is not tuple and type(value) is not UnionType:
        return type(value) is type
    return all([type(x) is type for x in (value if type(value) is tuple else value.__args__)])


cdef bint is_builtin_collection(object value) noexcept:
    """Return whether `len`, `bool` and iteration of `value` run no user code."""
    return type(type(value)) is type and type(value) in BUILTIN_COLLECTIONS


cdef object get_adapter_class(object value):
    """Return the ArrayAdapter class for `value`, or None if it is not a known external array."""
    if has_static_type(value):
        return None
    cdef Py_ssize_t key = <Py_ssize_t>Py_TYPE(value)  # a metaclass may define __hash__
    entry = adapter_classes.get(key)
    if entry is None:
        if len(adapter_classes) >= MAX_CACHED_CLASS_COUNT:
            adapter_classes.clear()
        entry = adapter_classes[key] = type(value), external_arrays.get_adapter_class(type(value))
    return (<tuple>entry)[1]


cdef inline bint is_class_attribute_side_effect_free(PyObject* attribute) except -1:
    """Return whether reading `attribute`, which is NULL if it is missing, runs no user code."""
    return not attribute or not is_descriptor(<object>attribute) or (
        type(type(<object>attribute)) is type
        and type(<object>attribute) in SIDE_EFFECT_FREE_DESCRIPTORS
    )


cdef bint is_getattr_side_effect_free(object owner, str name) except -1:
    if PyModule_CheckExact(owner):
        namespace = <dict>PyModule_GetDict(owner)
        return name in namespace and not is_lazy_import(namespace[name])
    if type(owner) is cnp.ndarray or is_numpy_scalar(owner) or isinstance(owner, cnp.dtype):
        return True
    if type(owner) is type:
        return is_class_attribute_side_effect_free(lookup_class_attribute(owner, name))
    if has_generic_getattr(owner):
        if is_class_attribute_side_effect_free(lookup_class_attribute(type(owner), name)):
            return True
    adapter = get_adapter_class(owner)
    return adapter is not None and adapter.is_getattr_side_effect_free(owner, name)


cdef bint is_setattr_side_effect_free(object owner, str name) except -1:
    cdef PyObject* attribute = lookup_class_attribute(type(owner), name)
    return has_generic_setattr(owner) and (
        not attribute or not is_descriptor(<object>attribute)
        or type(<object>attribute) is MemberDescriptorType
    )


cdef bint is_getitem_side_effect_free(object owner, object key) except -1:
    if not is_side_effect_free(key):
        return False
    if type(owner) is cnp.ndarray or is_builtin_collection(owner):
        return True
    if isinstance(owner, tuple):  # a subclass, such as a namedtuple or `torch.Size`
        getitem = <object>lookup_class_attribute(type(owner), "__getitem__")
        return type(getitem) is WrapperDescriptorType
    adapter = get_adapter_class(owner)
    return adapter is not None and adapter.is_getitem_side_effect_free(owner, key)
