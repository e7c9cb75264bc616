"""`cw.threads`, and the affinity, environment and threadpoolctl settings that limit threads."""

import os
from concurrent.futures import ThreadPoolExecutor

import cwise as cw
import numpy as np
import pytest
from cwise._api.cpu_quota import get_cpu_quota
from cwise._cpu.runtime import threads as runtime

from tests.support.processes import get_script_output, run_python
from tests.support.threads import needs_openmp, record_thread_counts

AVAILABLE_CPU_IDS = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
needs_two_cores = pytest.mark.skipif(
    len(AVAILABLE_CPU_IDS) < 2 or get_cpu_quota() == 1, reason="needs Linux and two cores"
)
pytestmark = needs_openmp

UNSET_VARIABLES = dict.fromkeys(
    ["CWISE_NUM_THREADS", "OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES"]
)
PRELUDE = f"""
import os, time
os.environ["OPENBLAS_NUM_THREADS"] = "1"
core_a, core_b = {[*AVAILABLE_CPU_IDS, 0, 0][:2]}
if {len(AVAILABLE_CPU_IDS) > 1}:
    os.sched_setaffinity(0, [core_a, core_b])
import numpy as np, cwise as cw
from cwise._cpu.runtime import threads as runtime

def measure_thread_count():
    with cw.profile() as profile:
        runtime.reset_backoff()
        cw.remainder(np.ones(2**21), 3)
    return profile.ops["remainder"].threads

def get_affinities():
    masks = set()
    for task in os.listdir("/proc/self/task"):
        try:
            masks.add(tuple(sorted(os.sched_getaffinity(int(task)))))
        except ProcessLookupError:
            pass
    return masks

def wait_for_affinity(*cores):
    deadline = time.monotonic() + 10  # /proc lists a thread briefly after it exits
    while get_affinities() != {{cores}} and time.monotonic() < deadline:
        time.sleep(0.01)
    return get_affinities() == {{cores}}
"""


def run_on_two_cores(script, **environment):
    return get_script_output(PRELUDE + script, **UNSET_VARIABLES | environment).split()


def measure_thread_count():
    with record_thread_counts() as counts:
        runtime.reset_backoff()
        cw.remainder(np.ones(2**20), 3)
    runtime.release_idle_workers()
    return counts[0]


def test_contexts_nest_and_unwind():
    cw.set_num_threads(2)
    with cw.threads(3):
        with pytest.raises(ZeroDivisionError), cw.threads(1):
            assert measure_thread_count() == cw.get_num_threads() == 1
            cw.remainder(1, 0)
        assert measure_thread_count() == cw.get_num_threads() == 3
    assert measure_thread_count() == cw.get_num_threads() == 2


def test_context_applies_only_to_the_calling_thread():
    cw.set_num_threads(3)
    with cw.threads(1), ThreadPoolExecutor(1) as executor:
        assert executor.submit(measure_thread_count).result() == 3


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({}, TypeError),
        ({"n": 0}, ValueError),
        ({"n": 2.0}, TypeError),
        ({"cores": 0}, TypeError),
        ({"cores": [0.5]}, TypeError),
        ({"cores": []}, ValueError),
        ({"cores": [-1]}, ValueError),
        ({"cores": [2**70]}, ValueError),
        ({"cores": [60_000]}, ValueError),
        ({"cores": [*AVAILABLE_CPU_IDS[:1], 60_000]}, ValueError),
    ],
)
@needs_two_cores
def test_invalid_arguments_keep_the_limit_and_affinity(arguments, error):
    initial_thread_count = cw.get_num_threads()
    with pytest.raises(error, match="threads: "), cw.threads(**arguments):
        pass
    assert (cw.get_num_threads(), sorted(os.sched_getaffinity(0))) == (
        initial_thread_count,
        AVAILABLE_CPU_IDS,
    )


@needs_two_cores
@pytest.mark.integration
class TestInSubprocess:
    @pytest.mark.parametrize("bind", [None, "true"])
    @pytest.mark.parametrize("start_workers", [False, True])
    def test_pinning_sets_and_restores_worker_affinity(self, start_workers, bind):
        script = f"""
if {start_workers}:
    measure_thread_count()
initial = os.sched_getaffinity(0)
with cw.threads(2, cores=[core_b]):
    print(measure_thread_count(), wait_for_affinity(core_b))
    with cw.threads(cores=[core_a]):
        print(measure_thread_count(), os.sched_getaffinity(0) == {{core_a}})
    print(os.sched_getaffinity(0) == {{core_b}})
print(os.sched_getaffinity(0) == initial, {bool(bind)} or wait_for_affinity(core_a, core_b))
print(measure_thread_count())
"""
        output = run_on_two_cores(script, OMP_PROC_BIND=bind)
        assert output == ["2", "True", "1", "True", "True", "True", "True", "2"]

    def test_affinity_changed_after_import(self):
        script = """
print(measure_thread_count())
os.sched_setaffinity(0, [core_b])
print(cw.get_num_threads(), measure_thread_count())
with cw.threads(2):
    print(measure_thread_count(), wait_for_affinity(core_b))
os.sched_setaffinity(0, [core_a, core_b])
print(cw.get_num_threads(), measure_thread_count())
"""
        assert run_on_two_cores(script) == ["2", "1", "1", "2", "True", "2", "2"]

    def test_thread_keeps_its_own_affinity(self):
        script = """
import threading
def run_pinned():
    os.sched_setaffinity(0, [core_b])
    print(measure_thread_count(), os.sched_getaffinity(0) == {core_b})
threading.Thread(target=run_pinned).start()
"""
        assert run_on_two_cores(script) == ["1", "True"]

    @pytest.mark.parametrize(
        ("environment", "count"),
        [
            ({}, 2),
            ({"OMP_NUM_THREADS": "1"}, 1),
            ({"OMP_NUM_THREADS": "64"}, 2),
            ({"OMP_PROC_BIND": "true"}, 2),
            ({"CWISE_NUM_THREADS": "3"}, 3),
            ({"CWISE_NUM_THREADS": "3", "OMP_NUM_THREADS": "1"}, 3),
        ],
    )
    def test_environment_variables_set_the_thread_count(self, environment, count):
        output = run_on_two_cores(
            "print(cw.get_num_threads(), measure_thread_count())", **environment
        )
        assert output == [str(count)] * 2

    def test_openmp_may_provide_fewer_threads_than_requested(self):
        script = "runtime.reset_backoff(); print(cw.add(np.ones(2**22), 1).mean())"
        assert run_on_two_cores(script, OMP_THREAD_LIMIT="1") == ["2.0"]

    @pytest.mark.parametrize("setting", ["0", "two", "-1", "99999"])
    def test_invalid_environment_variable_raises_at_import(self, setting):
        process = run_python("import cwise", CWISE_NUM_THREADS=setting)
        assert "ValueError: CWISE_NUM_THREADS" in process.stderr

    @pytest.mark.parametrize("openmp", [None, "1"])
    @pytest.mark.parametrize("setting", [None, "2", "3"])
    def test_threadpoolctl_limits_the_thread_count(self, setting, openmp):
        pytest.importorskip("threadpoolctl")
        script = """
from threadpoolctl import threadpool_limits
with threadpool_limits(2, "openmp"):
    with threadpool_limits(1):
        print(cw.get_num_threads(), measure_thread_count())
    print(measure_thread_count())
print(measure_thread_count())
"""
        output = run_on_two_cores(script, CWISE_NUM_THREADS=setting, OMP_NUM_THREADS=openmp)
        assert output == ["1", "1", "2", setting or openmp or "2"]

    def test_threadpoolctl_caps_an_earlier_count_and_not_a_later_one(self):
        pytest.importorskip("threadpoolctl")
        script = """
from threadpoolctl import threadpool_limits
cw.set_num_threads(2)
threadpool_limits(1)
print(measure_thread_count())
cw.set_num_threads(3)
print(measure_thread_count())
"""
        assert run_on_two_cores(script, OMP_NUM_THREADS="1") == ["1", "3"]

    def test_count_above_the_core_count_works_without_threadpoolctl(self):
        script = "import sys; sys.modules['threadpoolctl'] = None\ncw.set_num_threads(3)"
        assert run_on_two_cores(script + "\nprint(measure_thread_count())") == ["3"]

    def test_a_quota_limits_the_default(self):
        script = """
import importlib, cwise._api.cpu_quota, cwise._api.threads
cwise._api.cpu_quota.get_cpu_quota = lambda: 1
importlib.reload(cwise._api.threads)
print(cw.get_num_threads(), measure_thread_count())
"""
        assert run_on_two_cores(script) == ["1", "1"]

    def test_calls_become_serial_when_threads_share_a_core(self):
        script = """
x = np.ones(2**18)
with cw.threads(2, cores=[core_a]), cw.profile() as profile:
    counts = []
    runtime.reset_backoff()
    for _ in range(300):
        cw.remainder(x, 3)
        counts.append(profile.ops.pop("remainder").threads)
print(2 in counts, counts.count(1) > 150)
"""
        assert run_on_two_cores(script) == ["True", "True"]
