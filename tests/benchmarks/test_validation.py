"""The benchmarks detect a wrong result before timing it."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OPS

from benchmarks.harness.validation import WrongResultError, validate_nested, validate_op_result
from tests.benchmarks.runner import run_benchmarks

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("wrong_values", [[1.0, 2.001], [1.0, np.nan], [1, 2], [1.0]])
def test_validate_nested_compares_arrays_inside_containers(wrong_values):
    expected = {"state": [np.array([1.0, 2.0])]}
    validate_nested("program", {"state": [np.array([1.0, 2.0 + 1e-12])]}, expected)
    with pytest.raises(WrongResultError):
        validate_nested("program", {"state": [np.array(wrong_values)]}, expected)


def test_validate_nested_compares_both_parts_of_complex_values():
    expected = np.array([1 + 2j])
    validate_nested("program", expected + 1e-12j, expected)
    with pytest.raises(WrongResultError):
        validate_nested("program", expected + 0.001j, expected)


@pytest.mark.parametrize("name", ["abs", "exp", "sigmoid", "isnan"])
def test_validate_op_result_detects_a_wrong_last_element(name, rng):
    x = rng.standard_normal(100_000, np.float32)
    result = getattr(cw, name)(x)
    validate_op_result(name, OPS[name], [x], result)
    result[-1] = 1.001 * result[-1] + 0.001
    with pytest.raises(WrongResultError):
        validate_op_result(name, OPS[name], [x], result)


def test_wrong_result_exits_with_status_1():
    process = run_benchmarks(
        ["--op", "ceil", "--size", 64], setup_code="import cwise; cwise.ceil = cwise.floor"
    )
    assert process.returncode == 1
    assert "wrong result: ceil" in process.stderr
