"""Builds the report that `explain` prints for one call of a fused function.

The report lists each fusion group (the ops that run in one pass over memory), the graph breaks that
ended the group, and the ops and functions that ran eagerly instead.
"""

import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from types import CodeType, FrameType
from typing import Any, NamedTuple

from cwise._compiler.group_plan import FusionGroup
from cwise._fuse.argument_copies import ArgumentCopier
from cwise._fuse.inspection.fallback_messages import describe_fallback
from cwise._fuse.inspection.source_syntax import find_syntax_path, format_expression
from cwise._fuse.listing import format_instructions
from cwise._fuse.tracer.lazy_array import set_explain_log
from cwise._fuse.tracer.source_location import SourceLocation, find_user_frame, is_internal_frame

MAX_FALLBACK_COUNT = 20
MAX_GRAPH_BREAK_COUNT = 3  # for each pass
MAX_INSTRUCTION_COUNT = 16  # a longer listing, such as that of an unrolled axis, is abbreviated
LEADING_INSTRUCTION_COUNT, TRAILING_INSTRUCTION_COUNT = 6, 2
NOTE = re.compile(r"\[.*?\]")  # a remark on an instruction, such as a promotion to float64
# A length or a scalar in a listing. Runs of a pass that differ only in these are reported together.
NUMBER = re.compile(r"(?<![\w.])(-?(?:\d[\d.]*(?:e[-+]\d+)?|inf|nan|True|False))\b")
VARYING_NUMBER = "*"
# The nodes that pass a value on to an enclosing call.
CONTAINER_NODES = (
    ast.Dict, ast.DictComp, ast.FormattedValue, ast.GeneratorExp, ast.JoinedStr, ast.List,
    ast.ListComp, ast.Set, ast.SetComp, ast.Starred, ast.Tuple, ast.comprehension,
)  # fmt: skip


def get_display_name(subject: Any) -> str:
    while isinstance(subject, partial) and not hasattr(subject, "__name__"):
        subject = subject.func
    name = subject if isinstance(subject, str) else getattr(subject, "__qualname__", None)
    return name or getattr(subject, "__name__", None) or type(subject).__name__


def describe_consumer(path: list[Any]) -> str:
    """Name the call or the subscript that needs the value of `path[0]`; "" if there is none.

    A call does not need the value of a direct argument, which may stay lazy.
    """
    is_in_container = False
    for node, parent in pairwise(path):
        is_in_container |= isinstance(node, CONTAINER_NODES)
        if isinstance(parent, ast.Call) and (is_in_container or node is parent.func):
            return f", in the call to {format_expression(parent.func)}"
        if isinstance(parent, ast.Subscript) and node is parent.slice:
            return f", as an index of {format_expression(parent.value)}"
        if not isinstance(parent, (*CONTAINER_NODES, ast.keyword)):
            break
    return ""


def abbreviate_listing(instructions: list[str]) -> list[str]:
    """Omit the middle of a long listing, except for the first instruction with each note."""
    if len(instructions) <= MAX_INSTRUCTION_COUNT:
        return instructions
    middle = instructions[LEADING_INSTRUCTION_COUNT:-TRAILING_INSTRUCTION_COUNT]
    lines_by_note: dict[str, str] = {}
    for line in middle:
        for note in NOTE.findall(line):
            lines_by_note.setdefault(note, line)
    noted_lines = list(dict.fromkeys(lines_by_note.values()))
    return [
        *instructions[:LEADING_INSTRUCTION_COUNT],
        *noted_lines,
        f"... {len(middle) - len(noted_lines)} more instructions",
        *instructions[-TRAILING_INSTRUCTION_COUNT:],
    ]


class GraphBreak(NamedTuple):
    reason: str | None  # None if the op at `offset` is computed as soon as it is recorded
    location: SourceLocation
    code: CodeType
    offset: int
    outermost_call: SourceLocation | None  # the line of the explained function, if this is a callee

    def format_lines(self) -> tuple[str, ...]:
        path, reason = find_syntax_path(self.code, self.offset), self.reason
        if reason is None and path and isinstance(path[0], ast.Call):
            reason = f"call to {format_expression(path[0].func)} needs the array values immediately"
        elif reason is None or not reason.startswith("call to "):
            reason = reason or "the array values are needed immediately"
            reason += describe_consumer(path)
        lines = [f"  graph break: {reason}", f"    in {self.location.format_with_source()}"]
        if self.outermost_call:
            lines.append(f"    called from {self.outermost_call.format_with_source()}")
        return tuple(lines)


@dataclass(eq=False)
class PassSummary:
    """The runs of a pass over memory."""

    # The shape and the instructions, split by NUMBER, so that the odd indices hold the numbers.
    tokens: list[str]
    source_lines: tuple[str, ...]
    run_count: int = 0
    graph_breaks: dict[GraphBreak, None] = field(default_factory=dict)

    def add_run(self, tokens: list[str], graph_break: GraphBreak | None) -> None:
        pairs = zip(self.tokens, tokens, strict=True)
        self.tokens = [old if old == new else VARYING_NUMBER for old, new in pairs]
        self.run_count += 1
        if graph_break:
            self.graph_breaks[graph_break] = None

    def format_lines(self, number: int) -> list[str]:
        shape, *instructions = "".join(self.tokens).splitlines()
        repetitions = f", {self.run_count} times" if self.run_count > 1 else ""
        lines = [f"pass {number} over shape {shape}{repetitions}", *self.source_lines]
        lines += [f"  {instruction}" for instruction in abbreviate_listing(instructions)]
        graph_breaks = list(dict.fromkeys(map(GraphBreak.format_lines, self.graph_breaks)))
        lines += [line for entry in graph_breaks[:MAX_GRAPH_BREAK_COUNT] for line in entry]
        if len(graph_breaks) > MAX_GRAPH_BREAK_COUNT:
            lines.append(f"  and {len(graph_breaks) - MAX_GRAPH_BREAK_COUNT} more graph breaks")
        return lines


class ExplainLog:
    """Receives the events of the tracer and the executors during one call."""

    def __init__(self, caller: FrameType) -> None:
        self.caller = caller  # the frame that calls the explained function
        # A pass repeats another if it has the same text, or the same ops with other numbers.
        self.passes: dict[object, PassSummary] = {}
        self.fallbacks: dict[object, str] = {}  # the text of each entry, by deduplication key
        # The last reason for a graph break, and the code and offset that it applies to.
        self.latest_reason: tuple[str | None, CodeType | None, int] = (None, None, 0)

    def add_graph_break(self, location: SourceLocation, reason: str | None, subject: Any) -> None:
        """Set the reason for the fusion groups that the current instruction runs next.

        `reason` is None when a fused function returns, which is not reported. The name of
        `subject`, unless that is None, replaces `{}` in `reason`.
        """
        if reason is not None and subject is not None:
            reason = reason.format(get_display_name(subject))
        frame = find_user_frame(sys._getframe())
        self.latest_reason = (reason or "", frame.f_code, frame.f_lasti)

    def find_graph_break(self) -> GraphBreak | None:
        """Return the cause of the fusion group that runs now; None if the function has returned."""
        frames, frame = [], sys._getframe()
        while frame is not self.caller and frame.f_back:
            frames += [] if is_internal_frame(frame) else [frame]
            frame = frame.f_back
        if not frames:
            return None
        frame, (reason, code, offset) = frames[0], self.latest_reason
        if code is not frame.f_code or offset != frame.f_lasti:
            reason = None
        if reason == "":
            return None
        location, outermost_call = map(SourceLocation.from_frame, (frame, frames[-1]))
        caller_location = outermost_call if len(frames) > 1 else None
        return GraphBreak(reason, location, frame.f_code, frame.f_lasti, caller_location)

    def add_fallback(
        self, location: SourceLocation, op_name: str, reason: str, operands: Sequence[Any]
    ) -> None:
        """Report an op that was not fused. Without `operands`, only the first one is reported."""
        message = describe_fallback(op_name, reason, operands)
        source = location.format_with_source()
        if not operands:
            key = re.sub(r"\d+", "", reason)  # one entry for all array sizes
            self.fallbacks.setdefault(key, f"{message}\n    first in {source}")
        elif message:
            self.fallbacks.setdefault((message, location.line), f"{message}\n    in {source}")

    def add_rewrite_failure(self, location: SourceLocation, function: Any, reason: str) -> None:
        message = f"{get_display_name(function)} runs eagerly: {reason}"
        self.fallbacks[message] = f"{message}\n    called in {location.format_with_source()}"

    def add_fusion_group(self, fusion_group: FusionGroup) -> None:
        ops = sorted(
            (node for node in fusion_group.order if node.source_location and node.operation),
            key=lambda node: node.sequence_number,
        )
        source_lines = tuple(
            dict.fromkeys(f"  from {op.source_location.format_with_source()}" for op in ops)
        )
        listing = "\n".join([str(fusion_group.shape), *format_instructions(fusion_group)])
        tokens = NUMBER.split(listing)
        text_key = source_lines, listing
        ops_key = (*(op.source_location for op in ops), *tokens[::2])
        summary = self.passes.get(ops_key) or self.passes.get(text_key)
        if summary is None:
            summary = self.passes[text_key] = PassSummary(tokens, source_lines)
        self.passes[ops_key] = summary
        summary.add_run(tokens, self.find_graph_break())

    def format_report(self, function_name: str) -> str:
        summaries = list(dict.fromkeys(self.passes.values()))
        pass_count = sum(summary.run_count for summary in summaries)
        title = {0: "nothing fused", 1: "1 pass"}.get(pass_count, f"{pass_count} passes")
        lines = [f"{function_name}: {title}"]
        for number, summary in enumerate(summaries, 1):
            lines += summary.format_lines(number)
        if not pass_count and not self.fallbacks:
            lines.append("The call executed no element-wise op on an array.")
        lines += list(self.fallbacks.values())[:MAX_FALLBACK_COUNT]
        if len(self.fallbacks) > MAX_FALLBACK_COUNT:
            lines.append(f"and {len(self.fallbacks) - MAX_FALLBACK_COUNT} more fallbacks")
        return "\n".join(lines)


def explain_call(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> str:
    """Call the fused `function` on copies of its arguments and its `self`; return the report."""
    copier, log = ArgumentCopier(), ExplainLog(sys._getframe())
    function, args, keywords = copier.copy_graph((function, args, keywords))
    set_explain_log(log)
    try:
        function(*args, **keywords)
    finally:
        set_explain_log(None)
    report = log.format_report(getattr(function, "__name__", "the function"))
    if copier.uncopied_types:
        names = ", ".join(sorted(copier.uncopied_types))
        report += f"\nThe call shared the objects of these types, which cannot be copied: {names}"
    return report
