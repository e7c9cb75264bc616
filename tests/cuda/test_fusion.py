"""Fused functions on the GPU."""

from functools import partial

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import EXACT, OP_DEFINITIONS

from benchmarks.workloads.chains import CHAINS
from tests.cuda.cpu_comparison import as_tuple, assert_matches_cpu, make_case
from tests.support import programs
from tests.support import random_graphs as graphs
from tests.support.samples import assert_same


def make_random_case(seed):
    rng = np.random.default_rng(seed)
    inputs = [graphs.sample_input(rng) for _ in range(4)]
    inputs = [x if x.dtype.isnative else x.astype(x.dtype.newbyteorder()) for x in inputs]
    ops, values = graphs.sample_graph(rng, inputs)
    output_indices = rng.choice(np.arange(4, len(values)), size=rng.integers(1, 4), replace=False)
    return make_case(graphs.compile_graph(ops, len(inputs), output_indices), *inputs)


def test_random_graphs_of_exact_ops_match_the_cpu_bitwise(gpu, monkeypatch):
    definitions = [
        definition
        for definition in OP_DEFINITIONS
        if definition.error_bound == EXACT and definition.name != "mul_ftz"
    ]
    # The sign of a NaN may differ.
    definitions = [
        definition for definition in definitions if definition.name not in ("copysign", "signbit")
    ]
    monkeypatch.setattr(graphs, "OP_DEFINITIONS", definitions)
    cases = [
        make_case(cw.fuse(graph), *inputs) for graph, inputs, _ in map(make_random_case, range(40))
    ]
    gpu.precompile(cases)
    for fused, inputs, _ in cases:
        for result, expected in zip(gpu.call(fused, *inputs), fused(*inputs), strict=True):
            assert_same(result, expected)


def test_random_graphs_match_eager_execution_bitwise(gpu):
    cases = [make_random_case(seed) for seed in range(6)]
    gpu.precompile(cases + [make_case(cw.fuse(graph), *inputs) for graph, inputs, _ in cases])
    for graph, inputs, _ in cases:
        pairs = zip(gpu.call(cw.fuse(graph), *inputs), gpu.call(graph, *inputs), strict=True)
        for result, expected in pairs:
            assert_same(result, expected)


@pytest.mark.parametrize("name", CHAINS)
def test_each_benchmark_chain_is_one_kernel(gpu, name):
    fused, arrays = cw.fuse(CHAINS[name].function), CHAINS[name].create_inputs("float32", 4096)
    with gpu.expect_one_kernel():
        results = as_tuple(gpu.call(fused, *arrays))
    for result, expected in zip(results, as_tuple(fused(*arrays)), strict=True):
        assert result.dtype == expected.dtype
        np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)


def test_fused_function_writes_out_without_a_copy(simulator, gpu):
    x, out = gpu.to_device(np.arange(5.0), np.zeros(5))
    cw.fuse(lambda x: x * x + 1)(x, out=out)
    assert len(simulator.launches) == 1
    assert_same(gpu.to_host(out), np.arange(5.0) ** 2 + 1)


def test_a_cwise_op_raises_at_its_own_call(gpu):
    a, b = np.arange(12).reshape(3, 4), np.array([2, 0, -1, 3])

    def discards_result(a, b):
        cw.floor_divide(a, b)
        return a + b

    def raises_in_first_op(a, b):
        power = cw.pow(a, b)
        return cw.floor_divide(a, b) + power

    functions = [
        lambda a, b: np.where(b != 0, cw.floor_divide(a, b), 0),
        lambda a, b: np.where(b == 0, 0, cw.remainder(a, b) + 1),
        lambda a, b: cw.floor_divide(a + 1, np.where(b != 0, b, 1)) + 1,
        lambda a, b: cw.pow(a, abs(b)) - a,
        lambda a, b: a + cw.floor_divide(12, b),
        lambda a, b: np.where(a < 0, cw.floor_divide(a, 0), a),
        discards_result,
        raises_in_first_op,
    ]
    cases = [make_case(cw.fuse(f), a, b) for f in functions]
    cases += [make_case(cw.fuse(f), a, b, out=a.copy()) for f in functions]
    cases += [make_case(cw.fuse(f), a, b, out=a.copy(), where=b > 0) for f in functions[-4:]]
    assert_matches_cpu(gpu, cases)


def test_multiple_out_arrays_match_cpu(gpu, rng):
    def sample_integers(*shape):
        return rng.integers(1, 99, shape)

    swap = cw.fuse(lambda a, b: (b, a))
    split = cw.fuse(lambda a, b: (a + b, cw.floor_divide(1000, b)))
    a, b, c, d, e, zeros = (
        sample_integers(5000),
        sample_integers(5000),
        sample_integers(9, 700),
        sample_integers(700),
        sample_integers(9, 700),
        sample_integers(700) * 0,
    )
    assert_matches_cpu(gpu, [
        make_case(swap, a, b, out=(a, b)),
        make_case(swap, a, b, out=(a[::-1], b)),
        make_case(swap, a, b, out=(a, a)),
        make_case(split, c, d, out=(c, d)),
        make_case(split, e, e[0], out=(e, sample_integers(700))),
        make_case(split, c, zeros, out=(c, d)),
        make_case(split, c, d, out=(None, d)),
        make_case(cw.fuse(lambda a, b: (a + 1, a + 1)), a, b, out=(a, b), where=a > 50),
    ])  # fmt: skip


def test_python_ints_out_of_range_in_a_chain(gpu):
    x = np.arange(200, dtype=np.uint8)
    functions = [lambda x: np.clip(x + 1, -5, 999) < 2**70, lambda x: cw.multiply(x + 1, 256)]
    assert_matches_cpu(gpu, (make_case(cw.fuse(function), x) for function in functions))


@cw.fuse
def add_600_scalars(x):
    for i in range(600):
        x = x + i
    return x


def test_a_chain_with_more_scalars_than_a_kernel_has_parameters(gpu):
    assert_matches_cpu(gpu, [make_case(add_600_scalars, np.arange(700))])


def test_numpy_ufuncs_promote_as_in_numpy(gpu):
    signed, unsigned = np.arange(-4, 4, dtype=np.int8), np.arange(8, dtype=np.uint8)
    functions = [
        lambda a, b: np.copysign(b, a),
        lambda a, b: np.copysign(b, -1.0),
        lambda a, b: np.copysign(b, a, dtype=np.float64),
        lambda a, b: (a & b) << 3,
        lambda a, b: np.logical_and(a, b / 2),
    ]
    assert_matches_cpu(
        gpu, (make_case(cw.fuse(function), signed, unsigned) for function in functions)
    )


def test_op_with_a_host_array_falls_back_to_cupy(gpu):
    (x,), host = gpu.to_device(np.ones(4)), np.ones(4)
    # The simulator has no driver for CuPy's kernels.
    with pytest.raises(RuntimeError if gpu.simulator else TypeError) as raised:
        cw.fuse(lambda x: x * 2 + host)(x)
    assert "cupy" in str(raised.traceback[-1].path)


def test_fused_function_runs_on_the_operand_device(simulator, gpu):
    @cw.fuse
    def update_with_reversed_views(x, y):
        pre_write_result = x * 2
        x += y[::-1]
        x -= x[::-1]
        return pre_write_result

    with gpu.cupy.cuda.Device(1):
        x, y = gpu.to_device(np.ones(3), np.ones(3))
    assert update_with_reversed_views(x, y).device.id == 1
    assert {launch.device for launch in simulator.launches} == {1}


def test_function_name_is_not_in_the_kernel_source(simulator, gpu):
    def scale_and_subtract(x):
        return x * 3 - x

    scale_and_subtract.__name__ = "*/ #error"
    assert_same(gpu.call(cw.fuse(scale_and_subtract), np.ones(3)), np.full(3, 2.0))
    assert "#error" not in simulator.kernels[simulator.launches[-1].name]


def test_programs_fuse_as_on_the_cpu(gpu):
    def ensure_result(program):
        return lambda a, b: a if (results := program(a, b)) is None else results

    all_programs = programs.SINGLE_PASS + programs.MULTI_PASS + programs.FAILING
    assert_matches_cpu(
        gpu,
        (make_case(cw.fuse(ensure_result(f)), *programs.create_operands()) for f in all_programs),
    )


@pytest.mark.parametrize("program", programs.SINGLE_PASS)
def test_a_program_is_one_kernel(simulator, gpu, program):
    cw.fuse(program)(*gpu.to_device(*programs.create_operands()))
    assert len(simulator.launches) == 1


def test_cupy_ufuncs_and_captured_arrays_are_fused(gpu):
    cupy, (a, b) = gpu.cupy, programs.create_operands()
    captured, total = gpu.to_device(a, np.ones_like(a))

    @cw.fuse
    def combine_with_captured(b):
        return cupy.where(b != 0, captured // 3, cupy.maximum(captured * b, 7)) + cupy.sqrt(b * b)

    with gpu.expect_one_kernel():
        assert_same(gpu.call(combine_with_captured, b), np.where(b != 0, a // 3, 7) + b * 1.0)

    @cw.fuse
    def add_to_first_total(totals, b):
        totals[0] += b * 2

    add_to_first_total([total], *gpu.to_device(b))
    assert_same(gpu.to_host(total), b * 2 + 1)


def test_cupy_ufuncs_accept_out(gpu):
    x, first, second = gpu.to_device(np.ones(3), np.zeros(3), np.zeros(3))
    cw.fuse(lambda x: (gpu.cupy.add(x, 1, first), gpu.cupy.add(x, 2, out=(second,))))(x)
    assert_same(np.stack(gpu.to_host((first, second))), np.array([[2.0] * 3, [3.0] * 3]))


def test_unknown_callable_receives_materialized_arrays_and_may_write(gpu):
    @cw.fuse
    def read_then_negate_in_place(x):
        pre_write_result = x * 2
        partial(cw.negative, x)(x)
        return pre_write_result + x

    assert_same(gpu.call(read_then_negate_in_place, np.ones(3)), np.ones(3))


def test_matmul_accepts_a_captured_array_on_either_side(gpu):
    x = np.arange(4.0).reshape(2, 2)
    (weights,) = gpu.to_device(x)
    assert_same(gpu.call(cw.fuse(lambda x: weights @ (x + 1) * 2), x), x @ (x + 1) * 2)
    assert_same(gpu.call(cw.fuse(lambda x: (x + 1) @ weights * 2), x), (x + 1) @ x * 2)


def test_other_cupy_functions_accept_a_lazy_result(gpu):
    x, fused = np.arange(4.0), cw.fuse(lambda x: gpu.cupy.expand_dims(x + 1, 0) * 2)
    assert_same(gpu.call(fused, x), (x[None] + 1) * 2)


def test_explain_does_not_modify_its_arguments(gpu, capsys):
    (x,) = gpu.to_device(np.ones(3, np.float32))
    cw.fuse(lambda x: x * np.float64(2)).explain(x, out=x)
    assert "promotes float32 to float64" in capsys.readouterr().out
    assert_same(gpu.to_host(x), np.ones(3, np.float32))
