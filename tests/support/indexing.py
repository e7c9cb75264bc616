"""Layouts and comparisons for the tests of gathers, scans, searches and scatters."""

import cwise as cw
import numpy as np
import pytest
from cwise._cpu.runtime import threads

from tests.support.samples import assert_same

INDEX_DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "q", ">i4", ">i8"]
VALUE_DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "e", "f", "d", "g"]


def iter_layouts(array):
    """Yield arrays with the elements of `array`, in various memory layouts."""
    yield array
    yield np.asfortranarray(array)
    yield np.moveaxis(np.moveaxis(array, 0, -1).copy(), -1, 0)
    yield np.flip(np.flip(array).copy())
    yield np.repeat(array, 2, axis=-1)[..., ::2]
    yield array.astype(array.dtype.newbyteorder())
    unaligned = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    unaligned[...] = array
    yield unaligned


def get_layout(array):
    strides = zip(array.strides, array.shape, strict=True)
    return type(array), array.dtype, array.dtype.char, [x for x, length in strides if length > 1]


def assert_identical(actual, expected):
    """Assert equal types, dtypes, strides and bits. All NaNs compare equal."""
    assert get_layout(actual) == get_layout(expected)
    assert_same(actual, expected)


def force_threads(count=3):
    """Make the next large call parallel, even if threads have been slower so far."""
    cw.set_num_threads(count)
    threads.reset_backoff()


def assert_matches_numpy(name, *args, uses_kernels=None, **keywords):
    """Compare the result or exception of the op `name` with NumPy's.

    If `uses_kernels` is not None, it is whether cwise's kernels must compute the result.
    """
    try:
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(*args, **keywords)
    except (IndexError, TypeError, ValueError) as error:
        with pytest.raises(type(error)) as caught:
            getattr(cw, name)(*args, **keywords)
        assert str(caught.value) == str(error)
        return
    threads.reset_backoff()
    with cw.profile() as profile:
        actual = getattr(cw, name)(*args, **keywords)
    assert_identical(actual, expected)
    assert uses_kernels in (None, bool(profile.ops))
