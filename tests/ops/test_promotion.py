"""Result dtypes follow NumPy 2, for arrays, NumPy scalars and Python scalars."""

import itertools
import operator

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS, PromotionRule

from tests.support.exact_reference import cast_exactly
from tests.support.samples import (
    BFLOAT16,
    BOOL,
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_same,
    each_float_op,
    each_op,
    get_edge_values,
    get_op,
    get_supported_dtypes,
    make_all_pairs,
    parametrize_dtype,
    parametrize_ops,
    sample_operands,
    sample_values,
)

NUMPY_DTYPES = [dtype for dtype in DTYPES if dtype != BFLOAT16]
COMPARISONS = {
    "less": operator.lt, "less_equal": operator.le, "greater": operator.gt,
    "greater_equal": operator.ge, "equal": operator.eq, "not_equal": operator.ne,
}  # fmt: skip
BOUNDARY_INTS = [127, 128, 255, 256, -1, -129, 2**31, 2**63 - 1, 2**63, 2**64 - 1, 2**64, -(2**63),
        -(2**63) - 1, 2**100, -(2**100), 10**400]  # fmt: skip


def model_wide_real_rule(*operands):
    """Return an array of the dtype that Rule.WIDE_REAL gives. Python scalars are weakly typed."""
    common = np.result_type(*[x for x in operands if type(x) not in (int, float)] or [float])
    return np.ones(1, common if common.kind == "f" else np.result_type(common, np.float32))


def get_numpy_model(definition):
    """Return the NumPy function of the op's name, or else one with the same promotion rule."""
    if definition.name == "positive":  # rejects bool, as np.positive does before NumPy 2.6
        return np.negative
    if definition.name != "round" and hasattr(np, definition.name):  # np.round(bool) is float16
        return getattr(np, definition.name)
    return {
        PromotionRule.COMMON_DTYPE: lambda *x: np.maximum(x[0], x[-1]),
        PromotionRule.WIDE_FLOAT: model_wide_real_rule,
        PromotionRule.DIVIDE: np.divide,
        PromotionRule.INT64: np.int64,
    }[definition.promotion_rule]


@np.errstate(all="ignore")
def get_result_or_error(function, *operands, **keywords):
    try:
        return function(*operands, **keywords)
    except (TypeError, OverflowError) as error:
        return TypeError if isinstance(error, TypeError) else OverflowError


def get_dtype_or_error(*arguments, **keywords):
    result = get_result_or_error(*arguments, **keywords)
    return result if isinstance(result, type) else result.dtype


@parametrize_ops(
    definition
    for definition in OP_DEFINITIONS
    if definition.promotion_rule is not PromotionRule.CAST
)
def test_result_dtype_for_every_pair(definition):
    op, model = get_op(definition), get_numpy_model(definition)
    candidates = [np.ones(2, dtype) for dtype in NUMPY_DTYPES] + [True, 1, 1.0]
    count = (
        len(definition.operands)
        if hasattr(np, definition.name)
        else len(definition.operands) - len(definition.defaults)
    )
    for pair in itertools.product(candidates, repeat=min(count, 2)):
        operands = (pair[0], *pair)[-count:]
        assert get_dtype_or_error(op, *operands) == get_dtype_or_error(model, *operands), operands


def test_ops_that_numpy_lacks_give_float32_for_8_bits():
    np.testing.assert_allclose(
        cw.sigmoid(np.int8([-20])), np.float32([2.0611537e-9]), 1e-6, strict=True
    )
    assert cw.sigmoid(np.full((512, 512), 200, np.uint8)).sum() == 512 * 512
    assert cw.erf([True]).dtype == np.float32
    assert cw.exp([True]).dtype == cw.sigmoid(np.int8([1]), dtype="f2").dtype == np.float16


BITWISE_AND_LOGICAL = ["bitwise_or", "right_shift", "logical_and", "logical_xor"]


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "subtract",
        "divide",
        "remainder",
        "fmod",
        "copysign",
        *BITWISE_AND_LOGICAL,
        *COMPARISONS,
    ],
)
def test_values_for_every_pair(name):
    for first, second in itertools.product(NUMPY_DTYPES, repeat=2):
        a, b = make_all_pairs(get_edge_values(first), get_edge_values(second))
        b = np.where(b == 0, second.type(1), b)
        if (expected := get_result_or_error(getattr(np, name), a, b)) is not TypeError:
            assert_same(getattr(cw, name)(a, b), expected, [a, b])


@parametrize_ops(
    definition
    for definition in OP_DEFINITIONS
    if definition.promotion_rule is PromotionRule.COMMON_DTYPE or definition.returns_float
)
def test_mixed_operands_equal_casting_them_first(definition, rng):
    op = get_op(definition)
    for _ in range(12):
        dtypes = [DTYPES[i] for i in rng.integers(len(DTYPES), size=len(definition.operands))]
        operands = sample_operands(definition, dtypes, 100, rng)
        result = op(*operands)
        cast_operands = [cast_exactly(x, result.dtype) for x in operands]
        assert_same(result, op(*cast_operands), operands)


@pytest.mark.parametrize(
    "name", ["add", "subtract", "multiply", "maximum", "divide", "copysign", *BITWISE_AND_LOGICAL]
)
@parametrize_dtype(NUMPY_DTYPES)
@pytest.mark.filterwarnings("ignore:overflow encountered")
def test_python_ints_of_any_size(name, dtype):
    x = np.array([1, 2, 100]).astype(dtype)
    for n in BOUNDARY_INTS:
        for operands in [(x, n), (n, x)]:
            expected = get_result_or_error(getattr(np, name), *operands)
            result = get_result_or_error(getattr(cw, name), *operands)
            if isinstance(expected, type):
                assert result is expected, operands
            else:
                assert_same(result, expected, note=str(operands))


@pytest.mark.parametrize("name", COMPARISONS)
@parametrize_dtype(INTEGERS)
def test_integers_compare_exactly_with_any_python_int(name, dtype):
    op, python_op, x = getattr(cw, name), COMPARISONS[name], get_edge_values(dtype)
    for n in BOUNDARY_INTS:
        assert op(x, n).tolist() == [python_op(value, n) for value in x.tolist()], n
        assert op(n, x).tolist() == [python_op(n, value) for value in x.tolist()], n
        assert [op(n, m) for m in BOUNDARY_INTS] == [python_op(n, m) for m in BOUNDARY_INTS]


@parametrize_dtype()
def test_numpy_scalars_and_0d_arrays_are_not_weak(dtype):
    x = np.ones(2, np.int8)
    expected = cw.add(x, np.ones(2, dtype)).dtype
    assert cw.add(x, dtype.type(1)).dtype == cw.add(x, np.ones((), dtype)).dtype == expected


@each_float_op
def test_bfloat16_is_kept_where_float16_is(definition):
    scalars = [1, 1.0] if len(definition.operands) > 1 else [None]
    for scalar in scalars:
        float16_result, bfloat16_result = (
            get_op(definition)(
                *[*[np.ones(2, dtype)] * (len(definition.operands) - 1), scalar or dtype.type(1)]
            )
            for dtype in (np.dtype(np.float16), BFLOAT16)
        )
        keeps_float16 = (
            float16_result.dtype == np.float16
            and definition.promotion_rule is not PromotionRule.CAST
        )
        assert bfloat16_result.dtype == (BFLOAT16 if keeps_float16 else float16_result.dtype)


@pytest.mark.parametrize(
    ("other", "expected"),
    [(bool, BFLOAT16), ("i1", BFLOAT16), ("u1", BFLOAT16), ("i2", "f4"), ("i4", "f8"),
     ("u8", "f8"), ("f2", "f4"), ("f4", "f4"), ("f8", "f8"), ("g", "g")],
)  # fmt: skip
def test_bfloat16_promotes_to_a_float_that_holds_both(other, expected):
    a, b = np.ones(2, BFLOAT16), np.ones(2, other)
    assert cw.add(a, b).dtype == cw.add(b, a).dtype == np.dtype(expected)


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "multiply",
        "divide",
        "sqrt",
        "abs",
        "floor_divide",
        "fabs",
        "copysign",
        *BITWISE_AND_LOGICAL,
    ],
)
def test_dtype_keyword_and_out_cast_as_in_numpy(name):
    op, model = getattr(cw, name), getattr(np, name)
    for source, target in itertools.product(NUMPY_DTYPES[1:], repeat=2):
        operands = [np.array([9, 100, 121], source), np.array([4, 8, 2], source)][: model.nin]
        for make_keywords in (
            (lambda dtype: {"dtype": dtype}),
            (lambda dtype: {"out": np.zeros(3, dtype)}),
        ):
            expected = get_result_or_error(model, *operands, **make_keywords(target))
            result = get_result_or_error(op, *operands, **make_keywords(target))
            if expected is TypeError:
                assert result is TypeError, (source, make_keywords(target))
            else:
                assert_same(result, expected, note=f"{source} {make_keywords(target)}")


@each_op
def test_scalars_and_0d_arrays_give_a_numpy_scalar(definition, rng):
    op = get_op(definition)
    for dtype in get_supported_dtypes(definition):
        operands = sample_operands(definition, dtype, 1, rng)
        for index in [0, (0, ...)]:
            result = op(*(x[index] for x in operands))
            assert isinstance(result, np.generic)
            assert result.dtype == op(*operands).dtype


@parametrize_dtype([BOOL, *INTEGERS[:1], *FLOATS])
def test_where_accepts_a_condition_of_any_dtype(dtype, rng):
    condition = sample_values(dtype, 200, rng)
    assert_same(cw.where(condition, 1, 2), np.where(cast_exactly(condition, bool), 1, 2))


def test_a_python_number_is_true_unless_it_is_zero():
    assert cw.logical_and(np.ones(2, np.float16), 1e-30).all()
    assert cw.logical_and(np.ones(2, np.uint8), 256).all()


def test_long_and_long_long_are_accepted():
    for code in "lqLQ":
        x = np.arange(3, dtype=code)
        assert_same(cw.add(x, x), x + x)


@pytest.mark.parametrize("x", [2**63, 2**64 - 1])
@pytest.mark.parametrize("code", ["u1", "i8", "u8", "f4"])
def test_clip_reads_a_large_python_int_as_uint64(x, code):
    low, high = np.array([[1, 2], [100, 2**64 - 2]], np.uint64).astype(code)
    for bounds in [(low, high), (low, 2**64 - 2), (0, 2**64 - 1), (2**63 + 1, None)]:
        np.testing.assert_array_equal(cw.clip(x, *bounds), np.clip(x, *bounds), strict=True)
