"""Fixtures for the fusion tests."""

import numpy as np
import pytest

from tests.support.outcomes import LARGE, SMALL


@pytest.fixture(params=[SMALL, LARGE])
def size(request):
    """An element count below, then above, the fusion threshold."""
    return request.param


@pytest.fixture
def x(size, rng):
    """A float32 vector of `size` values in [1, 255)."""
    return rng.uniform(1, 255, size).astype(np.float32)
