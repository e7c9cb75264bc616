"""Fused functions propagate the masks of `np.ma` arrays as NumPy does."""

import cwise as cw
import numpy as np
import pytest

from tests.support.outcomes import compare_with_eager


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_domain_errors_are_masked_as_in_numpy():
    x = np.ma.array([0.0, -1, 1, 2])
    for eager in (lambda a: (1 / a).mean(), lambda a: (np.log(a + 0) * 2).mean()):
        assert cw.fuse(eager)(x) == eager(x)


def test_guarded_division_with_a_reduction_in_the_other_branch():
    guarded = cw.fuse(lambda a, b: np.where(b != 0, a // b, np.max(a)))
    assert guarded(np.ma.array([4, 6]), np.ma.array([0, 2])).tolist() == [6, 3]


def test_where_may_alias_the_mask_of_an_output():
    first, second = np.ma.array([0.0, 0, 0], mask=[1, 1, 0]), np.ma.zeros(3)
    pair = cw.fuse(lambda x: (x + 1, x + 2))
    pair(np.arange(3.0), out=(first, second), where=first.mask)
    assert (first.tolist(), second.tolist()) == ([1, 2, 0], [2, 3, 0])
    with pytest.raises(ValueError, match="share memory"):
        pair(np.arange(3.0), out=(second, second))


def test_dask_accepts_the_masked_constant():
    x = pytest.importorskip("dask.array").arange(4, chunks=2)
    assert cw.where(x > 1, x, np.ma.masked).compute().tolist() == [None, None, 2, 3]


class TestMaskPropagation:
    def test_mean_skips_masked_elements(self, size):
        m = np.ma.array(np.tile([1, 50, 3], size), mask=np.tile([0, 1, 0], size))
        assert compare_with_eager(lambda m: np.asanyarray(m).mean(), m, must_fuse=False) == 2
        assert compare_with_eager(lambda m: np.asanyarray(m * 2).mean(), m, must_fuse=False) == 4

    @pytest.mark.parametrize("divisor", [0, np.zeros(1)])
    def test_a_float_division_by_zero_is_masked(self, x, divisor):
        assert compare_with_eager(
            lambda m, d: m // d, np.ma.array(x, mask=x > 200), divisor, must_fuse=False
        ).mask.all()
