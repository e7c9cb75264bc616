"""Operand values that raise, such as a zero divisor: the reported index, and no partial write."""

import cwise as cw
import numpy as np
import pytest
from cwise._cpu.runtime import threads
from cwise._ops import table

from tests.support.errors import assert_raises, make_valid_operands
from tests.support.samples import (
    FLOATS,
    INTEGERS,
    WIDE_FLOATS,
    assert_same,
    get_op,
    parametrize_dtype,
)

# For each check in the op table: the dtypes that it applies to, and a value that fails it.
INVALID_VALUES = {
    table.ZERO_DIVISOR_CHECK: (INTEGERS, 0),
    table.NEGATIVE_EXPONENT_CHECK: (INTEGERS[:4], -1),
    table.NAN_CHECK: (FLOATS, np.nan),
    table.INT64_RANGE_CHECK: (FLOATS, -np.inf),
}
each_check = pytest.mark.parametrize(
    ("definition", "check"),
    [
        pytest.param(definition, check, id=f"{definition.name}-{check.formula.name}")
        for definition in table.OP_DEFINITIONS
        for check in definition.checks
    ],
)


@each_check
def test_error_reports_the_index_and_nothing_is_written(definition, check):
    op, (dtypes, invalid_value) = get_op(definition), INVALID_VALUES[check]
    for dtype in dtypes:
        for size, index in [(1, 0), (64, 63), (131, 5), (131, 130), (70_001, 70_000)]:
            operands = make_valid_operands(definition, size, dtype)
            out = np.full_like(op(*operands), 7)
            operands[-1][index:] = invalid_value
            originals = [x.copy() for x in (*operands, out)]
            for target in [None, out, *(x for x in operands if x.dtype == out.dtype)]:
                with assert_raises(check.error, definition.name, check.message) as caught:
                    op(*operands, out=target)
                assert str(caught.value).endswith(f"index {index}")
            for array, copy in zip((*operands, out), originals, strict=True):
                assert_same(array, copy)


@each_check
def test_index_is_the_first_in_c_order_for_any_layout_and_thread_count(definition, check):
    dtypes, invalid_value = INVALID_VALUES[check]
    operands = [x.T for x in make_valid_operands(definition, (500, 400), dtypes[2])]
    out = np.full_like(get_op(definition)(*operands), 7)
    operands[-1][[7, 390], [480, 2]] = invalid_value
    for count in (1, 3):
        cw.set_num_threads(count)
        for target in (None, out):
            threads.reset_backoff()
            with assert_raises(check.error, definition.name, "(7, 480)"):
                get_op(definition)(*operands, out=target)
    assert (out == 7).all()


@each_check
def test_invalid_scalar_raises_unless_no_element_is_computed(definition, check):
    op, (dtypes, invalid_value) = get_op(definition), INVALID_VALUES[check]
    for scalar in (
        invalid_value,
        dtypes[0].type(invalid_value),
        np.array([invalid_value], dtypes[0]),
    ):
        others = make_valid_operands(definition, 100, dtypes[0])[:-1]
        out = np.full(100, 7)
        with assert_raises(check.error, definition.name, check.message):
            op(*others, scalar, out=out)
        op(*others, scalar, out=out, where=False)
        op(*others, scalar, out=out, where=np.zeros(100, bool))
        op(*(x[:0] for x in others), scalar, out=out[:0])
        assert (out == 7).all()


@each_check
def test_elements_masked_by_where_do_not_raise(definition, check, rng):
    op, (dtypes, invalid_value) = get_op(definition), INVALID_VALUES[check]
    for dtype in dtypes:
        operands, where = make_valid_operands(definition, 5000, dtype), rng.random(5000) < 0.5
        expected = np.where(where, op(*operands), 7)
        operands[-1][~where] = invalid_value
        out = np.full_like(expected, 7)
        assert_same(op(*operands, out=out, where=where), expected)
        last = np.flatnonzero(~where)[-1]
        where[last] = True
        with assert_raises(check.error, definition.name, f"index {last}"):
            op(*operands, out=out, where=where)
        assert_same(out, expected)


def test_a_divisor_that_is_zero_only_after_its_cast_raises():
    with assert_raises(ZeroDivisionError, "floor_divide", "index 1"):
        cw.floor_divide([5, 5], [1, 256], dtype=np.int8)
    with assert_raises(ZeroDivisionError, "remainder"):
        cw.remainder([True], [False])


@parametrize_dtype(WIDE_FLOATS)
def test_lround_accepts_exactly_the_range_of_int64(dtype):
    limit = dtype.type(2**63)
    largest = np.floor(np.nextafter(limit, 0))
    assert cw.lround([-limit, largest]).tolist() == [-(2**63), int(largest)]
    for outside in (limit, np.nextafter(limit, np.inf), np.nextafter(-limit, -np.inf)):
        with assert_raises(OverflowError, "lround"):
            cw.lround(outside)


def test_lround_rejects_a_uint64_beyond_int64():
    assert cw.lround(np.uint64(2**63 - 1)) == 2**63 - 1
    with assert_raises(OverflowError, "lround"):
        cw.lround(np.uint64(2**63))
