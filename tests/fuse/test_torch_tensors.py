"""Fused functions on CPU tensors match PyTorch."""

import operator

import cwise as cw
import numpy as np
import pytest

from tests.support import programs
from tests.support.fusion import capture_explain_output, get_pass_sizes

torch = pytest.importorskip("torch")
pytestmark = [pytest.mark.integration, pytest.mark.usefixtures("defer_all_ops")]


def create_tensors():
    return [torch.from_numpy(x) for x in programs.create_operands()]


def assert_equal_tensors(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0, check_stride=True)


@pytest.mark.parametrize("program", programs.SINGLE_PASS + programs.MULTI_PASS)
def test_results_and_writes_match_ndarrays(program):
    arrays, tensors = programs.create_operands(), create_tensors()
    expected, results = cw.fuse(program)(*arrays), cw.fuse(program)(*tensors)
    if not isinstance(expected, tuple):
        expected, results = ((), ()) if expected is None else ((expected,), (results,))
    assert_equal_tensors([*results, *tensors], [torch.from_numpy(x) for x in (*expected, *arrays)])


@pytest.mark.parametrize("program", programs.SINGLE_PASS)
def test_tensor_program_runs_in_one_pass(program):
    assert get_pass_sizes(cw.fuse(program), *create_tensors()) == [12]


@pytest.mark.parametrize("program", programs.FAILING)
def test_errors_match_ndarrays(program):
    with pytest.raises((ValueError, ZeroDivisionError)) as on_arrays:
        cw.fuse(program)(*programs.create_operands())
    with pytest.raises(on_arrays.type) as on_tensors:
        cw.fuse(program)(*(tensors := create_tensors()))
    assert str(on_tensors.value) == str(on_arrays.value)
    assert_equal_tensors(tensors, create_tensors())


def test_metadata_has_pytorch_types_and_does_not_materialize(capsys):
    @cw.fuse
    def cast_and_inspect(x):
        y = cw.astype(x, torch.float32) * 2
        metadata = y.dtype, y.device, y.is_cuda, y.shape, y.ndim, len(y), type(y)
        return cw.astype(cw.add(y, 1, dtype=torch.float64), x.dtype), metadata

    x = torch.arange(5, dtype=torch.bfloat16)
    result, metadata = cast_and_inspect(x)
    assert_equal_tensors(result, x * 2 + 1)
    assert metadata == (torch.float32, x.device, False, x.shape, 1, 5, torch.Tensor)
    assert get_pass_sizes(cast_and_inspect, x) == [5]
    assert "load bfloat16 (5,)" in capture_explain_output(capsys, cast_and_inspect, x)


OPERATORS = ["+", "-", "*", "/", "//", "%", "<", "==", "&", "<<"]
DTYPES = [torch.bool, torch.uint8, torch.int32, torch.float16, torch.bfloat16, torch.float32]
SCALARS = [True, 3, -2, 300, 0.1, 65536.0, -1e9, 1e-30, np.float64(0.3)]


def call_or_catch(function, *args):
    try:
        return function(*args)
    except (RuntimeError, TypeError, NotImplementedError) as error:
        return type(error)


@pytest.mark.parametrize("symbol", OPERATORS)
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_operator_matches_pytorch_bitwise(symbol, dtype):
    eager = eval(f"lambda a, b: a {symbol} b")
    fused, x = cw.fuse(eager), torch.tensor([1, 7, 100, 129, 250.5]).to(dtype)
    others = [*SCALARS, *(torch.tensor([5, 3, 1, 2, 6.25]).to(other) for other in DTYPES)]
    for other in others:
        for args in (x, other), (other, x):
            expected, actual = call_or_catch(eager, *args), call_or_catch(fused, *args)
            if isinstance(expected, type):
                assert actual is expected
            else:
                torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


def test_a_result_and_an_argument_can_be_resized():
    x = torch.ones(4)
    y = cw.fuse(lambda x: x * 2 + 1)(x)
    assert (y.resize_(100).shape, x.resize_(100).shape) == ((100,), (100,))


def test_numpy_ufuncs_accept_bfloat16():
    x = torch.arange(5, dtype=torch.bfloat16)
    assert_equal_tensors(
        cw.fuse(lambda x: np.where(x > 1, np.sqrt(x), 0))(x), torch.where(x > 1, x.sqrt(), 0)
    )


def test_a_tensor_may_change_its_shape():
    def unsqueeze(x):
        x.unsqueeze_(1)
        return (x * 2).shape

    assert cw.fuse(unsqueeze)(torch.ones(3)) == (3, 1)
    x = torch.ones(2, 3)
    assert cw.fuse(lambda a, b: (a.t_(), (b * 2).shape))(x, x)[1] == (3, 2)


def test_captured_tensors_fuse_as_left_and_right_operands():
    scale, bias = torch.full((2**16,), 2.0), torch.ones(2**16)
    affine = cw.fuse(lambda x: bias + scale * x * scale)
    assert get_pass_sizes(affine, bias) == [2**16]
    assert_equal_tensors(affine(bias), bias * 5)
    numerators = torch.tensor([4, 6])
    guarded = cw.fuse(lambda b: np.where(b != 0, numerators // b, -1))
    assert guarded(torch.tensor([1, 2])).tolist() == [4, 3]
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        guarded(torch.tensor([0, 2]))


def test_methods_and_promotion_match_pytorch():
    floats, integers = torch.ones(2), torch.ones(2, dtype=torch.int64)
    methods = cw.fuse(lambda n: (floats.mul(n), floats.mul(n, **{}), floats.pow(n)))
    assert {x.dtype for x in methods(integers)} == {torch.float32}
    assert {x.dtype for x in cw.fuse(lambda n: (floats * n, floats**n))(integers)} == {
        torch.float32
    }


def test_subclasses_and_transforms_keep_their_operators():
    class Tagged(torch.Tensor):
        pass

    def increment(x):
        x += 1
        return (weight * x).exp()

    weight, tagged = torch.ones(2), torch.ones(2).as_subclass(Tagged)
    assert type(cw.fuse(lambda x: tagged * x)(weight)) is Tagged
    assert_equal_tensors(
        torch.vmap(cw.fuse(increment))(torch.ones(3, 2)), increment(torch.ones(3, 2))
    )


@pytest.mark.parametrize("dtype", [torch.int64, torch.uint8])
def test_a_captured_tensor_is_updated_in_place(dtype):
    @cw.fuse
    def read_then_update_total(state, x):
        total = state[0]
        pre_write_result = x + total
        total += x * 2
        return pre_write_result

    state = [torch.ones(2, dtype=dtype)]
    assert read_then_update_total(state, torch.tensor([1, 2])).tolist() == [2, 3]
    assert state[0].tolist() == [3, 5]


def test_write_through_a_closure_follows_earlier_reads():
    state = torch.ones(2, 3)

    @cw.fuse
    def read_then_increment_state(x):
        pre_write_result = x * 2
        state.add_(1)
        return pre_write_result

    assert read_then_increment_state(state).unique().tolist() == [2]
    assert read_then_increment_state(state[1]).unique().tolist() == [4]


def test_write_to_a_gradient_follows_earlier_reads(capsys):
    weight = torch.nn.Parameter(torch.ones(2))
    weight.grad = torch.ones(2)
    optimizer = torch.optim.SGD([weight])

    @cw.fuse
    def read_then_zero_grad(grad):
        update = grad * 2
        optimizer.zero_grad(set_to_none=False)
        return update

    assert "multiply" in capture_explain_output(capsys, cw.fuse(lambda w: w.grad * 2), weight)
    assert read_then_zero_grad(weight.grad).tolist() == [2, 2]


@pytest.mark.parametrize("method", ["to", "view_as"])
def test_write_to_a_tensor_returned_by_a_method_follows_earlier_reads(method):
    state = torch.ones(2)

    @cw.fuse
    def read_then_zero_state(x):
        pre_write_result = getattr(state, method)(x) * x
        state.zero_()
        return pre_write_result

    assert read_then_zero_state(torch.full((2,), 3.0)).tolist() == [3, 3]


def test_class_checks_see_the_tensor_subclass():
    @cw.fuse
    def check_class(w):
        match w:
            case torch.nn.Parameter():
                return isinstance(w, torch.nn.Parameter), torch.is_tensor(w), w.__class__

    assert check_class(torch.nn.Parameter(torch.ones(1))) == (True, True, torch.nn.Parameter)


def test_autograd_tracks_a_parameter():
    weight = torch.nn.Parameter(torch.ones(2))
    assert cw.fuse(lambda x: weight * (x + 1))(torch.ones(2)).requires_grad

    @cw.fuse
    def apply_gradient_step(w, grad):
        with torch.no_grad():
            w -= 0.25 * grad

    apply_gradient_step(weight, torch.ones(2))
    assert weight.tolist() == [0.75, 0.75]


TABLE = torch.arange(27).reshape(3, 3, 3)


def assign_at(index):
    table = TABLE.clone()
    table[index] = -1
    return table


@pytest.mark.filterwarnings("ignore:To copy construct")
@pytest.mark.parametrize(
    "use",
    [
        torch.as_tensor,
        torch.tensor,
        assign_at,
        lambda x: TABLE[x],
        lambda x: TABLE[x > 1],
        lambda x: operator.getitem(TABLE, x),
        lambda x: torch.as_tensor(x) if isinstance(x, torch.Tensor) else TABLE,
        lambda x: torch.full((2,), x[0, 2]),
        lambda x: torch.stack([torch.as_tensor(row) for row in list(reversed(x))]),
    ],
)
def test_pytorch_accepts_a_lazy_result_as_an_index_or_an_argument(use):
    x = torch.tensor([[0, 1, 2], [2, 1, 0], [1, 1, 1]])
    assert_equal_tensors(cw.fuse(lambda x: use(x * 1))(x), use(x))


def test_grad_setter_receives_a_materialized_tensor():
    target = torch.ones(2)
    cw.fuse(lambda x: setattr(target, "grad", x * 2))(torch.ones(2))
    assert target.grad.tolist() == [2, 2]
