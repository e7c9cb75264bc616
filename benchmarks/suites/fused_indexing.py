"""Times fused gathers, scans and scatters against eager NumPy and parallel Numba loops."""

from benchmarks.baselines.compilers import create_numba_baseline
from benchmarks.harness.fused_workloads import add_workload_table
from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report
from benchmarks.workloads.fused_indexing import FUSED_INDEXING_WORKLOADS

DEFAULT_SIZES = (2**20, 2**22)
BASELINES = {"numba": create_numba_baseline("numba_indexing")}


def run_suite(options: Options, report: Report) -> None:
    records = add_workload_table(
        "Fused indexing", FUSED_INDEXING_WORKLOADS, DEFAULT_SIZES, BASELINES, options, report
    )
    name = "fused indexing, speedup vs."
    report.add_mean_and_min_targets(5, None, f"{name} NumPy", records, "vs_numpy")
    report.add_mean_and_min_targets(0.7, None, f"{name} Numba", records, "vs_numba")
