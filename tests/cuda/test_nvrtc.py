"""Compiles the kernels with NVRTC, and checks the instructions in the resulting PTX."""

import re
from importlib import import_module

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS

from benchmarks.workloads.chains import CHAINS
from tests.cuda.cpu_comparison import make_case
from tests.cuda.test_call_semantics import create_layout_variants
from tests.cuda.test_fusion import add_600_scalars, make_random_case
from tests.support.samples import (
    BFLOAT16,
    DTYPES,
    FLOATS,
    get_op,
    get_supported_dtypes,
    parametrize_dtype,
)

nvrtc = pytest.importorskip("cuda.bindings.nvrtc")


def get_program_output(program, output_name):
    buffer = b" " * getattr(nvrtc, f"nvrtcGet{output_name}Size")(program)[1]
    getattr(nvrtc, f"nvrtcGet{output_name}")(program, buffer)
    return buffer.decode().rstrip("\0")


@pytest.fixture
def compile_calls(gpu, monkeypatch):
    """Return a function that maps a list of cases to {kernel name: PTX}, without launching."""
    try:
        nvrtc.nvrtcVersion()
    except RuntimeError:
        pytest.skip("NVRTC is not installed")
    launch, source = (import_module(f"cwise._cuda.{name}") for name in ("launch", "kernel_source"))
    kernels = {}

    def record_kernel(kernel):
        kernels[kernel.name] = kernel.code
        return lambda *args, **keywords: None

    def compile_calls(cases, architecture="sm_90"):
        kernels.clear()
        for function, inputs, keywords in cases:
            gpu.call(function, *inputs, **keywords)
        text = source.Kernel("", "".join(kernels.values())).get_source()
        _, program = nvrtc.nvrtcCreateProgram(text.encode(), b"kernels.cu", 0, [], [])
        # CuPy adds the last two options when it compiles a kernel.
        options = [
            *source.NVRTC_OPTIONS,
            f"-arch={architecture}",
            "--device-as-default-execution-space",
        ]
        (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [*map(str.encode, options)])
        assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS, get_program_output(program, "ProgramLog")[
            :4000
        ]
        entries = get_program_output(program, "PTX").split(".entry ")[1:]
        nvrtc.nvrtcDestroyProgram(program)
        assert len(entries) == len(kernels) > 0
        return {entry.partition("(")[0]: entry.partition("\n.func")[0] for entry in entries}

    monkeypatch.setattr(launch, "compile_kernel", record_kernel)
    return compile_calls


def create_ones(dtype, count=1):
    return [np.ones(4096, dtype) for _ in range(count)]


def has_128_bit_access(ptx, instruction):
    return re.search(rf"{instruction}\.global\.(v4\.[ufb]32|v2\.[ufb]64)", ptx)


@parametrize_dtype(DTYPES[:-1])
def test_every_op_compiles_with_128_bit_accesses(compile_calls, dtype):
    definitions = [
        definition for definition in OP_DEFINITIONS if dtype in get_supported_dtypes(definition)
    ]
    kernels = compile_calls(
        make_case(get_op(definition), *create_ones(dtype, len(definition.operands)))
        for definition in definitions
    )
    for name, ptx in kernels.items():
        is_constant = dtype not in FLOATS and name.startswith(("cwise_is", "cwise_signbit"))
        assert is_constant or has_128_bit_access(ptx, "ld") or has_128_bit_access(ptx, "st"), name
        # CUDA's range reduction for large angles uses local memory.
        is_trigonometric = name.split("_")[1] in ("sin", "cos", "tan")
        assert is_trigonometric or ".local" not in ptx, name


@pytest.mark.parametrize("dtype", ["int8", "float16", BFLOAT16, "float32", "float64"], ids=str)
def test_contiguous_data_is_loaded_and_stored_128_bits_at_a_time(compile_calls, dtype):
    x, y = create_ones(dtype, 2)
    cases = [
        make_case(cw.relu, x),
        make_case(cw.add, x, y),
        make_case(cw.add, x.reshape(-1, 64), y[:64]),
    ]
    for name, ptx in compile_calls(cases).items():
        assert has_128_bit_access(ptx, "ld") and has_128_bit_access(ptx, "st"), name
    (ptx,) = compile_calls([make_case(cw.relu, x[1:])]).values()
    assert not has_128_bit_access(ptx, "ld")


@pytest.mark.parametrize(
    ("name", "required", "forbidden"),
    [
        ("mul_ftz", ["mul.rn.ftz.f32"], []),
        ("fast_divide", ["div.full.f32"], ["div.rn", ".ftz"]),
        ("fast_divide_ftz", ["div.full.ftz.f32"], ["div.rn"]),
        ("fast_exp", ["ex2.approx.f32"], ["fma"]),
        ("fast_sigmoid", ["ex2.approx.f32", "rcp.approx.ftz.f32"], ["div."]),
        ("multiply", ["mul.rn.f32"], [".ftz"]),
        ("divide", ["div.rn.f32"], [".ftz", ".approx"]),
        ("sqrt", ["sqrt.rn.f32"], [".ftz", ".approx"]),
    ],
)
def test_only_the_fast_ops_flush_and_approximate(compile_calls, name, required, forbidden):
    op = getattr(cw, name)
    (ptx,) = compile_calls(
        [make_case(op, *create_ones("float32", len(op.definition.operands)))]
    ).values()
    assert [text for text in required + forbidden if text in ptx.partition("{")[2]] == required


def test_fused_multiply_and_add_are_not_contracted(compile_calls):
    fused = cw.fuse(lambda a, b, c: a * b + c)
    (ptx,) = compile_calls([make_case(fused, *create_ones("float32", 3))]).values()
    assert "mul.rn.f32" in ptx and "add.rn.f32" in ptx and "fma" not in ptx


def test_fused_functions_compile(compile_calls):
    chains = [make_case(cw.fuse(f), *arrays("float32", 4096)) for f, arrays in CHAINS.values()]
    kernels = compile_calls(chains)
    assert len(kernels) == len(CHAINS)
    assert all(has_128_bit_access(ptx, "st") for ptx in kernels.values())
    compile_calls(
        make_case(cw.fuse(f), *inputs) for f, inputs, _ in map(make_random_case, range(8))
    )


def test_casts_compile(compile_calls):
    cast_to_every_dtype = cw.fuse(lambda x: tuple([cw.astype(x, dtype) for dtype in DTYPES[:-1]]))
    compile_calls([make_case(cast_to_every_dtype, *create_ones(dtype)) for dtype in DTYPES[:-1]])


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90"])
def test_layouts_masks_and_checks_compile(compile_calls, architecture, rng):
    x, *others = create_layout_variants(rng, np.dtype("int32"))
    compile_calls([
        *(make_case(cw.floor_divide, x, other, out=x) for other in others),
        *(make_case(cw.pow, x, 2, out=out, where=x > 5) for out in others[:8:3]),
        make_case(cw.astype, x, BFLOAT16),
        make_case(cw.pow, *create_ones("float16"), 0.3),
    ], architecture)  # fmt: skip


def test_first_failure_kernel_uses_atomic_min(compile_calls, monkeypatch):
    def assert_division_raises(x):
        # No kernel ran, so no index is found.
        with pytest.raises(RuntimeError, match="an input changed"):
            cw.floor_divide(x, x)
        return x

    monkeypatch.setattr(
        import_module("cwise._cuda.group_runner").GroupRunner,
        "launch_kernel",
        lambda *_, **__: True,
    )
    (ptx,) = compile_calls([make_case(assert_division_raises, *create_ones("int32"))]).values()
    assert re.search(r"(atom|red)\.global\.min\.u64", ptx)


def test_long_chain_stays_within_the_kernel_parameter_limit(compile_calls):
    (ptx,) = compile_calls([make_case(add_600_scalars, *create_ones("float32"))]).values()
    assert re.search(r"_param_0\[8\]", ptx)
