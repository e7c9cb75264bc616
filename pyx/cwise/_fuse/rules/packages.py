"""Finds the installed package that a module belongs to."""

import re
import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from cwise._fuse.rules.function_table import EXCLUDED_LIBRARIES

INSTALLED_PATH = re.compile(r".*[/\\](?:site|dist)-packages[/\\](\w+)")


@cache
def parse_package_name(module_name: str, path: str) -> str | None:
    """Return an interned name, which the cache keeps alive so that its address identifies it."""
    if (top_level_name := module_name.partition(".")[0]) in EXCLUDED_LIBRARIES:
        return sys.intern(top_level_name)
    match = INSTALLED_PATH.match(path)
    return sys.intern(match[1]) if match else None


def find_package(namespace: Mapping[str, Any]) -> str | None:
    """Return the package of the module whose globals are `namespace`; None for the user's modules.

    An editable installation is outside `site-packages`, so its modules are the user's.
    """
    module_name, path = namespace.get("__name__"), namespace.get("__file__")
    return parse_package_name(
        module_name if type(module_name) is str else "", path if type(path) is str else ""
    )
