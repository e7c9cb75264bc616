"""`explain` reports passes, graph breaks and fallbacks, with their source lines."""

import threading
from collections import deque
from functools import partial
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import (
    assert_same_value,
    capture_explain_output,
    import_source,
    sample_normal,
)


def test_explain_reports_graph_breaks_and_promotions_and_mutates_no_argument(capsys, defer_all_ops):
    @cw.fuse
    def apply_layer(x, w):
        x += 1
        return np.spacing((x * np.float64(2)) @ w)

    x = sample_normal(40, 40)
    original = x.copy()
    report = capture_explain_output(capsys, apply_layer, x, sample_normal(40, 40))
    assert "graph break: operator matmul runs eagerly" in report
    assert "promotes float32 to float64" in report
    assert "NumPy's loop" in report
    assert_same_value(x, original)


X = sample_normal(10_000)


def test_explain_reports_lines_and_reasons_for_graph_breaks_and_fallbacks(capsys):
    @cw.fuse
    def print_between_ops(x):
        y = x * 2
        print(end="")
        return y + 1

    first = print_between_ops.__wrapped__.__code__.co_firstlineno
    report = capture_explain_output(capsys, print_between_ops, X)
    assert f"from print_between_ops, line {first + 2}: y = x * 2" in report
    assert (
        "graph break: call to print may have side effects\n"
        f'    in print_between_ops, line {first + 3}: print(end="")' in report
    )
    assert (
        "nothing fused\nexecuted eagerly: size 9 is below the fusion threshold of 8192"
        in capture_explain_output(capsys, print_between_ops, X[:9])
    )
    assert "no matching kernel for object array" in capture_explain_output(
        capsys, print_between_ops, X.astype(object)
    )
    assert "no element-wise op" in capture_explain_output(capsys, print_between_ops, 3)


def test_passes_that_differ_only_in_scalars_and_lengths_are_printed_once(capsys):
    @cw.fuse
    def shrink(x, iteration_count):
        for i in range(iteration_count):
            np.sort(x[i:] * (i - 0.5) + 1e-3)

    report = capture_explain_output(capsys, shrink, sample_normal(1000, 50), 30)
    assert "over shape (*, 50), 30 times" in report
    assert "multiply(v0, *) -> float32" in report and "add(v1, 0.001)" in report
    assert report.count("graph break") == report.count("\npass ") == 1


def test_report_of_k_means_does_not_grow_with_the_iterations(capsys):
    @cw.fuse
    def find_centers(points, center_count, iteration_count):
        centers = points[:center_count].copy()
        for _ in range(iteration_count):
            labels = ((points[:, None] - centers) ** 2).sum(axis=2).argmin(axis=1)
            for k in range(center_count):
                centers[k] = points[labels == k].mean(axis=0)
        return centers

    points = sample_normal(100_000, 2)
    reports = [capture_explain_output(capsys, find_centers, points, 8, n) for n in (5, 10)]
    assert len(reports[0].splitlines()) == len(reports[1].splitlines()) <= 80
    assert "80 times" in reports[1]


def test_long_listing_is_abbreviated_but_keeps_its_notes(capsys):
    @cw.fuse
    def iterate(x):
        for i in range(40):
            x = np.sin(x * np.float64(2) if i == 20 else x)
        return x

    report = capture_explain_output(capsys, iterate, X)
    assert "promotes float32 to float64" in report and "... 34 more instructions" in report
    assert report.endswith("store v41\n")


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("np.sort(y)", "call to sort requires a materialized array"),
        ("np.block([x, y])", ", in the call to np.block"),
        ("print(f'{y.ndim}', end='')", ", in the call to print"),
        ("any(k for k in range(2))", ", in the call to any"),
        ("y.tobytes()", "tobytes requires a materialized array, in the call to y.tobytes"),
        ("functools.partial(print, end='')()", "call to partial may have side effects"),
        ("(y > 0).sum()", "call to (y > 0).sum needs the array values immediately"),
        ("sort(y)", "called from compute, line 5: sort(y)"),
    ],
)
def test_graph_break_names_its_call(tmp_path, capsys, statement, expected):
    source = "import functools, numpy as np\ndef sort(y): return np.sort(y)\n"
    source += f"def compute(x):\n    y = x * 2\n    {statement}\n    return y + 1\n"
    compute = cw.fuse(import_source(tmp_path, source).compute)
    assert expected in capture_explain_output(capsys, compute, X)


class Optimizer:
    __slots__ = ("history", "lock", "rng", "state", "step_count", "weights")

    def __init__(self):
        self.weights, self.step_count, self.history = X.copy(), 0, deque()
        self.state = SimpleNamespace(owner=self, tail=self.weights[1:])
        self.lock, self.rng = threading.Lock(), np.random.default_rng(0)

    def __call__(self, gradients):
        with self.lock:
            self.weights -= 0.1 * gradients.pop()
        self.step_count += 1
        self.history.append(self.rng.random())
        if self.state.owner is not self or not np.shares_memory(self.state.tail, self.weights):
            raise ValueError("the copy has lost a reference cycle or a view")

    step = cw.fuse(__call__)


@pytest.mark.parametrize(
    "get_function",
    [
        lambda optimizer: optimizer.step,
        lambda optimizer: cw.fuse(optimizer),
        lambda optimizer: cw.fuse(optimizer.step),
        lambda optimizer: cw.fuse(optimizer.__call__),
        lambda optimizer: cw.fuse(partial(Optimizer.step, optimizer)),
    ],
)
def test_explain_leaves_self_and_nested_arguments_unchanged(capsys, get_function):
    optimizer, gradients = Optimizer(), [X]
    report = capture_explain_output(capsys, get_function(optimizer), gradients)
    assert "1 pass" in report and report.endswith("cannot be copied: lock\n")
    assert_same_value(optimizer.weights, X)
    assert (optimizer.step_count, len(optimizer.history), len(gradients)) == (0, 0, 1)
    assert optimizer.rng.random() == np.random.default_rng(0).random()


def test_copies_keep_aliasing_strides_and_sentinels(capsys):
    sentinel, matrix = object(), sample_normal(200, 100)

    @cw.fuse
    def check_arguments(first, second, column, default):
        assert first is second and default is sentinel
        assert column.strides == (-400,) and column[0] == first[-1, 3]
        column[:] = 0

    capture_explain_output(capsys, check_arguments, matrix, matrix, matrix[::-1, 3], sentinel)
    assert matrix[:, 3].all()


def test_an_object_with_a_finalizer_is_not_copied(capsys):
    closed_handles = []

    class Handle:
        def __del__(self):
            closed_handles.append(id(self))

    handle = Handle()
    assert "cannot be copied: Handle" in capture_explain_output(capsys, cw.fuse(id), handle)
    assert closed_handles == []
