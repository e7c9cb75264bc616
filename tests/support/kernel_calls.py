"""Sequences of calls to a random kernel, in which consecutive calls differ in one property.

If the schedule cache's key omits a property that the compiler reads, the second call of such a
pair runs a schedule that does not match its graph.
"""

import random

import numpy as np

from tests.support.outcomes import describe_value

# Arrays stay below 256 KiB, from which NumPy's temporary elision changes memory order.
SHAPES = [
    (6, 6), (6, 6), (5, 7), (1, 7), (5, 1), (1, 1), (0, 4), (9,), (1,), (3, 3, 3), (2, 1, 40),
    (48, 48), (300, 9), (2, 2500),
]  # fmt: skip
BROADCAST_INDICES = {
    "full": (...,),
    "first axis 1": (slice(1), ...),
    "last axis 1": (..., slice(1)),
    "no first axis": (0, ...),
}
LAYOUTS = ["C", "C", "F", "reversed", "strided", "byteswapped"]
DTYPES = ["f8", "f8", "f4", "f4", "i4", "i8", "u1"]
SCALARS = [2, 2, 3, -1, 1, 0, 2.0, -0.0, 0.5, True, np.float32(2), np.int64(2), np.array(2.0)]
PROPERTY_CHOICES = {
    "shape": SHAPES,
    "axis": [0, -1, None],
    "s": SCALARS,
    "r": SCALARS,
    "x_broadcast": ["full", "full", *BROADCAST_INDICES],
    "y_broadcast": ["full", *BROADCAST_INDICES, "0-d"],
    "x_layout": LAYOUTS,
    "y_layout": LAYOUTS,
    "z_layout": LAYOUTS,
    "x_dtype": DTYPES,
    "y_dtype": DTYPES,
    "z_dtype": ["f8", "f4"],
    "y_alias": [None, None, "x", "view", "reversed"],
    "z_alias": [None, None, "x", "view", "reversed"],
}


def generate_call_sequence(seed, call_count=60):
    """Yield dicts that each have a value for every key of `PROPERTY_CHOICES`."""
    rng = random.Random(seed)
    call = {name: choices[0] for name, choices in PROPERTY_CHOICES.items()}
    for _ in range(call_count):
        yield call
        name = rng.choice(["shape", "shape", *PROPERTY_CHOICES])
        call = call | {name: rng.choice(PROPERTY_CHOICES[name])}


def create_array(rng, call, name):
    array = rng.integers(0, 12, call["shape"]).astype(call[f"{name}_dtype"])
    broadcast = call.get(f"{name}_broadcast", "full")
    if broadcast == "0-d":
        return np.array(5, array.dtype)
    if array.size:
        array = array[BROADCAST_INDICES[broadcast]]
    match call[f"{name}_layout"]:
        case "reversed" if array.ndim:
            return array[::-1]
        case "strided":
            return np.stack([array, array], axis=-1)[..., 0]
        case "byteswapped":
            return array.astype(array.dtype.newbyteorder())
        case layout:
            return array.copy("F" if layout == "F" else "C")


def observe_kernel(kernel, call):
    """Call `kernel` on new arrays, and describe its result or exception type, and the arrays."""
    rng = np.random.default_rng(0)
    x, y, z = (create_array(rng, call, name) for name in "xyz")
    aliases = {"x": x, "view": x[...], "reversed": x[::-1] if x.ndim else x}
    y = aliases.get(call["y_alias"], y)
    if x.dtype.kind == "f":  # a store into an integer array could be an out-of-range cast
        z = aliases.get(call["z_alias"], z)
    try:
        with np.errstate(all="ignore"):
            result = describe_value(kernel(x, y, z, call["s"], call["r"], call["axis"]))
    except (ValueError, TypeError, OverflowError, RuntimeWarning) as error:
        result = type(error)
    return result, describe_value([x, y, z])
