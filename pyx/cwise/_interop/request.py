"""The arguments of one element-wise op call, as passed between the interop modules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cwise._ir.operation import Operation


class OpRequest(NamedTuple):
    operation: Operation
    inputs: tuple[Any, ...]
    out: Any  # None to allocate the result
    dtype: np.dtype[Any] | None
    where: Any

    @property
    def name(self) -> str:
        return self.operation.name

    @property
    def operands(self) -> tuple[Any, ...]:
        return (*self.inputs, self.out, self.where)

    @property
    def has_out(self) -> bool:
        return self.out is not None

    def map_operands(self, convert: Callable[[Any], Any]) -> "OpRequest":
        """Return a copy of the request with `convert` applied to the inputs, `out` and `where`."""
        inputs, out, where = map(convert, self.inputs), convert(self.out), convert(self.where)
        return OpRequest(self.operation, tuple(inputs), out, self.dtype, where)

    def reject_out(self, reason: str) -> None:
        if self.has_out:
            raise TypeError(f"{self.name}: out= and where= are not supported, because {reason}")

    def broadcast_shapes(self, *shapes: tuple[int, ...]) -> tuple[int, ...]:
        try:
            return np.broadcast_shapes(*shapes)
        except ValueError:
            shape_list = " ".join(str(shape) for shape in shapes if shape)
            raise ValueError(f"{self.name}: shapes {shape_list} do not broadcast") from None
