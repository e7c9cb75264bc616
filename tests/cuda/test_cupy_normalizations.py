"""softmax, log_softmax, logsumexp, layer_norm and rms_norm on CuPy arrays, against the CPU."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.reduction_table import NORMALIZATIONS

from tests.cuda.cpu_comparison import get_significant_strides
from tests.cuda.test_call_semantics import create_layout_variants
from tests.support.samples import BFLOAT16, assert_same

OPS = [getattr(cw, definition.name) for definition in NORMALIZATIONS]
OPS_WITH_AXIS = [cw.softmax, cw.log_softmax, cw.logsumexp]
parametrize_op = pytest.mark.parametrize("op", OPS, ids=lambda op: op.__name__)


def assert_close(actual, expected):
    """Assert equal dtypes, shapes, infinities and NaNs, and a small error in the other elements.

    A 16-bit result is rounded from float32 on both devices, so it may differ by only 1 ULP.
    """
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    eps = 2.0**-7 if expected.dtype == BFLOAT16 else np.finfo(expected.dtype).eps
    rtol = float(eps) * (1 if expected.itemsize == 2 else 32)
    atol = 16 * np.finfo(np.float64 if expected.itemsize == 8 else np.float32).eps
    np.testing.assert_allclose(actual.astype(np.float64), expected.astype(np.float64), rtol, atol)


def assert_calls_match_cpu(gpu, calls):
    """Compare the values and layouts of the results of `(op, inputs, keywords)` calls."""
    gpu.precompile(calls)
    for op, inputs, keywords in calls:
        device_values = gpu.to_device(*inputs, *keywords.values())
        device_keywords = dict(zip(keywords, device_values[len(inputs) :], strict=True))
        result = op(*device_values[: len(inputs)], **device_keywords)
        expected = op(*inputs, **keywords)
        assert_close(gpu.to_host(result), expected)
        assert get_significant_strides(result) == get_significant_strides(expected)
        assert result is device_keywords.get("out", result)
        for host_value, device_value in zip(inputs, device_values, strict=False):
            if isinstance(host_value, np.ndarray) and "out" not in keywords:
                assert_same(gpu.to_host(device_value), host_value)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "int64", "float16", BFLOAT16, "float32", "float64"], ids=str
)
def test_dtypes_match_the_cpu(gpu, dtype, rng):
    x = rng.uniform(-4, 4, (5, 33)).astype(dtype)
    assert_calls_match_cpu(gpu, [(op, [x], {}) for op in OPS])


def test_axis_and_keepdims_match_cpu(gpu, rng):
    x, axes = rng.standard_normal((3, 1, 4, 5), np.float32), [0, 1, -2, (0, 3), (3, 1), None]
    calls = [(op, [x], {"axis": axis}) for op in OPS_WITH_AXIS for axis in axes]
    calls += [(cw.logsumexp, [x], {"axis": axis, "keepdims": True}) for axis in axes]
    assert_calls_match_cpu(gpu, calls)


def test_every_input_layout_matches_cpu(gpu, rng):
    inputs = create_layout_variants(rng, np.dtype("float32"))[:-1]
    calls = [(cw.log_softmax, [x], {}) for x in inputs]
    calls += [(cw.logsumexp, [x], {"axis": -1}) for x in inputs[:3]]
    assert_calls_match_cpu(gpu, calls)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_special_values_match_cpu(gpu, dtype):
    inf, nan, largest = np.inf, np.nan, np.finfo(dtype).max
    rows = [
        [-inf, -inf, -inf],
        [-inf, 1, 2],
        [1, inf, 2],
        [inf, inf, -inf],
        [nan, 1, 2],
        [1, inf, nan],
        [-largest, 0, largest],
        [largest, largest, largest],
        [0, 0, 0],
    ]
    x = np.array(rows, dtype)
    calls = [(op, [x], {"axis": -1} if op in OPS_WITH_AXIS else {}) for op in OPS]
    calls += [
        (cw.logsumexp, [row], {}) for row in x
    ]  # CuPy has a separate path for full reductions
    assert_calls_match_cpu(gpu, calls)


@pytest.mark.parametrize(
    ("op", "x", "keywords", "expected"),
    [
        (cw.log_softmax, np.float32([31, 6, 4]), {}, [-1.5767472e-11, -25, -27]),
        (cw.layer_norm, np.float32([250000, 250001, 250005]), {}, [-0.925819, -0.46291, 1.388729]),
        (cw.layer_norm, np.float32([777.7] * 300), {}, [0] * 300),
        (cw.rms_norm, np.float32([1e-30, -1e-30]), {"eps": 0}, [1, -1]),
        (cw.rms_norm, np.float32([1e-42, -1e-42]), {"eps": 0}, [1, -1]),
        (cw.rms_norm, np.float16([900, -900]), {}, [1, -1]),
        (cw.softmax, np.zeros(2**17, np.float16), {}, 2.0**-17),
    ],
)
def test_no_cancellation_overflow_or_underflow(gpu, op, x, keywords, expected):
    np.testing.assert_allclose(gpu.call(op, x, **keywords), expected, rtol=2e-6)


def test_float32_error_does_not_grow_with_the_axis_length(gpu):
    x = np.full((2**16, 2), -0.1, np.float32)
    x[0] = 0
    expected = cw.softmax(x.astype(np.float64), 0)
    np.testing.assert_allclose(gpu.call(cw.softmax, x, 0), expected, rtol=8 * 2.0**-23)


def test_weight_bias_and_eps(gpu, rng):
    x, weight, bias = rng.standard_normal((6, 9), np.float32), *rng.uniform(1, 2, (2, 9))
    calls = [
        (cw.layer_norm, [x, weight.astype(np.float32)], {}),
        (cw.layer_norm, [x, 0.1], {"bias": bias.astype(np.float16), "eps": 0.5}),
        (cw.layer_norm, [x.astype(np.float16), np.float32(0.1), 3], {}),
        (cw.rms_norm, [x, weight], {}),
        (cw.rms_norm, [x, weight[:6, None]], {"eps": 0}),
    ]
    assert_calls_match_cpu(gpu, calls)


@parametrize_op
def test_out_may_have_another_dtype_or_overlap_x(gpu, op, rng):
    keywords = {"axis": -1} if op in OPS_WITH_AXIS else {}
    a, b, c = (rng.standard_normal((40, 130), np.float32) for _ in range(3))
    outs = [np.zeros(a.shape, np.float16), b, c[::-1]]
    if op is cw.logsumexp:
        outs = [out[:, 0] for out in outs]
    calls = [(op, [x], keywords | {"out": out}) for x, out in zip((a, b, c), outs, strict=True)]
    assert_calls_match_cpu(gpu, calls)


def test_out_may_be_a_tuple_of_one_array(gpu):
    x, out = gpu.to_device(np.zeros(4), np.zeros(4))
    assert cw.softmax(x, out=(out,)) is out
    assert_close(gpu.to_host(out), np.full(4, 0.25))


def test_empty_and_0_d_inputs(gpu):
    empty, scalar = np.empty((0, 3), np.float16), np.array(3, np.float32)
    calls = [(op, [x], {}) for op in OPS for x in (empty, np.empty((3, 0), np.int8))]
    calls += [
        (cw.logsumexp, [empty], {"axis": 0, "keepdims": True}),
        (cw.logsumexp, [empty], {"axis": 0, "out": np.zeros(3)}),
        (cw.logsumexp, [scalar], {}),
        (cw.logsumexp, [scalar], {"keepdims": True}),
    ]
    assert_calls_match_cpu(gpu, calls)


def test_invalid_arguments_raise_and_write_nothing(gpu):
    host = np.ones((2, 3), np.float32)
    x, vector, scalar, integers, larger, complex_x = gpu.to_device(
        host, np.ones(2), np.array(1.0), np.ones((2, 3), int), np.ones((4, 2, 3)), host + 0j
    )
    for call, error, message in [
        (lambda: cw.softmax(x, 2, out=x), np.exceptions.AxisError, "axis 2"),
        (lambda: cw.softmax(x, (), out=x), ValueError, "softmax: axis"),
        (lambda: cw.softmax(scalar), ValueError, "softmax: "),
        (lambda: cw.softmax(complex_x), TypeError, "softmax: x .*complex64"),
        (lambda: cw.softmax(x, out=larger), ValueError, r"out has shape \(4, 2, 3\)"),
        (lambda: cw.softmax(x, out=integers), TypeError, "softmax: .*int64"),
        (lambda: cw.softmax(x, out=host), TypeError, "cannot mix GPU arrays with out"),
        (lambda: cw.softmax(host, out=x), TypeError, "softmax: out"),
        (lambda: cw.rms_norm(x, host, out=x), TypeError, "cannot mix GPU arrays with weight"),
        (lambda: cw.rms_norm(host, x), TypeError, "rms_norm: .*GPU"),
        (lambda: cw.layer_norm(x, bias=vector, out=x), ValueError, "layer_norm: bias"),
        (lambda: cw.layer_norm(x, eps=-1, out=x), ValueError, "layer_norm: eps"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert_same(gpu.to_host(x), host)


def test_fused_function_may_call_a_normalization_op(gpu, rng):
    fused = cw.fuse(lambda x, weight: cw.softmax(cw.rms_norm(x * 2, weight + 1)) + 1)
    assert_calls_match_cpu(gpu, [(fused, [rng.standard_normal((4, 9)), rng.random(9)], {})])


def test_data_array_with_cupy_data(gpu):
    xarray = pytest.importorskip("xarray")
    result = cw.softmax(xarray.DataArray(*gpu.to_device(np.zeros((2, 4))), dims=("a", "b")))
    assert result.dims == ("a", "b")
    assert_close(gpu.to_host(result.data), np.full((2, 4), 0.25))


def test_all_kernels_use_the_operand_device_and_current_stream(simulator, gpu):
    with gpu.cupy.cuda.Device(1):
        (x,) = gpu.to_device(np.ones((2, 3)))
    gpu.cupy.cuda.Stream.synchronization_count = 0
    with gpu.cupy.cuda.Stream() as stream:
        assert cw.softmax(x).device.id == 1
    assert {(launch.device, launch.stream) for launch in simulator.launches} == {(1, stream)}
    assert len(simulator.launches) == 4  # max, exp(x - max), sum, multiply
    assert gpu.cupy.cuda.Stream.synchronization_count == 0
