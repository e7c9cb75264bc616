"""Selects a kernel configuration for the operands, then compiles and launches it through CuPy."""

import math
from collections.abc import Sequence
from struct import Struct
from typing import Any

import cupy
import numpy as np

from cwise._cuda.codegen import Program
from cwise._cuda.device_array import DeviceArray, DeviceIterationSpace
from cwise._cuda.kernel_source import (
    MAX_ARGUMENT_WORD_COUNT,
    NVRTC_OPTIONS,
    THREADS_PER_BLOCK,
    VECTOR_BYTES,
    AccessPattern,
    CheckMode,
    Kernel,
    KernelConfig,
    generate_kernel,
)
from cwise._cuda.operands import Device, KernelOperand, filter_device_arrays

BYTES_IN_FLIGHT = 16  # bytes that each thread must load to saturate memory bandwidth
MAX_PACK_COUNT = 4
# Unrolling multiplies the code size and compile time, so it is limited to small programs.
MAX_UNROLLED_OP_COUNT = 8
MAX_VECTORIZED_OP_COUNT = 200
# An innermost axis up to this length, such as image channels, is a compile-time constant, which
# makes the division in the index computation much cheaper.
MAX_FIXED_ROW_LENGTH = 4
NO_FAILURE = -1  # the largest index when a kernel reads it as uint64


@cupy.memoize(for_each_device=True)  # type: ignore[untyped-decorator]
def compile_kernel(kernel: Kernel) -> Any:
    # cupy.RawKernel always adds -ftz=true, which would flush float32 subnormals to zero.
    binary, _ = cupy.cuda.compiler.compile_using_nvrtc(
        kernel.get_source(), NVRTC_OPTIONS, cache_in_memory=True
    )
    module = cupy.cuda.Module()
    module.load(binary)
    return module.get_function(kernel.name)


def select_access_mode(array: DeviceArray, axes: list[tuple[int, int]], lane_count: int) -> str:
    """Return the `Mode` of include/memory.cuh for `array`, given its coalesced `axes`."""
    itemsize = array.dtype.itemsize
    (length, stride), *outer_axes = axes
    offset_bits = array.argument_word
    for _, outer_stride in outer_axes:
        offset_bits |= outer_stride
    if (offset_bits | stride) % itemsize:
        return "UNALIGNED"
    if outer_axes and length % lane_count:
        return "STRIDED"
    if stride == 0:
        return "BROADCAST"
    return (
        "VECTOR" if stride == itemsize and offset_bits % (lane_count * itemsize) == 0 else "STRIDED"
    )


def select_pack_count(
    program: Program,
    iteration_space: DeviceIterationSpace,
    inputs: Sequence[KernelOperand],
    lane_count: int,
) -> int:
    """Return the number of packs per thread that keeps `BYTES_IN_FLIGHT` bytes of loads pending."""
    if program.op_count > MAX_UNROLLED_OP_COUNT:
        return 1
    full_size_inputs = [
        array
        for array in filter_device_arrays(inputs)
        if math.prod(array.shape) == iteration_space.size
    ]
    bytes_per_pack = lane_count * sum(array.dtype.itemsize for array in full_size_inputs)
    return min(max(BYTES_IN_FLIGHT // max(bytes_per_pack, 1), 1), MAX_PACK_COUNT)


class Launch:
    """A kernel and its argument layout, reusable for all operands with the same cache keys.

    `operands` lists the inputs, then the outputs.
    """

    def __init__(
        self,
        program: Program,
        iteration_space: DeviceIterationSpace,
        operands: Sequence[KernelOperand],
        check_mode: CheckMode,
    ) -> None:
        max_itemsize = max(
            (array.dtype.itemsize for array in filter_device_arrays(operands)), default=8
        )
        lane_count = (
            VECTOR_BYTES // max_itemsize if program.op_count <= MAX_VECTORIZED_OP_COUNT else 1
        )
        self.words, self.operand_word_indices = [iteration_space.size, 0], []
        access_patterns: list[Any] = []
        for operand in operands:
            self.operand_word_indices.append(len(self.words))
            self.words.append(0)
            if not isinstance(operand, DeviceArray):
                access_patterns.append(None)
                continue
            axes = iteration_space.coalesce_axes(operand) or [(1, operand.dtype.itemsize)]
            fixed_row_length = (
                axes[0][0] if len(axes) > 1 and axes[0][0] <= MAX_FIXED_ROW_LENGTH else 0
            )
            access_patterns.append(
                AccessPattern(
                    select_access_mode(operand, axes, lane_count), len(axes), fixed_row_length
                )
            )
            self.words += (number for axis in axes for number in axis)
        config = KernelConfig(
            tuple(access_patterns[: len(program.leaves)]),
            tuple(access_patterns[len(program.leaves) :]),
            check_mode,
            lane_count,
            select_pack_count(
                program, iteration_space, operands[: len(program.leaves)], lane_count
            ),
            "uint32" if iteration_space.size <= 2**31 else "uint64",
        )
        self.kernel = generate_kernel(program, config)
        self.grid = (
            -(-iteration_space.size // (THREADS_PER_BLOCK * lane_count * config.pack_count)),
        )
        word_count = len(self.words) if len(self.words) <= MAX_ARGUMENT_WORD_COUNT else 1
        self.pack_words = Struct(f"{word_count}q").pack
        self.argument_dtype = np.dtype(f"V{8 * word_count}")

    def enqueue(
        self, device: Device, operands: Sequence[KernelOperand], failures_address: int = 0
    ) -> None:
        """Launch the kernel asynchronously, with the failure buffer at `failures_address`."""
        words = self.words.copy()
        words[1] = failures_address
        for word_index, operand in zip(self.operand_word_indices, operands, strict=True):
            words[word_index] = operand.argument_word
        if len(words) > MAX_ARGUMENT_WORD_COUNT:
            uploaded = device.upload(words)  # freed in stream order, so after the kernel
            words = [uploaded.argument_word]
        # CuPy passes a NumPy array of one element by value.
        argument = np.frombuffer(self.pack_words(*words), self.argument_dtype)
        compile_kernel(self.kernel)(
            self.grid, (THREADS_PER_BLOCK,), (argument,), stream=device.get_stream()
        )

    def detect_failure(self, device: Device, operands: Sequence[KernelOperand]) -> bool:
        """Run the kernel, wait for it, and return whether any operand check failed."""
        # The GPU writes the flag directly to pinned host memory, which avoids two copies.
        memory = cupy.cuda.alloc_pinned_memory(8)
        flag = np.frombuffer(memory, np.int64, 1)
        flag[0] = NO_FAILURE
        try:
            self.enqueue(device, operands, memory.ptr)
        finally:  # wait even on an exception, because the pool will reuse this memory
            device.get_stream().synchronize()
        return bool(flag[0] != NO_FAILURE)

    def find_first_failures(
        self, device: Device, operands: Sequence[KernelOperand], check_count: int
    ) -> list[int | None]:
        """Run the kernel, and return the first failing element index of each check, or None."""
        failures = device.upload([NO_FAILURE] * check_count)
        self.enqueue(device, operands, failures.argument_word)
        return [None if index == NO_FAILURE else index for index in failures.owner.tolist()]
