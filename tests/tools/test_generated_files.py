"""The type stubs and the op reference are up to date with the op table."""

from pathlib import Path

import cwise as cw

from tools.codegen.generate import ELEMENTWISE_SIGNATURE, ROOT, render_reference, render_stubs

REGENERATION_HINT = "run `python -m tools.codegen.generate`"


def test_the_installed_stubs_are_current():
    assert Path(cw.__file__).with_suffix(".pyi").read_text() == render_stubs(), REGENERATION_HINT


def test_the_op_reference_is_current():
    assert (ROOT / "docs/reference/ops.md").read_text() == render_reference(), REGENERATION_HINT


def test_the_page_on_calls_has_the_signature_of_the_op_reference():
    assert ELEMENTWISE_SIGNATURE in (ROOT / "docs/reference/calls.md").read_text()
