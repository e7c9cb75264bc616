"""Decides which code is timed by line, and which counts as time in cwise."""

import os
from types import CodeType, FrameType

from cwise._api.elementwise import OPS
from cwise._api.indexing import INDEXING_OPS
from cwise._api.reductions import REDUCTION_OPS
from cwise._fuse.hooks.calls import get_runtime_bindings
from cwise._fuse.profiler.site_timer import CodeKind
from cwise._fuse.tracer.source_location import SourceLocation

HOOKS = get_runtime_bindings().hooks
HOOK_IDS = frozenset(map(id, HOOKS.values()))
# The hooks that only compute lazy arrays. The other hooks may run a library's operation.
EVALUATION_HOOKS = [
    hook
    for name, hook in HOOKS.items()
    if any(verb in name for verb in ("commit", "flush", "materialize"))
]
CWISE_OPS = {**OPS, **REDUCTION_OPS, **INDEXING_OPS}
# Whether the time of a callee counts as time in cwise, by its id. For any other callee, it does if
# the call records an op. `@` records its result, but only after NumPy has computed that.
RUNS_IN_CWISE = {id(x): True for x in (*EVALUATION_HOOKS, *CWISE_OPS.values())}
RUNS_IN_CWISE[id(HOOKS["MatMult"])] = False
PROFILER_MODULES = ("cwise._api.diagnostics", "cwise._fuse.profiler.", SourceLocation.__module__)
STANDARD_LIBRARY_PREFIXES = ("<frozen ", os.path.dirname(os.__file__) + os.sep)
PACKAGE_DIRECTORY_NAMES = frozenset({"dist-packages", "site-packages"})


def is_rewritten(code: CodeType) -> bool:
    return not HOOK_IDS.isdisjoint(map(id, code.co_consts))


def is_library_file(filename: str) -> bool:
    return filename.startswith(STANDARD_LIBRARY_PREFIXES) or not (
        PACKAGE_DIRECTORY_NAMES.isdisjoint(filename.split(os.sep))
    )


def get_code_kind(frame: FrameType) -> CodeKind:
    """Return the kind of the code in `frame`. User code and rewritten library code are timed."""
    code, module_name = frame.f_code, str(frame.f_globals.get("__name__"))
    if code is SourceLocation.from_frame.__code__:
        return CodeKind.RECORDING
    if module_name.startswith(PROFILER_MODULES):
        return CodeKind.OVERHEAD
    if module_name.startswith("cwise.") or frame.f_globals.get("__package__") == "cwise":
        return CodeKind.CWISE
    if is_rewritten(code):
        return CodeKind.TIMED
    # A library may generate functions with `exec`, as `dataclasses` does.
    is_generated = code.co_filename == "<string>" and module_name != "__main__"
    return CodeKind.UNTIMED if is_generated or is_library_file(code.co_filename) else CodeKind.TIMED
