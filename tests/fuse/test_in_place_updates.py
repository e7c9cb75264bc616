"""In-place updates fuse without temporaries, and are visible through every alias."""

import operator
from functools import partial
from types import SimpleNamespace

import cwise as cw
import numpy as np
import pytest

from benchmarks.harness.allocation import measure_peak_bytes
from tests.support.fusion import assert_same_value, get_pass_sizes, import_source, sample_normal
from tests.support.outcomes import compare_with_eager


def test_a_write_into_an_argument_needs_no_temporary():
    @cw.fuse
    def decay_weights(w, g):
        w -= 0.1 * (g + w)
        w[...] = w * w + g
        w[1:] = w[1:] * 2

    peak_bytes, _ = measure_peak_bytes(partial(decay_weights, np.ones(1 << 20), np.ones(1 << 20)))
    assert peak_bytes < 1 << 20


@pytest.mark.parametrize("write", ["w -= {}", "w[:] = {}", "w[...], _ = {}, -w", "w[:] = _ = {}"])
@pytest.mark.parametrize(
    "value",
    ["half", "half if w.size else -w", "-w if w.ndim > 1 else half", "[half][0]", "max([half])"],
)
def test_local_keeps_its_value_after_a_store_that_reads_it(write, value, tmp_path, defer_all_ops):
    text = f"def decay(w): half = w * 0.5; {write.format(value)}; return half + 1"
    assert cw.fuse(import_source(tmp_path, text).decay)(np.full(1, 4.0)) == 3


def test_augmented_assignment_to_an_eager_result_is_fused(defer_all_ops):
    @cw.fuse
    def apply_dense_layer(x, w, b):
        h = x @ w
        h += b
        h *= 2
        return cw.relu(h)

    assert get_pass_sizes(
        apply_dense_layer, sample_normal(4, 5), sample_normal(5, 6), sample_normal(6)
    ) == [24]


class TestWriteVisibility:
    def test_update_of_a_row_from_itemgetter_modifies_its_base(self, x):
        def add_rows_in_place(x):
            a, b = operator.itemgetter(0, 1)(x)
            a += b
            return x

        assert_same_value(compare_with_eager(add_rows_in_place, np.stack([x, x]))[0], x + x)

    def test_attrs_assigned_to_an_intermediate_are_preserved(self, x):
        def convert_to_celsius(a):
            y = a - 273.15
            y.attrs["units"] = "degC"
            return y

        kelvin = pytest.importorskip("xarray").DataArray(x, attrs={"units": "K"})
        assert compare_with_eager(convert_to_celsius, kelvin).attrs == {"units": "degC"}

    def test_a_view_made_from_an_address(self, x):
        def update_viewed_intermediate(x):
            y = x * 2
            view = np.asarray(SimpleNamespace(__array_interface__=y.__array_interface__))
            y += 1
            return view.copy(), y

        assert_same_value(compare_with_eager(update_viewed_intermediate, x)[0], x * 2 + 1)

    def test_an_operand_outlives_a_special_method(self, x):
        def call_iadd(w):
            t = w * 2
            w.__iadd__(t)
            return t

        assert_same_value(compare_with_eager(call_iadd, x), x * 2)
