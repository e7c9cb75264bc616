"""Times fused arithmetic, stencils and masked updates against parallel Numba loops and JAX."""

from benchmarks.baselines.compilers import compile_jax, create_numba_baseline
from benchmarks.baselines.jax_loops import JAX_FUNCTIONS
from benchmarks.harness.fused_workloads import Baseline, add_workload_table
from benchmarks.harness.options import Options
from benchmarks.harness.validation import validate_outputs
from benchmarks.reporting.report import Report
from benchmarks.workloads.loops import LOOP_WORKLOADS

DEFAULT_SIZES = (2**14, 2**20, 2**24)
BASELINES = {
    "numba": create_numba_baseline("numba_loops"),
    "jax": Baseline(lambda function: compile_jax(JAX_FUNCTIONS.get(function, function)), ("jax",)),
}


def run_suite(options: Options, report: Report) -> None:
    records = add_workload_table(
        "Loop workloads",
        LOOP_WORKLOADS,
        DEFAULT_SIZES,
        BASELINES,
        options,
        report,
        validate_outputs,
    )
    name = "loop workloads, speedup vs."
    report.add_min_target(1, f"{name} NumPy", records, "vs_numpy")
    # A stall of Numba's threads lasts as long as 1000 short calls, and would inflate the mean.
    uncontended = [r for r in records if "numba" not in (r.get("contended") or ())]
    report.add_mean_target(0.9, f"{name} uncontended Numba", uncontended, "vs_numba")
    large = [r for r in records if r["size"] >= 2**20]
    report.add_min_target(0.75, f"{name} Numba, size >= 2**20", large, "vs_numba")
    group = [r for r in records if r["size"] == 2**20]
    name = f"{name} the faster of Numba and JAX at 2**20"
    report.add_mean_and_min_targets(0.8, 0.55, name, group, "vs_compilers")
