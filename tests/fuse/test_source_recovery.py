"""How `cw.fuse` finds a function's source, and what it does if there is none."""

import subprocess
import sys

import cwise as cw
import numpy as np
import pytest
from cwise._fuse.rewriter.source import find_definition_in_file, parse_module

from tests.support.fusion import assert_same_value, get_pass_sizes, import_source, sample_normal
from tests.support.processes import get_script_output

X = sample_normal(10_000)


def compile_without_source(source, **names):
    exec(source, names := {"np": np, "cw": cw, **names})
    return names["f"]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x):\n y = cw.sigmoid(x) * x\n y += 1\n return y, np.where(y > 0, -y, 2 / x)",
        "f = lambda x, *, k=2: np.astype(k - x, np.float64) ** 2 + x[::-1]",
        "def make(k): return lambda x: x * k + helper(x)\nhelper = lambda x: x - 1\nf = make(3)",
    ],
)
def test_straight_line_code_fuses_without_source(source):
    eager = compile_without_source(source)
    np.testing.assert_array_equal(cw.fuse(eager)(X), eager(X), strict=True)
    assert get_pass_sizes(cw.fuse(eager), X) == [10_000]


def test_recovered_code_reads_closure_cells_in_program_order():
    source = """
def make(k):
    def bump():
        nonlocal k
        k += 1
    def f(x):
        old = k
        bump()
        return x * old + k
    return f
f = make(1)
"""
    assert cw.fuse(compile_without_source(source))(np.full(10_000, 10)).tolist() == [12] * 10_000


def test_branching_code_without_source_warns_once_and_supports_out():
    fused = cw.fuse(compile_without_source("def f(x):\n if x.ndim: return x + 1"))
    with pytest.warns(RuntimeWarning, match="f runs eagerly: no source in"):
        assert_same_value(fused(X), X + 1)
    out = np.zeros_like(X)
    assert fused(X, out=out, where=X > 0) is out
    assert_same_value(out, np.where(X > 0, X + 1, 0))


def test_callee_without_source_runs_eagerly_without_a_warning():
    helper = compile_without_source("def f(x):\n if x.ndim: x[:] = 0")
    assert cw.fuse(lambda x: (x + 1, helper(x))[0])(np.ones(10_000)).min() == 2


def test_source_that_does_not_match_the_bytecode_is_rejected(tmp_path):
    module = import_source(tmp_path, "def f(x):\n    if x.ndim:\n        return x + 1\n")
    (tmp_path / "module.py").write_text("def f(x):\n    if x.ndim:\n        return x + 222\n")
    with pytest.warns(RuntimeWarning, match="matches its bytecode"):
        assert_same_value(cw.fuse(module.f)(X), X + 1)


def test_lambdas_on_one_line_are_distinguished():
    pair = lambda x: x + 1 if x.ndim else 0, lambda x: (lambda: 2) and x * 3
    assert [cw.fuse(f)(np.ones(10_000))[0] for f in pair] == [2, 3]


PASS_COUNT_SCRIPT = """
with cw.profile() as profile:
    result = f(np.ones(10_000))
print(result[0], [totals.calls for totals in profile.ops.values()])
"""
LOOP_SCRIPT = """
import numpy as np, cwise as cw
@cw.fuse
def f(x):
    for _ in range(3):
        x = np.abs(x) * 2
    return x
"""


def run_with_stdin(source, *arguments):
    # An error filter on NumPy's floating-point warnings would turn fusion off.
    filters = [f"-Wdefault:{name}" for name in ("divide by zero", "overflow", "invalid value")]
    command = [sys.executable, "-Werror", *filters, *arguments]
    return subprocess.run(command, input=source, capture_output=True, text=True, check=True).stdout


@pytest.mark.integration
def test_code_from_stdin_fuses():
    source = "import numpy as np, cwise as cw\nf = cw.fuse(lambda x: np.abs(x) * 2 + 1)"
    assert run_with_stdin(source + PASS_COUNT_SCRIPT, "-") == "3.0 [1]\n"


@pytest.mark.integration
def test_notebook_cell_fuses():
    pytest.importorskip("IPython")
    source = f"""
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell(config=Config(HistoryManager={{"enabled": False}}))
for cell in {LOOP_SCRIPT!r}, {PASS_COUNT_SCRIPT!r}:
    shell.run_cell(cell).raise_error()
"""
    assert run_with_stdin(source, "-") == "8.0 [1]\n"


@pytest.mark.integration
def test_pickle_carries_the_source_to_another_process(tmp_path):
    pytest.importorskip("cloudpickle")
    (script := tmp_path / "script.py").write_text(
        f"{LOOP_SCRIPT}\nimport cloudpickle\nprint(cloudpickle.dumps(f))"
    )
    pickled = run_with_stdin("", script).strip()
    script.unlink()
    source = f"import pickle, numpy as np, cwise as cw\nf = pickle.loads({pickled})"
    assert run_with_stdin(source + PASS_COUNT_SCRIPT, "-") == "8.0 [1]\n"


@pytest.mark.integration
def test_lambdas_on_one_line_without_column_numbers(tmp_path):
    (tmp_path / "lambdas.py").write_text("""
import warnings
import numpy as np, cwise as cw
warnings.filterwarnings("ignore", ".*fuse")

@cw.fuse
def f(x):
    first, second = (lambda y: y + 1), (lambda y: y * 3)
    return first(x)[0], second(x)[0]

pair = (lambda y: y + 1 if y.ndim else 0), (lambda y: y * 3 if y.ndim else 0)
for size in (70, 70_000):
    print(*f(np.ones(size)), *[cw.fuse(g)(np.ones(size))[0] for g in pair])
""")
    script = f"import runpy; runpy.run_path({str(tmp_path / 'lambdas.py')!r})"
    assert get_script_output(script, PYTHONNODEBUGRANGES="1").split() == ["2.0", "3.0"] * 4


LAYOUT_SOURCE = """
import math
from numpy import add

def top_level(x):
    return math.sqrt(2) * x
# a comment

class Outer:
    class Inner:
        @staticmethod
        def method(
            x,
        ):
            __scale = 2
            return x * __scale

if True:
    def conditional(x):
        return x * 2

def create_closure():
    def closure(x):
        return x * scale
    scale = 2
    return closure

def call_imported_object(x):
    return add.reduce([x * 2])

def create_closure_before_text():
    def closure(x):
        return x * scale
    scale, text = 2, '''
unindented'''
    return closure
"""


@pytest.mark.parametrize(
    ("get_function", "parses_file"),
    [
        (lambda module: module.top_level, False),
        (lambda module: module.Outer.Inner.method, False),
        (lambda module: module.conditional, False),
        (lambda module: module.create_closure(), False),
        (lambda module: module.call_imported_object, True),
        (lambda module: module.create_closure_before_text(), True),
    ],
)
def test_whole_file_is_parsed_only_if_the_functions_lines_do_not_match(
    tmp_path, get_function, parses_file
):
    function = get_function(import_source(tmp_path, LAYOUT_SOURCE))
    miss_count = parse_module.cache_info().misses
    assert find_definition_in_file(function).node.name == function.__name__
    assert parse_module.cache_info().misses - miss_count == parses_file
