"""Measures the memory that only lazy ops keep alive, and that eager code would have freed.

An input array is retained if the graph holds every reference to it. Reference counts show this for
any array, whichever function allocated it.
"""
from cpython.object cimport PyObject
from libcpp.unordered_map cimport unordered_map

from cwise._ir.node cimport sort_topologically

cnp.import_array()

cdef extern from "Python.h":
    Py_ssize_t Py_REFCNT(PyObject* value)

cdef enum:
    # The graph may retain this much, plus one array. Eager code needs an operand and a result, so
    # the fused peak stays within twice the eager peak plus 16 MiB.
    MAX_RETAINED_BYTES = 8 << 20


cdef inline PyObject* get_base_array(PyObject* array) noexcept:
    """Return the ndarray that `array` is a view of, or NULL."""
    cdef PyObject* base = cnp.PyArray_BASE(<cnp.ndarray>array)
    return base if base and cnp.PyArray_Check(<object>base) else NULL


cdef Py_ssize_t get_buffer_bytes(Node node) noexcept:
    """Return the size of the allocation that a leaf keeps alive; 0 for an op or a scalar."""
    if type(node.value) is not cnp.ndarray:
        return 0
    cdef PyObject* base = get_base_array(<PyObject*>node.value)
    return cnp.PyArray_NBYTES(<cnp.ndarray>(base if base else <PyObject*>node.value))


cdef bint exceeds_retention_limit(list roots) except -1:
    """Return whether the graph of `roots` alone keeps more memory alive than is allowed."""
    cdef unordered_map[void*, Py_ssize_t] reference_counts  # references from the graph, by array
    cdef Py_ssize_t retained_bytes = 0, largest_bytes = 0, byte_count
    cdef PyObject* array
    cdef Node node
    for node in sort_topologically(roots):
        if node.handle_count or type(node.value) is not cnp.ndarray:
            continue
        array = <PyObject*>node.value
        # If the graph holds every reference to a view, it also holds the view's one to its base.
        while array:
            reference_counts[array] += 1
            if reference_counts[array] != Py_REFCNT(array):
                break
            if cnp.PyArray_CHKFLAGS(<cnp.ndarray>array, cnp.NPY_ARRAY_OWNDATA):
                byte_count = cnp.PyArray_NBYTES(<cnp.ndarray>array)
                retained_bytes += byte_count
                largest_bytes = max(largest_bytes, byte_count)
            array = get_base_array(array)
    return retained_bytes > MAX_RETAINED_BYTES + largest_bytes
