"""Consecutive stores share one pass over memory, with the effects of eager execution."""

import copy
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes, import_source, sample_normal
from tests.support.outcomes import assert_fuses

SIZE = 20_000


def update_by_assignment(w, m, v, g):
    m[:] = 0.9 * m + 0.1 * g
    v[...] = 0.999 * v + 0.001 * g * g
    unbiased = m / (1 - 0.9**3)
    w -= 0.01 * unbiased / (np.sqrt(np.abs(v)) + 1e-8)


def update_by_augmented_assignment(w, m, v, g):
    m *= 0.9
    m += 0.1 * g
    v *= 0.999
    v += 0.001 * g**2
    w -= m * v
    return m, v


def update_attributes_and_subscripts(w, m, v, g):
    state, table = SimpleNamespace(m=m, v=v), {"w": w}
    state.m *= 0.9
    state.m += g
    state.v[:] = state.v + state.m
    table["w"] -= state.v
    return state.m, table["w"]


def swap_arrays(w, m, v, g):
    pre_write_value = w * 1
    w[:] = m * 2
    m[:] = pre_write_value + w


def read_by_element(w, m, v, g):
    m += g
    w *= m[7]


def read_through_a_view(w, m, v, g):
    reversed_m = m[::-1]
    m += g
    w *= reversed_m


def read_by_a_helper(w, m, v, g):
    def get_first():
        return float(m[0])

    m += g
    w *= get_first()


def read_by_a_property(w, m, v, g):
    class Reader:
        first = property(lambda _: m[0])

    reader = Reader()
    m += g
    w *= reader.first


def read_from_a_list(w, m, v, g):
    rows = [m]
    m += g
    stacked = np.add(rows, 0)
    w *= stacked[0]


def overwrite_operand(w, m, v, g):
    top = g[:5]
    m += g
    top *= 2
    w += g


def read_between_stores(w, m, v, g):
    m += g
    later = m * 2
    v += g
    m[0] = 5
    w[:] = later + m


def write_twice(w, m, v, g):
    w -= g
    w[...] = w * w + g


PASS_COUNTS = {
    update_by_assignment: 1,
    update_by_augmented_assignment: 1,
    update_attributes_and_subscripts: 1,
    swap_arrays: 1,
    read_by_element: 2,
    read_through_a_view: 2,
    read_by_a_helper: 2,
    read_by_a_property: 2,
    read_from_a_list: 2,
    overwrite_operand: 3,
    read_between_stores: 3,
    write_twice: 2,
}


def assert_same_stores(eager, arrays):
    """Compare the arguments after both calls, the results, and which results are arguments."""
    eager_arguments, fused_arguments = copy.deepcopy(arrays), copy.deepcopy(arrays)
    eager_results = eager(*eager_arguments) or ()
    fused_results = cw.fuse(eager)(*fused_arguments) or ()
    assert_same_value(fused_arguments, eager_arguments)
    for actual, expected in zip(fused_results, eager_results, strict=True):
        assert_same_value(actual, expected)
        assert [actual is x for x in fused_arguments] == [expected is x for x in eager_arguments]
    assert_fuses(eager, *arrays)


@pytest.mark.parametrize("eager", PASS_COUNTS)
def test_stores_match_the_eager_function(eager):
    arrays = [sample_normal(SIZE) for _ in range(4)]
    assert_same_stores(eager, arrays)
    assert len(get_pass_sizes(cw.fuse(eager), *arrays)) == PASS_COUNTS[eager]


@pytest.mark.parametrize("eager", PASS_COUNTS)
@pytest.mark.parametrize("indices", ["0012", "0102", "0112", "0120", "0121", "0000"])
def test_one_array_passed_for_several_parameters(eager, indices):
    arrays = [sample_normal(SIZE) for _ in range(3)]
    assert_same_stores(eager, [arrays[int(index)] for index in indices])


@pytest.mark.parametrize("dtype", ["f8", ">f4", "f2"])
def test_an_array_of_another_dtype_is_read_as_it_was_stored(dtype):
    w, m, v, g = (sample_normal(SIZE) for _ in range(4))
    for eager in (update_by_assignment, update_by_augmented_assignment):
        assert_same_stores(eager, [w, m.astype(dtype), v, g])


def test_series_that_shares_memory_is_read_after_the_store():
    pd = pytest.importorskip("pandas")

    def read_through_series(w, m):
        column = pd.Series(m, copy=False)
        m += 1
        w *= column[3]

    assert_same_stores(read_through_series, [sample_normal(SIZE), sample_normal(SIZE)])


def read_missing_key(m, w):
    rates = {}
    m += 1
    w += rates["none"] * m


def mismatch_shapes(m, w):
    short = np.ones(3, int)
    m += 1
    w += m * short


def divide_by_zero(m, w):
    m += 1
    w += cw.floor_divide(m, w)


@pytest.mark.parametrize("eager", [read_missing_key, mismatch_shapes, divide_by_zero])
def test_store_is_committed_when_the_next_statement_raises(eager):
    m, w = np.zeros(SIZE, int), np.arange(SIZE)
    with pytest.raises((KeyError, ValueError, ZeroDivisionError)):
        cw.fuse(eager)(m, w)
    assert_same_value(m, np.ones(SIZE, int))
    assert_same_value(w, np.arange(SIZE))


@pytest.mark.parametrize("last", ["w[:] = doubled", "w += doubled"])
def test_store_is_committed_when_a_later_allocation_fails(last, tmp_path):
    lines = ["def program(m, w, column):", "doubled = m * 2", "m += 1", "huge = column * w", last]
    program = import_source(tmp_path, "\n    ".join([*lines, "return huge"])).program
    m, w = np.zeros(SIZE), np.ones(SIZE)
    with pytest.raises(MemoryError):
        cw.fuse(program)(m, w, np.broadcast_to(0.0, (10**12, 1)))
    assert_same_value(m, np.ones(SIZE))
    assert_same_value(w, np.ones(SIZE))


def test_broadcasting_store_reads_values_in_program_order():
    def read_before_and_after_store(m, g, rows):
        pre_write_value = m * 2
        m += g
        rows += pre_write_value + m

    assert_same_stores(
        read_before_and_after_store,
        [sample_normal(SIZE), sample_normal(SIZE), sample_normal(3, SIZE)],
    )


def test_local_does_not_alias_the_destination_of_its_store():
    def store_earlier_result(m, g, w, rows):
        pre_write_value = g * 2
        m += g
        rows[:] = pre_write_value
        w[:] = pre_write_value
        m += 1
        w[0] = 9
        return [pre_write_value]

    assert_same_stores(
        store_earlier_result, [*(sample_normal(SIZE) for _ in range(3)), sample_normal(3, SIZE)]
    )


def test_finalizer_between_two_stores_commits_its_own_store():
    def generate_store(out):
        yield
        np.add(out, 5, out=out)
        yield

    class ResumeOnDelete:
        def __init__(self, iterator):
            self.iterator = iterator

        def __del__(self):
            next(self.iterator)

    def resume_between_stores(m, w, out):
        iterator = generate_store(out)
        next(iterator)
        _resuming = ResumeOnDelete(iterator)
        m += 1
        _resuming = None
        w += 1

    assert_same_stores(resume_between_stores, [sample_normal(SIZE) for _ in range(3)])


def test_no_store_is_committed_after_a_failed_op():
    @cw.fuse
    def divide_then_store(m, w):
        ratio = cw.floor_divide(m, w)
        m += 1
        w += ratio

    m, w = np.zeros(SIZE, int), np.arange(SIZE)
    with pytest.raises(ZeroDivisionError):
        divide_then_store(m, w)
    assert not m.any()
