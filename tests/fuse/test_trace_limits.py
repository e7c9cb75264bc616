"""Long loops and large graphs use bounded memory and do not recompute earlier ops."""

import signal
from functools import partial

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.explain import ExplainLog

from benchmarks.harness.allocation import measure_peak_bytes
from tests.support.cost_limits import assert_within_memory_limit
from tests.support.fusion import assert_same_value, get_pass_sizes, sample_normal
from tests.support.outcomes import compare_with_eager
from tests.support.processes import get_script_output


def test_long_loop_releases_its_temporaries():
    def sum_rolled_arrays(x):
        total = x * 0
        for shift in range(100):
            total = total + np.roll(x, shift)
        return total

    assert_within_memory_limit(sum_rolled_arrays, np.ones(1 << 17))


def count_executed_ops(monkeypatch, function, *args):
    counts = []
    monkeypatch.setattr(
        ExplainLog, "add_fusion_group", lambda _, group: counts.append(len(group.order))
    )
    function.explain(*args)
    return sum(counts)


def test_loop_with_graph_breaks_does_not_recompute_earlier_iterations(monkeypatch, defer_all_ops):
    @cw.fuse
    def integrate_oscillator(h, v):
        for _ in range(100):
            h = h + 0.01 * v
            v = v - 0.01 * h
            np.sort(h * 2)

    assert (
        100
        < count_executed_ops(
            monkeypatch, integrate_oscillator, sample_normal(1000), sample_normal(1000)
        )
        < 100 * 20
    )


GRID = np.ones(1 << 17)


def add_eager_temporaries(x):
    for k in range(60):
        x = x + x * np.sin(k * GRID)
    return x


def collect_small_views(x):
    slices = []
    for _ in range(60):
        x = np.roll(x, 1) * 0.5 + x * 0.5
        slices.append(x[:4] * 2)
    return slices


def add_materialized_views(x):
    total = x * 0
    for _ in range(60):
        x = np.tanh(x)
        total = total + x[::-1]
    return total


def add_checked_quotients(x):
    total = integers = x.astype(np.int64)
    for k in range(60):
        total = total + np.roll(integers, k) // integers
    return total


def add_between_stores(x):
    total, w = x.astype(np.int64), x.astype(np.int64)
    view = w[:]
    for _ in range(60):
        total = total + 7 % w
        view += 1
    return np.where(x, total, 0)


@pytest.mark.parametrize(
    "loop",
    [
        add_eager_temporaries,
        collect_small_views,
        add_materialized_views,
        add_checked_quotients,
        add_between_stores,
    ],
)
def test_memory_does_not_grow_with_a_loop(loop):
    assert_within_memory_limit(loop, GRID)


@pytest.mark.parametrize("shape", [(), (16,)])
def test_broadcast_operand_in_a_loop_is_not_recomputed_from_the_first_iteration(
    monkeypatch, shape, defer_all_ops
):
    @cw.fuse
    def halve_and_sort(x, b):
        for _ in range(300):
            b = b * 0.5
            np.sort(x + b)

    assert (
        300
        < count_executed_ops(monkeypatch, halve_and_sort, np.ones((8, 16)), np.ones(shape))
        < 300 * 20
    )


def test_long_chain_matches_eager(defer_all_ops):
    @cw.fuse
    def add_and_divide_repeatedly(x, divisor):
        for iteration in range(20_000):
            x = (x + iteration) // divisor
        return x

    x = np.arange(300)
    assert_same_value(
        add_and_divide_repeatedly(x, np.full(300, 2)), add_and_divide_repeatedly.__wrapped__(x, 2)
    )


def test_many_inputs_are_summed_in_one_pass(defer_all_ops):
    arrays = [sample_normal(1000) for _ in range(500)]

    @cw.fuse
    def sum_terms(*terms):
        result = 0
        for term in terms:
            result = result + term
        return result

    assert_same_value(sum_terms(*arrays), sum(arrays))
    assert get_pass_sizes(sum_terms, *arrays) == [1000]


@pytest.mark.integration
@pytest.mark.parametrize(
    "statement",
    ["t[mask] = i", "t[a > 0] += 1", "t = t[::-1]", "t = t.T", "t += 1", "t = create_pair(t, a)"],
)
def test_long_loop_builds_no_unbounded_graph(statement, tmp_path):
    (tmp_path / "loop.py").write_text(f"""
import numpy as np, cwise as cw
from cwise._fuse.tracer.lazy_array import set_min_deferred_element_count
set_min_deferred_element_count(1)

def create_pair(t, a):
    return t, a + 1

@cw.fuse
def f(a, mask):
    t = a * 2
    for i in range(140_000):
        {statement}
    t = None
    return 1

print(f(np.ones(70), np.ones(70, bool)))
""")
    assert get_script_output(f"import runpy; runpy.run_path({str(tmp_path / 'loop.py')!r})") == "1"


def iterate_tanh(u, iteration_count):
    for _ in range(iteration_count):
        u = np.tanh(u) + 0.1
    return u


@pytest.mark.parametrize("size", [10, 100, 2_001])
class TestLongLoops:
    def test_oscillator_memory_grows_only_by_its_results(self, x):
        def collect_peaks(x, v, iteration_count):
            peaks = []
            for _ in range(iteration_count):
                x = x + 0.01 * v
                v = v - 0.01 * x
                peaks.append(x.max())
            return x, v, np.array(peaks)

        compare_with_eager(collect_peaks, x, x / 2, 10_000)
        fused = cw.fuse(collect_peaks)
        fused(x, x, 1)
        short_run_bytes, long_run_bytes = (
            measure_peak_bytes(partial(fused, x, x, iteration_count))[0]
            for iteration_count in (2_000, 10_000)
        )
        assert long_run_bytes - short_run_bytes < 8_000 * 100  # `peaks` grows by 8,000 scalars

    def test_memory_is_independent_of_iteration_count(self, x):
        fused = cw.fuse(iterate_tanh)
        np.testing.assert_allclose(fused(x, 3_000), iterate_tanh(x, 3_000), rtol=1e-5)
        short_run_bytes, long_run_bytes = (
            measure_peak_bytes(partial(fused, x, iteration_count))[0]
            for iteration_count in (3_000, 30_000)
        )
        assert long_run_bytes < short_run_bytes + 200_000

    def test_a_signal_ends_an_endless_loop(self, x):
        fused = cw.fuse(iterate_tanh)
        fused(x, 1)
        previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.05)
                fused(x, 10**8)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, previous)
        np.testing.assert_allclose(fused(x, 2), iterate_tanh(x, 2), rtol=1e-5)
