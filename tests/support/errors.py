"""Helpers for the tests of calls that raise."""

import re

import numpy as np
import pytest

from tests.support.samples import get_accepted_dtype


def assert_raises(error, name, *substrings):
    """Expect `error` with a message that starts with the op `name` and has all `substrings`."""
    pattern = rf"^{name}\b" + "".join(f"(?=.*{re.escape(substring)})" for substring in substrings)
    return pytest.raises(error, match=pattern)


def make_valid_operands(definition, shape, dtype=np.float32):
    """Return the op's operands, filled with 3, a value for which no op raises."""
    return [
        np.full(shape, 3, get_accepted_dtype(definition, np.dtype(dtype)))
        for _ in definition.operands
    ]
