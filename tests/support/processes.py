"""Runs Python scripts in a subprocess."""

import os
import subprocess
import sys
from pathlib import Path


def run_python(script, **environment):
    """Run `script` in the repository root. An `environment` value of None unsets that variable."""
    variables = {
        name: value for name, value in (os.environ | environment).items() if value is not None
    }
    return subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=variables,
        capture_output=True,
        text=True,
        timeout=300,
        check=False,
    )


def get_script_output(script, **environment):
    """Run `script` as `run_python` does, assert that it succeeds, and return its stdout."""
    process = run_python(script, **environment)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()
