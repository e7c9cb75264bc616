"""Fused ops follow NumPy's rules for `np.errstate`, out-of-range casts and byte order."""

import cwise as cw
import numpy as np
import pytest

from tests.support.outcomes import compare_with_eager


class TestNumpySemantics:
    def test_errstate_around_the_call(self, size):
        with np.errstate(all="raise"), pytest.raises(FloatingPointError):
            cw.fuse(lambda zeros: 1 / zeros)(np.zeros(size))

    @pytest.mark.parametrize("index", [0, -1])
    def test_errstate_in_the_function(self, x, index):
        def catch_division_error(x):
            try:
                with np.errstate(all="raise"):
                    y = 1 / x
            except FloatingPointError:
                return None
            return y

        x[index] = 0
        assert cw.fuse(catch_division_error)(x) is None

    def test_errstate_callback_is_called(self, size):
        errors = []
        with np.errstate(all="call", call=lambda name, flag: errors.append(name)):
            cw.fuse(lambda zeros: 1 / zeros + 1)(np.zeros(size))
        assert errors == ["divide by zero"]

    def test_a_cast_out_of_range(self, size):
        with np.errstate(invalid="ignore"):
            compare_with_eager(lambda x: (x * 65536).astype(np.uint16), np.full(size, 1.25))

    def test_in_place_update_preserves_byte_order(self, x):
        def increment_big_endian(x):
            z = x.astype(">i2")
            z += 1
            return z.tobytes()

        assert (
            compare_with_eager(increment_big_endian, x)
            == (x.astype(int) + 1).astype(">i2").tobytes()
        )
