"""The sentinel that a local holds once its lazy array has been released."""

from typing import Any, NoReturn

MESSAGE = (
    "fuse: this local was released after its last read, so it cannot be read through the frame; "
    "pass the array as an argument, or name the local in a string constant of the function"
)
BINARY_OPERATORS = "add sub mul matmul truediv floordiv mod divmod pow and or xor lshift rshift"
OTHER_PROTOCOLS = (
    "array array_ufunc array_function bool int float complex index len iter getitem setitem "
    "contains call neg pos abs invert lt le gt ge eq ne"
)


class ReleasedLocal:
    """Raises on any use. It keeps the array alive if one is computed, as the local would."""

    __slots__ = ("_items", "_value")  # the tracer sets these, and nothing reads them

    def __repr__(self) -> str:
        return "<local released by cwise.fuse>"

    def __getattr__(self, name: str) -> NoReturn:
        # Debuggers and NumPy probe for private and special names with `hasattr`.
        raise AttributeError(MESSAGE) if name.startswith("_") else RuntimeError(MESSAGE)


def raise_released_error(*args: Any, **keywords: Any) -> NoReturn:
    raise RuntimeError(MESSAGE)


for _name in BINARY_OPERATORS.split():
    setattr(ReleasedLocal, f"__{_name}__", raise_released_error)
    setattr(ReleasedLocal, f"__r{_name}__", raise_released_error)
for _name in OTHER_PROTOCOLS.split():
    setattr(ReleasedLocal, f"__{_name}__", raise_released_error)
