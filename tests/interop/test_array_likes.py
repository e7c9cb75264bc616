"""Memory maps, subclasses, buffers, DLPack and classes with their own `__array_ufunc__`."""

import array

import cwise as cw
import numpy as np
import pytest
from cwise._interop.array_kinds import is_external_array

from tests.support.multi_output import divide_both


class Tagged(np.ndarray):
    def __array_finalize__(self, source):
        self.tag = getattr(source, "tag", None)


class HighPriority(Tagged):
    __array_priority__ = 5


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__, self.__dlpack_device__ = values.__dlpack__, values.__dlpack_device__


class Wrapper:
    """Forwards every ufunc to the wrapped array."""

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        if "out" in keywords:
            keywords["out"] = tuple(wrapper.values for wrapper in keywords["out"])
        inputs = [x.values if isinstance(x, Wrapper) else x for x in inputs]
        return type(self)(getattr(ufunc, method)(*inputs, **keywords))


class Metres(np.ndarray):
    """Rejects every ufunc, as a units library rejects those that NumPy does not define."""

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        return NotImplemented


def test_memory_maps_as_input_and_out(tmp_path):
    np.arange(-5000, 5000, dtype=np.int32).tofile(tmp_path / "in")
    x = np.memmap(tmp_path / "in", np.int32, "r")
    out = np.memmap(tmp_path / "out", np.int32, "w+", shape=x.shape)
    assert type(cw.relu(x)) is np.ndarray
    assert cw.relu(x, out=out) is out
    with pytest.raises(ZeroDivisionError, match="index 5000"):
        cw.floor_divide(1, x, out=out)
    with pytest.raises(ValueError, match="read-only"):
        cw.relu(x, out=x)
    out.flush()
    assert np.array_equal(np.fromfile(tmp_path / "out", np.int32), np.maximum(x, 0))


def test_a_subclass_wraps_its_results():
    x = np.array([-1, 2]).view(Tagged)
    x.tag = "label"
    for result, expected in zip(
        (cw.relu(x), *divide_both(x, 2)), ([0, 2], [-1, 1], [1, 0]), strict=True
    ):
        assert (type(result), result.tag, result.tolist()) == (Tagged, "label", expected)
    assert (
        type(cw.add(x, x.view(HighPriority)))
        is type(np.add(x, x.view(HighPriority)))
        is HighPriority
    )
    assert type(cw.abs(x[0, ...])) is type(np.abs(x[0, ...]))
    assert cw.negative([3, 4], out=x) is x
    assert x.tolist() == [-3, -4]
    with pytest.raises(ZeroDivisionError):
        cw.remainder(x, 0)


@pytest.mark.parametrize(
    "convert", [memoryview, OnlyDLPack, lambda values: array.array("h", values.tolist())]
)
def test_buffers_and_dlpack_give_an_array(convert):
    x = convert(np.array([-7, 0, 7], np.int16))
    result = cw.relu(x)
    assert (type(result), result.dtype, result.tolist()) == (np.ndarray, np.int16, [0, 0, 7])
    assert not is_external_array(x)
    with pytest.raises(ZeroDivisionError):
        cw.floor_divide(1, x)
    with pytest.raises(TypeError, match="relu: out must be an array"):
        cw.relu(result, out=x)


def test_gpu_array_is_not_copied_to_the_host():
    class OnGpu:
        def __dlpack__(self, **keywords):
            raise BufferError

        def __dlpack_device__(self):
            return 2, 0

        def __array__(self, dtype=None, copy=None):
            return np.ones(3)

    with pytest.raises(TypeError, match="cannot read an input of type OnGpu on the GPU"):
        cw.relu(OnGpu())


def test_failed_dlpack_export_raises():
    with pytest.raises(TypeError, match="relu: cannot read an input of type OnlyDLPack"):
        cw.relu(OnlyDLPack(np.ones(3, ">f4")))


def test_array_ufunc_override_is_called():
    class WrapperSubclass(Wrapper):
        pass

    x = Wrapper(np.array([-7, 9], np.int8))
    result = cw.clip(x, None, 5)
    assert (result.values.dtype, result.values.tolist()) == (np.int8, [-7, 5])
    assert type(cw.add(x, WrapperSubclass(1))) is WrapperSubclass
    cw.negative(x, out=x, where=[True, False])
    assert x.values.tolist() == [7, 9]
    with pytest.raises(ZeroDivisionError):
        cw.floor_divide(x, 0)


def test_override_that_returns_not_implemented_raises():
    with pytest.raises(TypeError, match=r"add: .*Metres returned NotImplemented"):
        cw.add(np.ones(2).view(Metres), 1)


def test_is_container():
    assert all(map(is_external_array, [np.ma.array([1]), np.ones(1).view(Tagged), Wrapper(1)]))
    assert not any(
        map(is_external_array, [np.ones(1), np.float32(1), 1.0, None, [1], "a", np.ndarray])
    )


def test_out_and_where_are_validated_for_subclasses():
    x = np.ones(2, int).view(Tagged)
    with pytest.raises(ValueError, match="add: out must hold 1"):
        cw.add(x, 2, out=(x, x))
    with pytest.raises(TypeError, match="where requires out"):
        cw.add(x, 2, where=[True, False])


def test_array_ufunc_override_takes_precedence_over_dlpack():
    class WithUfuncOverride(OnlyDLPack):
        def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
            return "overridden"

    assert (
        cw.relu(WithUfuncOverride(np.ones(3)))
        == np.exp(WithUfuncOverride(np.ones(3)))
        == "overridden"
    )
