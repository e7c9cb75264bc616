"""Rewritten top-level code leaves the same namespace as the original, and fuses each statement."""

import ast
import sys
from textwrap import dedent

import cwise as cw
import numpy as np
import pytest
from cwise._runner.execution import execute_module

from tests.support.fusion import assert_same_value, get_pass_sizes

SIZE = 10_000


def create_namespace():
    x = np.arange(SIZE, dtype=np.float64)
    return {"__name__": "__main__", "np": np, "x": x, "y": x[::-1].copy()}


def compile_script(directory, source):
    (path := directory / "script.py").write_text(source := dedent(source))
    return ast.parse(source), compile(source, str(path), "exec")


def assert_same_namespace(directory, source):
    """Run `source` eagerly and fused, and return the number of passes over memory."""
    module, code = compile_script(directory, source)
    expected, actual = create_namespace(), create_namespace()
    exec(code, expected)
    pass_count = len(get_pass_sizes(execute_module, module, code, actual))
    assert list(actual) == list(expected)
    for name, value in expected.items():
        assert type(actual[name]) is type(value)
        if isinstance(value, np.ndarray | np.generic | int | str | list):
            assert_same_value(actual[name], value)
    return pass_count


@pytest.mark.parametrize(
    ("source", "pass_count"),
    [
        ("", 0),
        ("'Docstring.'", 0),
        ("z = x * 2 + y", 1),
        ("z = x * 2\nw = z + 1", 2),
        ("z, w = x * 2 + 1, x - y", 1),
        ("z = w = x * 2 + 1\nis_same = z is w", 1),
        ("z, *w = x * 2 + 1, 1, 2", 1),
        ("z: np.ndarray = x * 2 + 1", 1),
        ("size = len(z := x * 2 + 1)", 1),
        ("total = (x * y).sum()", 1),
        ("x[1:] = y[1:] * 2 + 1", 1),
        ("x[y > 5] = 0", 1),
        ("x *= 2\nx += y\ny -= x", 1),
        ("x * 2 + 1", 0),
        ("parts = [x * k + 1 for k in range(3)]", 3),
        ("for i in range(3):\n    x = x * 2 + i", 3),
        ("while x[1] < 5:\n    x = x * 2 + 1", 2),
        ("if __name__ == '__main__':\n    z = x * 2 + 1", 1),
        ("with np.errstate(all='ignore'):\n    z = x * 2 + 1", 1),
        ("try:\n    z = x * 2 + 1\nfinally:\n    del x", 1),
        ("match 1:\n    case k:\n        z = x * 2 + k", 1),
        ("def f(v):\n    t = v * 2\n    return t + y\nz = f(x) * 3", 1),
        ("def f():\n    global z\n    z = x * 2 + 1\nf()", 1),
        ("class C:\n    def f(self):\n        return x * 2 + 1\nz = C().f() + 1", 1),
        ("from numpy import *\nz = maximum(x, y) * 2", 1),
        ("z = x * 2 + 1\nw = eval('z') + locals()['z'] * 2\nnames = dir()", 2),
        ("k = 2\nfor i in range(9):\n    k += i\nx[0] = k\nnames = list(globals())", 0),
    ],
)
def test_statement_fuses_and_binds_only_its_own_names(tmp_path, source, pass_count):
    assert assert_same_namespace(tmp_path, source) == pass_count


def test_called_code_sees_arrays_in_the_module_namespace(tmp_path):
    source = """
        import sys
        def list_types():
            return [type(v).__name__ for v in sys._getframe(1).f_locals.values()]
        z = x * 2
        x *= 2
        types = list_types()
        y += z
    """
    assert assert_same_namespace(tmp_path, source) == 3


@pytest.mark.parametrize("preamble", ["", "from __future__ import annotations"])
def test_docstring_and_annotations_are_kept(tmp_path, preamble):
    source = f"'Docstring.'\n{preamble}\nz: list = x * 2\nn: int = 1\nw: str\nif not n: v: int = 2"
    module, code = compile_script(tmp_path, source)
    expected, actual = (type(sys)("script") for _ in range(2))
    for script in (expected, actual):
        vars(script).update(create_namespace())
    exec(code, vars(expected))
    execute_module(module, code, vars(actual))
    assert actual.__doc__ == "Docstring."
    assert actual.__annotations__ == expected.__annotations__
    assert list(actual.__annotations__) == ["z", "n", "w"]


def test_an_exception_commits_the_preceding_stores(tmp_path):
    namespace = create_namespace()
    with pytest.raises(NameError, match="undefined"):
        execute_module(*compile_script(tmp_path, "x *= 2\ny += undefined"), namespace)
    assert_same_value(namespace["x"], create_namespace()["x"] * 2)


def test_code_that_exceeds_the_recursion_limit_of_the_rewriter_runs_eagerly(tmp_path):
    assert assert_same_namespace(tmp_path, "z = x" + " + 1" * 400) == 0


@pytest.mark.skipif(sys.version_info < (3, 15), reason="requires lazy imports")
def test_a_guard_does_not_resolve_a_lazy_import(tmp_path):
    source = """
        lazy from missing import k
        for i in range(2):
            if i < 0:
                i += k
        z = x * i
    """
    namespace = create_namespace()
    with cw.profile() as profile:
        execute_module(*compile_script(tmp_path, source), namespace)
    assert list(profile.ops) == ["<module>:6"]
