"""Equal inputs and ops are merged, and dead ops are dropped."""

import cwise as cw
import numpy as np

from tests.support.listings import assert_listing, get_listing

X, Y = np.ones((2, 8), np.float32)


def test_equal_ops_are_merged():
    listing = get_listing(lambda x: np.exp(x * 2.0) + np.exp(x * 2.0), X)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = multiply(v0, 2.0) -> float32
          v2 = exp(v1) -> float32
          v3 = add(v2, v2) -> float32
          store v3
    """
    assert_listing(listing, expected)


def test_cached_schedule_has_the_same_listing():
    def add_equal_terms(x):
        return np.tanh(x - 1.0) * np.tanh(x - 1.0)

    assert get_listing(add_equal_terms, X) == get_listing(add_equal_terms, X)


def test_dead_ops_are_dropped():
    def compute_unused_values(x):
        np.tanh(x)
        unused = np.log(x)  # noqa: F841
        return x + 1.0

    listing = get_listing(compute_unused_values, X)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = add(v0, 1.0) -> float32
          store v1
    """
    assert_listing(listing, expected)


def test_ops_on_distinct_arrays_with_equal_elements_are_not_merged():
    listing = get_listing(lambda x, y: np.exp(x) + np.exp(y), X, Y)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = exp(v0) -> float32
          v2 = load float32 (8,)
          v3 = exp(v2) -> float32
          v4 = add(v1, v3) -> float32
          store v4
    """
    assert_listing(listing, expected)


def test_scalars_are_merged_only_if_type_and_bits_are_equal():
    listing = get_listing(lambda x: x * 0.0 + x * -0.0 + x * 0, X)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = multiply(v0, 0.0) -> float32
          v2 = multiply(v0, -0.0) -> float32
          v3 = add(v1, v2) -> float32
          v4 = multiply(v0, 0) -> float32
          v5 = add(v3, v4) -> float32
          store v5
    """
    assert_listing(listing, expected)


def test_positive_and_negative_zero_give_distinct_results():
    negative, positive = cw.fuse(lambda x: (x * -0.0, x * 0.0))(X)
    assert np.signbit(negative).all()
    assert not np.signbit(positive).any()


def test_operand_order_distinguishes_ops():
    listing = get_listing(lambda x, y: (x - y) * (y - x), X, Y)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = load float32 (8,)
          v2 = subtract(v0, v1) -> float32
          v3 = subtract(v1, v0) -> float32
          v4 = multiply(v2, v3) -> float32
          store v4
    """
    assert_listing(listing, expected)


def test_equal_results_each_get_an_array():
    listing = get_listing(lambda x: (x + 1.0, x + 1.0), X)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = add(v0, 1.0) -> float32
          v2 = add(v0, 1.0) -> float32
          store v1, v2
    """
    assert_listing(listing, expected)


def test_mean_and_variance_share_one_sum():
    def compute_moments(x):
        return x.mean(1, keepdims=True) + x.var(1, keepdims=True)

    listing = get_listing(compute_moments, np.ones((40, 16), np.float32))
    expected = """
        pass 1 over shape (40, 16)
          v0 = load float32 (40, 16)
          v1 = sum(v0) -> float32
          v2 = divide(v1, 16) -> float32
          v3 = subtract(v0, v2) -> float32
          v4 = sum_squares(v3) -> float32
          v5 = divide(v4, 16) -> float32
          v6 = add(v2, v5) -> float32
          store v6
    """
    assert_listing(listing, expected)


def test_equal_views_are_loaded_once():
    listing = get_listing(lambda a: a[1:5] * a[1:5] + a[1:9:2], np.ones(9))
    assert listing.count("load") == 2
