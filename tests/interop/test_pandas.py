"""Ops on Series, DataFrames and Indexes, compared with pandas' operators."""

import tracemalloc

import cwise as cw
import numpy as np
import pytest

from tests.support.multi_output import divide_both

pd = pytest.importorskip("pandas")
pytestmark = pytest.mark.integration
NA = pd.NA


def assert_same(result, expected):
    assert type(result) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(result, expected, check_exact=True)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(result, expected, check_exact=True)
    elif isinstance(expected, pd.Index):
        pd.testing.assert_index_equal(result, expected)
    else:
        pd.testing.assert_extension_array_equal(result, expected)


def make_series(values, labels="abc", dtype=None, name="s"):
    return pd.Series(values, list(labels), dtype, name)


INT_SERIES = make_series([7, -8, 9], dtype="int8")
NULLABLE_SERIES = make_series([2, NA, -4], dtype="Int16")
INT_FRAME = pd.DataFrame(np.arange(1, 10).reshape(3, 3), list("abc"), list("xyz"))
MIXED_FRAME = pd.DataFrame(
    {"x": INT_SERIES, "y": make_series([0.5, np.nan, -2], dtype="float32"), "z": NULLABLE_SERIES}
)
OPERAND_PAIRS = {
    "scalar": (INT_SERIES, 3),
    "array": (np.array([1.5, 2, 3]), INT_SERIES),
    "list": (INT_SERIES, [1, 2, 3]),
    "same name": (INT_SERIES, INT_SERIES),
    "other name": (INT_SERIES, INT_SERIES.rename("t")),
    "reordered": (INT_SERIES, INT_SERIES.iloc[::-1]),
    "missing labels": (INT_SERIES, make_series([1, 2, 3], "dcb")),
    "repeated labels": (make_series([1, 2, 3], "aab"), make_series([4, 5, 6], "aab")),
    "repeated labels to join": (make_series([1, 2, 3], "aab"), make_series([4, 5, 6], "abb")),
    "one level of several": (
        INT_FRAME.stack().rename_axis(["row", "column"]),
        INT_SERIES.rename_axis("row"),
    ),
    "one side empty": (INT_SERIES.iloc[:0], INT_SERIES),
    "empty": (INT_SERIES.iloc[:0], 2),
    "nullable": (INT_SERIES, NULLABLE_SERIES),
    "nullable with missing labels": (NULLABLE_SERIES, make_series([1, 2, 3], "dcb", "Int8")),
    "nullable float": (make_series([1.5, 2, NA], dtype="Float32"), 2),
    "NA": (NULLABLE_SERIES, NA),
    "extension array": (NULLABLE_SERIES.array, 2),
    "index": (pd.Index([3, -4], name="i"), 2),
    "index and series": (INT_SERIES, pd.Index([1, 2, 3], name="s")),
    "nullable index": (pd.Index(NULLABLE_SERIES), 2),
    "frame": (INT_FRAME, INT_FRAME * 2),
    "frame and row": (INT_FRAME, np.array([1, 2, 3])),
    "frame and series": (INT_FRAME, INT_FRAME.max()),
    "frame and reordered series": (INT_FRAME, INT_FRAME.max().iloc[::-1]),
    "frames with missing labels": (INT_FRAME, INT_FRAME.iloc[1:, :2]),
    "mixed": (MIXED_FRAME, 2),
    "mixed frames": (MIXED_FRAME, MIXED_FRAME.iloc[::-1, ::-1]),
    "mixed and array": (MIXED_FRAME[["x", "y"]], np.array([[1], [2], [3]])),
    "mixed and series": (MIXED_FRAME, INT_FRAME.max()),
    "repeated columns": (MIXED_FRAME.set_axis(["x", "x", "z"], axis=1), 2),
    "frame and series with missing labels": (INT_FRAME / 2, make_series([1.5, 2], "xw")),
    "frame and nullable series": (
        INT_FRAME.astype("Int64"),
        make_series([1, 2, 3], "xyz", "Int64"),
    ),
    "no rows": (MIXED_FRAME.iloc[:0], 2),
    "no columns": (MIXED_FRAME.iloc[:, :0], 2),
}


@pytest.mark.parametrize(("a", "b"), OPERAND_PAIRS.values(), ids=OPERAND_PAIRS)
def test_labels_and_dtypes_match_pandas_operators(a, b):
    assert_same(cw.subtract(a, b), a - b)
    assert_same(cw.multiply(b, a), b * a)


@pytest.mark.parametrize(
    "a", [INT_SERIES, NULLABLE_SERIES, pd.Index([5, -6]), INT_FRAME, MIXED_FRAME[["x", "z"]]]
)
def test_multiple_results_match_pandas(a):
    for result, expected in zip(divide_both(a, 4), (a // 4, a % 4), strict=True):
        assert_same(result, expected)


def test_three_series_are_aligned():
    result = cw.clip(INT_SERIES, make_series([0, 0, -5], "cab"), make_series([1, 2, 3], "bca"))
    assert_same(result, make_series([3, -5, 2]))
    selected = cw.where(make_series([True, False], "ab"), INT_SERIES, 0)
    assert_same(selected, make_series([7, 0, NA], dtype="Int8"))


ZERO_DIVISOR_PAIRS = {
    "series": (INT_SERIES, make_series([1, 0, 1])),
    "scalar": (INT_SERIES, 0),
    "missing labels in the divisor": (INT_SERIES, make_series([1, 0], "ab")),
    "missing labels in the dividend": (INT_SERIES.iloc[:2], make_series([1, 0, 1])),
    "nullable": (1, make_series([NA, 0, 1], dtype="Int64")),
    "index": (pd.Index([1]), 0),
    "frame": (INT_FRAME, INT_FRAME - 5),
    "mixed": (1, MIXED_FRAME - 2),
    "frames with missing labels": (INT_FRAME, (INT_FRAME - 5).iloc[1:, 1:]),
    "series with missing labels": (INT_FRAME, make_series([1, 0], "xy")),
}


@pytest.mark.parametrize("op", [cw.floor_divide, cw.remainder])
@pytest.mark.parametrize(("a", "b"), ZERO_DIVISOR_PAIRS.values(), ids=ZERO_DIVISOR_PAIRS)
def test_a_zero_divisor_raises(op, a, b):
    with pytest.raises(ZeroDivisionError, match=op.__name__):
        op(a, b)


def test_a_missing_divisor_or_dividend_does_not_raise():
    assert_same(cw.floor_divide(8, NULLABLE_SERIES), make_series([4, NA, -2], dtype="Int16"))
    assert_same(
        cw.floor_divide(NULLABLE_SERIES, [1, 0, 2]), make_series([2, NA, -2], dtype="Int64")
    )
    assert_same(
        cw.floor_divide(INT_SERIES.iloc[:2], make_series([7, 2, 0])), make_series([1, -4, np.nan])
    )


def test_where_masks_a_zero_divisor_in_aligned_series():
    out, divisor = np.full(3, 9.0), make_series([7, 0], "ab")
    cw.floor_divide(INT_SERIES, divisor, out=out, where=[True, False, True])
    np.testing.assert_array_equal(out, [1, 9, np.nan])


def test_nullable_operands_propagate_na():
    assert_same(cw.less(NULLABLE_SERIES, 0), NULLABLE_SERIES < 0)
    assert_same(cw.where(NULLABLE_SERIES.isna(), 0, NULLABLE_SERIES), NULLABLE_SERIES.fillna(0))
    assert_same(
        cw.sqrt(make_series([4, NA, 9], dtype="Int8")), make_series([2, NA, 3], dtype="Float32")
    )
    assert cw.add(make_series([2**63 - 2, NA], "ab", "Int64"), 1)["a"] == 2**63 - 1
    assert cw.relu(NA) is NA


def test_arrow_columns_stay_in_arrow():
    pytest.importorskip("pyarrow")
    x = make_series([2, NA, -4], dtype="int32[pyarrow]")
    assert_same(cw.floor_divide(8, x), make_series([4, NA, -2], dtype="int32[pyarrow]"))
    assert_same(cw.less(x, 0), x < 0)
    assert_same(cw.divide(x, 2), x / 2)


def test_index_result_has_a_dtype_that_pandas_supports():
    assert cw.greater(pd.RangeIndex(3), 1).tolist() == [False, False, True]
    assert_same(cw.sqrt(pd.Index([4], "int8")), pd.Index([2], "float32"))


def test_subclasses_and_attrs_are_preserved():
    class Table(pd.DataFrame):
        @property
        def _constructor(self):
            return Table

    for frame in Table(INT_FRAME), Table(MIXED_FRAME):
        frame.attrs["unit"] = "m"
        assert (type(cw.abs(frame)), cw.abs(frame).attrs) == (Table, {"unit": "m"})


@pytest.mark.parametrize(
    "x",
    [
        make_series(["a", "b", "c"]),
        INT_SERIES.astype("category"),
        INT_SERIES.astype(object),
        pd.date_range("2020", periods=2),
        pd.MultiIndex.from_tuples([(1, 2)]),
        INT_FRAME.assign(name="text"),
    ],
)
def test_unsupported_dtypes_raise(x):
    with pytest.raises(TypeError, match="relu: "):
        cw.relu(x)


def test_an_error_names_its_column():
    with pytest.raises(ZeroDivisionError, match=r"at index 0\nin column 'z'"):
        cw.remainder(1, MIXED_FRAME - 2)


@pytest.mark.parametrize("x", [INT_SERIES, NULLABLE_SERIES, INT_FRAME, MIXED_FRAME])
@pytest.mark.parametrize("shape", [(2,), (2, 3, 3)])
def test_array_shape_must_match_the_axes(x, shape):
    with pytest.raises(ValueError, match="add: "):
        cw.add(x, np.ones(shape))


def test_out_is_a_numpy_array():
    out, square = np.zeros(3, int), np.zeros((3, 3), int)
    assert cw.abs(INT_SERIES, out=out, where=INT_SERIES < 9) is out
    assert cw.negative(INT_FRAME, out=square, where=INT_FRAME > 8) is square
    with pytest.raises(TypeError, match="out must be a NumPy array"):
        cw.abs(INT_SERIES, out=INT_SERIES)
    with pytest.raises(TypeError, match="out must be a masked array"):
        cw.abs(NULLABLE_SERIES, out=out)
    with pytest.raises(TypeError, match="to_numpy"):
        cw.abs(MIXED_FRAME, out=square)
    assert (out.tolist(), square.sum()) == ([7, 8, 0], -9)


@pytest.mark.parametrize(
    "constructor",
    [
        pd.Series,
        lambda values: pd.DataFrame(values.reshape(-1, 4)),
        lambda values: pd.DataFrame(dict(enumerate(values.reshape(4, -1))), copy=False),
    ],
)
def test_the_data_is_not_copied(constructor):
    values = np.ones(2**20)
    x = constructor(values)
    cw.relu(x)
    tracemalloc.start()
    try:
        cw.relu(x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert values.nbytes <= peak < 1.2 * values.nbytes
