"""The `gpu` fixture, which uses a real GPU if CuPy finds one and the simulator otherwise."""

import os
import shutil
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.array_utils import byte_bounds


def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.integration)


class Gpu:
    """Transfers test data between the host and the GPU. `simulator` is None on real hardware."""

    def __init__(self, cupy, simulator=None):
        self.cupy, self.simulator = cupy, simulator

    def to_device(self, *values):
        """Copy arrays to the GPU, preserving strides and shared memory. Scalars are unchanged."""
        buffer_by_address, device_values = {}, []
        for value in values:
            if type(value) is tuple:
                value = tuple(self.copy_array(item, buffer_by_address) for item in value)
            device_values.append(self.copy_array(value, buffer_by_address))
        return device_values

    def copy_array(self, value, buffer_by_address):
        if not isinstance(value, np.ndarray):
            return value
        base = value
        while isinstance(getattr(base, "base", None), np.ndarray):
            base = base.base
        base_address = byte_bounds(base)[0]
        if base_address not in buffer_by_address:
            buffer_by_address[base_address] = self.cupy.asarray(np.ravel(base, "K").view(np.uint8))
        offset = value.ctypes.data - base_address if value.size else 0
        return self.cupy.ndarray(
            value.shape, value.dtype, buffer_by_address[base_address].data + offset, value.strides
        )

    def to_host(self, result):
        if type(result) is tuple:
            return tuple(map(self.to_host, result))
        assert type(result) is self.cupy.ndarray
        # Copy raw bytes: CuPy copies a strided array with a kernel, which requires alignment and
        # may flush subnormals.
        axis_offsets = [
            (n - 1) * stride for n, stride in zip(result.shape, result.strides, strict=True)
        ]
        first_element_offset = (
            -sum(axis_offset for axis_offset in axis_offsets if axis_offset < 0)
            if result.size
            else 0
        )
        byte_count = sum(map(abs, axis_offsets)) + result.itemsize if result.size else 0
        raw_bytes = self.cupy.ndarray(
            (byte_count,), np.uint8, result.data + -first_element_offset
        ).get()
        return np.ndarray(
            result.shape, result.dtype, raw_bytes, first_element_offset, result.strides
        ).copy()

    def call(self, function, *inputs, **keywords):
        """Call `function` on GPU copies of the arguments, and return the results as host arrays."""
        device_values = self.to_device(*inputs, *keywords.values())
        keywords = dict(zip(keywords, device_values[len(inputs) :], strict=True))
        return self.to_host(function(*device_values[: len(inputs)], **keywords))

    @contextmanager
    def expect_one_kernel(self):
        """Assert that the block launches exactly one kernel. Only the simulator counts launches."""
        launch_count = len(self.simulator.launches) if self.simulator else 0
        yield
        assert not self.simulator or len(self.simulator.launches) == launch_count + 1

    def precompile(self, calls):
        """Dry-run `(function, inputs, keywords)` calls, so the simulator compiles them in one
        batch.
        """
        if self.simulator:
            self.simulator.is_dry_run = True
            try:
                for function, inputs, keywords in calls:
                    with suppress(TypeError, ValueError, OverflowError):
                        self.call(function, *inputs, **keywords)
            finally:
                self.simulator.is_dry_run = False


def has_gpu(cupy):
    with suppress(RuntimeError):  # there is no driver
        return cupy.cuda.is_available()
    return False


@pytest.fixture(scope="session")
def session_gpu(tmp_path_factory):
    is_required = os.environ.get("CWISE_REQUIRE_GPU")
    cupy = import_module("cupy") if is_required else pytest.importorskip("cupy")
    if has_gpu(cupy):
        return Gpu(cupy)
    if is_required:
        pytest.exit("CWISE_REQUIRE_GPU is set, and CuPy finds no GPU", returncode=1)
    from tests.cuda.simulator import COMPILER, Simulator

    if not shutil.which(COMPILER[0]):
        pytest.skip("there is no GPU, and no C++ compiler to simulate one")
    return Gpu(cupy, Simulator(tmp_path_factory.mktemp("kernels")))


@pytest.fixture(scope="module")
def gpu(session_gpu):
    with pytest.MonkeyPatch.context() as patch:
        if session_gpu.simulator:
            session_gpu.simulator.patch_cupy(patch)
        yield session_gpu


@pytest.fixture
def simulator(gpu):
    if not gpu.simulator:
        pytest.skip("this test inspects the simulator's state")
    gpu.simulator.launches.clear()
    return gpu.simulator
