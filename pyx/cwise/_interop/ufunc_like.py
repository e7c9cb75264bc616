"""Wraps an op as a ufunc-like callable, which another library applies to its underlying arrays."""

from typing import Any

from cwise._interop.array_kinds import is_external_array
from cwise._interop.dispatch import call_on_external_arrays
from cwise._interop.request import OpRequest
from cwise._ops.validation import convert_input


def is_constant(value: Any) -> bool:
    return value is None or type(value) in (bool, int, float)


def get_array_inputs(request: OpRequest) -> list[Any]:
    """Return the inputs to pass to `UfuncLike(request)`: all except Python scalars and None."""
    return [
        value if is_external_array(value) else convert_input(request.name, value)
        for value in request.inputs
        if not is_constant(value)
    ]


class UfuncLike:
    """A picklable callable with the ufunc attributes that `__array_ufunc__` methods read.

    It binds the Python scalar inputs itself, because a library might convert them to arrays and so
    widen the result dtype.
    """

    signature = None
    nout = 1

    def __init__(self, request: OpRequest) -> None:
        self.operation, self.result_dtype = request.operation, request.dtype
        self.constants = {i: x for i, x in enumerate(request.inputs) if is_constant(x)}
        self.nin = len(request.inputs) - len(self.constants)
        # The prefix stops libraries that dispatch on the name from substituting their own op.
        self.__name__ = f"cwise_{request.name}"

    def __repr__(self) -> str:
        return f"<{self.__name__}>"

    def __call__(self, *arrays: Any, out: Any = None, where: Any = True) -> Any:
        inputs = list(arrays)
        for index, constant in self.constants.items():
            inputs.insert(index, constant)
        return call_on_external_arrays(self.operation, inputs, out, self.result_dtype, where)
