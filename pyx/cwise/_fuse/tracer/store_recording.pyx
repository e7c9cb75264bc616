# cython: nonecheck=True
"""Records writes into ndarrays and into lazy arrays."""
from cwise._fuse.tracer.complex_pairs cimport (
    create_part_stores, get_parts, get_selection_mask, is_complex_ndarray, is_lazy_complex,
)
from cwise._fuse.tracer.error_state cimport needs_numpy_error_handling
from cwise._fuse.tracer.lazy_array cimport is_unmaterialized, register_node
from cwise._fuse.tracer.operands cimport (
    bind_traced_operand, bind_writable_array, compute_broadcast_size, resolve_operand,
)
from cwise._ir.buffer_ownership cimport has_external_buffer
from cwise._ir.node cimport (
    COMPRESS, create_bound_leaf, create_compress_node, create_store_node, create_typed_op_node,
    describe_node, have_same_shape,
)
from cwise._ir.operation cimport Operation
from cwise._ops.operand cimport TYPE_MASK, Operand

import numpy as np

from cwise._fuse.tracer.numpy_casts import FLOAT_TO_INTEGER_CAST, supports_float_to_integer_cast
from cwise._fuse.tracer.numpy_semantics import cast_matches_numpy
from cwise._ir.operation import OPERATIONS

cdef enum:
    MAX_OVERLAP_WORK = 10000  # candidate solutions that `np.may_share_memory` considers

cdef Operation ASTYPE = OPERATIONS["astype"]


cdef object replace_lazy_node(LazyArray target, Node node, object out):
    """Overwrite the unmaterialized `target` by replacing its node.

    Return `out`, or NotImplemented if the shapes differ.
    """
    cdef Node old_node = target.node
    if not have_same_shape(old_node, node):
        return NotImplemented
    if node.type_code != old_node.type_code:
        node = create_typed_op_node(ASTYPE, [register_node(node)], old_node.type_code & TYPE_MASK)
    node.strides = old_node.strides
    register_node(node)
    target.set_node(
        create_compress_node(node, old_node.second) if old_node.kind == COMPRESS else node
    )
    return out


cdef Store create_store(Node root, Node target, object result, Node mask):
    cdef Store store = Store.__new__(Store)
    store.nodes, store.result = [create_store_node(root, target, mask)], result
    store.name = root.operation.name if root.operation is not None else "fuse"
    return store


cdef object create_complex_store(tuple parts, object target, object result, Node mask):
    """Return the Store that writes `parts` into the complex ndarray `target`, or NotImplemented."""
    cdef Operand source, destination
    cdef Node real = parts[0], imag = parts[1]
    real_view = target.real if is_complex_ndarray(target) else None
    if not bind_writable_array(real_view, &destination) or np.may_share_memory(
        real_view, target.imag, MAX_OVERLAP_WORK
    ):
        return NotImplemented
    describe_node(real, &source)
    if not destination.ndim or compute_broadcast_size(&source, 1, &destination) <= 0:
        return NotImplemented
    if (real.has_external_buffer or imag.has_external_buffer) and has_external_buffer(target):
        return NotImplemented
    cdef Store store = Store.__new__(Store)
    store.nodes = create_part_stores(get_parts(parts, target.dtype), target, mask)
    store.name, store.result = "fuse", result
    return store


cdef object record_store(value, target):
    """Return the Store for `target[...] = value`, or NotImplemented."""
    cdef Operand operands[2]
    value = resolve_operand(value) if type(value) is LazyArray else value
    if is_lazy_complex(value):
        if get_selection_mask(value) is not None or needs_numpy_error_handling():
            return NotImplemented
        return create_complex_store((<LazyArray>value).node.operands, target, None, None)
    if not (is_unmaterialized(value) and bind_traced_operand(value, &operands[0], None)):
        return NotImplemented
    cdef Node node = (<LazyArray>value).node
    if not bind_writable_array(target, &operands[1]):
        return NotImplemented
    if compute_broadcast_size(operands, 1, &operands[1]) <= 0:
        return NotImplemented
    if not operands[1].ndim or (node.has_external_buffer and has_external_buffer(target)):
        return NotImplemented
    if node.type_code & TYPE_MASK != operands[1].type_code:
        # NumPy has other cast rules for scalars.
        if needs_numpy_error_handling() or not node.dims.ndim:
            return NotImplemented
        cast = ASTYPE
        if supports_float_to_integer_cast(node.dtype, target.dtype):
            cast = FLOAT_TO_INTEGER_CAST
        elif not cast_matches_numpy(node.dtype, target.dtype):
            return NotImplemented
        node = register_node(create_typed_op_node(cast, [node], operands[1].type_code))
    return create_store(node, create_bound_leaf(target, &operands[1], node.dims), None, None)
