"""Times fused chains on complex arrays against eager NumPy."""

from benchmarks.harness.fused_workloads import add_workload_table
from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report
from benchmarks.workloads.complex_chains import COMPLEX_WORKLOADS

DEFAULT_SIZES = (2**20,)


def run_suite(options: Options, report: Report) -> None:
    records = add_workload_table(
        "Complex chains", COMPLEX_WORKLOADS, DEFAULT_SIZES, {}, options, report
    )
    report.add_mean_and_min_targets(4, 4, "complex chains, speedup vs. NumPy", records, "vs_numpy")
