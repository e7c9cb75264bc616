"""The totals of a source line in a profile, and their table."""

import linecache
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

TABLE_WIDTH = 100
MAX_LOCATION_WIDTH = 30
MIN_REASON_FRACTION = 0.01  # of the total time; the table gives no reason for a shorter time


@dataclass
class LineTotals:
    """The time of one source line, summed over all threads, without that of the lines it calls."""

    function: str
    filename: str
    line: int
    cwise_ns: int
    outside_ns: int
    _describe_outside_time: Callable[[], str] = field(repr=False, compare=False)

    @cached_property
    def reason(self) -> str:
        """Why the time outside cwise was not fused; empty if that time is negligible."""
        return self._describe_outside_time()

    @property
    def source(self) -> str:
        return linecache.getline(self.filename, self.line).strip()


def format_location(line: LineTotals) -> str:
    """Return `function:line` as in `Profile.ops`, but `file:line` for a script's top level."""
    is_in_file = line.function == "<module>" and os.path.exists(line.filename)
    name = os.path.basename(line.filename) if is_in_file else line.function
    return f"{name}:{line.line}"[-MAX_LOCATION_WIDTH:]


def format_times(lines: Sequence[LineTotals]) -> str:
    cwise_ns, outside_ns = sum(x.cwise_ns for x in lines), sum(x.outside_ns for x in lines)
    return f"{cwise_ns / 1e6:9.2f} {outside_ns / 1e6:11.2f}"


def format_line_table(lines: Sequence[LineTotals], line_count: int | None) -> str:
    """Return a table of the first `line_count` of `lines`, with each reason below its line."""
    shown_lines = lines[:line_count]
    min_reason_ns = MIN_REASON_FRACTION * sum(x.cwise_ns + x.outside_ns for x in lines)
    locations = list(map(format_location, shown_lines))
    width = max(map(len, ["line", *locations]))
    rows = [f" cwise ms  outside ms  {'line':{width}}  source, and why it ran outside cwise"]
    for line, location in zip(shown_lines, locations, strict=True):
        prefix = f"{format_times([line])}  {location:{width}}  "
        row = prefix + line.source
        rows.append(row.rstrip() if len(row) <= TABLE_WIDTH else f"{row[: TABLE_WIDTH - 3]}...")
        if line.outside_ns >= min_reason_ns and line.reason:
            rows.append(f"{' ' * len(prefix)}^ {line.reason}")
    if other_lines := lines[len(shown_lines) :]:
        rows.append(f"{format_times(other_lines)}  other lines ({len(other_lines)})")
    return "\n".join([*rows, f"{format_times(lines)}  total"])
