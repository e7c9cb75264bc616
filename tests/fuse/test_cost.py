"""Fusion keeps peak memory near the undecorated function's, and adds no superlinear work."""

import cProfile
import pstats

import cwise as cw
import numpy as np
import pytest

from tests.support.cost_limits import assert_within_memory_limit
from tests.support.fusion import get_pass_sizes, import_source
from tests.support.listings import get_listing


def test_loop_releases_the_results_of_meshgrid():
    def sum_meshgrid_products(x):
        total = 0
        for i in range(200):
            u, v = np.meshgrid(x + i, x)
            total = total + u * v
        return total

    assert_within_memory_limit(sum_meshgrid_products, np.ones(400))


def test_loop_releases_the_results_of_roll():
    def sum_rolled_arrays(x):
        total = np.zeros_like(x)
        for shift in range(24):
            total += np.roll(x, shift)
        return total

    assert_within_memory_limit(sum_rolled_arrays, np.ones(1 << 20))


def sum_neighbors(u):
    total, size = 0, len(u) - 4
    for i in range(5):
        for j in range(5):
            total = total + u[i : i + size, j : j + size]
    return total / 25


def apply_stencil(u, other):
    u[2:-2, 2:-2] = sum_neighbors(u)


def apply_stencil_beside_a_store(u, other):
    average = sum_neighbors(u)
    other[...] = other * 2
    u[2:-2, 2:-2] = average
    other += 1


def apply_stencil_beside_a_lazy_array(u, other):
    scaled = u * other
    u[2:-2, 2:-2] = sum_neighbors(u)
    return scaled


@pytest.mark.parametrize(
    "function", [apply_stencil, apply_stencil_beside_a_store, apply_stencil_beside_a_lazy_array]
)
def test_in_place_stencil_does_not_copy_each_view(function):
    assert_within_memory_limit(function, *np.ones((2, 700, 700)))


def test_sparse_selection_is_not_computed_for_every_element():
    def extract_by_mask(x, mask):
        selected = x[mask] / 255.0
        x[mask] = 0
        return selected

    x, mask = np.ones(19_000_000, np.uint8), np.zeros(19_000_000, bool)
    mask[::1000] = True
    assert_within_memory_limit(extract_by_mask, x, mask)


@pytest.mark.parametrize("size", [65_000, 66_000, 200_000])
def test_expensive_chain_is_not_recomputed_for_each_row(size):
    def broadcast_chain(vector, column):
        for _ in range(50):
            vector = np.cos(vector)
        return vector * column

    passes = get_listing(broadcast_chain, np.ones(size), np.ones((200, 1))).split("pass ")[1:]
    (broadcast_pass,) = [listing for listing in passes if f"shape (200, {size})" in listing]
    assert "cos(" not in broadcast_pass


def test_concatenating_many_parts_does_not_split_a_lazy_chain():
    @cw.fuse
    def concatenate_parts(x, parts):
        doubled = x * 2
        joined = np.concatenate(parts)
        return doubled + 1, joined

    parts = [np.ones(3) for _ in range(12_000)]
    assert len(get_pass_sizes(concatenate_parts, np.ones(60_000), parts)) <= 2


def generate_helpers_source(count):
    helpers = "".join(f"def helper_{i}(x):\n    return x + {i}\n" for i in range(count))
    calls = "".join(f"    x = helper_{i}(x)\n" for i in range(count))
    return f"{helpers}def program(x):\n{calls}    return x\n"


def generate_live_names_source(count):
    assignments = "".join(f"    value_{i} = x + {i}\n" for i in range(count))
    uses = "".join(f"    x = x + value_{i}\n" for i in range(count))
    return f"def program(x):\n{assignments}{uses}    return x\n"


@pytest.mark.parametrize("generate_source", [generate_helpers_source, generate_live_names_source])
def test_first_call_makes_a_linear_number_of_calls(generate_source, tmp_path):
    call_counts = []
    for count in (50, 400):
        module = import_source(tmp_path, generate_source(count), f"module_{count}")
        with cProfile.Profile() as profile:
            cw.fuse(module.program)(np.ones(10_000))
        call_counts.append(pstats.Stats(profile).total_calls)
    assert call_counts[1] < 10 * call_counts[0]


def test_masked_update_runs_at_most_one_pass():
    @cw.fuse
    def update_by_mask(a, b, mask):
        a[mask] = a[mask] * 0.5 + b[mask]

    sizes = get_pass_sizes(update_by_mask, *np.ones((2, 60_000)), np.arange(60_000) < 3_000)
    assert len(sizes) <= 1


def test_elimination_runs_at_most_two_passes_for_each_pivot(rng):
    @cw.fuse
    def eliminate_lower_triangle(a):
        for k in range(len(a) - 1):
            a[k + 1 :, k:] -= np.outer(a[k + 1 :, k] / a[k, k], a[k, k:])

    matrix = rng.random((300, 300)) + 300 * np.eye(300)
    assert len(get_pass_sizes(eliminate_lower_triangle, matrix)) <= 2 * 299
