"""Times NumPy's Python functions in a fused function, against `cw.fuse` on their own source."""

import ast
import inspect
import runpy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.harness.fused_workloads import Baseline, Function, add_workload_table
from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report
from benchmarks.workloads.numpy_functions import NUMPY_FUNCTION_WORKLOADS

DEFAULT_SIZES = (10**6,)


def fuse_source_copy(source_directory: Path, function: Function) -> Any:
    """Return `cw.fuse` of a copy of the installed NumPy's function with the name of `function`.

    The copy has no decorators. It is written to `source_directory` and runs under another module
    name, so that `cw.fuse` treats it as user code.
    """
    name = function.__name__
    original = inspect.unwrap(getattr(np if hasattr(np, name) else np.polynomial.chebyshev, name))
    definition: Any = ast.parse(inspect.getsource(original)).body[0]
    definition.decorator_list = []
    path = source_directory / f"copied_{name}.py"
    path.write_text(ast.unparse(definition), encoding="utf-8")
    return cw.fuse(runpy.run_path(str(path), original.__globals__, path.stem)[name])


def run_suite(options: Options, report: Report) -> None:
    title = "NumPy's Python functions"
    with TemporaryDirectory() as source_directory:
        baselines = {"source": Baseline(partial(fuse_source_copy, Path(source_directory)))}
        records = add_workload_table(
            title, NUMPY_FUNCTION_WORKLOADS, DEFAULT_SIZES, baselines, options, report
        )
    report.add_mean_target(None, f"{title}, speedup vs. NumPy", records, "vs_numpy")
    name = f"{title}, speedup vs. their fused source"
    report.add_mean_and_min_targets(0.9, 0.9, name, records, "vs_source")
