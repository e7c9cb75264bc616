"""Times short fused programs against NumPy, and fits the fixed cost and the cost per op."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import validate_nested
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.chains import create_normal_arrays
from benchmarks.workloads.inputs import Array
from benchmarks.workloads.short_programs import (
    ARITHMETIC_CHAINS,
    ELEMENTWISE_CHAINS,
    REDUCTION_CHAINS,
    SLICE_LOOPS,
)

DEFAULT_SIZES = (64, 250, 1000, 4096, 8200, 2**14, 2**16, 2**20, 2**24)
MAX_SMALL_SIZE = 4096
SLICE_LOOP_SIZE = 2**16  # elements of a matrix; the slices have up to its square root
OP_COUNTS = ELEMENTWISE_CHAINS | REDUCTION_CHAINS


def measure_case(
    function: Callable[..., Any], arrays: Sequence[Array], size: int, options: Options
) -> Record:
    calls: dict[str, Call] = {
        "cwise": partial(cw.fuse(function), *arrays),
        "numpy": partial(function, *arrays),
    }
    validate_nested(function.__name__, calls["cwise"](), calls["numpy"]())
    times = measure_min_times(calls, 5 * get_time_budget(size, options.effort))
    return {
        **{"case": function.__name__, "dtype": arrays[-1].dtype.name, "size": size},
        **create_time_columns(times, ["cwise", "numpy"]),
        "speedup": compute_speedup(times, ["numpy"]),
    }


def fit_costs(chains: list[Record], size: int, dtypes: Sequence[str]) -> Iterator[Record]:
    """Fit `time = fixed + op count * per_op` to the arithmetic chains of `size` elements."""
    names = [function.__name__ for function in ARITHMETIC_CHAINS]
    for dtype, library in product(dtypes, ("cwise", "numpy")):
        records = [r for r in chains if (r["size"], r["dtype"]) == (size, dtype)]
        records = [r for r in records if r["case"] in names]
        times = [record[f"{library}_s"] for record in records]
        per_op, fixed = np.polyfit([record["ops"] for record in records], times, 1)
        yield {"case": library, "dtype": dtype, "size": size, "fixed_s": fixed, "per_op_s": per_op}


def run_suite(options: Options, report: Report) -> None:
    sizes, dtypes = options.get_sizes(*DEFAULT_SIZES), options.filter_dtypes(["float32", "float64"])
    chains = report.add_table(
        "Short chains",
        (
            measure_case(function, create_normal_arrays(dtype, size, 2), size, options)
            | {"ops": OP_COUNTS[function]}
            for size, dtype, function in product(sizes, dtypes, OP_COUNTS)
        ),
    )
    report.add_table("Fitted costs", fit_costs(chains, min(sizes), dtypes))
    loops = report.add_table(
        "Loops over small slices",
        (
            measure_case(function, create_inputs(dtype, SLICE_LOOP_SIZE), SLICE_LOOP_SIZE, options)
            for dtype, (function, create_inputs, _) in product(dtypes, SLICE_LOOPS)
        ),
    )
    long_chains = [r for r in chains if r["ops"] >= 6 and r["size"] <= MAX_SMALL_SIZE]
    name = f"chains of 6 ops or more, size <= {MAX_SMALL_SIZE}, speedup vs. NumPy"
    report.add_min_target(2, name, long_chains, "speedup")
    report.add_min_target(1, "all chains, speedup vs. NumPy", chains, "speedup")
    report.add_min_target(0.95, "loops over small slices, speedup vs. NumPy", loops, "speedup")
