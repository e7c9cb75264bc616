"""Times reductions and normalization ops against the libraries of `baselines.reductions`."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import product

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import UnsupportedError
from benchmarks.baselines.reductions import BASELINES, prepare_numpy
from benchmarks.harness.allocation import MIB, measure_peak_bytes
from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import WrongResultError
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import Array, get_random_array
from benchmarks.workloads.normalization import NORMALIZATION_FUNCTIONS

REDUCTIONS = ("sum", "mean", "max", "var", "argmax", "nanmean")
AXES = {"all axes": None, "first axis": 0, "middle axis": 1, "last axis": 2}
ROW_LENGTHS = (3, 10, 768, 50_257)  # the last two are GPT-2's embedding and vocabulary sizes
DEFAULT_DTYPES = ("float32", "float64")
SMALL_SIZE = 64


def compute_shape(size: int, axis: int | None) -> tuple[int, int, int]:
    """Return a 3-D shape of about `size` elements in which `axis` has length about sqrt(size)."""
    reduced_length = 1 << size.bit_length() // 2
    output_size = max(size // reduced_length, 1)
    outer_length = 1 << output_size.bit_length() // 2
    shape = [outer_length, max(output_size // outer_length, 1)]
    shape.insert(2 if axis is None else axis, reduced_length)
    return shape[0], shape[1], shape[2]


def measure_case(
    op_name: str, arrays: Sequence[Array], axis: int | None, cwise_calls: dict[str, Call],
    options: Options, report: Report,
) -> Record:  # fmt: skip
    """Validate and time `cwise_calls`: the op ("cwise") and any fused NumPy version ("fused")."""
    expected = prepare_numpy(op_name, [x.astype(np.float64) for x in arrays], axis).call()
    rtol = 1000 * np.finfo(arrays[0].dtype).eps
    calls = dict(cwise_calls)
    for name, call in cwise_calls.items():
        if not np.allclose(call(), expected, rtol, rtol * max(abs(expected).max(), 1)):
            raise WrongResultError(
                f"{op_name} ({name}) differs from NumPy for shape={arrays[0].shape}, axis={axis}"
            )
    for baseline, (prepare, module_names) in BASELINES.items():
        if check_available(options, report, *module_names):
            with suppress(UnsupportedError):
                implementation = prepare(op_name, arrays, axis)
                shape = implementation.to_numpy(implementation.call()).shape
                if shape != expected.shape:
                    raise WrongResultError(
                        f"{op_name} in {baseline} has shape {shape}, expected {expected.shape}"
                    )
                calls[baseline] = implementation.call
    times = measure_min_times(calls, get_time_budget(arrays[0].size, options.effort))
    cw.empty_cache()
    peak_bytes, result = measure_peak_bytes(cwise_calls["cwise"])
    record = {
        "dtype": arrays[0].dtype.name,
        "size": arrays[0].size,
        **create_time_columns(times, [*cwise_calls, *BASELINES]),
        "speedup": compute_speedup(times, [*BASELINES]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
    }
    if "fused" in cwise_calls:
        record["fused_speedup"] = compute_speedup(times | {"cwise": times["fused"]}, [*BASELINES])
    record["MiB_per_thread"] = max(peak_bytes - result.nbytes, 0) / MIB / cw.get_num_threads()
    return record


def measure_reductions(options: Options, report: Report) -> Iterator[Record]:
    for size in options.get_sizes(SMALL_SIZE, 2**14, 2**20, 2**24):
        for dtype in options.filter_dtypes(DEFAULT_DTYPES):
            values = get_random_array(dtype, size, distribution=options.distribution)
            for op_name in options.filter_ops(REDUCTIONS):
                for axis_label, axis in AXES.items():
                    x = np.resize(values, compute_shape(size, axis))
                    calls: dict[str, Call] = {"cwise": partial(getattr(cw, op_name), x, axis)}
                    record = measure_case(op_name, [x], axis, calls, options, report)
                    yield {"case": f"{op_name}, {axis_label}"} | record


def measure_normalizations(options: Options, report: Report) -> Iterator[Record]:
    sizes, dtypes = options.get_sizes(3 * 2**20), options.filter_dtypes(DEFAULT_DTYPES)
    op_names = options.filter_ops(NORMALIZATION_FUNCTIONS)
    for size, dtype, op_name, row_length in product(sizes, dtypes, op_names, ROW_LENGTHS):
        row_count = max(size // row_length, 1)
        x = get_random_array(dtype, row_count * row_length, distribution=options.distribution)
        # The norms take a weight and possibly a bias; the softmax ops take an axis.
        parameter_count = {"layer_norm": 2, "rms_norm": 1}.get(op_name, 0)
        parameters = [get_random_array(dtype, row_length, i + 1) for i in range(parameter_count)]
        arrays = [x.reshape(row_count, row_length), *parameters]
        calls: dict[str, Call] = {
            "cwise": partial(getattr(cw, op_name), *arrays, *([] if parameters else [-1])),
            "fused": partial(cw.fuse(NORMALIZATION_FUNCTIONS[op_name]), np, *arrays),
        }
        record = measure_case(op_name, arrays, -1, calls, options, report)
        yield {"case": f"{op_name}, rows of {row_length}"} | record


def run_suite(options: Options, report: Report) -> None:
    reductions = report.add_table("Reductions", measure_reductions(options, report))
    normalizations = report.add_table("Normalization ops", measure_normalizations(options, report))
    small = [record for record in reductions if record["size"] <= SMALL_SIZE]
    large = [record for record in reductions if record["size"] > SMALL_SIZE]
    name = "reductions, speedup vs. the fastest baseline"
    report.add_mean_target(2, name, large, "speedup")
    report.add_min_target(0.9, name, large, "speedup")
    report.add_mean_target(2, f"reductions, speedup vs. NumPy at {SMALL_SIZE}", small, "vs_numpy")
    name = "normalization ops, speedup vs. the fastest baseline"
    report.add_mean_target(1.5, name, normalizations, "speedup")
    report.add_min_target(0.9, name, normalizations, "speedup")
    name = "fused NumPy normalizations, speedup vs. the fastest baseline"
    report.add_mean_target(1.2, name, normalizations, "fused_speedup")
    name = "MiB per thread, excluding results"
    report.add_max_target(1, name, reductions + normalizations, "MiB_per_thread")
