"""The bits of a result do not depend on position, layout, thread count or instruction set."""

import json
import os
import subprocess
import sys

import cwise as cw
import numpy as np
import pytest
from cwise._kernels import SUPPORTED_ISAS

from tests.support.digests import compute_digests
from tests.support.processes import get_script_output
from tests.support.samples import (
    FLOATS,
    assert_same_bits,
    each_float_op,
    each_op,
    get_op,
    get_supported_dtypes,
    sample_operands,
)
from tests.support.threads import needs_openmp, run_with_threads


@each_op
def test_bits_are_independent_of_length_and_position(definition, rng):
    op = get_op(definition)
    for dtype in get_supported_dtypes(definition):
        operands = sample_operands(definition, dtype, 2400, rng)
        split_indices = np.cumsum(
            [1] * 100 + [2, 3, 7, 8, 15, 16, 17, 31, 33, 63, 64, 65, 127, 257, 1000]
        )
        pieces = zip(*(np.split(x, split_indices) for x in operands), strict=True)
        assert_same_bits(np.concatenate([op(*piece) for piece in pieces]), op(*operands), operands)


@each_float_op
def test_bits_are_independent_of_adjacent_lanes(definition, rng):
    """A special value in one lane may send the whole vector down a slow path."""
    op = get_op(definition)
    for dtype in FLOATS:
        typical = [rng.uniform(0.1, 3, 2048).astype(dtype) for _ in definition.operands]
        mixed = sample_operands(definition, dtype, 4096, rng)
        for x, values in zip(mixed, typical, strict=True):
            x[::2] = values
        assert_same_bits(op(*mixed)[::2], op(*typical), typical)


@each_op
def test_bits_are_independent_of_layout(definition, rng):
    op = get_op(definition)
    for dtype in get_supported_dtypes(definition):
        operands = [x.reshape(30, 41) for x in sample_operands(definition, dtype, 30 * 41, rng)]
        expected = op(*operands)
        assert_same_bits(op(*(x.T for x in operands)).T, expected, operands)
        assert_same_bits(op(*(x[::-2, 1::3] for x in operands)), expected[::-2, 1::3])
        for i, x in enumerate(operands):
            for broadcast_source in (x[:1], x[:, :1], x[:1, :1]):
                repeated = np.broadcast_to(broadcast_source, x.shape)
                inputs = [*operands[:i], repeated, *operands[i + 1 :]]
                assert_same_bits(op(*inputs), op(*map(np.ascontiguousarray, inputs)), inputs)


@needs_openmp
@each_op
def test_bits_are_independent_of_thread_count(definition, rng):
    op = get_op(definition)
    for dtype, count in [("int16", 2), ("float16", 2), ("float32", 3), ("float64", 4)]:
        period = sample_operands(definition, np.dtype(dtype), 1009, rng)
        expected = op(*period)
        for repeats in (64, 512, 4096, 8192):  # cheap ops need more elements to use threads
            operands = [np.tile(x, repeats) for x in period]
            result, thread_count = run_with_threads(count, lambda inputs=operands: op(*inputs))
            if thread_count > 1:
                break
        assert thread_count > 1
        assert_same_bits(result, np.tile(expected, repeats), operands)


@pytest.mark.skipif(
    cw.info()["isa"] != "avx512", reason="compares the AVX-512 kernels with the AVX2 ones"
)
def test_avx512_and_avx2_agree():
    script = "import json, tests.support.digests as m; print(json.dumps(m.compute_digests()))"
    avx2 = json.loads(get_script_output(script, CWISE_ISA="avx2"))
    assert [case for case, digest in compute_digests().items() if avx2[case] != digest] == []


REDUCTION_DIGEST_SCRIPT = """
import hashlib, numpy as np, cwise as cw
digest, rng = hashlib.sha256(), np.random.default_rng(1)
for shape in [(700_001,), (3, 150_000), (90_000, 5), (3000, 200), (30, 70, 300)]:
    for dtype in "fd":
        values = rng.standard_normal(shape).astype(dtype)
        for axis in (None, *range(len(shape))):
            seen = set()
            for threads in (1, 2, 3, 16):
                x = np.empty(values.size + threads, dtype)[threads:].reshape(shape)
                x[...] = values
                with cw.threads(threads):
                    seen.add(b"".join(f(x, axis).tobytes() for f in (cw.sum, cw.var, cw.argmin)))
            (bits,) = seen
            digest.update(bits)
print(digest.hexdigest())
"""


def test_reductions_are_independent_of_threads_alignment_and_isa():
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", REDUCTION_DIGEST_SCRIPT], env=os.environ | {"CWISE_ISA": isa}
        )
        for isa in SUPPORTED_ISAS
    }
    assert len(outputs) == 1
