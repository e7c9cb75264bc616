"""Seeded random expression graphs, fused and one op at a time."""

import cwise as cw
import numpy as np
import pytest

from tests.support.outcomes import assert_fuses
from tests.support.random_graphs import compile_graph, sample_graph, sample_input


@pytest.mark.parametrize("seed", range(300))
def test_random_graph_matches_unfused_ops(seed, defer_all_ops):
    rng = np.random.default_rng(seed)
    inputs = [sample_input(rng) for _ in range(4)]
    ops, values = sample_graph(rng, inputs)
    output_indices = rng.choice(np.arange(4, len(values)), size=rng.integers(1, 6), replace=False)

    graph = cw.fuse(compile_graph(ops, len(inputs), output_indices))

    def assert_expected_values(results):
        for result, i in zip(results, output_indices, strict=True):
            assert (result.shape, result.dtype.type) == (values[i].shape, values[i].dtype.type)
            np.testing.assert_array_equal(result, values[i])
            is_not_nan = ~np.isnan(values[i])
            assert np.array_equal(np.signbit(result)[is_not_nan], np.signbit(values[i])[is_not_nan])

    assert_expected_values(graph(*inputs))
    if any(values[i].ndim for i in output_indices):  # ops on 0-d arrays run eagerly
        assert_fuses(graph.__wrapped__, *inputs)

    # Repeat with out=, reusing each input that has the shape and dtype of a result.
    unused_inputs, outputs = list(inputs), []
    for i in output_indices:
        candidates = [
            k
            for k, a in enumerate(unused_inputs)
            if (a.shape, a.dtype) == (values[i].shape, values[i].dtype)
        ]
        outputs.append(unused_inputs.pop(candidates[0]) if candidates else np.empty_like(values[i]))
    graph(*inputs, out=tuple(outputs))
    assert_expected_values(outputs)
