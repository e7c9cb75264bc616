"""Random programs of views, joins, short axes, indexing and complex values match eager code.

CWISE_TEST_SEEDS selects the seeds, as in `test_random_programs.py`.
"""

import os

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import import_source
from tests.support.outcomes import describe_value
from tests.support.random_complex_programs import ComplexProgram
from tests.support.random_indexing_programs import IndexingProgram
from tests.support.random_layout_programs import LayoutProgram

SEEDS = range(*map(int, os.environ.get("CWISE_TEST_SEEDS", "200").split(":")))


def observe_arrays(function, arguments):
    """Describe the results and the arguments after a call, and which of them share memory."""
    arguments = [array.copy("K") for array in arguments]
    arrays = [*function(*arguments), *arguments]
    aliases = [[np.may_share_memory(a, b) for a in arrays] for b in arrays]
    return describe_value(arrays), [array.flags.writeable for array in arrays], aliases


def assert_fused_matches_eager(program, directory):
    function = import_source(directory, program.source).program
    expected = observe_arrays(function, program.arguments)
    assert observe_arrays(cw.fuse(function), program.arguments) == expected, program.source


@pytest.mark.parametrize("seed", SEEDS)
def test_fused_program_matches_eager_program(seed, tmp_path):
    assert_fused_matches_eager(LayoutProgram(seed), tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_fused_complex_program_matches_eager_program(seed, tmp_path, defer_all_ops):
    assert_fused_matches_eager(ComplexProgram(seed), tmp_path)


@pytest.mark.parametrize("seed", SEEDS)
def test_fused_indexing_program_matches_eager_program(seed, tmp_path):
    assert_fused_matches_eager(IndexingProgram(seed), tmp_path)
