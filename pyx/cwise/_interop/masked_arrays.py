"""Ops on NumPy masked arrays.

A result element is masked if any of its operands is masked. Masked elements never raise errors such
as ZeroDivisionError. `data_request` is the request with all masks removed.
"""

from typing import Any

import numpy as np
from numpy.ma import MaskedArray, getmask, getmaskarray, nomask
from numpy.typing import NDArray

from cwise._interop.adapter import ArrayAdapter
from cwise._interop.dispatch import dispatch_request
from cwise._interop.request import OpRequest
from cwise._ops.validation import convert_input, convert_mask, convert_output


def strip_mask(value: Any) -> Any:
    return value.data if isinstance(value, MaskedArray) else value


def compute_result_mask(request: OpRequest, data_request: OpRequest) -> NDArray[np.bool_]:
    """Return the union of the input masks. For `cw.where`, only the selected branch counts."""
    mask = np.zeros(request.broadcast_shapes(*map(np.shape, data_request.operands)), np.bool_)
    input_masks = [getmask(value) for value in request.inputs]
    if request.operation.definition.operands[0] == "condition":
        input_masks[1:] = [np.where(data_request.inputs[0], *input_masks[1:])]
    for input_mask in input_masks:
        if input_mask is not nomask:
            mask |= input_mask
    return mask


def allocate_output(data_request: OpRequest, shape: tuple[int, ...]) -> Any:
    """Return zeros of the result dtype, which is found by running the op on empty inputs."""
    inputs = [
        np.empty_like(x, shape=0) if isinstance(x, np.ndarray) else x for x in data_request.inputs
    ]
    empty_request = data_request._replace(inputs=tuple(inputs), out=None, where=True)
    return np.zeros_like(dispatch_request(empty_request), shape=shape)


def wrap_result(result: Any, mask: NDArray[np.bool_], inputs: tuple[Any, ...]) -> Any:
    """Return `result` with `mask`, and the class and fill value of the first masked input."""
    if mask.all() and not mask.ndim:
        return np.ma.masked
    template = next(
        (x for x in inputs if isinstance(x, MaskedArray) and x is not np.ma.masked), None
    )
    wrapped = MaskedArray(result, mask)
    if template is None:
        return wrapped
    if template.dtype == wrapped.dtype and template.dtype.kind != "V":
        with np.errstate(over="ignore"):  # the default fill value overflows float16
            wrapped.fill_value = template.fill_value
    return wrapped if type(template) is MaskedArray else wrapped.view(type(template))


def run_without_out(request: OpRequest, data_request: OpRequest, mask: NDArray[np.bool_]) -> Any:
    try:
        # An unmasked loop is faster, so the mask is applied only if some element raises.
        result = dispatch_request(data_request)
    except (ArithmeticError, ValueError):
        if not mask.any():
            raise
        result = None
    if result is None:
        result = dispatch_request(
            data_request._replace(out=allocate_output(data_request, mask.shape), where=~mask)
        )
    return wrap_result(result, mask, request.inputs)


def run_with_out(request: OpRequest, data_request: OpRequest, mask: NDArray[np.bool_]) -> Any:
    out = request.out
    if not isinstance(out, MaskedArray) and (mask & request.where).any():
        raise TypeError(
            f"{request.name}: out must be a masked array when inputs have masked elements, "
            f"got {type(out).__name__}"
        )
    if isinstance(out, MaskedArray) and out.hardmask:
        mask |= getmask(out)
    dispatch_request(data_request._replace(where=request.where & ~mask))
    if isinstance(out, MaskedArray):
        out.mask = np.where(request.where, mask, getmaskarray(out))
    return out


def check_writable(name: str, out: Any) -> None:
    if not convert_output(name, out).flags.writeable:
        raise ValueError(f"{name}: out is read-only")
    if (mask := getmask(out)) is not nomask and not mask.flags.writeable:
        raise ValueError(f"{name}: the mask of out is read-only")


def run_op(request: OpRequest) -> Any:
    where = request.where.filled(False) if isinstance(request.where, MaskedArray) else request.where
    request = request._replace(
        inputs=tuple(
            value if isinstance(value, np.ndarray) else convert_input(request.name, value)
            for value in request.inputs
        ),
        where=convert_mask(request.name, where),
    )
    if request.has_out:
        check_writable(request.name, request.out)
    data_request = request.map_operands(strip_mask)
    mask = compute_result_mask(request, data_request)
    return (run_with_out if request.has_out else run_without_out)(request, data_request, mask)


class MaskedArrayAdapter(ArrayAdapter):
    """Masked arrays are never fused, because `numpy.ma` also masks domain errors."""

    @classmethod
    def is_side_effect_free(cls, value: Any) -> bool:
        return (
            type(value) is MaskedArray
            and type(value.data) is np.ndarray
            and not value.dtype.hasobject
        )


ADAPTER_CLASS = MaskedArrayAdapter
