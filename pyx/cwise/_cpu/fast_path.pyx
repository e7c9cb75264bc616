"""Runs a program on small arrays of equal shape, without planning, threads or heap memory."""
from cpython.object cimport PyObject
from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport labs
from libc.string cimport memcpy, memset

cimport numpy as cnp

from cwise._compiler.hazards cimport OVERWRITTEN, classify_overlap
from cwise._cpu.codegen.program cimport COMPUTE, VALIDATE, Instruction
from cwise._cpu.profiling cimport read_profile_clock, report_pass
from cwise._cpu.runtime.allocator cimport allocate_like
from cwise._cpu.runtime.elementwise_loop cimport (
    BLOCK_GRANULARITY, CACHE_LINE_BYTES, PADDING_BYTES, SCALAR_BYTES, ExecutionPlan, copy_kernels,
    enter_ieee_mode, leave_ieee_mode, run_block,
)
from cwise._cpu.runtime.threads cimport MIN_PARALLEL_NS
from cwise._ir.layout cimport has_shape
from cwise._kernels.loops.abi cimport Slot, StridedRegion
from cwise._ops.operand cimport MAX_OPERANDS, get_dtype

cnp.import_array()

cdef enum:
    STACK_SCRATCH_BYTES = 18 << 10  # for the buffers of all slots; a thread's stack may be small
    MAX_SLOT_COUNT = 32
    # Buffering a whole array up to this size costs less than a second block for its tail.
    MAX_FULLY_BUFFERED_BYTES = 256

# The operands of a call, viewed as one-dimensional arrays.
cdef struct CallLayout:
    Py_ssize_t element_count
    const Operand* first_array
    Py_ssize_t buffer_bytes  # for each slot
    bint in_fortran_order
    bint is_buffered  # all arrays are copied, so overlap or a failed check cannot corrupt them
    Py_ssize_t strides[MAX_SLOT_COUNT]


cdef inline int count_slots(Program program) noexcept:
    return program.inputs.size() + 1 + program.constant_count + program.register_count


cdef inline bint compute_call_layout(
    CallLayout* layout, Program program, const Operand* operands, int output_index
) except -1:
    """Fill in `layout`. Return False if `operands` do not qualify for the fast path."""
    cdef const Operand* operand
    cdef bint needs_full_buffers = program.register_count
    cdef int i, axis
    layout.first_array = NULL
    for i in range(output_index + 1):
        operand = &operands[i]
        if not operand.array:
            continue
        if not layout.first_array:
            if i == output_index:
                return False
            layout.first_array = operand
            layout.in_fortran_order = operand.ndim > 1 and not operand.is_contiguous
        if (
            operand.is_byteswapped
            or not operand.is_aligned
            or not has_shape(operand, layout.first_array.ndim, layout.first_array.shape)
        ):
            return False
        layout.strides[i] = operand.itemsize
        if layout.in_fortran_order:
            if not cnp.PyArray_IS_F_CONTIGUOUS(<cnp.ndarray>operand.array):
                return False
        elif not operand.is_contiguous:
            if operand.ndim > 1 or labs(operand.strides[0]) < operand.itemsize:
                return False
            layout.strides[i], needs_full_buffers = operand.strides[0], True
    if not layout.first_array:
        return False
    layout.element_count = 1
    for axis in range(layout.first_array.ndim):
        layout.element_count *= layout.first_array.shape[axis]
    if not layout.element_count or layout.element_count * program.cost >= MIN_PARALLEL_NS:
        return False
    layout.is_buffered = (
        layout.element_count & (BLOCK_GRANULARITY - 1)
        and layout.element_count * program.max_itemsize <= MAX_FULLY_BUFFERED_BYTES
    )
    for i in range(output_index if operands[output_index].array else 0):
        if operands[i].array:
            layout.is_buffered |= (
                program.checks is not None
                or classify_overlap(&operands[i], &operands[output_index]) == OVERWRITTEN
            )
    cdef Py_ssize_t padded_count = (
        (layout.element_count + BLOCK_GRANULARITY - 1) & -BLOCK_GRANULARITY
    )
    layout.buffer_bytes = (
        (padded_count if needs_full_buffers or layout.is_buffered else BLOCK_GRANULARITY)
        * program.max_itemsize + PADDING_BYTES
    )
    return count_slots(program) * layout.buffer_bytes <= STACK_SCRATCH_BYTES


cdef inline void run_kernel(
    const Instruction* instruction, const Slot* slots, Py_ssize_t count
) noexcept nogil:
    """Call one kernel directly. `run_block` would add 10% to a short call of a one-kernel op."""
    cdef char* data[MAX_OPERANDS + 1]
    cdef Py_ssize_t strides[MAX_OPERANDS + 1]
    cdef int i
    for i in range(instruction.arity):
        data[i], strides[i] = (
            slots[instruction.sources[i]].data, slots[instruction.sources[i]].stride
        )
    data[instruction.arity], strides[instruction.arity] = (
        slots[instruction.slot].data, instruction.itemsize
    )
    instruction.kernel(data, &count, strides, instruction.data)


cdef inline bint run_elements(
    const CallLayout* layout, ExecutionPlan* plan, const Operand* operands, Slot* slots,
    Py_ssize_t start, Py_ssize_t count, bint is_buffered,
) noexcept nogil:
    """Compute `count` elements from index `start` as one block. Return False if a check fails."""
    cdef int output_index = plan.input_count, itemsize, i
    cdef char* data
    cdef StridedRegion region
    for i in range(output_index + 1):
        if not operands[i].array:
            continue
        itemsize, data = operands[i].itemsize, operands[i].data + start * layout.strides[i]
        if not is_buffered and layout.strides[i] == itemsize:
            slots[i] = Slot(data, itemsize)
            continue
        slots[i] = Slot(plan.scratch + i * layout.buffer_bytes, itemsize)
        if i == output_index:
            break
        if count & (BLOCK_GRANULARITY - 1):  # stale data could trigger a kernel's slow path
            memset(slots[i].data + (count * itemsize & -CACHE_LINE_BYTES), 0, CACHE_LINE_BYTES)
        if layout.strides[i] == itemsize:
            memcpy(slots[i].data, data, count * itemsize)
        else:
            region = StridedRegion(data, 1, 0, count, layout.strides[i])
            copy_kernels.by_itemsize[itemsize].gather(slots[i].data, &region)
    if plan.instruction_count == 1 and not (
        plan.instructions[0].is_vector_program or plan.instructions[0].signals_failure
    ):
        run_kernel(plan.instructions[0], slots, count)
    elif not run_block(plan, slots, plan.scalar_instruction_count, plan.instruction_count, count):
        return False
    itemsize = operands[output_index].itemsize
    data = operands[output_index].data + start * layout.strides[output_index]
    if layout.strides[output_index] != itemsize:
        region = StridedRegion(data, 1, 0, count, layout.strides[output_index])
        copy_kernels.by_itemsize[itemsize].scatter(&region, slots[output_index].data, NULL)
    elif is_buffered:
        memcpy(data, slots[output_index].data, count * itemsize)
    return True


cdef inline bint run_program(
    const CallLayout* layout, Program program, const Operand* operands
) noexcept:
    """Run the scalar instructions, a main block and a tail block. Return False if a check fails."""
    cdef char stack_scratch[STACK_SCRATCH_BYTES + CACHE_LINE_BYTES]
    cdef Slot slots[MAX_SLOT_COUNT]
    cdef ExecutionPlan plan
    cdef int input_count = program.inputs.size(), itemsize, i
    plan.instructions, plan.instruction_count = program.schedule.data(), program.schedule.size()
    plan.scalar_instruction_count = program.scalar_instruction_count
    plan.phase_mask = VALIDATE | COMPUTE
    plan.input_count, plan.exceeds_cache = input_count, False
    plan.first_failures = NULL
    plan.scratch = stack_scratch + (-<size_t>stack_scratch & (CACHE_LINE_BYTES - 1))
    for i in range(count_slots(program)):
        slots[i] = Slot(plan.scratch + i * layout.buffer_bytes, 0)
    for i in range(input_count):
        if not operands[i].array:
            itemsize = operands[i].itemsize
            copy_kernels.by_itemsize[itemsize].fill(
                slots[i].data, <char*>&operands[i].scalar, <unsigned>SCALAR_BYTES // itemsize
            )
    cdef Py_ssize_t tail_start = (
        0 if layout.is_buffered else layout.element_count & -BLOCK_GRANULARITY
    )
    return (
        (
            not plan.scalar_instruction_count
            or run_block(&plan, slots, 0, plan.scalar_instruction_count, 1)
        )
        and (not tail_start or run_elements(layout, &plan, operands, slots, 0, tail_start, False))
        and (
            tail_start == layout.element_count
            or run_elements(
                layout, &plan, operands, slots, tail_start, layout.element_count - tail_start, True
            )
        )
    )


cdef object run_fast_path(Program program, Operand* operands, str name):
    """Return the program's result, or None if the caller must use `execute_program`.

    A failed check also returns None, because `execute_program` creates the exception.
    """
    cdef int input_count = program.inputs.size()
    cdef Operand* out = &operands[input_count]
    cdef CallLayout layout
    if program.mask >= 0 or program.outputs.size() > 1 or count_slots(program) > MAX_SLOT_COUNT:
        return None
    if not compute_call_layout(&layout, program, operands, input_count):
        return None
    cdef int64_t start_ns = read_profile_clock()
    cdef PyObject* out_argument = out.array
    if out_argument:
        result = <object>out_argument
    else:
        dtype = get_dtype(program.output_types[0])
        result = allocate_like(
            layout.first_array, layout.element_count, dtype, layout.in_fortran_order
        )
        out.array, out.data = <PyObject*>result, cnp.PyArray_BYTES(<cnp.ndarray>result)
        out.itemsize = layout.strides[input_count] = cnp.PyArray_ITEMSIZE(<cnp.ndarray>result)
    cdef int64_t allocated_ns = read_profile_clock()
    cdef uint64_t saved_mode = enter_ieee_mode()
    cdef bint is_valid = run_program(&layout, program, operands)
    leave_ieee_mode(saved_mode)
    out.array = out_argument
    if not is_valid:
        return None
    report_pass(
        name, layout.element_count, thread_count=1, start_ns=start_ns, allocated_ns=allocated_ns
    )
    return result
