"""Measures time per element over a range of sizes, to find regressions at size thresholds."""

from collections.abc import Iterator
from functools import partial

import cwise as cw
from cwise._ops.table import OPS

from benchmarks.baselines.memory_copy import get_copy_baseline
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import validate_op_result
from benchmarks.reporting.records import Record
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import get_random_array

MIN_STEADY_STATE_SIZE = 2**24  # from this size on, time per element should be constant
DEFAULT_SIZES = sorted(
    {2**k * m // 2 for k in range(26) for m in (2, 3)} | {2**26, 10 * MIN_STEADY_STATE_SIZE}
)
MAX_GROWTH_FACTOR = 1.25  # of time per element, between two sizes
# Maps each column prefix to its description in the summary.
OUTPUT_MODES = {"new": "a new result", "out": "out="}


def measure_sizes(op_name: str, options: Options, report: Report) -> Iterator[Record]:
    sizes = sorted(options.get_sizes(*DEFAULT_SIZES))
    values, op = get_random_array("float32", sizes[-1]), getattr(cw, op_name)
    previous_ps: dict[str, float] = {}
    for size in sizes:
        x = values[:size]
        validate_op_result(op_name, OPS[op_name], [x], out := op(x))
        calls: dict[str, Call] = {"new": partial(op, x), "out": partial(op, x, out)}
        calls["copy"] = get_copy_baseline(2 * x.nbytes, options, report)
        times = measure_min_times(calls, 3 * get_time_budget(size, options.effort))
        ps_per_element = {name: seconds / size * 1e12 for name, seconds in times.items()}
        previous_ps = previous_ps or ps_per_element
        # Exceeding a CPU cache's capacity also slows the copy, so that factor is divided out.
        copy_growth = max(ps_per_element["copy"] / previous_ps["copy"], 1)
        yield {
            "case": op_name,
            "size": size,
            **{f"{name}_ps": value for name, value in ps_per_element.items()},
            **{
                f"{mode}_growth": ps_per_element[mode] / previous_ps[mode] / copy_growth
                for mode in OUTPUT_MODES
            },
        }
        previous_ps = ps_per_element


def run_suite(options: Options, report: Report) -> None:
    for op_name in options.filter_ops(["relu", "exp"]):
        records = report.add_table(
            f"Picoseconds per float32 element of {op_name}",
            measure_sizes(op_name, options, report),
            len(options.get_sizes(*DEFAULT_SIZES)),
        )
        large = [record for record in records if record["size"] >= MIN_STEADY_STATE_SIZE]
        for mode, description in OUTPUT_MODES.items():
            name = f"{op_name} with {description}, time per element relative to"
            report.add_max_target(
                MAX_GROWTH_FACTOR, f"{name} the previous size", records, f"{mode}_growth"
            )
            growth = [r | {"growth": r[f"{mode}_ps"] / large[0][f"{mode}_ps"]} for r in large[1:]]
            report.add_max_target(MAX_GROWTH_FACTOR, f"{name} size 2**24", growth, "growth")
