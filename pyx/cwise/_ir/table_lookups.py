"""Builds gathers, searches and interpolation as element-wise nodes that read a table.

Each op has three operands: the offsets or keys, the table's address and the table's length. A
builder returns None if NumPy must run the call.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cwise._ir.buffer_ownership import create_host_leaf
from cwise._ir.instruction_builder import CpuInstructionBuilder
from cwise._ir.lowered_op import SIGNAL_DATA
from cwise._ir.node import Node, create_op_node, create_table_leaf
from cwise._ir.operation import OPERATIONS, Operation
from cwise._kernels import ISA, KERNELS
from cwise._ops.float_mode import in_ieee_mode
from cwise._ops.lowering import SCALAR_STORAGE_DTYPES, LoweringResult
from cwise._ops.operand import TYPE_NAMES, get_dtype_name, get_type_code_name
from cwise._ops.promotion import get_promotion_dtype
from cwise._ops.table import EXACT, OPS, OpDefinition, OperandCheck, PromotionRule

KEYS, ADDRESS, LENGTH = range(3)  # the value indices of the operands
SUBTRACT = OPERATIONS["subtract"]
NARROW_OFFSET_DTYPES = ("int8", "int16", "int32", "uint8", "uint16")
# The dtype of the search kernel for each common dtype of the table and the keys.
SEARCH_DTYPES = {
    np.dtype(char): np.dtype(kernel_char)
    for chars, kernel_char in [("?bhiBH", "i"), ("lI", "l"), ("L", "L"), ("ef", "f"), ("d", "d")]
    for char in chars
}
MAX_WIDENED_TABLE_BYTES = 8 << 20  # of a copy that NumPy's search does not need
# Nanoseconds per element, for a table in the L1 cache.
GATHER_COST, SEARCH_COST, INTERP_COST = 0.3, 2.0, 3.0
RANGE_CHECK = OperandCheck(
    OPS["greater_equal"].list_formulas()[0], IndexError, "index is out of bounds"
)


class TableLayout(NamedTuple):
    """Locates the elements of an array in its memory span. All values are in elements."""

    origin: int  # the offset of the element whose indices are all 0
    strides: tuple[int, ...]
    length: int  # of the span, from the element at the lowest address through that at the highest


def get_table_layout(table: NDArray[Any]) -> TableLayout | None:
    """Return the layout of `table`, or None if the gather kernels cannot read it."""
    dtype, itemsize = table.dtype, table.itemsize
    has_type_code = get_dtype_name(dtype) and dtype.char not in "qQ" and dtype.metadata is None
    if not (has_type_code and dtype.isnative and table.size):
        return None
    if table.strides == (itemsize,):
        return TableLayout(0, (1,), table.size)
    origin, length, strides = 0, 1, []
    for axis_length, byte_stride in zip(table.shape, table.strides, strict=True):
        stride, remainder = divmod(byte_stride if axis_length > 1 else 0, itemsize)
        if remainder:
            return None
        strides.append(stride)
        length += abs(stride) * (axis_length - 1)
        origin += max(-stride, 0) * (axis_length - 1)
    return TableLayout(origin, tuple(strides), length)


def emit_key_cast(builder: CpuInstructionBuilder, type_codes: Sequence[int], dtype: str) -> int:
    type_name = get_type_code_name(type_codes[KEYS])
    return builder.emit_cast(KEYS, SCALAR_STORAGE_DTYPES.get(type_name, type_name), dtype)


def lower_gather(
    builder: CpuInstructionBuilder,
    definition: OpDefinition,
    type_codes: Sequence[int],
    dtype_index: int,
) -> LoweringResult:
    """Emit a gather from a table of the dtype `TYPE_NAMES[dtype_index]`."""
    result_dtype = TYPE_NAMES[dtype_index]
    is_narrow = get_type_code_name(type_codes[KEYS]) in NARROW_OFFSET_DTYPES
    offset_dtype = "int32" if is_narrow else "int64"
    kernel = KERNELS[f"gather_{get_promotion_dtype(result_dtype).itemsize}_bytes", offset_dtype]
    sources = (emit_key_cast(builder, type_codes, offset_dtype), ADDRESS, LENGTH)
    # With SIGNAL_DATA, the kernel receives a flag that it sets if an offset is out of range.
    kernel_data = SIGNAL_DATA if definition.checks else 0
    result = builder.emit_instruction(kernel, sources, result_dtype, GATHER_COST, kernel_data)
    checks = []
    for check in definition.checks:  # offset + length >= 2 * length, in unsigned arithmetic
        offsets = emit_key_cast(builder, type_codes, "int64")
        shifted = builder.emit_kernel("add", "int64", (offsets, LENGTH), "int64")
        limit = builder.emit_kernel("add", "int64", (LENGTH, LENGTH), "int64")
        checks.append((builder.emit_formula(check.formula, "uint64", shifted, limit), check))
    return LoweringResult(result, result_dtype, [offset_dtype, "uint64", "int64"], checks)


def lower_search(
    builder: CpuInstructionBuilder,
    definition: OpDefinition,
    type_codes: Sequence[int],
    dtype_index: int,
) -> LoweringResult:
    """Emit a search in a table of the dtype `TYPE_NAMES[dtype_index]`."""
    dtype = TYPE_NAMES[dtype_index]
    sources = (emit_key_cast(builder, type_codes, dtype), ADDRESS, LENGTH)
    kernel = KERNELS[definition.name, dtype]
    result = builder.emit_instruction(kernel, sources, "int64", SEARCH_COST)
    return LoweringResult(result, "int64", [dtype, "uint64", "int64"])


@cache
@in_ieee_mode
def numpy_interp_uses_fma() -> bool:
    """Return whether NumPy's compiler fused the multiplication and the addition of `interp`."""
    slope = 1 + 2.0**-30  # its square is inexact in float64
    return bool(np.interp(slope, [0, 2], [-1, 2 * slope - 1]) != slope * slope - 1)


def lower_interp(
    builder: CpuInstructionBuilder,
    definition: OpDefinition,
    type_codes: Sequence[int],
    dtype_index: int | None,
) -> LoweringResult:
    sources = (emit_key_cast(builder, type_codes, "float64"), ADDRESS, LENGTH)
    result = builder.emit_instruction(
        KERNELS["interp", "float64"], sources, "float64", INTERP_COST, int(numpy_interp_uses_fma())
    )
    return LoweringResult(result, "float64", ["float64", "uint64", "int64"])


def create_lookup_op(name: str, lowering_function: Any, *checks: OperandCheck) -> Operation:
    definition = OpDefinition(
        name, ("keys", "address", "length"), PromotionRule.CAST, family="", error_bound=EXACT,
        cost=0, doc="", checks=checks,
    )  # fmt: skip
    return Operation(definition, lowering_function)


GATHER = create_lookup_op("gather", lower_gather)
CHECKED_GATHER = create_lookup_op("gather", lower_gather, RANGE_CHECK)
SEARCHES = {side: create_lookup_op(f"search_{side}", lower_search) for side in ("left", "right")}
INTERP = create_lookup_op("interp", lower_interp)


def create_address_leaf(table: NDArray[Any]) -> Node:
    """Return the TABLE leaf of an array that the caller may own."""
    leaf = create_table_leaf(table)
    leaf.has_external_buffer = create_host_leaf(table).has_external_buffer
    return leaf


def build_gather_node(
    table: NDArray[Any], offsets: Node, *, checks_range: bool = False
) -> Node | None:
    """Return the elements of `table` at the integer `offsets` into its span (see TableLayout).

    A negative offset counts from the end of the span, so the offsets into a contiguous vector are
    its indices. One that is out of range reads the last element, or raises IndexError if
    `checks_range`.
    """
    layout = get_table_layout(table)
    if layout is None:
        return None
    if layout.origin:
        table = table[tuple(slice(None, None, -1 if x < 0 else 1) for x in layout.strides)]
    operation = CHECKED_GATHER if checks_range else GATHER
    return create_op_node(
        operation, offsets, create_address_leaf(table), layout.length, dtype=table.dtype
    )


def is_real_vector(value: Any) -> bool:
    return (
        type(value) is np.ndarray
        and value.ndim == 1
        and value.size > 0
        and value.dtype.char in "?bhilqBHILQefd"
    )


def is_ascending(vector: NDArray[Any], allows_trailing_nans: bool = False) -> bool:
    is_ordered = vector[:-1] <= vector[1:]
    if allows_trailing_nans and vector[-1] != vector[-1]:
        is_ordered |= np.isnan(vector[1:])
    return bool(np.count_nonzero(is_ordered) == is_ordered.size)


def convert_search_table(table: Any, keys: Node) -> NDArray[Any] | None:
    """Return `table` as a contiguous vector of a kernel's dtype, or None if there is no kernel."""
    if not (is_real_vector(table) and keys.dtype is not None and keys.dtype.kind in "biuf"):
        return None
    common_dtype = np.promote_types(table.dtype, keys.dtype)
    dtype = SEARCH_DTYPES.get(common_dtype)
    if dtype is None:
        return None
    if dtype != common_dtype and table.size * dtype.itemsize > MAX_WIDENED_TABLE_BYTES:
        return None
    return np.ascontiguousarray(table, dtype) if table.flags.aligned else table.astype(dtype)


def create_search_node(table: NDArray[Any], keys: Node, side: str) -> Node:
    address = create_address_leaf(table)
    return create_op_node(SEARCHES[side], keys, address, len(table), dtype=table.dtype)


@in_ieee_mode
def build_search_node(sorted_table: Any, keys: Node, side: Any = "left") -> Node | None:
    """Return `searchsorted(sorted_table, keys, side)`. This reads the table to check its order."""
    table = convert_search_table(sorted_table, keys)
    if table is None or type(side) is not str or side not in SEARCHES:
        return None
    return create_search_node(table, keys, side) if is_ascending(table, True) else None


@in_ieee_mode
def build_digitize_node(x: Node, bins: Any, right: Any = False) -> Node | None:
    """Return `digitize(x, bins, right)`."""
    table = convert_search_table(bins, x)
    if table is None or type(right) is not bool:
        return None
    side = "left" if right else "right"
    if is_ascending(table):
        return create_search_node(table, x, side)
    table = table[::-1].copy()
    # NumPy finds the direction in float64, in which large integers may all be equal.
    if not is_ascending(table) or float(table[0]) == float(table[-1]):
        return None
    return create_op_node(SUBTRACT, len(table), create_search_node(table, x, side))


@in_ieee_mode
def build_interp_node(
    x: Node, xp: Any, fp: Any, left: Any = None, right: Any = None
) -> Node | None:
    """Return `interp(x, xp, fp, left, right)`. The node reads a copy of `xp` and `fp`."""
    if not (is_real_vector(xp) and is_real_vector(fp) and len(xp) == len(fp) > 1):
        return None
    if x.dtype is None or x.dtype.char not in "?bhilqBHILQefd":
        return None
    limits = fp[0] if left is None else left, fp[-1] if right is None else right
    if not all(isinstance(limit, int | float | np.floating | np.integer) for limit in limits):
        return None
    if ISA == "portable" and numpy_interp_uses_fma():
        return None
    table = np.concatenate([xp, fp, [float(limit) for limit in limits]], dtype=np.float64)
    if not is_ascending(table[: len(xp)]):
        return None
    return create_op_node(INTERP, x, create_table_leaf(table), len(xp))
