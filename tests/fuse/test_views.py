"""Views of lazy arrays, and NumPy functions that decompose into ops, match NumPy and fuse."""

import copy

import cwise as cw
import numpy as np
import pytest

from benchmarks.harness.allocation import measure_peak_bytes
from tests.support.fusion import assert_same_value, get_pass_sizes, import_source, sample_normal

ROW_COUNT, COLUMN_COUNT = 400, 150
SIZE = ROW_COUNT * COLUMN_COUNT


def apply_stencil(x, b):
    y = x * b
    return y[2:] + y[:-2] - y[1:-1]


def convert_to_planar(x, b):
    return np.ascontiguousarray(((x.reshape(ROW_COUNT, 50, 3) - b[:3]) / 2).transpose(2, 0, 1))


def update_by_mask(x, b):
    low = x < 0
    x[low] = x[low] * 2 + 1
    x[~low] += x[~low] ** 2
    x[x > 3] = 3
    return x


def update_with_shared_mask(x, b):
    y, inside = x + b, x < 1
    next_x = x[inside] * 2 + 1
    x[inside] = x[inside] - 1
    y[inside] = next_x
    return y


def clamp_lazy_array(x, b):
    y = x * 2
    y[y < 0] = 0
    return y + 1


def insert_special_values(x):
    x[0, :4] = np.nan, np.inf, -np.inf, -0.0
    return x


# The element count of each pass that the function runs.
PASS_SIZES = {
    apply_stencil: [SIZE - 2 * COLUMN_COUNT],
    convert_to_planar: [SIZE],
    update_by_mask: [SIZE] * 4,  # three updates, and the mask that outlives the first
    update_with_shared_mask: [SIZE] * 3,
    clamp_lazy_array: [SIZE],
    lambda x, b: (x + 1).T * 2: [SIZE],
    lambda x, b: (x + b)[::2, 5] * 2: [ROW_COUNT // 2],
    lambda x, b: (x * b).reshape(ROW_COUNT, 50, 3) + b[:3]: [SIZE],
    lambda x, b: np.reshape(x + 1, (-1, 3))[:, 1] * 2: [SIZE // 3],
    lambda x, b: (x + 1).ravel()[1:] - np.ravel(x * 2)[:-1]: [SIZE - 1],
    lambda x, b: (x * b).reshape(-1) * 2: [SIZE],  # the flat axis is factored, for the sake of `b`
    lambda x, b: (x + 1).T.reshape(-1) * 2: [SIZE],
    lambda x, b: np.diff(x * b, axis=0) + 1: [SIZE - COLUMN_COUNT],
    lambda x, b: np.ptp(x * b, axis=1): [SIZE, ROW_COUNT],
    lambda x, b: np.roll(x * b, 3, axis=0): [3 * COLUMN_COUNT, SIZE - 3 * COLUMN_COUNT],
    lambda x, b: np.stack([x + 1, x * b], axis=-1): [SIZE],
    lambda x, b: np.concatenate((x + 1, x * b), axis=1): [SIZE],
    lambda x, b: np.select([x < -1, x < 1], [x * 2, 7], x + b): [SIZE],
    lambda x, b: np.nan_to_num(x + b, nan=-1, posinf=5) * 2: [SIZE],
    lambda x, b: np.round(x * b, 2) + (x * 1000).round(-1): [SIZE],
    lambda x, b: np.isclose(x * 1, x + x * 2e-5, equal_nan=True) ^ np.isclose(x, 0, atol=1): [SIZE],
}


@pytest.mark.parametrize("eager", PASS_SIZES, ids=lambda f: f"line {f.__code__.co_firstlineno}")
@np.errstate(all="ignore")
def test_matches_eager_result_with_the_expected_passes(eager):
    arguments = (
        insert_special_values(sample_normal(ROW_COUNT, COLUMN_COUNT)),
        sample_normal(COLUMN_COUNT),
    )
    expected, result = eager(*copy.deepcopy(arguments)), cw.fuse(eager)(*copy.deepcopy(arguments))
    assert_same_value(result, expected)
    assert result.strides == expected.strides
    assert get_pass_sizes(cw.fuse(eager), *arguments) == PASS_SIZES[eager]


def test_returned_view_shares_memory_with_its_base():
    @cw.fuse
    def update_base_and_view(x):
        y = x * 2
        top = y[:1]
        pre_write_result = top + 0
        y += 1
        top[0, 0] = -5
        return y, top, pre_write_result

    y, top, pre_write_result = update_base_and_view(np.ones((ROW_COUNT, COLUMN_COUNT)))
    assert top.base is y
    assert (y[0, :2].tolist(), pre_write_result[0, :2].tolist()) == ([-5, 3], [2, 2])


def test_a_reshape_is_a_view_or_a_copy_as_in_numpy():
    def reshape_intermediate(x):
        y = x * 2
        reshaped = (
            y.reshape(-1),
            y.T.reshape(-1),
            y[:, ::2].ravel(),
            y[:, ::2].reshape(-1),
            y.T.ravel(),
        )
        y += 1
        return y, *reshaped

    x = sample_normal(ROW_COUNT, COLUMN_COUNT)
    (y, *actual), (_, *expected) = cw.fuse(reshape_intermediate)(x), reshape_intermediate(x)
    for pair in zip(actual, expected, strict=True):
        assert_same_value(*pair)
    assert [np.shares_memory(y, array) for array in actual] == [True, False, False, True, False]
    with pytest.raises(ValueError, match=r"cannot reshape array of size 60000 into shape \(7,"):
        cw.fuse(lambda x: [(x * 2).reshape(7, -1), 1 / 0])(x)


def test_out_of_range_index_raises_at_the_subscript():
    with pytest.raises(IndexError, match="out of bounds for axis 0 with size 400"):
        cw.fuse(lambda x: [(x * 2)[ROW_COUNT], 1 / 0])(sample_normal(ROW_COUNT, COLUMN_COUNT))


VIEWS = ["t", "t[:, 0]", "t[0]", "t.T", "t[::2]", "t[:, :1]", "t[::-1]", "t[None]", "t[:, 1:]"]
CALLS = [
    "view.ravel()", "np.ravel(view)", "view.reshape(-1)", "np.reshape(view, -1)", "view.flatten()",
    "view.copy()", "np.ascontiguousarray(view)", "np.asarray(view)", "np.array(view)", "view.T",
    "view.transpose()", "view.astype(float, copy=False)", "view.astype(float)", "view.round()",
    "np.nan_to_num(view)", "np.roll(view, 0)", "np.concatenate([view])", "+view", "view[...]",
]  # fmt: skip
INSPECTIONS = ["pass", "view.ndim", "t.flags", "print(end='')"]


@pytest.mark.parametrize("side", [8, 300])
@pytest.mark.parametrize("inspection", INSPECTIONS)
def test_result_is_a_view_or_a_copy_as_in_numpy(inspection, side, tmp_path):
    source = "import numpy as np\n" + "".join(
        f"def helper_{i}(t, view):\n {inspection}\n result = {call}\n result[result < 0] = 0\n"
        + "".join(
            f"def f_{i}_{k}(a):\n t = a * 2\n helper_{i}(t, {view})\n return t\n"
            for k, view in enumerate(VIEWS)
        )
        for i, call in enumerate(CALLS)
    )
    module, a = import_source(tmp_path, source), np.full((side, side), -1.0)
    for i, call in enumerate(CALLS):
        for k, view in enumerate(VIEWS):
            function = getattr(module, f"f_{i}_{k}")
            np.testing.assert_array_equal(cw.fuse(function)(a), function(a), f"{call} of {view}")


@pytest.mark.parametrize("dtypes", ["ff", "fd", "ib", "??", "Df"])
def test_outer_product_matches_numpy(dtypes):
    a, b = (sample_normal(2 * n).astype(t) for n, t in zip((400, 150), dtypes, strict=True))
    for function in (lambda a, b: np.outer(a[::2], b), lambda a, b: np.outer(a[::-1], b=b[::2])):
        assert_same_value(cw.fuse(function)(a, b), function(a, b))


def test_outer_product_joins_the_pass_of_its_consumer():
    a, b = sample_normal(ROW_COUNT), sample_normal(COLUMN_COUNT)
    fused = cw.fuse(lambda a, b: np.outer(a, b) + 1)
    assert_same_value(fused(a, b), np.outer(a, b) + 1)
    assert measure_peak_bytes(lambda: fused(a, b))[0] < 1.5 * SIZE * a.itemsize
