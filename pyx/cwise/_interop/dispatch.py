"""Dispatches an op on external arrays to the module of the highest `ArrayKind` among them."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from cwise._cpu.single_op import apply_op
from cwise._interop.array_kinds import ArrayKind, get_array_kind, import_interop_module
from cwise._interop.request import OpRequest
from cwise._ir.operation import Operation
from cwise._ops.operand import BFLOAT16_BITS
from cwise._ops.table import PromotionRule
from cwise._ops.validation import convert_dtype, convert_input, convert_mask, convert_output

# Pairs of kinds for which no result type can preserve the metadata of both operands.
INCOMPATIBLE_KINDS = [
    {ArrayKind.TORCH_TENSORS, ArrayKind.MASKED_ARRAYS},
    {ArrayKind.TORCH_TENSORS, ArrayKind.PANDAS_OBJECTS},
    {ArrayKind.TORCH_TENSORS, ArrayKind.DASK_ARRAYS},
    {ArrayKind.TORCH_TENSORS, ArrayKind.XARRAY_OBJECTS},
    {ArrayKind.PANDAS_OBJECTS, ArrayKind.DASK_ARRAYS},
    {ArrayKind.PANDAS_OBJECTS, ArrayKind.XARRAY_OBJECTS},
]


def run_on_ndarrays(request: OpRequest) -> Any:
    """Convert the operands to ndarrays and run the op on the CPU."""
    name, (operation, inputs, out, dtype, where) = request.name, request
    needs_byteswap = dtype is not None and not dtype.isnative
    result = apply_op(
        operation,
        *[convert_input(name, value) for value in inputs],
        out=None if out is None else convert_output(name, out),
        dtype=dtype.newbyteorder("=") if dtype is not None and needs_byteswap else dtype,
        where=where is True or convert_mask(name, where),
    )
    if out is not None:
        return out
    return result.byteswap(inplace=True).view(dtype) if needs_byteswap and result.ndim else result


@cache
def get_op_runner(kind: ArrayKind) -> Callable[[OpRequest], Any]:
    return import_interop_module(kind).run_op if kind else run_on_ndarrays


def dispatch_request(request: OpRequest) -> Any:
    operand_by_kind = {get_array_kind(value): value for value in request.operands}
    if len(operand_by_kind) > 2 or ArrayKind.NDARRAY not in operand_by_kind:
        for pair in INCOMPATIBLE_KINDS:
            if pair <= operand_by_kind.keys():
                first, second = (type(operand_by_kind[kind]).__name__ for kind in sorted(pair))
                raise TypeError(f"{request.name}: cannot mix {first} and {second} operands")
    return get_op_runner(max(operand_by_kind))(request)


def call_on_external_arrays(
    operation: Operation,
    inputs: Sequence[Any],
    out: Any = None,
    dtype: Any = None,
    where: Any = True,
) -> Any:
    """Run `operation`. The result combines the array type, labels and masks of all `inputs`."""
    name = operation.name
    if type(out) is tuple:
        if len(out) != 1:
            raise ValueError(f"{name}: out must hold 1 array, not {len(out)}")
        (out,) = out
    if where is not True and out is None:
        raise TypeError(
            f"{name}: where requires out, or unselected elements would be uninitialized"
        )
    if dtype is not None:
        dtype = convert_dtype(name, dtype)
        if not dtype.isnative and operation.definition.promotion_rule is not PromotionRule.CAST:
            raise TypeError(
                f"{name}: dtype must have native byte order, got {dtype.str!r}; "
                "pass out= with that dtype"
            )
    result = dispatch_request(OpRequest(operation, tuple(inputs), out, dtype, where))
    if isinstance(result, np.ndarray | np.void) and result.dtype is BFLOAT16_BITS:
        raise TypeError(
            f"{name}: dtype torch.bfloat16 requires a tensor operand; use ml_dtypes.bfloat16"
        )
    return result
