"""Compiles the rewritten form of top-level code: a script or a notebook cell.

It is rewritten as the body of a function that declares every name global, so no name ever holds a
lazy array, and is then compiled as a module again. Without guards:

    before:  y = x * 2 + 1
    after:   y = materialize(Add(Mult(x, 2), 1))
"""

import ast
import builtins
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import takewhile
from types import CodeType
from typing import Any

from cwise._fuse.rewriter.ast_builders import (
    HIDDEN_PREFIX,
    HOOK_PREFIX,
    RuntimeBindings,
    build_attribute_load,
    build_constant,
    build_function_definition,
    build_hook_call,
    replace_fields,
    with_location,
)
from cwise._fuse.rewriter.lazy_imports import LAZY_IMPORT_TYPE
from cwise._fuse.rewriter.name_analysis import NameAnalysis, NameSet, get_blocks
from cwise._fuse.rewriter.pipeline import link_code, suspend_gc_and_syntax_warnings
from cwise._fuse.rewriter.source import compile_with_flags_of, iter_module_imports
from cwise._fuse.rewriter.statements import Block, StatementRewriter


class HiddenVariables:
    """Holds the generated locals as attributes, since they would otherwise become globals."""


class TopLevelRewriter(StatementRewriter):
    """Rewrites the statements that need other code in a module than in a function."""

    def rewrite_assignment(self, node: ast.stmt, target: Any, value: ast.expr) -> Block:
        """Compute the elements of `a, b = x + 1, x * 2` together, like a returned tuple."""
        if isinstance(target, ast.Tuple | ast.List) and is_unstarred_tuple(value):
            elements = self.rewrite_lazy_sequence(value)  # type: ignore[arg-type]
            result = build_hook_call(value, "materialize", elements)
            result = build_hook_call(value, "unpack_sequence", result)
            return [with_location(node, ast.Assign([target], result))]
        return super().rewrite_assignment(node, target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Block:
        """Keep the annotation of a name, which a module stores in `__annotations__`."""
        if node.value is None or not node.simple:
            return super().visit_AnnAssign(node)
        value = self.rewrite_materialized(node.value)
        return [replace_fields(node, value=build_hook_call(value, "flush_before_release", value))]


def is_unstarred_tuple(node: ast.expr) -> bool:
    return isinstance(node, ast.Tuple) and not any(isinstance(x, ast.Starred) for x in node.elts)


def is_preamble(statement: ast.stmt) -> bool:
    """Return whether `statement` may be a docstring or a future import, which must come first."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant)
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def iter_definitions(block: Block) -> Iterator[Any]:
    """Yield the functions and classes that `block` defines in its own scope."""
    for statement in block:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield statement
        for nested_block in get_blocks(statement):
            yield from iter_definitions(nested_block)


@contextmanager
def detach_definition_bodies(block: Block) -> Iterator[None]:
    """Empty the functions and classes in `block` temporarily, so that no analysis visits them.

    They are not rewritten here, and the names that they capture are all global.
    """
    bodies = {definition: definition.body for definition in iter_definitions(block)}
    for definition in bodies:
        definition.body = []
    try:
        yield
    finally:
        for definition, body in bodies.items():
            definition.body = body


def find_unresolved_names(
    module: ast.Module, names: NameAnalysis, namespace: Mapping[str, Any]
) -> NameSet:
    """Return the names that a guard must not read: each may be undefined or a lazy import."""
    read_names = {name.id for reads in names.reads.values() for name in reads}
    imported_names = {
        alias.asname or alias.name.partition(".")[0]
        for statement in iter_module_imports(module)
        for alias in statement.names  # type: ignore[attr-defined]
    }
    unresolved = read_names.difference(names.bound, imported_names, namespace, vars(builtins))
    if LAZY_IMPORT_TYPE is not None:
        unresolved |= imported_names
        unresolved |= {x for x in read_names if type(namespace.get(x)) is LAZY_IMPORT_TYPE}
    return frozenset(unresolved)


def replace_hidden_names(node: Any) -> Any:
    """Replace, in place, each generated local by an attribute of the `HiddenVariables` object."""
    if type(node) is ast.Name:
        if not node.id.startswith(HIDDEN_PREFIX):
            return node
        owner = build_constant(node, HOOK_PREFIX + "hidden_variables")
        return replace_fields(build_attribute_load(node, owner, node.id), ctx=node.ctx)
    if type(node) is list:
        node[:] = map(replace_hidden_names, node)
    elif type(node) is not ast.Constant and isinstance(node, ast.AST):
        fields = vars(node)
        for name in node._fields:
            if fields.get(name):
                fields[name] = replace_hidden_names(fields[name])
    return node


def rewrite_module(
    module: ast.Module, code: CodeType, namespace: Mapping[str, Any], runtime: RuntimeBindings
) -> CodeType:
    """Return the rewritten form of `code`, which was compiled from `module` to run in `namespace`.

    `module` is consumed. The result is `code` itself if the rewritten form exceeds a limit of the
    compiler, such as the nesting depth.
    """
    preamble = list(takewhile(is_preamble, module.body))
    if not (statements := module.body[len(preamble) :]):
        return code
    declaration = with_location(statements[0], ast.Global(list(code.co_names)))
    function: Any = build_function_definition(declaration, "module", [declaration, *statements])
    with suspend_gc_and_syntax_warnings():
        try:
            with detach_definition_bodies(statements):
                rewriter = TopLevelRewriter(function, "_", runtime, False, frozenset())
                unresolved_names = find_unresolved_names(module, rewriter.names, namespace)
                rewriter.unresolved_globals = unresolved_names
                body = [x for x in rewriter.rewrite_body() if x is not declaration]
                replace_hidden_names(body)
            rewritten = compile_with_flags_of(code, [*preamble, *body])
        except (RecursionError, SyntaxError):
            return code
    return link_code(rewritten, {**runtime.hooks, "hidden_variables": HiddenVariables()}, rewritten)
