"""NumPy's other names and parameters of the element-wise ops, eagerly and in a fused function."""

import cwise as cw
import numpy as np
import pytest

from tests.support.samples import assert_same, sample_values

CALLS = {
    "mod": lambda xp, x: xp.mod(x * 1, 3),
    "absolute": lambda xp, x: xp.absolute(x * 1),
    "clip": lambda xp, x: xp.clip(x * 1, a_min=1, a_max=3),
    "clip_one_bound": lambda xp, x: xp.clip(x * 1, a_min=None, a_max=3),
    "round": lambda xp, x: xp.round(x * 1, decimals=2),
    "round_positional": lambda xp, x: xp.round(x * 1, -1),
    "nan_to_num": lambda xp, x: xp.nan_to_num(x * 1, nan=-1.5, posinf=7, neginf=np.float64(0.1)),
    "nan_to_inf": lambda xp, x: xp.nan_to_num(x * 1, nan=np.inf),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("dtype", ["i2", "i8", "e", "f", "d", "g"])
def test_spelling_matches_numpy(name, dtype, rng, each_threshold):
    x = (rng.standard_normal(300) * 50).astype(dtype)
    if x.dtype.kind == "f":
        x[:3] = np.nan, np.inf, -np.inf
    with np.errstate(all="ignore"):
        expected = CALLS[name](np, x)
    assert_same(CALLS[name](cw, x), expected)
    assert_same(cw.fuse(CALLS[name])(cw, x), expected)


@pytest.mark.parametrize("decimals", [-400, -30, -2, 0, 5, 23, 100, 400])
def test_round_matches_numpy_for_extreme_decimals(decimals, rng):
    x = sample_values(np.dtype(np.float64), 300, rng)
    with np.errstate(all="ignore"):
        assert_same(cw.round(x, decimals=decimals), np.round(x, decimals))


def test_options_combine_with_the_common_parameters():
    x = np.array([1.26, np.nan, 2.34])
    assert cw.nan_to_num(x, nan=5.55, out=x) is x
    assert cw.round(x, 1, out=x, where=np.array([True, False, True])).tolist() == [1.3, 5.55, 2.3]
    assert_same(cw.round(1.26, decimals=1, dtype=np.float32), np.float32(1.3))
    assert cw.round(np.ones((2, 3)), decimals=1, order="F").flags.f_contiguous


def test_options_preserve_masks_and_labels():
    assert cw.round(np.ma.array([1.26, 2], mask=[0, 1]), decimals=1).tolist() == [1.3, None]
    series = pytest.importorskip("pandas").Series([np.nan, 1], ["a", "b"])
    assert cw.nan_to_num(series, nan=2).to_dict() == {"a": 2, "b": 1}


def test_invalid_options_raise():
    with pytest.raises(TypeError, match=r"round: decimals must be an integer, got 1\.5"):
        cw.round([1.0], decimals=1.5)
    with pytest.raises(TypeError, match="multiple values for argument 'a_min'"):
        cw.clip([1], min=0, a_min=0)
    with pytest.raises(TypeError, match="unexpected keyword argument 'decimals'"):
        cw.floor([1.0], decimals=1)
