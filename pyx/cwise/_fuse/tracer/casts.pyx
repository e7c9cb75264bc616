# cython: nonecheck=True
"""Records `astype` and the other functions that convert an array to a dtype."""
cimport numpy as cnp

from cwise._fuse.tracer.complex_pairs cimport is_lazy_complex
from cwise._fuse.tracer.complex_recording cimport record_complex_cast
from cwise._fuse.tracer.lazy_array cimport LazyArray, get_min_deferred_element_count
from cwise._fuse.tracer.operands cimport (
    bind_traced_operand, is_long_long, is_selection, resolve_operand,
)
from cwise._fuse.tracer.recording cimport record_op
from cwise._fuse.tracer.side_effects cimport get_adapter_class
from cwise._fuse.tracer.views cimport is_lazy_view
from cwise._ir.node cimport describe_node
from cwise._ir.operation cimport NO_TYPE, get_requested_type
from cwise._ops.operand cimport TYPE_MASK, Operand, get_dtype

import numpy as np

from cwise._fuse.tracer.numpy_casts import FLOAT_TO_INTEGER_CAST, supports_float_to_integer_cast

cnp.import_array()

cdef CallForm FLOAT_TO_INTEGER_FORM = CallForm(FLOAT_TO_INTEGER_CAST, np.astype, "function")


cdef object record_cast(CallForm call_form, value, dtype, bint always_copies):
    """Record a cast as `record_op` does, or return `value` itself if no copy is needed."""
    if dtype is None and not always_copies and is_lazy_view(value):
        return value
    original, value = value, resolve_operand(value) if type(value) is LazyArray else value
    if is_lazy_complex(value):
        return record_complex_cast(call_form, value, dtype, always_copies)
    cdef int target_type = get_requested_type(dtype), source_type
    cdef Operand operand
    if type(value) is LazyArray and (<LazyArray>value).adapter is not None:
        if not (call_form.is_method and (<LazyArray>value).adapter.follows_numpy):
            return NotImplemented
        describe_node((<LazyArray>value).node, &operand)
    elif type(value) is cnp.ndarray or type(value) is LazyArray:
        if not bind_traced_operand(value, &operand, None):
            return NotImplemented
        if operand.array and operand.is_byteswapped:
            return NotImplemented
    elif (
        call_form.is_method and dtype is not None and get_adapter_class(value) is not None
        and always_copies
    ):
        return record_op(call_form, value, None, None, None, dtype, True)
    else:
        return NotImplemented
    source_type = operand.type_code & TYPE_MASK
    if target_type < 0 or not operand.ndim or is_long_long(dtype, target_type):
        return NotImplemented
    if dtype is None and (call_form.is_method or call_form.function is np.astype):
        return NotImplemented  # here None means float64
    if isinstance(dtype, cnp.dtype) and (<object>dtype).metadata is not None:
        return NotImplemented
    if not always_copies and target_type in (NO_TYPE, source_type):
        return original
    if type(value) is cnp.ndarray and (
        cnp.PyArray_SIZE(<cnp.ndarray>value) < get_min_deferred_element_count()
        or 0 in value.strides
    ):
        return NotImplemented  # NumPy is as fast, or orders zero-stride axes differently
    dtype = get_dtype(source_type) if dtype is None else dtype
    if (
        target_type != NO_TYPE
        and supports_float_to_integer_cast(get_dtype(source_type), get_dtype(target_type))
        and (type(value) is cnp.ndarray or value.adapter is None or is_selection(value))
    ):
        call_form = FLOAT_TO_INTEGER_FORM
    return record_op(call_form, value, None, None, None, dtype, True)
