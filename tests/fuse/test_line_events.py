"""Debuggers and coverage tools see the same line events as in the undecorated function."""

import sys

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import import_source
from tests.support.outcomes import LARGE, each_size
from tests.support.program_state import observe_program
from tests.support.random_programs import generate_program_source


def trace_lines(filename, function, *args):
    """Return the lines of `filename` that give a line event during a call."""
    lines = set()

    def trace(frame, event, _):
        if event == "line" and frame.f_code.co_filename == filename:
            lines.add(frame.f_lineno)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*args)
    finally:
        sys.settrace(previous)
    return lines


HANDLER_MODULE = """
def f(x):
    try:
        y = x * 2
        x[len(x)]
        y = y + 1
    except IndexError:
        if y.ndim:
            return y
        y = y + 2
    return y
"""


@each_size
def test_unexecuted_lines_give_no_event(size, tmp_path):
    module = import_source(tmp_path, HANDLER_MODULE)
    assert trace_lines(module.__file__, cw.fuse(module.f), np.ones(size)) == {3, 4, 5, 7, 8, 9}


@each_size
def test_bare_annotation_gives_no_event(size, tmp_path):
    module = import_source(tmp_path, "def f(x):\n z = x * 2\n y: int\n return z + 1")
    assert trace_lines(module.__file__, cw.fuse(module.f), np.ones(size)) == {2, 4}


@pytest.mark.parametrize("seed", range(30))
def test_random_program_runs_the_same_lines(seed, tmp_path, defer_all_ops):
    module = import_source(tmp_path, generate_program_source(seed))
    expected, actual = (
        trace_lines(module.__file__, observe_program, function, vars(module), seed)
        for function in (module.program, cw.fuse(module.program))
    )
    assert actual == expected


@pytest.mark.integration
def test_coverage_reports_the_same_missing_lines(tmp_path):
    coverage, module = pytest.importorskip("coverage"), import_source(tmp_path, HANDLER_MODULE)
    for function in (module.f, cw.fuse(module.f)):
        measurement = coverage.Coverage(None, include=module.__file__)
        with measurement.collect():
            function(np.ones(LARGE))
        assert measurement.analysis2(module.__file__)[3] == [2, 6, 10, 11]
