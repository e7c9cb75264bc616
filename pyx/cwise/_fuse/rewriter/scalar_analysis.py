"""Finds code that records no array ops, provided that certain names hold scalars.

The rewriter keeps such code as a fast path behind a run-time guard, to avoid the cost of hooks:

    before:  y = a[i] * b + 1
    after:   if needs_tracing(a, 1, b, 0, i, 0): <rewritten statement>
             else: y = a[i] * b + 1

The original code is always correct while no lazy array exists, so the analysis may be heuristic:
a misclassification only leaves an op unfused.
"""

import ast
from collections.abc import Iterable
from typing import Any

from cwise._fuse.rewriter.ast_builders import RuntimeBindings
from cwise._fuse.rewriter.name_analysis import NameAnalysis, NameSet, get_ordered_children

# A guard `(name, depth)` requires that `name`, subscripted `depth` times, is a scalar.
# None means that the code may record ops, whatever the names hold.
ScalarGuards = frozenset[tuple[str, int]] | None
NO_GUARDS: ScalarGuards = frozenset()
# Marks a set of guards that reads a name which may be unbound, or which the code may never read.
UNSAFE_GUARD = ("", 0)
MAX_GUARD_DEPTH = 8

SCALAR_RETURNING_BUILTINS = {
    "bool", "chr", "float", "hasattr", "int", "isinstance", "len", "ord", "round", "str",
}  # fmt: skip
# These return a scalar if all their arguments are scalars.
SCALAR_PRESERVING_BUILTINS = {"abs", "complex", "divmod", "max", "min", "pow"}
PRODUCT_FUNCTIONS = {"dot", "inner", "matmul", "vdot"}
# These functions, methods and node types are assumed to record no op themselves.
OP_FREE_BUILTINS = {
    *SCALAR_RETURNING_BUILTINS, "all", "any", "callable", "dict", "enumerate", "getattr",
    "issubclass", "list", "max", "min", "print", "range", "reversed", "set", "slice", "sorted",
    "sum", "tuple", "type", "zip", "frozenset", "id", "iter", "repr", "setattr", "super",
    "TypeError", "ValueError",
}  # fmt: skip
OP_FREE_METHODS = {
    "append", "endswith", "extend", "format", "get", "items", "join", "keys", "lower", "pop",
    "ravel", "reshape", "setdefault", "startswith", "strip", "values", "warn",
}  # fmt: skip
OP_FREE_NODES = (
    ast.Assert, ast.Assign, ast.Attribute, ast.Break, ast.Continue, ast.Dict, ast.Expr, ast.For,
    ast.FormattedValue, ast.If, ast.JoinedStr, ast.List, ast.Pass, ast.Raise, ast.Return, ast.Set,
    ast.Starred, ast.Tuple, ast.While, ast.Yield, ast.keyword, ast.comprehension, ast.BoolOp,
    ast.IfExp, ast.Compare, ast.UnaryOp, ast.ListComp, ast.DictComp, ast.SetComp, ast.AnnAssign,
)  # fmt: skip
# Operators that have the same result and errors, fused or not.
EXACT_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.LShift, ast.RShift, ast.USub, ast.Not)
MASK_OPERATORS = (ast.BitAnd, ast.BitOr, ast.Invert)
IDENTITY_AND_MEMBERSHIP_OPERATORS = (ast.Is, ast.IsNot, ast.In, ast.NotIn)


def merge_guards(guard_sets: Iterable[ScalarGuards]) -> ScalarGuards:
    """Return the union of `guard_sets`, or None if any of them is None."""
    result = NO_GUARDS
    for guards in guard_sets:
        if guards is None or result is None:
            return None
        result |= guards
    return result


def mark_if_short_circuiting(node: ast.AST, guards: ScalarGuards) -> ScalarGuards:
    """Add `UNSAFE_GUARD` to nonempty `guards` if `node` may skip some of its operands."""
    may_short_circuit = isinstance(node, (ast.BoolOp, ast.IfExp, ast.Assert)) or (
        isinstance(node, ast.Compare) and len(node.ops) > 1
    )
    return guards | {UNSAFE_GUARD} if guards and may_short_circuit else guards


def get_child_expressions(node: ast.AST) -> list[ast.expr]:
    return [child for child in get_ordered_children(node) if isinstance(child, ast.expr)]


def may_change_rank(index: ast.expr) -> bool:
    """Return whether `index` is `None`, `...` or a name such as `np.newaxis`."""
    is_placeholder = isinstance(index, ast.Constant) and type(index.value) is not int
    return is_placeholder or isinstance(index, ast.Attribute)


def get_root_name(node: ast.expr) -> str:
    """Return the first name of a dotted name, such as "np" for `np.linalg.norm`; else ""."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return getattr(node, "id", "")


def get_product_operands(node: ast.AST) -> list[ast.expr]:
    """Return the operands of `a @ b` or `np.dot(a, b)`, which is a scalar for two vectors."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.MatMult):
        return [node.left, node.right]
    if not isinstance(node, ast.Call) or node.keywords:
        return []
    is_numpy = get_root_name(node.func) in ("np", "numpy")
    return node.args if is_numpy and getattr(node.func, "attr", "") in PRODUCT_FUNCTIONS else []


class ScalarAnalysis:
    """Computes the guards of the expressions, statements and loops of one function."""

    def __init__(
        self, names: NameAnalysis, runtime: RuntimeBindings, maybe_unbound: NameSet
    ) -> None:
        self.names, self.maybe_unbound = names, maybe_unbound
        self.op_names, self.unguarded_names = runtime.op_names, runtime.unguarded_names
        self.guard_cache: dict[ast.AST, ScalarGuards] = {}
        # The locals that always hold scalars, found by elimination until a fixed point.
        self.scalar_names = set(names.bindings) - names.captured
        while rejected := [x for x in self.scalar_names if not self.is_bound_to_scalars(x)]:
            self.scalar_names.difference_update(rejected)
            self.guard_cache.clear()

    def is_bound_to_scalars(self, name: str) -> bool:
        return all(
            self.get_scalar_guards(value, depth) == NO_GUARDS
            for value, depth, _ in self.names.bindings[name]
        )

    def get_scalar_guards(self, node: Any, depth: int = 0) -> ScalarGuards:
        """Return the guards under which `node`, subscripted `depth` times, is a scalar."""
        if isinstance(node, ast.Constant):
            return NO_GUARDS
        if isinstance(node, ast.Name):
            guards = [(node.id, depth), *[UNSAFE_GUARD] * (node.id in self.maybe_unbound)]
            return NO_GUARDS if node.id in self.scalar_names else frozenset(guards)
        if isinstance(node, ast.Subscript):
            return self.get_element_guards(node, depth)
        if vectors := get_product_operands(node):
            return None if depth else merge_guards(self.get_scalar_guards(x, 1) for x in vectors)
        if isinstance(node, ast.Attribute):
            is_constant = get_root_name(node) in ("math", "np", "numpy")
            is_metadata = node.attr in ("ndim", "shape", "size")
            return self.get_guards(node.value) if is_constant or is_metadata else None
        if isinstance(node, ast.Call):
            name, module = getattr(node.func, "id", ""), get_root_name(node.func)
            if name in SCALAR_RETURNING_BUILTINS or name == "range" or module == "math":
                return self.get_guards(node)
            is_op = module in ("np", "numpy") and getattr(node.func, "attr", "") in self.op_names
            preserves_scalars = name in SCALAR_PRESERVING_BUILTINS or name == "reversed" or is_op
            if node.keywords or not preserves_scalars:
                return None
            argument_depth = depth if name == "reversed" else 0
            return merge_guards(self.get_scalar_guards(x, argument_depth) for x in node.args)
        if isinstance(node, ast.Tuple) and depth:
            return merge_guards(self.get_scalar_guards(x, depth - 1) for x in node.elts)
        if depth or not isinstance(
            node, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.BoolOp, ast.IfExp)
        ):
            return None
        operand_guards = merge_guards(map(self.get_scalar_guards, get_child_expressions(node)))
        return mark_if_short_circuiting(node, operand_guards)

    def get_element_guards(self, node: ast.Subscript, depth: int) -> ScalarGuards:
        """Implement `get_scalar_guards` for a subscript, in which a slice keeps its axis."""
        key = node.slice
        if depth == 1 and isinstance(key, ast.Subscript) and isinstance(key.slice, ast.Slice):
            return merge_guards(self.get_scalar_guards(x, 1) for x in (node.value, key))  # a gather
        indices = key.elts if isinstance(key, ast.Tuple) else [key]
        slices = [x for x in indices if isinstance(x, ast.Slice)]
        scalars = [x for x in indices if not isinstance(x, ast.Slice)]
        if len(slices) > depth or (slices and any(map(may_change_rank, scalars))):
            return None
        return merge_guards([
            self.get_scalar_guards(node.value, depth + len(scalars)),
            *map(self.get_scalar_guards, scalars),
            *map(self.get_index_guards, slices),
        ])  # fmt: skip

    def may_be_mask(self, index: ast.expr) -> bool:
        """Return whether the subscript `index` may be a boolean array."""
        if isinstance(index, ast.Name):
            return index.id not in self.scalar_names
        operator = getattr(index, "op", None)
        return isinstance(index, ast.Compare) or isinstance(operator, MASK_OPERATORS)

    def may_have_array(self, key: ast.expr) -> bool:
        """Return whether the subscript `key` may be, or directly contain, an array or a list."""
        if isinstance(key, ast.Tuple):
            return any(map(self.may_have_array, key.elts))
        return not isinstance(key, ast.Slice) and self.get_scalar_guards(key) != NO_GUARDS

    def get_key_guards(self, key: ast.expr) -> ScalarGuards:
        """Return the guards under which no name or element in `key` is an index array."""
        if isinstance(key, ast.Tuple):
            return merge_guards(map(self.get_key_guards, key.elts))
        is_load = isinstance(key, (ast.Name, ast.Subscript))
        return self.get_scalar_guards(key) if is_load else NO_GUARDS

    def get_statement_guards(self, node: ast.stmt) -> ScalarGuards:
        """Extend `get_guards` for a statement that may be one gather or scatter.

        Enclosing loops omit these guards, because most keys are scalars or the keys of a dict.
        """
        is_transfer = isinstance(node, (ast.Assign, ast.Return))
        operands = get_child_expressions(node) if is_transfer else []
        keys = [x.slice for x in operands if isinstance(x, ast.Subscript)]
        return merge_guards([self.get_guards(node), *map(self.get_key_guards, keys)])

    def get_index_guards(self, node: ast.AST) -> ScalarGuards:
        """Return the guards of an index or a condition, whose arithmetic is assumed scalar."""
        operator = getattr(node, "op", None)
        right = getattr(node, "right", None)
        has_nonzero_constant = isinstance(right, ast.Constant) and right.value
        is_exact = isinstance(operator, EXACT_OPERATORS) or (
            has_nonzero_constant and not isinstance(operator, ast.Pow)
        )
        if is_exact or isinstance(node, (ast.Slice, ast.Tuple)):
            return merge_guards(map(self.get_index_guards, get_child_expressions(node)))
        return self.get_guards(node)

    def get_condition_guards(self, node: ast.AST) -> ScalarGuards:
        """Return the guards of an expression that is evaluated for its truth value."""
        if isinstance(node, ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
            guards = merge_guards(map(self.get_condition_guards, get_child_expressions(node)))
        elif isinstance(node, ast.Compare):
            guards = merge_guards(map(self.get_index_guards, [node.left, *node.comparators]))
        else:
            return self.get_index_guards(node)
        return mark_if_short_circuiting(node, guards)

    def get_guards(self, node: ast.AST) -> ScalarGuards:
        """Return the guards under which an expression or a statement records no op."""
        if isinstance(node, (ast.Name, ast.Constant)):
            return NO_GUARDS
        if node not in self.guard_cache:
            self.guard_cache[node] = mark_if_short_circuiting(node, self.compute_guards(node))
        return self.guard_cache[node]

    def compute_guards(self, node: Any) -> ScalarGuards:
        if isinstance(node, ast.AugAssign):
            return merge_guards(map(self.get_scalar_guards, (node.target, node.value)))
        if isinstance(node, ast.Subscript):
            may_be_masked_store = isinstance(node.ctx, ast.Store) and self.may_be_mask(node.slice)
            if self.get_key_guards(node.slice) is None:  # such as `a[edges[:, 0]]`
                return None
            analyze = self.get_scalar_guards if may_be_masked_store else self.get_index_guards
            return merge_guards([self.get_guards(node.value), analyze(node.slice)])
        if isinstance(node, ast.Call):
            return self.compute_call_guards(node)
        if (
            isinstance(node, ast.BinOp)
            or (isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.Not))
            or (
                isinstance(node, ast.Compare)
                and not isinstance(node.ops[0], IDENTITY_AND_MEMBERSHIP_OPERATORS)
            )
        ):
            return self.get_scalar_guards(node)
        if not isinstance(node, OP_FREE_NODES):
            return None
        condition = getattr(node, "test", None)
        guards = merge_guards(
            self.get_condition_guards(child) if child is condition else self.get_guards(child)
            for child in get_ordered_children(node)
            if isinstance(child, (ast.expr, ast.stmt, ast.keyword, ast.comprehension))
        )
        # The guards of a comprehension may name its loop variables, which are unbound outside it.
        return None if guards and hasattr(node, "generators") else guards

    def compute_call_guards(self, node: ast.Call) -> ScalarGuards:
        name, module = getattr(node.func, "id", ""), get_root_name(node.func)
        attribute = getattr(node.func, "attr", "")
        is_numpy = module in ("np", "numpy")
        if get_product_operands(node):
            return self.get_scalar_guards(node)
        if is_numpy and attribute in self.unguarded_names:
            return None
        if name in SCALAR_PRESERVING_BUILTINS - OP_FREE_BUILTINS or (
            is_numpy and attribute in self.op_names
        ):
            return self.get_scalar_guards(node)
        if not (
            name in OP_FREE_BUILTINS or module == "math" or is_numpy or attribute in OP_FREE_METHODS
        ):
            return None
        analyze = self.get_index_guards if name == "range" else self.get_guards
        argument_guards = [*map(analyze, node.args), *map(self.get_guards, node.keywords)]
        return merge_guards([self.get_guards(node.func), *argument_guards])

    def get_loop_guards(self, loop: ast.stmt) -> ScalarGuards:
        """Return guards that, checked on the live names once before `loop`, hold throughout.

        A guard on a name that the loop assigns is propagated to the assigned values.
        """
        body_guards = self.get_guards(loop)
        if body_guards is None:
            return None
        worklist, visited = list(body_guards), set(body_guards)
        while worklist:
            name, depth = worklist.pop()
            for value, binding_depth, loops in self.names.bindings.get(name, ()):
                guards = NO_GUARDS
                if loop in loops:
                    guards = self.get_scalar_guards(value, depth + binding_depth)
                if guards is None or depth > MAX_GUARD_DEPTH:
                    return None
                worklist += guards - visited
                visited |= guards
        return frozenset(visited)
