"""Every input is read before a store overwrites it, with the least temporary memory."""

import numpy as np
import pytest

from tests.support.listings import assert_listing, get_listing
from tests.support.outcomes import compare_with_eager


def update_in_place(x):
    x[...] = x * 2.0 + 1.0


def store_disjoint_half(x):
    x[:4] = x[4:] * 2.0


def store_shifted(x):
    x[1:] = x[:-1] * 2.0


def subtract_first_row(x):
    x[...] = x - x[0]


def center_in_place(x):
    x[...] = x - x.max(1, keepdims=True)


def center_reversed(x):
    x[::-1] = x - x.max(1, keepdims=True)


def test_store_into_the_same_view_needs_no_buffer():
    listing = get_listing(update_in_place, np.ones(8))
    expected = """
        pass 1 over shape (8,)
          v0 = load float64 (8,)
          v1 = multiply(v0, 2.0) -> float64
          v2 = add(v1, 1.0) -> float64
          store v2
    """
    assert_listing(listing, expected)


def test_store_into_a_disjoint_view_needs_no_buffer():
    listing = get_listing(store_disjoint_half, np.ones(8))
    expected = """
        pass 1 over shape (4,)
          v0 = load float64 (4,)
          v1 = multiply(v0, 2.0) -> float64
          store v1
    """
    assert_listing(listing, expected)


def add_neighbors(u):
    u[1:-1] = u[2:] + u[:-2]


def test_result_is_buffered_if_the_overlapping_inputs_are_larger():
    listing = get_listing(add_neighbors, np.ones(8))
    expected = """
        pass 1 over shape (6,)
          v0 = load float64 (6,)
          v1 = load float64 (6,)
          v2 = add(v0, v1) -> float64
          store v2
        pass 2 over shape (6,)
          v0 = load float64 (6,)
          store v0
    """
    assert_listing(listing, expected)


def test_result_is_not_buffered_if_the_overlapping_input_is_small():
    listing = get_listing(subtract_first_row, np.ones((8, 4)))
    expected = """
        pass 1 over shape (8, 4)
          v0 = load float64 (8, 4)
          v1 = load float64 (4,)
          v2 = subtract(v0, v1) -> float64
          store v2
    """
    assert_listing(listing, expected)


def test_reduction_group_stores_into_the_same_view():
    listing = get_listing(center_in_place, np.ones((20, 20)))
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float64 (20, 20)
          v1 = max(v0) -> float64
          v2 = subtract(v0, v1) -> float64
          store v2
    """
    assert_listing(listing, expected)


def test_reduction_group_does_not_store_into_an_overlapping_view():
    listing = get_listing(center_reversed, np.ones((20, 20)))
    expected = """
        pass 1 over shape (20, 20)
          v0 = load float64 (20, 20)
          v1 = max(v0) -> float64
          v2 = subtract(v0, v1) -> float64
          store v2
        pass 2 over shape (20, 20)
          v0 = load float64 (20, 20)
          store v0
    """
    assert_listing(listing, expected)


@pytest.mark.parametrize("shape", [(8, 40), (8, 9_000)])
@pytest.mark.parametrize(
    "function",
    [
        update_in_place,
        store_disjoint_half,
        store_shifted,
        add_neighbors,
        subtract_first_row,
        center_in_place,
        center_reversed,
    ],
)
def test_store_matches_the_eager_store(function, shape, rng):
    compare_with_eager(function, rng.standard_normal(shape))
