"""Times `python -m cwise` and top-level code against Python and against decorated functions."""

import ast
import math
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cwise as cw
import numpy as np
from cwise._fuse.hooks.calls import get_runtime_bindings
from cwise._fuse.rewriter.top_level import rewrite_module
from cwise._runner.execution import execute_code

from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, measure_min_times
from benchmarks.harness.validation import validate_nested
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.suites.programs import select_programs
from benchmarks.workloads.programs.program import DEFAULT_LARGE_SIZE, create_vectors
from benchmarks.workloads.programs.registry import PROGRAMS, load_program

MAX_STARTUP_RATIO = 1.1  # relative to Python, not counting the import of cwise
MIN_PROGRAM_SPEEDUP = 0.9
MIN_STATEMENT_SPEEDUP = 0.95  # equal speed, within the noise of a measurement
SMALL_ARRAY_SCRIPT = """
import numpy as np

def normalize(v):
    return (v - v.mean()) / v.std()

def fit_line(x, y):
    slope = ((x - x.mean()) * (y - y.mean())).sum() / ((x - x.mean()) ** 2).sum()
    return slope, y.mean() - slope * x.mean()

if __name__ == "__main__":
    x = np.linspace(0, 1, 100)
    y = 3 * x + 0.1 * np.sin(50 * x)
    for _ in range(100):
        y = 0.9 * y + 0.1 * normalize(y)
    total = 0
    for i in range(10_000):
        total += i * i
    slope, intercept = fit_line(x, y)
    print(f"{slope:.3f} {intercept:.3f} {total}")
"""


def update_in_place(x: Any, y: Any) -> Any:
    x -= 1e-9 * y
    return x


def assign_by_mask(x: Any, y: Any) -> Any:
    x[y > 0.5] = 0.25
    return x


# Each top-level statement, and a function that has that statement as its body.
STATEMENTS: dict[str, Callable[[Any, Any], Any]] = {
    "z = 2 * x + 3 * y": lambda x, y: 2 * x + 3 * y,
    "z = np.exp(-x * x) * np.cos(y)": lambda x, y: np.exp(-x * x) * np.cos(y),
    "z = np.where(x > y, x, 0.1 * y)": lambda x, y: np.where(x > y, x, 0.1 * y),
    "z = ((x - y) ** 2).mean()": lambda x, y: ((x - y) ** 2).mean(),
    "z, w = x + y, x * y": lambda x, y: (x + y, x * y),
    "x -= 1e-9 * y": update_in_place,
    "x[y > 0.5] = 0.25": assign_by_mask,
}


def create_top_level_call(source: str, namespace: dict[str, Any]) -> Call:
    """Return a call that runs `source` as a script does, and returns the names that it binds."""
    code = rewrite_module(
        ast.parse(source), compile(source, "<script>", "exec"), namespace, get_runtime_bindings()
    )
    initial_names = set(namespace) | {"__builtins__"}

    def run_source() -> list[Any]:
        execute_code(code, namespace)
        # The results are unbound, so that they are freed when a function's results would be.
        return [namespace.pop(name) for name in list(namespace) if name not in initial_names]

    return run_source


def compare_calls(label: str, size: int, calls: dict[str, Call], effort: float) -> Record:
    times = measure_min_times(calls, 0.25 * effort)
    return {
        **{"case": label, "size": size},
        **create_time_columns(times, [*calls]),
        "speedup": compute_speedup(times, ["decorated"]),
    }


def measure_statement(source: str, size: int, effort: float) -> Record:
    (x, y), arguments = (create_vectors(size, (0, 1), (0, 1)) for _ in range(2))
    top_level = create_top_level_call(source, {"np": np, "x": x, "y": y})
    decorated = partial(cw.fuse(STATEMENTS[source]), *arguments)
    expected = decorated()
    validate_nested(
        source, top_level() or [x], [*expected] if type(expected) is tuple else [expected]
    )
    return compare_calls(source, size, {"cwise": top_level, "decorated": decorated}, effort)


def measure_program(name: str, size: int, effort: float) -> Record:
    function, arguments = load_program(name, size)
    namespace = {"function": function, "arguments": arguments}
    top_level = create_top_level_call("result = function(*arguments)", namespace)
    decorated = partial(cw.fuse(function), *load_program(name, size)[1])
    validate_nested(name, top_level(), [decorated()])
    return compare_calls(name, size, {"cwise": top_level, "decorated": decorated}, effort)


def measure_startup(effort: float) -> Record:
    """Time a script without large arrays, from the start of its process to the exit."""
    with TemporaryDirectory() as directory:
        (script := Path(directory, "script.py")).write_text(SMALL_ARRAY_SCRIPT)
        commands = {
            "cwise": ["-m", "cwise", str(script)],
            "python": [str(script)],
            "import_both": ["-c", "import numpy, cwise"],
            "import_numpy": ["-c", "import numpy"],
        }
        times = dict.fromkeys(commands, math.inf)
        for _ in range(math.ceil(9 * effort)):
            for name, arguments in commands.items():
                start = time.perf_counter()
                subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
                times[name] = min(times[name], time.perf_counter() - start)
    times["import"] = max(times["import_both"] - times["import_numpy"], 0)
    return {
        "case": "script without large arrays",
        **create_time_columns(times, ["cwise", "python", "import"]),
        "ratio": (times["cwise"] - times["import"]) / times["python"],
    }


def run_suite(options: Options, report: Report) -> None:
    records = report.add_table("Script, start to exit", [measure_startup(options.effort)])
    target_name = "script time without the import of cwise / time under Python"
    report.add_max_target(MAX_STARTUP_RATIO, target_name, records, "ratio")
    measurements = (
        measure_statement(source, size, options.effort)
        for source in STATEMENTS
        for size in options.get_sizes(DEFAULT_LARGE_SIZE)
    )
    records = report.add_table("Top-level statements vs. fused functions", measurements)
    report.add_min_target(
        MIN_STATEMENT_SPEEDUP, "top-level statements, speedup", records, "speedup"
    )
    measurements = (
        measure_program(name, size, options.effort)
        for name in select_programs(options, report)
        for size in options.get_sizes(PROGRAMS[name].large_size)
    )
    records = report.add_table("Programs, called by a script vs. decorated", measurements)
    report.add_min_target(MIN_PROGRAM_SPEEDUP, "programs in a script, speedup", records, "speedup")
