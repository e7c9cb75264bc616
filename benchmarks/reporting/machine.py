"""Describes the hardware, software versions and environment variables of a benchmark run."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import cwise as cw
import numpy as np


def get_cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    match = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return match[1] if match else platform.processor() or platform.machine()


def describe_machine() -> dict[str, Any]:
    return {
        "cpu": get_cpu_name(),
        "isa": cw.info()["isa"],
        "threads": cw.get_num_threads(),
        "load": round(os.getloadavg()[0], 2),
        "python": platform.python_version(),
        "numpy": np.__version__,
        **{k: v for k, v in os.environ.items() if k.startswith(("CWISE_", "OMP_", "OPENBLAS_"))},
    }
