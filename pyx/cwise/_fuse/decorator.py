"""The `cwise.fuse` decorator, and the class of the functions that it returns."""

import copy
import sys
from collections.abc import Callable
from functools import WRAPPER_ASSIGNMENTS
from types import FunctionType, MethodType
from typing import Any

from cwise._api.diagnostics import LineProfiler, set_line_profiler
from cwise._fuse.hooks.bound_method import FusedClassMethod, FusedMethod
from cwise._fuse.hooks.fused_function import FusedFunctionBase
from cwise._fuse.rewriter.source import SourceExcerpt, extract_excerpt

FUNCTION_STATE = (*WRAPPER_ASSIGNMENTS, "__code__", "__defaults__", "__kwdefaults__", "__dict__")
# `type` wraps a function with one of these names when it creates a class.
IMPLICIT_DESCRIPTORS = {
    "__class_getitem__": FusedClassMethod,
    "__init_subclass__": FusedClassMethod,
    "__new__": staticmethod,
}


def lookup_qualname(function: Callable[..., Any], qualname: str) -> Any:
    """Return the object named `qualname` in the module of `function`, or None."""
    target: Any = sys.modules.get(getattr(function, "__module__", ""))
    for name in qualname.split("."):
        target = getattr(target, name, None)
    return target


def restore(function: Any, qualname: str | None, excerpt: SourceExcerpt | None) -> "Fused":
    """Unpickle a fused function. Stored pickles refer to this function by name.

    `qualname` is None unless the fused function was an attribute of its module or of a class.
    """
    if qualname:
        target = lookup_qualname(function, qualname)
        if isinstance(target, Fused) and target._by_name is function:
            return target
        function.__qualname__ = qualname
    return Fused(function, excerpt)


class Fused(FusedFunctionBase):
    """A function whose element-wise ops run together, in one pass over memory.

    It has no attributes of its own: reads and writes go to the object that it wraps.
    """

    # `torch.compile` requires an instance dictionary, which stays empty.
    __slots__ = ("__dict__", "__weakref__", "_excerpt", "_picklable_copy")

    def __init__(self, function: Callable[..., Any], excerpt: SourceExcerpt | None = None) -> None:
        super().__init__(function, getattr(function, "__name__", type(function).__name__), excerpt)
        object.__setattr__(self, "_excerpt", excerpt)
        object.__setattr__(self, "_picklable_copy", None)

    @property
    def __wrapped__(self) -> Callable[..., Any]:
        return self._eager_function

    @property
    def __doc__(self) -> str | None:  # type: ignore[override]
        return self._eager_function.__doc__

    def __getattribute__(self, name: str) -> Any:
        # A property named `__module__` would replace the class's own module name.
        if name in ("__dict__", "__module__"):
            return getattr(self._eager_function, name)
        if name == "explain" and name in getattr(self._eager_function, "__dict__", ()):
            return vars(self._eager_function)[name]
        return super().__getattribute__(name)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        """Only `torch.compile` and explicit callers come here; a call uses the vectorcall slot."""
        if "torch" in sys.modules and sys.modules["torch"].compiler.is_dynamo_compiling():
            return self._eager_function(*args, **keywords)
        return super().__call__(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._eager_function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._eager_function, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._eager_function, name)

    def __dir__(self) -> list[str]:
        return [*dir(self._eager_function), "explain"]

    def __set_name__(self, owner: type, name: str) -> None:
        if isinstance(self._eager_function, FunctionType) and name in IMPLICIT_DESCRIPTORS:
            type.__setattr__(owner, name, IMPLICIT_DESCRIPTORS[name](self))
        elif set_name := getattr(type(self._eager_function), "__set_name__", None):
            set_name(self._eager_function, owner, name)

    def _bind_wrapped(self, instance: object, owner: type | None) -> Any:
        """`__get__` for a wrapped object that is not a Python function."""
        wrapped = self._eager_function
        bind = getattr(type(wrapped), "__get__", None)
        bound = bind(wrapped, instance, owner) if bind else wrapped
        if bound is wrapped:
            return self
        if type(bound) is MethodType and bound.__func__ is wrapped:
            return FusedMethod(self, bound.__self__)
        return fuse(bound) if callable(bound) else bound

    def __copy__(self) -> "Fused":
        clone = copy.copy(self._eager_function)
        return self if clone is self._eager_function else Fused(clone)

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        clone = copy.deepcopy(self._eager_function, memo)
        return self if clone is self._eager_function else memo.get(id(self)) or Fused(clone)

    @property
    def _by_name(self) -> Any:
        """A copy of the wrapped function that pickle can find as `<qualname>._by_name`.

        The function's own qualified name resolves to this wrapper, so pickle would reject it.
        """
        function: Any = self._eager_function
        if self._picklable_copy is None:
            code, closure = function.__code__, function.__closure__
            clone = FunctionType(code, function.__globals__, closure=closure)
            object.__setattr__(self, "_picklable_copy", clone)
        for name in FUNCTION_STATE:
            setattr(self._picklable_copy, name, getattr(function, name))
        self._picklable_copy.__qualname__ += "._by_name"
        return self._picklable_copy

    def __reduce__(self) -> tuple[Any, ...]:
        if not isinstance(self._eager_function, FunctionType):
            return fuse, (self._eager_function,)
        # A worker process may have no source file, so the function's source is pickled with it.
        if self._excerpt is None:
            object.__setattr__(self, "_excerpt", extract_excerpt(self._eager_function))
        if lookup_qualname(self, self.__qualname__) is self:
            return restore, (self._by_name, self.__qualname__, self._excerpt)
        return restore, (self._eager_function, None, self._excerpt)

    def __repr__(self) -> str:
        return f"<fused {self._eager_function!r}>"

    def explain(self, /, *args: Any, **keywords: Any) -> None:
        """Call the function, and print its passes over memory, graph breaks and fallbacks.

        The call receives deep copies of the arguments and of `self`. Globals and closure variables
        change as in any other call.
        """
        from cwise._fuse.explain import explain_call  # deferred, to keep `import cwise` fast

        print(explain_call(self, args, keywords))


def fuse(function: Any) -> Any:
    """Fuse the element-wise ops in `function` and its callees into few passes over memory.

    `function` may contain any Python code, and keeps its undecorated results and side effects. The
    fused function also accepts `out=` (a tuple for several results) and `where=`, unless `function`
    accepts those keywords itself.
    """
    if type(function) in (staticmethod, classmethod, FusedClassMethod):
        descriptor_class = staticmethod if type(function) is staticmethod else FusedClassMethod
        descriptor = descriptor_class(fuse(function.__func__))
        vars(descriptor).update(vars(function))
        return descriptor
    if not callable(function):
        raise TypeError(f"fuse: function must be callable, got {type(function).__name__}")
    return function if isinstance(function, Fused) else Fused(function)


def start_line_profiler() -> LineProfiler:
    from cwise._fuse.profiler import line_profiler  # deferred, to keep `import cwise` fast

    return line_profiler.LineProfiler()


set_line_profiler(start_line_profiler)
