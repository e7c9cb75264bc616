"""Sums the times of the sites by source line, over the duration of one profile."""

from collections import defaultdict
from functools import partial
from types import FrameType
from typing import ClassVar

from cwise._api.line_totals import LineTotals
from cwise._api.reductions import REDUCTION_OPS
from cwise._fuse.profiler.code_kinds import is_rewritten
from cwise._fuse.profiler.reasons import SiteTotals, describe_outside_time
from cwise._fuse.profiler.session import MonitoringSession
from cwise._fuse.profiler.site_timer import Site
from cwise._fuse.tracer.source_location import SourceLocation


class LineProfiler:
    """Profiles that overlap share a session. The caller serializes construction and `stop`."""

    shared_session: ClassVar[MonitoringSession | None] = None
    active_count: ClassVar[int] = 0

    def __init__(self) -> None:
        self.session = LineProfiler.shared_session or MonitoringSession()
        LineProfiler.shared_session = self.session
        LineProfiler.active_count += 1
        self.initial_totals = self.read_totals()
        self.final_totals: dict[Site, tuple[int, int, int]] | None = None

    def read_totals(self) -> dict[Site, tuple[int, int, int]]:
        return {x: (x.run_count, x.cwise_ns, x.outside_ns) for x in self.session.timer.list_sites()}

    def stop(self) -> None:
        self.final_totals = self.read_totals()
        LineProfiler.active_count -= 1
        if not LineProfiler.active_count:
            LineProfiler.shared_session = None
            self.session.close()

    def get_pass_name(self, name: str, frame: FrameType) -> str:
        """Return the key in `Profile.ops` of the pass `name`, which has just run under `frame`.

        A reduction of a small array runs without a graph, so it has no source location yet.
        """
        if name in REDUCTION_OPS and is_rewritten(frame.f_code):
            return str(SourceLocation.from_frame(frame))
        return name

    def list_lines(self) -> list[LineTotals]:
        """Return the lines that ran during this profile, slowest first."""
        sites_by_line = defaultdict(list)
        current_totals = self.read_totals() if self.final_totals is None else self.final_totals
        for site, totals in current_totals.items():
            initial = self.initial_totals.get(site, (0, 0, 0))
            if totals != initial:
                location = site.code.co_name, site.code.co_filename, site.line
                differences = (max(x - y, 0) for x, y in zip(totals, initial, strict=True))
                sites_by_line[location].append(SiteTotals(site, *differences))
        lines = [
            LineTotals(
                *location,
                cwise_ns=sum(x.cwise_ns for x in sites),
                outside_ns=sum(x.outside_ns for x in sites),
                _describe_outside_time=partial(describe_outside_time, sites),
            )
            for location, sites in sites_by_line.items()
        ]
        return sorted(lines, key=lambda line: -line.cwise_ns - line.outside_ns)
