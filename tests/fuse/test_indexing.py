"""Gathers, masks over leading axes, scans, searches and scatters in fused functions."""

import mmap
import tracemalloc

import cwise as cw
import numpy as np
import pytest
from cwise._cpu.profiling import PROFILE_CALLBACKS

from tests.support.fusion import assert_same_value, get_pass_sizes
from tests.support.outcomes import describe_value

SIZE = 120_000
RNG = np.random.default_rng(25)
SAMPLES = RNG.random(SIZE)
INDICES = RNG.integers(0, 100, SIZE)
TABLE = RNG.random(100)


def observe_call(function, args):
    """Describe the result or the exception of a call on copies of `args`, and those copies."""
    args = [x.copy("K") if isinstance(x, np.ndarray) else x for x in args]
    try:
        with np.errstate(all="ignore"):
            result = function(*args)
    except (IndexError, TypeError, ValueError) as error:
        result = repr(error)
    return describe_value([result, *args])


def assert_matches_eager(function, *args):
    assert observe_call(cw.fuse(function), args) == observe_call(function, args)


def count_passes(function, *args):
    return sum(size >= SIZE // 8 for size in get_pass_sizes(cw.fuse(function), *args))


def get_pass_names(function, *args):
    names = []
    PROFILE_CALLBACKS.append(lambda name, *_: names.append(name))
    try:
        cw.fuse(function)(*args)
    finally:
        PROFILE_CALLBACKS.pop()
    return names


def measure_peak_bytes(function, *args):
    fused = cw.fuse(function)
    fused(*args)
    tracemalloc.start()
    try:
        fused(*args)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def repeat_pattern(values, dtype=None):
    return np.resize(np.array(values, dtype), SIZE)


def load_elements(table, indices):
    return table[indices]


def store_elements(array, indices, values):
    array[indices] = values


def increment_elements(array, indices, values):
    array[indices] += values


def add_at(array, indices, values):
    np.add.at(array, indices, values)


def resize_bilinear(image, y, x):
    y0, x0 = y.astype(np.intp), x.astype(np.intp)
    wy, wx = (y - y0)[..., None], (x - x0)[..., None]
    top = image[y0, x0] * (1 - wx) + image[y0, x0 + 1] * wx
    bottom = image[y0 + 1, x0] * (1 - wx) + image[y0 + 1, x0 + 1] * wx
    return top * (1 - wy) + bottom * wy


@pytest.mark.parametrize("row_shape", [(), (3,), (9,)])
@pytest.mark.parametrize(
    ("length", "indices", "dtype"),
    [
        (4, [-4, 3], "int64"), (4, [4], "int64"), (4, [0, -5], "int32"), (300, [-1, 5], "int8"),
        (255, [255], "uint8"), (4, [2**32], "int64"), (4, [2**63], "uint64"), (4, [1], "float64"),
        (4, [1, 2], ">i4"),
    ],
)  # fmt: skip
def test_index_range_is_checked_as_in_numpy(length, indices, dtype, row_shape):
    table, indices = RNG.random((length, *row_shape)), repeat_pattern(indices, dtype)
    assert_matches_eager(load_elements, table, indices)
    assert_matches_eager(lambda table, indices: table[indices * 1], table, indices)
    assert_matches_eager(store_elements, table, indices, 1.0)
    assert_matches_eager(add_at, table, indices, 1.0)


@pytest.mark.parametrize(
    "function",
    [
        lambda table, x, i: table[np.clip(x, 0, 99).astype(np.intp)],
        lambda table, x, i: table[np.minimum(i - 150, 99)],
        lambda table, x, i: table[(i + 1) % 101],
        lambda table, x, i: table[(i & 63) * 2],
        lambda table, x, i: table[(i & 63).astype(np.int8) * 4],
        lambda table, x, i: table[(i % 4 - 1).astype(np.uint8)],
        lambda table, x, i: table[np.clip(i, 0, 100 + i % 2) + 1],
        lambda table, x, i: table[np.searchsorted(np.arange(100), i + 0.5)],
        lambda table, x, i: table[np.arange(1, 101)[i]],
    ],
)
def test_unproven_range_raises_when_recorded(function):
    def discard_result(*args):
        function(*args)

    x = SAMPLES.copy()
    x[-1] = np.nan
    with pytest.raises(IndexError), np.errstate(all="ignore"):
        cw.fuse(discard_result)(TABLE, x, INDICES)


@pytest.mark.parametrize(
    "function",
    [
        lambda table, x, i: table[np.clip(i, 0, 99)] * x,
        lambda table, x, i: table[np.maximum(np.minimum(i, 99), -3)] * x,
        lambda table, x, i: table[i % 100] * x,
        lambda table, x, i: table[(i & 31) * 3 + 1] * x,
        lambda table, x, i: table[(x * 255).astype(np.uint8) >> 2] * x,
        lambda table, x, i: table[np.digitize(x, [0.1, 0.5])] * x,
        lambda table, x, i: table[np.arange(100)[::-1][i % 100]] * x,
        lambda table, x, i: np.take(table, i, mode="wrap") * x,
        lambda table, x, i: cw.take(table, i - 9, mode="clip") * x,
        lambda table, x, i: np.interp(x * 2, [0, 1, 2], table[:3]) * x,
        lambda table, x, i: np.sort(table).searchsorted(x * 2) + i,
        lambda table, x, i: cw.digitize(x * 2, [0.1, 0.5]) + i,
    ],
)
def test_lookup_with_proven_range_joins_the_pass(function):
    assert_matches_eager(function, TABLE, SAMPLES, INDICES)
    assert count_passes(function, TABLE, SAMPLES, INDICES) == 1


def test_gather_by_argmax_needs_no_range_check():
    assert count_passes(lambda table, x: table[x.argmax(1)], TABLE, RNG.random((SIZE, 3))) == 1


def test_range_check_stores_an_expensive_index(capsys):
    @cw.fuse
    def function(table, x):
        indices = (np.exp(x) * 30).astype(np.intp)
        return table[indices] + table[indices + 1]

    function.explain(TABLE, SAMPLES)
    assert capsys.readouterr().out.count("= exp(") == 1


def test_bilinear_resize_stores_only_its_result():
    image = RNG.random((300, 300, 3))
    y, x = np.linspace(0, 298, 500)[:, None], np.linspace(0, 298, 500)[None]
    np.testing.assert_allclose(cw.fuse(resize_bilinear)(image, y, x), resize_bilinear(image, y, x))
    assert 1 <= measure_peak_bytes(resize_bilinear, image, y, x) / (500 * 500 * 3 * 8) < 1.2


@pytest.mark.parametrize(
    "function",
    [
        lambda a, i, j: a[i, :, j],
        lambda a, i, j: a[:, i, j],
        lambda a, i, j: a[0, :, j],
        lambda a, i, j: a[:, i, ..., j],
        lambda a, i, j: a[None, i, None, ::-2],
        lambda a, i, j: a[..., j] + 1,
        lambda a, i, j: a.T[i],
        lambda a, i, j: a[i.reshape(300, -1).T],
        lambda a, i, j: a[i, j[1:]],
        lambda a, i, j: a[i, 5],
        lambda a, i, j: a[i, j, 0, 0],
        lambda a, i, j: a[i, :, j][..., [2, 1, 0]],
        lambda a, i, j: a[i, :, j][..., [2, 5, 0]],
        lambda a, i, j: np.take(a, j, axis=2),
        lambda a, i, j: np.take_along_axis(a[i, 0], j[:, None], 1),
    ],
)
def test_gather_has_numpy_shape_and_memory_order(function):
    assert_matches_eager(function, RNG.random((4, 5, 6)), INDICES % 4, INDICES % 6 - 3)


@pytest.mark.parametrize("row_shape", [(), (3,)])
def test_gather_into_its_source(row_shape):
    def permute(a, order):
        a[:] = a[order]
        a += a[order]

    assert_matches_eager(permute, RNG.random((SIZE, *row_shape)), RNG.permutation(SIZE))


def test_gather_reads_before_later_writes():
    def function(table, indices):
        first = table[indices]
        table[3] = -1
        second = table[indices] + 0
        np.add.at(table, indices, second)
        third = table[indices]
        indices[:] = 0
        return first, second, third

    assert_matches_eager(function, TABLE, INDICES)


def test_gather_as_a_mask_and_in_operations_with_other_types():
    def function(table, indices, x):
        is_selected = table > 0.5
        x[is_selected[indices]] = 0
        return x[is_selected[indices]].max(), table[indices] * 2j, np.ma.array(x) * table[indices]

    assert_matches_eager(function, TABLE, INDICES, SAMPLES)


def test_gather_in_a_labeled_operation():
    series = pytest.importorskip("pandas").Series(SAMPLES)
    result = cw.fuse(lambda series, table, i: series * table[i])(series, TABLE, INDICES)
    assert_same_value(result, series * TABLE[INDICES])


def test_gather_is_materialized_for_an_unknown_function():
    assert cw.fuse(lambda table, indices: repr(table[indices]))(TABLE, INDICES).startswith("array")


def test_gather_runs_before_its_external_buffer_is_freed():
    class Owner:
        def __init__(self):
            self.array = np.ndarray(100, float, mmap.mmap(-1, 800))

        def __del__(self):
            self.array[:] = -1

    def function(indices):
        owner = Owner()
        values = owner.array[indices]
        del owner
        return values + 1

    assert_matches_eager(function, INDICES)


@pytest.mark.parametrize("function", [store_elements, increment_elements, add_at])
@pytest.mark.parametrize("row_shape", [(), (3,), (8,)])
def test_repeated_indices(function, row_shape):
    values = RNG.random((SIZE, *row_shape))
    assert_matches_eager(function, np.zeros((100, *row_shape)), INDICES - 50, values)
    assert "scatter" in " ".join(get_pass_names(function, values[:100].copy(), INDICES, values))


def test_scatter_with_reversed_index_arrays():
    def function(array, indices, values):
        array[indices[::-1], indices[::-1] % 7] = values[::-1]
        array[indices[::-1], indices[::-1]] = values[::-1]

    assert_matches_eager(function, np.zeros((100, 100)), INDICES, SAMPLES)


def test_scatter_into_a_read_only_array_raises():
    with pytest.raises(ValueError, match="read-only"):
        cw.fuse(store_elements)(np.broadcast_to(TABLE, 100), INDICES, SAMPLES)


@pytest.mark.parametrize("fraction", [0, 0.001, 0.5])
@pytest.mark.parametrize("dtype", ["bool", "int8", "float16", "float32"])
@pytest.mark.parametrize(
    "function",
    [
        lambda x, mask: x[mask].sum(),
        lambda x, mask: np.max(x[mask]),
        lambda x, mask: x[mask].min(),
        lambda x, mask: x.reshape(-1, 3)[mask[::3]].sum(axis=0),
        lambda x, mask: x.reshape(-1, 3)[mask],
    ],
)
def test_reduction_of_a_selection(function, dtype, fraction):
    assert_matches_eager(function, (INDICES % 3).astype(dtype), fraction > SAMPLES)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, labels: x[labels == 1].mean(axis=0),
        lambda x, labels: x[x > 0.2].sum(),
        lambda x, labels: np.mean(x[x > 0.2]),
        lambda x, labels: x[x > 0.2].std(),
    ],
)
def test_reduction_stores_no_selection(function):
    x, labels = RNG.random((SIZE, 8)), INDICES % 2
    np.testing.assert_allclose(cw.fuse(function)(x, labels), function(x, labels), strict=True)
    assert measure_peak_bytes(function, x, labels) < x.nbytes / 4


@pytest.mark.parametrize(
    ("function", "pattern", "dtype"),
    [
        (lambda x: np.cumsum(x + 0), [100], "int8"),
        (lambda x: cw.cumsum(x * 2, dtype=np.int8), [50], "int8"),
        (lambda x: np.maximum.accumulate(x * 1), [1, np.nan, 3], "float64"),
        (lambda x: (x + 1).cumprod(), [0.01, -0.01], "float32"),
        (lambda x: np.cumsum(x.reshape(300, -1).T * 2, 0), [0.1, 0.7], "float32"),
        (lambda x: np.add.accumulate(x.reshape(300, -1), None), [1], "int64"),
        (lambda x: np.searchsorted([1, 2, 2, np.nan], x, side="right"), [2, np.nan], "float64"),
        (lambda x: np.searchsorted([1, 2], x.reshape(300, -1).T), [2, 0, 5], "int16"),
        (lambda x: np.digitize(x, [3, 2, 1]), [2], "int64"),
        (lambda x: np.digitize(x, [3, 1, 2]), [2], "int64"),
        (lambda x: np.interp(x, [0, 1, 2], [0, 5, np.inf]), [1, np.nan, 9], "float64"),
        (lambda x: np.bincount(x - 1, x * 0.1), [1, 5], "int32"),
        (lambda x: np.bincount(x - 1), [0, 5], "int32"),
        (lambda x: np.nonzero(x.reshape(300, -1)), [0, -0.0, np.nan], "float32"),
        (lambda x: np.where(x > 0), [0, 1, 1], "uint8"),
    ],
)
def test_special_values_match_numpy(function, pattern, dtype):
    assert_matches_eager(function, repeat_pattern(pattern, dtype))


def test_scan_of_a_lazy_array_runs_in_its_result():
    assert 1 <= measure_peak_bytes(lambda x: np.cumsum(np.exp(x)), SAMPLES) / SAMPLES.nbytes < 1.5


def test_scan_preserves_its_live_operand():
    def function(x):
        doubled = x * 2
        return doubled.cumsum(), doubled

    assert_matches_eager(function, SAMPLES)


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32", "float64"])
@pytest.mark.parametrize(
    ("bins", "limits"),
    [(10, None), (33, None), (70, (10, 80)), (7, (0.1, 0.8)), ([0, 1, 5, 50, 50], None), (0, None)],
)
def test_histograms_match_numpy(bins, limits, dtype):
    x = np.where(SAMPLES < 0.5, INDICES, INDICES / 10).astype(dtype)
    if limits and x.dtype.kind == "f":
        x[:3] = np.nan, np.inf, -np.inf
    assert_matches_eager(lambda x: np.histogram(x, bins, limits), x)
    assert_matches_eager(
        lambda x, y: np.histogram2d(x, y, bins, [limits, None], weights=y),
        x[: SIZE // 4],
        SAMPLES[: SIZE // 4].astype("float32"),
    )


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x, i: np.cumsum(x), "add.accumulate"),
        (lambda x, i: np.minimum.accumulate(x), "minimum.accumulate"),
        (lambda x, i: np.bincount(i), "bincount"),
        (lambda x, i: np.histogram(x), "bincount"),
        (lambda x, i: np.histogram2d(x, x), "bincount"),
        (lambda x, i: np.flatnonzero(i), "nonzero"),
        (lambda x, i: np.where(i), "nonzero"),
        (lambda x, i: x.reshape(100, -1)[i[:500]], "take"),
    ],
)
def test_kernel_runs_while_no_array_is_lazy(function, name):
    assert name in get_pass_names(function, SAMPLES, INDICES)


def test_small_gather_runs_in_numpy():
    assert get_pass_names(load_elements, TABLE, INDICES) != []
    assert get_pass_names(load_elements, TABLE, INDICES[:1000]) == []
