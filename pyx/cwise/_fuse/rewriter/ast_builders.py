"""Constructors for the AST nodes that the rewriter generates.

Most take `origin`, the original node whose source position the new node receives, so that
tracebacks, debuggers and coverage tools report the user's lines. A hook is a runtime function that
generated code calls in place of an operation: `a + b` becomes `Add(a, b)`.
"""

import ast
import os
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

# A hook is compiled as a string constant with this prefix, which is then replaced in `co_consts`
# by the hook itself. Generated code therefore adds no name to any namespace.
HOOK_PREFIX = f"{os.urandom(16).hex()} "
HIDDEN_PREFIX = "."  # starts the names of generated locals, which no identifier can collide with
LOAD, STORE = ast.Load(), ast.Store()
# Code at this position generates no line event for debuggers and coverage tools.
NO_POSITION = SimpleNamespace(lineno=-1, end_lineno=-1, col_offset=-1, end_col_offset=-1)


class RuntimeBindings(NamedTuple):
    """The rewriter's inputs from the runtime, which it cannot import."""

    hooks: Mapping[str, Any]
    op_names: frozenset[str]  # names of the NumPy functions that may record an op
    unguarded_names: frozenset[str]  # those that may record ops even on scalars, such as `hanning`
    method_names: frozenset[str]  # names of the methods that have a tracing rule


def with_location[NodeT: ast.AST](origin: Any, node: NodeT) -> NodeT:
    """Set the source position of `node` to that of `origin`, and return `node`."""
    fields = node.__dict__
    fields["lineno"], fields["col_offset"] = origin.lineno, origin.col_offset
    fields["end_lineno"], fields["end_col_offset"] = origin.end_lineno, origin.end_col_offset
    return node


def get_attribute_location(origin: Any, attribute: ast.Attribute) -> Any:
    """Return a node at the position that CPython reports for an attribute access or method call.

    If `origin` spans several lines, that position starts at the attribute's name.
    """
    if origin.lineno == attribute.end_lineno:
        return origin
    location = with_location(origin, ast.Pass())
    location.lineno = attribute.end_lineno or origin.lineno
    location.col_offset = max((attribute.end_col_offset or 0) - len(attribute.attr), 0)
    return location


def replace_fields[NodeT: ast.AST](node: NodeT, **fields: Any) -> NodeT:
    """Return a shallow copy of `node` with new `fields`.

    Parsed trees are cached, so `node` must not be modified.
    """
    clone = type(node).__new__(type(node))
    vars(clone).update(vars(node), **fields)
    return clone


def build_constant(origin: Any, value: Any) -> ast.expr:
    return with_location(origin, ast.Constant(value))


def build_hook_call(origin: Any, hook_name: str, *args: Any) -> ast.Call:
    """Return a call of a hook. Each argument that is not an AST expression becomes a constant."""
    nodes = [x if isinstance(x, ast.expr) else build_constant(origin, x) for x in args]
    hook = build_constant(origin, HOOK_PREFIX + hook_name)
    return with_location(origin, ast.Call(hook, nodes, []))


def build_attribute_load(origin: Any, owner: ast.expr, name: str) -> ast.Attribute:
    """Return `owner.name` on the first line of `origin`; CPython would report the last line."""
    node = with_location(origin, ast.Attribute(owner, name, LOAD))
    node.end_lineno, node.end_col_offset = node.lineno, node.col_offset
    return node


def build_lazy_array_test(origin: Any) -> ast.expr:
    """Return `has_lazy_arrays.is_set`, which is true while any lazy array exists."""
    flag = build_constant(origin, HOOK_PREFIX + "has_lazy_arrays")
    return build_attribute_load(origin, flag, "is_set")


def build_lazy_array_guard(origin: Any, block: list[ast.stmt]) -> ast.stmt:
    """Return `if has_lazy_arrays.is_set: <block>`."""
    return with_location(origin, ast.If(build_lazy_array_test(origin), block, []))


def is_lazy_array_guard(statement: ast.stmt) -> bool:
    owner = getattr(getattr(statement, "test", None), "value", None)
    return (
        isinstance(statement, ast.If)
        and getattr(owner, "value", None) == HOOK_PREFIX + "has_lazy_arrays"
    )


def build_statement(value: ast.expr) -> ast.stmt:
    return with_location(value, ast.Expr(value))


def build_load(origin: Any, name: str) -> ast.Name:
    return with_location(origin, ast.Name(name, LOAD))


def build_assign(origin: Any, name: str, value: ast.expr) -> ast.stmt:
    return with_location(origin, ast.Assign([with_location(origin, ast.Name(name, STORE))], value))


def build_function_definition(origin: Any, name: str, body: list[ast.stmt]) -> ast.stmt:
    """Return `def <name>(): <body>`."""
    signature = ast.arguments([], [], None, [], [], None, [])
    return with_location(origin, ast.FunctionDef(name, signature, body, [], None, None, []))


def build_unbound_guard(
    origin: Any, statement: ast.stmt, fallback: ast.stmt | None = None
) -> ast.stmt:
    """Return `try: <statement>` with `except NameError: <fallback>`, by default `pass`."""
    error = build_constant(origin, HOOK_PREFIX + "NameError")
    handler = ast.ExceptHandler(error, None, [fallback or with_location(origin, ast.Pass())])
    return with_location(origin, ast.Try([statement], [with_location(origin, handler)], [], []))


def mangle_name(name: str, class_name: str) -> str:
    """Apply Python's private name mangling: `__x` in class `C` becomes `_C__x`."""
    is_private = name.startswith("__") and not name.endswith("__") and class_name.strip("_")
    return f"_{class_name.lstrip('_')}{name}" if is_private else name
