"""The semantics of an op call on a GPU: layouts, scalars, out, where, overlap and errors."""

import weakref
from itertools import product

import cwise as cw
import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

from tests.cuda.cpu_comparison import assert_matches_cpu, make_case
from tests.support.processes import get_script_output
from tests.support.samples import BFLOAT16, assert_same, parametrize_dtype

DTYPE_PER_ITEMSIZE = [np.dtype(name) for name in ("int8", "float16", "float32", "int64")]


def sample_integers(rng, *shape, dtype=np.float32):
    return rng.integers(1, 100, shape).astype(dtype)


def copy_unaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def create_layout_variants(rng, dtype):
    """Return arrays that broadcast to (3, 20, 32), each with a different memory layout."""

    def sample_array(*shape):
        return sample_integers(rng, *shape, dtype=dtype)

    return [
        sample_array(3, 20, 32),
        sample_array(32, 20, 3).T,
        sample_array(20, 3, 32).transpose(1, 0, 2),
        sample_array(3, 20, 64)[..., ::2],
        sample_array(3, 20, 32)[::-1, :, ::-1],
        sample_array(3, 20, 48)[..., 16:],
        sample_array(3, 20, 33)[..., :32],
        sample_array(3 * 20 * 32 + 1)[1:].reshape(3, 20, 32),
        copy_unaligned(sample_array(3, 20, 32)),
        sample_array(32),
        sample_array(20, 1),
        sample_array(3, 1, 32),
        np.broadcast_to(sample_array(1), (3, 20, 32)),
        np.array(7, dtype),
    ]


@parametrize_dtype(DTYPE_PER_ITEMSIZE)
def test_every_layout_of_inputs_and_out(gpu, dtype, rng):
    inputs = create_layout_variants(rng, dtype)
    cases = [make_case(cw.subtract, a, b) for a, b in product(inputs[:2], inputs)]
    cases += [make_case(cw.negative, x) for x in inputs]
    cases += [
        make_case(cw.negative, inputs[0], out=out) for out in create_layout_variants(rng, dtype)[:9]
    ]
    assert_matches_cpu(gpu, cases)


@parametrize_dtype(DTYPE_PER_ITEMSIZE)
def test_lengths_at_vector_and_block_boundaries(gpu, dtype, rng):
    lane_count = 16 // dtype.itemsize
    lengths = {n * lane_count + offset for n in (1, 256, 512, 1024) for offset in (-1, 0, 1)} | {
        0,
        1,
    }
    cases = [make_case(cw.square, sample_integers(rng, n, dtype=dtype)) for n in lengths]
    cases += [make_case(cw.square, sample_integers(rng, n, 3, dtype=dtype)[:, :2]) for n in lengths]
    cases += [
        make_case(cw.add, sample_integers(rng, n, 3, dtype=dtype), sample_integers(rng, 3))
        for n in lengths
    ]
    assert_matches_cpu(gpu, cases)


def test_scalars_and_dtype_match_cpu(gpu, rng):
    x, uint8_array = sample_integers(rng, 50), sample_integers(rng, 50, dtype=np.uint8)
    scalars = [2, -1, 0.1, True, 2**63, 10**30, np.float16(3), np.int64(-4), BFLOAT16.type(5)]
    assert_matches_cpu(
        gpu,
        [
            *(
                make_case(op, a, s)
                for op, a, s in product([cw.add, cw.less], [x, uint8_array], scalars)
            ),
            make_case(cw.subtract, 300, uint8_array),
            make_case(cw.clip, uint8_array, 0, 4550),
            make_case(cw.clip, uint8_array, -1),
            make_case(cw.clip, x, max=50),
            make_case(cw.clip, x),
            make_case(cw.where, x, 1, 2.5),
            make_case(cw.where, uint8_array > 50, uint8_array, 256),
            make_case(cw.add, uint8_array, uint8_array, dtype=np.int32),
            make_case(cw.add, x, x, dtype=np.int32),
            make_case(cw.add, x, None),
            make_case(cw.negative, x > 50),
            make_case(cw.add, x, x[:3]),
        ],
    )


def test_kernel_is_reused_for_different_scalar_values(simulator, gpu):
    for value in (1.5, -7.25, np.inf):
        assert_same(gpu.call(cw.add, np.zeros(9), value), np.full(9, value))
    assert len({launch.name for launch in simulator.launches}) == 1


def test_cached_plan_uses_the_scalars_and_addresses_of_each_call(gpu, rng):
    vector, integers = sample_integers(rng, 400), sample_integers(rng, 99, dtype=np.uint8)
    float_scalars = [1.5, 2.0, -0.0, 0.0, np.nan, np.float32(7), np.float32(2), BFLOAT16.type(3)]
    assert_matches_cpu(
        gpu,
        [
            *(
                make_case(cw.divide, vector[start:][:99], scalar)
                for start in (0, 4, 1, 8)
                for scalar in float_scalars
            ),
            *(
                make_case(cw.add, vector[:99], vector[:99], out=vector[start:][:99])
                for start in (200, 0, 4)
            ),
            *(
                make_case(op, integers, scalar)
                for op in (cw.less, cw.remainder)
                for scalar in (7, 0, -1, 2**64, -(2**64))
            ),
            *(make_case(cw.floor_divide, integers, np.uint8(scalar)) for scalar in (7, 0)),
            *(make_case(cw.lround, scalar, out=np.array(0)) for scalar in (1.5, np.nan)),
        ],
    )
    for scalar in (2.0, 1.0, 0.0, 2.0):
        assert_same(gpu.call(cw.pow, vector, scalar), vector**scalar)


def test_cached_plan_holds_no_array_reference(simulator, gpu):
    (x,) = gpu.to_device(np.ones(9))
    arrays = [weakref.ref(x), weakref.ref(cw.relu(x))]
    del x
    assert [array() for array in arrays] == [None, None]


def test_out_and_where_match_cpu(gpu, rng):
    x, mask = sample_integers(rng, 5, 67), rng.random((5, 67)) < 0.5
    divisors = (mask * 3).astype(np.int32)

    def create_out(dtype=np.float32, shape=x.shape):
        return np.full(shape, 7, dtype)

    flags = mask.copy()
    assert_matches_cpu(
        gpu,
        [
            *(
                make_case(cw.sqrt, x, out=create_out(dtype))
                for dtype in ("f2", "f8", BFLOAT16, "i4", bool)
            ),
            *(
                make_case(cw.sqrt, x, out=create_out(), where=m)
                for m in (mask, mask[0], mask[:, :1], False, x)
            ),
            make_case(cw.sqrt, x[0], out=create_out()),
            make_case(cw.sqrt, x, out=create_out(shape=67)),
            make_case(cw.sqrt, x, where=mask),
            make_case(cw.add, 1, 2, out=create_out()),
            make_case(cw.less, x, 50, out=flags, where=flags),
            make_case(cw.floor_divide, 100, divisors, out=create_out("i4"), where=mask),
            make_case(cw.floor_divide, 100, divisors, out=create_out("i4"), where=~mask),
        ],
    )


def test_overlap_is_as_if_inputs_were_read_first(gpu, rng):
    a, b, c, d, e, f = (sample_integers(rng, 100, 100) for _ in range(6))
    vector, int16_vector, mask = (
        sample_integers(rng, 9000),
        sample_integers(rng, 9000, dtype="i2"),
        rng.random(9000) < 0.5,
    )
    assert_matches_cpu(
        gpu,
        [
            make_case(cw.add, a, a, out=a),
            make_case(cw.add, b, b.T, out=b),
            make_case(cw.add, c, c[0], out=c),
            make_case(cw.add, d, np.broadcast_to(d[:, :1], d.shape), out=d),
            make_case(cw.negative, e[::-1], out=e),
            make_case(cw.negative, f[:, 0], out=f[:, 1]),
            make_case(cw.negative, vector[1:], out=vector[:-1]),
            make_case(cw.negative, vector[:-1], out=vector[1:]),
            make_case(cw.negative, int16_vector.view("i1")[:9000], out=int16_vector),
            make_case(cw.less, vector, 0, out=mask, where=mask[::-1]),
        ],
    )


def test_only_calls_with_operand_checks_synchronize(simulator, gpu, rng):
    x, n = gpu.to_device(sample_integers(rng, 100), sample_integers(rng, 100, dtype=np.int32))
    for call, expected_launch_count, synchronization_count in [
        (lambda: cw.floor_divide(x, x, out=x), 1, 0),
        (lambda: cw.floor_divide(n, n), 1, 1),
        (lambda: cw.floor_divide(n, n, out=n), 2, 1),
        (lambda: cw.floor_divide(n, 7, out=n), 1, 0),
        (lambda: cw.fuse(lambda n: n**3 % 5)(n), 1, 0),
    ]:
        simulator.launches.clear()
        gpu.cupy.cuda.Stream.synchronization_count = 0
        call()
        assert (len(simulator.launches), gpu.cupy.cuda.Stream.synchronization_count) == (
            expected_launch_count,
            synchronization_count,
        )


def test_failed_check_reports_the_first_index_and_writes_nothing(gpu, rng):
    a, b = sample_integers(rng, 2, 90, 70, dtype=np.int32)
    b[[5, 60, 89], [69, 2, 69]] = 0
    floats = sample_integers(rng, 5000)
    floats[[4000, 17]] = np.nan, 1e30
    assert_matches_cpu(
        gpu,
        [
            make_case(cw.floor_divide, a, b),
            make_case(cw.remainder, a.T, b.T),
            make_case(cw.floor_divide, a, b, out=a),
            make_case(cw.floor_divide, a.T, b.T, out=a.T),
            make_case(cw.floor_divide, a, b[5]),
            make_case(cw.floor_divide, a, 0),
            make_case(cw.floor_divide, a, np.int64(2**32), dtype=np.int32),
            make_case(cw.floor_divide, a[:0], 0),
            make_case(cw.floor_divide, np.array(1), np.array(0)),
            make_case(cw.pow, a, b - 1, out=a),
            make_case(cw.floor_divide, 9, b[5], out=a),
            make_case(cw.lround, np.nan, out=a),
            make_case(cw.lround, floats),
            make_case(cw.lround, floats[:100]),
            make_case(cw.lround, np.uint64([1, 2**63])),
        ],
    )


@pytest.mark.stress
def test_more_than_2_to_the_32_elements(gpu, monkeypatch):
    row_count, column_count = 2**22 + 1, 1024
    out = gpu.cupy.ndarray(
        (row_count, column_count), np.uint8, gpu.cupy.cuda.alloc(row_count * column_count)
    )
    row, column = (
        np.arange(column_count).astype(np.uint8),
        np.arange(row_count).astype(np.uint8)[:, None] | 1,
    )
    if gpu.simulator:  # run only the last blocks, so most of the memory is never accessed
        monkeypatch.setattr(gpu.simulator, "max_block_count", 4)
    cw.add(*gpu.to_device(row, column), out=out)
    assert_same(out[-2:].get(), row + column[-2:])
    column[-1] = 0
    with pytest.raises(ZeroDivisionError, match=rf"at index \({row_count - 1}, 0\)"):
        cw.floor_divide(out, *gpu.to_device(column), out=out)


def test_unsupported_operands_raise(gpu, rng):
    host = sample_integers(rng, 8)
    x, mask, self_overlapping = gpu.to_device(host, host > 0, as_strided(host.copy(), (8,), (0,)))
    tensor = cw.quantize(host, np.int8)
    for call, error, message in [
        (lambda: cw.add(x, host), TypeError, "cannot mix GPU arrays with an input .*numpy.ndarray"),
        (lambda: cw.add(x, [1] * 8), TypeError, "cannot mix"),
        (lambda: cw.add(x, np.ma.array(host)), TypeError, "cannot mix"),
        (lambda: cw.relu(x, out=host), TypeError, "cannot mix GPU arrays with out"),
        (lambda: cw.relu(host, out=x), TypeError, "cannot mix"),
        (lambda: cw.relu(host, out=host, where=mask), TypeError, "cannot mix"),
        (lambda: cw.relu(x, out=x, where=host > 0), TypeError, "cannot mix GPU arrays with where"),
        (lambda: cw.relu(x, out=self_overlapping), ValueError, "out overlaps itself"),
        (lambda: cw.add(x, np.longdouble(1)), TypeError, "longdouble is not supported"),
        (lambda: cw.astype(x, np.longdouble), TypeError, "longdouble is not supported"),
        (lambda: cw.astype(x, ">f4"), TypeError, "byte order"),
        (lambda: cw.relu(*gpu.to_device(host.astype(complex))), TypeError, "has dtype complex128"),
        (lambda: cw.add(x, tensor), TypeError, "must be on one device"),
        (lambda: cw.relu(x, out=tensor), TypeError, "must be on one device"),
        (lambda: cw.quantize(x, np.int8), TypeError, "on the GPU"),
        (lambda: cw.QTensor(*gpu.to_device(tensor.values), 0), TypeError, "on the GPU"),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert_same(gpu.to_host(x), host)


def test_dask_array_with_gpu_chunks_accepts_a_numpy_scalar(gpu):
    dask_array = pytest.importorskip("dask.array")
    chunked = dask_array.from_array(
        *gpu.to_device(np.ones(3, np.float32)), asarray=False, name=False
    )
    (chunk,) = cw.add(chunked, np.float64(2)).to_delayed()
    assert_same(gpu.to_host(chunk.compute(scheduler="sync")), np.full(3, 3.0))


def test_kernel_runs_on_the_operand_device_and_current_stream(simulator, gpu):
    (on_gpu_0,) = gpu.to_device(np.ones(3))
    with gpu.cupy.cuda.Device(1):
        (on_gpu_1,) = gpu.to_device(np.ones(3))
    with gpu.cupy.cuda.Stream() as stream:
        assert cw.relu(on_gpu_1).device.id == 1
    assert [(launch.device, launch.stream) for launch in simulator.launches] == [(1, stream)]
    with pytest.raises(TypeError, match="cannot mix arrays on GPUs 0 and 1"):
        cw.add(on_gpu_0, on_gpu_1)


def test_importing_cwise_loads_nothing_for_cuda():
    script = "import sys, cwise; cwise.relu([1]); print(*sys.modules)"
    assert not {"cupy", "cwise._cuda"} & set(get_script_output(script).split())
