cimport cython
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_SIZE

from cwise._fuse.rules.decomposition_builder cimport DecompositionBuilder, SizeCriterion
from cwise._fuse.tracer.call_form cimport CallForm
from cwise._fuse.tracer.lazy_array cimport LazyArray
from cwise._fuse.tracer.reductions cimport ReductionRule


@cython.final
cdef class CompiledFunctionRule:
    cdef int fast_path_argument_count  # of a call that passes only the operands of an op, or -1
    # These attributes are documented in `FunctionRule`.
    cdef CallForm call_form
    cdef object decomposition
    cdef SizeCriterion size_criterion
    cdef ReductionRule reduction_rule
    cdef int max_read_only_arguments, required_count
    cdef bint copies, ignores_elements, takes_class
    cdef bint inspects_shape, inspects_order, inspects_dtypes

    cdef bint is_cast
    cdef bint is_eager_only  # the function never records an op
    # The index in the op's parameter array of each positional and each keyword argument.
    cdef list positional_indices
    cdef dict keyword_indices

    cdef object record_as_op(self, PyObject** args, Py_ssize_t count, PyObject* kwnames)
    cdef object record_decomposition(self, PyObject** args, Py_ssize_t count, PyObject* kwnames)
    cdef bint is_read_only_call(self, list args, Py_ssize_t count, PyObject* kwnames) except -1
    cdef object get_meta_argument(self, LazyArray lazy_array, Py_ssize_t index)


cdef CompiledFunctionRule get_function_rule(object function)
cdef int set_decomposition_builder(DecompositionBuilder builder) except -1
cdef bint is_read_only_external_attribute(object owner, str name) except -1


cdef inline Py_ssize_t count_keywords(PyObject* kwnames) noexcept:
    return PyTuple_GET_SIZE(<object>kwnames) if kwnames else 0
