"""Functions that must fuse on tensors and CuPy arrays as they do on NumPy's.

Each takes two integer arrays of shape (3, 4), of which the second holds zeros.
"""

import cwise as cw
import numpy as np


def create_operands():
    return np.arange(12).reshape(3, 4), np.arange(12).reshape(3, 4) % 5


def read_metadata(a, b):
    y = a * 2 + b
    return y + y.shape[0] + len(y) * y.ndim + y.nbytes + cw.astype(y > 4, y.dtype)


def update_intermediate(a, b):
    y = a * 2
    alias = y
    y += b
    y //= 2
    cw.maximum(y, 3, out=y)
    return alias + 1


def update_argument(a, b):
    a -= 3 * b


def return_two_results(a, b):
    y = a * a
    return y, y + b[0]


def read_metadata_after_division(a, b):
    quotient = a // 3
    return cw.astype(cw.where(b != 0, quotient, a.itemsize), quotient.dtype)


def create_view_after_division(a, b):
    quotient = a // 3
    return cw.where(b != 0, quotient, a.T.T.reshape(3, 4))


def discard_quotient(a, b):
    quotient = a // 3
    return a.reshape(quotient.ndim, 2, 3) + 1


SINGLE_PASS = [
    read_metadata,
    update_intermediate,
    update_argument,
    return_two_results,
    read_metadata_after_division,
    create_view_after_division,
    discard_quotient,
]


def catch_zero_division(a, b):
    try:
        quotient = cw.floor_divide(a, b)
    except ZeroDivisionError:
        quotient = a * 7
    return quotient + 1


def write_through_view(a, b):
    pre_write_result, y = a + 1, a * 2
    row = y[1]
    y += b
    a += row
    return pre_write_result, row, y


def update_transposed(a, b):
    y = a.T * 2
    y += b.reshape(4, 3)
    return y


def write_with_where(a, b):
    return cw.floor_divide(a, b, out=a, where=b != 0) + 1


def raise_before_write(a, b):
    cw.floor_divide(a, b, out=a)


def mismatch_shapes(a, b):
    return cw.add(a * 2, b.T)


MULTI_PASS = [
    catch_zero_division,
    write_through_view,
    update_transposed,
    write_with_where,
]
FAILING = [raise_before_write, mismatch_shapes]
