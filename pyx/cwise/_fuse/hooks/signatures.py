"""Finds which keywords a callable accepts, without evaluating its annotations."""

import inspect
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import Any


def accepts_keyword(function: Callable[..., Any], name: str) -> bool:
    """Return whether `function` has a keyword parameter `name`, or `**kwargs`; True if unknown."""
    if isinstance(function, partial):
        return accepts_keyword(function.func, name)
    if isinstance(function, MethodType):
        return accepts_keyword(function.__func__, name)
    if isinstance(function, FunctionType):
        code = function.__code__
        parameter_count = code.co_argcount + code.co_kwonlyargcount
        names = code.co_varnames[code.co_posonlyargcount : parameter_count]
        return name in names or bool(code.co_flags & inspect.CO_VARKEYWORDS)
    call = inspect.getattr_static(type(function), "__call__")
    if isinstance(getattr(call, "_eager_function", call), FunctionType):
        return accepts_keyword(getattr(call, "_eager_function", call), name)
    try:
        parameters = inspect.signature(function, follow_wrapped=False).parameters.values()
    except (NameError, ValueError):  # an unresolved annotation, or a built-in without a signature
        return True
    return any(
        x.kind is x.VAR_KEYWORD or (x.name == name and x.kind is not x.POSITIONAL_ONLY)
        for x in parameters
    )
