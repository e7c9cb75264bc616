"""Parses the command line of `python -m benchmarks`."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cwise._api.reductions import REDUCTION_OPS
from cwise._ops.table import OP_DEFINITIONS

from benchmarks.workloads.chains import CHAINS
from benchmarks.workloads.complex_chains import COMPLEX_WORKLOADS
from benchmarks.workloads.fused_indexing import FUSED_INDEXING_WORKLOADS
from benchmarks.workloads.indexing_ops import INDEXING_OP_DTYPES
from benchmarks.workloads.inputs import DISTRIBUTIONS, DTYPES
from benchmarks.workloads.loops import LOOP_WORKLOADS
from benchmarks.workloads.numpy_functions import NUMPY_FUNCTION_WORKLOADS
from benchmarks.workloads.programs.registry import PROGRAM_NAMES, find_programs
from benchmarks.workloads.short_axes import SHORT_AXIS_WORKLOADS

# The help text of each suite whose flag is its module's name in `benchmarks.suites`, with hyphens.
SUITE_HELP = {
    "threads": "default threading against one thread, under CPU contention",
    "memory": "peak allocation of a call, excluding its result",
    "fusion": "cw.fuse against NumPy, numexpr, Numba, JAX and PyTorch",
    "reductions": "reductions and normalization ops against NumPy, PyTorch, ONNX Runtime, JAX "
    "and Bottleneck",
    "formulas": "fused trigonometric, special-function and complex formulas against compilers",
    "loops": "fused arithmetic, stencils and masked updates against Numba and JAX",
    "short_axes": "fused work on pixels, points and lattices against Numba and JAX",
    "complex_chains": "fused complex formulas and a Mandelbrot iteration against NumPy",
    "numpy_functions": "NumPy's Python functions in a fused function against their fused source",
    "indexing_ops": "gather, scan, search and scatter ops against NumPy, PyTorch and JAX",
    "fused_indexing": "fused lookups, resampling, binning and scatters against NumPy and Numba",
    "overhead": "short fused chains and loops over small slices against NumPy",
    "scripts": "python -m cwise and top-level code against Python and decorated functions",
    "quantized": "QTensor against NumPy, PyTorch and ONNX Runtime",
    "cuda": "ops and fused chains on an NVIDIA GPU against a memory copy, PyTorch and CuPy",
}
# Maps each argument of the --peers flag to its module in `benchmarks.suites`.
EXTENDED_SUITES = {
    "peers": "baseline_ops",
    "bandwidth": "bandwidth",
    "layouts": "layouts",
    "avx2": "avx2",
    "sweep": "size_sweep",
    "unusual": "special_values",
    "entries": "entry_points",
    "startup": "import_time",
}
# Maps each op name and alias to the op's name.
CANONICAL_OP_NAMES = {name: op.name for op in OP_DEFINITIONS for name in (op.name, *op.aliases)}
WORKLOAD_NAMES = (
    *CHAINS,
    *LOOP_WORKLOADS,
    *SHORT_AXIS_WORKLOADS,
    *COMPLEX_WORKLOADS,
    *NUMPY_FUNCTION_WORKLOADS,
    *FUSED_INDEXING_WORKLOADS,
    "gpt2",
)


@dataclass(frozen=True)
class Options:
    suites: Sequence[str]  # module names in `benchmarks.suites`
    programs: Sequence[str]
    ops: Sequence[str]  # empty selects all
    dtypes: Sequence[str]  # empty selects all
    sizes: Sequence[int]  # empty selects each suite's defaults
    disabled_modules: Sequence[str]
    distribution: str
    input_path: str | None
    full: bool  # whether to run the op cases that are omitted by default to save time
    effort: float  # multiplier for the duration of each measurement
    show_rows: bool
    json_path: str | None  # "-" is stdout
    chart_path: str | None

    def filter_ops(self, names: Iterable[str]) -> list[str]:
        """Return the op or workload names that --op selects."""
        return [
            name for name in names if not self.ops or CANONICAL_OP_NAMES.get(name, name) in self.ops
        ]

    def filter_dtypes(self, names: Iterable[str]) -> list[str]:
        """Return the dtype names that --dtype selects."""
        return [name for name in names if not self.dtypes or name in self.dtypes]

    def get_sizes(self, *default_sizes: int) -> Sequence[int]:
        """Return the values of --size, or `default_sizes` if the flag is absent."""
        return self.sizes or default_sizes


def parse_size(text: str) -> int:
    base, _, exponent = text.partition("**")
    try:
        size = int(base) ** int(exponent or 1)
    except (ValueError, ZeroDivisionError):
        size = 0
    if not 0 < size < 2**53:
        raise argparse.ArgumentTypeError(
            f"expected a positive integer below 2**53, such as 1000 or 2**20, got {text!r}"
        )
    return int(size)


def parse_effort(text: str) -> float:
    try:
        effort = float(text)
    except ValueError:
        effort = 0
    if not 0 < effort < 2**53:
        raise argparse.ArgumentTypeError(f"expected a positive number below 2**53, got {text!r}")
    return effort


def parse_op_name(name: str) -> str:
    op_names = (*CANONICAL_OP_NAMES, *REDUCTION_OPS, *INDEXING_OP_DTYPES, "quantize", "dequantize")
    if name not in (*op_names, *WORKLOAD_NAMES):
        raise argparse.ArgumentTypeError(f"expected the name of an op or workload, got {name!r}")
    return CANONICAL_OP_NAMES.get(name, name)


def parse_program_filter(text: str) -> str:
    if not find_programs(text):
        raise argparse.ArgumentTypeError(
            f"{text!r} is neither a category nor part of a program name; "
            f"the programs are {' '.join(PROGRAM_NAMES)}"
        )
    return text


def parse_input_path(path: str) -> str:
    try:
        array = np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise argparse.ArgumentTypeError(f"cannot read {path} as an array: {error}") from error
    if not isinstance(array, np.ndarray) or not array.ndim or not array.size:
        raise argparse.ArgumentTypeError(f"{path} must contain one non-empty array with ndim >= 1")
    if array.dtype.type.__name__ not in DTYPES:
        raise argparse.ArgumentTypeError(
            f"{path} must have an integer or float dtype, got {array.dtype}"
        )
    return path


def parse_output_path(path: str) -> str:
    if not Path(path).parent.is_dir() or Path(path).is_dir():
        raise argparse.ArgumentTypeError(f"{path} must be a file path in an existing directory")
    return path


def create_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description="With no suite selected, time every op against NumPy."
    )
    group = parser.add_argument_group("suites")
    for name, help_text in SUITE_HELP.items():
        group.add_argument(f"--{name.replace('_', '-')}", action="store_true", help=help_text)
    group.add_argument(
        "--programs",
        nargs="*",
        type=parse_program_filter,
        metavar="TEXT",
        help="whole programs, fused against eager: all, or those whose category is a TEXT (such "
        "as applications) or whose name contains one",
    )
    group.add_argument(
        "--peers",
        dest="extended_suites",
        nargs="*",
        choices=EXTENDED_SUITES,
        metavar="SUITE",
        help="the extended op suites, which add PyTorch, ONNX Runtime and OpenCV as baselines: "
        f"all, or any of {' '.join(EXTENDED_SUITES)}",
    )

    group = parser.add_argument_group("cases")
    group.add_argument(
        "--op",
        dest="ops",
        nargs="+",
        type=parse_op_name,
        default=[],
        metavar="OP",
        help="only these ops or fused workloads",
    )
    group.add_argument(
        "--dtype",
        dest="dtypes",
        nargs="+",
        choices=DTYPES,
        default=[],
        metavar="DTYPE",
        help="only these dtypes",
    )
    group.add_argument(
        "--size",
        dest="sizes",
        nargs="+",
        type=parse_size,
        default=[],
        metavar="SIZE",
        help="element counts, such as 1000 or 2**20",
    )
    group.add_argument(
        "--full", action="store_true", help="every op and dtype at every size, including 2**14"
    )
    group.add_argument(
        "--data",
        dest="distribution",
        choices=DISTRIBUTIONS,
        default="normal",
        help="the distribution of the random inputs",
    )
    group.add_argument(
        "--input",
        dest="input_path",
        type=parse_input_path,
        metavar="FILE.npy",
        help="time the ops on this array",
    )
    group.add_argument(
        "--without",
        dest="disabled_modules",
        nargs="+",
        default=[],
        metavar="MODULE",
        help="disable these libraries, by import name",
    )
    group.add_argument(
        "--effort", type=parse_effort, default=1.0, help="scale the duration of each measurement"
    )

    group = parser.add_argument_group("output")
    group.add_argument(
        "--rows", dest="show_rows", action="store_true", help="print every case, not an overview"
    )
    group.add_argument(
        "--json",
        dest="json_path",
        nargs="?",
        const="-",
        type=parse_output_path,
        metavar="FILE",
        help="write the results as JSON to FILE (default: stdout)",
    )
    group.add_argument(
        "--chart",
        dest="chart_path",
        type=parse_output_path,
        metavar="FILE.svg",
        help="plot the results of --peers peers",
    )
    return parser


def parse_options() -> Options:
    parser = create_parser()
    arguments = vars(parser.parse_args())
    suites = [name for name in SUITE_HELP if arguments.pop(name)]
    filters = arguments.pop("programs")
    selected_names = {name for text in filters or [""] for name in find_programs(text)}
    programs = [name for name in PROGRAM_NAMES if name in selected_names]
    if filters is not None:
        suites.append("programs")
    if (extended_suites := arguments.pop("extended_suites")) is not None:
        suites += [EXTENDED_SUITES[name] for name in extended_suites or EXTENDED_SUITES]
    if arguments["chart_path"] and "baseline_ops" not in suites:
        parser.error("--chart requires --peers or --peers peers")
    if arguments["input_path"] and (
        arguments["sizes"] or arguments["dtypes"] or suites not in ([], ["baseline_ops"])
    ):
        parser.error(
            "--input cannot be combined with --size, --dtype or any suite except --peers peers"
        )
    arguments["show_rows"] |= bool(suites or arguments["ops"])
    return Options(suites=suites or ["ops"], programs=programs, **arguments)
