"""Builds cwise, installs it in a new virtual environment outside the checkout, and tests it.

Usage: python -m tools.packaging.check_packages --help
"""

import argparse
import json
import os
import shlex
import shutil
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
from collections.abc import Sequence
from pathlib import Path

from tools.packaging.environments import CHECKOUT, Environment, run_command

PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
SANITIZER_FLAGS = (
    "-O1 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all"
)
# Maps a QEMU CPU model to the instruction set that cwise must select on it.
ISA_BY_EMULATED_CPU = {"Nehalem": "portable", "Haswell-noTSX,check=off": "avx2"}
# pip tags the cross-compiled wheel with the version of the interpreter that builds it.
ARM_PYTHON_VERSION = sysconfig.get_python_version()
ARM_SYSROOT = "/usr/aarch64-linux-gnu"  # the C library of Debian's cross compiler
# Emulation is slow, so only the kernel tests with few inputs run. The test that the flush-to-zero
# mode does not leak is excluded: its subprocess would not be emulated.
EMULATED_TEST_OPTIONS = [
    "-k",
    "(hard_cases or page_boundaries or flush_to_zero) and not does_not_leak",
]
PRINT_DIGESTS_SCRIPT = """
import json, cwise
from tests.support.digests import compute_digests
print(json.dumps({"isa": cwise.info()["isa"], **compute_digests()}))
"""
NO_OPENMP_WRAPPER = """#!/bin/sh
case " $* " in *" -fopenmp "*) echo "unsupported option '-fopenmp'" >&2; exit 1;; esac
exec {compiler} "$@"
"""


class PackageCheck:
    """The state of one check. Each `check_*` method installs cwise differently and tests it."""

    def __init__(
        self, options: argparse.Namespace, pytest_options: list[str], work_directory: Path
    ) -> None:
        self.options, self.pytest_options = options, pytest_options
        self.work_directory = work_directory
        self.builder = Environment.create(work_directory / "builder")
        self.builder.install("build")
        self.builder.run_module(
            "build", "--quiet", "--sdist", "--outdir", work_directory / "sdist", CHECKOUT
        )
        (self.archive,) = (work_directory / "sdist").glob("*.tar.gz")
        with tarfile.open(self.archive) as archive:
            archive.extractall(work_directory)
        self.source = work_directory / self.archive.name.removesuffix(".tar.gz")
        self.target = Environment.create(work_directory / "target", options.python)
        self.compiler_variables = self._get_compiler_variables(options.compiler)

    def _get_compiler_variables(self, compiler: str) -> dict[str, str]:
        command = f"ccache {compiler}" if shutil.which("ccache") else compiler
        if self.options.without_openmp:
            wrapper = self.work_directory / "c++"
            wrapper.write_text(NO_OPENMP_WRAPPER.format(compiler=command))
            wrapper.chmod(0o755)
            command = str(wrapper)
        linker = f"{command} -shared"
        return {"CC": command, "CXX": command, "LDSHARED": linker, "LDCXXSHARED": linker}

    def _install_cwise(self, url: str, **variables: str) -> None:
        (numpy_requirement,) = PROJECT["project"]["dependencies"]
        oldest = [numpy_requirement.replace(">=", "==")] if self.options.oldest_numpy else []
        self.target.install(f"cwise[test] @ {url}", *oldest, **self.compiler_variables, **variables)

    def _run_pytest(self, python: Sequence[object], *options: str, **variables: str) -> None:
        command = [*python, "-m", "pytest", "-q", *options, *self.pytest_options]
        run_command(*command, cwd=self.source, capture=False, **variables)

    def _test_installation(self, *options: str, **variables: str) -> None:
        python = self.target.python
        report = run_command(python, "-m", "cwise", cwd=self.source, capture=True, **variables)
        print(report, flush=True)
        if f"openmp: {not self.options.without_openmp}" not in report:
            sys.exit(f"expected a build with openmp: {not self.options.without_openmp}")
        # The OpenMP test probes the compiler that CXX names.
        self._run_pytest([python], *options, CXX=self.compiler_variables["CXX"], **variables)

    def _compute_digests(self, python: Sequence[object], **variables: str) -> dict[str, object]:
        output = run_command(
            *python, "-c", PRINT_DIGESTS_SCRIPT, cwd=self.source, capture=True, **variables
        )
        return dict(json.loads(output))

    def _compare_digests(self, emulated: dict[str, object], native: dict[str, object]) -> None:
        # Skip longdouble: Arm has another format, and QEMU only approximates x87 instructions.
        cases = [case for case in native if "float128" not in case]
        if different := [case for case in cases if emulated.get(case) != native[case]]:
            sys.exit(f"results differ under emulation: {', '.join(different)}")
        print(f"{emulated['isa']}: identical bits in {len(cases) - 1} cases", flush=True)

    def check_sdist(self) -> None:
        """Install the source distribution."""
        self._install_cwise(self.archive.as_uri())
        self._test_installation()

    def check_git(self) -> None:
        """Install the checkout's last commit."""
        self._install_cwise(f"git+{CHECKOUT.as_uri()}")
        self._test_installation()

    def check_wheel(self) -> None:
        """Build a manylinux wheel from the sdist, and also run it on emulated older x86 CPUs."""
        built, repaired = self.work_directory / "built", self.work_directory / "repaired"
        self.target.run_module("pip", "wheel", "-q", "--no-deps", "--no-cache-dir", "-w", built,
                           self.archive, **self.compiler_variables)  # fmt: skip
        self.builder.install("auditwheel", "patchelf")
        self.builder.run_module("auditwheel", "repair", "--wheel-dir", repaired, *built.iterdir())
        (wheel_path,) = repaired.iterdir()
        self._install_cwise(wheel_path.as_uri())
        for cpu, isa in ISA_BY_EMULATED_CPU.items():
            emulated = ["qemu-x86_64", "-cpu", cpu, self.target.python]
            self._compare_digests(
                self._compute_digests(emulated), self._compute_digests(emulated[-1:], CWISE_ISA=isa)
            )
            self._run_pytest(emulated, *EMULATED_TEST_OPTIONS)
        self._test_installation()

    def check_sanitizers(self) -> None:
        """Run the tests under GCC's AddressSanitizer and UBSan."""
        self._install_cwise(self.archive.as_uri(), CWISE_FLAGS=SANITIZER_FLAGS)
        runtimes = [
            run_command(
                *shlex.split(self.options.compiler), f"-print-file-name={name}", capture=True
            )
            for name in ("libasan.so", "libstdc++.so")
        ]
        variables = {
            "LD_PRELOAD": " ".join(map(str.strip, runtimes)),
            "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",  # CPython leaks at exit
            "PYTHONMALLOC": "malloc",
        }
        # Capturing file descriptors would discard the sanitizer's report when the process aborts.
        self._test_installation("--capture=sys", **variables)

    def _install_arm_python(self) -> Path:
        """Install conda-forge's aarch64 Python, as Debian's is too old, and return its prefix."""
        prefix = self.work_directory / "arm64"
        run_command(
            "micromamba", "create", "--quiet", "--yes", "--prefix", prefix,
            "--platform=linux-aarch64", "--override-channels", "--channel=conda-forge",
            f"python={ARM_PYTHON_VERSION}", "python-gil", "libgomp", "libstdcxx",
        )  # fmt: skip
        return prefix

    def check_aarch64(self) -> None:
        """Cross-compile on Debian, and compare the NEON kernels' bits with those of AVX2."""
        prefix, site = self._install_arm_python(), self.work_directory / "arm64-packages"
        version = ARM_PYTHON_VERSION
        # An isolated build would get the target's NumPy, which cannot be imported here.
        self.builder.install(*PROJECT["build-system"]["requires"])
        wheel_directory = self.work_directory / "built"
        self.builder.run_module(
            "pip", "wheel", "-q", "--no-deps", "--no-build-isolation", "-w", wheel_directory,
            self.archive, **self._get_compiler_variables("aarch64-linux-gnu-g++"),
            CPPFLAGS=f"-I{prefix}/include/python{version}",
            _PYTHON_HOST_PLATFORM="linux-aarch64",
            SETUPTOOLS_EXT_SUFFIX=f".cpython-{version.replace('.', '')}-aarch64-linux-gnu.so",
        )  # fmt: skip
        (wheel_path,) = wheel_directory.iterdir()
        platforms = ["linux", "manylinux2014", "manylinux_2_28"]
        self.target.install(
            f"cwise[test] @ {wheel_path.as_uri()}",
            *(f"--platform={platform}_aarch64" for platform in platforms),
            *(f"--python-version={version}", "--only-binary=:all:", f"--target={site}"),
        )
        emulated = ["qemu-aarch64", "-L", ARM_SYSROOT, prefix / "bin/python3"]
        neon = self._compute_digests(emulated, PYTHONPATH=str(site))
        self._install_cwise(self.archive.as_uri())
        avx2 = self._compute_digests([self.target.python], CWISE_ISA="avx2") | {"isa": "neon"}
        self._compare_digests(neon, avx2)
        self._run_pytest(emulated, *EMULATED_TEST_OPTIONS, PYTHONPATH=str(site))


def main() -> None:
    checks = {
        name.removeprefix("check_"): method
        for name, method in vars(PackageCheck).items()
        if name.startswith("check_")
    }
    parser = argparse.ArgumentParser(
        prog="python -m tools.packaging.check_packages",
        description="\n".join(f"{name:11}{method.__doc__}" for name, method in checks.items()),
        epilog="Other options are passed to pytest.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("check", choices=checks)
    parser.add_argument("--python", default=sys.executable, help="the interpreter to install for")
    parser.add_argument("--compiler", default="g++", help="the C++ compiler")
    parser.add_argument("--without-openmp", action="store_true", help="make -fopenmp fail")
    parser.add_argument("--oldest-numpy", action="store_true", help="use the minimum NumPy")
    parser.add_argument("--keep", type=Path, help="create this work directory and keep it")
    options, pytest_options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        if options.keep:
            os.makedirs(options.keep)
        work_directory = (options.keep or Path(temporary)).resolve()
        checks[options.check](PackageCheck(options, pytest_options, work_directory))
    print(f"{options.check}: passed")


if __name__ == "__main__":
    main()
