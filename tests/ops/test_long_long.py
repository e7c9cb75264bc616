"""`longlong` and `ulonglong` equal int64 and uint64 but are distinct types, as in NumPy."""

import cwise as cw
import numpy as np
import pytest

CALLS = {
    "unary": lambda xp, x, long_array: xp.negative(x),
    "both": lambda xp, x, long_array: xp.floor_divide(x, x),
    "second": lambda xp, x, long_array: xp.add(long_array, x),
    "narrower": lambda xp, x, long_array: xp.maximum(x, np.uint8(2)),
    "python_int": lambda xp, x, long_array: xp.multiply(x, 2),
    "bound": lambda xp, x, long_array: xp.clip(long_array, 0, x.dtype.type(2)),
    "where_branch": lambda xp, x, long_array: xp.where([True], long_array, x),
    "condition": lambda xp, x, long_array: xp.where(x, long_array, [long_array.dtype.type(1)]),
    "other_sign": lambda xp, x, long_array: xp.add(
        x, np.uint64(1) if x.dtype == int else np.int8(1)
    ),
    "cast_to": lambda xp, x, long_array: xp.astype(long_array, x.dtype.char),
    "cast_from": lambda xp, x, long_array: xp.astype(x, long_array.dtype),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("shape", [(), 70, 2**17])
@pytest.mark.parametrize("type_codes", ["ql", "QL"])
def test_result_type_matches_numpy(type_codes, shape, call):
    x, long_array = (np.full(shape, 3, type_code) for type_code in type_codes)
    result, expected = (CALLS[call](xp, x, long_array) for xp in (cw, np))
    assert result.dtype.type is expected.dtype.type
    assert np.array_equal(result, expected)
    assert not result.ndim or result.flags.owndata


@pytest.mark.parametrize("dtype", ["q", np.dtype("l", metadata={"unit": "m"})], ids=["q", "unit"])
def test_a_fused_function_keeps_the_type_and_any_metadata(dtype):
    def compute_results(x, long_array, mask):
        derived = np.roll(x, 1, 0), np.diff(x), np.concatenate([x, x]), np.ptp(x, 0), x.max(0)
        return (
            x + x,
            x[mask] + 1,
            np.where(mask, long_array, x),
            np.clip(long_array, long_array, x),
            *derived,
        )

    long_array = np.arange(60_000).reshape(300, 200)
    arguments = long_array.astype(dtype), long_array, long_array > 5
    for actual, expected in zip(
        cw.fuse(compute_results)(*arguments), compute_results(*arguments), strict=True
    ):
        assert (actual.dtype.type, actual.dtype.metadata) == (
            expected.dtype.type,
            expected.dtype.metadata,
        )
        assert np.array_equal(actual, expected)
