"""Results follow the current settings of pandas and PyTorch."""

import itertools

import cwise as cw
import numpy as np
import pytest

from tests.support.outcomes import assert_same_outcome, each_size

pytestmark = pytest.mark.integration


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("row_count", [1_000, 1_000_001])
@pytest.mark.parametrize("uses_numexpr", [True, False])
@pytest.mark.parametrize("dtype", ["?", "i2", "i4", "i8", "f4", "f8"])
def test_series_operators_match_pandas_with_numexpr(dtype, uses_numexpr, row_count):
    pd = pytest.importorskip("pandas")
    pytest.importorskip("numexpr")
    series = pd.Series(np.resize([30_000, 0.1, 3], row_count).astype(dtype))
    functions = [
        lambda s: s * 100_000,
        lambda s: s * 0.5,
        lambda s: s > 0.1,
        lambda s: s + s,
        lambda s: np.multiply(s, 100_000),
        lambda s: s / 4,
        lambda s: s**2,
    ]
    # Left to pandas: ops that it may dispatch to numexpr, bool ** 2, and int16 * 100_000 (raises).
    must_fuse = not uses_numexpr and dtype not in ("?", "i2")
    with pd.option_context("compute.use_numexpr", uses_numexpr):
        for function in functions:
            assert_same_outcome(function, series, must_fuse=must_fuse)
        for scalar in (np.int8(100), np.float32(2), np.float16(0.5)):
            assert_same_outcome(lambda s, x: s * x, series, scalar, must_fuse=False)


@each_size
def test_division_follows_the_default_dtype(torch, size):
    fused, x = cw.fuse(lambda x: x / x), torch.ones(size, dtype=torch.int64)
    try:
        for dtype in (torch.float64, torch.float32, torch.float64):
            torch.set_default_dtype(dtype)
            assert fused(x).dtype == dtype
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("shape", [(2, 3, 4, 1), (1, 3, 4, 2), (2, 1, 1, 3), (2, 3, 4, 2)])
def test_result_has_pytorch_strides(torch, shape, defer_all_ops):
    functions = [lambda x, y: x * 2, lambda x, y: (x + y) * x, lambda x, y: -y + x[..., :1] * 2]
    for axes, function in itertools.product(itertools.permutations(range(4)), functions):
        x = torch.ones(shape).permute(axes)
        for y in (x, torch.ones(x.shape), torch.ones(x.shape[-1]), torch.ones(1, *x.shape)):
            assert cw.fuse(function)(x, y).stride() == function(x, y).stride(), axes


@each_size
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torch_compile_traces_through_a_fused_function(torch, size):
    fused = cw.fuse(lambda x: x * 2 + 1)

    class Layer(torch.nn.Module):
        @cw.fuse
        def forward(self, x):
            return x * 2 + 1

    for target in (lambda x: fused(x + 1) - 2, Layer(), fused):
        for fullgraph in (False, True):
            torch.compiler.reset()
            compiled = torch.compile(target, backend="eager", fullgraph=fullgraph)
            assert compiled(torch.ones(size)).tolist() == [3] * size
