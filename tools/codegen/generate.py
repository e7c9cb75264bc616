"""Generates the type stubs and the op reference: `python -m tools.codegen.generate`."""

import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cwise as cw
from cwise._api.elementwise import OPS, describe_error_bound
from cwise._api.indexing import INDEXING_OPS
from cwise._api.reductions import REDUCTION_OPS
from cwise._ops.indexing_table import INDEXING_DEFINITIONS
from cwise._ops.reduction_table import NORMALIZATIONS, REDUCTIONS
from cwise._ops.table import OP_DEFINITIONS, OpDefinition

ROOT = Path(__file__).parents[2]
GENERATED_NOTICE = "Generated from the op table by `python -m tools.codegen.generate`. Do not edit."
PARAMETER_TYPES = {"dtype": "DTypeLike | None", "out": "object", "where": "object"}
SECTION_BY_FAMILY = {
    "rectifiers": "Rectifiers, minima and maxima",
    "logistic": "Activations and gradients",
    "linear_units": "Activations and gradients",
    "gaussians": "Activations and gradients",
    "exponentials": "Exponentials, logarithms and powers",
    "logarithms": "Exponentials, logarithms and powers",
    "powers": "Exponentials, logarithms and powers",
    "trigonometric": "Trigonometric functions",
    "inverse_trig": "Trigonometric functions",
    "hyperbolic": "Hyperbolic functions",
    "arithmetic": "Arithmetic",
    "division": "Arithmetic",
    "rounding": "Rounding and casts",
    "casts": "Rounding and casts",
    "comparisons": "Comparisons and selection",
    "bitwise": "Bitwise and logical operations",
}
ELEMENTWISE_SIGNATURE = f"add{inspect.signature(cw.add)}"
INTRODUCTION = f"""\
# Ops

Every element-wise op takes the operands that its table row shows, then the same parameters as
`add`. [Calling an op](calls.md) describes them, and how `astype` differs.

```python
{ELEMENTWISE_SIGNATURE}
```

The error bounds apply to float32 and float64, relative to the true value, for every input. In
float16 and bfloat16 an inexact op is within 1 ULP; [Accuracy](accuracy.md) has the measurements.
"4 ULP of the value at an input within 1 ULP" is a mixed forward-backward bound: the result is
within 4 ULP of the true value at some real input that is within 1 ULP of `x`.

A gradient op takes the *input* of the forward op, not its result. Its error bound applies at
`grad = 1`; any other `grad` adds one rounded multiplication.
"""


def render_function_stub(function_name: str, aliases: tuple[str, ...] = ()) -> str:
    parameters = []
    function = getattr(cw, function_name)
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in parameters:
            parameters.append("*")
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parameters.append(f"{name}: {PARAMETER_TYPES.get(name, 'object')}{default}")
        if parameter.kind is parameter.POSITIONAL_ONLY:
            parameters.append("/")
    if function_name in OPS:
        parameters += [
            f"{alias}: object = None" for alias, _ in function.definition.operand_aliases
        ]
    lines = [
        f"def {function_name}(",
        *(f"    {parameter}," for parameter in parameters),
        ") -> Any: ...",
    ]
    return "\n".join(lines + [f"\n{alias} = {function_name}\n" for alias in aliases])


def render_stubs() -> str:
    names = set(cw.__all__) - {*OPS, *REDUCTION_OPS, *INDEXING_OPS}
    other_exports = sorted((getattr(cw, name).__module__, name) for name in names)
    # QTensor sets its `__module__` to "cwise", so it is imported from the package that defines it.
    imports = [
        f"from {module if module != 'cwise' else 'cwise._quantized'} import {name} as {name}"
        for module, name in other_exports
    ]
    header = f"# {GENERATED_NOTICE}\nfrom typing import Any\n\nfrom numpy.typing import DTypeLike\n"
    body = [
        *sorted(imports),
        "",
        "__all__: list[str]\n",
        *(
            render_function_stub(definition.name, definition.aliases)
            for definition in OP_DEFINITIONS
        ),
    ]
    body += map(render_function_stub, [*REDUCTION_OPS, *INDEXING_OPS])
    return "\n".join([header, *body]) + "\n"


def render_table_row(definition: OpDefinition) -> str:
    parameters = list(inspect.signature(OPS[definition.name]).parameters.values())
    operands = parameters[: [parameter.name for parameter in parameters].index("out")]
    options = [f"{name}={default}" for name, default in definition.options]
    shown_parameters = [*map(str, operands), *(["*", *options] if options else [])]
    names = [
        f"`{definition.name}({', '.join(shown_parameters)})`",
        *(f"`{alias}`" for alias in definition.aliases),
    ]
    cells = [
        ", ".join(names),
        definition.doc,
        definition.promotion_rule.value,
        describe_error_bound(definition.error_bound),
    ]
    return f"| {' | '.join(cells)} |"


def render_signature(name: str) -> str:
    signature = inspect.signature(getattr(cw, name))
    parameters = [x.replace(annotation=x.empty) for x in signature.parameters.values()]
    return f"`{name}{inspect.Signature(parameters)}`"


def render_op_section(title: str, guide: str, definitions: Iterable[Any]) -> list[str]:
    """Return the lines of a section for ops that have a page `guide` and a result dtype."""
    lines = ["", f"## {title}", "", f"See [{title}](../guide/{guide}.md).", ""]
    lines += ["| Op | Definition | Result dtype |", "|---|---|---|"]
    return lines + [
        f"| {render_signature(definition.name)} | {definition.doc} | {definition.result} |"
        for definition in definitions
    ]


def render_reference() -> str:
    lines = [f"<!-- {GENERATED_NOTICE} -->", INTRODUCTION.rstrip()]
    for title in dict.fromkeys(SECTION_BY_FAMILY.values()):
        lines += [
            "",
            f"## {title}",
            "",
            "| Op | Definition | Result dtype | Error bound |",
            "|---|---|---|---|",
        ]
        lines += [
            render_table_row(definition)
            for definition in OP_DEFINITIONS
            if SECTION_BY_FAMILY[definition.family] == title
        ]
    lines += render_op_section("Reductions", "reductions", REDUCTIONS)
    lines += [
        "",
        "## Normalization ops",
        "",
        "`e` is the machine epsilon of the result's dtype.",
        "",
    ]
    lines += ["| Op | Definition | Error bound |", "|---|---|---|"]
    lines += [
        f"| {render_signature(definition.name)} | {definition.doc} | {definition.error_bound} |"
        for definition in NORMALIZATIONS
    ]
    lines += render_op_section("Indexing and scans", "indexing", INDEXING_DEFINITIONS)
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (ROOT / "pyx/cwise/__init__.pyi").write_text(render_stubs())
    (ROOT / "docs/reference/ops.md").write_text(render_reference())
