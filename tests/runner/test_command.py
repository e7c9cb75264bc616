"""`python -m cwise program` behaves as `python program` does."""

import os
import py_compile
import signal
import subprocess
import sys
import zipapp

import pytest
from cwise._runner.command_line import Options, parse_options

STATE_SCRIPT = """
"Docstring."
import pickle, sys
import numpy as np
class Point: pass
print(sys.argv, sys.path, sys.modules["__main__"].__dict__ is globals(), sorted(globals()))
print(__name__, __file__, __doc__, __package__, __spec__ and __spec__.name, __builtins__)
print(type(__loader__).__name__, pickle.loads(pickle.dumps(Point)), "\\d", 1 is 1)
def fail(x):
    return np.concatenate([x * 2, x[:, None]])
x = np.ones(10_000)
try:
    x * 2 + x[1:]
except ValueError:
    fail(x)
"""
MULTIPROCESSING_SCRIPT = """
import multiprocessing, sys
import numpy as np
def sum_squares(size):
    x = np.arange(size)
    return __name__, sys.argv[1:], int((x * x).sum())
if __name__ == "__main__":
    print(sum_squares(10**6))
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(method, pool.apply_async(sum_squares, [10**5]).get(timeout=60))
"""


def run_python(directory, *arguments):
    """Return the exit status, stdout and stderr of `python arguments` in `directory`."""
    search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, search_path))}
    process = subprocess.run(
        [sys.executable, *arguments],
        cwd=directory,
        env=os.environ | environment | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return process.returncode, process.stdout, process.stderr


def assert_same_behavior(directory, *arguments, interpreter_options=()):
    expected = run_python(directory, *interpreter_options, *arguments)
    assert run_python(directory, *interpreter_options, "-m", "cwise", *arguments) == expected
    return expected


@pytest.mark.integration
@pytest.mark.parametrize(
    "command", ["package/__main__.py", "link.py", "-m package", "package", "app.pyz", "main.pyc"]
)
def test_interpreter_state_warnings_and_traceback_match(tmp_path, command):
    (tmp_path / "package").mkdir()
    (script := tmp_path / "package/__main__.py").write_text(STATE_SCRIPT)
    (tmp_path / "link.py").symlink_to(script)
    zipapp.create_archive(tmp_path / "package", tmp_path / "app.pyz")
    if command == "main.pyc":
        script.write_text(STATE_SCRIPT.replace(', "\\d", 1 is 1', ""))
        py_compile.compile(script, tmp_path / command)
    status, stdout, stderr = assert_same_behavior(tmp_path, *command.split(), "--profile", "-m")
    assert (status, stderr.count("Traceback")) == (1, 2)
    assert "'--profile', '-m']" in stdout


@pytest.mark.integration
@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("import atexit, sys\natexit.register(print, 'exit')\nsys.exit(3)", 3),
        ("raise KeyboardInterrupt", -signal.SIGINT),
        ("print(1)\nx = (", 1),
        ("y = 1\nz = y + undefined", 1),
        ("import sys\nsys.excepthook = lambda *a: print(a[2].tb_lineno, a[2].tb_next)\n1 / 0", 1),
        (None, 2),
    ],
)
def test_exit_status_and_output_match(tmp_path, source, status):
    if source is not None:
        (tmp_path / "script.py").write_text(source)
    assert assert_same_behavior(tmp_path, "script.py")[0] == status


@pytest.mark.integration
def test_missing_module_matches(tmp_path):
    assert "No module named missing" in assert_same_behavior(tmp_path, "-m", "missing")[2]


@pytest.mark.integration
def test_safe_path_adds_no_directory(tmp_path):
    (tmp_path / "script.py").write_text("import sys\nprint(sys.path)")
    _, stdout, _ = assert_same_behavior(tmp_path, "script.py", interpreter_options=["-P"])
    assert str(tmp_path) not in stdout


@pytest.mark.integration
@pytest.mark.parametrize("command", ["script.py", "-m script"])
def test_every_start_method_of_multiprocessing_matches(tmp_path, command):
    (tmp_path / "script.py").write_text(MULTIPROCESSING_SCRIPT)
    status, stdout, _ = assert_same_behavior(tmp_path, *command.split(), "argument")
    assert (status, len(stdout.splitlines())) == (0, 4)


@pytest.mark.integration
@pytest.mark.parametrize("command", ["script.py", "-m script"])
def test_profile_goes_to_stderr_and_shows_fused_lines(tmp_path, command):
    (tmp_path / "script.py").write_text(
        "import numpy as np\n"
        "def double(x):\n"
        "    return np.tanh(x) * 2\n"
        "y = double(np.ones(10**6))\n"
        "print('done')\n"
        "raise SystemExit(4)\n"
    )
    status, stdout, stderr = run_python(tmp_path, "-m", "cwise", "--profile=99", *command.split())
    assert (status, stdout) == (4, "done\n")
    (row,) = (row.split() for row in stderr.splitlines() if "double:3" in row)
    assert float(row[0]) > 0
    assert "script.py:4" in stderr


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("a.py -m b", Options("a.py", False, ["-m", "b"], None)),
        ("--profile -m a --profile=3", Options("a", True, ["--profile=3"], 10)),
        ("--profile=3 -ma.b -h", Options("a.b", True, ["-h"], 3)),
        ("-- -a.py", Options("-a.py", False, [], None)),
    ],
)
def test_options_end_at_the_program(command, expected):
    assert parse_options(command.split()) == expected


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("--profile", "expected a script or -m"),
        ("-m", "expected a module name"),
        ("--profiles a.py", "unrecognized option '--profiles'"),
        ("--profile=0 a.py", "positive integer, got '0'"),
        ("--profile=x a.py", "positive integer, got 'x'"),
    ],
)
def test_invalid_options_are_rejected(command, message):
    with pytest.raises(ValueError, match=message):
        parse_options(command.split())
