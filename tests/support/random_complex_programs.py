"""Generates programs of ops, parts, masks, sums and stores on complex arrays.

All parts are small integers, so every order of evaluation gives the same bits.
"""

import warnings
from contextlib import suppress

from numpy.exceptions import ComplexWarning

from tests.support.random_layout_programs import LayoutProgram

# From 256 KiB, NumPy overwrites a temporary operand, so the result has that operand's strides.
SHAPES = [(3001,), (40, 33), (4200, 3), (3, 13, 27), (5, 1)]
DTYPES = ["complex128", "complex64"]


class ComplexProgram(LayoutProgram):
    def create_arguments(self):
        shape = self.choose(SHAPES)
        real, imag = self.rng.integers(-3, 4, (2, 2, *shape))
        return [z.astype(self.choose(DTYPES)) for z in real + 1j * imag]

    def try_statement(self):
        """Also reject a statement that discards an imaginary part, for which NumPy warns."""
        with warnings.catch_warnings(action="error"), suppress(ComplexWarning):
            super().try_statement()

    def choose_mask(self, name):
        other = self.choose_partner(name)
        return self.choose([f"{other}.real > 0", f"abs({other}) < 2.5", f"{other} == 1j"])

    def create_expression(self):
        x = self.choose_name()
        y, mask = self.choose_partner(x), self.choose_mask(x)
        shape = self.values[x].shape
        axis, index = self.choose(range(len(shape))), self.create_index(shape)
        return self.choose([
            f"{x} * {y}", f"{x} + {y}", f"{x} - (1 + 2j)", f"2 * {x}", f"{x} ** 2", f"-{x}",
            f"+{x}", f"{x} / 1j", f"{x} * np.conj({y})", f"{x}.conj()", f"{x}.real", f"{x}.imag",
            f"np.real({x})", f"np.imag({x} + 1j)", f"{x}.real * {y}.imag", f"({x} * 1j).real",
            f"{x}.real + 1j * {y}.imag", f"({x} + 1j).imag.ravel()", f"({x} * {y}).real.copy()",
            f"np.where({mask}, {x}, {y})", f"np.where({mask}, {x}, 2j)", f"({x} < {y}) * 1j",
            f"{x} + {y}[:1].real", f"{x}[:1] + {y}.real", f"{x}[..., :1] * {y}", f"{x}{index}",
            f"{x}.T", f"({x} * {y}).sum({axis})", f"{x}.sum({axis}, keepdims=True) + {y}",
            f"{x} - ({y} * 0 + 1j).sum() / 2 * 0", f"{x}.astype('{self.choose(DTYPES)}')",
            f"np.asarray({x})", f"{x}[{mask}] * 2j", f"({x}[{mask}] ** 2).real",
            f"np.roll({x}.real, 1, {axis}) * {y}", f"np.stack([{x}.real, {x}.imag], -1)",
        ])  # fmt: skip

    def create_store(self):
        x = self.choose_name()
        y, mask = self.choose_partner(x), self.choose_mask(x)
        index = self.create_index(self.values[x].shape)
        return self.choose([
            f"{x} += {y}", f"{x} *= {y}", f"{x} *= 1j", f"{x} -= {y}.imag", f"{x} += {x}[::-1]",
            f"{x}{index} = ({y} * 1j){index}", f"{x}[...] = {y}[::-1] * 1j", f"{x}.real += 1",
            f"{x}.real = {y}.imag", f"{x}.imag[...] = {y}.real + 1", f"{x}.real[0] = 5",
            f"np.multiply({y}, 1j, out={x})", f"{x}[{mask}] = 2j", f"{x}[{mask}] *= 1j",
            f"m = {mask}; {x}[m] = {x}[m] ** 2 + {y}[m]", f"m = {mask}; {x}[m] = {y}.real[m] + 1",
            f"m = {mask}; m[m] = np.abs({x}[m]) < 2.5; {x}[m] -= {y}[m]",
        ])  # fmt: skip
