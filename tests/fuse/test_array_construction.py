"""Array construction, small products and float-to-integer casts are lazy, and match NumPy."""

import cwise as cw
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.harness.allocation import measure_peak_bytes
from tests.support.fusion import assert_same_value, get_pass_sizes
from tests.support.outcomes import assert_same_outcome

SIDE = 512
SIZE = SIDE * SIDE

# Each returns one float64 array of SIZE elements, from a matrix `a` and a row `r`.
WITHOUT_TEMPORARY = [
    lambda a, r: np.roll(a, 1, 0) + np.roll(a, -1, 0) + np.roll(a, 1, 1) + np.roll(a, -1, 1),
    lambda a, r: np.roll(a * 2, (3, -5), (0, 1)) + a,
    lambda a, r: np.pad(a, 1)[2:, 1:-1] - a,
    lambda a, r: np.pad(a + 1, ((2, 0), (0, 3)), "reflect")[:-2, 3:] * 2,
    lambda a, r: np.concatenate([a[:, :100] + 1, a[:, 100:] * 2], axis=1) + r,
    lambda a, r: np.stack([a[:, :256] + 1, a[:, 256:] * 2], axis=-1) * 3,
    lambda a, r: np.vstack([r, a[1:] * 2]) + 1,
    lambda a, r: np.append(0, a.ravel()[1:] * 2) + 1,
    lambda a, r: np.tile(r, (SIDE, 1)) + a,
    lambda a, r: np.tile(r, SIDE) + 1,
    lambda a, r: np.repeat(a[::2], 2, axis=0) + a,
    lambda a, r: a[::2, ::2].repeat(2, 0).repeat(2, 1) + a,
    lambda a, r: np.meshgrid(r, r)[0] * 2,
    lambda a, r: np.outer(r, r) + a,
    lambda a, r: a.copy() + 1,
    lambda a, r: np.zeros((SIDE, SIDE)) + np.ones_like(a) * np.full(a.shape, 2.5) + a,
    lambda a, r: np.arange(3, 3 * SIZE + 3, 3) * 0.5,
    lambda a, r: np.linspace(-1, 7, SIZE) * 2,
    lambda a, r: np.linspace(0.1, 0.7, SIZE, endpoint=False) + 1,
    lambda a, r: (a * 1.5).astype(np.int32) * 0.5,
    lambda a, r: np.broadcast_to(r * 2 + a[0], (SIDE, SIDE)) + a,
    lambda a, r: np.einsum("ij,j->ij", a, r) + 1,
    lambda a, r: (a.reshape(-1, 4) + 1) @ np.eye(4) + 1,
]


@pytest.fixture
def operands(rng):
    matrix = rng.integers(-50, 50, (SIDE, SIDE)).astype(float)
    return matrix, matrix[7].copy()


@pytest.mark.parametrize("function", WITHOUT_TEMPORARY, ids=lambda f: f.__code__.co_firstlineno)
def test_construction_matches_numpy_and_stores_no_temporary(function, operands):
    assert_same_outcome(function, *operands)
    fused = cw.fuse(function)
    fused(*operands)
    result_count = 2 if "meshgrid" in function.__code__.co_names else 1
    peak_bytes, _ = measure_peak_bytes(lambda: fused(*operands))
    assert peak_bytes < (result_count + 0.5) * 8 * SIZE


INVALID_OR_UNUSUAL = [
    lambda a, r: np.concatenate([a + 1, r]),
    lambda a, r: np.concatenate([a + 1, a[:, :0]], axis=1),
    lambda a, r: np.concatenate([a + 1, a], axis=2),
    lambda a, r: np.concatenate([a.T + 1, a.T]),
    lambda a, r: np.stack([a + 1, a[1:]]),
    lambda a, r: np.hstack([r + 1, a]),
    lambda a, r: np.roll(a + 1, (1, 2, 3), (0, 1)),
    lambda a, r: np.roll(a + 1, (1, 2), (0, 0)),
    lambda a, r: np.roll(a + 1, SIDE, 0),
    lambda a, r: np.pad(a + 1, -1),
    lambda a, r: np.pad(a + 1, SIDE, "wrap"),
    lambda a, r: np.pad(a.T + 1, 1),
    lambda a, r: np.pad((a + 1).astype(np.uint8), 1, constant_values=-1),
    lambda a, r: np.tile(a + 1, (0, 2)),
    lambda a, r: np.repeat(a + 1, -2),
    lambda a, r: (a + 1, np.zeros((SIZE, -1))),
    lambda a, r: (a + 1, np.full(SIZE, 300, np.uint8)),
    lambda a, r: (a + 1, np.ones(SIZE, ">f4"), np.ones(SIZE, "q"), np.full(SIZE, "x")),
    lambda a, r: (a + 1, np.arange(0, SIZE, 0)),
    lambda a, r: (a + 1, np.arange(SIZE, -5, -1, dtype=np.float32)),
    lambda a, r: (a + 1, np.linspace(1, 1, SIZE)),
    lambda a, r: np.moveaxis(a + 1, 0, 2),
    lambda a, r: np.broadcast_to(a + 1, (3, SIDE)),
    lambda a, r: np.einsum("ij,ik->ijk", a + 1, r),
    lambda a, r: np.einsum("ji,j->ij", a + 1, r),
    lambda a, r: (a + 1) @ np.ones(3),
]


@pytest.mark.parametrize("function", INVALID_OR_UNUSUAL, ids=lambda f: f.__code__.co_firstlineno)
def test_invalid_or_unusual_arguments_have_the_eager_outcome(function, operands):
    assert_same_outcome(function, *operands, must_fuse=False)


def test_views_see_a_later_write_to_their_base_and_copies_do_not(operands):
    def write_after_construction(a, r):
        base = a + 1
        views = np.broadcast_to(base, (2, SIDE, SIDE)), sliding_window_view(base, 3, axis=0)
        copy, rolled, tiled = base.copy(), np.roll(a, 1), np.tile(r, (SIDE, 1))
        base += 1
        a[0] = r[0] = 1000
        return views[0] + 0, views[1] + 0, copy, rolled, tiled

    assert_same_outcome(write_after_construction, *operands)


def test_zeros_are_not_filled():
    def set_one_element(size):
        zeros = np.zeros(size)
        zeros[5] = 1
        return zeros

    fused = cw.fuse(set_one_element)
    assert get_pass_sizes(fused, 2**27) == []
    assert fused(2**27)[4:7].tolist() == [0, 1, 0]


@pytest.mark.parametrize("target", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("source", ["f2", "f4", "f8"])
@np.errstate(all="ignore")
def test_cast_from_float_to_integer_matches_numpy_out_of_range(source, target, rng):
    values = rng.standard_normal(20_000) * 2.0 ** rng.integers(0, 70, 20_000)
    values[::7], values[1::50], values[2::50] = np.nan, np.inf, -np.inf
    values[10_000:] = rng.uniform(-300, 300, 10_000)
    assert_same_outcome(lambda x: (x + 0).astype(target), values.astype(source))


def test_products_keep_numpy_dtypes_and_accumulators():
    def multiply(a, b):
        return np.dot(a + a.dtype.type(0), b), np.einsum("ij,j->i", a, b)

    rows = np.full((20_000, 2), 100)
    assert_same_outcome(multiply, rows.astype(np.int8), np.int8([3, 4]))
    assert_same_outcome(multiply, (3 * rows).astype(np.float16), np.float16([300, -300]))


@pytest.mark.parametrize("shift", [SIZE // 8, SIZE - SIZE // 8])
def test_store_of_a_roll_reads_parts_that_a_lazy_op_also_reads(shift, operands):
    def roll_in_place(a):
        head, tail = a[:shift] * 2, a[shift:] + 1
        a[:] = np.roll(a, -shift)
        return head, tail

    fused_array, expected_array = operands[0].flatten(), operands[0].flatten()
    assert_same_value(cw.fuse(roll_in_place)(fused_array), roll_in_place(expected_array))
    assert_same_value(fused_array, expected_array)


def assert_same_value_within_memory_bound(function, *args):
    fused = cw.fuse(function)
    assert_same_value(fused(*args), function(*args))
    eager_bytes, _ = measure_peak_bytes(lambda: function(*args))
    fused_bytes, _ = measure_peak_bytes(lambda: fused(*args))
    assert fused_bytes <= 2 * eager_bytes + (16 << 20)


def count_raveled_comparison(a):
    return (a[:, 1:] > 0).ravel().sum()


def add_shifts_of_raveled_sum(a):
    flat = (a[:, 1:] + a[:, :-1]).ravel()
    return flat[3:] + flat[2:-1] + flat[1:-2] + flat[:-3]


@pytest.mark.parametrize("function", [count_raveled_comparison, add_shifts_of_raveled_sum])
def test_reshape_of_an_op_does_not_copy_its_strided_inputs(function, rng):
    assert_same_value_within_memory_bound(function, rng.standard_normal((2000, 2001)))


def test_reduction_of_a_broadcast_view_does_not_store_the_view():
    def sum_broadcast_rows(row):
        return np.broadcast_to(row * 2, (100, len(row))).sum(axis=0)

    assert_same_value_within_memory_bound(sum_broadcast_rows, np.arange(50_000.0))


@pytest.mark.parametrize("earlier_op_count", range(1020, 1025))
def test_flush_at_the_op_limit_does_not_store_the_product_of_an_einsum(earlier_op_count, rng):
    def multiply_after_ops(a, counts):
        for _ in range(earlier_op_count):
            counts = counts + 1
        return np.einsum("ik,jk->ij", a, a), counts

    matrix = rng.integers(-9, 9, (500, 16)).astype(float)
    assert_same_value_within_memory_bound(multiply_after_ops, matrix, np.zeros(9000))


def sum_rolls(a):
    return (
        np.roll(a, 1).sum(), np.roll(a, 2).sum(), np.roll(a, 3).sum(), np.roll(a, 4).sum(),
        np.roll(a, 5).sum(keepdims=True), np.roll(a, 6).sum(keepdims=True),
        np.roll(a, 7).sum(keepdims=True), np.roll(a, 8).sum(keepdims=True),
    )  # fmt: skip


def stack_column_sums_of_rolls(a):
    def sum_columns(shift):
        return np.roll(a, shift).reshape(-1, 1000).sum(axis=0)

    return np.stack([
        sum_columns(1), sum_columns(2), sum_columns(3), sum_columns(4), sum_columns(5),
        sum_columns(6),
    ])  # fmt: skip


@pytest.mark.parametrize("function", [sum_rolls, stack_column_sums_of_rolls])
def test_operands_of_several_reductions_are_not_stored_at_the_same_time(function):
    assert_same_value_within_memory_bound(function, np.arange(2e6))


@pytest.mark.parametrize("dtype", [float, int])
def test_reduction_of_windows_over_a_constant_array_does_not_store_the_windows(dtype):
    def average_windows(size):
        return sliding_window_view(np.full(size, 3, dtype), 64).mean(axis=-1)

    assert_same_value_within_memory_bound(average_windows, 200_000)


@pytest.mark.parametrize(
    "function", [lambda a: np.moveaxis(a + 1, 0, 2), lambda a: (a + 1).reshape(7, -1)]
)
def test_traceback_holds_no_array_without_data(function, operands):
    with pytest.raises(ValueError) as error_info:
        cw.fuse(function)(operands[0])
    for entry in error_info.traceback:
        for value in entry.frame.f_locals.values():
            assert type(value) is not np.ndarray or value.flags.owndata or value.base is not None
