import warnings
import zlib

import numpy as np
import pytest
from cwise._cpu.runtime import threads
from cwise._fuse.tracer.lazy_array import set_min_deferred_element_count
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.support")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


@pytest.fixture
def rng(request):
    """A random generator seeded by the test's name."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture(autouse=True)
def reset_thread_limit():
    yield
    threads.set_process_limit(0)


@pytest.fixture(autouse=True)
def raise_shown_warnings(monkeypatch):
    """Fail on the floating-point warnings that the filters in `pyproject.toml` let through."""

    def raise_warning(message, *_):
        raise message

    monkeypatch.setattr(warnings, "showwarning", raise_warning)


def override_threshold(element_count):
    previous = set_min_deferred_element_count(element_count)
    yield
    set_min_deferred_element_count(previous)


@pytest.fixture
def defer_all_ops():
    """Set the fusion threshold to 1 element, so that ops on small arrays are lazy too."""
    yield from override_threshold(1)


@pytest.fixture(params=[1, 2**40], ids=["deferred", "eager"])
def each_threshold(request):
    """Run the test with a fusion threshold below, then above, every array size."""
    yield from override_threshold(request.param)
