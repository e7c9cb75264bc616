"""Bound methods and class methods of fused functions, which also have `explain`."""

import sys
from copy import deepcopy
from functools import partial
from types import MethodType
from typing import Any

# Returns the bound method in a FusedMethod, whose own attribute access is forwarded to that method.
get_bound_method = vars(partial)["func"].__get__


class FusedMethod(partial[Any]):
    """A proxy for the bound method of a fused function. As a partial, it adds no Python frame."""

    def __new__(cls, function: Any, instance: object) -> "FusedMethod":
        return super().__new__(cls, MethodType(function, instance))

    def __eq__(self, other: object) -> bool:
        other = get_bound_method(other) if type(other) is FusedMethod else other
        return bool(get_bound_method(self) == other)

    def __hash__(self) -> int:
        return hash(get_bound_method(self))

    def __repr__(self) -> str:
        return repr(get_bound_method(self))

    def __get__(self, instance: object, owner: type | None = None) -> "FusedMethod":
        """Unlike a partial, a bound method is not bound again as a class attribute."""
        return self

    def __getattribute__(self, name: str) -> Any:
        method = get_bound_method(self)
        function, instance = method.__func__, method.__self__
        if name == "explain":
            return partial(function.explain, instance)
        if name == "__deepcopy__":
            return lambda memo: FusedMethod(function, deepcopy(instance, memo))
        # `torch.compile` requires that the `__func__` of a module's method is a Python function.
        if name == "__func__" and isinstance(
            instance, getattr(sys.modules.get("torch.nn"), "Module", ())
        ):
            return getattr(function, "_eager_function", function)
        return getattr(method, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(get_bound_method(self), name, value)


class FusedClassMethod(classmethod):  # type: ignore[type-arg]
    """A class method whose bound form has `explain`."""

    def __get__(self, instance: object, owner: type | None = None) -> FusedMethod:
        return FusedMethod(self.__func__, type(instance) if owner is None else owner)

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedClassMethod, (self.__func__,)
