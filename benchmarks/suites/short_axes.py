"""Times fused work on arrays with a short axis against parallel Numba loops and `jax.jit`."""

from benchmarks.baselines.compilers import compile_jax, create_numba_baseline
from benchmarks.harness.fused_workloads import Baseline, add_workload_table
from benchmarks.harness.options import Options
from benchmarks.reporting.report import Report
from benchmarks.workloads.short_axes import SHORT_AXIS_WORKLOADS

DEFAULT_SIZES = (2**20, 2**22)
BASELINES = {
    "numba": create_numba_baseline("numba_short_axes"),
    "jax": Baseline(compile_jax, ("jax",)),
}


def run_suite(options: Options, report: Report) -> None:
    records = add_workload_table(
        "Short axes", SHORT_AXIS_WORKLOADS, DEFAULT_SIZES, BASELINES, options, report
    )
    report.add_mean_target(None, "short axes, speedup vs. NumPy", records, "vs_numpy")
    name = "short axes, speedup vs. the faster of Numba and JAX"
    report.add_mean_and_min_targets(0.9, 0.5, name, records, "vs_compilers")
