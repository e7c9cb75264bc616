"""Generates programs of views, joins, short-axis reductions and stores.

Each statement is run on NumPy while the program is generated, so that the next one fits its shapes.
All values are small integers, so every order of evaluation gives the same bits.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SHAPES = [
    (9000, 3),
    (6500, 4),
    (13000, 2),
    (96, 90, 3),
    (170, 160),
    (3, 9000),
    (2400, 12),
    (26000,),
]
DTYPES = ["float64", "float32", "int64", "int32", "uint8"]
MAX_SIZE = 250_000
HEADER = "import numpy as np\nfrom numpy.lib.stride_tricks import sliding_window_view\n\n"


class LayoutProgram:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.arguments = self.create_arguments()
        if self.rng.random() < 0.15:
            self.arguments[1] = np.asfortranarray(self.arguments[1])
        self.values = {"a": self.arguments[0].copy("K"), "b": self.arguments[1].copy("K")}
        self.lines = []
        while len(self.lines) < 3 + seed % 9:
            self.try_statement()
        names = ", ".join(sorted({*list(self.values)[-2:], self.choose(list(self.values))}))
        body = "".join(f"    {line}\n" for line in self.lines)
        self.source = f"{HEADER}def program(a, b):\n{body}    return {names},\n"

    def create_arguments(self):
        shape, self.dtype = self.choose(SHAPES), self.choose(DTYPES)
        return [self.rng.integers(0, 4, shape).astype(self.dtype) for _ in range(2)]

    def choose(self, options):
        return options[self.rng.integers(len(options))]

    def choose_name(self):
        names = list(self.values)
        return self.choose(names[-2:] if self.rng.random() < 0.7 else names)

    def choose_partner(self, name):
        shape = self.values[name].shape
        return self.choose([key for key, value in self.values.items() if value.shape == shape])

    def create_index(self, shape):
        components = [
            self.choose([":", ":", ":", "::-1", "1:", ":-1", "::2", "1:-1", ":1", "None, :"])
            if length > 12
            else self.choose([":", "::-1", ":2", "1:", "0", "-1", "1:2"])
            for length in shape
        ]
        return f"[{', '.join(components)}]"

    def create_expression(self):
        x = self.choose_name()
        y, shape = self.choose_partner(x), self.values[x].shape
        axis, count = self.rng.integers(len(shape)), self.rng.integers(1, 4)
        reduction = self.choose(["sum", "sum", "max", "min", "argmax", "argmin", "any"])
        mode = self.choose(["constant", "edge", "wrap", "reflect", "symmetric"])
        return self.choose([
            f"{x} + {y}", f"{x} * 2 - {y}", f"np.maximum({x}, 1)", f"np.where({x} > 1, {y}, {x})",
            f"{x} * {y}[..., :1]", f"{x} + {y}[..., ::-1]",
            f"{x}{self.create_index(shape)}", f"({x} + 1){self.create_index(shape)} + 1",
            f"{x}.T", f"np.moveaxis({x}, {axis}, 0)", f"np.flip({x}, {axis})", f"{x}.ravel()",
            f"{x}.reshape(-1, {count + 1})", f"{x}.copy()", f"{x}.flatten()",
            f"np.broadcast_to({x}[..., :1], {shape})",
            f"sliding_window_view({x}, {count + 1}, axis={axis}).max(-1)",
            f"sliding_window_view({x}, {count + 1}, {axis}).sum(-1)",
            f"{x}.{reduction}(-1)", f"({x} + {y}).{reduction}({axis})",
            f"{x} - {x}.max({axis}, keepdims=True)", f"{x} + {x}.sum(-1)[..., None]",
            f"({x} * {y}[..., :1]).sum(0)", f"({x} > 1).sum(-1)",
            f"{x}.reshape({shape[0] // 2}, 2, -1, 2).{self.choose(['sum', 'max'])}(axis=(1, 3))",
            f"np.roll({x}, {count}, {axis}) + {y}", f"np.roll({x}, -{count})",
            f"np.roll({x}, (1, -{count}), (0, -1))", f"np.pad({x}, {count}, '{mode}')",
            f"np.pad({x}, (0, {count}), constant_values=2)", f"np.stack([{x}, {y} + 1], {axis})",
            f"np.stack(({x} + 1, {y}, {x}), axis=-1)", f"np.concatenate([{x} + 1, {y}], {axis})",
            f"np.concatenate([{x}, {y}[..., :1] > 1], axis=-1)", f"np.hstack([{x}, {y}])",
            f"np.vstack([{x}, {y}])", f"np.dstack([{x}, {y}])", f"np.column_stack([{x}, {y}])",
            f"np.tile({x}, {count + 1})", f"np.tile({x}, (2, 1))", f"np.repeat({x}, 2, {axis})",
            f"{x}.repeat({count + 1})", f"np.zeros_like({x})", f"{x} + np.full({shape}, 2)",
            f"np.ones({shape}, '{self.dtype}')", f"{x}.astype('{self.choose(DTYPES[:4])}')",
            f"{x} @ np.ones(({min(shape[-1], 12)}, {count + 1}))",
            f"np.dot({x} + 1, np.ones({shape[-1]}))",
            f"np.einsum('ij,ij->i', {x}, {y})", f"np.einsum('ijk,ij->ijk', {x}, {y}[..., 0])",
        ])  # fmt: skip

    def create_store(self):
        x = self.choose_name()
        y, index = self.choose_partner(x), self.create_index(self.values[x].shape)
        return self.choose([
            f"{x} += {y}", f"{x}{index} = ({y} + 1){index}", f"{x}[...] = {y}[..., ::-1] + 1",
            f"{x} += np.roll({y}, 1, 0)", f"{x} *= {y}[..., :1]", f"{x}[{y} > 2] = 0",
            f"{x}[...] = np.roll({x}, 1, -1)", f"{x} -= {x}.max(-1, keepdims=True)",
        ])  # fmt: skip

    def try_statement(self):
        """Append a random statement, unless NumPy rejects it or its result is unsuitable."""
        namespace = {"np": np, "sliding_window_view": sliding_window_view, **self.values}
        is_store = self.rng.random() < 0.2
        code = self.create_store() if is_store else self.create_expression()
        try:
            value = exec(code, namespace) if is_store else eval(code, namespace)
        except (ValueError, TypeError, IndexError):
            return
        if is_store:
            self.lines.append(code)
        elif np.ndim(value) and 0 < value.size <= MAX_SIZE and np.abs(value).max() < 1000:
            self.lines.append(f"v{len(self.lines)} = {code}")
            self.values[f"v{len(self.lines) - 1}"] = value
