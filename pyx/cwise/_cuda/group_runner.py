"""Runs fusion groups on a GPU with the semantics of a ufunc call.

Operand checks finish before any `out` array is written, and an input that overlaps an output is
read as it was before the call.
"""

from collections.abc import Sequence

from cwise._compiler.group_plan import FusionGroup
from cwise._compiler.partition import partition_graph
from cwise._cuda.device_array import DeviceArray, DeviceIterationSpace
from cwise._cuda.kernel_source import CheckMode
from cwise._cuda.launch import Launch
from cwise._cuda.operands import Device, create_kernel_operand, filter_device_arrays
from cwise._cuda.plan_cache import get_plan
from cwise._ir.node import create_op_node
from cwise._ir.operation import OPERATIONS
from cwise._ops.validation import compute_dense_strides


class GroupRunner:
    """Binds a fusion group to its cached plan and its operands. None in `outs` is a new result."""

    def __init__(self, name: str, fusion_group: FusionGroup, device: Device) -> None:
        self.name, self.fusion_group, self.device = name, fusion_group, device
        graph_key = fusion_group.number_nodes()
        leaves = {
            i: create_kernel_operand(node.value)
            for i, node in enumerate(fusion_group.order)
            if not node.operation
        }
        self.outs: list[DeviceArray | None] = [
            out.value if out else None for out in fusion_group.outs
        ]
        self.plan = get_plan(name, fusion_group, graph_key, leaves, self.outs)
        self.iteration_space = self.plan.iteration_space
        self.inputs = [leaves[i] for i in self.plan.program.leaves]
        self.results: list[DeviceArray] = []

    def launch_kernel(self, outputs: Sequence[DeviceArray], run_checks: bool) -> bool:
        """Launch the kernel, and return whether an operand check failed."""
        run_checks = run_checks and bool(self.plan.program.checks)
        if not self.iteration_space.size or not (outputs or run_checks):
            return False
        operands = [*self.inputs, *outputs]
        key = (run_checks, *[operand.cache_key for operand in operands])
        if not (launch := self.plan.launches.get(key)):
            check_mode = CheckMode.ANY if run_checks else CheckMode.NONE
            launch = Launch(self.plan.program, self.iteration_space, operands, check_mode)
            self.plan.launches[key] = launch
        if run_checks:
            return launch.detect_failure(self.device, operands)
        launch.enqueue(self.device, operands)
        return False

    def find_first_failure(self) -> Exception:
        """Return the error of the first failing check, at its first index in C order."""
        program = self.plan.program
        iteration_space = DeviceIterationSpace(
            self.name, filter_device_arrays(self.inputs), self.outs, in_c_order=True
        )
        launch = Launch(program, iteration_space, self.inputs, CheckMode.FIRST)
        failure_indices = launch.find_first_failures(self.device, self.inputs, len(program.checks))
        for (check, _), index in zip(program.checks, failure_indices, strict=True):
            if index is not None:
                return check.create_error(
                    self.name, index, iteration_space.shape, iteration_space.shape
                )
        return RuntimeError(
            "an input changed during the call: a check failed, but passed when it was repeated"
        )

    def copy_overwritten_inputs(self) -> None:
        for node in self.fusion_group.overwritten_inputs:
            copy = copy_device_array(self.name, self.device, node.value)
            self.inputs = [copy if array is node.value else array for array in self.inputs]

    def compute_results(self, run_checks: bool) -> bool:
        """Allocate the missing outputs, compute all results, and return whether a check failed."""
        self.results = [
            out
            or self.device.allocate(
                root.shape, compute_dense_strides(root.shape, root.axes), root.dtype
            )
            for out, root in zip(self.outs, self.fusion_group.roots, strict=True)
        ]
        return self.launch_kernel(self.results, run_checks)


def copy_device_array(name: str, device: Device, array: DeviceArray) -> DeviceArray:
    """Copy `array`. Broadcast axes keep stride 0, so their elements are stored only once."""
    shape = [
        length if stride else 1 for length, stride in zip(array.shape, array.strides, strict=True)
    ]
    unique_elements = DeviceArray(
        array.owner, array.argument_word, shape, array.strides, array.dtype
    )
    (fusion_group,) = partition_graph(
        name,
        [create_op_node(OPERATIONS["astype"], unique_elements.create_leaf(), dtype=array.dtype)],
    )
    runner = GroupRunner(name, fusion_group, device)
    runner.compute_results(run_checks=False)
    (copy,) = runner.results
    strides = [
        copy_stride if source_stride else 0
        for copy_stride, source_stride in zip(copy.strides, array.strides, strict=True)
    ]
    return DeviceArray(copy.owner, copy.argument_word, array.shape, strides, array.dtype)


def run_groups(runners: Sequence[GroupRunner]) -> None:
    """Run all groups of one call, or raise the error of the first failing operand check."""
    nonempty_runners = [runner for runner in runners if runner.iteration_space.size]
    named_outputs = [
        (runner.name, out) for runner in nonempty_runners for out in runner.outs if out
    ]
    for name, out in named_outputs:
        if out.overlaps_itself():
            raise ValueError(
                f"{name}: out overlaps itself (shape {out.shape}, strides {out.strides}), "
                "which would be a data race on a GPU"
            )
    if named_outputs:
        for runner in runners:
            if runner.launch_kernel((), run_checks=True):
                raise runner.find_first_failure()
        for runner in nonempty_runners:
            runner.copy_overwritten_inputs()
    # Without `out`, a failed check only discards new arrays, so one kernel checks and computes.
    for runner in runners:
        if runner.compute_results(run_checks=not named_outputs):
            raise runner.find_first_failure()
