"""Times whole programs under `cw.fuse` against the same programs run eagerly (undecorated)."""

from functools import partial

import cwise as cw

from benchmarks.harness.first_call import measure_first_calls
from benchmarks.harness.libraries import find_unavailable
from benchmarks.harness.long_loop import measure_long_loop
from benchmarks.harness.options import Options
from benchmarks.harness.timing import measure_min_times
from benchmarks.harness.validation import validate_nested
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.programs.registry import (
    LONG_LOOP,
    PROGRAMS,
    get_required_modules,
    load_program,
)

SMALL_SIZES = (64, 2**12)
LONG_LOOP_SIZES = (100, 1000)


def select_programs(options: Options, report: Report) -> list[str]:
    """Return the selected programs whose modules are usable, and name the others in `report`."""
    selected_names = []
    skipped_by_module: dict[str, list[str]] = {}
    for name in options.programs:
        if name not in PROGRAMS:
            continue
        if unavailable := find_unavailable(options, *get_required_modules(name)):
            skipped_by_module.setdefault(unavailable, []).append(name)
        else:
            selected_names.append(name)
    for unavailable, names in skipped_by_module.items():
        report.add_skipped(f"programs that need {unavailable}: {', '.join(names)}")
    return selected_names


def measure_program(name: str, size: int, effort: float) -> Record:
    # A program may modify its arguments, so each call has its own, and they are validated too.
    function, fused_arguments = load_program(name, size)
    _, eager_arguments = load_program(name, size)
    calls = {
        "cwise": partial(cw.fuse(function), *fused_arguments),
        "eager": partial(function, *eager_arguments),
    }
    validate_nested(name, (calls["cwise"](), fused_arguments), (calls["eager"](), eager_arguments))
    times = measure_min_times(calls, effort * (0.03 if size in SMALL_SIZES else 0.25))
    return {
        **{"case": name, "category": PROGRAMS[name].category, "size": size},
        **create_time_columns(times, [*calls]),
        "speedup": compute_speedup(times, ["eager"]),
    }


def add_program_targets(records: list[Record], report: Report) -> None:
    def select_cases(*categories: str) -> list[Record]:
        return [r for r in records if r["category"] in categories]

    def select_large_cases(category: str) -> list[Record]:
        return [r for r in select_cases(category) if r["size"] == PROGRAMS[r["case"]].large_size]

    report.add_min_target(0.6, "scalar programs, speedup", select_cases("scalars"), "speedup")
    group = select_cases("indexing", "package")
    report.add_min_target(0.8, "indexing programs and package functions, speedup", group, "speedup")
    group = [r for r in select_cases("arrays") if r["size"] >= 64]
    report.add_min_target(1, "array programs, speedup, size >= 64", group, "speedup")
    group = [r for r in select_large_cases("arrays") if r["case"] == "adam_on_dicts"]
    report.add_min_target(2, "adam_on_dicts, speedup at 2**20", group, "speedup")
    group = select_large_cases("package")
    report.add_mean_target(4, "package functions, speedup at 1e6", group, "speedup")
    group = select_large_cases("arrays")
    report.add_mean_target(4, "array programs, speedup at 1e6", group, "speedup")
    group = select_large_cases("applications")
    report.add_mean_and_min_targets(3.7, 0.95, "applications, speedup at 1e6", group, "speedup")


def run_suite(options: Options, report: Report) -> None:
    names = select_programs(options, report)
    cases = [
        (name, size)
        for name in names
        for size in options.get_sizes(*SMALL_SIZES, PROGRAMS[name].large_size)
    ]
    if cases:
        measurements = (measure_program(name, size, options.effort) for name, size in cases)
        records = report.add_table("Programs, fused vs. eager", measurements, len(cases))
        add_program_targets(records, report)
        records = report.add_table("First-call overhead", measure_first_calls(names), len(names))
        target_name = "first-call overhead / (20 ms per function + one compilation per file)"
        report.add_max_target(1, target_name, records, "budget_fraction")
    if LONG_LOOP in options.programs:
        measurements = (measure_long_loop(size, options.effort) for size in LONG_LOOP_SIZES)
        title = "Long loop, with growth relative to a tenth of the iterations"
        records = report.add_table(title, measurements)
        report.add_min_target(1, "long loop, speedup", records, "speedup")
        report.add_max_target(1.25, "long loop, time per iteration growth", records, "time_growth")
        report.add_max_target(1, "long loop, memory growth in MiB", records, "MiB_growth")
        report.add_max_target(0.5, "long loop, Ctrl-C latency in seconds", records, "interrupt_s")
