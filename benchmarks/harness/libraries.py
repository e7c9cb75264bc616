"""Imports optional libraries, and reports those that are unavailable."""

from functools import cache
from importlib import import_module
from typing import Any

from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report


@cache
def import_optional(module_name: str) -> Any:
    """Return the module, or None if it cannot be imported."""
    try:
        return import_module(module_name)
    except ImportError:
        return None


def find_unavailable(options: Options, *module_names: str) -> str | None:
    """Describe the first of `module_names` that is disabled or missing, or return None."""
    for module_name in module_names:
        package_name = module_name.partition(".")[0]
        for name in (package_name, module_name):
            if name in options.disabled_modules:
                return f"{name}, which is disabled"
            if import_optional(name) is None:
                return f"{name}, which is not installed"
    return None


def check_available(options: Options, report: Report, *module_names: str) -> bool:
    """Return whether all of `module_names` are usable; if not, note it in `report`."""
    if unavailable := find_unavailable(options, *module_names):
        report.add_skipped(f"measurements that need {unavailable}")
    return not unavailable
