"""Errors and write ordering for masked arrays, Series, DataArrays and tensors."""

import cwise as cw
import numpy as np
import pytest

from tests.support import programs
from tests.support.fusion import capture_explain_output
from tests.support.outcomes import assert_same_outcome


def create_series(values):
    return pytest.importorskip("pandas").Series(values)


def create_data_array(values):
    return pytest.importorskip("xarray").DataArray(values)


def create_tensor(values):
    return pytest.importorskip("torch").tensor(values)


each_array_type = pytest.mark.parametrize(
    "create_array", [np.ma.array, create_series, create_data_array, create_tensor]
)


def convert_to_list(array):
    return np.asarray(array).tolist()


@each_array_type
def test_zero_divisor_raises_only_in_a_cwise_op(create_array):
    assert convert_to_list(
        cw.fuse(programs.catch_zero_division)(create_array([4, 6]), create_array([0, 2]))
    ) == [29, 43]

    def divide_where_nonzero(a, b):
        quotient, unused = a // b, a % b  # noqa: F841
        return np.where(b != 0, quotient, 8)

    assert_same_outcome(divide_where_nonzero, create_array([4, 6]), create_array([0, 2]))
    with pytest.raises(ZeroDivisionError):
        cw.fuse(lambda a, b: np.where(b != 0, cw.floor_divide(a, b), 8))(
            create_array([4, 6]), create_array([0, 2])
        )


@each_array_type
def test_explain_does_not_mutate_its_arguments(create_array, capsys):
    a = create_array([4, 6])
    assert "multiply" in capture_explain_output(
        capsys, cw.fuse(programs.update_argument), a, create_array([1, 1])
    )
    assert convert_to_list(a) == [4, 6]


@each_array_type
def test_write_through_a_closure_follows_earlier_reads(create_array):
    state = create_array([4, 6])

    @cw.fuse
    def read_then_write_state(x):
        pre_write_result = x * 2
        state[0] = 0
        return pre_write_result

    assert convert_to_list(read_then_write_state(state)) == [8, 12]
