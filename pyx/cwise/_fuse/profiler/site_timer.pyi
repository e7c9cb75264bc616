from collections.abc import Callable, Sequence
from enum import IntEnum
from types import CodeType, FrameType
from typing import Any

class CodeKind(IntEnum):
    UNTIMED = 0
    TIMED = 1
    CWISE = 2
    OVERHEAD = 3
    RECORDING = 4

class Site:
    code: CodeType
    line: int
    offset: int
    run_count: int
    cwise_ns: int
    outside_ns: int
    calls_timed_code: bool
    fallback: str | None

class SiteTimer:
    on_start: Callable[..., Any]
    on_throw: Callable[..., None]
    on_exit: Callable[..., None]
    on_line: Callable[..., None]
    on_call: Callable[..., None]
    on_pass: Callable[..., None]
    on_fallback: Callable[..., None]
    def __init__(
        self,
        classify_code: Callable[[FrameType], CodeKind],
        runs_in_cwise: dict[int, bool],
        describe_fallback: Callable[[str, str, Sequence[Any]], str | None],
    ) -> None: ...
    def list_sites(self) -> list[Site]: ...
