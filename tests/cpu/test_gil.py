"""Ops release the GIL, and cwise does not re-enable it in a free-threaded build."""

import sys
import sysconfig
import threading

import cwise as cw
import numpy as np
import pytest

from tests.support.processes import get_script_output


def test_a_large_call_releases_the_gil():
    x, state, overlapped = np.ones(2**22), ["idle"], threading.Event()

    def detect_overlap():
        while state[0] != "done" and not overlapped.wait(0.0005):
            if state[0] == "calling":
                overlapped.set()

    cw.set_num_threads(1)
    cw.remainder(x, 3, out=x)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # the observer then runs only when the GIL is released
    observer = threading.Thread(target=detect_overlap)
    try:
        observer.start()
        state[0] = "calling"
        for _ in range(500):
            if not overlapped.is_set():
                cw.remainder(x, 3, out=x)
    finally:
        state[0] = "done"
        sys.setswitchinterval(interval)
        observer.join()
    assert overlapped.is_set()


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
def test_gil_stays_disabled():
    script = "import sys, cwise; cwise.fuse(abs)(cwise.relu([1])); print(sys._is_gil_enabled())"
    assert get_script_output(script, PYTHON_GIL=None) == "False"
