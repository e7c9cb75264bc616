"""The `--profile[=COUNT]` option of the command and of the cell magic."""

import os
from collections.abc import Callable
from typing import TextIO

from cwise._api.diagnostics import DEFAULT_LINE_COUNT, profile


def parse_profile_option(option: str) -> int:
    """Return the line count of `--profile` or `--profile=COUNT`."""
    name, separator, count = option.partition("=")
    if name != "--profile":
        raise ValueError(f"unrecognized option {option!r}")
    if separator and not (count.isdecimal() and int(count)):
        raise ValueError(f"COUNT in --profile=COUNT must be a positive integer, got {count!r}")
    return int(count) if separator else DEFAULT_LINE_COUNT


def run_with_profile[T](run: Callable[[], T], line_count: int | None, file: TextIO) -> T:
    """Return `run()`. Unless `line_count` is None, print its profile, even if it raises."""
    if line_count is None:
        return run()
    process_id, result = os.getpid(), None
    try:
        with profile() as result:
            return run()
    finally:
        if result and os.getpid() == process_id:  # a child of `os.fork` also gets here
            print(result.format_lines(line_count), file=file)
