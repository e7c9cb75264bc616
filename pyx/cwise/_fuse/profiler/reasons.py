"""Explains why a source line spent time outside cwise, from the slowest of its sites."""

import ast
import inspect
from types import CellType, CodeType, FunctionType
from typing import NamedTuple

from cwise._fuse.hooks.calls import get_runtime_bindings
from cwise._fuse.inspection.source_syntax import (
    find_nodes_on_line,
    find_syntax_path,
    format_expression,
)
from cwise._fuse.profiler.code_kinds import is_rewritten
from cwise._fuse.profiler.site_timer import Site
from cwise._fuse.rewriter.pipeline import rewrite_code

MIN_OUTSIDE_FRACTION = 0.1  # of a line's time; a smaller part gets no reason
MIN_ARRAY_OPERATION_NS = 2000  # a subscript or an operator that is faster works on scalars
PYTHON_CODE = "Python code that is not an array operation"


class SiteTotals(NamedTuple):
    site: Site
    run_count: int
    cwise_ns: int
    outside_ns: int


def describe_eager_code(code: CodeType) -> str:
    """Return the reason why `code` ran without being rewritten."""
    if code.co_name == "<genexpr>":
        return "generator expressions are not fused"
    if not code.co_flags & inspect.CO_OPTIMIZED:  # the body of a module or a class
        return "not in a fused function"
    function = FunctionType(code, {}, closure=tuple(CellType() for _ in code.co_freevars))
    if isinstance(failure := rewrite_code(function, get_runtime_bindings()), str):
        return f"{code.co_name} runs eagerly: {failure}"
    return f"{code.co_name} is neither decorated nor called from fused code"


def describe_operation(node: ast.AST | None, may_use_arrays: bool) -> str | None:
    """Return the reason for the time in the operation `node` itself, or None if it has none."""
    if isinstance(node, ast.Call):
        return f"call to {format_expression(node.func)} is not fused"
    if isinstance(node, ast.Import | ast.ImportFrom):
        return "import"
    if not may_use_arrays:
        return None
    if isinstance(getattr(node, "op", None), ast.MatMult):
        return "operator @ is not fused"
    if isinstance(node, ast.Subscript):
        operation = "indexing" if isinstance(node.ctx, ast.Load) else "assignment to"
        return f"{operation} {format_expression(node)} is not fused"
    if isinstance(node, ast.BinOp | ast.Compare | ast.AugAssign):
        return f"the operands of {format_expression(node)} are not fusible arrays"
    return None


def describe_site(totals: SiteTotals) -> str:
    site = totals.site
    if site.calls_timed_code:
        return "call overhead; the callee has its own lines"
    if not is_rewritten(site.code):
        return describe_eager_code(site.code)
    if site.fallback:
        return site.fallback
    if site.offset >= 0:
        nodes = find_syntax_path(site.code, site.offset)[:1]
    else:  # code that records no ops runs as written, so its subscripts are not sites
        nodes = [
            node
            for node in find_nodes_on_line(site.code.co_filename, site.line)
            if isinstance(node, ast.Subscript | ast.Import | ast.ImportFrom)
        ]
    may_use_arrays = totals.outside_ns >= MIN_ARRAY_OPERATION_NS * totals.run_count
    reasons = (describe_operation(node, may_use_arrays) for node in nodes)
    return next(filter(None, reasons), PYTHON_CODE)


def describe_outside_time(sites: list[SiteTotals]) -> str:
    """Return the reason for a line with these `sites`; "" if nearly all its time is in cwise."""
    outside_ns = sum(x.outside_ns for x in sites)
    if outside_ns <= MIN_OUTSIDE_FRACTION * (outside_ns + sum(x.cwise_ns for x in sites)):
        return ""
    return describe_site(max(sites, key=lambda x: x.outside_ns))
