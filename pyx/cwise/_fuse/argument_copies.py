"""Deep-copies the arguments of a call for `explain`.

`copy.deepcopy` fails if any reachable object cannot be copied, and separates views from their base.
A pickler walks the same protocol, and lets `persistent_id` substitute individual objects.
"""

import copyreg
import io
import pickle
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from cwise._fuse.hooks.bound_method import FusedMethod, get_bound_method
from cwise._fuse.hooks.fused_function import FusedFunctionBase
from cwise._fuse.tracer.external_arrays import get_adapter_class

PROTOCOL = 4  # version 5 would pass an array's buffer instead of its elements
# Objects of these classes are immutable, or are compared by identity.
SHARED_CLASSES = (type, FunctionType, ModuleType, np.dtype, np.number, np.ufunc)
SHARED_EXACT_CLASSES = (bool, bytes, float, int, object, str, type(None), type(...))
CONTAINER_CLASSES = (bytearray, dict, frozenset, list, set, tuple, FusedMethod, MethodType)


def bind_method(function: Any, instance: object) -> MethodType:
    return MethodType(function, instance)


def get_address(array: np.ndarray[Any, Any]) -> int:
    return int(array.__array_interface__["data"][0])


class ArgumentCopier(pickle.Pickler):
    """Copies one object graph. `uncopied_types` names the mutable objects that it has to share."""

    def __init__(self) -> None:
        self.stream = io.BytesIO()
        super().__init__(self.stream, PROTOCOL)
        # The original and its substitute, by the original's id, which stays unique while it lives.
        self.substitutes: dict[int, tuple[Any, Any]] = {}
        self.uncopied_types: set[str] = set()

    def copy_graph(self, value: Any) -> Any:
        self.dump(value)
        self.stream.seek(0)
        substitutes = self.substitutes

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, key: int) -> Any:
                return substitutes[key][1]

        return Unpickler(self.stream).load()

    def reducer_override(self, value: Any) -> Any:
        """Bind a method's own function to the copy, instead of looking it up by name."""
        if type(value) is MethodType:
            return bind_method, (value.__func__, value.__self__)
        if type(value) is FusedMethod:
            return FusedMethod, (get_bound_method(value).__func__, value.__self__)
        return NotImplemented

    def persistent_id(self, value: Any) -> int | None:
        """Return the key of the substitute for `value`, or None to copy its components."""
        if id(value) not in self.substitutes:
            if (substitute := self.create_substitute(value)) is NotImplemented:
                return None
            self.substitutes[id(value)] = value, substitute
        return id(value)

    def create_substitute(self, value: Any) -> Any:
        cls: Any = type(value)
        if cls in CONTAINER_CLASSES:
            return NotImplemented
        if cls in SHARED_EXACT_CLASSES or issubclass(cls, SHARED_CLASSES):
            return value
        if issubclass(cls, FusedFunctionBase) and type(value.__wrapped__) is FunctionType:
            return value
        if issubclass(cls, np.ndarray):
            return NotImplemented if value.dtype == object else self.copy_ndarray(value)
        if adapter := get_adapter_class(cls):
            return adapter.copy_array(value)
        # The finalizer of a copy could release a resource that the original still uses.
        if not hasattr(cls, "__del__"):
            try:
                reduce = copyreg.dispatch_table.get(cls)
                reduction = reduce(value) if reduce else value.__reduce_ex__(PROTOCOL)
            except Exception:
                pass
            else:  # a string is the name of a global, such as a built-in function
                return value if isinstance(reduction, str) else NotImplemented
        self.uncopied_types.add(cls.__name__)
        return value

    def copy_ndarray(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        """Copy `array`. A view keeps its strides, and views the copy of its base."""
        base = array.base
        if (
            type(array) is np.ndarray
            and type(base) is np.ndarray
            and base.flags.owndata
            and base.flags.forc
            and array.size
            and not base.dtype.hasobject
        ):
            self.persistent_id(base)
            buffer = self.substitutes[id(base)][1].ravel("K").view(np.uint8)
            offset = get_address(array) - get_address(base)
            return np.ndarray(array.shape, array.dtype, buffer, offset, array.strides)
        return array.copy("K")
