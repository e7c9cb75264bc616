"""The library runs an op wherever a floating-point warning would change control flow."""

import warnings

import cwise as cw
import numpy as np
import pytest
from scipy import special

from tests.support.fusion import capture_explain_output, get_pass_sizes
from tests.support.outcomes import (
    LARGE,
    SMALL,
    assert_fuses,
    assert_same_outcome,
    compare_with_eager,
    each_size,
)


def store_cast(x):
    result = np.zeros(x.shape, np.float16)
    result[...] = x + 1e30
    return result


def update_selected(x):
    mask = x == 0
    x[mask] = 1 / x[mask]


WARNING_FUNCTIONS = [
    lambda x: np.log(x) + 1,
    lambda x: 1 / x,
    lambda x: np.sqrt(x - 1),
    lambda x: np.exp(x + 1000),
    lambda x: (x + 1e308).sum(),
    lambda x: (x + 1e300).astype(np.float32),
    lambda x: np.round(x + 1e308, 2),
    lambda x: (x + 1j) / x,
    lambda x: np.full(x.shape, -128, np.int8) // -1,
    store_cast,
    update_selected,
]


def catch_warning(function, x):
    try:
        function(x)
    except RuntimeWarning as warning:
        return str(warning)
    return None


@each_size
@pytest.mark.parametrize("function", WARNING_FUNCTIONS)
def test_error_filter_reaches_the_handler(function, size):
    with warnings.catch_warnings(action="error"):
        expected = catch_warning(function, np.zeros(size))
        assert "encountered in" in expected
        assert cw.fuse(catch_warning)(function, np.zeros(size)) == expected


@pytest.mark.parametrize(
    ("filters", "is_fused"),
    [
        ([], True),
        ([("error",)], False),
        ([("error", "", RuntimeWarning)], False),
        ([("error", "divide by zero")], False),
        ([("error", ".*in log$")], False),
        ([("error", "", Warning, "some_module")], False),
        ([("error", "", DeprecationWarning)], True),
        ([("error", "an unrelated message")], True),
        ([("error", "underflow")], True),
        ([("error",), ("ignore", "", RuntimeWarning)], True),
        ([("error",), ("default", ".* encountered in")], True),
        ([("error",), ("ignore", "overflow")], False),
        ([("error",), ("ignore", "", RuntimeWarning, "some_module")], False),
    ],
)
def test_only_filters_that_can_raise_prevent_fusion(filters, is_fused):
    fused, x = cw.fuse(lambda x: np.log(x) + 1), np.ones(LARGE)
    with warnings.catch_warnings():
        warnings.resetwarnings()
        assert get_pass_sizes(fused, x) == [LARGE]
        for arguments in filters:
            warnings.filterwarnings(*arguments)
        assert get_pass_sizes(fused, x) == [LARGE] * is_fused


def test_ops_that_cannot_warn_fuse_under_an_error_filter():
    x = np.arange(LARGE)
    with warnings.catch_warnings(action="error"):
        assert get_pass_sizes(cw.fuse(lambda x: np.where(x > 2, x * 3 + 1, x // 2)), x) == [LARGE]
        assert get_pass_sizes(cw.fuse(lambda x: cw.exp(cw.log(x))), x) == [LARGE]
        with np.errstate(all="ignore"):
            assert get_pass_sizes(cw.fuse(lambda x: np.log(x) + 1), x) == [LARGE]


@pytest.mark.parametrize("compare", [assert_fuses, assert_same_outcome, compare_with_eager])
def test_comparison_helpers_fail_if_an_error_filter_disables_fusion(compare):
    def add_one_to_sqrt(x):
        return np.sqrt(x) + 1

    compare(add_one_to_sqrt, np.ones(LARGE))
    with warnings.catch_warnings(action="error"):
        with pytest.raises(AssertionError, match="no fused pass ran"):
            compare(add_one_to_sqrt, np.ones(LARGE))
        compare(add_one_to_sqrt, np.ones(SMALL))


@each_size
def test_fused_op_prints_no_floating_point_warning(size):
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert cw.fuse(lambda x: np.log(x) + 1)(np.zeros(size))[0] == -np.inf
    assert not caught


@each_size
def test_scipy_errstate_is_obeyed(size):
    fused, x = cw.fuse(lambda x: special.logit(x * 2) + 1), np.ones(size)
    with special.errstate(all="raise"), pytest.raises(special.SpecialFunctionError):
        fused(x)
    with special.errstate(all="warn"), pytest.warns(special.SpecialFunctionWarning):
        fused(x[:1].repeat(size))
    assert np.isnan(fused(x)).all()


def test_explain_names_the_setting(capsys):
    fused, x = cw.fuse(lambda x: special.expit(x * 2)), np.ones(LARGE)
    with warnings.catch_warnings(action="error"):
        assert "warnings filter turns RuntimeWarning into an error" in capture_explain_output(
            capsys, fused, x
        )
    with np.errstate(divide="raise"):
        assert "np.errstate has divide='raise'" in capture_explain_output(capsys, fused, x)
    with special.errstate(domain="raise"):
        assert "scipy.special.errstate has domain='raise'" in capture_explain_output(
            capsys, fused, x
        )
