"""Runs one test file of another package for `fuse_packages`, and logs each test's outcome.

python -m tools.compatibility.decorated_tests \\
    eager|fused PACKAGE TEST_DIRECTORY FILE LOG [PYTEST_OPTION ...]
"""

import json
import pkgutil
import socket
import sys
import warnings
from collections.abc import Iterator
from contextlib import chdir, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FunctionType, ModuleType
from typing import Any, TextIO

import cwise as cw
import numpy as np
import pytest

EXCLUDED_MODULES = {"tests", "conftest", "testing", "setup", "_plugins"}
EXCLUDED_MARKERS = {"slow", "xslow", "remote_data"}
# These override a package's own "error" filter. It would turn fusion off, and it would fail the
# tests that use what a later NumPy or pytest has deprecated.
WARNING_FILTERS = [
    *(f"default:{error}" for error in ("divide by zero", "overflow", "underflow", "invalid value")),
    "default::DeprecationWarning",
    "default::pytest.PytestDeprecationWarning",
]
PASS_COUNT_KEY = "(passes over memory)"
IMMUTABLE_TYPE_FLAG = 1 << 8
fuse_once = cache(cw.fuse)  # a function with several names stays one object


def walk_modules(package: ModuleType) -> Iterator[ModuleType]:
    yield package
    for module_info in pkgutil.iter_modules(getattr(package, "__path__", [])):
        if module_info.name not in EXCLUDED_MODULES:
            with suppress(ImportError):  # an optional dependency is missing
                yield from walk_modules(import_module(f"{package.__name__}.{module_info.name}"))


def fuse_members(owner: Any, package: str) -> None:
    """Fuse the package's functions in a module or a class, and in the classes defined there."""
    for name, value in [*vars(owner).items()]:
        is_wrapped = isinstance(value, staticmethod | classmethod)
        inner = value.__func__ if is_wrapped else value
        if not isinstance(inner, FunctionType | type):
            continue
        if not f"{inner.__module__}.".startswith(f"{package}."):
            continue
        if isinstance(inner, type):
            is_defined_here = isinstance(owner, ModuleType) and inner.__module__ == owner.__name__
            if is_defined_here and not inner.__flags__ & IMMUTABLE_TYPE_FLAG:
                fuse_members(inner, package)
        elif Path(inner.__code__.co_filename).is_file():  # not a dataclass's generated methods
            setattr(owner, name, type(value)(fuse_once(inner)) if is_wrapped else fuse_once(inner))


class OutcomeRecorder:
    """A pytest plugin that logs JSON lines. A test's last line is its outcome."""

    def __init__(self, log: TextIO) -> None:
        self.log = log

    def log_outcome(self, node_id: str, outcome: str) -> None:
        print(json.dumps([node_id.partition("::")[2], outcome]), file=self.log, flush=True)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [
            item for item in items if not any(map(item.get_closest_marker, EXCLUDED_MARKERS))
        ]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        np.random.seed(0)
        self.log_outcome(nodeid, "the process exited during this test")

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            message = crash.message if crash else report.longreprtext
            self.log_outcome(report.nodeid, " ".join(message.split())[:300])
        elif report.skipped or report.when == "call":
            self.log_outcome(report.nodeid, report.outcome)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            print(report.longreprtext, file=sys.stderr)


def skip_download(*arguments: Any, **keywords: Any) -> Any:
    pytest.skip("needs the network", allow_module_level=True)


def main(mode: str, package: str, test_directory: str, file: str, log: str, *options: str) -> int:
    socket.getaddrinfo = skip_download
    # Without pooch, scikit-image skips the tests whose images it would download.
    sys.modules["pooch"] = None  # type: ignore[assignment]
    with warnings.catch_warnings(action="ignore"):
        modules = [*walk_modules(import_module(package))]
    if mode == "fused":
        import_module("cwise._fuse.tracer.lazy_array").set_min_deferred_element_count(1)
        for module in modules:
            fuse_members(module, package)
        if package == "scipy.stats":  # its tests look functions up in this table
            table = import_module("scipy._lib._array_api").xp_capabilities_table
            table |= {fuse_once(f): row for f, row in table.items() if isinstance(f, FunctionType)}

    # scikit-image's outer conftest needs a plugin; SciPy's is two directories above its tests.
    conftest_root = Path(test_directory).parents[1] if package == "scipy.stats" else test_directory
    arguments = [
        file,
        f"--confcutdir={conftest_root}",
        "--maxfail=0",
        "-q",
        "-p",
        "no:cacheprovider",
    ]
    arguments += [f"-W{warning_filter}" for warning_filter in WARNING_FILTERS]
    with (
        open(log, "w") as log_file,
        TemporaryDirectory() as working_directory,
        chdir(working_directory),
    ):
        with cw.profile() as profile:
            status = pytest.main([*arguments, *options], [OutcomeRecorder(log_file)])
        pass_count = sum(totals.calls for totals in profile.ops.values())
        print(json.dumps([PASS_COUNT_KEY, str(pass_count)]), file=log_file)
    codes = pytest.ExitCode
    return 0 if status in (codes.OK, codes.TESTS_FAILED, codes.NO_TESTS_COLLECTED) else status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
