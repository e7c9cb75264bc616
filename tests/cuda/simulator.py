"""A GPU simulator for machines without one.

It patches CuPy to allocate its arrays in host memory, and compiles cwise's kernels with the host
C++ compiler. CuPy's own kernels cannot run, so those that the tests need are replaced with NumPy.
"""

import ctypes
import subprocess
import sysconfig
import weakref
from functools import cache, partial
from os import environ
from pathlib import Path
from shlex import split
from types import SimpleNamespace

import cupy
import numpy as np
from numpy.lib.array_utils import byte_bounds

COMPILER = split(environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++")
FLAGS = ["-std=c++17", "-fPIC", "-w", "-ffp-contract=off", "-pipe"]
# Trap on undefined behavior, such as signed overflow, which is undefined on a GPU too.
FLAGS += ["-fsanitize=signed-integer-overflow,integer-divide-by-zero,float-cast-overflow,shift"]
FLAGS += ["-fsanitize-undefined-trap-on-error"]
ALIGNMENT = 256  # bytes, as cudaMalloc guarantees
LIVE_ALLOCATIONS = weakref.WeakSet()


class Memory:
    """A simulated device allocation. Kernels may access only live allocations."""

    def __init__(self, size):
        padded = np.empty(size + ALIGNMENT, np.uint8)
        self.bytes = padded[-padded.ctypes.data % ALIGNMENT :][:size]
        self.bytes[: 2**20] = 0xA5
        LIVE_ALLOCATIONS.add(self)


class PinnedMemory(ctypes.c_int64):
    ptr = property(ctypes.addressof)
    bytes = property(lambda self: np.frombuffer(self, np.uint8))
    __hash__ = object.__hash__

    def __init__(self, size):
        assert size == ctypes.sizeof(self)
        LIVE_ALLOCATIONS.add(self)


class Device:
    current = 0

    def __init__(self, index):
        self.index = index

    def __enter__(self):
        self.previous, Device.current = Device.current, self.index

    def __exit__(self, *error):
        Device.current = self.previous


class Stream:
    current = None
    synchronization_count = 0

    def __enter__(self):
        self.previous, Stream.current = Stream.current, self
        return self

    def __exit__(self, *error):
        Stream.current = self.previous

    def synchronize(self):
        Stream.synchronization_count += 1

    @staticmethod
    def from_external(external):
        stream = Stream()
        stream.ptr = external.__cuda_stream__()[1]
        return stream


def alloc(size):
    memory = Memory(size)
    allocation = cupy.cuda.UnownedMemory(memory.bytes.ctypes.data, size, memory, Device.current)
    return cupy.cuda.MemoryPointer(allocation, 0)


def view_on_host(array):
    """Return a NumPy view of a CuPy array's memory."""
    block = array.data.mem
    memory = (ctypes.c_char * block.size).from_address(block.ptr)
    offset = array.data.ptr - block.ptr if array.size else 0
    return np.ndarray(array.shape, array.dtype, memory, offset, array.strides)


def asarray(array):
    copy = cupy.ndarray(array.shape, array.dtype, alloc(array.nbytes))
    view_on_host(copy)[...] = array
    return copy


def compile_using_nvrtc(source, options, cache_in_memory):
    return source, None


class ArrayWithOriginalMatmul(cupy.ndarray):
    __matmul__ = cupy.ndarray.__matmul__


def matmul(a, b):
    """Replace cuBLAS, but keep CuPy's dispatch for a `b` that is not a CuPy array."""
    if type(b) is not cupy.ndarray:
        return a.view(type=ArrayWithOriginalMatmul) @ b
    return asarray(view_on_host(a) @ view_on_host(b))


def tolist(array):
    Stream.synchronization_count += 1
    return view_on_host(array).tolist()


class Simulator:
    """Records launches and runs kernels. A first launch compiles all kernels requested so far."""

    def __init__(self, build_directory):
        self.build_directory = Path(build_directory)
        self.is_dry_run = False  # if True, launches register their kernel but do not run it
        self.max_block_count = None  # if set, only this many blocks run, at the end of the grid
        self.kernels, self.entry_points, self.launches = {}, {}, []
        self.external_address_ranges = []
        self.prelude = None

    def patch_cupy(self, patch):
        replacements = {
            "asarray": asarray,
            "matmul": matmul,
            "max": partial(self.reduce_on_host, np.maximum),
            "sum": partial(self.reduce_on_host, np.add),
            "memoize": lambda for_each_device: cache,
            "ndarray.__cuda_array_interface__": property(
                lambda x: view_on_host(x).__array_interface__
            ),
            "ndarray.__matmul__": matmul,
            "ndarray.copy": lambda array, order="C": asarray(view_on_host(array)),
            "ndarray.get": lambda array: view_on_host(array).copy(),
            "ndarray.tolist": tolist,
            "cuda.Device": Device,
            "cuda.Module": self.create_module,
            "cuda.Stream": Stream,
            "cuda.alloc": alloc,
            "cuda.alloc_pinned_memory": PinnedMemory,
            "cuda.get_current_stream": lambda: Stream.current or Stream(),
            "cuda.compiler.compile_using_nvrtc": compile_using_nvrtc,
        }
        for name, replacement in replacements.items():
            patch.setattr(f"cupy.{name}", replacement)

    def reduce_on_host(self, ufunc, array, axis, keepdims, dtype=None):
        """Replace a CuPy reduction, with the worst-case behavior of its kernel.

        The kernel requires aligned elements, flushes float32 subnormals, and may accumulate
        sequentially.
        """
        self.record_launch(f"cupy_{ufunc.__name__}", cupy.cuda.get_current_stream())
        values = view_on_host(array)
        assert values.flags.aligned and keepdims
        assert array.device.id == Device.current
        result_shape = [1 if i in axis else length for i, length in enumerate(values.shape)]
        with np.errstate(all="ignore"):
            if values.dtype == np.float32:
                values = np.where(abs(values) < 2.0**-126, values * 0, values)
            rows = np.moveaxis(values, axis, range(-len(axis), 0)).reshape(*result_shape, -1)
            return asarray(ufunc.accumulate(rows, -1, dtype)[..., -1])

    def record_launch(self, name, stream):
        self.launches.append(SimpleNamespace(name=name, stream=stream, device=Device.current))

    def create_module(self):
        sources = []

        def get_function(name):
            self.kernels[name] = sources[0]
            return lambda *args, stream: self.launch(name, *args, stream)

        return SimpleNamespace(load=sources.append, get_function=get_function)

    def compile_pending_kernels(self):
        from cwise._cuda.kernel_source import Kernel, get_library_source

        if not self.prelude:
            self.prelude = self.build_directory / "prelude.h"
            intrinsics = Path(__file__).with_name("host_intrinsics.h").read_text()
            self.prelude.write_text("\n".join([intrinsics, get_library_source()]))
            subprocess.run([*COMPILER, *FLAGS, "-x", "c++-header", self.prelude], check=True)
        names = [name for name in self.kernels if name not in self.entry_points]
        source = "".join(
            self.kernels[name].removeprefix(Kernel("", "").get_source())
            + f'extern "C" int run_{name}(const void* words, const uintptr_t* launch) '
            f"{{ return run_grid({name}_ops::{name}, words, launch); }}\n"
            for name in names
        )
        self.entry_points |= dict.fromkeys(names)  # a compile error must not recur in later batches
        library_path = self.build_directory / f"{len(self.entry_points)}.so"
        # -Bsymbolic: each library must use its own copy of the variables in host_intrinsics.h.
        options = ["-include", self.prelude, "-shared", "-Wl,-Bsymbolic", "-o", library_path]
        command = [*COMPILER, *FLAGS, *options, "-x", "c++", "-"]
        subprocess.run(command, input=source.encode(), check=True)
        shared_library = ctypes.CDLL(str(library_path))
        self.entry_points |= {name: getattr(shared_library, f"run_{name}") for name in names}

    def launch(self, name, grid, block, arguments, stream):
        self.record_launch(name, stream)
        if self.is_dry_run:
            return
        if name not in self.entry_points:
            self.compile_pending_kernels()
        ((block_count,), (thread_count,), (argument,)) = grid, block, arguments
        assert 0 < block_count < 2**31 and argument.size == 1 and argument.nbytes <= 4096
        words = argument.view(np.uint64)
        address_ranges = [
            byte_bounds(memory.bytes) for memory in LIVE_ALLOCATIONS
        ] + self.external_address_ranges
        if words.size > 1:
            address_ranges = [
                (low, high)
                for low, high in address_ranges
                if ((low <= words) & (words < high)).any()
            ]
        first_block = max(block_count - (self.max_block_count or block_count), 0)
        launch = np.uint64(
            [
                argument.nbytes,
                first_block,
                block_count,
                thread_count,
                len(address_ranges),
                *np.ravel(address_ranges),
            ]
        )
        fault_count = self.entry_points[name](
            *(ctypes.c_void_p(x.ctypes.data) for x in (words, launch))
        )
        assert fault_count == 0, f"{name} made {fault_count} out-of-bounds or misaligned accesses"
