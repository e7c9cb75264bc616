"""Views move to the inputs, a domain is split where that is needed, and short axes are unrolled."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import get_pass_sizes
from tests.support.listings import assert_listing, get_listing
from tests.support.outcomes import compare_with_eager

ROW_COUNT = 20_000


def get_pass_titles(function, *args):
    lines = get_listing(function, *args).splitlines()
    return [line.partition(" over shape ")[2] for line in lines if line.startswith("pass")]


def test_view_of_an_op_reads_views_of_its_inputs():
    listing = get_listing(lambda a, b: (a + b)[::2, 1] * 2.0, np.ones((6, 5)), np.ones(5))
    expected = """
        pass 1 over shape (3,)
          v0 = load float64 (3,)
          v1 = load float64 ()
          v2 = add(v0, v1) -> float64
          v3 = multiply(v2, 2.0) -> float64
          store v3
    """
    assert_listing(listing, expected)


def test_slice_of_a_concatenation_reads_one_part():
    listing = get_listing(
        lambda a, b: np.concatenate([a + 1.0, b - 1.0])[5:7] * 2.0, np.ones(4), np.ones(4)
    )
    expected = """
        pass 1 over shape (2,)
          v0 = load float64 (2,)
          v1 = subtract(v0, 1.0) -> float64
          v2 = multiply(v1, 2.0) -> float64
          store v2
    """
    assert_listing(listing, expected)


def test_roll_cuts_the_domain_and_stores_no_temporary():
    listing = get_listing(lambda a: np.roll(a * 2.0, 3) + a, np.ones(ROW_COUNT))
    expected = """
        pass 1 over shape (*,), 2 times
          v0 = load float64 (*,)
          v1 = multiply(v0, 2.0) -> float64
          v2 = load float64 (*,)
          v3 = add(v1, v2) -> float64
          store v3
    """
    assert_listing(listing, expected)


def test_small_roll_is_materialized_instead():
    assert get_pass_sizes(cw.fuse(lambda a: np.roll(a * 2.0, 3) + a), np.ones(10)) == [3, 7, 10]


def test_repeat_factors_an_axis():
    titles = get_pass_titles(lambda a: np.repeat(a * 2.0, 100) + 1.0, np.ones(200))
    assert titles[-1] == "(200, 100)"


def test_reduction_over_a_short_axis_is_element_wise():
    listing = get_listing(lambda a: np.sqrt((a * a).max(axis=1)), np.ones((ROW_COUNT, 2)))
    expected = """
        pass 1 over shape (20000,)
          v0 = load float64 (20000,)
          v1 = multiply(v0, v0) -> float64
          v2 = load float64 (20000,)
          v3 = multiply(v2, v2) -> float64
          v4 = maximum(v1, v3) -> float64
          v5 = sqrt(v4) -> float64
          store v5
    """
    assert_listing(listing, expected)


def test_lanes_of_a_short_axis_share_a_broadcast_value():
    arguments = np.ones((ROW_COUNT, 2)), np.ones((ROW_COUNT, 1))
    expected = """
        pass 1 over shape (20000, 1)
          v0 = load float64 (20000, 1)
          v1 = load float64 (20000, 1)
          v2 = sqrt(v1) -> float64
          v3 = multiply(v0, v2) -> float64
          v4 = load float64 (20000, 1)
          v5 = multiply(v4, v2) -> float64
          store v3, v5
    """
    assert_listing(get_listing(lambda a, w: a * np.sqrt(w), *arguments), expected)


def test_new_axis_on_a_reduction_stays_in_its_fusion_group():
    titles = get_pass_titles(lambda a: a / a.sum(axis=1)[:, None], np.ones((50, 60)))
    assert titles == ["(50, 60)"]


def test_long_reduction_runs_for_all_lanes_of_a_short_axis_in_one_pass():
    arguments = np.ones((ROW_COUNT, 3)), np.ones((ROW_COUNT, 1))
    listing = get_listing(lambda a, w: (a * w).sum(axis=0), *arguments)
    first_pass = listing.split("pass ")[1]
    assert first_pass.startswith("1 over shape (20000, 1)") and first_pass.count("sum(") == 3


@pytest.mark.parametrize("length", [2, 3, 4, 9])
@pytest.mark.parametrize("name", ["sum", "max", "min", "argmax", "argmin", "any", "all", "mean"])
def test_unrolled_reduction_handles_special_values(name, length, rng):
    values = rng.choice([np.nan, -np.inf, -0.0, 0.0, 1.0, 2.0], (ROW_COUNT // 2, length))
    result = compare_with_eager(lambda a, w: getattr(a * w, name)(axis=1), values, np.ones(length))
    if name == "sum":
        assert not np.signbit(result[result == 0]).any()


def test_deep_graph_with_a_view_at_its_start_is_evaluated(rng):
    def add_repeatedly(a):
        result = (a + 1)[::-1]
        for _ in range(900):
            result = result + 1
        return result

    compare_with_eager(add_repeatedly, rng.integers(0, 9, 50))


def test_view_under_more_axes_than_an_index_map_holds_is_materialized():
    column = np.arange(2).reshape((2,) + (1,) * 20)
    compare_with_eager(lambda a, b: (a + 1)[::-1] + b, np.arange(5), column)


def test_live_unrolled_reduction_is_computed_once():
    def count_labels(a):
        labels = (a * a).argmax(axis=1)
        return [int((labels == k).sum()) for k in range(3)]

    listing = get_listing(count_labels, np.ones((ROW_COUNT, 2)))
    passes = listing.split("pass ")[1:]
    assert ["multiply" in text for text in passes] == [True] + [False] * (len(passes) - 1)
    assert "times" not in passes[0]


def test_expensive_array_is_stored_before_it_is_rolled():
    def add_echo(a):
        signal = np.sin(np.exp(a))
        return signal + np.roll(signal, 3)

    assert get_listing(add_echo, np.ones(ROW_COUNT)).count("sin(") == 1
