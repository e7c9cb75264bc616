"""`cw.profile` attributes time to source lines, and gives the reason for time outside cwise."""

import cProfile
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import get_pass_sizes, import_source, sample_normal

X = sample_normal(2**18)
SLEEP_SECONDS = 0.02
SLEEP_NS = SLEEP_SECONDS * 1e9


def profile_call(function, *args):
    function(*args)
    with cw.profile() as profile:
        function(*args)
    return profile


def find_line(profile, source):
    (line,) = (line for line in profile.lines if line.source == source)
    return line


def test_a_pass_counts_toward_the_line_that_recorded_it():
    @cw.fuse
    def sleep_after_op(x):
        y = np.tanh(x)
        time.sleep(SLEEP_SECONDS)
        return y

    profile = profile_call(sleep_after_op, X)
    op_line = find_line(profile, "y = np.tanh(x)")
    sleep_line = find_line(profile, "time.sleep(SLEEP_SECONDS)")
    assert (op_line.function, op_line.filename) == ("sleep_after_op", __file__)
    assert op_line.cwise_ns >= profile.ops[f"sleep_after_op:{op_line.line}"].kernel_ns > 0
    assert sleep_line.outside_ns >= 0.9 * SLEEP_NS
    assert sleep_line.reason == "call to time.sleep is not fused"
    times = [line.cwise_ns + line.outside_ns for line in profile.lines]
    assert times == sorted(times, reverse=True)


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        ("np.sort(np.tile(x, 2))", "call to np.sort is not fused"),
        ("(x\n.repeat(2)\n.argsort())", "call to x.repeat(2).argsort is not fused"),
        ("objects[indices]", "indexing objects[indices] is not fused"),
        ("x + 1, objects[indices]", "indexing objects[indices] is not fused"),
        ("matrix @ matrix", "operator @ is not fused"),
        ("objects * 2", "fallback to numpy.multiply: no matching kernel for object array and int"),
        ("[0.5] * 10**6", "the operands of [0.5] * 10 ** 6 are not fusible arrays"),
        ("divide_strictly(x)", "fallback to eager ops: np.errstate has divide='raise'"),
        ("read_locals(x)", "read_locals runs eagerly: it references 'locals'"),
        ("list(map(sort, [x]))", "sort is neither decorated nor called from fused code"),
        ("list(np.sort(x) for _ in 'a')", "generator expressions are not fused"),
    ],
)
def test_reason_names_the_operation_that_is_not_fused(tmp_path, expression, reason):
    module = import_source(
        tmp_path,
        "import numpy as np\n"
        "objects, indices = np.zeros(10**5, object), np.arange(10**5)\n"
        "matrix = np.ones((300, 300))\n"
        "def sort(x): return np.sort(x)\n"
        "def read_locals(x): return np.sort(locals()['x'])\n"
        "def divide_strictly(x):\n"
        "    with np.errstate(divide='raise'):\n"
        "        return np.exp(x) / np.cos(x)\n"
        f"def evaluate(x): return {expression}\n",
    )
    # Preemption can make any site the slowest of its line in one run.
    profiles = (profile_call(cw.fuse(module.evaluate), X) for _ in range(5))
    assert any(line.reason.startswith(reason) for profile in profiles for line in profile.lines)


@pytest.mark.parametrize("size", [300, 2**18])
@pytest.mark.parametrize("name", ["sum", "mean", "var", "argmax", "softmax"])
def test_reduction_passes_carry_their_function_and_line(name, size):
    reduce = getattr(cw, name)

    @cw.fuse
    def reduce_array(x):
        result = reduce(x)
        return result

    line = reduce_array.__code__.co_firstlineno + 2
    for x in (X[:size], X[:size].reshape(2, -1).T):
        assert list(profile_call(reduce_array, x).ops) == [f"reduce_array:{line}"]


def test_a_line_excludes_its_callees_and_includes_library_code():
    def sleep_in_library():
        yield ThreadPoolExecutor(1).submit(time.sleep, SLEEP_SECONDS).exception()
        raise ValueError

    start_ns = time.perf_counter_ns()
    with cw.profile() as profile, pytest.raises(ValueError):
        list(sleep_in_library())
    elapsed_ns = time.perf_counter_ns() - start_ns
    (line,) = (line for line in profile.lines if line.source.startswith("yield"))
    assert line.outside_ns >= 0.9 * SLEEP_NS
    assert sum(line.outside_ns + line.cwise_ns for line in profile.lines) <= elapsed_ns
    assert {line.filename for line in profile.lines if "site-packages" not in line.filename} <= {
        __file__
    }


def test_lines_are_summed_over_threads_and_overlapping_profiles_are_separate():
    def sleep(_):
        time.sleep(SLEEP_SECONDS)

    with cw.profile() as outer:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(sleep, range(2)))
        with cw.profile() as inner:
            cw.tanh(X)
        assert find_line(outer, "time.sleep(SLEEP_SECONDS)").outside_ns >= 2 * SLEEP_NS
    assert "sleep" not in {line.function for line in inner.lines}
    assert find_line(inner, "cw.tanh(X)").cwise_ns >= inner.ops["tanh"].kernel_ns


def test_default_table_fits_one_screen(tmp_path):
    source = "import numpy as np\ndef sort(x):\n" + f"    {'y' * 120} = np.sort(x)\n" * 30
    profile = profile_call(cw.fuse(import_source(tmp_path, source).sort), X[:20_000])
    rows = str(profile).splitlines()
    assert len(rows) <= 24 and max(map(len, rows)) <= 100
    assert rows[-2].endswith(f"other lines ({len(profile.lines) - 10})")
    assert profile.format_lines(None).count("yyy...") == 30
    with pytest.raises(ValueError, match="line_count"):
        profile.format_lines(-1)


def test_profiling_changes_neither_the_passes_nor_the_reuse_of_temporaries():
    addresses = []

    def create_temporary(size):
        addresses.append((result := np.ones(size)).ctypes.data)
        return result

    fused = cw.fuse(lambda size: create_temporary(size) * 2 + 1)

    def observe(size):
        return fused(size).ctypes.data == addresses[-1], get_pass_sizes(fused, size)

    expected = [observe(100), observe(10**5)]
    with cw.profile():
        assert [observe(100), observe(10**5)] == expected


def test_profile_retains_no_array_and_leaves_no_instrumentation():
    def allocate():
        return weakref.ref(cw.fuse(lambda x: x * 2)(X))

    tools = [sys.monitoring.get_tool(tool_id) for tool_id in range(6)]
    with cProfile.Profile(), cw.profile() as profile:
        reference = allocate()
        assert reference() is None
        tool_id = [sys.monitoring.get_tool(x) for x in range(6)].index("cwise")
    assert profile.lines
    assert [sys.monitoring.get_tool(x) for x in range(6)] == tools
    assert not sys.monitoring.get_events(tool_id)
    assert not sys.monitoring.get_local_events(tool_id, allocate.__code__)
