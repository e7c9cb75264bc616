"""The registry of all benchmark programs, by name."""

import inspect
from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from benchmarks.workloads.programs import machine_learning, packages, python_loops, simulations
from benchmarks.workloads.programs.applications import (
    finance,
    geoscience,
    imaging,
    learning,
    physics,
    signals,
)

PROGRAMS = {
    program.name: program
    for module in (python_loops, simulations, machine_learning, packages)
    for program in module.PROGRAMS
} | {
    program.name: program._replace(category="applications")
    for module in (learning, imaging, signals, physics, geoscience, finance)
    for program in module.PROGRAMS
}
LONG_LOOP = "long_loop"  # not in PROGRAMS, because `harness.long_loop` measures it differently
PROGRAM_NAMES = (*PROGRAMS, LONG_LOOP)


def find_programs(text: str) -> list[str]:
    """Return the programs of the category `text`, or else those whose name contains `text`."""
    names = [name for name, program in PROGRAMS.items() if program.category == text]
    return names or [name for name in PROGRAM_NAMES if text in name]


def get_required_modules(name: str) -> list[str]:
    """Return the names of the third-party modules that the program `name` imports."""
    function = PROGRAMS[name].function
    defining_modules = [function.partition(":")[0]] if isinstance(function, str) else []
    return [*defining_modules, *PROGRAMS[name].required_modules]


def load_program(name: str, size: int) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """Return the program's function and new arguments, including `self` for a bound method."""
    function, arguments = PROGRAMS[name].function, PROGRAMS[name].create_arguments(size)
    resolved = resolve_name(function) if isinstance(function, str) else function
    if inspect.ismethod(resolved):
        return resolved.__func__, (resolved.__self__, *arguments)
    return resolved, arguments
