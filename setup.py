"""Builds the kernels once for each instruction set (ISA), and every other module once."""

import os
import re
import runpy
import shlex
import sysconfig
import tempfile
from pathlib import Path

import numpy
from Cython import Tempita
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError

SOURCE_ROOT = Path("pyx")
PACKAGE_DIRECTORY = SOURCE_ROOT / "cwise"
LOOP_DIRECTORY = PACKAGE_DIRECTORY / "_kernels/loops"
GENERATED_DIRECTORY = Path("build/generated")
TARGETS_PACKAGE = "cwise._kernels.targets"
# These files are run by path, because cwise cannot be imported before it is built.
OP_TABLE = runpy.run_path(str(PACKAGE_DIRECTORY / "_ops/table.py"))
REDUCTION_TABLE = runpy.run_path(str(PACKAGE_DIRECTORY / "_ops/reduction_table.py"))
OPCODES_MODULE = runpy.run_path(str(LOOP_DIRECTORY / "opcodes.py"))
SIMD_HEADERS = sorted(map(str, Path("native").glob("vec*.h")))
OTHER_HEADERS = sorted(set(map(str, Path("native").glob("*.h"))) - set(SIMD_HEADERS))
JOB_COUNT = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
# These come last on the command line, so they override the flags below.
USER_FLAGS = shlex.split(os.environ.get("CWISE_FLAGS", ""))

AVX2_FLAGS = ["-mavx2", "-mfma", "-mf16c"]
AVX512_FLAGS = [
    *AVX2_FLAGS,
    *("-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"),
]
X86_ISAS = {"portable": [], "avx2": AVX2_FLAGS, "avx512": AVX512_FLAGS}
ARM_ISAS: dict[str, list[str]] = {"neon": []}
ISAS_BY_MACHINE = {"x86_64": X86_ISAS, "aarch64": ARM_ISAS, "arm64": ARM_ISAS}

COMMON_FLAGS = ["-std=c++17", "-g0", "-fvisibility=hidden", "-fwrapv", "-fno-strict-aliasing"]
KERNEL_FLAGS = [
    "-O3",
    "-ffp-contract=off",  # only explicit FMAs, so that results do not depend on the compiler
    "-fno-math-errno",
    "-fno-trapping-math",
    "-Wno-unused",
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]
GCC_KERNEL_FLAGS = [
    "-fschedule-insns",  # interleaves the copies of an unrolled formula
    "-fsched-pressure",
    "-Wno-maybe-uninitialized",  # GCC 12 warns about its own AVX-512 headers
    "-Wno-uninitialized",
]
# Programs that link only if the compiler has OpenMP 5.0, and only if it is not Clang.
OPENMP_PROBE = "#include <omp.h>\nint main() { return omp_pause_resource_all(omp_pause_soft); }"
GCC_PROBE = "#ifndef __clang__\nint main() {}\n#endif"
PARALLEL_IMPORT = re.compile(r"^(from|c?import) cython\.parallel\b", re.MULTILINE)
CYTHON_DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


def get_target_isas() -> dict[str, list[str]]:
    """Return the compiler flags of each ISA of the target machine, which may not be the host."""
    target = sysconfig.get_platform()
    machine = target.rpartition("-")[2]
    if machine == "universal2":  # a macOS Python for two architectures; cwise builds for one
        machine = os.environ.setdefault("ARCHFLAGS", f"-arch {os.uname().machine}").split()[-1]
    if machine not in ISAS_BY_MACHINE:
        raise SystemExit(f"cwise builds for x86-64 and aarch64 on Linux and macOS, not {target}")
    isas = ISAS_BY_MACHINE[machine]
    if not (only_isa := os.environ.get("CWISE_BUILD_ISA")):
        return isas
    if only_isa not in isas:
        raise SystemExit(f"CWISE_BUILD_ISA must be one of {', '.join(isas)}, got {only_isa!r}")
    return {only_isa: isas[only_isa]}


def write_if_changed(path: Path, text: str) -> str:
    """Write `text` and return `path`. An identical file keeps its timestamp and is not rebuilt."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return str(path)


def find_shared_sources() -> dict[str, str]:
    """Return the path of each Cython module that all ISAs share, by module name."""
    return {
        ".".join(path.relative_to(SOURCE_ROOT).with_suffix("").parts): str(path)
        for path in sorted(PACKAGE_DIRECTORY.rglob("*.pyx"))
        if not path.is_relative_to(LOOP_DIRECTORY)
    }


def find_openmp_modules() -> set[str]:
    """Return the names of the modules that import `cython.parallel`.

    Without the OpenMP flags such a module still builds, but runs on one thread. Modules are
    therefore found by content instead of by name, and finding none is an error.
    """
    names = {
        name
        for name, path in find_shared_sources().items()
        if PARALLEL_IMPORT.search(Path(path).read_text(encoding="utf-8"))
    }
    if not names:
        raise SystemExit(
            "cannot attach the OpenMP flags: "
            f"no .pyx file under {PACKAGE_DIRECTORY} imports cython.parallel"
        )
    return names


def generate_kernel_sources() -> dict[str, str]:
    """Expand the loop templates, and return the path of each kernel module, by module name."""
    c_types = {name: f"{name}_t" for name in OP_TABLE["INTEGER_DTYPES"]}
    c_types.update(float32="float", float64="double", longdouble="longdouble")
    formulas = OP_TABLE["list_all_formulas"]()
    sources = {path.stem: str(path) for path in sorted(LOOP_DIRECTORY.rglob("*.pyx"))}

    def expand_template(name: str, template: str = "", **context: object) -> None:
        text = (LOOP_DIRECTORY / f"{template or name}.pyx.in").read_text()
        code = Tempita.sub(text, C_TYPES=c_types, **context)
        sources[name] = write_if_changed(GENERATED_DIRECTORY / f"{name}.pyx", code)

    expand_template("cast_loops")
    expand_template("reduction_loops", definitions=REDUCTION_TABLE["REDUCTION_KERNELS"])
    expand_template("vector_program_loops", formulas=formulas, opcodes_module=OPCODES_MODULE)
    for family in sorted({formula.family for formula in formulas}):
        family_formulas = [formula for formula in formulas if formula.family == family]
        expand_template(
            f"{family}_loops", "elementwise_loops", family=family, formulas=family_formulas
        )
    return {f"cwise._kernels.loops.{name}": path for name, path in sources.items()}


def translate_to_cpp(sources: dict[str, str], **directives: object) -> list[Extension]:
    """Run Cython on `sources`, which maps module names to paths."""
    return cythonize(
        [Extension(name, [source], language="c++") for name, source in sources.items()],
        build_dir="build/cpp",
        include_path=[str(SOURCE_ROOT)],
        compiler_directives=CYTHON_DIRECTIVES | directives,
        nthreads=JOB_COUNT or 1,
    )


def create_extension(name: str, source: str, flags: list[str], depends: list[str]) -> Extension:
    return Extension(
        name,
        [source],
        include_dirs=["native", ".", numpy.get_include()],
        define_macros=[
            ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
            ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
        ],
        extra_compile_args=COMMON_FLAGS + flags,
        depends=depends,
        language="c++",
    )


def create_kernel_extensions() -> list[Extension]:
    """Translate each kernel module once, and return an extension for each ISA that it targets."""
    isas = get_target_isas()
    extensions = []
    for module in translate_to_cpp(generate_kernel_sources(), infer_types=False):
        stem = module.name.rpartition(".")[2]
        for isa, isa_flags in isas.items():
            # Object files are named after their source, so each ISA needs a source of its own.
            include = f'#include "{module.sources[0]}"\n'
            source = write_if_changed(GENERATED_DIRECTORY / isa / f"{stem}.cpp", include)
            name, depends = f"{TARGETS_PACKAGE}.{isa}.{stem}", SIMD_HEADERS + module.sources
            extensions.append(create_extension(name, source, KERNEL_FLAGS + isa_flags, depends))
    return extensions


def create_shared_extensions() -> list[Extension]:
    return [
        create_extension(module.name, module.sources[0], ["-O2"], OTHER_HEADERS)
        for module in translate_to_cpp(find_shared_sources())
    ]


class BuildExtensions(build_ext):
    """Compiles in parallel, with OpenMP if the compiler supports it."""

    def can_build(self, code: str, flags: list[str]) -> bool:
        """Return whether the C++ program `code` compiles and links with `flags`."""
        with tempfile.TemporaryDirectory() as directory:
            source = write_if_changed(Path(directory, "probe.cpp"), code)
            try:
                objects = self.compiler.compile([source], directory, extra_postargs=flags)
                self.compiler.link_executable(objects, "probe", directory, extra_postargs=flags)
            except CCompilerError:
                return False
        return True

    def build_extensions(self) -> None:
        self.parallel = self.parallel or JOB_COUNT
        openmp_modules = find_openmp_modules()
        openmp_flags = ["-fopenmp"] if self.can_build(OPENMP_PROBE, ["-fopenmp"]) else []
        gcc_flags = GCC_KERNEL_FLAGS if self.can_build(GCC_PROBE, GCC_KERNEL_FLAGS) else []
        for extension in self.extensions:
            if extension.name in openmp_modules:
                extension.extra_compile_args += openmp_flags
                extension.extra_link_args += openmp_flags
            elif extension.name.startswith(f"{TARGETS_PACKAGE}."):
                extension.extra_compile_args += gcc_flags
            extension.extra_compile_args += USER_FLAGS
            extension.extra_link_args += USER_FLAGS
        super().build_extensions()


if __name__ == "__main__":
    setup(
        ext_modules=create_kernel_extensions() + create_shared_extensions(),
        cmdclass={"build_ext": BuildExtensions},
    )
