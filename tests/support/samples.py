"""Test inputs for any op and dtype, and bitwise assertions on results."""

from functools import cache, partial

import cwise as cw
import ml_dtypes
import numpy as np
import pytest
from cwise._ops import table

BOOL = np.dtype(bool)
BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(name) for name in table.INTEGER_DTYPES]
HALF_FLOATS = [np.dtype("float16"), BFLOAT16]
FLOAT32_AND_FLOAT64 = [np.dtype("float32"), np.dtype("float64")]
# float32, float64 and longdouble
WIDE_FLOATS = [np.dtype(name) for name in table.NATIVE_FLOAT_DTYPES]
FLOATS_UP_TO_64_BITS = HALF_FLOATS + FLOAT32_AND_FLOAT64
FLOATS = HALF_FLOATS + WIDE_FLOATS
DTYPES = [BOOL, *INTEGERS, *FLOATS]


def parametrize_ops(definitions):
    """Return a mark that parametrizes `definition` over these entries of the op table."""
    return pytest.mark.parametrize(
        "definition", list(definitions), ids=lambda definition: definition.name
    )


each_op = parametrize_ops(table.OP_DEFINITIONS)
each_float_op = parametrize_ops(
    definition for definition in table.OP_DEFINITIONS if definition.accepts_floats
)


def parametrize_dtype(dtypes=DTYPES, name="dtype"):
    return pytest.mark.parametrize(name, dtypes, ids=lambda dtype: np.dtype(dtype).type.__name__)


def get_supported_dtypes(definition):
    if not definition.accepts_floats:
        return [BOOL, *INTEGERS]
    return DTYPES[1:] if definition.promotion_rule is table.PromotionRule.NUMERIC else DTYPES


def get_accepted_dtype(definition, dtype):
    """Return `dtype`, or an integer dtype of similar size if the op rejects floats."""
    is_rejected = dtype in FLOATS and not definition.accepts_floats
    return np.dtype(f"i{min(dtype.itemsize, 8)}") if is_rejected else dtype


def get_op(definition):
    """Return the op as a function of its operands only. `astype` gets the target float16."""
    op = getattr(cw, definition.name)
    return (
        partial(op, dtype=np.float16)
        if definition.promotion_rule is table.PromotionRule.CAST
        else op
    )


def get_float_info(dtype):
    return ml_dtypes.finfo(dtype) if dtype == BFLOAT16 else np.finfo(dtype)


@np.errstate(all="ignore")
def widen_half(x):
    """Cast float16 and bfloat16 to float32, and return other dtypes unchanged."""
    return x.astype(np.float32) if x.dtype.type in (np.float16, BFLOAT16.type) else x


@cache
@np.errstate(all="ignore")
def get_edge_values(dtype):
    """Return the boundary values of `dtype`: limits, powers of two, ties and special values."""
    if dtype == BOOL:
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        powers = [2**exponent for exponent in (1, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64)]
        candidates = {5, 6, 7} | {
            sign * power + offset for power in powers for sign in (1, -1) for offset in range(-2, 2)
        }
        return np.array(sorted(n for n in candidates if limits.min <= n <= limits.max), dtype)
    info = get_float_info(dtype)
    eps, integer_threshold = float(info.eps), 2.0**info.nmant
    constants = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 6, 2.0**31, 2.0**63, np.inf, np.nan]
    boundaries = np.longdouble([0.5, 1, 6, integer_threshold, integer_threshold])
    near_boundaries = boundaries + np.longdouble([-eps / 4, eps, -4 * eps, -0.5, 1])
    extremes = np.array([info.smallest_subnormal, info.smallest_normal, info.max], dtype)
    values = np.concatenate(
        [np.array(constants).astype(dtype), near_boundaries.astype(dtype), extremes]
    )
    return np.concatenate([values, -values])


def enumerate_values(dtype):
    """Return all bit patterns of an 8-bit or 16-bit dtype."""
    if dtype == BOOL:
        return get_edge_values(dtype)
    return np.arange(256**dtype.itemsize, dtype=f"u{dtype.itemsize}").view(dtype)


@np.errstate(all="ignore")
def sample_bit_patterns(dtype, count, rng):
    """Return `count` random values that cover every magnitude of `dtype`."""
    if dtype == BOOL:
        return rng.random(count) < 0.5
    if dtype.type is np.longdouble:  # not every x87 bit pattern is a valid number
        info = np.finfo(dtype)
        exponents = rng.integers(info.minexp - 128, info.maxexp - 63, count)
        significands = rng.integers(2**64, size=count, dtype=np.uint64).astype(dtype)
        return np.ldexp(significands * rng.choice([-1, 1], count), exponents)
    values = np.frombuffer(rng.bytes(count * dtype.itemsize), dtype).copy()
    if dtype in INTEGERS:
        values[::2] >>= rng.integers(8 * dtype.itemsize, size=count)[::2].astype(dtype)
    return values


def sample_values(dtype, count, rng):
    """Return a random mix of edge values, random bit patterns and values of typical magnitude."""
    typical = (4 * rng.standard_normal(count)).astype(dtype if dtype in FLOATS else int)
    categories = [
        rng.choice(get_edge_values(dtype), count),
        sample_bit_patterns(dtype, count, rng),
        typical.astype(dtype),
    ]
    return np.stack(categories)[rng.integers(3, size=count), np.arange(count)]


def make_all_pairs(a, b):
    return np.repeat(a, b.size), np.tile(b, a.size)


@np.errstate(all="ignore")
def replace_invalid_values(definition, x):
    """Return `x`, the op's last operand, with 1 in place of each value that would raise."""
    is_invalid = np.zeros(x.shape, bool)
    if table.ZERO_DIVISOR_CHECK in definition.checks and x.dtype not in FLOATS:
        is_invalid |= x == 0
    if table.NEGATIVE_EXPONENT_CHECK in definition.checks and x.dtype not in FLOATS:
        is_invalid |= x < 0
    if table.INT64_RANGE_CHECK in definition.checks:
        is_invalid |= ~(np.abs(widen_half(x).astype(np.longdouble)) < 2**63 - 1)
    return np.where(is_invalid, np.ones((), x.dtype), x)


def sample_operands(definition, dtypes, count, rng):
    """Return operands for which the op does not raise. `dtypes` is one dtype, or a list."""
    dtypes = dtypes if isinstance(dtypes, list) else [dtypes] * len(definition.operands)
    operands = [
        sample_values(
            BOOL if name == "condition" else get_accepted_dtype(definition, dtype), count, rng
        )
        for name, dtype in zip(definition.operands, dtypes, strict=True)
    ]
    return [*operands[:-1], replace_invalid_values(definition, operands[-1])]


def get_value_bytes(x):
    """Return the bytes of each element as a row, in native byte order and without padding."""
    flat = np.array(x, x.dtype.newbyteorder("="), order="C").reshape(-1, 1)
    is_x87 = x.dtype.type is np.longdouble and np.finfo(np.longdouble).nmant == 63
    return flat.view(np.uint8)[:, : 10 if is_x87 else None]


@np.errstate(all="ignore")
def canonicalize_nans(x):
    return np.where(np.isnan(x), np.array(np.nan, x.dtype), x) if x.dtype in FLOATS else x


def assert_same_bits(actual, expected, inputs=(), note=""):
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype.name, actual.shape) == (expected.dtype.name, expected.shape), note
    actual_bytes, expected_bytes = get_value_bytes(actual), get_value_bytes(expected)
    if actual_bytes.tobytes() != expected_bytes.tobytes():
        mismatches = np.flatnonzero((actual_bytes != expected_bytes).any(axis=1))
        first = mismatches[0]
        input_values = [np.broadcast_to(x, actual.shape).flat[first] for x in inputs]
        pytest.fail(
            f"{note} {mismatches.size} of {actual.size} elements differ, first at index {first}: "
            f"inputs {input_values} gave "
            f"{actual.flat[first]!r} ({actual_bytes[first].tobytes().hex()}), "
            f"expected {expected.flat[first]!r} ({expected_bytes[first].tobytes().hex()})"
        )


def assert_same(actual, expected, inputs=(), note=""):
    """Assert equal dtypes, shapes, values and signs of zero. All NaNs compare equal."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert_same_bits(canonicalize_nans(actual), canonicalize_nans(expected), inputs, note)
