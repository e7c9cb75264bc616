"""The reductions and normalization ops in NumPy, PyTorch, ONNX Runtime, JAX and Bottleneck.

Each `prepare_*` function returns a library's implementation of the op `name` on `arrays`.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module

import cwise as cw
import numpy as np

from benchmarks.baselines.compilers import import_jax
from benchmarks.baselines.implementation import Implementation, UnsupportedError
from benchmarks.harness.libraries import import_optional
from benchmarks.workloads.inputs import Array
from benchmarks.workloads.normalization import NORMALIZATION_FUNCTIONS

# Graphs in ONNX's text syntax, with the inputs a, b and c and the output y.
ONNX_NODES = {
    "softmax": "y = Softmax(a)",
    "log_softmax": "y = LogSoftmax(a)",
    "layer_norm": "y = LayerNormalization(a, b, c)",
    "rms_norm": "y = SimplifiedLayerNormalization<epsilon=0.000001, axis=-1>(a, b)",
    "logsumexp": "y = ReduceLogSumExp<keepdims=0>(a, axes)",
    **{name: f"y = Reduce{name.title()}<keepdims=0>(a, axes)" for name in ("sum", "mean", "max")},
    "argmax": "y = ArgMax<keepdims=0, axis={axis}>(a)",
}


def prepare_numpy(name: str, arrays: Sequence[Array], axis: int | None) -> Implementation:
    if name in NORMALIZATION_FUNCTIONS:
        return Implementation(partial(NORMALIZATION_FUNCTIONS[name], np, *arrays))
    method = getattr(arrays[0], name, None)
    return Implementation(partial(method or partial(getattr(np, name), arrays[0]), axis))


def prepare_torch(name: str, arrays: Sequence[Array], axis: int | None) -> Implementation:
    torch = import_optional("torch")
    torch.set_num_threads(cw.get_num_threads())
    x, *parameters = map(torch.from_numpy, arrays)
    if name.endswith("_norm"):
        eps = 1e-5 if name == "layer_norm" else 1e-6
        function = getattr(torch.nn.functional, name)
        return Implementation(partial(function, x, x.shape[-1:], *parameters, eps=eps))
    function = getattr(torch, "amax" if name == "max" and axis is not None else name)
    keywords = ({} if axis is None else {"dim": axis}) | (
        {"correction": 0} if name == "var" else {}
    )
    return Implementation(partial(function, x, **keywords))


def prepare_onnx(name: str, arrays: Sequence[Array], axis: int | None) -> Implementation:
    if name not in ONNX_NODES:
        raise UnsupportedError
    inputs, nodes = dict(zip("abc", arrays, strict=False)), ONNX_NODES[name]
    if axis is None:
        inputs["a"], axis = arrays[0].ravel(), 0
    constants = {"axes": np.array([axis], np.int64)} if "axes" in nodes else {}
    onnx_ops = import_module("benchmarks.baselines.onnx_ops")
    implementation: Implementation = onnx_ops.prepare_graph(
        nodes.format(axis=axis), inputs, constants
    )
    return implementation


def prepare_jax(name: str, arrays: Sequence[Array], axis: int | None) -> Implementation:
    jax = import_jax()
    if name.endswith("_norm"):
        function = partial(NORMALIZATION_FUNCTIONS[name], jax.numpy)
    else:
        function = partial(
            getattr(jax.nn if name in NORMALIZATION_FUNCTIONS else jax.numpy, name), axis=axis
        )
    compiled, device_arrays = jax.jit(function), [jax.device_put(array) for array in arrays]
    return Implementation(lambda: compiled(*device_arrays).block_until_ready())


def prepare_bottleneck(name: str, arrays: Sequence[Array], axis: int | None) -> Implementation:
    if name in NORMALIZATION_FUNCTIONS:
        raise UnsupportedError
    function = getattr(import_optional("bottleneck"), f"nan{name.removeprefix('nan')}")
    return Implementation(partial(function, arrays[0], axis))


# Maps each baseline's name to its `prepare_*` function and the modules that it requires.
BASELINES = {
    "numpy": (prepare_numpy, ["numpy"]),
    "torch": (prepare_torch, ["torch"]),
    "onnx": (prepare_onnx, ["onnxruntime", "onnx"]),
    "jax": (prepare_jax, ["jax"]),
    "bottleneck": (prepare_bottleneck, ["bottleneck"]),
}
