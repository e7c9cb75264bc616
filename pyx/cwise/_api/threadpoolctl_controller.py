"""A threadpoolctl controller, for when cwise's thread count exceeds OpenMP's limit.

Without it, cwise detects threadpoolctl only through a change of OpenMP's limit, so
`threadpool_limits(1)` would have no effect under `OMP_NUM_THREADS=1`.
"""

import os
from functools import cache
from importlib import import_module

from cwise._cpu.runtime import threads as runtime


@cache
def register_with_threadpoolctl() -> None:
    try:
        threadpoolctl = import_module("threadpoolctl")
        register = threadpoolctl.register
    except (ImportError, AttributeError):  # not installed, or too old for custom controllers
        return

    class CwiseController(threadpoolctl.LibController):  # type: ignore[misc, name-defined]
        user_api, internal_api = "openmp", "cwise"
        filename_prefixes = (os.path.basename(runtime.__file__).lower(),)
        check_symbols = ("PyInit_threads",)
        get_num_threads = staticmethod(runtime.get_threadpoolctl_limit)
        set_num_threads = staticmethod(runtime.set_threadpoolctl_limit)

        def get_version(self) -> None:
            return None

    register(CwiseController)
