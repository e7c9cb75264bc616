"""Expresses each supported op on complex values as real ops on their parts.

A formula takes the parts of each operand. It returns the parts of a complex result, or the node of
a real result. Except in `exp`, the real ops and their order are those of NumPy's loops.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from cwise._cpu.evaluate import evaluate
from cwise._fuse.tracer.complex_pairs import get_parts, record_node
from cwise._ir.node import Node
from cwise._ir.operation import Operation
from cwise._ops.lowering import InstructionBuilder, LoweringResult
from cwise._ops.operand import get_type_code_name
from cwise._ops.table import COMPLEX_PART_FORMULAS, EXACT, Formula, OpDefinition, PromotionRule

Parts = tuple[Node, Node]


def create_internal_operation(formula: Formula) -> Operation:
    """Return an op that applies `formula` to operands of one of its dtypes."""
    arity = len(formula.signature) - 1

    def lower(builder: InstructionBuilder, _: Any, type_codes: Sequence[int], __: Any) -> Any:
        dtype = get_type_code_name(type_codes[0])
        result = builder.emit_formula(formula, dtype, *range(arity))
        return LoweringResult(result, dtype, [dtype] * arity)

    operands = ("x1", "x2", "x3")[:arity]
    definition = OpDefinition(formula.name, operands, PromotionRule.FLOAT, "", EXACT, 0, "")
    return Operation(definition, lower)


ADD_TO_PRODUCT, SUBTRACT_FROM_PRODUCT, COMPLEX_ABS, COMPLEX_EXP_REAL, COMPLEX_EXP_IMAG = map(
    create_internal_operation, COMPLEX_PART_FORMULAS
)


def apply_to_parts(name: str, *operands: Parts) -> Parts:
    real, imag = [x[0] for x in operands], [x[1] for x in operands]
    return record_node(name, *real), record_node(name, *imag)


def combine_predicates(combiner: str, name: str, *operands: Parts) -> Node:
    return record_node(combiner, *apply_to_parts(name, *operands))


def compare_lexicographically(strict_name: str, name: str, x: Parts, y: Parts) -> Node:
    """Compare the real parts, and the imaginary parts on a tie. A NaN in any part gives false."""
    has_nan = record_node("logical_or", record_node("isnan", x[1]), record_node("isnan", y[1]))
    by_real = record_node("where", has_nan, False, record_node(strict_name, x[0], y[0]))
    is_tie = record_node("equal", x[0], y[0])
    return record_node("where", is_tie, record_node(name, x[1], y[1]), by_real)


def multiply(x: Parts, y: Parts) -> Parts:
    (a, b), (c, d) = x, y
    return (
        record_node(SUBTRACT_FROM_PRODUCT, record_node("multiply", b, d), a, c),
        record_node(ADD_TO_PRODUCT, record_node("multiply", b, c), a, d),
    )


def divide(x: Parts, y: Parts) -> Parts:
    """Smith's algorithm: scale by the larger part of `y`, so that its square cannot overflow."""
    (a, b), (c, d) = x, y
    abs_c, abs_d = record_node("abs", c), record_node("abs", d)
    is_real_larger = record_node("greater_equal", abs_c, abs_d)
    is_zero = record_node("equal", record_node("add", abs_c, abs_d), 0)
    select = partial(record_node, "where")
    larger, smaller = select(is_real_larger, c, d), select(is_real_larger, d, c)
    ratio = record_node("divide", smaller, larger)
    denominator = record_node("add", larger, record_node("multiply", smaller, ratio))
    scale = record_node("divide", 1, select(is_zero, 0, denominator))
    # u + iv is y / larger. A zero `y` leaves each part of `x` to be multiplied by inf.
    u, v = select(is_real_larger, 1, ratio), select(is_real_larger, ratio, 1)
    real = record_node("add", record_node("multiply", a, u), record_node("multiply", b, v))
    imag = record_node("subtract", record_node("multiply", b, u), record_node("multiply", a, v))
    return (
        record_node("multiply", select(is_zero, a, real), scale),
        record_node("multiply", select(is_zero, b, imag), scale),
    )


def exp(z: Parts) -> Parts:
    x, y = z
    exp_x = record_node("exp", x)
    return (
        record_node(COMPLEX_EXP_REAL, record_node("cos", y), x, exp_x),
        record_node(COMPLEX_EXP_IMAG, record_node("sin", y), x, exp_x),
    )


def where(condition: Node, x: Parts, y: Parts) -> Parts:
    return apply_to_parts("where", (condition, condition), x, y)


FORMULAS: dict[str, Callable[..., Any]] = {
    **{name: partial(apply_to_parts, name) for name in ("add", "subtract", "negative")},
    "positive": lambda z: z,
    "conjugate": lambda z: (z[0], record_node("negative", z[1])),
    "multiply": multiply,
    "square": lambda z: multiply(z, z),
    "divide": divide,
    "abs": lambda z: record_node(COMPLEX_ABS, *z),
    "exp": exp,
    "where": where,
    "equal": partial(combine_predicates, "logical_and", "equal"),
    "not_equal": partial(combine_predicates, "logical_or", "not_equal"),
    "isfinite": partial(combine_predicates, "logical_and", "isfinite"),
    "isinf": partial(combine_predicates, "logical_or", "isinf"),
    "isnan": partial(combine_predicates, "logical_or", "isnan"),
    **{
        name: partial(compare_lexicographically, name.removesuffix("_equal"), name)
        for name in ("less", "less_equal", "greater", "greater_equal")
    },
}


@cache
def may_run_in_numpy(name: str) -> bool:
    """Return whether NumPy can run the op `name` on small arrays without changing its bits.

    Whether NumPy's loops fuse a multiplication and an addition depends on the CPU and the compiler.
    """
    if name not in ("multiply", "square", "divide", "abs"):
        return name != "exp"
    ufunc = getattr(np, name)
    for dtype in map(np.dtype, ("complex64", "complex128")):
        samples = np.tan(np.arange(1, 513)).view(complex).astype(dtype)
        operands = np.split(samples, 2)[: ufunc.nin]
        result = FORMULAS[name](*[get_parts(x, dtype) for x in operands])
        expected = ufunc(*operands)
        roots = list(result) if type(result) is tuple else [result]
        evaluate(name, roots)
        if not all(map(np.array_equal, [x.value for x in roots], (expected.real, expected.imag))):
            return False
    return True
