"""The inputs of a random program, and a comparable description of its effects."""

import random
import traceback
from types import SimpleNamespace

import numpy as np
from numpy.lib.array_utils import byte_bounds

# Arrays are square, so transposes have the same shape, and too small for temporary elision.
SIDE_LENGTHS = (4, 5, 9, 18, 35)
FLOATS = ("f4", "f4", "f8")
DTYPES = (*FLOATS, *FLOATS, "f2", ">f4", "i1", "u1", "i4", "i8", "?")
PARAMETERS = "a, b, c, d, obj, table, items, spy, log"


class Spy:
    """Every special method logs the elements of `target` and then rotates them in place.

    An op that is evaluated on the wrong side of such a call changes the log or the result.
    """

    def __init__(self, target, log):
        vars(self).update(target=target, log=log)

    def log_and_mutate(self, event, *operands):
        self.log.append((event, describe_elements(self.target), *map(describe_elements, operands)))
        self.target[...] = np.roll(self.target, 1)
        return self.target

    def fail(self):
        raise LookupError(self.log_and_mutate("fail").shape)

    @property
    def array(self):
        return self.log_and_mutate("property")

    def __setattr__(self, name, value):
        self.log_and_mutate("setattr", value)

    def __getitem__(self, key):
        return self.log_and_mutate("getitem")

    def __setitem__(self, key, value):
        self.log_and_mutate("setitem", value)

    def __delitem__(self, key):
        self.log_and_mutate("delitem")

    def __add__(self, other):
        return self.log_and_mutate("add", other) * other

    def __neg__(self):
        return self.log_and_mutate("neg")

    def __lt__(self, other):
        return self.log_and_mutate("lt", other) is not None

    def __eq__(self, other):
        return self.log_and_mutate("eq") is None

    def __hash__(self):
        return self.log_and_mutate("hash").ndim

    def __contains__(self, other):
        return self.log_and_mutate("contains", other) is other

    def __call__(self, other):
        self.log_and_mutate("call", other)
        return other

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return self.log_and_mutate(ufunc.__name__, *(x for x in inputs if x is not self))

    def __array__(self, dtype=None, copy=None):
        return self.log_and_mutate("array").copy()

    def __iter__(self):
        yield self.log_and_mutate("first")
        yield self.log_and_mutate("second") * 2
        self.log_and_mutate("exhausted")

    def __bool__(self):
        return bool(self.log_and_mutate("bool")[0, 0] > 0)

    def __index__(self):
        return self.log_and_mutate("index").ndim

    def __len__(self):
        return self.log_and_mutate("len").ndim

    def __float__(self):
        return self.log_and_mutate("float").ndim / 4

    def __format__(self, spec):
        return str(self.log_and_mutate("format").ndim)

    def __enter__(self):
        return self.log_and_mutate("enter")

    def __exit__(self, error_type, error, exception_traceback):
        self.log_and_mutate("exit")
        return error_type is LookupError


def create_state(seed):
    """Return new arguments and globals for the program of `seed`, and their base arrays."""
    python_rng, rng = random.Random(seed), np.random.default_rng(seed)
    n, dtypes = python_rng.choice(SIDE_LENGTHS), python_rng.choice([FLOATS, DTYPES])
    bases, arrays = [], []
    for _ in range(9):
        base = (rng.integers(-20, 20, (2 * n, n)) / 3).astype("f4")
        dtype = np.dtype(python_rng.choice(dtypes))
        base = (base if dtype.kind == "f" else base.astype(int)).astype(dtype)
        layouts = [
            *(base[:n].copy() for _ in range(6)),
            base[:n].copy("F"),
            base[:n],
            base[::2],
            base[:n, ::-1],
            np.frombuffer(bytearray(base[:n].tobytes()), dtype).reshape(n, n),
        ]
        if arrays:
            earlier = python_rng.choice(arrays)
            layouts += [earlier, earlier.T, python_rng.choice(bases)[1 : n + 1]]
        if python_rng.random() < 0.03:
            layouts = [np.broadcast_to(base[0], (n, n))]
        bases.append(base)
        arrays.append(python_rng.choice(layouts))
    a, b, c, d, m, p, first, second, g = arrays
    log = []
    return {
        **{"a": a, "b": b, "c": c, "d": d, "G": g, "n": n, "log": log, "bases": bases},
        "obj": SimpleNamespace(m=m, k=python_rng.choice(arrays)),
        "table": {"p": p, "q": python_rng.choice(arrays)},
        "items": [first, second],
        "spy": Spy(python_rng.choice([a, a, b, m]), log),
    }


def describe_elements(value):
    """Return the dtype and bytes of `value`, with NaNs canonicalized: their bits may differ."""
    array = np.asarray(value)
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), np.nan, array)
    return array.dtype.str, array.tobytes() if array.dtype.kind != "O" else type(value).__name__


def walk_values(path, value):
    yield path, value
    if isinstance(value, SimpleNamespace):
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for key, element in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk_values(f"{path}[{key!r}]", element)


def observe_program(function, namespace, seed):
    """Run `function`, and describe its result or exception and the final state, keyed by path."""
    state = create_state(seed)
    namespace.update(state)
    try:
        with np.errstate(all="ignore"):
            result = function(*(state[name] for name in PARAMETERS.split(", ")))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == namespace["__file__"]]
        result = f"{type(error).__name__}: {error}, from lines {lines}"

    observations, arrays = {}, []
    for path, value in walk_values("", {"result": result, "global": namespace["G"], **state}):
        observations[f"{path} type"] = type(value)
        if isinstance(value, np.ndarray | np.generic | float):
            observations[f"{path} elements"] = describe_elements(value)
        elif isinstance(value, int | str | bytes):
            observations[f"{path} value"] = value
        if isinstance(value, np.ndarray):
            strides = [s for s, size in zip(value.strides, value.shape, strict=True) if size > 1]
            observations[f"{path} layout"] = (
                value.dtype.str,
                value.shape,
                strides,
                value.flags.writeable,
            )
            low, high = byte_bounds(value)
            observations[f"{path} aliases"] = [
                (name, "is" if other is value else low - start)
                for name, other, start, end in arrays
                if start < high and low < end
            ]
            arrays.append((path, value, low, high))
    return observations
