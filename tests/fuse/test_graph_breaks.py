"""Code that cannot be fused runs eagerly, with the same results and side effects."""

import copy

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import assert_same_value, get_pass_sizes, sample_normal
from tests.support.outcomes import assert_fuses


def rescale_rows(x, w):
    shifted = x - x.min(-1, keepdims=True)
    return shifted / np.sqrt(np.max(shifted**2, axis=-1, keepdims=True) + 1) * w[0]


def assign_by_mask(x, w):
    y = x * 2
    pre_write_result = y + 1
    y[y < 0] = 0
    y[0] += 5
    return y - pre_write_result


def write_into_argument(x, w):
    pre_write_result = x * 2
    x += w
    x[...] = x * x
    x[1:] = x[:-1] + 1
    np.subtract(w, 1, out=w, where=x > 1)
    return pre_write_result + x


def write_through_view(x, w):
    y = x + 1
    z = y * 2
    row = y[0]
    row *= 0
    y.T[1] = 7
    return y + z


def write_by_function(x, w):
    first = x + w
    np.copyto(x, 3)
    second = x + w
    w.sort()
    third = x + w
    np.add.at(x, [0, 0], 1)
    fourth = x + w
    np.cumsum(w, 0, None, x)
    return first + second + third + fourth


def write_through_asarray_and_flat(x, w):
    pre_write_result = x + 1
    raw = np.asarray(x)
    between = x + 2
    raw[:] = 0
    flat = w.flat
    later = w * 2
    flat[:] = 1
    return pre_write_result + between + later + x


def write_through_buffer(x, w):
    pre_write_result = x + 1
    memoryview(x)[0, 0] = 50.0
    return pre_write_result + x


def reshape_in_place(x, w):
    y = x + 1
    z = y * 2
    y.shape = (-1,)
    return y + z.ravel()


def use_python_protocols(x, w):
    y = x * 2
    metadata = isinstance(y, np.ndarray), type(y), y.ndim, y.size, np.shape(y), y.nbytes, len(y)
    if metadata != (True, np.ndarray, 2, 36, (6, 6), 144, 6):
        raise AssertionError
    rows = [row + float(y[0, 0]) for row in y]
    if (y > 100).any() or "array" not in repr(y) or f"{y.max():.1f}" == "" or 1e9 in y:
        raise AssertionError
    return np.stack(rows) + copy.deepcopy(y) + np.zeros_like(y) + np.array(y.tolist(), "f4")


def attention(x, w):
    q, k = np.split(x @ w, 2, axis=-1)
    scores = q @ k.T / 2
    scores = scores - scores.max(axis=-1, keepdims=True)
    return np.einsum("ij,jk->ik", scores * scores, w) + w[np.argmax(x + w, axis=0)]


def mix_unfusible_operands(x, w):
    z = (x + 1) * 1j + w
    return z.real * 2 + np.abs(z) + (x == "text") + (x == None) + x * [1, 2, 3, 4, 5, 6]  # noqa: E711


def accumulate_scalar(x, w):
    total = x[0, 0, ...] * 2
    alias = total
    total += 1
    return x * total + alias


@pytest.mark.parametrize(
    "eager",
    [
        rescale_rows,
        assign_by_mask,
        write_into_argument,
        write_through_view,
        write_by_function,
        write_through_asarray_and_flat,
        write_through_buffer,
        reshape_in_place,
        use_python_protocols,
        attention,
        mix_unfusible_operands,
        accumulate_scalar,
    ],
)
@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")
def test_same_result_and_side_effects_as_undecorated(eager, each_threshold):
    arguments = sample_normal(6, 6), sample_normal(6, 6)
    copies = copy.deepcopy(arguments)
    assert_same_value(cw.fuse(eager)(*arguments), eager(*copies))
    np.testing.assert_array_equal(arguments, copies)
    assert_fuses(eager, *arguments)


def test_fusion_resumes_after_a_graph_break(defer_all_ops):
    block = cw.fuse(lambda x, w: cw.relu((x * 2 + 1) @ w + 1) * 3)
    assert get_pass_sizes(block, sample_normal(10, 20), sample_normal(20, 30)) == [200, 300]


def test_scalars_and_empty_masks():
    assert cw.fuse(lambda z: {z * 2: (z * 2).is_integer()})(np.array(2.5)) == {5.0: True}
    empty = np.zeros((0, 3))
    assert cw.fuse(lambda x: empty[x > 0])(empty.copy()).shape == (0,)


def replace_nans_in_place(x):
    x[0] = np.nan
    is_nan = np.isnan(x)
    np.nan_to_num(x, copy=False)
    return is_nan


def reshape_base_of_view(x):
    y = x * 2
    transposed = np.transpose(y)
    y.shape = (-1,)
    y.setflags(write=False)
    transposed[0] = 1
    return transposed


def concatenate_locals_by_name(x):
    p, q = x * 2, x + 1  # noqa: F841
    return np.asarray(np.r_["p,q"])


@pytest.mark.parametrize(
    "eager", [replace_nans_in_place, reshape_base_of_view, concatenate_locals_by_name]
)
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::PendingDeprecationWarning")
def test_numpy_calls_that_mutate_arguments_or_read_the_frame(eager):
    x = sample_normal(250, 400)
    assert_same_value(cw.fuse(eager)(x.copy()), eager(x.copy()))
    assert_fuses(eager, x)
