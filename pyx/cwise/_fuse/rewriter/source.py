"""Finds the AST of a function in its source file.

The file may have been edited since it was imported, so the AST is accepted only if it compiles to a
code object equal to the function's. That check also makes it safe to guess: the function's own
lines are parsed first, and the whole file only if they do not match.
"""

import __future__

import ast
import inspect
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from copy import copy
from functools import lru_cache
from operator import attrgetter
from types import CodeType, ModuleType
from typing import Any, NamedTuple

from cwise._fuse.rewriter.ast_builders import with_location

FunctionNode = ast.FunctionDef | ast.Lambda
FUTURE_FLAGS = __future__.annotations.compiler_flag


class SourceExcerpt(NamedTuple):
    """The statements of a file that determine one function's bytecode."""

    statements: list[ast.stmt]  # the top-level statements that contain the function
    imports: list[ast.stmt]  # CPython compiles `name.f()` differently if `name` is imported


class FunctionDefinition(NamedTuple):
    node: FunctionNode
    class_name: str  # the enclosing class, for private name mangling; "_" if there is none


def iter_module_imports(node: ast.AST) -> Iterator[ast.stmt]:
    """Yield the import statements in module scope, except those from `__future__`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            if getattr(child, "module", "") != "__future__":
                yield child
        elif not isinstance(
            child, ast.expr | ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
        ):
            yield from iter_module_imports(child)


class SourceLines:
    """A file's lines in `linecache`, compared by identity, since hashing them takes linear time."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines

    def __hash__(self) -> int:
        return id(self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SourceLines) and other.lines is self.lines


@lru_cache(maxsize=16)
def parse_module(source: SourceLines) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """Return the top-level statements and the imports of a module."""
    module = ast.parse("".join(source.lines))
    return module.body, list(iter_module_imports(module))


def get_first_line(node: Any) -> int:
    """Return the first line number of `node`, including its decorators."""
    return int((getattr(node, "decorator_list", None) or [node])[0].lineno)


def may_contain_line(node: Any, line: int) -> bool:
    return not hasattr(node, "lineno") or get_first_line(node) <= line <= node.end_lineno


def select_statements(block: list[ast.stmt], line: int) -> list[ast.stmt]:
    """Return the statements that contain `line`, with each class reduced to such members too."""
    start = bisect_left(block, line, key=attrgetter("end_lineno"))
    statements = list(map(copy, block[start : bisect_right(block, line, key=get_first_line)]))
    for statement in statements:
        if isinstance(statement, ast.ClassDef):
            statement.body = select_statements(statement.body, line) or statement.body
    return statements


def extract_excerpt(function: Any) -> SourceExcerpt | None:
    """Return the excerpt for `function`, or None if its source cannot be read or parsed."""
    line = function.__code__.co_firstlineno
    try:
        body, imports = parse_module(SourceLines(inspect.findsource(function)[0]))
    except (OSError, SyntaxError, ValueError):
        return None
    return SourceExcerpt(select_statements(body, line), imports)


def find_block_end(lines: list[str], start: int, indent: int) -> int:
    """Return the index of the first statement from `start` that is indented by `indent` or less."""
    outer_statement = re.compile(rf"[ \t]{{0,{indent}}}[^\s#)]")
    return next(
        (i for i in range(start, len(lines)) if outer_statement.match(lines[i])), len(lines)
    )


def is_probably_imported(value: object, module_name: object) -> bool:
    if issubclass(type(value), type):
        return bool(type.__getattribute__(value, "__module__") != module_name)
    return issubclass(type(value), ModuleType)


def guess_excerpt(function: Any) -> SourceExcerpt | None:
    """Return an excerpt that is delimited by indentation, without parsing the rest of the file."""
    code, namespace = function.__code__, function.__globals__
    outermost_qualname, is_nested, _ = code.co_qualname.partition(".<locals>")
    *class_names, outermost_name = outermost_qualname.split(".")
    scopes = [code, *iter_nested_code(code)]
    last_line = max(line or 0 for scope in scopes for _, _, line in scope.co_lines())
    try:
        lines, start = inspect.findsource(function)[0], code.co_firstlineno - 1
        while is_nested and not lines[start].lstrip().startswith(f"def {outermost_name}("):
            start -= 1
        indent = len(lines[start]) - len(lines[start].lstrip())
        headers = [f"{' ' * depth}class {name}:\n" for depth, name in enumerate(class_names)]
        headers = headers or ["if True:\n"] * bool(indent)
        block = lines[start : find_block_end(lines, max(last_line, start + 1), indent)]
        statements = ast.parse("".join(["\n" * (start - len(headers)), *headers, *block])).body
        first_statement = statements[0]
    except (IndexError, OSError, SyntaxError, ValueError):
        return None
    aliases = [
        with_location(first_statement, ast.alias(name))
        for name in {name for scope in scopes for name in scope.co_names}
        if is_probably_imported(namespace.get(name), namespace.get("__name__"))
    ]
    imports = [with_location(first_statement, ast.Import(aliases))] if aliases else []
    return SourceExcerpt(statements, [*imports])


def compile_with_flags_of(code: CodeType, body: list[ast.stmt]) -> CodeType:
    """Compile `body` as a module, with the filename and the `__future__` flags of `code`."""
    flags = code.co_flags & FUTURE_FLAGS | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    module: CodeType = compile(ast.Module(body, []), code.co_filename, "exec", flags, True)
    return module


def iter_nested_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield constant
            yield from iter_nested_code(constant)


def iter_candidates(node: Any, code: CodeType, class_name: str) -> Iterator[FunctionDefinition]:
    """Yield the definitions under `node` that have the name and the first line of `code`."""
    line = code.co_firstlineno
    has_same_name = getattr(node, "name", "<lambda>") == code.co_name
    if isinstance(node, FunctionNode) and has_same_name and get_first_line(node) == line:
        yield FunctionDefinition(node, class_name)
    for child in ast.iter_child_nodes(node):
        if may_contain_line(child, line):
            is_member = isinstance(node, ast.ClassDef) and isinstance(child, ast.stmt)
            yield from iter_candidates(child, code, node.name if is_member else class_name)


def matches_lambda_positions(node: Any, code: CodeType) -> bool:
    """Return whether the instructions of `code` lie in the body of the lambda `node`."""
    lambda_span, body_span = (
        ((x.lineno, x.col_offset), (x.end_lineno, x.end_col_offset)) for x in (node, node.body)
    )
    spans: list[Any] = [
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if end_column
    ]
    in_body = [body_span[0] <= start and end <= body_span[1] for start, end in spans]
    return any(in_body) and all(
        is_in_body or span == lambda_span for is_in_body, span in zip(in_body, spans, strict=True)
    )


def find_definition(excerpt: SourceExcerpt, code: CodeType) -> FunctionDefinition | None:
    """Return the definition in `excerpt` that compiles to `code`, or None."""
    statements, imports = excerpt
    try:
        # A notebook compiles each statement of a cell separately, so without the imports.
        bodies = [*imports, *statements], statements
        if not any(code in iter_nested_code(compile_with_flags_of(code, body)) for body in bodies):
            return None
    except SyntaxError:
        return None
    candidates = list(iter_candidates(ast.Module(statements, []), code, "_"))
    if len(candidates) > 1:  # several lambdas on one line
        candidates = [
            candidate
            for candidate in candidates
            if isinstance(candidate.node, ast.Lambda)
            and matches_lambda_positions(candidate.node, code)
        ]
    return candidates[-1] if candidates else None


def find_definition_in_file(function: Any) -> FunctionDefinition | None:
    """Return the definition in the source file of `function` that compiles to its code, or None."""
    for get_excerpt in (guess_excerpt, extract_excerpt):
        excerpt = get_excerpt(function)
        if definition := excerpt and find_definition(excerpt, function.__code__):
            return definition
    return None
