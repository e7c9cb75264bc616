"""Loads the kernels of one instruction set (ISA): `CWISE_ISA`, or the fastest that the CPU has."""

import os
from importlib import import_module
from types import ModuleType

from cwise._kernels.cpu_features import get_supported_isas
from cwise._ops.table import list_all_formulas

VECTOR_BYTES = {"avx512": 64, "avx2": 32, "neon": 16, "portable": 16}

SUPPORTED_ISAS = get_supported_isas()
ISA = os.environ.get("CWISE_ISA") or SUPPORTED_ISAS[0]
if ISA not in SUPPORTED_ISAS:
    problem = "needs instructions that this CPU lacks" if ISA in VECTOR_BYTES else "is unknown"
    raise ImportError(f"CWISE_ISA={ISA} {problem}; choose from {', '.join(SUPPORTED_ISAS)}")


def import_loops(name: str) -> ModuleType:
    """Import the extension module `<name>_loops` that was compiled for `ISA`."""
    return import_module(f"{__name__}.targets.{ISA}.{name}_loops")


# A capsule of each `Kernel` (`loops/abi.pxd`), keyed by (formula name, dtype). The key of a cast is
# (target dtype, source dtype).
KERNELS: dict[tuple[str, str], object] = {}
# The copy kernels come last, because they replace two of the generic longdouble kernels.
for _name in (
    "cast",
    "vector_program",
    "lookup",
    *{formula.family for formula in list_all_formulas()},
    "copy",
):
    KERNELS.update(import_loops(_name).KERNELS)
COPY_KERNELS: object = import_loops("copy").COPY_KERNELS  # a capsule of the `CopyKernels` struct

_interpreter = import_loops("vector_program")
# The fields of an `OpcodeSet` (`loops/vector_program_abi.pxd`), for each kernel that has one.
OPCODE_SETS: dict[tuple[str, str], dict[str, object]] = _interpreter.OPCODE_SETS
# Triples of two consecutive opcodes and the single opcode that executes both.
SUPERINSTRUCTIONS: tuple[tuple[int, int, int], ...] = _interpreter.SUPERINSTRUCTIONS
HAS_MASKED_STORE: bool = _interpreter.HAS_MASKED_STORE
