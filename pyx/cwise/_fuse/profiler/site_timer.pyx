# cython: binding=False, always_allow_keywords=False
"""Attributes each thread's elapsed time to sites, from the events of `sys.monitoring`.

A site is a call instruction, or the rest of a source line. In rewritten code, operators and
subscripts are calls of hooks, so each is a site. The time between two events belongs to the site of
the innermost timed frame, and the time inside the callbacks below is discarded.
"""
cimport cython
from cpython.pythread cimport PyThread_get_thread_ident
from libc.stdint cimport int64_t

from cwise._cpu.runtime.threads cimport clock_ns

import sys

cdef object DISABLE = sys.monitoring.DISABLE, get_frame = sys._getframe

cpdef enum CodeKind:
    UNTIMED  # its time belongs to the site that called it
    TIMED  # it has sites
    CWISE  # like UNTIMED, but it counts as time in cwise
    OVERHEAD  # it runs only during a profile, so its time is discarded
    RECORDING  # like OVERHEAD; the tracer calls it for each op that it records or runs


@cython.final
cdef class Site:
    """One thread's totals for a site."""

    cdef readonly object code
    cdef readonly int line
    cdef readonly int offset  # of the call instruction; negative for the rest of the line
    cdef readonly int64_t run_count, cwise_ns, outside_ns
    cdef readonly bint calls_timed_code
    cdef readonly object fallback  # the message of its first op that was not fused, or None
    cdef bint is_in_cwise, is_outside_cwise  # if neither, it depends on whether an op is recorded


@cython.final
cdef class CodeSites:
    """One thread's sites in a code object."""

    cdef object code
    cdef CodeKind kind
    cdef dict sites  # by the offset of a call, and by the negated number of a line


@cython.final
cdef class ThreadTimer:
    cdef dict sites_by_code  # by `id(code)`, since code objects hash and compare by value
    cdef dict latest_lines  # the last site that started each line, by function name and line
    cdef Site site  # None while no timed frame is on the stack
    cdef CodeKind kind  # of the innermost frame that is not UNTIMED
    cdef int64_t resumed_ns  # when the last callback returned
    cdef int64_t pending_ns  # the time of this run of `site` that may have been outside cwise
    cdef bint has_recorded_op  # in this run of `site`

    cdef void pause(self) noexcept:
        """Account for the time since the last callback."""
        cdef int64_t elapsed_ns = clock_ns() - self.resumed_ns
        if self.site is not None and self.kind == CWISE:
            self.site.cwise_ns += elapsed_ns
        elif self.site is not None and self.kind == TIMED:
            self.pending_ns += elapsed_ns

    cdef void switch_site(self, Site site) noexcept:
        cdef Site previous = self.site
        if previous is not None:
            if previous.is_in_cwise or (self.has_recorded_op and not previous.is_outside_cwise):
                previous.cwise_ns += self.pending_ns
            else:
                previous.outside_ns += self.pending_ns
        self.site, self.pending_ns, self.has_recorded_op = site, 0, False


@cython.final
cdef class SiteTimer:
    """Its `on_` methods are the callbacks of `sys.monitoring`.

    `classify_code(frame)` returns a CodeKind, and subscribes to the events that the kind requires.
    `runs_in_cwise` maps the ids of some callees to whether their time counts as time in cwise.
    """

    cdef object classify_code, describe_fallback
    cdef dict runs_in_cwise, threads
    cdef list sites

    def __init__(self, classify_code, runs_in_cwise, describe_fallback):
        self.classify_code, self.runs_in_cwise = classify_code, runs_in_cwise
        self.describe_fallback, self.threads, self.sites = describe_fallback, {}, []

    cdef ThreadTimer pause_thread(self):
        cdef ThreadTimer thread = self.threads.get(PyThread_get_thread_ident())
        if thread is None:
            thread = self.threads[PyThread_get_thread_ident()] = ThreadTimer()
            thread.sites_by_code, thread.latest_lines = {}, {}
        thread.pause()
        return thread

    cdef CodeSites get_code_sites(self, ThreadTimer thread, frame):
        code = frame.f_code
        cdef CodeSites code_sites = thread.sites_by_code.get(<size_t><void*>code)
        if code_sites is None:
            code_sites = CodeSites()
            code_sites.code, code_sites.kind, code_sites.sites = code, self.classify_code(frame), {}
            thread.sites_by_code[<size_t><void*>code] = code_sites
        return code_sites

    cdef Site create_site(self, CodeSites code_sites, int line, int offset):
        cdef Site site = Site()
        site.code, site.line, site.offset = code_sites.code, line, offset
        code_sites.sites[offset] = site
        self.sites.append(site)
        return site

    cdef Site get_line_site(self, CodeSites code_sites, line):
        """Return the site for the rest of `line`, which is None or 0 for some generated code."""
        line = line or code_sites.code.co_firstlineno
        return code_sites.sites.get(-line) or self.create_site(code_sites, line, -line)

    cdef int return_to_frame(self, ThreadTimer thread, frame, bint switches_site) except -1:
        """Take the kind, and optionally the site, from `frame` or its callers."""
        cdef CodeSites code_sites
        thread.kind = UNTIMED
        while frame is not None and (switches_site or thread.kind == UNTIMED):
            code_sites = self.get_code_sites(thread, frame)
            thread.kind = code_sites.kind if thread.kind == UNTIMED else thread.kind
            if switches_site and code_sites.kind == TIMED:
                site = code_sites.sites.get(frame.f_lasti)
                thread.switch_site(site or self.get_line_site(code_sites, frame.f_lineno))
                return 0
            frame = frame.f_back
        if switches_site:
            thread.switch_site(None)
        return 0

    cdef CodeKind enter_frame(self) except *:
        cdef ThreadTimer thread = self.pause_thread()
        frame = get_frame()
        cdef CodeSites code_sites = self.get_code_sites(thread, frame)
        if code_sites.kind == TIMED:
            if thread.site is not None and frame.f_back is not None:
                thread.site.calls_timed_code |= frame.f_back.f_code is thread.site.code
            thread.switch_site(self.get_line_site(code_sites, frame.f_lineno))
        thread.has_recorded_op |= code_sites.kind == RECORDING
        thread.kind = thread.kind if code_sites.kind == UNTIMED else code_sites.kind
        thread.resumed_ns = clock_ns()
        return code_sites.kind

    def on_start(self, code, offset, /):
        """Handle PY_START and PY_RESUME."""
        return DISABLE if self.enter_frame() == UNTIMED else None

    def on_throw(self, code, offset, exception, /):
        self.enter_frame()

    def on_exit(self, code, offset, value, /):
        """Handle PY_RETURN, PY_YIELD and PY_UNWIND."""
        cdef ThreadTimer thread = self.pause_thread()
        frame = get_frame()
        cdef CodeKind kind = self.get_code_sites(thread, frame).kind
        if kind != UNTIMED:
            self.return_to_frame(thread, frame.f_back, kind == TIMED or thread.site is None)
        thread.resumed_ns = clock_ns()

    def on_line(self, code, line, /):
        cdef ThreadTimer thread = self.pause_thread()
        cdef Site site = self.get_line_site(self.get_code_sites(thread, get_frame()), line)
        site.run_count += 1
        thread.latest_lines[code.co_name, line] = site
        thread.switch_site(site)
        thread.kind, thread.resumed_ns = TIMED, clock_ns()

    def on_call(self, code, offset, function, first_argument, /):
        cdef ThreadTimer thread = self.pause_thread()
        frame = get_frame()
        cdef CodeSites code_sites = self.get_code_sites(thread, frame)
        cdef Site site = code_sites.sites.get(offset)
        if site is None:
            line = frame.f_lineno or get_current_line(thread, code)
            site = self.create_site(code_sites, line, offset)
            runs_in_cwise = self.runs_in_cwise.get(id(function))
            site.is_in_cwise, site.is_outside_cwise = runs_in_cwise is True, runs_in_cwise is False
        site.run_count += 1
        thread.switch_site(site)
        thread.kind, thread.resumed_ns = TIMED, clock_ns()

    def on_pass(self, str name, element_count, thread_count, allocation_ns, kernel_ns, /):
        """Move the time of a pass from the current site to the line that `name` refers to."""
        cdef ThreadTimer thread = self.pause_thread()
        cdef int64_t pass_ns = allocation_ns + kernel_ns
        function_name, _, line = name.rpartition(":")
        cdef Site site = thread.latest_lines.get((function_name, function_name and int(line)))
        site = site or thread.site
        if thread.site is not None and thread.kind == CWISE:
            thread.site.cwise_ns -= min(pass_ns, thread.site.cwise_ns)
        else:
            thread.pending_ns -= min(pass_ns, thread.pending_ns)
        if site is not None:
            site.cwise_ns += pass_ns
        thread.resumed_ns = clock_ns()

    def on_fallback(self, op_name, reason, operands, /):
        cdef ThreadTimer thread = self.pause_thread()
        if thread.site is not None and thread.site.fallback is None:
            thread.site.fallback = self.describe_fallback(op_name, reason, operands)
        thread.resumed_ns = clock_ns()

    def list_sites(self):
        """Return the sites of all threads, including the calling thread's time until now."""
        cdef ThreadTimer thread = self.pause_thread()
        thread.switch_site(thread.site)
        sites = self.sites.copy()
        thread.resumed_ns = clock_ns()
        return sites


cdef int get_current_line(ThreadTimer thread, code) except -1:
    """Return the line to attribute an instruction of `code` to, if it has no position."""
    if thread.site is not None and thread.site.code is code:
        return thread.site.line
    return code.co_firstlineno
