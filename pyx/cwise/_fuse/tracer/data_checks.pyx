# cython: nonecheck=True
"""Checks an op's divisor or exponent when the op is recorded, so that no lazy op can raise."""
from cwise._fuse.tracer.lazy_array cimport create_lazy_array, register_node
from cwise._fuse.tracer.materialization cimport materialize_value
from cwise._ir.node cimport create_leaf, create_typed_op_node
from cwise._ir.operation cimport NO_TYPE
from cwise._ir.reductions cimport build_reduction, get_axis_mask

import numpy as np

from cwise._ir.operation import OPERATIONS
from cwise._ops.table import NEGATIVE_EXPONENT_CHECK, ZERO_DIVISOR_CHECK

cdef Operation LOGICAL_AND = OPERATIONS["logical_and"], WHERE = OPERATIONS["where"]
# For each tuple of checks: the comparison of the last operand with 0 that is true on failure.
cdef dict COMPARISONS = {
    (ZERO_DIVISOR_CHECK,): OPERATIONS["equal"], (NEGATIVE_EXPONENT_CHECK,): OPERATIONS["less"],
}
cdef dict unchecked_operations = {}


cdef Operation get_unchecked_operation(Operation operation):
    """Return the op without checks. Its result is unspecified where a check would fail."""
    if operation not in unchecked_operations:
        definition = operation.definition._replace(checks=())
        unchecked = Operation(definition, operation.lowering_function)
        unchecked_operations.setdefault(operation, unchecked)
    return unchecked_operations[operation]


cdef bint has_invalid_element(Operation comparison, Node operand, Node mask) except -1:
    """Evaluate `any(comparison(operand, 0) & mask)` in one read-only pass."""
    cdef Node failures = register_node(
        create_typed_op_node(comparison, [operand, create_leaf(0)], NO_TYPE)
    )
    if mask is not None:
        failures = register_node(create_typed_op_node(LOGICAL_AND, [failures, mask], NO_TYPE))
    if failures.dims.ndim:
        failures = build_reduction(
            "any", failures, get_axis_mask(None, failures.dims.ndim), keepdims=False
        )
    return materialize_value(create_lazy_array(failures, None))


cdef Node run_data_check(Operation operation, list operands, Node mask, bint zero_gives_zero):
    """Check the elements that `mask` selects, and return the op's node; None to run it eagerly.

    With `zero_gives_zero`, a zero divisor has NumPy's outcome: 0 and a RuntimeWarning.
    """
    cdef Node last_operand = operands[len(operands) - 1], node, result
    cdef Operation comparison = COMPARISONS.get(operation.definition.checks)
    if comparison is None:
        return None
    cdef bint is_invalid = has_invalid_element(comparison, last_operand, mask)
    if is_invalid and not zero_gives_zero:
        return None
    node = create_typed_op_node(get_unchecked_operation(operation), operands, NO_TYPE)
    if not is_invalid:
        return node
    zero = np.zeros(1, node.dtype)
    getattr(np, operation.name)(zero, zero)  # NumPy issues its warning for the caller's line
    result = create_typed_op_node(
        WHERE, [last_operand, register_node(node), create_leaf(0)], NO_TYPE
    )
    result.strides = node.strides
    return result
