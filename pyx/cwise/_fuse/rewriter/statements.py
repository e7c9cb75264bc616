"""Rewrites statements into calls of runtime hooks, and leaves their control flow unchanged.

    before:  y += x
    after:   y = commit_store(InPlaceAdd(y, x))

It also inserts the code that releases dead locals, and a flush (the computation of all lazy arrays)
at the boundaries of `with` and `try` blocks and before any statement without a `visit_` method.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Any

from cwise._fuse.rewriter.ast_builders import (
    HIDDEN_PREFIX,
    NO_POSITION,
    STORE,
    RuntimeBindings,
    build_assign,
    build_attribute_load,
    build_constant,
    build_function_definition,
    build_hook_call,
    build_lazy_array_guard,
    build_load,
    build_statement,
    build_unbound_guard,
    get_attribute_location,
    is_lazy_array_guard,
    mangle_name,
    replace_fields,
    with_location,
)
from cwise._fuse.rewriter.expressions import ExpressionRewriter, describe_side_effects, has_starred
from cwise._fuse.rewriter.liveness import Liveness, NameBits, is_flat_target
from cwise._fuse.rewriter.name_analysis import (
    LOOP_NODES,
    SCOPE_NODES,
    NameAnalysis,
    NameSet,
    get_assigned_names,
    get_blocks,
    strip_docstring,
)
from cwise._fuse.rewriter.scalar_analysis import UNSAFE_GUARD, ScalarAnalysis
from cwise._fuse.rewriter.store_groups import find_store_groups

Block = list[ast.stmt]
UNCHANGED_NODES = (ast.Break, ast.Continue, ast.Pass)
JUMP_NODES = (ast.Break, ast.Continue, ast.Raise, ast.Return)
# Names of generated locals.
IS_SCALAR_LOOP = f"{HIDDEN_PREFIX}is_scalar_loop"
STORE_OPERANDS = f"{HIDDEN_PREFIX}store"


def build_guarded_hook_call(origin: Any, hook_name: str, *args: Any) -> ast.stmt:
    """Return a statement that calls a hook if any lazy array exists."""
    call = build_statement(build_hook_call(origin, hook_name, *args))
    return build_lazy_array_guard(origin, [call])


def build_flush(origin: Any, reason: str) -> ast.stmt:
    return build_guarded_hook_call(origin, "flush_and_materialize", None, reason)


def wrap_with_final_flush(block: Block, reason: str) -> Block:
    """Return `try: <block>` with a flush in its `finally` clause."""
    # The flush has neither a line nor a branch, which coverage would credit to the preceding line.
    flush = build_statement(build_hook_call(NO_POSITION, "flush_and_materialize", None, reason))
    start = next(filter(has_line_event, block), None)
    return [with_location(start, ast.Try(block, [], [], [flush]))] if start else block


def build_subscript_store(origin: Any, hook_call: ast.expr) -> Block:
    """Return code that runs `hook_call`, and stores inline if that returns `[key, owner, value]`.

    operands = <hook_call>
    if operands: operands.pop()[operands.pop()] = operands.pop()
    """
    operands = build_load(origin, STORE_OPERANDS)
    pop = with_location(origin, ast.Call(build_attribute_load(origin, operands, "pop"), [], []))
    target = with_location(origin, ast.Subscript(pop, pop, STORE))
    store = with_location(origin, ast.Assign([target], pop))
    return [
        build_assign(origin, STORE_OPERANDS, hook_call),
        with_location(origin, ast.If(operands, [store], [])),
    ]


def has_line_event(statement: ast.stmt) -> bool:
    """Return whether `statement` compiles to an instruction, so inserted code may use its line."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None or not isinstance(statement.target, ast.Name)
    return not isinstance(statement, (ast.Global, ast.Nonlocal))


def merge_adjacent_guards(block: Block) -> Block:
    """Merge consecutive `if has_lazy_arrays.is_set:` statements into one."""
    result: list[Any] = []
    statement: Any
    for statement in block:
        if result and is_lazy_array_guard(result[-1]) and is_lazy_array_guard(statement):
            result[-1].body += statement.body
            result[-1].orelse += statement.orelse
        else:
            result.append(statement)
    return result


class StatementRewriter(ExpressionRewriter):
    """Runs the analyses on one function, and rewrites its body with their results."""

    def __init__(
        self,
        function: ast.FunctionDef,
        class_name: str,
        runtime: RuntimeBindings,
        is_generator: bool,
        unresolved_globals: NameSet,
    ) -> None:
        self.function, self.is_generator = function, is_generator
        self.method_names = runtime.method_names
        self.names = NameAnalysis(function)
        self.liveness = Liveness(function, self.names)
        scalars = ScalarAnalysis(self.names, runtime, self.liveness.maybe_unbound)
        lazy_names = self.names.find_lazy_names(scalars.scalar_names)
        self.deferrable_stores: set[ast.stmt] = set()
        # Locals that other code may read through the frame. They are never released.
        self.exposed_names = self.names.find_exposed_locals(function) & lazy_names
        last_reads = {x for x in self.liveness.last_reads if x.id not in self.exposed_names}
        self.opaque_calls, self.unresolved_globals = self.names.opaque_calls, unresolved_globals
        super().__init__(lazy_names, last_reads, scalars, class_name)

    def rewrite_body(self) -> Block:
        """Return the rewritten body, which accepts lazy arrays as arguments."""
        names, statements = self.names, strip_docstring(self.function)
        start = next(filter(has_line_event, statements), self.function)
        prologue = [build_statement(build_hook_call(start, "flush_before_release", None))]
        for name in (*names.parameters, *names.variadic):
            if name not in self.lazy_names:
                hook_name = "materialize_variadic" if name in names.variadic else "materialize"
                value = build_hook_call(start, hook_name, build_load(start, name))
                prologue.append(build_assign(start, name, value))
        block = self.rewrite_block(statements, self.liveness.encode(names.parameters), None)
        if self.is_generator:  # it may outlive the fused call, whose return would flush
            block = wrap_with_final_flush(block, "generator exits")
        exposures = self.build_exposures(start, names.parameters)
        return merge_adjacent_guards([build_lazy_array_guard(start, prologue), *exposures, *block])

    def build_reassignments(self, origin: Any, hook_name: str, names: Iterable[str]) -> Block:
        """Return `x = hook_name(x)` for each `x` in `names` that may hold a lazy array."""
        block = []
        for name in sorted(self.lazy_names.intersection(names)):
            value = build_hook_call(origin, hook_name, build_load(origin, name))
            block.append(build_unbound_guard(origin, build_assign(origin, name, value)))
        return block

    def build_releases(self, origin: Any, dead_names: NameBits) -> Block:
        names = set(self.liveness.decode(dead_names)) - self.exposed_names
        block = self.build_reassignments(origin, "release_local", names)
        return [build_lazy_array_guard(origin, block)] if block else []

    def build_unwraps(self, statement: ast.stmt) -> Block:
        """Return statements that unwrap each local into which `statement` stores by subscript."""
        targets = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
        names = {getattr(x.value, "id", "") for x in targets if isinstance(x, ast.Subscript)}
        block = self.build_reassignments(statement, "unwrap_local", names - self.exposed_names)
        return [build_lazy_array_guard(statement, block)] if block else []

    def build_exposures(self, origin: Any, names: Iterable[str]) -> Block:
        """Return statements that register the exposed locals among `names` after a store."""
        block = []
        for name in sorted(self.exposed_names.intersection(names)):
            getter = f"{HIDDEN_PREFIX}get_{name}"
            read = build_statement(build_load(origin, name))
            register = build_hook_call(origin, "expose_local", build_load(origin, getter))
            block += [build_function_definition(origin, getter, [read]), build_statement(register)]
        return [build_lazy_array_guard(origin, block)] if block else []

    def rewrite_block(
        self, block: Sequence[ast.stmt], unreleased: NameBits, live_after: NameBits | None
    ) -> Block:
        """Rewrite `block`, and release each local where it becomes dead.

        `unreleased` may hold lazy arrays on entry. `live_after` is None for the function's body.
        """
        result: Block = []
        groups = list(find_store_groups(block, self.scalars.scalar_names))
        self.deferrable_stores.update(store for group in groups for store in group[:-1])
        group_ends = {group[-1] for group in groups}
        for statement in block:
            if not has_line_event(statement):
                result.append(statement)
                continue
            if not isinstance(statement, ast.Raise):
                dead_names = unreleased & ~self.liveness.live_before[statement]
                result += self.build_releases(statement, dead_names)
            result += self.rewrite_statement(statement)
            result += self.build_exposures(statement, get_assigned_names(statement))
            result += self.build_unwraps(statement)
            if statement in group_ends:
                result.append(build_guarded_hook_call(statement, "commit_deferred_stores"))
            unreleased = self.liveness.encode(get_assigned_names(statement))
            unreleased |= self.liveness.live_after[statement]
            if isinstance(statement, LOOP_NODES):
                unreleased |= self.liveness.live_after_header[statement]
        if (
            block
            and live_after is not None
            and has_line_event(block[-1])
            and not isinstance(block[-1], JUMP_NODES)
        ):
            result += self.build_releases(block[-1], unreleased & ~live_after)
        return merge_adjacent_guards(result)

    def rewrite_nested_block(self, parent: ast.stmt, block: Sequence[ast.stmt]) -> Block:
        live_after = self.liveness.live_after[block[-1] if block else parent]
        unreleased = self.liveness.live_after_header[parent]
        if not block:
            return self.build_releases(parent, unreleased & ~live_after)
        return self.rewrite_block(block, unreleased, live_after)

    def rewrite_statement(self, node: ast.stmt) -> Block:
        """Rewrite `node`. If it may involve only scalars, keep the original as a fast path."""
        is_constant = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        if is_constant or isinstance(node, UNCHANGED_NODES):
            return [node]
        visit = getattr(self, f"visit_{type(node).__name__}", self.rewrite_generic_statement)
        if isinstance(node, LOOP_NODES):
            return self.rewrite_loop(node, visit)
        guards = None if self.is_in_slow_path else self.scalars.get_statement_guards(node)
        if guards is None or UNSAFE_GUARD in guards or (guards and any(get_blocks(node))):
            return list(visit(node))
        slow_path = self.build_slow_path(lambda: visit(node))
        return [with_location(node, ast.If(self.build_guard(node, guards), slow_path, [node]))]

    def rewrite_loop(self, node: ast.For | ast.While, visit: Any) -> Block:
        """Rewrite a loop. A loop on scalars runs unchanged, after one guard and one flush."""
        guards = self.scalars.get_loop_guards(node)
        if guards is None:
            return list(visit(node))
        names = self.liveness.encode(x.id for x in ast.walk(node) if isinstance(x, ast.Name))
        inputs = set(self.liveness.decode(names & self.liveness.live_before[node]))
        guards = frozenset(guard for guard in guards if guard[0] in inputs)
        prologue = [
            build_flush(node, "start of a loop on scalars"),
            *self.build_reassignments(node, "materialize", inputs),
        ]
        fast_path = [build_lazy_array_guard(node, prologue), node]
        if not guards:
            return fast_path
        check = build_assign(node, IS_SCALAR_LOOP, self.build_guard(node, guards, "are_scalars"))
        fallback = build_assign(node, IS_SCALAR_LOOP, build_constant(node, False))
        branch = ast.If(build_load(node, IS_SCALAR_LOOP), fast_path, visit(node))
        return [build_unbound_guard(node, check, fallback), with_location(node, branch)]

    def rewrite_generic_statement(self, node: ast.stmt) -> Block:
        return [
            build_flush(node, describe_side_effects(node)),
            node if isinstance(node, SCOPE_NODES) else self.rewrite_generic(node),
        ]

    def materialize_unless_lazy_name(self, name: str, value: ast.expr) -> ast.expr:
        """Return the rewritten `value`, materialized if the local `name` cannot be lazy."""
        return value if name in self.lazy_names else build_hook_call(value, "materialize", value)

    def build_commit(self, statement: ast.stmt, origin: Any, store: ast.expr) -> ast.expr:
        """Return the hook call that commits `store`, or defers it within a store group."""
        is_deferrable = statement in self.deferrable_stores
        hook_name = "defer_or_commit_store" if is_deferrable else "commit_store"
        return build_hook_call(origin, hook_name, store)

    def rewrite_assignment(self, node: ast.stmt, target: Any, value: ast.expr) -> Block:
        """Rewrite `target = value`, for a single target or a flat tuple of names."""
        if isinstance(target, ast.Subscript):
            value, owner = self.rewrite_operand(value), self.rewrite_lazy(target.value)
            key = self.rewrite_key(target.slice)
            store = build_hook_call(target, "store_subscript", value, owner, key)
            return build_subscript_store(target, self.build_commit(node, target, store))
        if isinstance(target, ast.Attribute):
            location = get_attribute_location(target, target)
            value, owner = self.rewrite_lazy(value), self.rewrite_lazy(target.value)
            name = mangle_name(target.attr, self.class_name)
            store = build_hook_call(location, "store_attribute", value, owner, name)
            return [build_statement(store)]
        if isinstance(target, ast.Name):
            return self.rewrite_name_assignment(node, [target], value)
        names = [element.id for element in target.elts]
        if (
            isinstance(value, ast.Tuple)
            and len(value.elts) == len(names)
            and not has_starred(value.elts)
        ):
            elements = [
                self.materialize_unless_lazy_name(name, self.rewrite_lazy(element))
                for name, element in zip(names, value.elts, strict=True)
            ]
            result: ast.expr = replace_fields(value, elts=elements)
        elif self.lazy_names.issuperset(names):
            result = self.rewrite_lazy(value)
        else:
            result = self.rewrite_materialized(value)
        result = build_hook_call(value, "unpack_sequence", result)
        return [with_location(node, ast.Assign([target], result))]

    def rewrite_name_assignment(self, node: ast.stmt, targets: list[Any], value: ast.expr) -> Block:
        """Rewrite `a = b = value`, where all `targets` are names."""
        result = self.rewrite_lazy(value)
        if not self.lazy_names.issuperset(target.id for target in targets):
            result = build_hook_call(result, "materialize", result)
        if any(map(self.names.may_release_object, targets)):
            result = build_hook_call(value, "flush_before_release", result)
        return [with_location(node, ast.Assign(targets, result))]

    def visit_Expr(self, node: ast.Expr) -> Block:
        return [replace_fields(node, value=self.rewrite_lazy(node.value))]

    def visit_Assert(self, node: ast.Assert) -> Block:
        test = self.rewrite_condition(node.test)
        message = node.msg and self.rewrite_materialized(node.msg)
        return [replace_fields(node, test=test, msg=message)]

    def visit_Return(self, node: ast.Return) -> Block:
        value = node.value or build_constant(node, None)
        if self.is_generator:
            return [replace_fields(node, value=self.rewrite_materialized(value))]
        if isinstance(value, ast.Tuple) and not has_starred(value.elts):
            result = self.rewrite_lazy_sequence(value)
        else:
            result = self.rewrite_lazy(value)
        return [replace_fields(node, value=build_hook_call(value, "flush_before_release", result))]

    def visit_Delete(self, node: ast.Delete) -> Block:
        if all(isinstance(target, ast.Name) for target in node.targets):
            return [build_guarded_hook_call(node, "flush_before_release", None), node]
        return self.rewrite_generic_statement(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Block:
        if node.value is not None:
            return self.rewrite_assignment(node, node.target, node.value)
        target: Any = node.target  # an attribute or a subscript, whose owner Python evaluates
        owner = self.rewrite_flushed(target.value, describe_side_effects(node))
        return [build_statement(owner)]

    def visit_Assign(self, node: ast.Assign) -> Block:
        if len(node.targets) == 1 and is_flat_target(node.targets[0]):
            return self.rewrite_assignment(node, node.targets[0], node.value)
        if all(isinstance(target, ast.Name) for target in node.targets):
            return self.rewrite_name_assignment(node, node.targets, node.value)
        return self.rewrite_generic_statement(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Block:
        target, hook_name = node.target, f"InPlace{type(node.op).__name__}"
        if isinstance(target, ast.Name):
            left = self.rewrite_lazy(build_load(target, target.id))
            store = build_hook_call(node, hook_name, left, self.rewrite_lazy(node.value))
            result = self.build_commit(node, node, store)
            result = self.materialize_unless_lazy_name(target.id, result)
            return [build_assign(node, target.id, result)]
        is_subscript = isinstance(target, ast.Subscript)
        owner = self.rewrite_materialized(target.value)
        key = (
            self.rewrite_key(target.slice)
            if isinstance(target, ast.Subscript)
            else mangle_name(target.attr, self.class_name)
        )
        left = build_hook_call(target, "create_assignment_target", owner, key, is_subscript)
        store = build_hook_call(node, hook_name, left, self.rewrite_operand(node.value))
        result = self.build_commit(node, node, store)
        return build_subscript_store(target, result) if is_subscript else [build_statement(result)]

    def visit_If(self, node: ast.If | ast.While) -> Block:
        test = self.rewrite_condition(node.test)
        body = self.rewrite_nested_block(node, node.body)
        orelse = self.rewrite_nested_block(node, node.orelse)
        return [replace_fields(node, test=test, body=body, orelse=orelse)]

    visit_While = visit_If

    def visit_For(self, node: ast.For) -> Block:
        iterable, body = self.rewrite_iterable(node), self.rewrite_nested_block(node, node.body)
        orelse = node.orelse and self.rewrite_nested_block(node, node.orelse)
        target = self.rewrite_child(node.target, node)
        return [replace_fields(node, iter=iterable, target=target, body=body, orelse=orelse)]

    def visit_With(self, node: ast.With) -> Block:
        body = self.rewrite_nested_block(node, node.body)
        body = wrap_with_final_flush(body, "end of a with block")
        items = [self.rewrite_child(item, node) for item in node.items]
        flush = build_flush(node, "start of a with block")
        return [flush, replace_fields(node, items=items, body=body)]

    def visit_Try(self, node: ast.Try) -> Block:
        def rewrite_clause(block: Block) -> Block:
            block = block and self.rewrite_nested_block(node, block)
            return wrap_with_final_flush(block, "end of a clause of a try statement")

        handlers = [
            replace_fields(x, type=self.rewrite_child(x.type, node), body=rewrite_clause(x.body))
            for x in node.handlers
        ]
        clauses = {x: rewrite_clause(getattr(node, x)) for x in ("body", "orelse", "finalbody")}
        flush = build_flush(node, "start of a try statement")
        return [flush, replace_fields(node, handlers=handlers, **clauses)]

    visit_TryStar = visit_Try

    def visit_Match(self, node: ast.Match) -> Block:
        cases = [
            replace_fields(
                case,
                guard=case.guard and self.rewrite_condition(case.guard),
                body=self.rewrite_nested_block(node, case.body),
            )
            for case in node.cases
        ]
        subject = self.rewrite_flushed(node.subject, describe_side_effects(node))
        return [replace_fields(node, subject=subject, cases=cases)]
