"""Validates and times workloads under `cw.fuse`, against eager NumPy and other baselines."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import cwise as cw
import numpy as np

from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import validate_all_elements
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.chains import as_tuple
from benchmarks.workloads.inputs import Array
from benchmarks.workloads.workload import Workload

Function = Callable[..., Any]
Validator = Callable[[str, Call, Sequence[Array]], None]


class Baseline(NamedTuple):
    """Another implementation of a suite's workloads."""

    load_function: Callable[[Function], Function]  # maps a workload's function to its equivalent
    required_modules: tuple[str, ...] = ()
    takes_outputs: bool = False  # whether preallocated outputs follow the workload's arguments


def measure_workload(
    function: Function, arguments: Sequence[Any], baselines: Mapping[str, Baseline],
    validate: Validator, seconds: float,
) -> dict[str, float]:  # fmt: skip
    """Return the time of `function` fused ("cwise"), eager ("numpy") and in each of `baselines`."""
    # A workload may modify its arguments, so each validation run gets copies.
    eager_arguments = [*map(copy, arguments)]
    expected = as_tuple(function(*eager_arguments))
    new_results = [x for x in expected if not any(x is argument for argument in eager_arguments)]
    calls: dict[str, Call] = {"numpy": partial(function, *arguments)}
    for name, baseline in {"cwise": Baseline(cw.fuse), **baselines}.items():
        implementation = baseline.load_function(function)
        outputs = [np.zeros_like(x) for x in new_results] if baseline.takes_outputs else []
        call_on_copies = partial(implementation, *map(copy, arguments), *outputs)
        validate(f"{function.__name__} in {name}", call_on_copies, expected)
        calls[name] = partial(implementation, *arguments, *outputs)
    return measure_min_times(calls, seconds)


def add_workload_table(
    title: str, workloads: Mapping[str, Workload], default_sizes: Sequence[int],
    baselines: Mapping[str, Baseline], options: Options, report: Report,
    validate: Validator = validate_all_elements,
) -> list[Record]:  # fmt: skip
    """Measure the cases that `options` selects, and return their table.

    It has a `vs_<name>` column for NumPy and for each of `baselines`. With several `baselines`,
    `vs_compilers` is the speedup over the fastest of them.
    """
    available_baselines = {
        name: baseline
        for name, baseline in baselines.items()
        if check_available(options, report, *baseline.required_modules)
    }

    def measure_case(name: str, dtype: str, size: int) -> Record:
        function, arguments = workloads[name].function, workloads[name].create_inputs(dtype, size)
        seconds = 5 * get_time_budget(size, options.effort)
        times = measure_workload(function, arguments, available_baselines, validate, seconds)
        return {
            **{"case": name, "dtype": dtype, "size": size},
            **create_time_columns(times, ["cwise", "numpy", *baselines]),
            **{f"vs_{key}": compute_speedup(times, [key]) for key in ("numpy", *baselines)},
            **(
                {"vs_compilers": compute_speedup(times, [*baselines])} if len(baselines) > 1 else {}
            ),
        }

    cases = [
        (name, dtype, size)
        for size in options.get_sizes(*default_sizes)
        for name in options.filter_ops(workloads)
        for dtype in options.filter_dtypes(workloads[name].dtypes)
    ]
    return report.add_table(title, (measure_case(*case) for case in cases), len(cases))
