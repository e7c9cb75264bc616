"""Executes top-level code with fusion on, and removes cwise's frames from its tracebacks."""

import ast
from types import CodeType, TracebackType
from typing import Any

from cwise._fuse.decorator import fuse
from cwise._fuse.hooks.calls import get_runtime_bindings
from cwise._fuse.rewriter.top_level import rewrite_module

# The packages whose frames would not be on the stack without fusion.
FUSION_PACKAGES = ("cwise._fuse.", "cwise._runner.")
# Like any fused call, this materializes the remaining lazy arrays when the code returns or raises.
execute_code = fuse(exec)


def execute_module(
    module: ast.Module,
    code: CodeType,
    global_names: dict[str, Any],
    local_names: dict[str, Any] | None = None,
) -> None:
    """Run the rewritten form of `code`, which was compiled from `module`."""
    rewritten_code = rewrite_module(module, code, global_names, get_runtime_bindings())
    execute_code(rewritten_code, global_names, local_names)


def filter_traceback(traceback: TracebackType | None) -> TracebackType | None:
    """Return `traceback` without the frames of fusion and of the cwise code that those call."""
    entries = []
    is_hidden = False
    while traceback:
        module_name = str(traceback.tb_frame.f_globals.get("__name__"))
        is_hidden = module_name.startswith("cwise." if is_hidden else FUSION_PACKAGES)
        if not is_hidden:
            entries.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(entries):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


def remove_fusion_frames(exception: BaseException) -> None:
    """Filter the tracebacks of `exception` and of the exceptions that it chains or groups."""
    worklist: list[BaseException | None] = [exception]
    visited_ids = set()
    while worklist:
        if (error := worklist.pop()) is not None and id(error) not in visited_ids:
            visited_ids.add(id(error))
            error.with_traceback(filter_traceback(error.__traceback__))
            worklist += (error.__cause__, error.__context__)
            worklist += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
