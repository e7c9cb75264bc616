"""Live-variable analysis: a backward dataflow pass over the statements of one function.

The rewriter releases each local after its last read. A lazy array that no local refers to is an
intermediate of its fusion group, and is never written to memory:

    before:  y = t + 1                                   # last read of t
    after:   y = Add((t, t := release_local(t))[0], 1)
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from cwise._fuse.rewriter.name_analysis import (
    LOOP_NODES,
    TRY_NODES,
    NameAnalysis,
    get_assigned_names,
    get_target_names,
)

# A set of names, with a bit for each. Copying a `set` for every statement would be quadratic.
NameBits = int
NO_NAMES: NameBits = 0


class JumpLiveness(NamedTuple):
    """The names that are live at the target of a `break`, a `continue` and an exception."""

    on_break: NameBits = NO_NAMES
    on_continue: NameBits = NO_NAMES
    on_error: NameBits = NO_NAMES


class Liveness:
    """The live names around each statement. Exceptions count as control-flow edges.

    A statement's header is the expressions that it evaluates outside its nested blocks.
    """

    def __init__(self, function: ast.FunctionDef, names: NameAnalysis) -> None:
        self.bit_indices: dict[str, int] = {}
        self.names: list[str] = []  # by bit index
        self.uses = {key: self.encode(x.id for x in reads) for key, reads in names.reads.items()}
        self.live_before: dict[ast.stmt, NameBits] = {}
        self.live_after: dict[ast.stmt, NameBits] = {}
        self.live_after_header: dict[ast.stmt, NameBits] = {}
        live_at_entry = self.analyze_block(function.body, NO_NAMES, JumpLiveness())
        read_before_assignment = names.bound.intersection(self.decode(live_at_entry))
        self.maybe_unbound = frozenset(
            read_before_assignment.difference(names.parameters) | names.deleted
        )
        self.last_reads: set[ast.Name] = set()
        for statement, reads in names.reads.items():
            last_read = {read.id: read for read in reads}
            dead_names = self.uses[statement] & ~self.live_after_header[statement]
            self.last_reads.update(last_read[name] for name in self.decode(dead_names))

    def encode(self, names: Iterable[str]) -> NameBits:
        bits = NO_NAMES
        for name in names:
            if name not in self.bit_indices:
                self.bit_indices[name] = len(self.names)
                self.names.append(name)
            bits |= 1 << self.bit_indices[name]
        return bits

    def decode(self, bits: NameBits) -> Iterator[str]:
        while bits:
            index = bits.bit_length() - 1
            yield self.names[index]
            bits ^= 1 << index

    def analyze_block(
        self, block: Sequence[ast.stmt], live: NameBits, jumps: JumpLiveness
    ) -> NameBits:
        """Return the names that are live before `block`, given those `live` after it."""
        for statement in reversed(block):
            self.live_after[statement] = live | jumps.on_error
            after_header = self.analyze_statement(statement, live, jumps) | jumps.on_error
            self.live_after_header[statement] = after_header
            self.live_before[statement] = live = after_header | self.uses[statement]
        return live

    def analyze_statement(self, node: Any, live: NameBits, jumps: JumpLiveness) -> NameBits:
        """Return the names that are live after the header of `node`, given those `live` after."""
        if isinstance(node, ast.If):
            body_live = self.analyze_block(node.body, live, jumps)
            return body_live | self.analyze_block(node.orelse, live, jumps)
        if isinstance(node, LOOP_NODES):
            return self.analyze_loop(node, live, jumps)
        if isinstance(node, ast.With):  # `__exit__` may suppress an exception
            body_jumps = jumps._replace(on_error=jumps.on_error | live)
            return self.analyze_block(node.body, live, body_jumps) | self.uses[node]
        if isinstance(node, TRY_NODES):
            return self.analyze_try(node, live, jumps)
        if isinstance(node, ast.Match):
            cases = [self.analyze_block(case.body, live, jumps) for case in node.cases]
            return reduce(or_, cases, live | self.uses[node])
        if isinstance(node, (ast.Return, ast.Raise)):
            return NO_NAMES
        if isinstance(node, (ast.Break, ast.Continue)):
            return jumps.on_break if isinstance(node, ast.Break) else jumps.on_continue
        if isinstance(node, ast.AugAssign):
            return live | self.encode(get_assigned_names(node))
        if isinstance(node, ast.Assign) and not (
            len(node.targets) == 1 and is_flat_target(node.targets[0])
        ):
            return live | self.uses[node]  # a target may read a name that an earlier one binds
        return live & ~self.encode(get_assigned_names(node))

    def analyze_loop(
        self, node: ast.For | ast.While, live: NameBits, jumps: JumpLiveness
    ) -> NameBits:
        killed = self.encode(get_target_names(node.target) if isinstance(node, ast.For) else [])
        exit_live = self.analyze_block(node.orelse, live, jumps)
        is_simple_for = isinstance(node, ast.For) and is_flat_target(node.target) and killed
        head_live = exit_live if is_simple_for else exit_live | self.uses[node]
        for _ in range(2):  # the second iteration propagates the body's reads along the back edge
            body_jumps = jumps._replace(on_break=live, on_continue=head_live)
            body_live = self.analyze_block(node.body, head_live, body_jumps)
            head_live, previous = head_live | (body_live & ~killed), head_live
            if head_live == previous:
                break
        return head_live if isinstance(node, ast.For) else exit_live | body_live

    def analyze_try(
        self, node: ast.Try | ast.TryStar, live: NameBits, jumps: JumpLiveness
    ) -> NameBits:
        if node.finalbody:
            after_finally = live | jumps.on_break | jumps.on_continue
            live = self.analyze_block(node.finalbody, after_finally, jumps)
            jumps = jumps._replace(on_error=jumps.on_error | live)
        handler_live = self.uses[node]
        for handler in reversed(node.handlers):
            handler_jumps = jumps
            if isinstance(node, ast.TryStar):  # later `except*` clauses may run too
                handler_jumps = jumps._replace(on_error=jumps.on_error | handler_live)
            handler_live |= self.analyze_block(handler.body, live, handler_jumps)
        body_jumps = jumps._replace(on_error=jumps.on_error | handler_live)
        else_live = self.analyze_block(node.orelse, live, jumps)
        return self.analyze_block(node.body, else_live, body_jumps) | handler_live


def is_flat_target(target: ast.expr) -> bool:
    """Return whether `target` is a single target, or a tuple or list of names."""
    if isinstance(target, (ast.Tuple, ast.List)):
        return all(isinstance(element, ast.Name) for element in target.elts)
    return True
