"""PyTorch CUDA tensors. With the simulator, a CPU tensor subclass reports `is_cuda`."""

import sys
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

torch = pytest.importorskip("torch")


@pytest.fixture
def to_gpu(gpu, monkeypatch):
    if not gpu.simulator:
        if not torch.cuda.is_available():
            pytest.skip("this PyTorch has no CUDA")
        return torch.Tensor.cuda

    class FakeCudaTensor(torch.Tensor):
        is_cuda = True

        def get_device(self):
            return 0

        def data_ptr(self):
            start = (storage := self.untyped_storage()).data_ptr()
            gpu.simulator.external_address_ranges.append((start, start + storage.nbytes()))
            return super().data_ptr()

        def cpu(self):
            return self.as_subclass(torch.Tensor)

    monkeypatch.setattr(
        "cwise._interop.torch_memory.SUPPORTED_TENSOR_CLASSES", {torch.Tensor, FakeCudaTensor}
    )
    stream = SimpleNamespace(cuda_stream=1234)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda index: stream)
    monkeypatch.setattr(torch.cuda, "device", gpu.cupy.cuda.Device)
    monkeypatch.setattr(gpu.simulator, "external_address_ranges", [])
    return lambda tensor: tensor.clone().as_subclass(FakeCudaTensor)


def assert_same_tensor(result, expected):
    assert result.is_cuda
    torch.testing.assert_close(result.cpu(), expected, rtol=0, atol=0, check_stride=True)


@pytest.mark.parametrize("dtype", [torch.int8, torch.bfloat16, torch.float32])
def test_tensor_inputs_return_tensors(to_gpu, dtype):
    x = torch.arange(-60, 60).reshape(2, 3, 4, 5).to(dtype, memory_format=torch.channels_last)
    fused = cw.fuse(lambda x: x * 3 > x[0])
    for function in (cw.relu, fused, lambda x: cw.astype(x, torch.bfloat16)):
        assert_same_tensor(function(to_gpu(x)), function(x))


def test_a_0_d_tensor_on_the_cpu_is_a_scalar(to_gpu):
    x = torch.arange(3.0)
    for function in (cw.multiply, cw.fuse(lambda x, rate: x * rate)):
        assert_same_tensor(function(to_gpu(x), torch.tensor(2.0)), x * 2)


def test_a_fused_update_is_one_kernel(gpu, to_gpu):
    @cw.fuse
    def apply_gradient(w, grad):
        w -= cw.astype(cw.astype(grad, torch.float32) * 0.25, w.dtype)

    w = to_gpu(torch.ones(3, dtype=torch.bfloat16))
    with gpu.expect_one_kernel():
        apply_gradient(w, w)
    assert_same_tensor(w, torch.full((3,), 0.75, dtype=torch.bfloat16))


def test_writing_out_increments_the_tensor_version(to_gpu):
    x = to_gpu(torch.tensor([-1.0, 2.0]))
    version = x._version
    assert cw.relu(x, out=x) is x
    assert x._version > version
    assert_same_tensor(x, torch.tensor([0.0, 2.0]))


def test_zero_divisor_leaves_out_unchanged(to_gpu):
    x = to_gpu(torch.tensor([4, 0, 2]))
    with pytest.raises(ZeroDivisionError, match="at index 1"):
        cw.floor_divide(8, x, out=x)
    assert x.tolist() == [4, 0, 2]


def test_kernel_runs_on_the_current_pytorch_stream(simulator, to_gpu):
    cw.relu(to_gpu(torch.ones(3)))
    assert [launch.stream.ptr for launch in simulator.launches] == [1234]


def test_kernel_is_ordered_after_queued_work_on_a_side_stream(gpu, to_gpu):
    if gpu.simulator:
        pytest.skip("the simulator's streams are synchronous")
    x = to_gpu(torch.zeros(2**26))
    cw.negative(x)  # compile now, or the stream would drain during compilation
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(200):
            x += 1
        assert cw.negative(x).eq(-200).all()


def test_unsupported_operands_raise(gpu, to_gpu):
    x = to_gpu(torch.ones(3))
    for other, message in [
        (torch.ones(3), "cannot mix tensors on"),
        (np.ones(3), "cannot mix GPU arrays"),
        (*gpu.to_device(np.ones(3)), "cannot mix GPU arrays"),
        (to_gpu(torch.ones(3)).requires_grad_(), "requires grad"),
        (to_gpu(torch.ones(3, dtype=torch.complex64)), "has dtype torch.complex64"),
        (x._neg_view(), "must have strided storage"),
    ]:
        with pytest.raises(TypeError, match=message):
            cw.add(x, other)


def test_import_error_names_cupy(to_gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    for name in [name for name in sys.modules if name.startswith("cwise._cuda")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=r"relu: a tensor on a GPU needs CuPy"):
        cw.relu(to_gpu(torch.ones(3)))
