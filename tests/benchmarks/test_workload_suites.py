"""The suites of fused workloads and of indexing ops validate and time every case and baseline."""

from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np
import pytest

from benchmarks.harness.fused_workloads import Baseline, measure_workload
from benchmarks.harness.validation import WrongResultError, validate_all_elements
from benchmarks.reporting.report import Report
from benchmarks.suites.numpy_functions import fuse_source_copy
from benchmarks.workloads import loops, numpy_functions
from benchmarks.workloads.complex_chains import COMPLEX_WORKLOADS
from benchmarks.workloads.fused_indexing import FUSED_INDEXING_WORKLOADS
from benchmarks.workloads.indexing_ops import INDEXING_OP_DTYPES
from benchmarks.workloads.programs.registry import PROGRAMS, find_programs
from benchmarks.workloads.short_axes import SHORT_AXIS_WORKLOADS
from tests.benchmarks.runner import collect_results

pytestmark = pytest.mark.integration

# Compiling the Numba loops takes most of a minute, so the tests interpret them.
DISABLE_NUMBA_JIT = "import os; os.environ['NUMBA_DISABLE_JIT'] = '1'"


@pytest.mark.parametrize(
    ("library", "workloads_by_flag"),
    [
        (
            "numpy",
            {
                "--complex-chains": COMPLEX_WORKLOADS,
                "--numpy-functions": numpy_functions.NUMPY_FUNCTION_WORKLOADS,
                "--short-axes": SHORT_AXIS_WORKLOADS,
                "--fused-indexing": FUSED_INDEXING_WORKLOADS,
            },
        ),
        (
            "numba",
            {"--short-axes": SHORT_AXIS_WORKLOADS, "--fused-indexing": FUSED_INDEXING_WORKLOADS},
        ),
        ("jax", {"--short-axes": SHORT_AXIS_WORKLOADS, "--loops": loops.LOOP_WORKLOADS}),
    ],
)
def test_every_workload_is_compared_with_the_baseline(library, workloads_by_flag):
    if not find_spec(library):
        pytest.skip(f"{library} is not installed")
    records, _ = collect_results(
        *workloads_by_flag,
        *("--size", 256),
        blocked_modules=[*{"numba", "jax"} - {library}],
        setup_code=DISABLE_NUMBA_JIT,
    )
    expected_names = {name for workloads in workloads_by_flag.values() for name in workloads}
    assert {record["case"] for record in records} == expected_names
    assert all(r[f"vs_{library}"] == r[f"{library}_s"] / r["cwise_s"] for r in records)


def test_every_indexing_op_is_timed_with_only_numpy_installed():
    records, document = collect_results("--indexing-ops", "--size", 100)
    assert {record["case"].partition(",")[0] for record in records} == {*INDEXING_OP_DTYPES}
    speedups = [record["speedup"] for record in records]
    mean_target, min_target = document["targets"][:2]
    assert mean_target["reached"] == geometric_mean(speedups)
    assert min_target["reached"] == min(speedups)


def test_wrong_baseline_result_is_detected():
    baselines = {"swapped": Baseline(lambda function: lambda x, y: function(y, x))}
    arguments = [np.zeros(4), np.ones(4)]
    with pytest.raises(WrongResultError, match="axpby in swapped"):
        measure_workload(loops.axpby, arguments, baselines, validate_all_elements, 0.001)


def test_source_copy_is_fused(tmp_path, capsys):
    fuse_source_copy(tmp_path, numpy_functions.sinc).explain(np.ones(2**15))
    assert "= sin(" in capsys.readouterr().out


def test_min_target_without_a_threshold_only_reports_the_lowest_value():
    report = Report()
    report.add_min_target(None, "speedup", [{"speedup": 3.0}, {"speedup": 0.5}], "speedup")
    (target,) = report.targets
    assert (target["reached"], target["met"], target["misses"]) == (0.5, None, {})


def test_programs_are_selected_by_category_or_by_name():
    assert {PROGRAMS[name].category for name in find_programs("applications")} == {"applications"}
    assert len(find_programs("applications")) == 29
    assert find_programs("kmea") == ["kmeans"]
