"""Times fused trigonometric, special-function and complex formulas against compilers and NumPy."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from types import FunctionType
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.baselines.compilers import prepare_jax, prepare_torch
from benchmarks.harness.libraries import check_available, import_optional
from benchmarks.harness.options import Options
from benchmarks.harness.timing import (
    Call,
    get_time_budget,
    measure_min_times,
)
from benchmarks.harness.validation import (
    validate_outputs,
)
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.complex_chains import power_spectrum
from benchmarks.workloads.inputs import (
    Array,
)
from benchmarks.workloads.programs.program import create_vectors

SIZE = 2**20
# The standard normal CDF. `replace_ndtr` rebinds this global to each compiler's equivalent.
ndtr: Any = getattr(import_optional("scipy.special"), "ndtr", None)


def haversine_from_degrees(lat1: Array, lon1: Array, lat2: Array, lon2: Array) -> Any:
    """Return the great-circle distance in km."""
    phi1, phi2 = np.deg2rad(lat1), np.deg2rad(lat2)
    sin_lat, sin_lon = np.sin((phi2 - phi1) / 2), np.sin(np.deg2rad(lon2 - lon1) / 2)
    return 12742 * np.arcsin(np.sqrt(sin_lat**2 + np.cos(phi1) * np.cos(phi2) * sin_lon**2))


def black_scholes(price: Array, strike: Array, years: Array) -> Any:
    """Return the price of a European call at 30% volatility and a 2% interest rate."""
    total_volatility = 0.3 * np.sqrt(years)
    d1 = (np.log(price / strike) + 0.065 * years) / total_volatility
    return price * ndtr(d1) - strike * np.exp(-0.02 * years) * ndtr(d1 - total_volatility)


# The (low, high) range of each argument of the real-valued formulas.
INPUT_RANGES: dict[Callable[..., Any], list[tuple[float, float]]] = {
    haversine_from_degrees: [(-40, 40), (-60, 60)] * 2,
    black_scholes: [(0.5, 2), (0.5, 2), (0.25, 5)],
}


def replace_ndtr(function: Any, replacement: Any) -> Any:
    """Return a copy of `function` in which the global `ndtr` is bound to `replacement`."""
    return FunctionType(function.__code__, function.__globals__ | {"ndtr": replacement})


def prepare_numba_ufunc(function: Any, arrays: list[Array]) -> Call:
    """Compile `function` for scalars, as a parallel ufunc."""
    numba, dtype = import_optional("numba"), arrays[0].dtype.name
    normal_cdf = numba.njit(lambda x: math.erfc(-x * math.sqrt(0.5)) / 2)
    signature = f"{dtype}({', '.join([dtype] * len(arrays))})"
    ufunc = numba.vectorize([signature], target="parallel")(replace_ndtr(function, normal_cdf))
    return partial(ufunc, *arrays)


def prepare_baseline(function: Any, arrays: list[Array], library: str) -> Call:
    if library == "numba":
        return prepare_numba_ufunc(function, arrays)
    special = import_module("jax.scipy.special" if library == "jax" else "torch.special")
    prepare = prepare_jax if library == "jax" else prepare_torch
    return prepare(replace_ndtr(function, special.ndtr), arrays)


def measure_formula(
    function: Any, arrays: list[Array], compiled_calls: dict[str, Call], options: Options
) -> Record:
    calls: dict[str, Call] = {"cwise": partial(cw.fuse(function), *arrays), **compiled_calls}
    for library, call in calls.items():
        validate_outputs(f"{function.__name__} in {library}", call, [function(*arrays)])
    calls["numpy"] = partial(function, *arrays)
    times = measure_min_times(calls, 5 * get_time_budget(SIZE, options.effort))
    return {
        **{"case": function.__name__, "dtype": arrays[0].dtype.name, "size": SIZE},
        **create_time_columns(times, [*calls]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
        "vs_compilers": compute_speedup(times, [*compiled_calls]),
    }


def measure_real_formulas(options: Options, report: Report) -> Iterator[Record]:
    libraries = [
        name for name in ("numba", "jax", "torch") if check_available(options, report, name)
    ]
    for function, ranges in INPUT_RANGES.items():
        for dtype in options.filter_dtypes(["float32", "float64"]):
            arrays = [x.astype(dtype) for x in create_vectors(SIZE, *ranges)]
            compiled_calls = {name: prepare_baseline(function, arrays, name) for name in libraries}
            yield measure_formula(function, arrays, compiled_calls, options)


def measure_complex_formula(options: Options) -> Iterator[Record]:
    for dtype in options.filter_dtypes(["float32", "float64"]):
        real, imaginary, t = (x.astype(dtype) for x in create_vectors(SIZE, *[(-3, 3)] * 3))
        arrays = [real + 1j * imaginary, t, imaginary - 1j * real]
        yield measure_formula(power_spectrum, arrays, {}, options)


def run_suite(options: Options, report: Report) -> None:
    if check_available(options, report, "scipy"):
        records = report.add_table("Fused formulas", measure_real_formulas(options, report))
        name = "formulas, speedup vs. the fastest compiler"
        report.add_min_target(2, name, records, "vs_compilers")
    records = report.add_table("Fused complex formula", measure_complex_formula(options))
    report.add_min_target(2, "complex formula, speedup vs. NumPy", records, "vs_numpy")
