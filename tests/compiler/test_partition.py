"""A graph is divided into fusion groups, and each shared value is stored or recomputed."""

import cwise as cw
import numpy as np

from tests.support.cost_limits import assert_within_memory_limit
from tests.support.listings import assert_listing, get_listing

VECTOR, MATRIX = np.ones(8, np.float32), np.ones((512, 8), np.float32)


def test_results_form_one_group_for_each_shape():
    listing = get_listing(lambda x, y: (x + 1.0, y + 2.0, x * 3.0), VECTOR, MATRIX)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = add(v0, 1.0) -> float32
          v2 = multiply(v0, 3.0) -> float32
          store v1, v2
        pass 2 over shape (512, 8)
          v0 = load float32 (512, 8)
          v1 = add(v0, 2.0) -> float32
          store v1
    """
    assert_listing(listing, expected)


def scale_by_variance(x, variance):
    return x * cw.rsqrt(variance + 1e-5)


def test_op_on_a_broadcast_operand_is_hoisted():
    listing = get_listing(scale_by_variance, MATRIX, VECTOR)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = add(v0, 1e-05) -> float32
          v2 = rsqrt(v1) -> float32
          store v2
        pass 2 over shape (512, 8)
          v0 = load float32 (512, 8)
          v1 = load float32 (8,)
          v2 = multiply(v0, v1) -> float32
          store v2
    """
    assert_listing(listing, expected)


def test_op_is_not_hoisted_from_a_small_group():
    listing = get_listing(scale_by_variance, MATRIX[:4], VECTOR)
    expected = """
        pass 1 over shape (4, 8)
          v0 = load float32 (4, 8)
          v1 = load float32 (8,)
          v2 = add(v1, 1e-05) -> float32
          v3 = rsqrt(v2) -> float32
          v4 = multiply(v0, v3) -> float32
          store v4
    """
    assert_listing(listing, expected)


def test_large_cheap_operand_is_not_hoisted():
    listing = get_listing(lambda x, y: x * -y, np.ones((2, 1 << 18), "f4"), np.ones(1 << 18, "f4"))
    expected = """
        pass 1 over shape (2, 262144)
          v0 = load float32 (2, 262144)
          v1 = load float32 (262144,)
          v2 = negative(v1) -> float32
          v3 = multiply(v0, v2) -> float32
          store v3
    """
    assert_listing(listing, expected)


def test_expensive_live_value_is_stored_by_its_first_group():
    def reuse_expensive_value(x):
        shared = np.tanh(np.exp(x))
        np.sort(shared + 1.0)
        return shared * 2.0

    listing = get_listing(reuse_expensive_value, VECTOR)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = exp(v0) -> float32
          v2 = tanh(v1) -> float32
          v3 = add(v2, 1.0) -> float32
          store v3, v2
        pass 2 over shape (8,)
          v0 = load float32 (8,)
          v1 = multiply(v0, 2.0) -> float32
          store v1
    """
    assert_listing(listing, expected)


def test_cheap_live_value_is_recomputed_once_and_then_stored():
    def reuse_cheap_value(x):
        shared = -x
        np.sort(shared + 1.0)
        np.sort(shared + 2.0)
        return shared + 3.0

    listing = get_listing(reuse_cheap_value, VECTOR)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = negative(v0) -> float32
          v2 = add(v1, 1.0) -> float32
          store v2
        pass 2 over shape (8,)
          v0 = load float32 (8,)
          v1 = negative(v0) -> float32
          v2 = add(v1, 2.0) -> float32
          store v2, v1
        pass 3 over shape (8,)
          v0 = load float32 (8,)
          v1 = add(v0, 3.0) -> float32
          store v1
    """
    assert_listing(listing, expected)


def test_expensive_operand_that_a_reduction_broadcasts_is_computed_first():
    listing = get_listing(lambda x, y: (x * np.tanh(np.exp(y))).sum(1), MATRIX, VECTOR)
    expected = """
        pass 1 over shape (8,)
          v0 = load float32 (8,)
          v1 = exp(v0) -> float32
          v2 = tanh(v1) -> float32
          store v2
        pass 2 over shape (512, 8)
          v0 = load float32 (512, 8)
          v1 = load float32 (8,)
          v2 = multiply(v0, v1) -> float32
          v3 = sum(v2) -> float32
          v4 = squeeze(v3) -> float32
          store v4
    """
    assert_listing(listing, expected)


def test_only_the_last_op_of_a_chain_that_a_reduction_broadcasts_is_stored():
    def reduce_product(vector, column):
        for _ in range(50):
            vector = np.cos(vector)
        return (vector * column).sum(axis=1)

    assert_within_memory_limit(reduce_product, np.ones(1 << 17), np.ones((8, 1)))
