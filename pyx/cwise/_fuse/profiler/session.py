"""Subscribes one `SiteTimer` to the interpreter's events while any profile is active.

Only the entry into a function is monitored everywhere. Lines, calls and returns are monitored in
the code objects that need them, so a library that is not rewritten runs at its normal speed.
"""

import sys
from contextlib import suppress
from types import CodeType, FrameType

from cwise._cpu.profiling import PROFILE_CALLBACKS
from cwise._fuse.inspection.fallback_messages import describe_fallback
from cwise._fuse.profiler.code_kinds import RUNS_IN_CWISE, get_code_kind
from cwise._fuse.profiler.site_timer import CodeKind, SiteTimer
from cwise._fuse.tracer.source_location import FALLBACK_CALLBACKS

monitoring = sys.monitoring
EVENTS = monitoring.events
GLOBAL_EVENTS = EVENTS.PY_START | EVENTS.PY_RESUME | EVENTS.PY_THROW | EVENTS.PY_UNWIND
EXIT_EVENTS = EVENTS.PY_RETURN | EVENTS.PY_YIELD
TOOL_IDS = (4, 3)  # the others are reserved for debuggers, coverage, cProfile and optimizers


class MonitoringSession:
    """Times the sites of all threads until `close`. It times none if no tool ID is free."""

    def __init__(self) -> None:
        self.timer = timer = SiteTimer(self.subscribe_to_code, RUNS_IN_CWISE, describe_fallback)
        self.monitored_code: list[CodeType] = []
        self.callbacks = {
            EVENTS.PY_START: timer.on_start,
            EVENTS.PY_RESUME: timer.on_start,
            EVENTS.PY_THROW: timer.on_throw,
            EVENTS.PY_RETURN: timer.on_exit,
            EVENTS.PY_YIELD: timer.on_exit,
            EVENTS.PY_UNWIND: timer.on_exit,
            EVENTS.LINE: timer.on_line,
            EVENTS.CALL: timer.on_call,
        }
        self.tool_id = next((x for x in TOOL_IDS if monitoring.get_tool(x) is None), None)
        if self.tool_id is None:
            return
        monitoring.use_tool_id(self.tool_id, "cwise")
        for event, callback in self.callbacks.items():
            monitoring.register_callback(self.tool_id, event, callback)
        # This callback is the first, so that the time of the others follows the pass.
        PROFILE_CALLBACKS.insert(0, timer.on_pass)
        FALLBACK_CALLBACKS.append(timer.on_fallback)
        frame: FrameType | None
        for frame in sys._current_frames().values():
            while frame:
                self.subscribe_to_code(frame)
                frame = frame.f_back
        monitoring.set_events(self.tool_id, GLOBAL_EVENTS)

    def subscribe_to_code(self, frame: FrameType) -> CodeKind:
        """Enable the events that the code in `frame` needs, and return its kind."""
        kind, tool_id = get_code_kind(frame), self.tool_id
        if kind != CodeKind.UNTIMED and tool_id is not None:
            site_events = EVENTS.LINE | EVENTS.CALL if kind == CodeKind.TIMED else 0
            self.monitored_code.append(frame.f_code)
            with suppress(ValueError):  # another thread has just closed the session
                monitoring.set_local_events(tool_id, frame.f_code, EXIT_EVENTS | site_events)
        return kind

    def close(self) -> None:
        tool_id, self.tool_id = self.tool_id, None
        if tool_id is None:
            return
        monitoring.set_events(tool_id, 0)
        for event in self.callbacks:
            monitoring.register_callback(tool_id, event, None)
        for code in self.monitored_code:
            monitoring.set_local_events(tool_id, code, 0)
        monitoring.free_tool_id(tool_id)
        PROFILE_CALLBACKS.remove(self.timer.on_pass)
        FALLBACK_CALLBACKS.remove(self.timer.on_fallback)
