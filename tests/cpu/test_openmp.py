"""The build enables OpenMP if the compiler supports it, and large ops then run on worker threads.

The other thread tests skip in a build without OpenMP, and rely on the thread count that cwise
reports. They would not notice if the build stopped passing `-fopenmp`.
"""

import os
import shlex
import shutil
import subprocess
import sysconfig

import cwise as cw
import pytest

from tests.support.processes import get_script_output

pytestmark = pytest.mark.integration

# The same program as setup.py compiles to detect OpenMP.
OPENMP_PROBE = "#include <omp.h>\nint main() { return omp_pause_resource_all(omp_pause_soft); }"

# Prints how many threads read the input of one op. The input is inaccessible at first, so each
# thread faults on its first read, and the handler blocks it until a second thread has faulted too.
# One thread therefore cannot do all the work, however the threads are scheduled. The timeout
# elapses only if there is no second thread.
READER_COUNT_SCRIPT = """
import contextlib, ctypes, mmap, signal, threading
import cwise as cw, numpy as np
from cwise._cpu.runtime import threads

PROT_NONE, TIMEOUT_SECONDS = 0, 60
libc = ctypes.CDLL(None)
libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]
x = np.frombuffer(mmap.mmap(-1, 16 << 20), np.float64)
x[:] = 7
thread_ids, barrier = set(), threading.Barrier(2, timeout=TIMEOUT_SECONDS)

@ctypes.CFUNCTYPE(None, ctypes.c_int)
def handle_fault(signal_number):
    thread_ids.add(threading.get_native_id())
    with contextlib.suppress(threading.BrokenBarrierError):
        barrier.wait()
    libc.mprotect(x.ctypes.data, x.nbytes, mmap.PROT_READ)

libc.signal(signal.SIGSEGV, handle_fault)
libc.signal(signal.SIGBUS, handle_fault)  # macOS raises SIGBUS, not SIGSEGV
assert libc.mprotect(x.ctypes.data, x.nbytes, PROT_NONE) == 0
cw.set_num_threads(2)
threads.reset_backoff()
assert (cw.remainder(x, 4) == 3).all()
print(len(thread_ids))
"""


def get_compiler_command():
    """Return the C++ compiler command that setuptools selects in this environment."""
    return shlex.split(os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++")


def can_compile_openmp(compiler, directory):
    (directory / "probe.cpp").write_text(OPENMP_PROBE)
    command = [*compiler, "-fopenmp", "probe.cpp", "-o", "probe"]
    return subprocess.run(command, cwd=directory, capture_output=True, check=False).returncode == 0


def test_large_op_runs_on_two_threads_if_the_compiler_supports_openmp(tmp_path):
    if not cw.info()["openmp"]:
        compiler = get_compiler_command()
        assert not (shutil.which(compiler[0]) and can_compile_openmp(compiler, tmp_path)), (
            f"{shlex.join(compiler)} supports -fopenmp, but cwise was built without it"
        )
        pytest.skip(f"{shlex.join(compiler)} is missing or does not support OpenMP")
    openmp_variables = dict.fromkeys(name for name in os.environ if name.startswith("OMP_"))
    assert get_script_output(READER_COUNT_SCRIPT, **openmp_variables) == "2"
