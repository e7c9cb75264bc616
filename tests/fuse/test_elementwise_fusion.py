"""Chains of elementwise ops run in one pass over memory and give the eager result."""

from concurrent.futures import ThreadPoolExecutor

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import RNG, assert_same_value, get_pass_sizes, sample_normal
from tests.support.multi_output import lstm_gates


def test_chain_has_the_bits_of_single_ops_in_one_pass(defer_all_ops):
    i, f, g, o, c = arrays = [sample_normal(70_001) for _ in range(5)]
    cell, hidden = lstm_gates(*arrays)
    expected = cw.sigmoid(f) * c + cw.sigmoid(i) * cw.tanh(g)
    assert_same_value(cell, expected)
    assert_same_value(hidden, cw.sigmoid(o) * cw.tanh(expected))
    assert get_pass_sizes(lstm_gates, *arrays) == [70_001]


SINGLE_PASS_FUNCTIONS = {
    "reflected": lambda x, n: (2 - x) * (3 / x) + 2.0**n - n // 3 + n % 3,
    "unary": lambda x, n: -x + abs(x) * (+x) + ~n,
    "bits": lambda x, n: ((n << 2) ^ (n >> 1)) & 15 | (1 << n),
    "comparisons": lambda x, n: (x < 0) & (n >= 2) | (x == n) ^ (x > 0.5) | (x != 1) & (x <= n),
    "where": lambda x, n: np.where(n, x, 2),
    "clip": lambda x, n: np.clip(x, -1, n) + x.clip(max=0) + np.clip(n, a_min=2, a_max=None),
    "astype": lambda x, n: x.astype(np.float16) + n.astype("u1") + np.astype(n, x.dtype),
    "round": lambda x, n: np.round(x * 10) + x.round() + np.rint(x) + np.floor(x),
    "metadata": lambda x, n: (x + 1).astype((n + x).dtype) * (x + 1).shape[0] * len(x * 2),
    "numpy_loops": lambda x, n: np.spacing(x) + np.nextafter(x, n) + np.logaddexp2(x, 2),
    "logical": lambda x, n: np.logical_and(x > 0, n) | np.signbit(x) | np.isinf(x),
    "squares": lambda x, n: x**2 + (x > 0) ** 2 + n**3,
    "dtype": lambda x, n: np.add(x, n, dtype=np.float64),
    "numpy_scalars": lambda x, n: np.float64(2) * x + np.int8(3) * n + np.longdouble(1),
    "huge_ints": lambda x, n: x * 10**20 + (n < 10**30),
}


@pytest.mark.parametrize("name", SINGLE_PASS_FUNCTIONS)
def test_matches_eager_result_in_one_pass(name, defer_all_ops):
    x, n = sample_normal(1000), RNG.integers(0, 5, 1000).astype(np.int16)
    fused = cw.fuse(SINGLE_PASS_FUNCTIONS[name])
    assert_same_value(fused(x, n), SINGLE_PASS_FUNCTIONS[name](x, n))
    assert get_pass_sizes(fused, x, n) == [1000]


def list_numpy_only_ufuncs():
    ufuncs = {value for value in vars(np).values() if isinstance(value, np.ufunc)}
    cwise_ufuncs = {getattr(np, name, None) for name in cw.__all__}
    return sorted((u for u in ufuncs - cwise_ufuncs if not u.signature), key=lambda u: u.__name__)


@pytest.mark.parametrize("ufunc", list_numpy_only_ufuncs(), ids=lambda ufunc: ufunc.__name__)
@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "e", "f", "d", "g"])
def test_ufuncs_without_a_cwise_op_match_numpy_bitwise(ufunc, dtype, defer_all_ops):
    arrays = [(RNG.random(333) * 6 + 1).astype(dtype) for _ in range(ufunc.nin)]
    if ufunc is np.ldexp:
        arrays[1] = arrays[1].astype(np.int32)
    fused = cw.fuse(lambda *args: ufunc(*args))
    with np.errstate(all="ignore"):
        try:
            expected = ufunc(*arrays)
        except TypeError:
            with pytest.raises(TypeError):
                fused(*arrays)
            return
        actual = fused(*arrays)
    for pair in zip(actual, expected, strict=True) if ufunc.nout > 1 else [(actual, expected)]:
        assert_same_value(*pair)


def test_augmented_assignment_on_an_intermediate_stays_fused(defer_all_ops):
    def update_aliased_intermediate(x, y):
        h = x * 2
        alias = h
        h += y
        h *= h
        h -= 1
        return alias

    x, y = sample_normal(500), sample_normal(500)
    assert_same_value(cw.fuse(update_aliased_intermediate)(x, y), update_aliased_intermediate(x, y))
    assert get_pass_sizes(cw.fuse(update_aliased_intermediate), x, y) == [500]


def test_augmented_assignment_keeps_numpy_dtype_and_shape_rules(defer_all_ops):
    @cw.fuse
    def add_in_place(x, y):
        h = x * 2
        h += y
        return h

    assert add_in_place(sample_normal(4), sample_normal(4, dtype=np.float64)).dtype == np.float32
    with pytest.raises(TypeError, match="same_kind"):
        add_in_place(np.arange(4), sample_normal(4))
    with pytest.raises(ValueError, match="shape"):
        add_in_place(sample_normal(4), sample_normal(3, 4))


def test_scalars_empty_arrays_and_memory_order(defer_all_ops):
    affine = cw.fuse(lambda x, b: x * 2 + b)
    assert_same_value(affine(np.array(1.5, np.float32), 1), np.float32(4))
    assert affine(np.empty((0, 3)), np.ones(3)).shape == (0, 3)
    assert affine(np.asfortranarray(sample_normal(30, 40)), sample_normal(40)).flags.f_contiguous


def test_results_of_several_shapes(defer_all_ops):
    x, b = sample_normal(50, 60), sample_normal(60)
    small, large = cw.fuse(lambda x, b: (b * 2, x + b * 2))(x, b)
    assert_same_value(small, b * 2)
    assert_same_value(large, x + b * 2)


def test_concurrent_calls_match_serial_calls(defer_all_ops):
    inputs = [[sample_normal(30_000) for _ in range(5)] for _ in range(8)]
    expected = [lstm_gates(*arrays) for arrays in inputs]
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda arrays: lstm_gates(*arrays), inputs * 10))
    np.testing.assert_array_equal(results, expected * 10)


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_intermediates_have_the_eager_memory_order(orders, each_threshold):
    def combine_operands(a, b):
        updated = a * 2
        updated += b
        return updated, (a[:, :1] + a[:1, :]) * b, a.T * 2 + 1, np.zeros_like(a.T * 2), a + b + b

    a, b = (np.array(sample_normal(3, 4), order=order) for order in orders)
    for actual, expected in zip(
        cw.fuse(combine_operands)(a, b), combine_operands(a, b), strict=True
    ):
        assert actual.strides == expected.strides
        assert_same_value(actual, expected)


@pytest.mark.parametrize("name", ["erf", "erfc", "expit", "log_expit", "ndtr", "logit", "xlogy"])
@pytest.mark.parametrize("dtype", ["i1", "i4", "f2", "f4", "f8"])
def test_scipy_special_functions_fuse_with_scipy_dtypes(name, dtype, defer_all_ops):
    function = getattr(pytest.importorskip("scipy.special"), name)
    operands = [np.linspace(0.1, 0.9 if dtype[0] == "f" else 1, 1000).astype(dtype)] * function.nin
    unary, binary = lambda x: function(x * 1) * 2, lambda x, y: function(x * 1, y) * 2
    eager = unary if function.nin == 1 else binary
    np.testing.assert_allclose(cw.fuse(eager)(*operands), eager(*operands), 1e-5, 1e-6, strict=True)
    assert dtype not in ("f4", "f8") or get_pass_sizes(cw.fuse(eager), *operands) == [1000]
