"""The interface between a benchmark suite and one library's implementation of a case."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness.timing import Call
from benchmarks.workloads.inputs import Array


class Implementation(NamedTuple):
    call: Call  # timed
    to_numpy: Callable[[Any], Array] = np.asarray  # converts the result for validation; not timed


class UnsupportedError(Exception):
    """The library does not implement the op for these operands."""
