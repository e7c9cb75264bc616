"""Ops below the fusion threshold overwrite a temporary operand only if no code can observe that."""

import types
import weakref

import cwise as cw
import numpy as np
import pytest

from tests.support.outcomes import SMALL, assert_same_outcome


def get_address(array):
    return array.__array_interface__["data"][0]


def test_temporary_operand_receives_the_result():
    addresses = []

    def create_ones():
        array = np.ones(SMALL)
        addresses.append(get_address(array))
        return array

    result = cw.fuse(lambda: np.sqrt(create_ones() * 3 + 1))()
    assert result.tolist() == [2] * SMALL
    assert [get_address(result)] == addresses


def read_local_twice(x):
    y = x + 1
    return y * 2, -y, np.sqrt(y), y


def read_element_and_attribute(x):
    elements, holder = [x + 1], types.SimpleNamespace(array=x + 2)
    return elements[0] * 2, holder.array * 2, np.negative(*elements), elements, holder.array


def read_view(x):
    y = x + 1
    return y[:] * 2, y[::-1] + 1, y


def read_assignment_expression(x):
    return (y := x + 1) * 2, y


def read_weak_reference(x):
    references = []

    def create_array():
        array = x + 1
        references.append(weakref.ref(array))
        return array

    return create_array() * 2, references[0]() is None


def use_read_only_temporary(x):
    def create_array():
        array = x + 1
        array.flags.writeable = False
        return array

    result = create_array() * 2
    return result, result.flags.writeable


def mix_dtypes_and_orders(x):
    matrix = x.reshape(7, -1)
    fortran = np.asfortranarray(matrix)
    return (
        x.astype(np.float32) * x,
        (x + 1) > 3,
        (x * 2).astype(">f8") + 1,
        (matrix + 1) * fortran,
        (fortran + 1) * matrix,
        (fortran + 1) * fortran,
        (matrix[0] + 1) * matrix,
    )


def update_in_place(x):
    alias = x
    x += x[::-1]
    x[1:] *= x[:-1]
    x **= 2
    return x is alias, x


@pytest.mark.parametrize(
    "function",
    [
        read_local_twice,
        read_element_and_attribute,
        read_view,
        read_assignment_expression,
        read_weak_reference,
        use_read_only_temporary,
        mix_dtypes_and_orders,
        update_in_place,
    ],
)
def test_observable_operand_is_unchanged(function):
    assert_same_outcome(function, np.arange(SMALL, dtype=float))
