"""Finds where a function binds and reads each name, and which names other code can access.

The result decides which locals may hold lazy arrays. Any other local receives a computed array:

    before:  y = x * 2                          # a nested function reads y
    after:   y = materialize(Mult(x, 2))
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from cwise._fuse.rewriter.ast_builders import HIDDEN_PREFIX

SCOPE_NODES = (
    ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda,
    ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.TypeAlias,
)  # fmt: skip
OPAQUE_NODES = (*SCOPE_NODES, ast.Import, ast.ImportFrom)  # their names count as captured
LOOP_NODES = (ast.For, ast.While)
TRY_NODES = (ast.Try, ast.TryStar)
# Expressions that may evaluate to a lazy array.
LAZY_VALUE_NODES = (
    ast.Attribute, ast.BinOp, ast.Call, ast.Compare, ast.IfExp, ast.Name, ast.Subscript,
    ast.UnaryOp,
)  # fmt: skip
NameSet = frozenset[str]


class Binding(NamedTuple):
    """One assignment to a name: `value`, subscripted `depth` times.

    For example, `for row in rows` binds `row` to `rows` at depth 1.
    """

    value: ast.expr | None  # None if unknown
    depth: int
    loops: tuple[ast.stmt, ...]  # the enclosing loops


def get_ordered_children(node: ast.AST) -> Iterable[ast.AST]:
    """Return the children of `node` in evaluation order."""
    if isinstance(node, ast.Assign):
        return [node.value, *node.targets]
    if isinstance(node, ast.AnnAssign):
        return [node.value, node.target] if node.value else []
    if isinstance(node, ast.Dict):
        return [x for pair in zip(node.keys, node.values, strict=True) for x in pair if x]
    # This is `ast.iter_child_nodes` without operators and contexts, and takes a third of its time.
    children: list[ast.AST] = []
    for name in node._fields:
        value = getattr(node, name, None)
        if type(value) is list:
            children += [x for x in value if isinstance(x, ast.AST) and x._fields]
        elif isinstance(value, ast.AST) and value._fields:
            children.append(value)
    return children


def get_header_nodes(statement: Any) -> list[Any]:
    """Return the nodes that `statement` evaluates outside its nested blocks."""
    if isinstance(statement, (ast.If, ast.While)):
        return [statement.test]
    if isinstance(statement, ast.For):
        return [statement.iter, statement.target]
    if isinstance(statement, ast.With):
        return list(statement.items)
    if isinstance(statement, ast.Match):
        return [statement.subject, *(case.guard for case in statement.cases if case.guard)]
    if isinstance(statement, TRY_NODES):
        return [handler.type for handler in statement.handlers if handler.type]
    return [statement]


def get_blocks(statement: Any) -> list[list[ast.stmt]]:
    """Return the nested blocks of `statement` that belong to the same scope."""
    if isinstance(statement, SCOPE_NODES):
        return []
    clauses = [*getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
    blocks = [getattr(statement, name, []) for name in ("body", "orelse", "finalbody")]
    return blocks + [clause.body for clause in clauses]


def get_target_names(target: ast.expr) -> list[str]:
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for element in target.elts for name in get_target_names(element)]
    return [target.id] if isinstance(target, ast.Name) else []


def get_assigned_names(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.Assign):
        return [name for target in statement.targets for name in get_target_names(target)]
    if isinstance(statement, ast.AugAssign) or (
        isinstance(statement, ast.AnnAssign) and statement.value
    ):
        return get_target_names(statement.target)
    return []


class NameAnalysis:
    """The bindings and reads of each name in one function."""

    def __init__(self, function: ast.FunctionDef) -> None:
        signature = function.args
        parameters = [*signature.posonlyargs, *signature.args, *signature.kwonlyargs]
        self.parameters = [parameter.arg for parameter in parameters]
        self.variadic = [x.arg for x in (signature.vararg, signature.kwarg) if x]
        self.bindings: dict[str, list[Binding]] = defaultdict(list)
        # The reads of each statement in evaluation order, excluding its nested blocks.
        self.reads: dict[ast.stmt, list[ast.Name]] = {}
        # Names that code outside the rewritten body can access, such as a nested function.
        self.captured = set(self.variadic)
        self.deleted: set[str] = set()
        self.bound = {*self.parameters, *self.variadic}
        self.first_stores: set[ast.Name] = set()  # targets that have no previous value
        self.opaque_calls: set[ast.Call] = set()  # calls that must not be rewritten
        self.constants: list[ast.Constant] = []
        for name in self.bound:
            self.bindings[name].append(Binding(None, 0, ()))
        self.visit_block(function.body, ())

    def visit_block(self, block: Sequence[ast.stmt], loops: tuple[ast.stmt, ...]) -> None:
        for statement in block:
            inner_loops = (*loops, statement) if isinstance(statement, LOOP_NODES) else loops
            reads = self.reads[statement] = list[ast.Name]()
            for node in get_header_nodes(statement):
                self.collect_names(node, reads, inner_loops)
            if isinstance(statement, ast.Assign):
                for target in statement.targets:
                    self.add_binding(target, statement.value, 0, loops)
            elif isinstance(statement, (ast.AugAssign, ast.AnnAssign)):
                self.add_binding(statement.target, statement.value, 0, loops)
                if isinstance(statement, ast.AugAssign) and isinstance(statement.target, ast.Name):
                    reads.append(statement.target)
            elif isinstance(statement, ast.For):
                self.add_binding(statement.target, statement.iter, 1, inner_loops)
            elif isinstance(statement, (ast.Global, ast.Nonlocal)):
                self.captured.update(statement.names)
            for node in (*getattr(statement, "cases", ()), *getattr(statement, "handlers", ())):
                self.mark_captured(getattr(node, "pattern", None) or ast.alias(node.name or ""))
                self.deleted.add(getattr(node, "name", None) or "")
            for nested_block in get_blocks(statement):
                self.visit_block(nested_block, inner_loops)

    def mark_captured(self, tree: ast.AST) -> None:
        """Mark each name that `tree` reads or binds as captured."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Name):
                self.captured.add(node.id)
            elif isinstance(node, ast.Nonlocal):
                self.captured.update(node.names)
            elif isinstance(name := getattr(node, "asname", None) or getattr(node, "name", 0), str):
                self.captured.add(name.partition(".")[0])

    def collect_names(
        self, node: ast.AST, reads: list[ast.Name], loops: tuple[ast.stmt, ...]
    ) -> None:
        """Append the reads in `node` to `reads`, and record its stores, deletions and captures."""
        if isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Load):
                reads.append(node)
            elif isinstance(node.ctx, ast.Store):
                if not (loops or node.id in self.bound):
                    self.first_stores.add(node)
                self.bound.add(node.id)
            else:
                self.deleted.add(node.id)
        elif isinstance(node, OPAQUE_NODES) or self.is_resize_call(node):
            if isinstance(node, ast.Call):
                self.opaque_calls.add(node)
            self.mark_captured(node)
            descendants = list(ast.walk(node))
            reads += [x for x in descendants if isinstance(x, ast.Name)]
            self.constants += [x for x in descendants if isinstance(x, ast.Constant)]
        elif isinstance(node, ast.Constant):
            self.constants.append(node)
        else:
            if isinstance(node, ast.NamedExpr):
                self.mark_captured(node.target)
            elif isinstance(node, ast.withitem) and node.optional_vars:
                self.add_binding(node.optional_vars, None, 0, loops)
            for child in get_ordered_children(node):
                self.collect_names(child, reads, loops)

    def is_resize_call(self, node: ast.AST) -> bool:
        """Detect `local.resize(...)`, which raises if a hook holds a reference to the array."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)):
            return False
        return node.func.attr == "resize" and getattr(node.func.value, "id", None) in self.bound

    def add_binding(self, target: Any, value: Any, depth: int, loops: tuple[ast.stmt, ...]) -> None:
        if isinstance(target, ast.Name):
            self.bindings[target.id].append(Binding(value, depth, loops))
        elif isinstance(target, (ast.Tuple, ast.List)):
            values = iter_unpacked_values(value, depth, len(target.elts))
            for element, (element_value, element_depth) in zip(target.elts, values, strict=True):
                self.add_binding(element, element_value, element_depth, loops)
        elif isinstance(target, ast.Starred):
            self.add_binding(target.value, None, 0, loops)

    def may_release_object(self, target: ast.Name) -> bool:
        """Return whether assigning to `target` may release a reference to a previous value."""
        return target not in self.first_stores or target.id in self.captured

    def find_lazy_names(self, scalar_names: set[str]) -> NameSet:
        """Return the locals that are allowed to hold a lazy array."""
        candidates = {
            name
            for name, bindings in self.bindings.items()
            if any(isinstance(value, LAZY_VALUE_NODES) for value, _, _ in bindings)
        }
        return frozenset((candidates | set(self.parameters)) - self.captured - scalar_names)

    def find_exposed_locals(self, function: ast.FunctionDef) -> NameSet:
        """Return the locals that other code is likely to read through the frame, as patsy does.

        These are the locals that the function never reads, or names in a string constant.
        """
        has_docstring = ast.get_docstring(function, clean=False) is not None
        words = find_words(node.value for node in self.constants[has_docstring:])
        read_names = {name.id for reads in self.reads.values() for name in reads}
        exposed = (self.bound - read_names) | (self.bound & words)
        return frozenset(name for name in exposed if not name.startswith(HIDDEN_PREFIX))


def strip_docstring(function: ast.FunctionDef) -> list[ast.stmt]:
    return function.body[ast.get_docstring(function, clean=False) is not None :]


def find_words(constants: Iterable[object]) -> set[str]:
    """Return the words in the strings among `constants`."""
    return {word for x in constants if isinstance(x, str) for word in re.findall(r"\w+", x)}


def iter_unpacked_values(value: Any, depth: int, target_count: int) -> Iterator[tuple[Any, int]]:
    """Yield the value and depth of the `Binding` of each target that `value` is unpacked into."""
    callee = getattr(value.func, "id", "") if isinstance(value, ast.Call) and depth == 1 else ""
    if isinstance(value, ast.Tuple) and not depth and len(value.elts) == target_count:
        return ((element, 0) for element in value.elts)
    if callee == "zip" and len(value.args) == target_count:
        return ((argument, 1) for argument in value.args)
    if callee == "enumerate" and value.args and target_count == 2:
        return iter([(ast.Constant(0), 0), (value.args[0], 1)])
    return ((value, depth + 1) for _ in range(target_count))
