"""The line of user code that recorded an op or caused a graph break."""

import linecache
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

# The frames of all modules in the parent package, which implements `cwise.fuse`, are skipped.
INTERNAL_MODULE_PREFIX = f"{__name__.rsplit('.', 2)[0]}."
# While a profile is active, each is called with (op name, reason, operands) for an op that is not
# fused. Unlike the log of `explain`, they do not disable the tracer's fast path.
FALLBACK_CALLBACKS: list[Callable[[str, str, tuple[Any, ...]], None]] = []


def is_internal_frame(frame: FrameType) -> bool:
    return bool(frame.f_globals.get("__name__", "").startswith(INTERNAL_MODULE_PREFIX))


def find_user_frame(frame: FrameType) -> FrameType:
    """Return `frame`, or its nearest caller that is not internal."""
    while frame.f_back and is_internal_frame(frame):
        frame = frame.f_back
    return frame


class SourceLocation(NamedTuple):
    function: str
    filename: str
    line: int
    offset: int = 0  # of the instruction, which distinguishes the ops of one line

    @classmethod
    def from_frame(cls, frame: FrameType) -> "SourceLocation":
        """Return the location of `find_user_frame(frame)`."""
        frame = find_user_frame(frame)
        line = frame.f_lineno or frame.f_code.co_firstlineno  # generated code may have no line
        return cls(frame.f_code.co_name, frame.f_code.co_filename, line, frame.f_lasti)

    def __str__(self) -> str:
        return f"{self.function}:{self.line}"

    def get_source(self) -> str:
        return linecache.getline(self.filename, self.line).strip()

    def format_with_source(self) -> str:
        text = self.get_source()
        return f"{self.function}, line {self.line}" + (f": {text}" if text else "")
