"""Selection of the instruction set (ISA) at import, and its override by CWISE_ISA."""

import cwise as cw
import pytest

from tests.support.processes import get_script_output, run_python

PRINT_ISA_SCRIPT = "import cwise; print(cwise.info()['isa'])"


def test_the_best_instruction_set_is_the_default():
    assert get_script_output(PRINT_ISA_SCRIPT, CWISE_ISA=None) == cw.info()["supported_isas"][0]


@pytest.mark.parametrize("isa", ["avx512", "avx2", "neon", "portable", "mmx"])
def test_cwise_isa_selects_a_supported_isa_or_raises(isa):
    process = run_python(PRINT_ISA_SCRIPT, CWISE_ISA=isa)
    if isa in cw.info()["supported_isas"]:
        assert process.stdout.strip() == isa
    else:
        assert f"ImportError: CWISE_ISA={isa}" in process.stderr
