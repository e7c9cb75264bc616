"""Delegates ops to classes that override `__array_ufunc__`, such as arrays with physical units."""

from typing import Any

from cwise._interop.array_kinds import ArrayKind, get_array_kind
from cwise._interop.request import OpRequest
from cwise._interop.ufunc_like import UfuncLike, get_array_inputs


def run_op(request: OpRequest) -> Any:
    ufunc, inputs = UfuncLike(request), get_array_inputs(request)
    keywords = {"out": (request.out,)} if request.has_out else {}
    if request.where is not True:
        keywords["where"] = request.where
    operand_by_class = {
        type(x): x for x in request.operands if get_array_kind(x) is ArrayKind.UFUNC_OVERRIDES
    }
    # NumPy's order: subclasses before their base classes, and otherwise left to right.
    classes = sorted(
        operand_by_class, key=lambda cls: -sum(issubclass(cls, other) for other in operand_by_class)
    )
    for cls in classes:
        result = operand_by_class[cls].__array_ufunc__(ufunc, "__call__", *inputs, **keywords)
        if result is not NotImplemented:
            return result
    class_names = " and ".join(cls.__name__ for cls in classes)
    raise TypeError(
        f"{request.name}: __array_ufunc__ of {class_names} returned NotImplemented; "
        "pass a NumPy array"
    )
