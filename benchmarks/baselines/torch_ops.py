"""cwise's element-wise ops in PyTorch. Converting arrays to tensors is not timed."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import cwise as cw
import numpy as np

from benchmarks.baselines.implementation import Implementation, UnsupportedError
from benchmarks.workloads.inputs import Array, get_dtype

torch: Any = import_module("torch")
torch.set_num_threads(cw.get_num_threads())
functional, aten = torch.nn.functional, torch.ops.aten


def round_half_away_from_zero(x: Any) -> Any:
    """Round to the nearest integer, with ties away from zero."""
    return torch.trunc(x + 0.5 * torch.sign(x))


# The ops for which PyTorch has no suitable function of the same name.
TORCH_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "equal": torch.eq,
    "radians": torch.deg2rad,
    "degrees": torch.rad2deg,
    "fabs": torch.abs,
    "rint": torch.round,
    "invert": torch.bitwise_not,
    "left_shift": torch.bitwise_left_shift,
    "right_shift": torch.bitwise_right_shift,
    "positive": torch.clone,  # torch.positive returns its operand without copying it
    "cbrt": lambda x: x.abs().pow(1 / 3).copysign(x),
    "ndtr": torch.special.ndtr,
    "mul_ftz": torch.mul,
    "fast_divide": torch.div,
    "fast_divide_ftz": torch.div,
    "fast_exp": torch.exp,
    "fast_sigmoid": torch.sigmoid,
    "round_away": round_half_away_from_zero,
    "lround": lambda x: round_half_away_from_zero(x).long(),
    "astype": torch.Tensor.to,
    "log_sigmoid": functional.logsigmoid,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "relu_grad": lambda grad, x: aten.threshold_backward.default(grad, x, 0),
    "relu6_grad": lambda grad, x: aten.hardtanh_backward.default(grad, x, 0, 6),
    "sigmoid_grad": lambda grad, x: aten.sigmoid_backward.default(grad, torch.sigmoid(x)),
    "tanh_grad": lambda grad, x: aten.tanh_backward.default(grad, torch.tanh(x)),
    # The last two arguments are beta and threshold. log_sigmoid is softplus with beta = -1.
    "softplus_grad": lambda grad, x: aten.softplus_backward.default(grad, x, 1, 20),
    "log_sigmoid_grad": lambda grad, x: aten.softplus_backward.default(grad, x, -1, 20),
    "gelu_tanh_grad": partial(aten.gelu_backward.default, approximate="tanh"),
    # The last two arguments are negative_slope and self_is_result.
    "leaky_relu_grad": lambda grad, x: aten.leaky_relu_backward.default(grad, x, 0.01, False),
    # The arguments after `grad` are alpha, scale, input_scale and is_result.
    "elu_grad": lambda grad, x: aten.elu_backward.default(grad, 1, 1, 1, False, x),
    **{
        f"{name}_grad": getattr(aten, f"{name}_backward").default
        for name in ("silu", "mish", "gelu", "hardsigmoid", "hardswish")
    },
}


def get_torch_function(name: str) -> Any:
    """Return the PyTorch equivalent of the cwise op `name`."""
    return TORCH_FUNCTIONS.get(name) or getattr(torch, name, None) or getattr(functional, name)


def to_torch(value: Any) -> Any:
    """Convert an array to a tensor that shares its memory, or a dtype to a torch.dtype."""
    if isinstance(value, np.dtype):
        return getattr(torch, value.name)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    try:
        return torch.from_numpy(value)
    except (TypeError, ValueError) as error:
        raise UnsupportedError from error


def to_numpy(tensor: Any) -> Array:
    if tensor.dtype == torch.bfloat16:
        return to_numpy(tensor.view(torch.int16)).view(get_dtype("bfloat16"))
    return np.asarray(tensor.numpy())


def prepare_op(name: str, arguments: Sequence[Any]) -> Implementation:
    """Return the equivalent of the cwise op `name` on `arguments`, or raise UnsupportedError."""
    # Cloning moves each operand into memory that PyTorch's allocator has aligned.
    operands = [x.clone() if torch.is_tensor(x) else x for x in map(to_torch, arguments)]
    call = partial(get_torch_function(name), *operands)
    try:
        call()
    except (RuntimeError, TypeError) as error:
        raise UnsupportedError from error
    return Implementation(call, to_numpy)
