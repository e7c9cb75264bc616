"""PyTorch tensors on the CPU."""

import cwise as cw
import numpy as np
import pytest

from tests.support.multi_output import divide_both
from tests.support.processes import get_script_output

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.integration


def assert_same(result, expected):
    assert type(result) is torch.Tensor
    torch.testing.assert_close(result, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "name",
    ["int8", "uint8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"],
)
def test_dtypes_and_layouts_match_torch(name):
    x = torch.arange(-60, 60).reshape(10, 12).to(getattr(torch, name))
    for view in x, x.T, x[::3, 1::2], x[:1].expand(5, 12), x[:0], x[7, 3]:
        assert_same(cw.relu(view), torch.relu(view))
        assert_same(cw.multiply(view, 3), view * 3)
        assert_same(cw.less(view, 5), view < 5)


def test_numpy_operands_and_torch_dtypes():
    x = torch.tensor([1.0, 2.001])
    assert_same(cw.add(np.float32([1, 2]), x), x + torch.tensor([1, 2]))
    assert_same(cw.astype(x, torch.bfloat16), x.bfloat16())
    assert_same(cw.add(x, 1, dtype=torch.float64), x.double() + 1)
    ml_dtypes = pytest.importorskip("ml_dtypes")
    assert_same(cw.astype(x, ml_dtypes.bfloat16), x.bfloat16())
    assert_same(cw.add(x.bfloat16(), np.ones(2, ml_dtypes.bfloat16)), x.bfloat16() + 1)
    with pytest.raises(TypeError, match=r"astype: .*longdouble"):
        cw.astype(x, np.longdouble)


def test_a_torch_dtype_needs_a_tensor():
    with pytest.raises(TypeError, match=r"astype: .*tensor"):
        cw.astype(np.ones(2), torch.bfloat16)


def test_bfloat16_needs_no_ml_dtypes():
    script = """
import sys, cwise as cw, torch
sys.modules["ml_dtypes"] = None
print(cw.relu(torch.tensor([-1, 1.5], dtype=torch.bfloat16)))
"""
    assert get_script_output(script) == "tensor([0.0000, 1.5000], dtype=torch.bfloat16)"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_out_and_where_accept_tensors(dtype):
    x = torch.tensor([-1, -2, 3], dtype=dtype)
    assert cw.negative(x, out=x, where=x > -2) is x
    assert x.tolist() == [1, -2, -3]
    out = np.zeros(3)
    assert cw.abs(x, out=out) is out
    assert out.tolist() == [1, 2, 3]


def test_multiple_results_and_a_zero_divisor():
    x = torch.tensor([7, 0, -7])
    for result, expected in zip(divide_both(x, 2), (x // 2, x % 2), strict=True):
        assert_same(result, expected)
    with pytest.raises(ZeroDivisionError, match="at index 1"):
        cw.floor_divide(1, x, out=x)
    assert x.tolist() == [7, 0, -7]


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
def test_tensors_that_require_grad_raise():
    weight, without_grad = torch.nn.Parameter(torch.ones(2)), torch.ones(2)
    forward_ad = torch.autograd.forward_ad
    with forward_ad.dual_level():
        for x in weight, weight.bfloat16(), forward_ad.make_dual(without_grad, without_grad):
            with pytest.raises(TypeError, match="relu: a tensor requires grad"):
                cw.relu(x)
    with pytest.raises(TypeError, match="requires grad"):
        cw.relu(without_grad, out=weight)


def test_autograd_detects_a_write_to_a_saved_tensor():
    weight, x = torch.ones(2, requires_grad=True), torch.ones(2)
    loss = (weight * x).sum()
    cw.negative(x, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.to("meta"),
        lambda x: x.to_sparse(),
        lambda x: x.to(torch.complex64),
        lambda x: x.to(torch.float8_e5m2),
        lambda x: x.to(torch.complex64).conj().imag,  # a view with the lazy negation bit set
    ],
)
def test_unsupported_devices_layouts_and_dtypes_raise(convert):
    with pytest.raises(TypeError, match="relu: "):
        cw.relu(convert(torch.ones(2)))


def test_mixing_a_tensor_and_a_masked_array_raises():
    with pytest.raises(TypeError, match="add: cannot mix MaskedArray and Tensor"):
        cw.add(torch.ones(2), np.ma.ones(2))


def test_storage_of_traced_and_transformed_tensors_is_never_read():
    from torch.fx.experimental.proxy_tensor import make_fx

    x, fused = torch.linspace(-1, 1, 2**16), cw.fuse(lambda x: x * 2 + 1)
    for transform in (torch.func.functionalize, torch.vmap, make_fx):
        with pytest.raises(TypeError, match="relu: PyTorch is tracing or transforming"):
            transform(lambda x: cw.relu(x))(x)
    assert torch.equal(torch.func.functionalize(fused)(x), x * 2 + 1)
    assert torch.equal(make_fx(lambda x: fused(x))(x)(-x), -x * 2 + 1)
    with pytest.raises(TypeError, match="must have strided storage"):
        cw.relu(torch._to_functional_tensor(x))
