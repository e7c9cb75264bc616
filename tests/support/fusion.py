"""Helpers for the tests of fused functions."""

from importlib.util import module_from_spec, spec_from_file_location

import numpy as np
import pytest
from cwise._cpu.profiling import PROFILE_CALLBACKS

RNG = np.random.default_rng(4)


def sample_normal(*shape, dtype=np.float32):
    return RNG.standard_normal(shape).astype(dtype)


def get_pass_sizes(function, *args, **keywords):
    """Call `function`, and return the element count of each pass over memory that it runs."""
    sizes = []
    PROFILE_CALLBACKS.append(lambda name, size, *_: sizes.append(size))
    try:
        function(*args, **keywords)
    finally:
        PROFILE_CALLBACKS.pop()
    return sizes


def capture_explain_output(capsys, function, *args):
    function.explain(*args)
    return capsys.readouterr().out


def import_source(directory, source, name="module"):
    """Write `source` to `directory/name.py`, and import it without adding it to `sys.modules`."""
    (path := directory / f"{name}.py").write_text(source)
    spec = spec_from_file_location(name, path)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


def assert_same_value(actual, expected):
    """Assert equal types, dtypes, shapes and elements, and equal labels, masks or grad modes."""
    assert type(actual) is type(expected)
    library = type(expected).__module__.partition(".")[0]
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_same_value(*pair)
    elif library == "pandas":
        testing = pytest.importorskip("pandas").testing
        compare = testing.assert_series_equal if expected.ndim == 1 else testing.assert_frame_equal
        compare(actual, expected, check_exact=True)
    elif library == "xarray":
        assert actual.identical(expected) and actual.dtype == expected.dtype
    elif library == "torch":
        testing = pytest.importorskip("torch").testing
        testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
        assert actual.requires_grad == expected.requires_grad
        assert actual.is_inference() == expected.is_inference()
    elif isinstance(expected, np.ma.MaskedArray):
        assert_same_value(np.ma.getmaskarray(actual), np.ma.getmaskarray(expected))
        assert_same_value(actual.filled(), expected.filled())
    else:
        np.testing.assert_array_equal(actual, expected, strict=True)
