"""Imports go in one direction: a layer imports only itself and the layers listed after it."""

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

SOURCE_ROOT = Path(__file__).parent.parent / "pyx"
SOURCE_SUFFIXES = (".py", ".pyi", ".pyx", ".pxd", ".in")
TOP_LEVEL = "top-level modules"  # the modules of a package that are in none of its subpackages
# The layers of each package, highest first. Subpackages in one layer do not import each other.
LAYERS = {
    "cwise": [
        [TOP_LEVEL],
        ["_runner"],
        ["_fuse"],
        ["_api"],
        ["_quantized"],
        ["_interop"],
        ["_cpu", "_cuda"],
        ["_compiler"],
        ["_ir"],
        ["_kernels"],
        ["_ops"],
    ],
    "cwise._fuse": [
        [TOP_LEVEL],
        ["profiler"],
        ["inspection"],
        ["hooks"],
        ["rules"],
        ["tracer"],
        ["rewriter"],
    ],
    "cwise._cpu": [[TOP_LEVEL], ["planning"], ["runtime"], ["codegen"]],
}
# The modules of the tracer, highest first. Each imports only the modules listed after it.
TRACER_MODULES = [
    *("uniform_ops", "casts", "recording", "external_recording", "reductions"),
    *("complex_recording", "boolean_indexing", "complex_formulas"),
    *("store_recording", "deferred_stores", "operands", "views", "data_checks", "call_form"),
    *("error_state", "side_effects", "trace_limits", "materialization", "store_execution"),
    *("hazards", "evaluation", "external_arrays", "complex_pairs", "lazy_array"),
    *("numpy_semantics", "numpy_casts", "released_local", "retained_memory"),
    *("source_location", "__init__"),
]
# Regular expressions instead of `ast`, which cannot parse Cython.
IMPORT = re.compile(r"^\s*c?import (cwise\b[\w.]*)", re.MULTILINE)
FROM_IMPORT = re.compile(r"^\s*from (cwise\b[\w.]*) c?import (\([^)]*\)|.*)", re.MULTILINE)

pytestmark = pytest.mark.skipif(not SOURCE_ROOT.exists(), reason="requires the source tree")


def get_directory(package: str) -> Path:
    return SOURCE_ROOT.joinpath(*package.split("."))


def find_subpackages(package: str) -> set[str]:
    return {path.parent.name for path in get_directory(package).glob("*/__init__.py")}


def find_sources(package: str, member: str) -> list[Path]:
    directory = get_directory(package)
    paths = directory.iterdir() if member == TOP_LEVEL else (directory / member).rglob("*")
    return [path for path in paths if path.suffix in SOURCE_SUFFIXES]


def iter_imported_names(source: str) -> Iterator[str]:
    """Yield the dotted name of everything that `source` imports from cwise."""
    yield from IMPORT.findall(source)
    for module, names in FROM_IMPORT.findall(source):
        for name in re.findall(r"(\w+)(?:\s+as\s+\w+)?", re.sub("#.*", "", names)):
            yield f"{module}.{name}"


def find_imported_members(source: str, package: str) -> set[str]:
    """Return the subpackages of `package` that `source` imports, and TOP_LEVEL for other names."""
    subpackages = find_subpackages(package)
    members = {
        name.removeprefix(package).removeprefix(".").partition(".")[0]
        for name in iter_imported_names(source)
        if f"{name}.".startswith(f"{package}.")
    }
    return {member if member in subpackages else TOP_LEVEL for member in members}


@pytest.mark.parametrize("package", LAYERS)
def test_every_subpackage_has_a_layer(package):
    listed = {member for layer in LAYERS[package] for member in layer}
    assert find_subpackages(package) == listed - {TOP_LEVEL}


@pytest.mark.parametrize(
    ("package", "index"),
    [(package, index) for package, layers in LAYERS.items() for index in range(len(layers))],
)
def test_layer_imports_only_itself_and_lower_layers(package, index):
    lower_members = {member for layer in LAYERS[package][index + 1 :] for member in layer}
    for member in LAYERS[package][index]:
        assert find_sources(package, member)
        for path in find_sources(package, member):
            imported = find_imported_members(path.read_text(), package)
            assert imported <= {member, *lower_members}, path


def test_tracer_module_imports_only_lower_modules():
    prefix = "cwise._fuse.tracer."
    for path in find_sources("cwise._fuse", "tracer"):
        imported = {
            name.removeprefix(prefix).partition(".")[0]
            for name in iter_imported_names(path.read_text())
            if name.startswith(prefix)
        }
        assert imported <= set(TRACER_MODULES[TRACER_MODULES.index(path.stem) + 1 :]), path


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from cwise._fuse.hooks.calls cimport MAY_PASS_OUT", {"hooks"}),
        ("    import cwise._fuse.rules.decompositions as rules", {"rules"}),
        ("from cwise._fuse import (\n    tracer as t,\n    explain,\n)", {"tracer", TOP_LEVEL}),
        ("from cwise._ir.node import Node", set()),
    ],
)
def test_all_import_forms_are_detected(source, expected):
    assert find_imported_members(source, "cwise._fuse") == expected
