"""`cw.set_num_threads` sets the process-wide thread limit."""

import cwise as cw
import numpy as np
import pytest

from tests.support.threads import needs_openmp, run_with_threads


@needs_openmp
@pytest.mark.parametrize("count", [1, 2, 5])
def test_set_num_threads_sets_the_thread_count_of_large_ops(count):
    x = np.ones(2**20)
    assert run_with_threads(count, lambda: cw.remainder(x, 3))[1] == count
    assert cw.get_num_threads() == cw.info()["threads"] == count
    assert run_with_threads(count, lambda: cw.remainder(x[:64], 3))[1] == 1


@pytest.mark.parametrize(
    ("count", "error"),
    [(0, ValueError), (-1, ValueError), (2**40, ValueError), (1.5, TypeError), ("2", TypeError)],
)
def test_invalid_thread_count_raises_and_keeps_the_limit(count, error):
    initial_thread_count = cw.get_num_threads()
    with pytest.raises(error):
        cw.set_num_threads(count)
    assert cw.get_num_threads() == initial_thread_count
