"""Ops on Dask arrays are lazy, create one task per chunk, and run in worker processes."""

import os
import pickle
from unittest.mock import patch

import cwise as cw
import numpy as np
import pytest
from cwise._ops.table import OP_DEFINITIONS

from tests.support.multi_output import divide_both

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")
pytestmark = pytest.mark.integration

VALUES = np.arange(-12, 12, dtype=np.int8).reshape(4, 6)
X = da.from_array(VALUES, chunks=(2, 3))


@pytest.mark.parametrize(
    "other",
    [3, 2.5, np.int16(3), VALUES[0], VALUES[:, :1].tolist(), X[:1], X.rechunk(3), X.max(), X[None]],
    ids=lambda other: f"{type(other).__name__}{np.shape(other)}",
)
def test_broadcasting_and_dtypes_match_ndarrays(other):
    lazy, expected = cw.subtract(other, X), cw.subtract(dask.compute(other)[0], VALUES)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_array_equal(lazy.compute(), expected, strict=True)


def test_zero_dimensional_arrays_and_unknown_chunk_sizes():
    assert cw.floor_divide(22, X.max()).compute() == 2
    assert cw.clip(X[X > 8], None, 10).compute().tolist() == [9, 10, 10]


def test_ops_are_lazy_and_run_once_per_chunk():
    with cw.profile() as profile:
        results = divide_both(X, 5)
        assert not any(totals.elements for totals in profile.ops.values())
    with cw.profile() as profile:
        quotient, remainder = dask.compute(*results)
    assert sum(totals.calls for totals in profile.ops.values()) == X.npartitions
    assert np.array_equal(5 * quotient + remainder, VALUES)
    assert len(cw.relu(X).dask) == len(X.dask) + X.npartitions


def test_different_calls_have_different_task_keys():
    calls = [cw.add(X, 1), cw.add(X, 1.0), cw.add(X, True), cw.add(X, 1, dtype="i2"), cw.relu(X)]
    assert len({call.name for call in calls}) == len(calls)
    assert cw.add(X, 1).name == calls[0].name


def test_invalid_values_raise_at_compute_and_invalid_arguments_eagerly():
    for failing in cw.floor_divide(1, X), cw.floor_divide(X, 0):
        with pytest.raises(ZeroDivisionError, match="floor_divide"):
            failing.compute()
    with pytest.raises(ValueError, match=r"add: shapes \(4, 6\) \(5,\)"):
        cw.add(X, np.ones(5))
    with pytest.raises(TypeError, match=r"relu: .*complex"):
        cw.relu(X.astype(complex))
    with pytest.raises(TypeError, match=r"relu: out= .*store"):
        cw.relu(X, out=VALUES.copy())


def test_masked_chunks_preserve_their_mask():
    result = cw.floor_divide(12, da.ma.masked_equal(X, 0)).compute()
    assert result.tolist() == (12 // np.ma.masked_equal(VALUES, 0)).tolist()


def test_every_op_pickles():
    for definition in OP_DEFINITIONS:
        op = getattr(cw, definition.name)
        assert pickle.loads(pickle.dumps(op)) is op


@patch.dict(os.environ)  # a cluster sets OMP_NUM_THREADS for its workers, and does not unset it
def test_worker_processes_return_results_and_errors():
    distributed = pytest.importorskip("distributed")
    cluster = distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, distributed.Client(cluster) as client:
        assert os.getpid() not in client.run(os.getpid).values()
        assert np.array_equal(cw.clip(X, 0, 6, dtype="f4").compute(), VALUES.clip(0, 6))
        quotient, remainder = dask.compute(*divide_both(X, 5))
        assert np.array_equal(5 * quotient + remainder, VALUES)
        with pytest.raises(ZeroDivisionError, match="remainder"):
            cw.remainder(1, X).compute()
