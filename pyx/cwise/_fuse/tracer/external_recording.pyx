# cython: nonecheck=True
"""Records an op that has a complex operand, a QTensor or an array of another library."""
from cwise._fuse.tracer.call_form cimport log_fallback
from cwise._fuse.tracer.complex_recording cimport is_complex_operand, record_complex_op
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport (
    LazyArray, Store, create_lazy_array, get_min_deferred_element_count, has_unmaterialized_values,
    is_unmaterialized, register_node,
)
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._fuse.tracer.side_effects cimport get_adapter_class
from cwise._fuse.tracer.store_recording cimport create_store, replace_lazy_node
from cwise._ir.node cimport Node

from cwise._fuse.tracer import external_arrays, materialization


cdef object record_external_op(CallForm call_form, tuple values, out, dtype, where):
    """Return a lazy array, `out` or a Store; or NotImplemented if the op has to run eagerly."""
    cdef Node node
    for value in values:
        if is_complex_operand(value):
            if where is not True or dtype is not None:
                return NotImplemented
            out = out if is_unmaterialized(out) else materialize_value(out)
            return record_complex_op(call_form, values, out)
    for value in values:
        if type(value) is LazyArray:
            adapter = (<LazyArray>value).adapter
        else:
            adapter = get_adapter_class(value)
        if adapter is not None:
            break
    else:
        return log_fallback(call_form, "no matching kernel for", values)
    if (
        (out is None and where is not True)
        or (not call_form.is_cwise_op and needs_numpy_error_handling())
    ):
        return NotImplemented
    # An eager op would flush the trace, so any size is deferred once the trace has an op.
    min_size = 1 if has_unmaterialized_values() else get_min_deferred_element_count()
    result = external_arrays.record_op(
        call_form, values, dtype, min_size, materialization.materialize_value
    )
    if result is None:
        return log_fallback(call_form, "fusion is unsupported or unprofitable for", values)
    node, adapter = result
    if out is None:
        return create_lazy_array(node, adapter)
    if is_unmaterialized(out) and where is True:
        if external_arrays.can_replace(result, (<LazyArray>out).node, (<LazyArray>out).adapter):
            return replace_lazy_node(out, node, out)
    leaves = external_arrays.create_output_leaves(
        call_form, result, values, materialize_value(out), materialize_value(where)
    )
    if leaves is None:
        return NotImplemented
    cdef Store store = create_store(
        register_node(node), leaves[0], materialize_value(out), leaves[1]
    )
    store.adapter = adapter
    return store
