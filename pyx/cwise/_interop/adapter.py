"""The interface through which `cw.fuse` traces ops on the arrays of another library.

An adapter accepts only the fusible subset: the arrays and ops for which a fused kernel gives the
same result as the library. Every other op runs eagerly, in the library.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Protocol

from cwise._ir.node import Node, create_op_node
from cwise._ir.operation import Operation

# Recording an op on an external array costs more than on an ndarray, so the minimum element count
# for deferring the op is multiplied by this factor.
THRESHOLD_MULTIPLIER = 4
# Attributes and methods that create views of CuPy arrays and PyTorch tensors.
VIEW_ATTRIBUTES = ("T", "reshape", "transpose", "view")


class CallForm(Protocol):
    """The syntax with which user code called an op: operator, ufunc, method or cwise op."""

    operation: Operation
    function: Callable[..., Any]  # executes the call eagerly
    is_cwise_op: bool  # `cw.op(...)`
    is_operator: bool
    is_ufunc: bool
    is_method: bool
    is_divmod: bool  # `//` or `%`


class TracedOperand(NamedTuple):
    """A graph node, and the adapter of the array that the node represents."""

    node: Node
    adapter: Any  # None for a NumPy array or a scalar


class ScalarReduction(NamedTuple):
    """A reduction whose result has `scalar_type` if it is finite, and is eager otherwise."""

    node: Node
    scalar_type: type


# Returns the node of a call, given one node per operand; or None if the call has to run eagerly.
NodeBuilder = Callable[..., Node | None]


class ArrayAdapter:
    """An external array's metadata, such as labels or device, and its library's fusion rules.

    The defaults defer no op and assume that every access may have side effects.
    """

    device: object = None  # equal for nodes that can share a fusion group; None for the host
    follows_numpy = False  # dtype promotion, astype, clip and round behave as in NumPy
    # The methods that `record_method` or `record_reduction` may accept.
    labeled_methods: frozenset[str] = frozenset()
    is_writable = False  # a fused kernel may store into the array
    # Attributes that a lazy array provides without being materialized.
    metadata_attributes: frozenset[str] = frozenset()

    @classmethod
    def should_defer(cls, value: Any, call_form: Any, min_deferred_element_count: int) -> bool:
        """Return whether an op on the array `value` should be recorded for lazy evaluation."""
        return False

    @classmethod
    def should_defer_method(cls, value: Any, name: str, min_deferred_element_count: int) -> bool:
        """Return whether the labeled method `name` of the array `value` should be recorded."""
        return cls.should_defer(value, None, min_deferred_element_count)

    @classmethod
    def unwrap_array(cls, value: Any) -> TracedOperand | None:
        """Return the leaf node and adapter of `value`, or None if `value` is not fusible."""
        return None

    @classmethod
    def copy_array(cls, value: Any) -> Any:
        return deepcopy(value)

    @classmethod
    def is_side_effect_free(cls, value: Any) -> bool:
        """Return whether operators and NumPy functions on `value` call no user code."""
        return False

    @classmethod
    def is_getattr_side_effect_free(cls, value: Any, name: str) -> bool:
        """Return whether the attribute or method `name` of `value` calls no user code."""
        return False

    @classmethod
    def is_getitem_side_effect_free(cls, value: Any, key: Any) -> bool:
        """Return whether `value[key]` calls no user code.

        `key` consists of numbers, strings and slices.
        """
        return False

    def record_method(
        self,
        name: str,
        operands: Sequence[TracedOperand],
        keywords: Mapping[str, Any],
        build_node: NodeBuilder,
    ) -> TracedOperand | None:
        """Return the lazy result of the element-wise method `name`, or None to run it eagerly."""
        return None

    def record_reduction(
        self, name: str, node: Node, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> TracedOperand | ScalarReduction | None:
        """Return the result of the reduction method `name` of `node`, or None to run it eagerly."""
        return None

    def record_op(
        self, call_form: CallForm, operands: Sequence[TracedOperand], dtype: Any
    ) -> TracedOperand | None:
        """Return the lazy result of an op on `operands`, or None to run the op eagerly."""
        return TracedOperand(
            create_op_node(call_form.operation, *(x.node for x in operands), dtype=dtype), self
        )

    def create_meta_array(self, node: Node) -> Any:
        """Return an array with the shape and dtype of `node`, backed by a single element."""
        raise NotImplementedError

    def allocate_result(self, node: Node) -> tuple[Any, Node] | None:
        """Return an output array for `node` and its leaf, or None to let the back end allocate."""
        return None

    def wrap_array(self, array: Any) -> Any:
        """Convert `array`, a result of the back end, to an array of the library."""
        return array

    def can_store(self, call_form: CallForm, operands: Sequence[Any], out: Any) -> bool:
        """Return whether the library allows an op on `operands` to write into `out`."""
        return True

    def mark_written(self, value: Any) -> None:
        """Notify the library that a fused kernel has modified the array `value`."""

    def evaluate(self, name: str, roots: list[Node], log: Any) -> None:
        """Evaluate `roots` on `self.device`. The parameters are those of `_cpu.evaluate`."""
        raise NotImplementedError
