"""Generates random graphs of cwise ops.

An op is a tuple `(name, operands, keywords)`. An operand `i >= 0` is an index into the values (the
inputs, then the result of each op), and an operand `i < 0` is `SCALARS[~i]`.
"""

import cwise as cw
import numpy as np
from cwise._ops.table import OP_DEFINITIONS, PromotionRule

DTYPES = ["?", "i1", "u1", "i2", "u4", "i8", "f2", "f4", "f4", "f8"]
SHAPES = [(), (1,), (70,), (3, 1), (3, 70), (40, 1, 1), (40, 3, 70), (40, 1, 70)]
SCALARS = [0, 1, 2, 3, 0.5, -1.5, True, np.float32(0.25), np.int16(-7)]


def sample_input(rng):
    shape = SHAPES[rng.integers(len(SHAPES))]
    array = np.asarray(rng.standard_normal(shape) * 4 + 1)
    dtype = np.dtype(rng.choice(DTYPES))
    array = np.asarray(cw.astype(array, dtype))
    layouts = [array, np.array(array, order="F"), array.astype(dtype.newbyteorder())]
    if shape:
        layouts += [np.repeat(array, 2, axis=-1)[..., ::2], array[::-1]]
    return layouts[rng.integers(len(layouts))]


def run_op(op, values):
    name, operands, keywords = op
    return getattr(cw, name)(*(values[i] if i >= 0 else SCALARS[~i] for i in operands), **keywords)


def sample_graph(rng, inputs):
    """Return 25 ops that succeed eagerly, and the values of `inputs` and of those ops."""
    ops, values = [], list(inputs)
    while len(ops) < 25:
        definition = OP_DEFINITIONS[rng.integers(len(OP_DEFINITIONS))]
        operands = [
            ~int(rng.integers(len(SCALARS)))
            if i and rng.random() < 0.3
            else rng.integers(len(values))
            for i in range(len(definition.operands))
        ]
        keywords = (
            {"dtype": np.dtype(rng.choice(DTYPES))}
            if definition.promotion_rule is PromotionRule.CAST
            else {}
        )
        try:
            values.append(run_op((definition.name, operands, keywords), values))
        except (TypeError, ValueError, ArithmeticError):
            continue
        ops.append((definition.name, operands, keywords))
    return ops, values


def compile_graph(ops, input_count, output_indices):
    """Return a function that runs `ops` as straight-line code, with a local for each value."""
    lines = [f"def graph({', '.join(f'v{i}' for i in range(input_count))}):"]
    for index, (name, operands, keywords) in enumerate(ops, input_count):
        arguments = [f"v{i}" if i >= 0 else f"SCALARS[{~i}]" for i in operands]
        arguments += [f"dtype={dtype.name!r}" for dtype in keywords.values()]
        lines.append(f"    v{index} = cw.{name}({', '.join(arguments)})")
    lines.append(f"    return {''.join(f'v{i}, ' for i in output_indices)}")
    exec("\n".join(lines), namespace := {"cw": cw, "SCALARS": SCALARS})
    return namespace["graph"]
