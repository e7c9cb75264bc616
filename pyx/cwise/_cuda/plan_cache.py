"""Caches each fusion group's program and iteration space by graph structure and operand layout."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from cwise._compiler.group_plan import FusionGroup
from cwise._cuda.codegen import Program, build_program, get_specialized_scalar
from cwise._cuda.device_array import DeviceArray, DeviceIterationSpace
from cwise._cuda.launch import Launch
from cwise._cuda.operands import KernelOperand, filter_device_arrays


class Plan:
    """A program, its iteration space and its cached launches. It references no array memory."""

    def __init__(
        self,
        name: str,
        program: Program,
        leaves: dict[int, KernelOperand],
        outs: list[DeviceArray | None],
    ) -> None:
        self.program = program
        self.iteration_space = DeviceIterationSpace(
            name, filter_device_arrays([leaves[i] for i in program.leaves]), outs
        )
        self.launches: dict[object, Launch] = {}


@lru_cache(maxsize=2048)
def get_cache_slot(*key: object) -> list[Any]:
    """Return the mutable cache slot for `key`: a list that is empty or holds one value."""
    return []


def get_plan(
    name: str,
    fusion_group: FusionGroup,
    graph_key: object,
    leaves: dict[int, KernelOperand],
    outs: Sequence[DeviceArray | None],
) -> Plan:
    """Return the cached plan, building it on a miss. `graph_key` comes from `number_nodes`."""
    plan_slot = get_cache_slot(
        graph_key, *[operand and operand.cache_key for operand in (*leaves.values(), *outs)]
    )
    if not plan_slot:
        out_types = tuple(out.type if out else None for out in outs)
        program_slot = get_cache_slot(
            graph_key, "program", out_types, *map(get_specialized_scalar, fusion_group.order)
        )
        program_slot[:] = program_slot or [build_program(name, fusion_group, out_types)]
        plan_slot[:] = [Plan(name, program_slot[0], leaves, list(outs))]
    plan: Plan = plan_slot[0]
    return plan
