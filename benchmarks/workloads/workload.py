"""The definition of a workload that `harness.fused_workloads` times."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Workload(NamedTuple):
    """A function to time, the factory of its arguments, and the dtypes in which it runs."""

    function: Callable[..., Any]
    create_inputs: Callable[[str, int], list[Any]]  # takes a dtype name and an element count
    dtypes: tuple[str, ...] = ("float32", "float64")


def index_workloads(*workloads: Workload) -> dict[str, Workload]:
    """Return `workloads` by the names of their functions."""
    return {workload.function.__name__: workload for workload in workloads}
