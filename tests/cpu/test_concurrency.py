"""Ops under Python threads, multiprocessing and other libraries that use OpenMP."""

import multiprocessing
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import cwise as cw
import numpy as np
import pytest

from tests.support.multi_output import divide_both
from tests.support.processes import get_script_output
from tests.support.threads import run_with_threads

EXPECTED_THREAD_COUNT = 2 if cw.info()["openmp"] else 1


def divide_on_two_threads(divisor):
    x = np.full(2**20, 7)
    (quotient, _), thread_count = run_with_threads(2, lambda: divide_both(x, divisor))
    return quotient.mean(), thread_count


def test_concurrent_calls_from_eight_threads():
    barrier = threading.Barrier(8)

    def run_ops(seed):
        rng = np.random.default_rng(seed)
        barrier.wait()
        for size in [3, 1000, 2**15, 2**18] * 8:
            a = rng.integers(-99, 99, size).astype(rng.choice(["i1", "i2", "i4", "i8"]))
            b = rng.integers(1, 99, size).astype(rng.choice(["u1", "u2", "u4"]))
            with cw.threads(1 + seed % 3):
                assert np.array_equal(cw.maximum(a, b), np.maximum(a, b))
                assert np.array_equal(divide_both(a, b), divmod(a, b))
                b[seed % size] = 0
                with pytest.raises(ZeroDivisionError, match=f"at index {seed % size}$"):
                    divide_both(a, b)

    with cw.profile() as profile, ThreadPoolExecutor(8) as pool:
        list(pool.map(run_ops, range(8)))
    assert profile.ops["maximum"].calls == 8 * 32


@pytest.mark.integration
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_ops_run_in_multiprocessing_workers(method):
    script = f"""
import multiprocessing
from tests.cpu.test_concurrency import cw, np, divide_on_two_threads

with cw.threads(2):
    cw.remainder(np.ones(2**22), 3)  # the parent has workers when it starts the pool
with multiprocessing.get_context({method!r}).Pool(2) as pool:
    print(*pool.map_async(divide_on_two_threads, [1, 2, 3]).get(120), divide_on_two_threads(7))
    print(pool.apply(cw.relu, ([-1, 1],)))
"""
    calls = " ".join(f"(np.float64({mean}.0), {EXPECTED_THREAD_COUNT})" for mean in (7, 3, 2, 1))
    assert get_script_output(script) == f"{calls}\n[0 1]"


@pytest.mark.integration
@pytest.mark.skipif(sys.platform != "linux", reason="fork is safe only on Linux")
def test_forking_while_another_thread_calls():
    script = """
import os, signal, threading, numpy as np, cwise as cw

x, done = np.ones(2**16), threading.Event()
def call_repeatedly():
    while not done.is_set():
        cw.remainder(x, 3)
cw.set_num_threads(2)
with cw.profile():
    threading.Thread(target=call_repeatedly).start()
    statuses = set()
    for _ in range(40):
        if os.fork() == 0:
            signal.alarm(60)
            os._exit(int(cw.add(np.ones(2**20), 2).mean()))
        statuses.add(os.waitstatus_to_exitcode(os.wait()[1]))
    done.set()
print(*statuses)
"""
    assert get_script_output(script) == "3"


OPENMP_WORKLOADS = {
    "torch": "import torch; assert torch.ones(2**22).exp().sum() > 0",
    "sklearn": "from sklearn.cluster import KMeans; KMeans(2).fit(np.eye(600))",
}


@pytest.mark.integration
@pytest.mark.parametrize("cwise_first", [True, False])
@pytest.mark.parametrize("library", OPENMP_WORKLOADS)
def test_coexistence_with_another_openmp_library(library, cwise_first):
    if not find_spec(library):
        pytest.skip(f"needs {library}")
    cwise_workload = f"from {__name__} import divide_on_two_threads as run; print(*run(2))"
    statements = [cwise_workload, OPENMP_WORKLOADS[library]]
    if not cwise_first:
        statements.reverse()
    output = get_script_output("\n".join(["import numpy as np", *statements * 2]))
    assert output.split() == ["3.0", str(EXPECTED_THREAD_COUNT)] * 2
