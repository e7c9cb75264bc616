"""Rewrites expressions into calls of runtime hooks, which may accept and return lazy arrays.

    before:  a * b + f(x.T)
    after:   Add(Mult(a, b), resolve_callee(f, flags)(load_attribute(x, "T")))

A lazy array must not reach code that is not rewritten, so each context passes its operands through
a hook that materializes (computes) them. An expression type without a `visit_` method may have any
side effect, so it first flushes: it materializes all lazy arrays.
"""

import ast
from collections.abc import Callable
from typing import Any

from cwise._fuse.rewriter.ast_builders import (
    LOAD,
    STORE,
    build_constant,
    build_hook_call,
    build_lazy_array_test,
    build_load,
    get_attribute_location,
    mangle_name,
    replace_fields,
    with_location,
)
from cwise._fuse.rewriter.name_analysis import SCOPE_NODES, NameSet
from cwise._fuse.rewriter.scalar_analysis import UNSAFE_GUARD, ScalarAnalysis, ScalarGuards

# The call-site flags of `resolve_callee`. They are documented in `hooks/calls.pxd`, and must match.
ARGUMENTS_RECORD_NO_OPS, MAY_PASS_OUT, HAS_MATERIALIZED_ARGUMENTS, SKIP_REWRITE = 1, 2, 4, 8
# NumPy functions whose list or tuple arguments may contain lazy arrays.
SEQUENCE_FUNCTIONS = (
    "column_stack", "concatenate", "dstack", "hstack", "select", "stack", "vstack",
)  # fmt: skip


def describe_side_effects(node: ast.AST) -> str:
    """Return the reason that `explain` prints for a flush that `node` requires."""
    kind = "statement" if isinstance(node, ast.stmt) else "expression"
    return f"{type(node).__name__} {kind} may have side effects"


def is_simple_load(node: Any) -> bool:
    """Return whether `node` consists of names, constants, attributes and subscripts only."""
    if isinstance(node, (ast.Attribute, ast.Starred, ast.keyword)):
        return is_simple_load(node.value)
    if isinstance(node, (ast.Subscript, ast.Tuple, ast.Slice)):
        return has_simple_operands(node)
    return isinstance(node, (ast.Name, ast.Constant))


def has_simple_operands(node: ast.AST) -> bool:
    return all(is_simple_load(x) for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr))


def has_starred(nodes: list[ast.expr]) -> bool:
    return any(isinstance(node, ast.Starred) for node in nodes)


def may_count_references(call: ast.Call) -> bool:
    """Return whether `call` may be a method that reads the reference count of a temporary owner.

    NumPy's `resize` does, and pandas' in-place methods do to detect chained assignment.
    """
    if not isinstance(call.func, ast.Attribute) or isinstance(call.func.value, ast.Name):
        return False
    return call.func.attr in ("resize", "update") or any(x.arg == "inplace" for x in call.keywords)


class ExpressionRewriter:
    """`rewrite_*` methods select the hook for a context, and `visit_*` methods handle node types.

    The subclass `StatementRewriter` sets the three attributes below.
    """

    method_names: frozenset[str]  # methods that have a tracing rule
    opaque_calls: set[ast.Call]  # calls that must not be rewritten
    unresolved_globals: NameSet  # globals that may be lazy imports

    def __init__(
        self,
        lazy_names: NameSet,
        last_reads: set[ast.Name],
        scalars: ScalarAnalysis,
        class_name: str,
    ) -> None:
        self.lazy_names, self.last_reads = lazy_names, last_reads
        self.scalars, self.class_name = scalars, class_name
        self.is_in_slow_path = False  # true in the rewritten branch of a guard; guards do not nest

    def build_guard(
        self, origin: Any, guards: ScalarGuards, hook_name: str = "needs_tracing"
    ) -> ast.expr:
        """Return a run-time check of `guards`. By default, it is true for the slow path."""
        if not guards:
            return build_lazy_array_test(origin)
        arguments = [
            x for name, depth in sorted(guards) for x in (self.build_peek(origin, name), depth)
        ]
        return build_hook_call(origin, hook_name, *arguments)

    def build_peek(self, origin: Any, name: str) -> ast.expr:
        """Return a read of `name` that resolves no lazy import."""
        mangled_name = mangle_name(name, self.class_name)
        if mangled_name in self.unresolved_globals:
            return build_hook_call(origin, "peek_global", mangled_name)
        return build_load(origin, name)

    def build_slow_path(self, build: Callable[[], Any]) -> Any:
        self.is_in_slow_path = True
        try:
            return build()
        finally:
            self.is_in_slow_path = False

    def build_guarded(
        self, node: ast.expr, guards: ScalarGuards, build: Callable[[], ast.expr]
    ) -> ast.expr:
        """Return `<build()> if <guard> else <node>`, or `build()` if a guard cannot save time."""
        if guards is None or UNSAFE_GUARD in guards or (guards and has_simple_operands(node)):
            return build()
        guard = self.build_guard(node, guards)
        return with_location(node, ast.IfExp(guard, self.build_slow_path(build), node))

    def rewrite_with_hook(self, hook_name: str | None, node: ast.expr, *args: Any) -> ast.expr:
        """Return `hook_name(<rewritten node>, *args)`, or the rewritten node for no hook."""
        mangled_name = isinstance(node, ast.Name) and mangle_name(node.id, self.class_name)
        if mangled_name in self.unresolved_globals:
            prepare = build_hook_call(node, "prepare_global", mangled_name)
            read = with_location(node, ast.BoolOp(ast.Or(), [prepare, node]))
            return build_hook_call(node, hook_name, read, *args) if hook_name else read
        is_lazy = isinstance(node, ast.Name) and node.id in self.lazy_names
        if isinstance(node, (ast.Constant, ast.Name)) and not (is_lazy and node in self.last_reads):
            if hook_name is None or (hook_name == "materialize" and not is_lazy):
                return node
            is_constant = isinstance(node, ast.Constant)
            if is_constant and hook_name in ("materialize_starred", "materialize_condition"):
                return node
            call = build_hook_call(node, hook_name, node, *args)
            if self.is_in_slow_path:
                return call
            return with_location(node, ast.IfExp(build_lazy_array_test(node), call, node))

        def build_rewritten() -> ast.expr:
            value = getattr(self, f"visit_{type(node).__name__}", self.rewrite_generic)(node)
            return build_hook_call(node, hook_name, value, *args) if hook_name else value

        guards = None if self.is_in_slow_path else self.scalars.get_guards(node)
        return self.build_guarded(node, guards, build_rewritten)

    def rewrite_lazy(self, node: ast.expr) -> ast.expr:
        """Rewrite `node` for a context that accepts a lazy array."""
        return self.rewrite_with_hook(None, node)

    def rewrite_materialized(self, node: ast.expr) -> ast.expr:
        """Rewrite `node` for a context that stores its value but runs no code on it."""
        return self.rewrite_with_hook("materialize", node)

    def rewrite_operand(self, node: ast.expr) -> ast.expr:
        """Rewrite the operand of an op, where `x[mask]` may be lazy too."""
        if isinstance(node, ast.Subscript) and self.scalars.may_be_mask(node.slice):
            owner, key = self.rewrite_lazy(node.value), self.rewrite_lazy(node.slice)
            return build_hook_call(node, "load_operand_subscript", owner, key)
        return self.rewrite_lazy(node)

    def rewrite_flushed(self, node: ast.expr, reason: str) -> ast.expr:
        """Rewrite `node` for a context that may run arbitrary code. `explain` prints `reason`."""
        return self.rewrite_with_hook("flush_and_materialize", node, reason)

    def rewrite_condition(self, node: ast.expr) -> ast.expr:
        guards = None if self.is_in_slow_path else self.scalars.get_condition_guards(node)
        return self.build_guarded(node, guards, lambda: self.rewrite_truth_test(node))

    def rewrite_truth_test(self, node: ast.expr) -> ast.expr:
        """Rewrite the operands of `and`, `or` and `not`, preserving the calls of `__bool__`."""
        if isinstance(node, ast.BoolOp):
            return replace_fields(node, values=list(map(self.rewrite_truth_test, node.values)))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return replace_fields(node, operand=self.rewrite_truth_test(node.operand))
        if isinstance(node, ast.IfExp):
            test, body, orelse = map(self.rewrite_truth_test, (node.test, node.body, node.orelse))
            return replace_fields(node, test=test, body=body, orelse=orelse)
        if isinstance(node, ast.Compare) and len(node.ops) > 1:
            return self.visit_Compare(node)
        return self.rewrite_with_hook("materialize_condition", node)

    def rewrite_key(self, node: ast.expr) -> ast.expr:
        """Rewrite the key of a subscript, in which masks and index arrays stay lazy."""
        if not self.scalars.may_have_array(node):
            return self.rewrite_index(node)
        if not isinstance(node, ast.Tuple):
            return self.rewrite_lazy(node)
        if any(isinstance(x, (ast.Starred, ast.Tuple)) for x in node.elts):
            return self.rewrite_index(node)
        elements = [
            self.rewrite_index(x) if isinstance(x, ast.Slice) else self.rewrite_lazy(x)
            for x in node.elts
        ]
        return build_hook_call(node, "pack_sequence", replace_fields(node, elts=elements))

    def records_no_ops(self, node: ast.AST) -> bool:
        """Return whether `node` is a simple load that cannot be a gather."""
        return is_simple_load(node) and not any(
            isinstance(x, ast.Subscript) and self.scalars.may_have_array(x.slice)
            for x in ast.walk(node)
        )

    def rewrite_index(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.Slice):
            bounds = {name: x and self.rewrite_materialized(x) for name, x in ast.iter_fields(node)}
            return replace_fields(node, **bounds)
        if isinstance(node, ast.Tuple):
            return replace_fields(node, elts=list(map(self.rewrite_index, node.elts)))
        return self.rewrite_element(node)

    def rewrite_element(self, node: ast.expr) -> ast.expr:
        """Rewrite an element of a tuple or list literal, which may be starred."""
        if isinstance(node, ast.Starred):
            value = self.rewrite_with_hook("materialize_starred", node.value)
            return replace_fields(node, value=value)
        return self.rewrite_materialized(node)

    def rewrite_generic(self, node: Any) -> Any:
        """Rewrite a node that has no `visit_` method, by flushing after each of its operands."""
        if isinstance(node, SCOPE_NODES) or node in self.opaque_calls:
            # The locals that such a node reads never hold lazy arrays, so it stays unchanged.
            reason = describe_side_effects(node)
            flush = build_hook_call(node, "flush_and_materialize", None, reason)
            values: list[Any] = [flush, node]
            return with_location(node, ast.BoolOp(ast.Or(), values))
        fields = {
            name: [self.rewrite_child(x, node) for x in value]
            if isinstance(value, list)
            else self.rewrite_child(value, node)
            for name, value in ast.iter_fields(node)
        }
        return replace_fields(node, **fields)

    def rewrite_child(self, node: Any, parent: ast.AST) -> Any:
        """Rewrite a field of `parent`, which may run arbitrary code on the field's value."""
        is_target = not isinstance(getattr(node, "ctx", LOAD), ast.Load)
        # The grammar does not allow a call in place of these nodes.
        structural = (ast.Starred, ast.Slice, ast.FormattedValue, ast.JoinedStr, ast.withitem)
        if is_target or isinstance(node, structural) or type(node).__name__ == "Interpolation":
            return self.rewrite_generic(node)
        if isinstance(node, ast.expr) and not isinstance(node, ast.Constant):
            return self.rewrite_flushed(node, describe_side_effects(parent))
        return node

    def rewrite_iterable(self, loop: ast.For | ast.comprehension) -> ast.expr:
        unpacks = not isinstance(loop.target, ast.Name)
        return build_hook_call(loop.iter, "get_iterable", self.rewrite_lazy(loop.iter), unpacks)

    def rewrite_argument(self, node: ast.expr, function_name: str) -> ast.expr:
        if isinstance(node, ast.Starred):
            return self.rewrite_element(node)
        if (
            isinstance(node, (ast.List, ast.Tuple))
            and not has_starred(node.elts)
            and function_name in SEQUENCE_FUNCTIONS
        ):
            return self.rewrite_lazy_sequence(node)
        if function_name in self.scalars.op_names:
            return self.rewrite_operand(node)
        return self.rewrite_lazy(node)

    def rewrite_lazy_sequence(self, node: ast.List | ast.Tuple) -> ast.expr:
        """Rewrite a tuple or list literal whose elements stay lazy."""
        elements = list(map(self.rewrite_lazy, node.elts))
        return build_hook_call(node, "pack_sequence", replace_fields(node, elts=elements))

    def rewrite_keyword(self, keyword: ast.keyword, call: ast.Call) -> ast.keyword:
        hook_name = "materialize_starred" if keyword.arg is None else None
        # CPython unpacks a sole `*args` after it evaluates the keywords, so after the flush that
        # unpacking may require. A keyword must then leave no new lazy array behind.
        if len(call.args) == 1 and has_starred(call.args) and not self.records_no_ops(keyword):
            hook_name = hook_name or "materialize"
        return replace_fields(keyword, value=self.rewrite_with_hook(hook_name, keyword.value))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Rewrite the last read of a local as `(x, x := release_local(x))[0]`."""
        target = with_location(node, ast.Name(node.id, STORE))
        release = ast.NamedExpr(target, build_hook_call(node, "release_local", node))
        pair = with_location(node, ast.Tuple([node, with_location(node, release)], LOAD))
        return with_location(node, ast.Subscript(pair, build_constant(node, 0), LOAD))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        left, right = self.rewrite_operand(node.left), self.rewrite_operand(node.right)
        return build_hook_call(node, type(node.op).__name__, left, right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return self.rewrite_truth_test(node)
        if isinstance(node.operand, ast.Constant):
            return node
        return build_hook_call(node, type(node.op).__name__, self.rewrite_operand(node.operand))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operator, left, right = node.ops[0], node.left, node.comparators[0]
        if len(node.ops) > 1 or isinstance(operator, (ast.In, ast.NotIn)):
            operands = [left, *node.comparators]
            left, *others = (self.rewrite_with_hook("materialize_condition", x) for x in operands)
            return replace_fields(node, left=left, comparators=others)
        if not isinstance(operator, (ast.Is, ast.IsNot)):
            left, right = self.rewrite_lazy(left), self.rewrite_lazy(right)
            return build_hook_call(node, type(operator).__name__, left, right)
        # `x is None` has the same result for a lazy array as for the computed array.
        is_constant = isinstance(right, ast.Constant)
        left = self.rewrite_lazy(left) if is_constant else self.rewrite_materialized(left)
        return replace_fields(node, left=left, comparators=[self.rewrite_materialized(right)])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self.rewrite_truth_test(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        test = self.rewrite_condition(node.test)
        body, orelse = self.rewrite_lazy(node.body), self.rewrite_lazy(node.orelse)
        return replace_fields(node, test=test, body=body, orelse=orelse)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        owner, name = self.rewrite_lazy(node.value), mangle_name(node.attr, self.class_name)
        return build_hook_call(get_attribute_location(node, node), "load_attribute", owner, name)

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        owner, key = self.rewrite_lazy(node.value), self.rewrite_key(node.slice)
        return build_hook_call(node, "load_subscript", owner, key)

    def visit_Tuple(self, node: ast.Tuple | ast.List) -> ast.expr:
        return replace_fields(node, elts=list(map(self.rewrite_element, node.elts)))

    visit_List = visit_Tuple

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        return self.rewrite_index(node)

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        if not all(isinstance(key, ast.Constant) for key in node.keys):
            return self.rewrite_generic(node)  # type: ignore[no-any-return]
        return replace_fields(node, values=list(map(self.rewrite_materialized, node.values)))

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        has_defaults = node.args.defaults or any(node.args.kw_defaults)
        return self.rewrite_generic(node) if has_defaults else node

    def visit_Yield(self, node: ast.Yield | ast.YieldFrom) -> ast.expr:
        value = node.value or build_constant(node, None)
        return replace_fields(node, value=self.rewrite_flushed(value, "generator yields"))

    visit_YieldFrom = visit_Yield

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        value = self.rewrite_materialized(node.value)
        return replace_fields(node, value=build_hook_call(node, "flush_before_release", value))

    def visit_ListComp(self, node: Any) -> ast.expr:
        loops = [
            replace_fields(
                loop,
                iter=self.rewrite_iterable(loop),
                ifs=list(map(self.rewrite_condition, loop.ifs)),
            )
            for loop in node.generators
        ]
        # Dict keys and set elements are hashed and compared, like the operands of a condition.
        if isinstance(node, ast.DictComp) and node.value:
            key = self.rewrite_with_hook("materialize_condition", node.key)
            value = self.rewrite_materialized(node.value)
            return replace_fields(node, generators=loops, key=key, value=value)
        if isinstance(node, ast.DictComp) or isinstance(node.elt, ast.Starred):
            return self.rewrite_generic(node)  # type: ignore[no-any-return]
        hook_name = "materialize" if isinstance(node, ast.ListComp) else "materialize_condition"
        element = self.rewrite_with_hook(hook_name, node.elt)
        return replace_fields(node, generators=loops, elt=element)  # type: ignore[no-any-return]

    visit_SetComp = visit_DictComp = visit_ListComp

    def get_call_flags(self, node: ast.Call, function_name: str) -> int:
        flags = 0
        # The argument `x[mask]` of an op is a simple load, but may be recorded lazily.
        is_op = function_name in self.scalars.op_names
        if not is_op and all(map(self.records_no_ops, [*node.args, *node.keywords])):
            flags |= ARGUMENTS_RECORD_NO_OPS
        if any(keyword.arg in (None, "out", "where") for keyword in node.keywords):
            flags |= MAY_PASS_OUT
        # The fast path calls the original function, and both paths must give identical results.
        if self.is_in_slow_path:
            flags |= SKIP_REWRITE
        return flags

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if node in self.opaque_calls:
            return self.rewrite_generic(node)  # type: ignore[no-any-return]
        location, function = node, node.func
        name = getattr(function, "attr", "")
        flags = self.get_call_flags(node, name)
        if isinstance(function, ast.Attribute) and not has_starred(node.args):
            location = get_attribute_location(node, function)
        if may_count_references(node):  # call the method directly, which adds no reference
            flags |= HAS_MATERIALIZED_ARGUMENTS
            callee = build_hook_call(function, "resolve_callee", self.rewrite_lazy(function), flags)
            args = [self.rewrite_child(x, node) for x in node.args]
            keywords = [
                replace_fields(x, value=self.rewrite_child(x.value, node)) for x in node.keywords
            ]
            return with_location(location, ast.Call(callee, args, keywords))
        if isinstance(function, ast.Attribute) and name in self.method_names:
            is_op = name in self.scalars.op_names
            owner = (self.rewrite_operand if is_op else self.rewrite_lazy)(function.value)
            method_location = get_attribute_location(function, function)
            callee = build_hook_call(method_location, "resolve_method", owner, name, flags)
        else:
            callee = build_hook_call(function, "resolve_callee", self.rewrite_lazy(function), flags)
        args = [self.rewrite_argument(x, name) for x in node.args]
        keywords = [self.rewrite_keyword(x, node) for x in node.keywords]
        return with_location(location, ast.Call(callee, args, keywords))
