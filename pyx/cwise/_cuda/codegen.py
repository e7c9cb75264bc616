"""Lowers a fusion group to the CUDA statements that compute one element of each result."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cwise._compiler.group_plan import FusionGroup
from cwise._cuda.device_array import DeviceArray
from cwise._cuda.expressions import EXPRESSIONS
from cwise._ir.node import Node
from cwise._ops.lowering import (
    COMPUTE_DTYPES,
    SCALAR_STORAGE_DTYPES,
    InstructionBuilder,
    lower_op,
    lower_output_cast,
)
from cwise._ops.operand import TYPE_NAMES, get_type_code_name
from cwise._ops.promotion import HALF_DTYPES
from cwise._ops.table import EXACT, Formula, OpDefinition, OperandCheck

C_TYPES = {"bool": "uint8", "bfloat16_bits": "bfloat16"}


class CheckSource(NamedTuple):
    """An operand check, such as for a zero divisor, and the CUDA expression of its failure."""

    check: OperandCheck
    failure_condition: str


@dataclass(frozen=True, eq=False)
class Program:
    """The layout-independent CUDA source of a fusion group.

    `lines` read the leaf node with index i from the variable `in{i}`. All source text comes from
    the op table; no user-supplied string is included.
    """

    label: str
    op_count: int
    functions: tuple[str, ...]
    fast_math_functions: tuple[str, ...]  # approximations, for ops on 16-bit floats
    lines: tuple[str, ...]
    leaves: dict[int, str]  # node index -> dtype name, for each leaf whose value is not None
    mask: int | None  # node index of the `where` mask
    results: tuple[tuple[str, str], ...]  # (variable name, dtype name) of each result
    checks: tuple[CheckSource, ...]


def get_c_type(dtype: str) -> str:
    return C_TYPES.get(dtype, dtype)


def reject_longdouble(name: str, *dtypes: str) -> None:
    if "longdouble" in dtypes:
        raise TypeError(f"{name}: dtype longdouble is not supported on a GPU")


class CudaInstructionBuilder(InstructionBuilder):
    """Emits one CUDA statement for each instruction that the CPU back end would execute."""

    def __init__(self) -> None:
        self.functions: dict[str, str] = {}
        self.fast_math_functions: dict[str, str] = {}
        self.uses_fast_math = False
        self.specialized_scalar: float | None = None
        self.lines: list[str] = []
        self.variables: list[str] = []

    def begin_op(self, operands: Sequence[str], specialized_scalar: float | None = None) -> None:
        """Start lowering an op. As on the CPU, value indices 0 to 2 refer to `operands`."""
        self.variables = [*operands, "", ""][:3]
        self.uses_fast_math, self.specialized_scalar = False, specialized_scalar

    def declare_variable(self, dtype: str, code: str) -> int:
        self.variables.append(f"v{len(self.lines)}")
        self.lines.append(f"const {get_c_type(dtype)} {self.variables[-1]} = {code};")
        return len(self.variables) - 1

    def emit_literal(self, bits: int) -> int:
        return self.declare_variable("int64", str(bits))

    def emit_ufunc(self, name: str, loop: Sequence[str], sources: Sequence[int]) -> int:
        raise TypeError(f"numpy.{name} has no CUDA implementation in cwise")

    def get_compute_dtype(self, definition: OpDefinition, formula: Formula, loop: str) -> str:
        self.uses_fast_math = loop in HALF_DTYPES and definition.error_bound != EXACT
        return COMPUTE_DTYPES.get(loop, loop)

    def emit_kernel(
        self, name: str, dtype: str, sources: Sequence[int], result_dtype: str, cost: int = 1
    ) -> int:
        function = f"convert<{get_c_type(name)}>" if name in TYPE_NAMES else name
        if name in EXPRESSIONS:
            function = f"{name}_{dtype}"
            operands, code = EXPRESSIONS[name]
            parameters = ", ".join(
                f"{'bool' if operand == 'condition' else dtype} {operand}" for operand in operands
            )
            (self.fast_math_functions if self.uses_fast_math else self.functions)[function] = (
                f"DEVICE {get_c_type(result_dtype)} {function}({parameters}) "
                f"{{ using T = {dtype}; return {code}; }}"
            )
            if self.uses_fast_math:
                function = f"fast_ops::{function}"
        arguments = [self.variables[i] for i in sources]
        if self.specialized_scalar is not None and name.endswith("_by_scalar"):
            arguments[-1] = f"{dtype}({self.specialized_scalar})"
        return self.declare_variable(result_dtype, f"{function}({', '.join(arguments)})")


def has_cuda_implementation(node: Node) -> bool:
    dtype_names = [get_type_code_name(value.type_code) for value in (node, *node.operands)]
    return (
        bool(node.operation and node.operation.lowering_function is lower_op)
        and "longdouble" not in dtype_names
    )


def get_specialized_scalar(node: Node) -> float | None:
    """Return the scalar last operand of `node` if the op has a kernel for that value, or None.

    The op table's constant is returned, not the caller's object, because it is formatted into
    source code.
    """
    if not (node.operation and node.operation.definition.specialized_scalars):
        return None
    last_operand = node.operands[-1]
    if last_operand.operation or isinstance(last_operand.value, DeviceArray):
        return None
    return next(
        (
            value
            for value in node.operation.definition.specialized_scalars
            if last_operand.value == value
        ),
        None,
    )


def build_program(name: str, fusion_group: FusionGroup, out_types: Sequence[int | None]) -> Program:
    """Lower `fusion_group`, raising the same errors as the CPU back end.

    `fusion_group.number_nodes()` must have been called. `out_types` has the type code of each
    root's `out` array, or None where there is none.
    """
    builder, label = CudaInstructionBuilder(), "copy"
    variables: dict[Node, str] = {}
    check_flags: dict[Node, list[tuple[str, OperandCheck]]] = {}
    leaves: dict[int, str] = {}
    for node in fusion_group.order:
        if node.operation is None:
            variables[node], dtype = f"in{node.index}", get_type_code_name(node.type_code)
            if dtype != "None":
                leaves[node.index] = SCALAR_STORAGE_DTYPES.get(dtype, dtype)
            continue
        definition = node.operation.definition
        type_codes = [operand.type_code for operand in node.operands]
        reject_longdouble(definition.name, *map(get_type_code_name, (node.type_code, *type_codes)))
        # The CPU reuses the formula of `formula_op`; the GPU has a dedicated one for float32.
        if definition.formula_op and definition.cuda:
            definition = definition._replace(formula_op="", fallback_op=definition.formula_op)
        builder.begin_op(
            [variables[operand] for operand in node.operands], get_specialized_scalar(node)
        )
        lowered = node.operation.lowering_function(
            builder, definition, type_codes, node.requested_type
        )
        variables[node] = builder.variables[lowered.result]
        check_flags[node] = [(builder.variables[flag], check) for flag, check in lowered.checks]
        label = definition.name if node in fusion_group.roots else label

    stores = []
    for root, out_type in zip(fusion_group.roots, out_types, strict=True):
        result_dtype = get_type_code_name(root.type_code)
        output_dtype = result_dtype if out_type is None else TYPE_NAMES[out_type]
        reject_longdouble(name, result_dtype)
        builder.begin_op([variables[root]])
        lowered = lower_output_cast(builder, name, result_dtype, output_dtype)
        stores.append((builder.variables[lowered.result], output_dtype))
    checks = [
        CheckSource(
            check, f"{variables[fusion_group.mask]} && {flag}" if fusion_group.mask else flag
        )
        for node in fusion_group.order
        if node.is_checked
        for flag, check in check_flags[node]
    ]
    return Program(
        label,
        len(check_flags),
        tuple(builder.functions.values()),
        tuple(builder.fast_math_functions.values()),
        tuple(builder.lines),
        leaves,
        None if fusion_group.mask is None else fusion_group.mask.index,
        tuple(stores),
        tuple(checks),
    )
