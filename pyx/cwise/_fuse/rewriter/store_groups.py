"""Finds store groups: consecutive whole-array stores that may share one pass over memory.

The rewriter defers each store of a group but the last, which then commits them all:

    before:  m *= 0.9; w -= m
    after:   m = defer_or_commit_store(InPlaceMult(m, 0.9)); w = commit_store(InPlaceSub(w, m))

A group spans only statements whose hooks check their operands against the deferred stores.
"""

import ast
from collections.abc import Container, Iterator, Sequence
from itertools import groupby
from typing import Any

from cwise._fuse.rewriter.scalar_analysis import IDENTITY_AND_MEMBERSHIP_OPERATORS

# The node types that may be evaluated while a store is deferred.
SUPPORTED_NODES = (
    ast.Attribute, ast.BinOp, ast.Call, ast.Compare, ast.Constant, ast.Name, ast.Slice,
    ast.Subscript, ast.UnaryOp, ast.cmpop, ast.expr_context, ast.operator, ast.unaryop,
)  # fmt: skip


def supports_deferred_stores(tree: ast.expr) -> bool:
    return all(
        isinstance(node, SUPPORTED_NODES)
        and not isinstance(node, (ast.Not, *IDENTITY_AND_MEMBERSHIP_OPERATORS))
        and len(getattr(node, "ops", ())) < 2
        for node in ast.walk(tree)
    )


def is_full_slice(key: ast.expr) -> bool:
    """Return whether the subscript `key` is `:` or `...`."""
    if isinstance(key, ast.Slice):
        return not (key.lower or key.upper or key.step)
    return isinstance(key, ast.Constant) and key.value is ...


def get_single_target(statement: ast.stmt) -> Any:
    """Return the target of an assignment that has exactly one; otherwise None."""
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        return statement.targets[0]
    return statement.target if isinstance(statement, ast.AugAssign) else None


def may_store_whole_array(statement: ast.stmt) -> bool:
    target = get_single_target(statement)
    if isinstance(statement, ast.AugAssign):
        is_sliced = isinstance(getattr(target, "slice", None), ast.Slice)
        return not is_sliced or is_full_slice(target.slice)
    return isinstance(target, ast.Subscript) and is_full_slice(target.slice)


def is_allowed_in_group(statement: Any) -> bool:
    target = get_single_target(statement)
    return (
        (isinstance(target, ast.Name) or may_store_whole_array(statement))
        and supports_deferred_stores(target)
        and supports_deferred_stores(statement.value)
    )


def find_store_groups(
    block: Sequence[ast.stmt], scalar_names: Container[str]
) -> Iterator[list[ast.stmt]]:
    """Yield the stores of each group in `block`, ignoring assignments to `scalar_names`."""
    if sum(map(may_store_whole_array, block)) < 2:
        return
    for is_allowed, statements in groupby(block, is_allowed_in_group):
        stores = [
            statement
            for statement in statements
            if may_store_whole_array(statement)
            and getattr(get_single_target(statement), "id", "") not in scalar_names
        ]
        if is_allowed and len(stores) > 1:
            yield stores
