"""Checksums of op results, for comparing instruction sets across processes."""

import zlib

import numpy as np
from cwise._ops.table import OP_DEFINITIONS

from tests.support.samples import (
    canonicalize_nans,
    get_op,
    get_supported_dtypes,
    get_value_bytes,
    sample_operands,
)


def compute_digests():
    """Return the CRC-32 of each op's results for each dtype, keyed by "<op> <dtype>"."""
    checksums = {}
    for definition in (
        definition for definition in OP_DEFINITIONS if not definition.name.startswith("fast_")
    ):
        for dtype in get_supported_dtypes(definition):
            count = 20_000 if dtype.name in ("float32", "float64") else 2000
            operands = sample_operands(definition, dtype, count, np.random.default_rng(0))
            results = (
                get_op(definition)(*operands),
                get_op(definition)(*operands[:-1], np.array(3).astype(dtype)),
            )
            bits = np.concatenate(
                [get_value_bytes(canonicalize_nans(np.asarray(result))) for result in results]
            )
            checksums[f"{definition.name} {dtype}"] = zlib.crc32(bits.tobytes())
    return checksums
