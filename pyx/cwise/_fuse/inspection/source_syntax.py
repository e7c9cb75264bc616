"""Finds the source expression of a bytecode instruction, for `explain` and the profile."""

import ast
import linecache
from itertools import islice
from types import CodeType
from typing import Any

from cwise._fuse.rewriter.pipeline import suspend_gc_and_syntax_warnings
from cwise._fuse.rewriter.source import SourceLines, may_contain_line, parse_module

MAX_EXPRESSION_LENGTH = 40
CODE_UNIT_BYTES = 2


def find_nodes_on_line(filename: str, line: int) -> dict[Any, ast.AST | None]:
    """Return the parent of each AST node that contains `line`, the outermost nodes first."""
    try:
        with suspend_gc_and_syntax_warnings():
            statements = parse_module(SourceLines(linecache.getlines(filename)))[0]
    except (SyntaxError, ValueError):  # the file has changed
        return {}
    pairs: list[tuple[ast.AST, ast.AST | None]] = [(x, None) for x in statements]
    parents = {}
    for node, parent in pairs:
        if may_contain_line(node, line):
            parents[node] = parent
            pairs += [(child, node) for child in ast.iter_child_nodes(node)]
    return parents


def find_syntax_path(code: CodeType, offset: int) -> list[Any]:
    """Return the AST node of the instruction at `offset`, followed by its ancestors.

    The list is empty if the source or the instruction's position is unavailable.
    """
    positions = islice(code.co_positions(), offset // CODE_UNIT_BYTES, None)
    line, end_line, column, end_column = next(positions)
    if line is None or column is None:
        return []
    parents = find_nodes_on_line(code.co_filename, line)
    # The position of a method call that spans several lines starts inside its node.
    matches = [
        node
        for node in parents
        if hasattr(node, "lineno")
        and (node.end_lineno, node.end_col_offset) == (end_line, end_column)
        and (node.lineno, node.col_offset) <= (line, column)
    ]
    path = matches[-1:]
    while path and parents[path[-1]]:
        path.append(parents[path[-1]])
    return path


def format_expression(node: ast.AST) -> str:
    """Return the source of `node`, without its start if it exceeds MAX_EXPRESSION_LENGTH."""
    text = ast.unparse(node)
    return text if len(text) <= MAX_EXPRESSION_LENGTH else f"...{text[3 - MAX_EXPRESSION_LENGTH :]}"
