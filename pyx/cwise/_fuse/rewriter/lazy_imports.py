"""Finds the globals that may be lazy imports (PEP 810), which run code when they are first read.

The rewriter precedes each read of such a global by a hook that flushes if the read will import:

    before:  module.f
    after:   (prepare_global("module") or module).f
"""

import types
from collections import ChainMap
from types import FunctionType

# None before Python 3.15, where no object has this type.
LAZY_IMPORT_TYPE = getattr(types, "LazyImportType", None)


def find_unresolved_globals(function: FunctionType) -> frozenset[str]:
    """Return the globals of `function` that are lazy imports, or are unbound and may become one."""
    code, namespace = function.__code__, ChainMap(function.__globals__, function.__builtins__)
    local_names = {*code.co_varnames, *code.co_cellvars, *code.co_freevars}
    return frozenset(
        name
        for name in code.co_names
        if name not in local_names
        and (name not in namespace or type(namespace[name]) is LAZY_IMPORT_TYPE)
    )
