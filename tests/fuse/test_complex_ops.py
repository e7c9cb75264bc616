"""Ops on complex arrays run as real ops on their parts, with NumPy's results."""

import operator
import tracemalloc
from itertools import product

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.tracer.complex_formulas import may_run_in_numpy
from cwise._kernels import ISA

from tests.support.fusion import assert_same_value, capture_explain_output, get_pass_sizes

SIZE = 70_001
DTYPES = ["complex64", "complex128"]
ROUNDED_UFUNCS = [np.multiply, np.square, np.divide, np.abs, np.exp]
EXACT_UFUNCS = [
    np.add, np.subtract, np.negative, np.positive, np.conjugate, np.equal, np.not_equal, np.less,
    np.less_equal, np.greater, np.greater_equal, np.isnan, np.isinf, np.isfinite,
]  # fmt: skip
# The bounds of docs/reference/accuracy.md on |result - true value| / |true value|, in epsilons.
ERROR_BOUNDS = {np.multiply: 1.2, np.square: 1.2, np.divide: 4, np.abs: 2, np.exp: 4.5}
LARGE_EXP_ERROR_BOUND = 12
CHAINS = [
    lambda z, t: abs(z * np.exp(-1j * t) + (0.5 - 2j)) ** 2,
    lambda z, t: (z**2 + t * 2) / z.conj() - 3,
    lambda z, t: np.where(t > 0, -z * np.complex128(1j), t),
    lambda z, t: (z * z).real + np.imag(z + 1j * t),
    lambda z, t: np.angle(z * (1 + 1e-3j) + 9, deg=True),
    lambda z, t: (z == z * 1) & np.isfinite(z / t),
]

needs_extended_precision = pytest.mark.skipif(
    np.finfo(np.longdouble).nmant <= 52, reason="the reference is computed in longdouble"
)


def sample_complex(dtype, seed=0, shape=SIZE):
    rng = np.random.default_rng(seed)
    return (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)).astype(dtype)


def create_special_operands(dtype, arity):
    """Return operands that have every combination of special values in their parts."""
    limits = np.finfo(dtype)
    magnitudes = [0, 1, np.inf, limits.max, limits.smallest_subnormal]
    values = [np.nan, *magnitudes, *np.negative(magnitudes)]
    parts = np.array([*product(values, repeat=2 * arity)], limits.dtype)
    return list(parts.view(dtype).T.copy())


def apply_fused(function, *operands):
    return cw.fuse(lambda *values: function(*values))(*operands)


def get_canonical_bytes(array):
    """Return the bytes of `array`, with one bit pattern for all NaNs."""
    parts = np.stack([array.real, array.imag])
    return np.where(parts != parts, np.nan, parts).tobytes()


def measure_error(result, expected):
    return np.max(abs(result - expected) / abs(expected)) / np.finfo(result.dtype).eps


@pytest.mark.parametrize("dtype", DTYPES)
class TestNumerics:
    @pytest.mark.parametrize("ufunc", EXACT_UFUNCS + ROUNDED_UFUNCS)
    def test_special_values_match_numpy(self, ufunc, dtype, defer_all_ops):
        operands = create_special_operands(dtype, ufunc.nin)
        with np.errstate(all="ignore"):
            assert get_pass_sizes(apply_fused, ufunc, *operands)[-1] == len(operands[0])
            result, expected = apply_fused(ufunc, *operands), ufunc(*operands)
        assert result.dtype == expected.dtype
        if may_run_in_numpy(ufunc.__name__.replace("absolute", "abs")):
            assert get_canonical_bytes(result) == get_canonical_bytes(expected)
        elif ufunc is np.exp:
            limits = np.finfo(dtype)
            for part in (np.real, np.imag):
                np.testing.assert_allclose(
                    part(result), part(expected), 8 * limits.eps, limits.tiny
                )

    @needs_extended_precision
    @pytest.mark.parametrize("ufunc", ROUNDED_UFUNCS)
    def test_error_is_within_its_bound(self, ufunc, dtype):
        operands = [sample_complex(dtype, seed) * 7 for seed in range(ufunc.nin)]
        expected = ufunc(*[x.astype(np.clongdouble) for x in operands])
        assert measure_error(apply_fused(ufunc, *operands), expected) <= ERROR_BOUNDS[ufunc]

    @needs_extended_precision
    def test_exp_is_finite_where_only_the_modulus_overflows(self, dtype):
        z = sample_complex(dtype)
        z.real, z.imag = np.log(np.finfo(dtype).max) + 1 + abs(z.real), 1e-9 * z.imag
        result, expected = apply_fused(np.exp, z), np.exp(z.astype(np.clongdouble))
        assert np.isposinf(result.real).all()
        assert measure_error(result.imag, expected.imag) <= LARGE_EXP_ERROR_BOUND

    @pytest.mark.parametrize("ufunc", ROUNDED_UFUNCS)
    def test_bits_do_not_depend_on_size(self, ufunc, dtype):
        operands = [sample_complex(dtype, seed) for seed in range(ufunc.nin)]
        small_result = apply_fused(ufunc, *[x[:300] for x in operands])
        assert small_result.tobytes() == apply_fused(ufunc, *operands)[:300].tobytes()

    def test_bits_do_not_depend_on_graph_breaks(self, dtype):
        def compute_mean(z, function):
            return np.mean(function(abs(function(np.exp(function(z * z)) / z)) * z))

        for z in (sample_complex(dtype), sample_complex(dtype, shape=500)):
            with_breaks = cw.fuse(compute_mean)(z, operator.methodcaller("copy"))
            assert cw.fuse(compute_mean)(z, lambda x: x) == with_breaks

    @pytest.mark.parametrize("name", ["sum", "mean"])
    @pytest.mark.parametrize("options", [{}, {"axis": 0}, {"axis": -1, "keepdims": True}])
    def test_reduction_matches_numpy(self, name, options, dtype):
        z, reduce = sample_complex(dtype, shape=(300, 250)) + 1, getattr(np, name)
        fused = cw.fuse(lambda z: reduce(z * (2 - 1j), **options))
        result, expected = fused(z), reduce(z * (2 - 1j), **options)
        assert type(result) is type(expected) and get_pass_sizes(fused, z).count(z.size) == 1
        np.testing.assert_allclose(result, expected, 30 * np.finfo(dtype).eps, strict=True)


@pytest.mark.skipif(ISA == "portable", reason="requires fused multiply-add")
def test_square_overflows_in_the_order_of_numpys_fused_multiply_add():
    result = cw.fuse(lambda z: z**2)(np.full(SIZE, 1e200 + 1e200j))
    assert (result == complex(-np.inf, np.inf)).all()


@pytest.mark.parametrize("eager", CHAINS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_chain_is_one_pass(eager, dtype):
    z, t = sample_complex(dtype), sample_complex(dtype, 1).real.copy()
    for operand in (z, z[::-1], np.repeat(z, 3)[::3], z.astype(z.dtype.newbyteorder())):
        result = cw.fuse(eager)(operand, t)
        np.testing.assert_allclose(result, eager(operand, t), 1e-4, 1e-5, strict=True)
        assert result.flags.owndata
    assert get_pass_sizes(cw.fuse(eager), z, t) == [SIZE]


def test_parts_of_a_lazy_array_are_views():
    def write_parts(z):
        base = z + 1
        real, doubled = base.real, base.imag * 2
        base *= 1j
        shifted = real + 1
        real[:5] = 7
        base.imag += 1
        return base, real, doubled, shifted

    z = sample_complex("complex128")
    result = cw.fuse(write_parts)(z)
    assert_same_value(result, write_parts(z))
    assert result[1].base is result[0]


def test_in_place_update_is_one_pass_that_follows_its_readers():
    def update(z):
        first, second = z + 1, np.conj(z)
        z *= 1 + 2j
        second += 1
        return first, second, z

    z = sample_complex("complex128").round()
    assert_same_value(cw.fuse(update)(z.copy()), update(z.copy()))
    assert get_pass_sizes(cw.fuse(lambda z: np.multiply(z, z + 1, out=z)), z) == [SIZE]


def test_masked_update_gathers_nothing():
    def iterate(z, c, active):
        for _ in range(2):
            z[active] = z[active] ** 2 + c[active]
            active[active] = np.abs(z[active]) < 20
        return z, active

    c = sample_complex("complex128").round()
    result = cw.fuse(iterate)(c.copy(), c, c.real < 2)
    assert_same_value(result, iterate(c.copy(), c, c.real < 2))
    assert get_pass_sizes(cw.fuse(iterate), c.copy(), c, c.real < 2)[0] == SIZE


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda z: cw.exp(z * 2), TypeError),
        (lambda z: cw.sum(z * 2), TypeError),
        (lambda z: z * 2 + z[1:], ValueError),
        (lambda z: z * 2 + 10**400, OverflowError),
        (lambda z: np.add(z * 2, 1, out=z.real), TypeError),
        (lambda z: np.add(z * 2, 1, out=np.broadcast_to(z, z.shape)), ValueError),
        (lambda z: (z * 2).sum(axis=1), np.exceptions.AxisError),
    ],
)
def test_invalid_call_raises_and_writes_nothing(function, error):
    z = sample_complex("complex128")
    with pytest.raises(error):
        cw.fuse(function)(z)
    assert_same_value(z, sample_complex("complex128"))


def test_loop_does_not_retain_its_inputs():
    def accumulate(z):
        for _ in range(40):
            z = z + z_input.take(indices)
        return z

    z_input, indices = sample_complex("complex128"), np.arange(SIZE)
    fused = cw.fuse(accumulate)
    assert 1 < len(get_pass_sizes(fused, z_input)) < 20
    tracemalloc.start()
    try:
        fused(z_input)
        assert tracemalloc.get_traced_memory()[1] < 20 * z_input.nbytes
    finally:
        tracemalloc.stop()


def test_errstate_raises_at_the_op():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        cw.fuse(lambda z: z / 0)(sample_complex("complex128"))


def test_explain_lists_the_ops_on_the_parts(capsys):
    report = capture_explain_output(capsys, cw.fuse(lambda z: abs(z * z)), sample_complex("F"))
    assert "subtract_from_product(" in report and "complex_abs(" in report
    assert report.count("load float32") == 2
