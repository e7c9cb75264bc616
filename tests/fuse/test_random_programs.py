"""Random programs have the same effects fused and eager.

CWISE_TEST_SEEDS=5000 runs seeds 0 to 4999, and CWISE_TEST_SEEDS=700:800 runs seeds 700 to 799.
"""

import os
from contextlib import suppress
from functools import cache, partial

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.tracer.lazy_array import set_min_deferred_element_count

from benchmarks.harness.allocation import measure_peak_bytes
from tests.support import program_state
from tests.support.cost_limits import get_peak_byte_limit
from tests.support.fusion import import_source
from tests.support.kernel_calls import generate_call_sequence, observe_kernel
from tests.support.program_state import PARAMETERS, SIDE_LENGTHS, create_state, observe_program
from tests.support.random_programs import generate_kernel_source, generate_program_source

SEEDS = range(*map(int, os.environ.get("CWISE_TEST_SEEDS", "100").split(":")))
LARGE_SIDE_LENGTH = 768  # the 16 MiB in the memory limit are then 7 float32 arrays
get_source = cache(generate_program_source)
pytestmark = pytest.mark.usefixtures("defer_all_ops")


def import_program(seed, directory):
    return import_source(directory, get_source(seed), f"program_{seed}")


@pytest.mark.parametrize("seed", SEEDS)
def test_fused_program_matches_eager_program(seed, tmp_path):
    module = import_program(seed, tmp_path)
    expected, fused = observe_program(module.program, vars(module), seed), cw.fuse(module.program)
    matrix_threshold = create_state(seed)["n"] + 1
    for threshold in (1, matrix_threshold, 4 * max(SIDE_LENGTHS) ** 2):
        set_min_deferred_element_count(threshold)
        actual = observe_program(fused, vars(module), seed)
        if mismatches := [key for key in expected | actual if actual.get(key) != expected.get(key)]:
            lines = [f"{i:3} {line}" for i, line in enumerate(get_source(seed).splitlines(), 1)]
            lines.append(f"seed {seed}, threshold {threshold}: {len(mismatches)} differences")
            for key in sorted(mismatches, key=lambda key: not key.startswith("['result'] v"))[:5]:
                lines += [
                    key,
                    f"  fused {actual.get(key)!r:.200}",
                    f"  eager {expected.get(key)!r:.200}",
                ]
            pytest.fail("\n".join(lines), pytrace=False)


def test_fused_programs_run_passes(tmp_path):
    for seed in range(10):
        module = import_program(seed, tmp_path)
        counts = []
        for function in (module.program, cw.fuse(module.program)):
            with cw.profile() as profile:
                observe_program(function, vars(module), seed)
            counts.append(sum(totals.calls for totals in profile.ops.values()))
        assert counts[1] > counts[0], seed


@pytest.mark.parametrize("seed", SEEDS)
def test_cached_schedules_match_eager_kernel_as_arguments_change(seed, tmp_path):
    source = generate_kernel_source(seed)
    kernel = import_source(tmp_path, source, f"kernel_{seed}").kernel
    fused = cw.fuse(kernel)
    for call in generate_call_sequence(seed):
        assert observe_kernel(fused, call) == observe_kernel(kernel, call), f"{source}\n{call}"


def measure_program_peak_bytes(function, namespace, seed):
    def call_program(*args):
        with np.errstate(all="ignore"), suppress(Exception):
            function(*args)

    namespace.update(create_state(seed))
    arguments = [namespace[name] for name in PARAMETERS.split(", ")]
    return measure_peak_bytes(partial(call_program, *arguments))[0]


@pytest.mark.parametrize("seed", SEEDS[::16])
def test_fused_program_stays_within_the_memory_limit(seed, tmp_path, monkeypatch):
    module = import_program(seed, tmp_path)
    fused = cw.fuse(module.program)
    observe_program(fused, vars(module), seed)  # rewrites the functions, which allocates
    monkeypatch.setattr(program_state, "SIDE_LENGTHS", [LARGE_SIDE_LENGTH] * len(SIDE_LENGTHS))
    limit = get_peak_byte_limit(measure_program_peak_bytes(module.program, vars(module), seed))
    assert measure_program_peak_bytes(fused, vars(module), seed) <= limit, get_source(seed)
