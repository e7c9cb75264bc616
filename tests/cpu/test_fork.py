"""fork() from Python and from C, also while another library shares the OpenMP runtime."""

import sys

import pytest

from tests.support.processes import get_script_output
from tests.support.threads import needs_openmp

pytestmark = [
    needs_openmp,
    pytest.mark.integration,
    pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux"),
]
parametrize_fork_function = pytest.mark.parametrize("fork", ["os.fork", "ctypes.PyDLL(None).fork"])

PRELUDE = """
import ctypes, os, signal, threading, numpy as np, cwise as cw
from cwise._cpu.runtime import threads

cw.set_num_threads(2)

def run_op():
    with cw.profile() as profile:
        threads.reset_backoff()
        mean = cw.remainder(np.full(2**21, 7.0), 4).mean()
    print(profile.ops["remainder"].threads, mean, flush=True)

def run_gomp_parallel():  # as another library would; returns the thread IDs
    thread_ids = set()
    body = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(
        lambda _: thread_ids.add(threading.get_native_id())
    )
    ctypes.CDLL(threads.__file__).GOMP_parallel(body, None, 2, 0)
    return thread_ids

def run_in_child(*actions):
    if fork() == 0:
        signal.alarm(20)
        for action in actions:
            action()
        os._exit(0)
    assert os.wait()[1] == 0
"""


def run_with_prelude(script, fork):
    """Return the output lines of `script`, with OpenBLAS limited to the calling thread."""
    script = f"{PRELUDE}fork = {fork}\n{script}"
    return get_script_output(script, OPENBLAS_NUM_THREADS="1").splitlines()


@parametrize_fork_function
@pytest.mark.parametrize(
    "setup",
    [
        "",
        "run_op()",
        "run_gomp_parallel()",
        "run_op(); threads.release_idle_workers(); run_gomp_parallel()",
    ],
)
def test_parent_child_and_grandchild_all_use_threads(setup, fork):
    script = f"""
{setup}
def run_op_in_grandchild():
    run_in_child(run_op)
run_in_child(
    run_op_in_grandchild, run_op, threads.release_idle_workers, run_op, run_op_in_grandchild
)
run_op()
"""
    # Each run_op prints its thread count, 2, and the mean of 7 % 4. After `setup`, it runs twice
    # in the child, once in each of two grandchildren, and once in the parent.
    assert run_with_prelude(script, fork) == ["2 3.0"] * (5 + setup.count("run_op"))


@parametrize_fork_function
def test_external_openmp_threads_persist_if_cwise_started_no_threads(fork):
    script = """
thread_ids = run_gomp_parallel()
cw.relu(np.ones(100))
with cw.threads(1):
    cw.relu(np.ones(2**20))
threads.release_idle_workers()
run_in_child()
print(len(thread_ids), run_gomp_parallel() == thread_ids)
"""
    assert run_with_prelude(script, fork) == ["2 True"]  # two threads, with unchanged IDs
