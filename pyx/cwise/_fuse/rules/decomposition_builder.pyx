# cython: nonecheck=True
"""The interface through which a decomposition records ops and inspects lazy arrays.

A decomposition expresses a NumPy function in instructions of the IR. It takes a builder and the
arguments of that function. It returns NotImplemented, which runs NumPy's function, for any
arguments where the results might differ. `_ir/views.pyx` defines layout array.
"""
cimport cython
from libc.stdlib cimport labs

cimport numpy as cnp

from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, create_lazy_array, get_min_deferred_element_count, get_trace_state,
    is_unmaterialized,
)
from cwise._fuse.tracer.materialization cimport create_lazy_sequence, materialize_value
from cwise._fuse.tracer.operands cimport (
    bind_native_array, bind_writable_array, get_input_node, is_long_long,
)
from cwise._fuse.tracer.retained_memory cimport get_buffer_bytes
from cwise._fuse.tracer.store_execution cimport flush_readers
from cwise._fuse.tracer.trace_limits cimport enforce_trace_limits
from cwise._fuse.tracer.views cimport (
    create_lazy_view, get_lazy_layout, is_lazy_view, prepare_view_source, record_view,
)
from cwise._ir.node cimport Node
from cwise._ir.operation cimport get_requested_type
from cwise._ops.operand cimport Operand, get_dtype

cnp.import_array()

cdef enum:
    # The minimum array size for a decomposition, as a multiple of the fusion threshold.
    THRESHOLD_MULTIPLIER = 3
    MAX_NDIM = 8  # leaves room below MAX_MAP_AXES for the axes that a decomposition adds
    MAX_INSPECTED_ITEM_COUNT = 4  # of a sequence argument

cdef Py_ssize_t MAX_SIZE = 1LL << 40  # NumPy raises its own error for a result beyond any memory


cdef Py_ssize_t get_min_decomposed_size() noexcept:
    return THRESHOLD_MULTIPLIER * (get_min_deferred_element_count() - 1)


cdef Py_ssize_t estimate_size(object value, bint counts_integers) except -1:
    """Return the size of an array, or of a sequence's largest array; 1 for anything else.

    With `counts_integers`, return the magnitude of an int and the product of a shape.
    """
    cdef LazyArray lazy_array
    cdef Py_ssize_t size = 1, item_size
    if type(value) is cnp.ndarray:
        return min(cnp.PyArray_SIZE(<cnp.ndarray>value), MAX_SIZE)
    if type(value) is int:
        return min(abs(value), MAX_SIZE) or 1 if counts_integers else 1
    if type(value) is LazyArray:
        lazy_array = value
        if is_unmaterialized(value):
            return lazy_array.node.dims.size
        if lazy_array.value is not None:
            return estimate_size(lazy_array.value, False)
        return estimate_size(lazy_array.items or lazy_array.base, False)
    if type(value) is tuple or type(value) is list:
        for item in value[:MAX_INSPECTED_ITEM_COUNT]:
            if type(item) is int:
                item_size = estimate_size(item, counts_integers)
                size = <Py_ssize_t>min(<double>size * item_size, MAX_SIZE)
            elif type(item) is not tuple and type(item) is not list:
                item_size = estimate_size(item, False)
                size = max(size, item_size)
    return size


cdef bint has_lazy_array(object value) except -1:
    """Return whether `value` is an unmaterialized lazy array, a view of one or a lazy sequence."""
    return type(value) is LazyArray and (<LazyArray>value).value is None


cdef bint is_c_ordered(cnp.ndarray layout) noexcept:
    """Return whether no axis is outside an earlier one in memory."""
    cdef Py_ssize_t inner_stride = 0
    cdef int axis
    for axis in reversed(range(layout.ndim)):
        if layout.shape[axis] > 1:
            if labs(layout.strides[axis]) < inner_stride:
                return False
            inner_stride = labs(layout.strides[axis])
    return True


@cython.final
cdef class DecompositionBuilder:
    def __init__(self, resolve_callee):
        self.resolve_callee = resolve_callee

    def call(self, function, *args, **keywords):
        """Call `function` as rewritten code does: it accepts and may return lazy arrays."""
        return self.resolve_callee(function, 0)(*args, **keywords)

    def is_large(self, element_count, int multiplier=1):
        """Return whether a result of `element_count` elements is worth a decomposition."""
        return max(multiplier * get_min_decomposed_size(), 1) <= element_count < MAX_SIZE

    def is_worth_moving(self, element_count, *values):
        """Like `is_large`, for a result that only rearranges the elements of `values`."""
        is_lazy = any([has_lazy_array(value) for value in values])
        return self.is_large(element_count, 1 if is_lazy else MOVE_MULTIPLIER)

    def is_lazy(self, value):
        """Return whether `value` is a lazy NumPy array, or a view of one."""
        return is_lazy_view(value) or (is_unmaterialized(value) and value.adapter is None)

    def get_dtype(self, dtype):
        """Return the argument `dtype` as a dtype, or None unless a lazy array can have it."""
        cdef int type_index = -1 if dtype is None else get_requested_type(dtype)
        if type_index < 0 or is_long_long(dtype, type_index):
            return None
        result = get_dtype(type_index)
        has_metadata = isinstance(dtype, cnp.dtype) and (<object>dtype).metadata is not None
        return result if (<object>result).kind in "biuf" and not has_metadata else None

    def get_layout(self, value):
        """Return an array with the dtype, shape and strides of `value`, which must not be read.

        Return None unless `value` is a nonempty real-valued NumPy array with 1 to MAX_NDIM axes.
        """
        cdef Operand operand
        layout = get_lazy_layout(value)
        if layout is None:
            layout = materialize_value(value)
            if not bind_native_array(layout, &operand):
                return None
        is_supported = 0 < layout.ndim <= MAX_NDIM and layout.size and layout.dtype.kind in "biuf"
        return layout if is_supported else None

    def get_meta_array(self, value):
        """Like `get_layout`, but also return None unless the axes are in C order."""
        layout = self.get_layout(value)
        return layout if layout is not None and is_c_ordered(layout) else None

    def materialize(self, value):
        return materialize_value(value)

    def get_elements(self, values):
        """Return the elements of a list or a tuple, which may be lazy; `()` for other types."""
        if type(values) is LazyArray and (<LazyArray>values).value is None:
            return (<LazyArray>values).items or ()
        values = materialize_value(values)
        return values if type(values) is list or type(values) is tuple else ()

    def apply_view(self, value, transform):
        """Return `transform(value)`, as a lazy view if possible."""
        view = create_lazy_view(value, transform) if type(value) is LazyArray else None
        return transform(materialize_value(value)) if view is None else view

    def get_node(self, value, int read_count=1):
        """Return the node of an array that `get_layout` accepts, to be read through a view.

        `read_count` is the number of times that each element is expected to be read.
        """
        if is_unmaterialized(value):
            prepare_view_source(value, read_count * (<LazyArray>value).node.dims.size)
        return self.get_operand_node(value)

    def get_operand_node(self, value):
        """Like `get_node`, for the operand of an element-wise op."""
        cdef Operand operand
        if is_lazy_view(value):
            value = record_view(value)
        value = value if is_unmaterialized(value) else materialize_value(value)
        bind_native_array(value, &operand)
        cdef Node node = get_input_node(value, &operand, None)
        get_trace_state().unchecked_input_bytes += get_buffer_bytes(node)
        return node

    def compute_node(self, Node node not None, argument):
        """Return the array of the new `node`, which reads the lazy array `argument`.

        An argument is usually a temporary, so unlike other live arrays it is not also stored.
        """
        result = create_lazy_array(node, None)
        if not is_unmaterialized(argument):
            return materialize_value(result)
        cdef Node argument_node = (<LazyArray>argument).node
        argument_node.handle_count -= 1
        try:
            return materialize_value(result)
        finally:
            argument_node.handle_count += 1

    def prepare_write(self, array):
        """Materialize the readers of `array`, or return False unless a kernel may write to it."""
        cdef Operand operand
        if not bind_writable_array(array, &operand):
            return False
        flush_readers(array)
        return True

    def create_array(self, Node node not None):
        """Return a lazy array for the new `node`."""
        enforce_trace_limits()
        return create_lazy_array(node, None)

    def create_sequence(self, values):
        """Return the tuple or list `values`, which may contain lazy arrays, as a call's result."""
        return create_lazy_sequence(values)
