"""Times ops on quantized tensors against NumPy, PyTorch and ONNX Runtime."""

import warnings
from contextlib import suppress
from functools import partial
from importlib import import_module
from itertools import product
from typing import Any, NamedTuple

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import Implementation, UnsupportedError
from benchmarks.baselines.numpy_ops import sigmoid
from benchmarks.harness.libraries import check_available
from benchmarks.harness.options import Options
from benchmarks.harness.timing import Call, get_time_budget, measure_min_times
from benchmarks.harness.validation import sample_elements, validate_close
from benchmarks.reporting.records import Record, compute_speedup, create_time_columns
from benchmarks.reporting.report import Report
from benchmarks.workloads.inputs import Array, get_random_array

OP_NAMES = ("quantize", "dequantize", "relu", "sigmoid", "add")
NATIVE_BASELINES = ["torch", "onnx"]  # the libraries that have quantized kernels


class QuantizationFormat(NamedTuple):
    """An integer q represents the real value `(q - zero_point) * scale`."""

    scale: float
    zero_point: int


class QuantizedCase(NamedTuple):
    op_name: str
    x: Array  # the float32 input of `quantize`
    a: Array  # the quantized integer input of the other ops
    b: Array  # the second input of `add`
    input_format: QuantizationFormat
    output_format: QuantizationFormat


def create_case(op_name: str, dtype: str, size: int) -> QuantizedCase:
    level_count = 256 ** np.dtype(dtype).itemsize
    input_format = QuantizationFormat(12.8 / level_count, 3)
    output_format = {
        # PyTorch's quantized sigmoid always returns this format.
        "sigmoid": QuantizationFormat(1 / level_count, -level_count // 2),
        "add": QuantizationFormat(19.2 / level_count, -5),
    }.get(op_name, input_format)
    a, b = get_random_array(dtype, size), get_random_array(dtype, size, 1)
    x = get_random_array("float32", size)
    return QuantizedCase(op_name, x, a, b, input_format, output_format)


def prepare_cwise(case: QuantizedCase) -> Implementation:
    op_name, x, a, b, input_format, output_format = case
    a_tensor, b_tensor = (cw.QTensor(values, **input_format._asdict()) for values in (a, b))

    def allocate_output() -> Any:
        return cw.QTensor(
            np.empty_like(a), scale=output_format.scale, zero_point=output_format.zero_point
        )

    calls: dict[str, Call] = {
        "quantize": partial(cw.quantize, x, a.dtype, **input_format._asdict()),
        "dequantize": a_tensor.dequantize,
        "relu": partial(cw.relu, a_tensor),
        "sigmoid": lambda: cw.sigmoid(a_tensor, out=allocate_output()),
        "add": lambda: cw.add(a_tensor, b_tensor, out=allocate_output()),
    }
    return Implementation(
        calls[op_name], lambda result: np.asarray(getattr(result, "values", result))
    )


def prepare_numpy(case: QuantizedCase) -> Implementation:
    op_name, x, a, b, input_format, output_format = case
    limits = np.iinfo(a.dtype)

    def dequantize(values: Array) -> Any:
        return (values.astype(np.float32) - input_format.zero_point) * input_format.scale

    def quantize(values: Array) -> Any:
        levels = np.rint(values / output_format.scale) + output_format.zero_point
        return np.clip(levels, limits.min, limits.max).astype(a.dtype)

    calls: dict[str, Call] = {
        "quantize": partial(quantize, x),
        "dequantize": partial(dequantize, a),
        "relu": partial(np.maximum, a, input_format.zero_point),
        "sigmoid": lambda: quantize(sigmoid(dequantize(a))),
        "add": lambda: quantize(dequantize(a) + dequantize(b)),
    }
    return Implementation(calls[op_name])


def prepare_torch(case: QuantizedCase) -> Implementation:
    op_name, x, a, b, input_format, output_format = case
    if a.dtype != np.int8:
        raise UnsupportedError
    torch = import_module("benchmarks.baselines.torch_ops").torch
    warnings.filterwarnings("ignore", "torch.quantize_per_tensor")
    a_tensor, b_tensor = (
        torch._make_per_tensor_quantized_tensor(torch.tensor(values), *input_format)
        for values in (a, b)
    )
    calls: dict[str, Call] = {
        "quantize": partial(torch.quantize_per_tensor, torch.tensor(x), *input_format, torch.qint8),
        "dequantize": a_tensor.dequantize,
        "relu": partial(torch.relu, a_tensor),
        "sigmoid": partial(torch.sigmoid, a_tensor),
        "add": partial(torch.ops.quantized.add, a_tensor, b_tensor, *output_format),
    }
    return Implementation(
        calls[op_name],
        lambda result: np.asarray(result.int_repr() if result.is_quantized else result),
    )


def prepare_onnx(case: QuantizedCase) -> Implementation:
    op_name, x, a, b, input_format, output_format = case
    # In these graphs, s and z are the input's scale and zero point; out_s and out_z the output's.
    dequantize_a, quantize_t = (
        "r = DequantizeLinear(a, s, z)",
        "y = QuantizeLinear(t, out_s, out_z)",
    )
    graphs = {
        "quantize": "y = QuantizeLinear(a, s, z)",
        "dequantize": "y = DequantizeLinear(a, s, z)",
        "relu": f"{dequantize_a} t = Relu(r) {quantize_t}",
        "sigmoid": f"{dequantize_a} t = Sigmoid(r) {quantize_t}",
        "add": f"{dequantize_a} q = DequantizeLinear(b, s, z) t = Add(r, q) {quantize_t}",
    }
    if a.dtype == np.int8:
        graphs["relu"] = "y = Clip(a, z)"
        graphs["sigmoid"] = "y = com.microsoft.QLinearSigmoid(a, s, z, out_s, out_z)"
        graphs["add"] = "y = com.microsoft.QLinearAdd(a, s, z, b, s, z, out_s, out_z)"
    inputs = {"quantize": {"a": x}, "add": {"a": a, "b": b}}.get(op_name, {"a": a})
    constants = {
        "s": np.float32(input_format.scale), "z": a.dtype.type(input_format.zero_point),
        "out_s": np.float32(output_format.scale), "out_z": a.dtype.type(output_format.zero_point),
    }  # fmt: skip
    onnx_ops = import_module("benchmarks.baselines.onnx_ops")
    implementation: Implementation = onnx_ops.prepare_graph(graphs[op_name], inputs, constants)
    return implementation


def measure_case(op_name: str, dtype: str, size: int, options: Options, report: Report) -> Record:
    case = create_case(op_name, dtype, size)
    factories = {"cwise": prepare_cwise, "numpy": prepare_numpy}
    if check_available(options, report, "torch"):
        factories["torch"] = prepare_torch
    if check_available(options, report, "onnxruntime", "onnx"):
        factories["onnx"] = prepare_onnx
    expected, calls = sample_elements(prepare_numpy(case).call()), {}
    for library, prepare in factories.items():
        with suppress(UnsupportedError):
            calls[library], to_numpy = prepare(case)
            # Different intermediate rounding can change a result by one quantization level.
            # `dequantize` rounds only once, so it must match exactly.
            may_differ = op_name != "dequantize" and (
                library in NATIVE_BASELINES or op_name == "sigmoid"
            )
            actual = sample_elements(to_numpy(calls[library]()))
            validate_close(f"{op_name} in {library}", actual, expected, int(may_differ))
    times = measure_min_times(calls, 5 * get_time_budget(size, options.effort))
    return {
        **{"case": op_name, "dtype": dtype, "size": size},
        **create_time_columns(times, ["cwise", "numpy", *NATIVE_BASELINES]),
        "vs_numpy": compute_speedup(times, ["numpy"]),
        "vs_native": compute_speedup(times, NATIVE_BASELINES),
    }


def run_suite(options: Options, report: Report) -> None:
    sizes, dtypes = options.get_sizes(2**20, 2**24), options.filter_dtypes(["int8", "int16"])
    cases = [*product(sizes, dtypes, options.filter_ops(OP_NAMES))]
    measurements = (measure_case(name, dtype, size, options, report) for size, dtype, name in cases)
    records = report.add_table("Quantized tensors", measurements, len(cases))
    name = "quantized ops, speedup vs."
    report.add_mean_target(8, f"{name} NumPy", records, "vs_numpy")
    report.add_min_target(1, f"{name} the faster of PyTorch and ONNX Runtime", records, "vs_native")
