"""Code that reads a fused function's frame sees the values of its locals."""

import sys

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import (
    assert_same_value,
    capture_explain_output,
    get_pass_sizes,
    sample_normal,
)
from tests.support.outcomes import LARGE, assert_same_outcome, each_size


def read_local(name):
    return sys._getframe(1).f_locals[name]


def read_unused(x, name="y"):
    y = x * 2  # noqa: F841
    return read_local(name)


def read_named(x):
    y = x * 2
    z = y + 1
    return read_local("y"), z


def read_parameter(x):
    def read_own_locals(y, unused):
        return y + read_local("y") + read_local("UNUSED".lower())

    return read_own_locals(x * 2, x * 3)


def read_rebound(x):
    x = x * 2
    x += 1
    return read_local("x")


def read_in_loop(x):
    values = []
    for _ in range(3):
        view, alias = (x * 2)[1:], (x := x + 1) * 3
        view = view * 1
        values += [read_local("view"), read_local("alias"), alias + view[0]]
    return values


@each_size
@pytest.mark.parametrize(
    "function", [read_unused, read_named, read_parameter, read_rebound, read_in_loop]
)
def test_unread_or_named_local_holds_its_array(function, size):
    assert assert_same_outcome(function, np.arange(size, dtype=float))


@each_size
@pytest.mark.parametrize("body", ["y = x * 2", "y = x * 2; x = y + 1", "y = 2.5; x = x * y"])
def test_code_without_source_keeps_named_locals(body, size):
    namespace = {"read_local": read_local}
    exec(f"def f(x):\n {body}\n return read_local('y'), read_local('x')", namespace)
    assert_same_outcome(namespace["f"], np.arange(size, dtype=float))


def test_named_local_is_not_stored_unless_other_code_runs():
    @cw.fuse
    def leave_local_unread(x):
        unused = np.exp(x[1:])  # noqa: F841
        y = x[2:] * 2
        return {"y": x + y.ndim}

    assert get_pass_sizes(leave_local_unread, np.ones(LARGE)) == [LARGE]


@pytest.mark.parametrize(
    "use", [np.asarray, np.sin, np.mean, len, list, float, lambda x: 2 * x, lambda x: x.shape]
)
def test_released_local_raises_when_used(use):
    @cw.fuse
    def read_local_by_name(x, name):
        y = x * 2
        z = y + 1
        return read_local(name), z

    released, _ = read_local_by_name(np.ones(LARGE), "y")
    with pytest.raises(RuntimeError, match="released after its last read"):
        use(released)


@each_size
def test_patsy_reads_a_local(size):
    patsy = pytest.importorskip("patsy")

    @cw.fuse
    def evaluate_patsy_formula(x):
        z = x * 2  # noqa: F841
        return patsy.dmatrix("I(z + 1) - 1")

    assert np.asarray(evaluate_patsy_formula(np.ones(size))).tolist() == [[3]] * size


@each_size
def test_numexpr_reads_a_local_under_another_name(size):
    run_expression = pytest.importorskip("numexpr").evaluate

    def evaluate_expression(x):
        z = x * 2
        return z + 1, run_expression("z + 1")

    assert_same_outcome(evaluate_expression, np.ones(size))


X = sample_normal(10_000)


def test_function_that_calls_locals_runs_eagerly(capsys):
    @cw.fuse
    def read_through_locals(x):
        y = x * 2
        return locals()["y"]

    assert_same_value(read_through_locals(X), X * 2)
    assert "references 'locals'" in capture_explain_output(capsys, read_through_locals, X)
