"""softmax, log_softmax, logsumexp, layer_norm and rms_norm, compared with longdouble formulas."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.reduction_table import NORMALIZATIONS

from tests.support.fusion import get_pass_sizes
from tests.support.reduction_cases import SHAPES, randomize_layout

NORMALIZATION_NAMES = [definition.name for definition in NORMALIZATIONS]
f32 = np.float32


def compute_reference_and_bound(name, x, axis):
    """Return the longdouble result and the documented error bound, in units of machine epsilon."""
    x = x.astype(np.longdouble)
    if name.endswith("norm"):
        x = x - x[..., :1] if name == "layer_norm" else x
        x = x - x.mean(-1, keepdims=True) if name == "layer_norm" else x
        y = x / np.sqrt((x * x).mean(-1, keepdims=True) + (1e-5 if name == "layer_norm" else 1e-6))
        return y, 8 * np.maximum(abs(y), name == "layer_norm")
    maximum = x.max(axis, keepdims=True)
    shifted = x - maximum
    non_maximum_sum = np.where(shifted < 0, np.exp(shifted), 0).sum(axis, keepdims=True)
    log_sum = np.log1p(non_maximum_sum + ((shifted == 0).sum(axis, keepdims=True) - 1))
    distance_to_second_largest = -np.where(shifted < 0, shifted, shifted.min()).max(
        axis, keepdims=True
    )
    if name == "softmax":
        return np.exp(shifted - log_sum), (8 - shifted) * np.exp(shifted - log_sum)
    if name == "log_softmax":
        return shifted - log_sum, (8 + distance_to_second_largest) * (log_sum - shifted)
    bound = (8 + distance_to_second_largest) * (abs(maximum) + log_sum)
    return (maximum + log_sum).squeeze(axis), bound.squeeze(axis)


@pytest.mark.parametrize("name", NORMALIZATION_NAMES)
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_bound_holds_for_each_shape_and_layout(name, dtype, rng):
    if dtype is np.float64 and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("longdouble is not more precise than float64 on this platform")
    for shape in SHAPES:
        x = rng.standard_normal(shape) * rng.choice([0.1, 1, 8]) + rng.choice([0, 0, 1000])
        x, axis = randomize_layout(rng, x.astype(dtype)), int(rng.integers(len(shape)))
        actual = getattr(cw, name)(x, **({} if name.endswith("norm") else {"axis": axis}))
        exact, bound = compute_reference_and_bound(name, x, axis)
        assert (actual.dtype, actual.shape) == (dtype, exact.shape)
        info = np.finfo(dtype)
        assert (abs(actual - exact) <= bound * info.eps + info.tiny).all(), (shape, axis)


@pytest.mark.parametrize(
    ("name", "x", "keywords", "expected"),
    [
        ("log_softmax", f32([31, 6, 4]), {}, [-1.5767472e-11, -25, -27]),
        ("log_softmax", f32([4e9] * 3), {}, [-1.0986123] * 3),
        ("logsumexp", np.float64([-52, 0, -53]), {}, 3.570547075118572e-23),
        ("logsumexp", f32([-np.inf] * 3), {}, -np.inf),
        ("logsumexp", 3.0, {}, 3),
        ("logsumexp", f32([1, np.inf]), {}, np.inf),
        ("logsumexp", f32([np.nan, np.inf]), {}, np.nan),
        ("logsumexp", np.empty((0, 2), f32), {"axis": 0}, [-np.inf] * 2),
        ("softmax", f32([-np.inf] * 40 + [1, 2]), {}, [0] * 40 + [0.26894143, 0.7310586]),
        ("softmax", f32([[-np.inf] * 2, [1, np.inf], [1, np.nan]]), {}, [[np.nan] * 2] * 3),
        ("softmax", f32([-3e38, 3e38]), {}, [0, 1]),
        ("softmax", np.int8([0, 0]), {}, [0.5, 0.5]),
        ("layer_norm", f32([250000, 250001, 250005]), {}, [-0.9258191, -0.46290955, 1.3887286]),
        ("layer_norm", f32([777.7] * 300), {}, [0] * 300),
        ("layer_norm", f32([3e38] * 300), {}, [0] * 300),
        ("layer_norm", f32([-2e25, 0, 5e25]), {}, [-1.0190493, -0.33968315, 1.3587325]),
        ("layer_norm", f32([1, 3]), {"weight": [2, 3], "bias": 1, "eps": 0}, [-1, 4]),
        ("rms_norm", f32([1e-30, -1e-30]), {"eps": 0}, [1, -1]),
        ("rms_norm", np.float64([1e300, -1e300]), {}, [1, -1]),
        ("rms_norm", np.float16([900, -1200, 3]), {"eps": 1e-5}, [1.039, -1.386, 0.003464]),
    ],
)
def test_hard_cases_match_expected_values(name, x, keywords, expected):
    actual = getattr(cw, name)(x, **keywords)
    np.testing.assert_allclose(actual, expected, 3 * np.finfo(actual.dtype).eps)


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "layer_norm", "rms_norm"])
@pytest.mark.parametrize("shape", [(500, 10), (33, 768), (3, 5000), (200_000,)])
def test_in_place_is_one_pass_and_any_overlap_is_safe(name, shape, rng):
    op, x = getattr(cw, name), rng.standard_normal(shape).astype(f32)
    expected, overlapping = op(x), x.copy()
    assert get_pass_sizes(op, x, out=x) == [x.size]
    np.testing.assert_array_equal(x, expected)
    np.testing.assert_array_equal(op(overlapping, out=overlapping[::-1]), expected)


@pytest.mark.parametrize("shape", [(500, 10), (33, 200), (3, 5000), (200, 1)])
def test_layer_norm_applies_weight_and_bias(shape, rng):
    x, weight, bias = rng.standard_normal(shape), *rng.standard_normal((2, shape[1]))
    np.testing.assert_array_equal(cw.layer_norm(x, weight, bias), cw.layer_norm(x) * weight + bias)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"weight": np.ones(2)}, "weight has shape"), ({"eps": -1}, "eps must be")],
)
def test_an_error_writes_nothing(keywords, message):
    x = np.ones((2, 3))
    with pytest.raises(ValueError, match=f"layer_norm: {message}"):
        cw.layer_norm(x, out=x, **keywords)
    assert x.all()
