"""Runs other packages' tests with all their functions under `cw.fuse`, and every op deferred.

    python -m tools.compatibility.fuse_packages --sdists DIR \\
        pvlib skimage.color scipy.stats.test_entropy

Each test file also runs undecorated, once, and that outcome is cached. The command lists each test
that passes only undecorated, and fails if there is one, or if no fused pass ran for a package.

The wheels of pvlib and scikit-image have no tests, so DIR holds their source distributions,
unpacked and in the installed versions. Slow tests, and those of I/O and downloads, are excluded.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.metadata import distribution, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tools.compatibility.decorated_tests import PASS_COUNT_KEY

ROOT = Path(__file__).resolve().parents[2]
DISTRIBUTIONS = {"skimage": "scikit_image", "pvlib": "pvlib", "scipy.stats": "scipy"}
TESTS_IN_SDIST = {"skimage": "tests/skimage", "pvlib": "tests"}
EXCLUDED_SUBPACKAGES = {"data", "io", "iotools"}
FILE_ERROR_KEY = "(the whole file)"

Outcomes = dict[str, str]  # "passed", "skipped", or the failure message


class TestFile(NamedTuple):
    name: str
    package: str
    directory: Path
    path: Path


def get_test_directory(package: str, sdists: Path) -> Path:
    name = DISTRIBUTIONS[package]
    if package in TESTS_IN_SDIST:
        return sdists.resolve() / f"{name}-{version(name)}" / TESTS_IN_SDIST[package]
    return Path(str(distribution(name).locate_file(package.replace(".", "/")))) / "tests"


def find_test_files(prefix: str, sdists: Path) -> list[TestFile]:
    files = []
    for package in (package for package in DISTRIBUTIONS if f"{prefix}.".startswith(f"{package}.")):
        if not (directory := get_test_directory(package, sdists)).is_dir():
            sys.exit(f"test directory {directory} not found: unpack the sdist under --sdists")
        for path in sorted(directory.rglob("test_*.py")):
            parts = path.relative_to(directory).with_suffix("").parts
            name = ".".join([package, *parts])
            if f"{name}.".startswith(f"{prefix}.") and parts[0] not in EXCLUDED_SUBPACKAGES:
                files.append(TestFile(name, package, directory, path))
    return files or sys.exit(f"name {prefix!r} matches no test file of {', '.join(DISTRIBUTIONS)}")


def run_test_file(file: TestFile, mode: str, timeout_seconds: float) -> Outcomes:
    """Run `file` in a subprocess, so that a crash does not affect the other files."""
    with TemporaryDirectory() as directory:
        (log := Path(directory, "outcomes")).touch()
        command = [sys.executable, "-m", "tools.compatibility.decorated_tests", mode, file.package]
        command += map(str, [file.directory, file.path, log])
        environment = os.environ | {"PYTHONHASHSEED": "0"}
        try:
            process = subprocess.run(
                command,
                cwd=ROOT,
                env=environment,
                capture_output=True,
                text=True,
                timeout=timeout_seconds,
            )
            last_stderr_line = "".join(process.stderr.strip().splitlines()[-1:])
            file_error = (
                process.returncode and f"exit status {process.returncode}: {last_stderr_line}"
            )
        except subprocess.TimeoutExpired:
            file_error = f"timed out after {timeout_seconds:g} s"
        outcomes: Outcomes = dict(map(json.loads, log.read_text().splitlines()))
    return outcomes | {FILE_ERROR_KEY: file_error} if file_error else outcomes


def get_undecorated_outcomes(file: TestFile, options: argparse.Namespace) -> Outcomes:
    versions = [version(DISTRIBUTIONS[file.package]), version("numpy"), platform.python_version()]
    cache_path = options.cache / f"{file.name}-{'-'.join(versions)}.json"
    if cache_path.exists():
        return dict(json.loads(cache_path.read_text()))
    outcomes = run_test_file(file, "eager", options.timeout)
    if FILE_ERROR_KEY not in outcomes:
        cache_path.write_text(json.dumps(outcomes))
    return outcomes


def compare_outcomes(options: argparse.Namespace, file: TestFile) -> tuple[Counter[str], list[str]]:
    undecorated, fused = (
        get_undecorated_outcomes(file, options),
        run_test_file(file, "fused", options.timeout),
    )
    counts: Counter[str] = Counter()
    failures = []
    undecorated.pop(PASS_COUNT_KEY, None)
    counts["passes over memory"] = int(fused.pop(PASS_COUNT_KEY, 0))
    for test, outcome in undecorated.items():
        if outcome != "passed":
            counts["skipped" if outcome == "skipped" else "fail undecorated"] += 1
        elif test not in fused:
            counts["did not run decorated"] += 1
        elif fused[test] == "passed":
            counts["pass"] += 1
        else:
            counts["fail only decorated"] += 1
            failures.append(f"{test}: {fused[test]}")
    for mode, outcomes in (("undecorated", undecorated), ("decorated", fused)):
        if FILE_ERROR_KEY in outcomes:
            failures.append(f"{FILE_ERROR_KEY}, {mode}: {outcomes[FILE_ERROR_KEY]}")
    return counts, failures


def format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "no tests"


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m tools.compatibility.fuse_packages",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", default=[*DISTRIBUTIONS], help="packages, subpackages or test modules")
    add("--sdists", type=Path, default=ROOT / "build/sdists", metavar="DIR")
    add("--cache", type=Path, default=ROOT / "build/undecorated", metavar="DIR")
    add("--jobs", type=int, default=1, help="number of files to run in parallel")
    add("--timeout", type=float, default=1200, help="timeout per file, in seconds")
    options = parser.parse_args()
    files = [file for name in options.names for file in find_test_files(name, options.sdists)]
    options.cache.mkdir(parents=True, exist_ok=True)

    totals: dict[str, Counter[str]] = {file.package: Counter() for file in files}
    failed = False
    with ThreadPoolExecutor(options.jobs) as pool:
        results = pool.map(partial(compare_outcomes, options), files)
        for file, (counts, failures) in zip(files, results, strict=True):
            print(f"{file.name}: {format_counts(counts)}", *failures, sep="\n    ", flush=True)
            totals[file.package] += counts
            failed |= bool(failures or counts["did not run decorated"])
    for package, counts in totals.items():
        print(f"Total for {package}: {format_counts(counts)}")
        failed |= not counts["passes over memory"]
    sys.exit(failed)


if __name__ == "__main__":
    main()
