"""Masked arrays keep their masks, and a masked element never raises."""

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS

from tests.support.multi_output import divide_both
from tests.support.samples import (
    assert_same_bits,
    get_op,
    get_supported_dtypes,
    parametrize_ops,
    sample_operands,
)


def make_masked(*values, dtype=np.int64, **options):
    """Return a masked array of `values`, in which None denotes a masked zero."""
    mask = [value is None for value in values]
    return np.ma.array([value or 0 for value in values], dtype, mask=mask, **options)


@parametrize_ops(definition for definition in OP_DEFINITIONS if definition.name != "where")
def test_result_mask_is_the_union_of_the_operand_masks(definition, rng):
    for dtype in get_supported_dtypes(definition):
        operands = sample_operands(definition, dtype, 70, rng)
        masks = [rng.random(70) < 0.2 for _ in operands]
        result = get_op(definition)(*map(np.ma.MaskedArray, operands, masks))
        assert np.array_equal(result.mask, np.any(masks, axis=0))
        assert_same_bits(result.data[~result.mask], get_op(definition)(*operands)[~result.mask])


def test_where_takes_the_mask_of_the_selected_branch():
    condition = make_masked(1, 1, 0, 0, None, dtype=bool)
    result = cw.where(condition, make_masked(1, None, None, 4, 5), make_masked(None, 7, 8, None, 9))
    assert result.tolist() == [1, None, 8, None, None]


def test_masks_broadcast_and_are_not_shared():
    x = make_masked(1, None, fill_value=-9)
    assert cw.add(x, [[0], [10]]).tolist() == [[1, None], [11, None]]
    result = cw.abs(x)
    assert result.fill_value == -9
    result[0] = np.ma.masked
    assert x.tolist() == [1, None]
    with pytest.raises(ValueError, match=r"add: shapes \(2,\) \(3,\) do not"):
        cw.add(x, [1, 2, 3])


def test_only_unmasked_elements_raise():
    assert cw.floor_divide(make_masked(None, 7, 8), make_masked(0, None, 2)).tolist() == [
        None,
        None,
        4,
    ]
    assert cw.pow(2, np.ma.masked_less([-1, 3], 0)).tolist() == [None, 8]
    assert cw.lround(np.ma.masked_invalid([np.nan, np.inf, 2.5])).tolist() == [None, None, 3]
    assert cw.remainder(make_masked(None, dtype=np.int8), 0).dtype == np.int8
    with pytest.raises(ZeroDivisionError, match="at index 2"):
        cw.floor_divide(6, make_masked(None, 3, 0))
    with pytest.raises(OverflowError):
        cw.add(make_masked(None, 1, dtype=np.int8), 1000)


def test_masked_scalars_propagate_their_mask():
    assert cw.floor_divide(1, np.ma.array(0, mask=True)) is np.ma.masked
    assert cw.add(np.ma.array(2), 3) == 5
    assert cw.add([1, 2], np.ma.masked).tolist() == [None, None]


def test_out_takes_the_mask():
    out = make_masked(None, 9, 9, None)
    where = [True, True, False, False]
    assert cw.floor_divide(6, make_masked(2, None, 0, 1), out=out, where=where) is out
    assert out.tolist() == [3, None, 9, None]
    assert cw.negative([1, 2, 3, 4], out=out).tolist() == [-1, -2, -3, -4]


def test_in_place_and_overlapping():
    x = make_masked(1, None, 3, 4)
    cw.add(x[:-1], 10, out=x[1:])
    assert x.tolist() == [1, 11, None, 13]
    cw.negative(x, out=x, where=x > 5)
    assert x.tolist() == [1, -11, None, -13]


def test_hard_mask_is_preserved():
    out = make_masked(None, 5, hard_mask=True)
    assert cw.add([1, 2], 1, out=out).tolist() == [None, 3]
    assert out.data[0] == 0


def test_failed_call_leaves_out_and_its_mask_unchanged():
    out, unmasked = make_masked(5, None, 5), np.full(3, 5)
    with pytest.raises(ZeroDivisionError):
        cw.floor_divide(1, make_masked(None, 1, 0), out=out)
    with pytest.raises(TypeError, match="out must be a masked array"):
        cw.abs(make_masked(None, 1, 2), out=unmasked)
    read_only_mask = np.ma.MaskedArray(unmasked, np.broadcast_to(False, 3))
    with pytest.raises(ValueError, match="mask of out is read-only"):
        cw.abs(make_masked(None, 1, 2), out=read_only_mask)
    assert (out.tolist(), unmasked.tolist()) == ([5, None, 5], [5, 5, 5])


def test_each_result_has_its_own_mask():
    quotient, remainder = divide_both(7, make_masked(2, None))
    assert (quotient.tolist(), remainder.tolist()) == ([3, None], [1, None])
    assert not np.shares_memory(quotient.mask, remainder.mask)
    assert divide_both(9, make_masked(None, 4), out=(quotient, remainder))[0] is quotient
    assert (quotient.tolist(), remainder.tolist()) == ([None, 2], [None, 1])


def test_fused_results_have_the_masks_of_single_ops():
    def compute_results(a, b):
        return cw.where(cw.less(cw.floor_divide(6, b), 3), a, 0), cw.add(a, b), cw.negative(a)

    a, b = make_masked(None, None, 5, 6), make_masked(1, 6, None, 3)
    expected = [[0, None, None, 6], [None, None, None, 9], [None, None, -5, -6]]
    assert [x.tolist() for x in compute_results(a, b)] == expected
    assert [x.tolist() for x in cw.fuse(compute_results)(a, b)] == expected
    outs = a, b, a.copy()
    cw.fuse(compute_results)(a, b, out=outs)
    assert [x.tolist() for x in outs] == expected


def test_fused_where_selects_masked_results_and_a_failure_writes_nothing():
    a, b = make_masked(8, None, 8, 8), make_masked(0, 0, None, 2)
    with np.errstate(divide="ignore"):
        result = cw.fuse(lambda a, b: cw.where(b != 0, a // b, -1))(a, b)
    assert result.tolist() == [-1, -1, None, 4]
    with pytest.raises(ZeroDivisionError):
        cw.fuse(lambda a, b: (a + 1, cw.floor_divide(a, b)))(a, b, out=(a, b))
    assert a.tolist() == [8, None, 8, 8]


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_subclasses_of_masked_array_and_of_its_data_are_preserved():
    class Flagged(np.ma.MaskedArray):
        pass

    assert type(cw.abs(make_masked(1, None).view(Flagged))) is Flagged
    matrix = np.ma.array(np.matrix([[0, 2]]), mask=[[True, False]])
    for result in cw.abs(matrix), cw.floor_divide(4, matrix):
        assert (type(result.data), result.filled(9).tolist()) == (np.matrix, [[9, 2]])
