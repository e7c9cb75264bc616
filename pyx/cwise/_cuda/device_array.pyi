from collections.abc import Sequence
from typing import Any

import numpy as np

from cwise._ir.node import Node

class DeviceArray:
    owner: Any
    argument_word: int
    cache_key: object
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    type: int
    type_code: int
    def __init__(
        self,
        owner: Any,
        pointer: int,
        shape: Sequence[int],
        strides: Sequence[int],
        dtype: np.dtype[Any],
    ) -> None: ...
    def create_leaf(self) -> Node: ...
    def overlaps_itself(self) -> bool: ...

class DeviceIterationSpace:
    shape: tuple[int, ...]
    size: int
    def __init__(
        self,
        name: str,
        inputs: list[DeviceArray],
        outs: list[DeviceArray | None],
        in_c_order: bool = False,
    ) -> None: ...
    def coalesce_axes(self, view: DeviceArray) -> list[tuple[int, int]]: ...

def get_type_code_and_bits(scalar: Any) -> tuple[int, int]: ...
