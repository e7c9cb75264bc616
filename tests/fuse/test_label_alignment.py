"""pandas and xarray operands fuse if their labels are identical, and are aligned otherwise."""

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes, sample_normal


def test_pandas_results_keep_their_own_index_and_zero_divisor_result():
    pd = pytest.importorskip("pandas")
    a, b = pd.Series([1, 2], index=[0, 1]), pd.Series([0, 4], index=[1, 2])
    scaled_a, aligned_sum = cw.fuse(lambda a, b: (a * 2, a + b))(a, b)
    pd.testing.assert_series_equal(scaled_a, a * 2)
    pd.testing.assert_series_equal(aligned_sum, a + b)
    pd.testing.assert_series_equal(cw.fuse(lambda x: a * x + 1)(np.ones(2)), a * 1.0 + 1)

    def divide(b):
        b //= b
        return b

    pd.testing.assert_series_equal(cw.fuse(divide)(b.copy()), divide(b.copy()))


def test_each_op_aligns_its_own_operands():
    pd = pytest.importorskip("pandas")

    def scale_and_add(a, w, b):
        return cw.add(cw.multiply(a, w), b)

    def gate_and_add(a, b):
        return cw.add(cw.multiply(cw.greater(a, 0), b), cw.remainder(a, 10))

    for eager, inputs in [
        (
            scale_and_add,
            (pd.Series([1.0, 2, 3], [*"cba"]), np.arange(3.0), pd.Series(0.0, [*"abc"])),
        ),
        (gate_and_add, (pd.Series({"a": 2**53 + 1}), pd.Series({"a": 5, "b": 7}))),
    ]:
        pd.testing.assert_series_equal(cw.fuse(eager)(*inputs), eager(*inputs))

    xr = pytest.importorskip("xarray")
    inputs = xr.DataArray([1.0, 1], dims="x"), np.arange(2.0), xr.DataArray([0.0, 0], dims="y")
    xr.testing.assert_equal(cw.fuse(scale_and_add)(*inputs), scale_and_add(*inputs))


def test_condition_missing_after_alignment_gives_a_missing_result():
    pd = pytest.importorskip("pandas")
    table = cw.where(pd.DataFrame({"x": [False]}), pd.DataFrame({"x": [1], "y": [1]}), 0)
    column = cw.where(pd.Series({"x": 0}), pd.Series({"x": 1, "y": 1}), 0)
    assert table.isna().iloc[0].tolist() == column.isna().tolist() == [False, True]
    assert cw.where(pd.Series([True, False]), 1000, pd.NA).tolist() == [1000, pd.NA]


LABELED_FUNCTIONS = [
    lambda a, b: np.abs(a * 2 - b) / (1 + b * b),
    lambda a, b: (a > 0) & ~(b < a),
    lambda a, b: np.where(a > b, a, 0) + 1,
    lambda a, b: cw.relu(a) * np.float64(2) + b,
    lambda a, b: (a + 1).where(b > 0).fillna(-1).clip(-0.5, 2) * b.where(a > 0, a),
]


def create_labeled_pair(library):
    values = [sample_normal(40_000, dtype=np.float64) for _ in range(2)]
    values[0][::7], labels = np.nan, np.arange(40_000)[::-1]
    if library == "pandas":
        pd = pytest.importorskip("pandas")
        table = pd.DataFrame({"a": values[0], "b": values[1]}, labels)
        return table["a"], table["b"], pd.testing.assert_series_equal
    xr = pytest.importorskip("xarray")
    coords = {"x": ("x", labels, {"axis": "X"})}
    a, b = (
        xr.DataArray(x, coords, name=name, attrs={"units": name, "source": "synthetic"})
        for x, name in zip(values, "ab", strict=True)
    )
    return a, b, xr.testing.assert_identical


@pytest.mark.parametrize("eager", LABELED_FUNCTIONS)
@pytest.mark.parametrize("library", ["pandas", "xarray"])
@np.errstate(invalid="ignore")
def test_identical_labels_fuse_and_other_labels_fall_back_to_the_library(eager, library):
    a, b, assert_identical = create_labeled_pair(library)
    for other in (b, a, b[::-1], b[5:], b.astype(np.float32), b.astype(np.complex128)):
        try:
            expected = eager(a, other)
        except (TypeError, ValueError) as error:
            with pytest.raises(type(error)):
                cw.fuse(eager)(a, other)
        else:
            compare = assert_same_value if type(expected) is np.ndarray else assert_identical
            compare(cw.fuse(eager)(a, other), expected)
    assert [*filter(None, get_pass_sizes(cw.fuse(eager), a, b))] == [40_000]


def test_columns_of_a_frame_fuse():
    pd = pytest.importorskip("pandas")
    table = pd.DataFrame({name: sample_normal(1000) for name in "abc"})
    fused = cw.fuse(lambda t: t["a"] * t.b + t["c"])
    pd.testing.assert_series_equal(fused(table), table.a * table.b + table.c)
    assert get_pass_sizes(fused, table) == [1000]
