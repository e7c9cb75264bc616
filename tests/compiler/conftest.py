"""Fixtures for the compiler's tests."""

import pytest


@pytest.fixture(autouse=True)
def compile_small_arrays(defer_all_ops):
    """Send ops on arrays of every size through the compiler."""
