"""Times `import cwise` in a new interpreter that has already imported NumPy."""

import math
import subprocess
import sys

from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report

IMPORT_TIMING_SCRIPT = """
import time, numpy
start = time.perf_counter()
import cwise
print(time.perf_counter() - start)
"""


def run_suite(options: Options, report: Report) -> None:
    command, repetition_count = (
        [sys.executable, "-c", IMPORT_TIMING_SCRIPT],
        math.ceil(9 * options.effort),
    )
    seconds = min(float(subprocess.check_output(command)) for _ in range(repetition_count))
    records = report.add_table("Import time", [{"case": "import cwise", "ms": seconds * 1e3}])
    report.add_max_target(20, "milliseconds to import cwise after NumPy", records, "ms")
