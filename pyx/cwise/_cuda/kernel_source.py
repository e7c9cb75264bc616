"""Generates the CUDA kernel for a program, specialized for the memory layout of its operands."""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import cache, lru_cache
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from cwise._cuda.codegen import Program, get_c_type

# FMA contraction is off, so that a fused multiply and add round as two separate ops do.
NVRTC_OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false")

THREADS_PER_BLOCK = 256
VECTOR_BYTES = 16
MAX_ARGUMENT_WORD_COUNT = 512  # CUDA limits kernel parameters to 4 KiB
FIRST_OPERAND_WORD = 2  # word 0 is the element count, word 1 the failure buffer's address


class AccessPattern(NamedTuple):
    """The template parameters of the `Array` in include/memory.cuh that accesses one operand."""

    mode: str
    axis_count: int
    fixed_row_length: int


class CheckMode(Enum):
    """How a kernel reports failed operand checks in the failure buffer, an array of int64."""

    NONE = "checks are skipped"
    ANY = "entry 0 is set to 0 if any check fails"
    FIRST = "entry i is the lowest element index at which check i fails"


class KernelConfig(NamedTuple):
    """The parameters, other than the program, that determine a kernel's source."""

    inputs: tuple[AccessPattern | None, ...]  # None for a scalar, which is passed by value
    outputs: tuple[AccessPattern, ...]  # empty for a kernel that only runs checks
    check_mode: CheckMode
    lane_count: int  # consecutive elements in a pack, the unit of a vector load or store
    pack_count: int  # packs that each thread processes
    index_type: str


class Kernel(NamedTuple):
    name: str
    code: str

    def get_source(self) -> str:
        return "\n".join([read_header("intrinsics"), get_library_source(), self.code])


TEMPLATE = """\
namespace fast_math::NAME_ops {{
{fast_math_functions}
}}

namespace NAME_ops {{
namespace fast_ops = fast_math::NAME_ops;
using Index = {index_type};
{functions}

DEVICE void compute_element(bool& failed, Word failures, Index i{parameters}) {{
{element_body}
}}

KERNEL({thread_count}) NAME(const Words<{word_count}> arguments) {{
    constexpr int THREADS = {thread_count}, LANES = {lane_count}, PACKS = {pack_count};
    const Word* words = {words};
    const Index size = bits_as<Index>(words[0]), tail_start = size - size % LANES;
    const Index first = (Index(blockIdx.x) * (THREADS * PACKS) + threadIdx.x) * LANES;
    bool failed = false;
{operands}
    // All loads come first, so that they are in flight together.
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {{
        const Index i = first + pack * (THREADS * LANES);
        if (i >= tail_start) break;
{loads}
    }}
#pragma unroll
    for (int pack = 0; pack < PACKS; pack++) {{
        const Index i = first + pack * (THREADS * LANES);
        if (i >= tail_start) break;
#pragma unroll
        for (int k = 0; k < LANES; k++)
            compute_element(failed, words[1], i + k{lane_arguments});
{stores}
    }}
    const Index i = tail_start + threadIdx.x;
    if (blockIdx.x == 0 && i < size) {{
        compute_element(failed, words[1], i{tail_arguments});
{tail_stores}
    }}
    if (failed) store_value(words[1], int64(0));
}}
}}
"""


@cache
def read_header(name: str) -> str:
    return files(__package__).joinpath("include", f"{name}.cuh").read_text()


@cache
def get_library_source() -> str:
    """Return the source of all headers except intrinsics.cuh, which the simulator replaces."""
    names = ("casts", "exact_ops", "constants", "inexact_ops", "memory")
    fast_math_lines = [
        "namespace fast_math {",
        read_header("fast_math"),
        read_header("inexact_ops"),
        "}",
    ]
    return "\n".join([*map(read_header, names), *fast_math_lines])


def indent_lines(level: int, lines: Iterable[str]) -> str:
    return "\n".join("    " * level + line for line in lines)


def format_trailing_arguments(arguments: Iterable[str]) -> str:
    return "".join(f", {argument}" for argument in arguments)


def generate_element_body(program: Program, config: KernelConfig) -> list[str]:
    """Return the body of the kernel's `compute_element` function."""
    lines = list(program.lines)
    for i, check in enumerate(program.checks):
        if config.check_mode is CheckMode.ANY:
            lines.append(f"failed |= {check.failure_condition};")
        elif config.check_mode is CheckMode.FIRST:
            lines.append(f"if ({check.failure_condition}) record_failure(failures, {i}, i);")
    return lines + [f"out{i} = {program.results[i][0]};" for i in range(len(config.outputs))]


def generate_stores(program: Program, scalars: Sequence[str], out: str) -> tuple[str, str]:
    """Return the statements that store one pack, and one tail element, of the output `out`."""
    tail_store = f"{out}.put(i, {out}s[0][0]);"
    if program.mask is None:
        return f"{out}.store(i, {out}s[pack]);", tail_store
    mask = f"in{program.mask}"
    lane_condition, tail_condition = (
        (mask, mask) if mask in scalars else (f"{mask}s[pack][k]", "is_selected")
    )
    lane_loop = (
        f"for (int k = 0; k < LANES; k++) if ({lane_condition}) {out}.put(i + k, {out}s[pack][k]);"
    )
    return f'_Pragma("unroll") {lane_loop}', f"if ({tail_condition}) {tail_store}"


@lru_cache(maxsize=1024)
def generate_kernel(program: Program, config: KernelConfig) -> Kernel:
    inputs = {f"in{leaf}": get_c_type(dtype) for leaf, dtype in program.leaves.items()}
    outputs = {f"out{i}": get_c_type(program.results[i][1]) for i in range(len(config.outputs))}
    operands, scalars, word_index = [], [], FIRST_OPERAND_WORD
    for (name, dtype), access in zip(
        (inputs | outputs).items(), config.inputs + config.outputs, strict=True
    ):
        if access is None:
            scalars.append(name)
            operands.append(f"const auto {name} = bits_as<{dtype}>(words[{word_index}]);")
        else:
            mode, axis_count, fixed_row_length = access
            array_type = f"Array<{dtype}, {mode}, {axis_count}, {fixed_row_length}, Index>"
            operands.append(f"const {array_type} {name}(words + {word_index});")
            pack_type = (
                f"decltype({name}.load<LANES>(0))" if name in inputs else f"Pack<{dtype}, LANES>"
            )
            operands.append(f"{pack_type} {name}s[PACKS];")
        word_index += 1 if access is None else 1 + 2 * access.axis_count

    mask = f"in{program.mask}"
    stores = [generate_stores(program, scalars, out) for out in outputs]
    arrays = [name for name in inputs if name not in scalars]
    fits_in_parameters = word_index <= MAX_ARGUMENT_WORD_COUNT
    code = TEMPLATE.format(
        **config._asdict(),
        thread_count=THREADS_PER_BLOCK,
        word_count=word_index if fits_in_parameters else 1,
        words="arguments.word" if fits_in_parameters else "(const Word*)arguments.word[0]",
        functions="\n".join(program.functions),
        fast_math_functions="\n".join(program.fast_math_functions),
        parameters=format_trailing_arguments(
            [f"{dtype} {name}" for name, dtype in inputs.items()]
            + [f"{dtype}& {name}" for name, dtype in outputs.items()]
        ),
        element_body=indent_lines(1, generate_element_body(program, config)),
        operands=indent_lines(1, operands),
        loads=indent_lines(2, (f"{name}s[pack] = {name}.load<LANES>(i);" for name in arrays)),
        lane_arguments=format_trailing_arguments(
            name if name in scalars else f"{name}s[pack][k]" for name in inputs | outputs
        ),
        stores=indent_lines(2, (pack_store for pack_store, _ in stores)),
        tail_arguments=format_trailing_arguments(
            [name if name in scalars else f"{name}.get(i)" for name in inputs]
            + [f"{name}s[0][0]" for name in outputs]
        ),
        # The mask may alias an output, so it is read before the first store.
        tail_stores=indent_lines(
            2,
            [f"const bool is_selected = {mask}.get(i);"] * (mask in arrays)
            + [tail_store for _, tail_store in stores],
        ),
    )
    name = f"cwise_{program.label}_{sha256(code.encode()).hexdigest()[:16]}"
    return Kernel(name, code.replace("NAME", name))
