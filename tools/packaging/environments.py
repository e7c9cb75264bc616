"""Creates virtual environments and runs commands for the package checks."""

import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

CHECKOUT = Path(__file__).resolve().parents[2]
# Variables that commands do not inherit: they would import cwise from the checkout, or select
# instructions that an emulated CPU lacks.
EXCLUDED_VARIABLES = ("PYTHONPATH", "OPENBLAS_CORETYPE")


def run_command(
    *command: object, cwd: Path | None = None, capture: bool = False, **variables: str
) -> str:
    """Run `command` with the extra environment `variables`, and exit if it fails.

    Return its standard output if `capture` is set, and otherwise an empty string.
    """
    arguments = list(map(str, command))
    abbreviated = ("..." if "\n" in argument else argument for argument in arguments)
    print("$", shlex.join(abbreviated), flush=True)
    inherited = {key: value for key, value in os.environ.items() if key not in EXCLUDED_VARIABLES}
    process = subprocess.run(
        arguments,
        cwd=cwd,
        env=inherited | variables,
        stdout=subprocess.PIPE if capture else None,
        text=True,
        check=False,
    )
    if process.returncode:
        sys.exit(f"command failed with exit status {process.returncode}")
    return process.stdout or ""


@dataclass
class Environment:
    """A virtual environment."""

    directory: Path

    @classmethod
    def create(cls, directory: Path, python: str = sys.executable) -> Self:
        run_command(python, "-m", "venv", "--clear", directory)
        return cls(directory)

    @property
    def python(self) -> Path:
        return self.directory / "bin/python"

    def install(self, *requirements: object, **variables: str) -> None:
        self.run_module("pip", "install", "--quiet", "--no-cache-dir", *requirements, **variables)

    def run_module(self, name: str, *arguments: object, **variables: str) -> None:
        path = f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"
        run_command(
            self.python, "-m", name, *arguments, cwd=None, capture=False, PATH=path, **variables
        )
