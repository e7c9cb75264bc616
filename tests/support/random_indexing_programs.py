"""Generates programs of gathers, masks, scans, searches and scatters.

As in `random_layout_programs.py`, all values are small integers, so that every sum is exact.
"""

import numpy as np

from tests.support.random_layout_programs import MAX_SIZE, LayoutProgram

INDEX_DTYPES = ["int64", "int64", "int64", "int32", "int16", "int8", "uint8", "uint32", "uint64"]


class IndexingProgram(LayoutProgram):
    def create_index_array(self, length, shape):
        """Return an expression for an array of `shape` with repeated indices into `length`."""
        dtype = self.choose(INDEX_DTYPES)
        size, step = int(np.prod(shape)), self.choose([1, 7, 31])
        limit = min(length, np.iinfo(dtype).max)
        low = 0 if dtype.startswith("u") else self.choose([0, 0, -limit])
        names = [name for name, value in self.values.items() if value.shape == shape]
        source = f"np.arange({size}).reshape({shape})"
        if names and self.rng.random() < 0.6:
            # Unlike `+`, the ufunc never reuses a temporary, which would change the memory order.
            source = f"np.add({source}, {self.choose(names)}.astype('int64'))"
        indices = self.choose([
            f"({source} * {step} % {limit - low} + {low})",
            f"np.clip({source} * {step} - 50, {low}, {limit - 1})",
            f"np.floor({source} * {step}.5 % {limit})",  # its range needs a check
        ]) + f".astype('{dtype}')"  # fmt: skip
        return indices + self.choose(["", "", "", "", "[::-1]", ".copy('F')", ".copy()"])

    def choose_index_shape(self, shape, axis, options):
        """Return one of `options` that keeps a gather along `axis` small enough."""
        row_size = np.prod(shape) // shape[axis]
        return self.choose([x for x in options if np.prod(x) * row_size <= MAX_SIZE] or [(3,)])

    def create_key(self, shape):
        """Return a subscript for an array of `shape`, with at least one index array."""
        array_axis, components = self.choose([0, self.rng.integers(len(shape))]), []
        options = [(300,), (9000,), (26000,), (20, 15), (90, 100), (260, 100), shape[:2]]
        index_shape = self.choose_index_shape(shape, array_axis, options)
        index_shapes = [index_shape, index_shape, index_shape[-1:], (*index_shape[:-1], 1)]
        for axis, length in enumerate(shape):
            if axis == array_axis or self.rng.random() < 0.3:
                array = self.create_index_array(length, self.choose(index_shapes))
                components.append(self.choose([array, array, array, "[1, 0, -1]"]))
            else:
                components.append(
                    self.choose([":", ":", ":", "::-1", "1:", ":2", "0", "-1", "..."])
                )
            if self.rng.random() < 0.05:
                components.append("None")
        return ", ".join(components[: self.choose([None, None, array_axis + 1])])

    def create_mask(self, name):
        values = self.choose([name, f"{name}[..., 0]", f"{name}[..., -1]", f"{name}[:, 0, 0]"])
        return f"{values} {self.choose(['> 1', '== 2', '> 900', '>= 0'])}"

    def create_expression(self):
        x = self.choose_name()
        y, shape = self.choose_partner(x), self.values[x].shape
        axis = self.rng.integers(len(shape))
        key, mask = self.create_key(shape), self.create_mask(y)
        indices = self.create_index_array(
            shape[axis], self.choose_index_shape(shape, axis, [(300,), (9000,), (160, 170)])
        )
        bins = f"{x}.astype('uint8').ravel()"
        ufunc = self.choose(["maximum", "minimum"])
        return self.choose([
            *[f"{x}[{key}]", f"{x}[{key}] * 2", f"({x} + {y})[{key}]"] * 3, f"{x}[{key}].sum(-1)",
            f"{x} + {y}", f"{x}.T", f"{x}[::-1]", f"{x}[..., 1:]", f"np.stack([{x}, {y}], -1)",
            f"np.arange(999)[{x}.astype('int32')]", f"{x}.ravel()[{y}.argmax(-1)]",
            f"np.eye(4)[{x}.astype('int64') & 3] - 1",
            f"np.take({x}, {indices}, {axis})", f"{x}.take({indices})",
            f"np.take({x}, {indices} + 5, axis={axis}, mode='{self.choose(['wrap', 'clip'])}')",
            f"np.take_along_axis({x}, {self.create_index_array(shape[axis], shape)}, {axis})",
            f"{x}[{mask}]", f"{x}[{mask}] + 1", f"{x}[{mask}].sum(0)", f"{x}[{mask}, ::-1]",
            f"{x} - {x}[{mask}].{self.choose(['max', 'min'])}()",
            f"{x} + np.sum({x}[{y} > 1] * 2) % 3",
            f"np.flatnonzero({mask}) % 7", f"np.nonzero({x})[-1] % 7", f"np.where({mask})[0] % 7",
            f"np.cumsum({x} - {y}) % 5", f"({x} + 1).cumsum({axis}) % 5", f"{x}.cumsum(-1) % 5",
            f"np.cumprod({x} > 0, {axis})", f"np.{ufunc}.accumulate({x} + {y}, {axis})",
            f"np.add.accumulate({x}, dtype='float64') % 5",
            f"np.searchsorted([0, 1, 1, 3], {x} + {y}, '{self.choose(['left', 'right'])}')",
            f"np.digitize({x}, [3, 2, 0]) + 1", f"np.interp({x} - 1, [0, 2], [0, 4], right=7)",
            f"np.bincount({bins})[{bins}] % 9", f"np.bincount({bins}, ({y} + 1).ravel(), 5) % 9",
            f"np.histogram({x} + {y}, 4)[0] % 9",
        ])  # fmt: skip

    def create_store(self):
        x = self.choose_name()
        y, shape = self.choose_partner(x), self.values[x].shape
        key, mask = self.create_key(shape), self.create_mask(y)
        rows = self.create_index_array(shape[0], shape[:1])
        ufunc = self.choose(["add", "add", "maximum", "minimum"])
        return self.choose([
            f"{x}[{key}] = 3", f"{x}[{key}] += 1", f"{x}[{key}] = {y}[{key}][::-1] + 1",
            f"{x}[{rows}] = {y}", f"{x}[{rows}] = {y} + 1", f"{x}[{rows}] += {y}",
            f"{x}[:] = {x}[{rows}]", f"{x} += {y}[{rows}]", f"{x} += 1",
            f"{x}[{mask}] = 1", f"{x}[{mask}] = {y}[{mask}] + 1", f"{x}[{mask}] *= 2",
            f"np.{ufunc}.at({x}, {rows}, {y} % 2)", f"np.{ufunc}.at({x}, {rows}, {y})",
            f"np.{ufunc}.at({x}, ({rows}, {self.create_index_array(shape[-1], shape[:1])}), 1)",
        ])  # fmt: skip
