"""Gradient ops, compared with mpmath, and with autograd at non-differentiable points."""

from functools import partial

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OPS
from mpmath import mp

from tests.support.mpmath_reference import assert_within_bound
from tests.support.samples import (
    FLOATS,
    WIDE_FLOATS,
    assert_same,
    parametrize_dtype,
    sample_values,
    widen_half,
)
from tools.accuracy.sampling import GRADIENT_ROOTS


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def gelu_tanh(x):
    return x * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + mp.mpf("0.044715") * x**3))) / 2


# The formulas of the PyTorch manual. A high working precision compensates for their cancellation.
TEXTBOOK_FORMULAS = {
    "sigmoid": sigmoid,
    "tanh": mp.tanh,
    "softplus": lambda x: mp.log(1 + mp.exp(x)),
    "log_sigmoid": lambda x: mp.log(sigmoid(x)),
    "silu": lambda x: x * sigmoid(x),
    "mish": lambda x: x * mp.tanh(mp.log(1 + mp.exp(x))),
    "gelu": lambda x: x * (1 + mp.erf(x / mp.sqrt(2))) / 2,
    "gelu_tanh": gelu_tanh,
    "leaky_relu": lambda x, alpha: x if x > 0 else alpha * x,
    "elu": lambda x, alpha: x if x > 0 else alpha * (mp.exp(x) - 1),
    "hardsigmoid": lambda x: min(max(x + 3, 0), 6) / mp.mpf(6),
    "hardswish": lambda x: x * min(max(x + 3, 0), 6) / 6,
}
each_activation = pytest.mark.parametrize("name", TEXTBOOK_FORMULAS)


def test_every_gradient_is_tested_here():
    gradients = {name.removesuffix("_grad") for name in OPS if name.endswith("_grad")}
    assert gradients == {*TEXTBOOK_FORMULAS, "relu", "relu6"}


@each_activation
@parametrize_dtype(WIDE_FLOATS)
def test_an_op_and_its_gradient_match_the_textbook(name, dtype, rng):
    near_roots = -np.outer(
        GRADIENT_ROOTS, [1, 1 + 2e-16, 1 - 2e-16, 1 + 1e-12, 1 + 1e-6, 0.999, 1.05, 0.7]
    ).ravel()
    x = np.concatenate([rng.uniform(-5, 5, 24), rng.uniform(-14, 14, 12), near_roots]).astype(dtype)
    operands = [x] + [rng.uniform(-2, 2, x.size).astype(dtype) for _ in OPS[name].defaults]

    def differentiate(x, *options):
        step = mp.ldexp(1, -100)
        formula = TEXTBOOK_FORMULAS[name]
        return (formula(x + step, *options) - formula(x - step, *options)) / (2 * step)

    slopes = getattr(cw, f"{name}_grad")(np.ones_like(x), *operands)
    with mp.workprec(600):
        assert_within_bound(
            OPS[name], TEXTBOOK_FORMULAS[name], getattr(cw, name)(*operands), *operands
        )
        assert_within_bound(OPS[f"{name}_grad"], differentiate, slopes, *operands)


@each_activation
@parametrize_dtype(FLOATS)
@np.errstate(all="ignore")
def test_grad_multiplies_the_slope_once(name, dtype, rng):
    op = getattr(cw, f"{name}_grad")
    x, grad = sample_values(dtype, 999, rng), (8 * rng.standard_normal(999)).astype(dtype)
    options = [np.full_like(x, default) for default in OPS[name].defaults]
    slope = op(np.ones_like(widen_half(x)), widen_half(x), *map(widen_half, options))
    # Adding 0 turns -0 into +0: where the slope is zero the op selects +0, as relu_grad does.
    expected = (widen_half(grad) * slope).astype(dtype)
    assert_same(cw.add(op(grad, x, *options), 0), cw.add(expected, 0), [grad, x])


@each_activation
@parametrize_dtype(FLOATS)
def test_slopes_at_infinity_and_nan_propagation(name, dtype):
    at_minus_inf, at_inf = {
        "sigmoid": (0, 0),
        "tanh": (0, 0),
        "hardsigmoid": (0, 0),
        "log_sigmoid": (1, 0),
        "leaky_relu": (0.01, 1),
    }.get(name, (0, 1))
    x, expected = np.array(
        [[-np.inf, np.inf, np.nan] * 23, [at_minus_inf, at_inf, np.nan] * 23], dtype
    )
    np.testing.assert_array_equal(
        widen_half(getattr(cw, f"{name}_grad")(np.ones_like(x), x)), widen_half(expected)
    )


@pytest.mark.parametrize(
    ("name", "x"), [("hardsigmoid", -4), ("hardsigmoid", 3), ("hardswish", -3)]
)
@parametrize_dtype(FLOATS)
def test_zero_slope_gives_zero_for_an_infinite_grad(name, x, dtype):
    result = getattr(cw, f"{name}_grad")(np.full(67, np.inf, dtype), np.full(67, x, dtype))
    assert_same(result, np.zeros(67, dtype))


@parametrize_dtype(WIDE_FLOATS)
def test_elu_grad_with_large_alpha_avoids_intermediate_underflow(dtype, rng):
    info = np.finfo(dtype)
    x = (np.log(2) * info.minexp * rng.uniform(0.99, 2.2, 67)).astype(dtype)
    alpha = np.full_like(x, info.max / 3)
    result = cw.elu_grad(np.ones_like(x), x, alpha)
    assert_within_bound(OPS["elu_grad"], lambda x, alpha: alpha * mp.exp(x), result, x, alpha)


@pytest.mark.parametrize("name", [*TEXTBOOK_FORMULAS, "relu", "relu6"])
def test_matches_autograd_including_non_differentiable_points(name, rng):
    torch = pytest.importorskip("torch")
    functional = torch.nn.functional
    forward = {
        "log_sigmoid": functional.logsigmoid,
        "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    }.get(name) or getattr(functional, name)
    x = np.concatenate([np.linspace(-5, 5, 2001), [0.0, -0.0, -3, 3, 6]])
    grad = rng.uniform(-1, 1, x.size)
    tensor = torch.tensor(x, requires_grad=True)
    result = forward(tensor)
    result.backward(torch.tensor(grad))
    assert_close = partial(np.testing.assert_allclose, rtol=0, atol=1e-7)
    assert_close(getattr(cw, name)(x), result.detach().numpy())
    assert_close(getattr(cw, f"{name}_grad")(grad, x), tensor.grad.numpy())
