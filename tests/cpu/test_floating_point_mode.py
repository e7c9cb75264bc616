"""Results do not depend on the caller's floating-point mode, and ops restore that mode."""

import ctypes
import platform
import sys
from contextlib import contextmanager

import cwise as cw
import numpy as np
import pytest

from tests.support.samples import (
    DTYPES,
    FLOATS,
    assert_same_bits,
    each_float_op,
    get_op,
    sample_operands,
    sample_values,
)
from tests.support.threads import run_with_threads

# For each mode, the bits to flip in each 32-bit word of glibc's fenv_t. On x86-64, word 0 is the
# x87 control word and word 7 is MXCSR, where 0x8040 is FTZ and DAZ. On AArch64, word 0 is FPCR.
FENV_XOR_MASKS = {
    "x86_64": {
        "flush_to_zero": {7: 0x8040},
        "round_upward": {0: 0x800, 7: 0x4000},
        "round_downward": {0: 0x400, 7: 0x2000},
        "reduced_x87_precision": {0: 0x100},
    },
    "aarch64": {
        "flush_to_zero": {0: 1 << 24},
        "round_upward": {0: 1 << 22},
        "round_downward": {0: 1 << 23},
    },
}[platform.machine().replace("arm64", "aarch64")]
pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="the layout of fenv_t is unknown"),
    pytest.mark.parametrize("mode", FENV_XOR_MASKS),
]


@np.errstate(all="ignore")
def probe_current_mode():
    """Return NumPy quotients whose bits differ between the floating-point modes."""
    thirds = [np.divide(np.array([1, -1], dtype), 3) for dtype in (np.float64, np.longdouble)]
    subnormal_result = np.float64(sys.float_info.min) / 2
    return subnormal_result.tobytes(), thirds[0].tobytes(), *thirds[1]


@contextmanager
def use_mode(mode):
    """Set the floating-point `mode`, and assert that it is still set when the block ends."""
    libm = ctypes.CDLL("libm.so.6")
    original, changed = (ctypes.c_uint32 * 16)(), (ctypes.c_uint32 * 16)()
    libm.fegetenv(original)
    libm.fegetenv(changed)
    for word, bits in FENV_XOR_MASKS[mode].items():
        changed[word] ^= bits
    original_probe = probe_current_mode()
    libm.fesetenv(changed)
    try:
        changed_probe = probe_current_mode()
        assert changed_probe != original_probe
        yield
        assert probe_current_mode() == changed_probe
    finally:
        libm.fesetenv(original)


def assert_independent_of_mode(mode, function, cases):
    with use_mode(mode):
        results = [function(*case) for case in cases]
    for case, result in zip(cases, results, strict=True):
        assert_same_bits(np.asarray(result), np.asarray(function(*case)))


@each_float_op
def test_op_results_are_independent_of_mode(definition, mode, rng):
    for dtype in FLOATS:
        operands = sample_operands(definition, dtype, 1001, rng)
        cases = [operands, [x[:70] for x in operands]]
        cases += [[*operands[:-1], scalar] for scalar in (1e-40, 5e-324, 3)]
        assert_independent_of_mode(mode, get_op(definition), cases)


def test_cast_results_are_independent_of_mode(mode, rng):
    sources = [sample_values(dtype, 1001, rng) for dtype in DTYPES]
    assert_independent_of_mode(mode, cw.astype, [(x, dtype) for x in sources for dtype in DTYPES])


def test_multithreaded_results_are_independent_of_mode(mode):
    x = np.full(2**20, 1e-40, np.longdouble)
    with use_mode(mode):
        results = [
            run_with_threads(3, lambda dtype=dtype: cw.divide(x, 3, dtype=dtype))[0]
            for dtype in "fg"
        ]
    for result in results:
        assert_same_bits(result, cw.divide(x, 3, dtype=result.dtype))


def test_mode_is_restored_after_an_exception(mode):
    x = np.full(2**20, 1e-40, np.longdouble)
    with use_mode(mode):
        with pytest.raises(ZeroDivisionError):
            cw.remainder([1, 2], [1, 0])
        with pytest.raises(ValueError, match="scale"):
            cw.quantize(x, np.int8, scale=-1)


@pytest.mark.parametrize("axis", [None, 0])
def test_automatic_exponent_is_independent_of_mode(axis, mode):
    def quantize_and_flatten(x):
        q = cw.quantize(x, np.int8, axis=axis)
        return np.append(q.values, np.asarray(q.exponent))

    values = np.array([3e-41, -3e-41, 1e-45, 127.5 - 1e-9, -128.5 - 1e-9, 0.1])
    cases = [[x.astype(dtype)] for x in [values, *values[:, None]] for dtype in FLOATS]
    assert_independent_of_mode(mode, quantize_and_flatten, cases)
    with use_mode(mode):
        subnormal_result = quantize_and_flatten(np.array([21409], np.uint32).view(np.float32))
    assert subnormal_result.tolist() == [84, -141]  # 21409 * 2**-149 rounds to 84 * 2**-141


def test_quantize_with_explicit_parameters_is_independent_of_mode(mode):
    keyword_sets = [{"scale": scale} for scale in (0.1, 3e-42, *np.float32([1e-40, 2e-40]))]
    keyword_sets += [{"exponent": -140}, {"scale": np.float32([1e-40, 2e-40, 0.3]), "axis": 0}]
    x = np.float32([3e-39, -7e-40, 2.5])
    with use_mode(mode):
        tensors = [cw.quantize(x, np.int8, **keywords) for keywords in keyword_sets]
        dequantized_arrays = [q.dequantize() for q in tensors]
    for keywords, q, dequantized in zip(keyword_sets, tensors, dequantized_arrays, strict=True):
        scale = np.float32(keywords.get("scale", 2.0**-140))
        assert np.array_equal(q.scale, scale)
        with np.errstate(over="ignore"):
            assert np.array_equal(q.values, np.rint(x / scale).clip(-128, 127))
        assert np.array_equal(dequantized, q.values * scale)


def test_subnormal_scales_are_distinguished(mode):
    q = cw.QTensor(np.int8([100]), exponent=-141)
    out = cw.QTensor(np.int8([0]), exponent=-140)
    with use_mode(mode):
        cw.relu(q, out=out)
    assert out.values == 50


def test_subnormal_tensor_converts_to_its_exact_value(mode):
    q = cw.QTensor(np.int8(3), exponent=-140)
    with use_mode(mode):
        converted = float(q), np.asarray(q, np.float64), bool(q)
    assert converted == (3 * 2.0**-140, 3 * 2.0**-140, True)
