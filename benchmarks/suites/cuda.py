"""Times ops and fused chains on an NVIDIA GPU against a device copy, PyTorch and CuPy."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from itertools import product
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.baselines.compilers import replace_numpy
from benchmarks.harness.libraries import check_available, import_optional
from benchmarks.harness.op_calls import (
    create_case_columns,
    select_op_cases,
)
from benchmarks.harness.options import Options
from benchmarks.harness.timing import (
    REPETITION_COUNT,
    Call,
)
from benchmarks.harness.validation import (
    validate_close,
)
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.chains import CHAINS, as_tuple
from benchmarks.workloads.inputs import (
    Array,
)
from benchmarks.workloads.op_cases import OpCase

DEFAULT_DTYPES = ("float32", "float16", "int8")
DEFAULT_SIZE = 2**28
MAX_HOST_SIZE = 2**20  # an op's inputs are generated at this size and tiled on the device
VALIDATED_ROW_COUNT = 4096  # at each end of a result
BATCH_SIZE = 8  # calls between two CUDA events, so that each launch overlaps the previous kernel
TOLERANCE_BY_ITEMSIZE = {2: 1e-2, 4: 1e-4, 8: 1e-12}  # for floats; both relative and absolute


def measure_gpu_times(calls: Mapping[str, Call], effort: float) -> dict[str, float]:
    """Return the minimum time of each of `calls`, from CUDA events on the default stream.

    CuPy and PyTorch both launch their kernels on that stream.
    """
    cuda = import_optional("cupy").cuda
    min_times = dict.fromkeys(calls, math.inf)
    for _ in range(math.ceil(REPETITION_COUNT * effort)):
        for name, call in calls.items():
            start, end = cuda.Event(), cuda.Event()
            call()  # compiles the kernel, fills the memory pool, and keeps the GPU busy
            start.record()
            for _ in range(BATCH_SIZE):
                call()
            end.record()
            end.synchronize()
            call_time = cuda.get_elapsed_time(start, end) / 1e3 / BATCH_SIZE
            min_times[name] = min(min_times[name], call_time)
    return min_times


def validate_against_cpu(label: str, function: Callable[..., Any], arguments: Sequence[Any]) -> int:
    """Compare both ends of each result with the CPU's, and return the bytes read and written."""
    results = as_tuple(function(*arguments))
    for rows in (slice(VALIDATED_ROW_COUNT), slice(-VALIDATED_ROW_COUNT, None)):
        host_arguments = [
            (x[rows] if x.shape == results[0].shape else x).get() if is_cupy_array(x) else x
            for x in arguments
        ]
        for result, expected in zip(results, as_tuple(function(*host_arguments)), strict=True):
            is_float = expected.dtype.kind in "fV"  # bfloat16's kind is V
            rtol = TOLERANCE_BY_ITEMSIZE[expected.itemsize] if is_float else 0
            tolerance = rtol * (1 + np.abs(expected.astype(float)))
            validate_close(label, result[rows].get(), expected, tolerance)
    return int(sum(x.nbytes for x in (*arguments, *results) if is_cupy_array(x)))


def is_cupy_array(value: Any) -> bool:
    return isinstance(value, import_optional("cupy").ndarray)


def tile_on_device(array: Array, size: int) -> Any:
    """Copy `array` to the GPU and repeat it to `size` elements."""
    cupy = import_optional("cupy")
    return cupy.tile(cupy.asarray(array), -(-size // array.size))[:size]


def to_tensors(arguments: Sequence[Any]) -> list[Any]:
    torch_ops = import_module("benchmarks.baselines.torch_ops")
    return [
        torch_ops.torch.from_dlpack(x) if is_cupy_array(x) else torch_ops.to_torch(x)
        for x in arguments
    ]


def prepare_device_copy(transferred_bytes: int) -> Call:
    """Return a device-to-device copy whose reads and writes total `transferred_bytes`."""
    cupy = import_optional("cupy")
    source, destination = (cupy.empty(transferred_bytes // 2, np.uint8) for _ in range(2))
    return partial(destination.data.copy_from_device_async, source.data, source.nbytes)


def release_cached_memory(use_torch: bool) -> None:
    """Empty CuPy's and PyTorch's memory pools, since neither can allocate from the other's."""
    import_optional("cupy").get_default_memory_pool().free_all_blocks()
    if use_torch:
        import_optional("torch").cuda.empty_cache()


def measure_op(case: OpCase, effort: float, use_torch: bool) -> Record:
    release_cached_memory(use_torch)
    host_arguments = case._replace(size=min(case.size, MAX_HOST_SIZE)).create_arguments()
    arguments = [
        tile_on_device(x, case.size) if isinstance(x, np.ndarray) else x for x in host_arguments
    ]
    function = getattr(cw, case.op.name)
    transferred_bytes = validate_against_cpu(f"{case.label} in {case.dtype}", function, arguments)
    calls: dict[str, Call] = {
        "cwise": partial(function, *arguments),
        "copy": prepare_device_copy(transferred_bytes),
    }
    if use_torch:
        torch_ops = import_module("benchmarks.baselines.torch_ops")
        torch_call = partial(torch_ops.get_torch_function(case.op.name), *to_tensors(arguments))
        with suppress(RuntimeError, TypeError):  # PyTorch lacks the op for these operands
            torch_call()
            calls["torch"] = torch_call
    times = measure_gpu_times(calls, effort)
    return {
        **create_case_columns(case),
        **create_time_columns(times, ["cwise", "copy", "torch"]),
        "GB/s": transferred_bytes / times["cwise"] / 1e9,
        "vs_copy": compute_speedup(times, ["copy"]),
        "vs_torch": compute_speedup(times, ["torch"]),
    }


def measure_chain(name: str, size: int, effort: float, use_torch: bool) -> Record:
    release_cached_memory(use_torch)
    cupy, (function, create_inputs) = import_optional("cupy"), CHAINS[name]
    arguments = [cupy.asarray(array) for array in create_inputs("float32", size)]
    fused = cw.fuse(function)
    validate_against_cpu(name, fused, arguments)
    calls: dict[str, Call] = {
        "cwise": partial(fused, *arguments),
        "cupy": partial(replace_numpy(function, cupy), *arguments),
    }
    if use_torch:
        torch, tensors = import_optional("torch"), to_tensors(arguments)
        eager = replace_numpy(function, torch)
        torch.compiler.reset()  # avoids the recompilation limit, after which it would run eagerly
        calls["torch"] = partial(eager, *tensors)
        calls["compiled"] = partial(torch.compile(eager, dynamic=False), *tensors)
    times = measure_gpu_times(calls, effort)
    return {
        "case": name,
        "size": size,
        **create_time_columns(times, ["cwise", "cupy", "torch", "compiled"]),
        "vs_eager": compute_speedup(times, ["cupy", "torch"]),
        "vs_compiled": compute_speedup(times, ["compiled"]),
    }


def run_suite(options: Options, report: Report) -> None:
    if not check_available(options, report, "cupy"):
        return
    cuda = import_optional("cupy").cuda
    if not cuda.is_available():
        return report.add_skipped("the cuda suite, because CuPy finds no GPU")
    use_torch = check_available(options, report, "torch")
    if use_torch and not import_optional("torch").cuda.is_available():
        use_torch = False
        report.add_skipped("GPU measurements that need torch, which was built without CUDA")
    gpu_name = cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()

    dtypes = [name for name in options.dtypes or DEFAULT_DTYPES if name != "longdouble"]
    op_options = replace(options, dtypes=dtypes)
    op_cases = select_op_cases(op_options, report, [DEFAULT_SIZE]) if dtypes else []
    op_cases = [case for case in op_cases if "bfloat16" not in case.scalars]
    measurements = (measure_op(case, options.effort, use_torch) for case in op_cases)
    records = report.add_table(f"Ops on {gpu_name}", measurements, len(op_cases))
    report.add_min_target(0.85, "GPU ops, fraction of copy bandwidth", records, "vs_copy")
    report.add_min_target(1, "GPU ops, speedup vs. PyTorch", records, "vs_torch")

    chain_cases = [*product(options.get_sizes(DEFAULT_SIZE), options.filter_ops(CHAINS))]
    measurements = (
        measure_chain(name, size, options.effort, use_torch) for size, name in chain_cases
    )
    records = report.add_table(f"Chains in float32 on {gpu_name}", measurements, len(chain_cases))
    report.add_min_target(2, "GPU chains, speedup vs. eager PyTorch and CuPy", records, "vs_eager")
    report.add_min_target(1, "GPU chains, speedup vs. torch.compile", records, "vs_compiled")
