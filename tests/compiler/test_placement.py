"""An op joins the fusion group of a reduction if one of the group's loops can compute it."""

import cwise as cw
import numpy as np

from tests.support.fusion import get_pass_sizes
from tests.support.listings import assert_listing, get_listing

X = np.ones((20, 20), np.float32)


def test_producers_and_consumers_join_the_group():
    def compute_softmax(x):
        exponentials = np.exp(x - x.max(1, keepdims=True))
        return exponentials / exponentials.sum(1, keepdims=True)

    listing = get_listing(compute_softmax, X)
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          v2 = subtract(v0, v1) -> float32
          v3 = exp(v2) -> float32
          v4 = sum(v3) -> float32
          v5 = divide(v3, v4) -> float32
          store v5
    """
    assert_listing(listing, expected)


def test_reductions_over_the_same_axes_share_a_group():
    listing = get_listing(lambda x: (x.max(1), x.min(1)), X)
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          v2 = squeeze(v1) -> float32
          v3 = min(v0) -> float32
          v4 = squeeze(v3) -> float32
          store v4, v2
    """
    assert_listing(listing, expected)


def test_reductions_over_different_axes_do_not_share_a_group():
    listing = get_listing(lambda x: (x.max(0), x.max(1)), X)
    expected = """
        pass 1 over shape (20, 20), 2 times
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          v2 = squeeze(v1) -> float32
          store v2
    """
    assert_listing(listing, expected)


def test_reductions_of_different_shapes_do_not_share_a_group():
    listing = get_listing(lambda x, y: (x.max(1), y.max(1)), X, np.ones((20, 30), np.float32))
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          v2 = squeeze(v1) -> float32
          store v2
        pass 2 over shape (20, 30)
          v0 = load float32 (20, 30)
          v1 = max(v0) -> float32
          v2 = squeeze(v1) -> float32
          store v2
    """
    assert_listing(listing, expected)


def test_consumer_of_a_squeezed_leading_axis_joins_the_group():
    listing = get_listing(lambda x: x - x.max(0), X)
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          v2 = squeeze(v1) -> float32
          v3 = subtract(v0, v2) -> float32
          store v3
    """
    assert_listing(listing, expected)


def test_consumer_of_a_squeezed_trailing_axis_does_not_join_the_group():
    """Broadcasting aligns the row maxima with the columns of `x`."""
    listing = get_listing(lambda x: x - x.max(1), X)
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          v2 = squeeze(v1) -> float32
          store v2
        pass 2 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = load float32 (20,)
          v2 = subtract(v0, v1) -> float32
          store v2
    """
    assert_listing(listing, expected)


def test_consumer_with_a_larger_shape_does_not_join_the_group():
    listing = get_listing(lambda x, y: y - x.max(1, keepdims=True), X, np.ones((20, 30), "f4"))
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float32 (20, 20)
          v1 = max(v0) -> float32
          store v1
        pass 2 over shape (20, 30)
          v0 = load float32 (20, 30)
          v1 = load float32 (20, 1)
          v2 = subtract(v0, v1) -> float32
          store v2
    """
    assert_listing(listing, expected)


def test_group_has_at_most_five_dependent_reductions():
    def center_repeatedly(x):
        for _ in range(6):
            x = x - x.max(1, keepdims=True)
        return x

    passes = get_listing(center_repeatedly, X).split("pass ")[1:]
    assert [listing.count("= max(") for listing in passes] == [5, 1]


def test_op_on_a_reduction_of_long_columns_gets_its_own_pass():
    fused = cw.fuse(lambda x: x - x.max(0))
    assert get_pass_sizes(fused, np.ones((64, 4096))) == [1 << 18]
    assert get_pass_sizes(fused, np.ones((512, 512))) == [1 << 18, 1 << 18]
