"""Creates the public function of each element-wise op in the op table."""

from cwise._api.elementwise_op import Op
from cwise._ir.operation import OPERATIONS
from cwise._ops.table import OP_DEFINITIONS, ErrorBound, OpDefinition

KEYWORDS_DOC = """\
out: the output array. It may alias an input, and is unmodified if the call raises.
dtype: the result dtype, to which the inputs are cast.
where: a bool mask; elements of `out` where it is false keep their values.
order, casting: as for a NumPy ufunc."""


def describe_error_bound(bound: ErrorBound) -> str:
    if bound.ulp == 0.5:
        return "exact or correctly rounded"
    if bound.relative:
        return f"relative {bound.relative:.2g} in float32"
    if bound.input_ulp:
        return f"{bound.ulp:g} ULP of the value at an input within {bound.input_ulp} ULP"
    return f"{bound.ulp:g} ULP"


def create_op(definition: OpDefinition) -> Op:
    op = Op(OPERATIONS[definition.name])
    op.__name__ = op.__qualname__ = definition.name
    op.__module__ = "cwise"
    op.__doc__ = (
        f"{definition.doc}\n\nResult dtype: {definition.promotion_rule.value}.\n"
        f"Error bound: {describe_error_bound(definition.error_bound)}.\n\n{KEYWORDS_DOC}"
    )
    return op


def create_ops() -> dict[str, Op]:
    """Return every op, keyed by its name and by each of its aliases."""
    ops = {definition.name: create_op(definition) for definition in OP_DEFINITIONS}
    return ops | {alias: op for op in ops.values() for alias in op.definition.aliases}


OPS = create_ops()
