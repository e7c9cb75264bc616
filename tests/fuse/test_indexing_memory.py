"""Peak memory of gathers, scatters and histograms whose indices or samples are large."""

import numpy as np
import pytest
from cwise._cpu import scatters

from tests.support.cost_limits import assert_within_memory_limit
from tests.support.outcomes import assert_same_outcome

SIDE_LENGTH = 2000
SIZE = SIDE_LENGTH**2  # an int64 copy of this many indices exceeds the limit


def create_indices(dtype, size=SIZE):
    return np.resize(np.arange(251, dtype=dtype), size)


def assert_same_outcome_within_memory_limit(function, *args):
    assert_within_memory_limit(function, *args)
    assert assert_same_outcome(function, *args, must_fuse=False)


def store(array, key, values):
    array[key] = values


def add_at(array, key, values):
    np.add.at(array, key, values)


@pytest.mark.parametrize("function", [store, add_at])
def test_scatter_casts_indices_and_values_in_chunks(function):
    values = np.resize(np.arange(1000, dtype=np.int16), SIZE)
    assert_same_outcome_within_memory_limit(function, np.zeros(251), create_indices("u1"), values)


def test_scatter_checks_the_last_chunk_before_it_writes():
    indices = create_indices("i4", 2 * scatters.CHUNK_SIZE + 1)
    indices[-1] = 251
    assert_same_outcome(store, np.zeros(251), indices, 1.0, must_fuse=False)


def test_scatter_does_not_expand_broadcast_indices():
    indices = np.arange(SIDE_LENGTH)
    image = np.zeros((SIDE_LENGTH, SIDE_LENGTH), np.uint8)
    assert_within_memory_limit(lambda a, i: store(a, (i[:, None], i), 1), image, indices)


def test_scatter_does_not_expand_broadcast_values():
    indices = create_indices("i8", SIZE // 64).reshape(-1, 2)
    assert_within_memory_limit(store, np.zeros((251, 64)), indices, np.ones((2, 64)))


def test_gather_of_short_rows_does_not_copy_its_indices():
    table = create_indices("u1", 251 * 5).reshape(251, 5)
    indices = create_indices("u1", 2 * SIZE)
    assert_same_outcome_within_memory_limit(lambda a, i: a[i], table, indices)


def test_histogram_bins_its_samples_in_chunks():
    samples = create_indices("u1", 4 * SIZE)
    assert_same_outcome_within_memory_limit(lambda x: np.histogram(x, 16), samples)


def test_nonzero_does_not_allocate_a_large_mask():
    array = np.zeros(5 * SIZE, np.uint8)
    array[::100_000] = 7
    assert_within_memory_limit(lambda x: np.nonzero(x), array)


def test_search_does_not_widen_a_large_table():
    table = np.arange(200, dtype=np.uint8).repeat(SIZE // 100)
    keys = create_indices("u1", table.size // 8)
    assert_within_memory_limit(lambda a, v: np.searchsorted(a, v), table, keys)
