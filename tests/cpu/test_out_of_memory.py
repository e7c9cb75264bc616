"""Ops under an address-space limit raise MemoryError, or run with fewer threads."""

import sys

import pytest

from tests.support.memory import skip_under_asan
from tests.support.processes import get_script_output
from tests.support.threads import needs_openmp

pytestmark = [
    pytest.mark.stress,
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
]


PRELUDE = """
import resource, numpy as np, cwise as cw
from cwise._cpu.runtime import threads

def limit_address_space(free_bytes):
    pages = int(open("/proc/self/statm").read().split()[0])
    hard = resource.getrlimit(resource.RLIMIT_AS)[1]
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + free_bytes, hard))
"""


@skip_under_asan
def test_memory_error_under_an_address_space_limit():
    script = """
x = np.ones((4096, 4096), np.float32)
limit_address_space(40 << 20)
for call in (
    lambda: cw.relu(x),
    lambda: cw.add(x, x.T, out=x),
    lambda: cw.fuse(lambda a: (a[:1024] + 1, a * 2))(x),
    lambda: cw.quantize(x, np.int16).dequantize(),
):
    try:
        call()
    except MemoryError:
        print("MemoryError", x.max())
for rows in 2000, 1400, 2000:  # these fit only if cached blocks are released
    print(cw.add(x[:rows], 1).max())
"""
    output = get_script_output(PRELUDE + script, CWISE_NUM_THREADS="1")
    assert output.split() == ["MemoryError", "1.0"] * 4 + ["2.0"] * 3


@needs_openmp
@skip_under_asan
@pytest.mark.parametrize("stack", [None, "64M"])
def test_ops_run_when_threads_cannot_be_created(stack):
    script = """
x = np.zeros(2**20, np.float32)
cw.add(x[:9], 1)
cw.set_num_threads(4)
with cw.profile() as profile:
    for attempt in range(100):
        limit_address_space((1 + attempt + attempt**2 // 10) << 20)
        threads.reset_backoff()
        cw.add(x, 1, out=x)
        threads.release_idle_workers()
print(x.min(), x.max(), profile.ops["add"].threads)
"""
    assert get_script_output(PRELUDE + script, OMP_STACKSIZE=stack) == "100.0 100.0 4"
