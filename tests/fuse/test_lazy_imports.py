"""A lazy import is resolved where the undecorated function resolves it, after earlier ops."""

import sys

import cwise as cw
import numpy as np
import pytest

from tests.support.fusion import get_pass_sizes, import_source
from tests.support.outcomes import LARGE, each_size

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="needs PEP 810")


@each_size
@pytest.mark.parametrize(
    "statement",
    [
        "for i in range(3):\n  total += i if i < 5 else FACTOR * i",
        "for i in range(3):\n  if i > 5:\n   total += FACTOR * 2 + i\n  total += i",
        "total = 3 if total < 5 else FACTOR * 2 + total",
    ],
)
def test_absent_import_in_a_branch_that_is_not_taken(statement, size, tmp_path):
    function = f"def f(x):\n total = 0\n {statement}\n return x + total"
    source = f"lazy from absent import FACTOR\n{function}"
    assert cw.fuse(import_source(tmp_path, source).f)(np.zeros(size)).tolist() == [3] * size


@each_size
@pytest.mark.parametrize(
    ("imports", "expression"),
    [
        ("lazy import writer", "y + writer.OFFSET"),
        ("lazy from writer import OFFSET", "y + OFFSET"),
        ("lazy from writer import OFFSET", "y + (OFFSET * 1 + 0)"),
        ("import exporter", "y + exporter.OFFSET"),
    ],
)
def test_module_that_writes_an_operand(imports, expression, size, tmp_path, monkeypatch):
    (tmp_path / "writer.py").write_text("import sys\nsys.test_operand[:] = 100\nOFFSET = 1\n")
    (tmp_path / "exporter.py").write_text("lazy from writer import OFFSET\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "test_operand", x := np.ones(size), raising=False)
    try:
        module = import_source(tmp_path, f"{imports}\ndef f(x):\n y = x * 2\n return {expression}")
        assert cw.fuse(module.f)(x).tolist() == [3] * size
        assert x[0] == 100
    finally:
        for name in ("writer", "exporter"):
            sys.modules.pop(name, None)


def test_resolved_import_does_not_break_a_pass(tmp_path):
    module = import_source(
        tmp_path, "lazy import numpy as np\ndef f(x):\n return np.abs(np.abs(x) - 2)"
    )
    assert get_pass_sizes(cw.fuse(module.f), np.ones(LARGE)) == [LARGE]
