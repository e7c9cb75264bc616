"""cwise's element-wise ops as ONNX Runtime graphs. Creating the session is not timed."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import Implementation, UnsupportedError
from benchmarks.workloads.inputs import Array

onnx: Any = import_module("onnx")
onnxruntime: Any = import_module("onnxruntime")
onnxruntime.set_default_logger_severity(4)

# The cwise ops that equal one ONNX node. In every graph, a, b and c are the operands and y is
# the result.
OP_NAMES_BY_NODE = {
    "Relu(a)": ["relu"], "Clip(a, zero, six)": ["relu6"], "Clip(a, b, c)": ["clip"],
    "Max(a, b)": ["maximum"], "Min(a, b)": ["minimum"], "Add(a, b)": ["add"],
    "Sub(a, b)": ["subtract"], "Mul(a, b)": ["multiply", "mul_ftz"], "Mul(a, a)": ["square"],
    "Div(a, b)": ["divide", "fast_divide", "fast_divide_ftz"], "Mod(a, b)": ["remainder"],
    "Neg(a)": ["negative"], "Abs(a)": ["abs", "fabs"], "Sign(a)": ["sign"], "Sqrt(a)": ["sqrt"],
    "Floor(a)": ["floor"], "Ceil(a)": ["ceil"], "Round(a)": ["round", "rint"], "Pow(a, b)": ["pow"],
    "Exp(a)": ["exp", "fast_exp"], "Log(a)": ["log"], "Tanh(a)": ["tanh"], "Erf(a)": ["erf"],
    "Sigmoid(a)": ["sigmoid", "fast_sigmoid"], "Softplus(a)": ["softplus"], "Mish(a)": ["mish"],
    "Gelu(a)": ["gelu"], 'Gelu<approximate="tanh">(a)': ["gelu_tanh"], "Elu(a)": ["elu"],
    "LeakyRelu(a)": ["leaky_relu"], "HardSigmoid<alpha=0.16666667>(a)": ["hardsigmoid"],
    "HardSwish(a)": ["hardswish"], "Less(a, b)": ["less"], "LessOrEqual(a, b)": ["less_equal"],
    "Greater(a, b)": ["greater"], "GreaterOrEqual(a, b)": ["greater_equal"],
    "Equal(a, b)": ["equal"], "IsNaN(a)": ["isnan"], "Where(a, b, c)": ["where"],
    "CastLike(a, b)": ["astype"], "IsInf(a)": ["isinf"], "Reciprocal(a)": ["reciprocal"],
    "Mod<fmod=1>(a, b)": ["fmod"], "BitwiseNot(a)": ["invert"],
    **{f"Bitwise{n.title()}(a, b)": [f"bitwise_{n}"] for n in ("and", "or", "xor")},
    **{f"{n.title()}(a)": [n] for n in ("sin", "cos", "tan", "sinh", "cosh")},
    **{f"A{n}(a)": [f"arc{n}"] for n in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}  # fmt: skip
GRAPHS = {name: f"y = {node}" for node, names in OP_NAMES_BY_NODE.items() for name in names} | {
    "silu": "s = Sigmoid(a) y = Mul(a, s)",
    "rsqrt": "s = Sqrt(a) y = Reciprocal(s)",
    "not_equal": "s = Equal(a, b) y = Not(s)",
}
ARRAY_BOUNDS_CLIP_GRAPH = "s = Max(a, b) y = Min(s, c)"  # Clip accepts only scalar bounds


def prepare_graph(
    nodes: str, inputs: Mapping[str, Array], constants: Mapping[str, Any]
) -> Implementation:
    """Create a session for `nodes`, a graph body in ONNX's text syntax that assigns to `y`."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]> g () => () {{ {nodes} }}'
    )
    session_options = onnxruntime.SessionOptions()
    session_options.intra_op_num_threads = cw.get_num_threads()
    try:
        for name, x in inputs.items():
            element_type = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
            model.graph.input.append(
                onnx.helper.make_tensor_value_info(name, element_type, x.shape)
            )
        for name, value in constants.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        model.graph.output.add().name = "y"
        session = onnxruntime.InferenceSession(model.SerializeToString(), session_options)
        call = partial(session.run, ["y"], inputs)
        call()
    except Exception as error:  # ONNX Runtime's exceptions have no narrower common base class
        raise UnsupportedError from error
    return Implementation(call, lambda results: np.asarray(results[0]))


def prepare_op(name: str, arguments: Sequence[Any]) -> Implementation:
    """Return the equivalent of the cwise op `name` on `arguments`, or raise UnsupportedError."""
    if name not in GRAPHS:
        raise UnsupportedError
    dtype, operands = arguments[0].dtype, dict(zip("abc", arguments, strict=False))
    inputs = {key: x for key, x in operands.items() if isinstance(x, np.ndarray)}
    constants = {
        key: np.zeros((), x) if isinstance(x, np.dtype) else np.array(x, dtype)
        for key, x in (operands | {"zero": 0, "six": 6}).items()
        if key not in inputs
    }
    nodes = ARRAY_BOUNDS_CLIP_GRAPH if name == "clip" and len(inputs) == 3 else GRAPHS[name]
    return prepare_graph(nodes, inputs, constants)
