"""Plans and starts one run of a program: access modes, block length, scratch layout and threads.

`runtime/elementwise_loop.pxd` defines the terms and the ExecutionPlan.
"""
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.stdlib cimport labs
from libc.string cimport memset
from libcpp.atomic cimport atomic, memory_order_relaxed
from libcpp.vector cimport vector

from cwise._cpu.codegen.program cimport COMPUTE, Instruction
from cwise._cpu.planning.direct_rows cimport try_direct_rows
from cwise._cpu.planning.interleaving cimport try_interleaving
from cwise._cpu.planning.row_padding cimport try_pitched_layout
from cwise._cpu.planning.transposition cimport is_transposed, try_tiled_layout
from cwise._cpu.runtime.elementwise_loop cimport (
    BLOCK_GRANULARITY, BUFFERED, CACHE_LINE_BYTES, CONTIGUOUS, INTERLEAVED, PADDING_BYTES, PERIODIC,
    PITCHED, ROW_CONTIGUOUS, SCALAR, SCALAR_CAPACITY, TRANSPOSED, UNUSED, ExecutionPlan, RowCursor,
    count_work_units, run_range,
)
from cwise._cpu.runtime.threads cimport MIN_PARALLEL_NS, choose_thread_count, run_task
from cwise._ir.layout cimport Axis, merge_axes
from cwise._kernels.loops.abi cimport Slot

from cwise._kernels import ISA, VECTOR_BYTES

# Tuned on a Zen 5, with 48 KiB of L1 cache per core and 32 MiB of L3. Lengths are in elements.
cdef enum:
    TARGET_BUFFER_BYTES = 24 << 10  # the total of a thread's block buffers
    MAX_BUFFER_BYTES = 512 << 10
    MAX_BLOCK_LENGTH = 2048
    MIN_BLOCK_LENGTH = 256
    STRIDED_BLOCK_BYTES = 2048  # of a gathered operand; shorter blocks have too much overhead
    MIN_DIRECT_ROW_LENGTH = 512  # shorter rows are cheaper to copy than to process one by one
    MAX_PERIOD_LENGTH = 2048
    MAX_PERIODIC_OPERAND_COUNT = 8
    MIN_PEELING_ELEMENT_COUNT = 4096  # smaller runs do not align their blocks
    MISALIGNED_STORE_COST = 3  # in misaligned loads; it is 1 in a vector program
    MAX_CACHED_BYTES = 8 << 20  # a working set up to this size is assumed to be in cache
    MIN_STREAMING_BYTES = 32 << 20  # smaller outputs do not use non-temporal stores
    STACK_SCRATCH_BYTES = 12 << 10
    STACK_AXIS_COUNT = 48

cdef int group_bytes = 8 * VECTOR_BYTES[ISA]  # of the accumulator of a vector program


cdef inline void choose_access_mode(
    Access* access, const IterationSpace* space, Operand* operand, Axis* axes, bint is_input,
    int* periodic_count,
) noexcept:
    """Complete `access` for `operand`. `axes` is storage for `space.ndim + 1` merged axes."""
    access.data, access.is_byteswapped = operand.data, operand.is_byteswapped
    if not access.phase_mask:
        access.mode = UNUSED
        return
    if not operand.array:
        access.mode, access.data = SCALAR, <char*>&operand.scalar
        return
    access.is_native_aligned = operand.is_aligned and not operand.is_byteswapped
    access.is_direct &= access.is_native_aligned
    access.mode, access.allows_direct_access = CONTIGUOUS, access.is_direct
    if space.is_flat or space.size == 1:
        return
    access.axes, access.axis_count = axes, merge_axes(space, operand, axes)
    if access.axis_count == 1 and axes[0].stride == access.itemsize:
        return
    cdef Axis outer_axis = axes[access.axis_count - 1]
    cdef bint has_long_rows = axes[0].length >= MIN_DIRECT_ROW_LENGTH and (
        access.is_direct and axes[0].stride == access.itemsize or is_input and axes[0].stride == 0
    )
    access.period = space.size // outer_axis.length
    if is_input and access.period == 1 and outer_axis.stride == 0:
        access.mode = SCALAR
    elif has_long_rows and (
        axes[0].length % BLOCK_GRANULARITY == 0 or axes[0].length > MAX_PERIOD_LENGTH
    ):
        access.mode = ROW_CONTIGUOUS
    elif (
        is_input
        and outer_axis.stride == 0
        and access.period <= MAX_PERIOD_LENGTH
        and space.size >= 2 * (access.period + MAX_BLOCK_LENGTH)
        and periodic_count[0] < MAX_PERIODIC_OPERAND_COUNT
    ):
        access.mode = PERIODIC
        periodic_count[0] += 1
    else:
        access.mode = ROW_CONTIGUOUS if has_long_rows else BUFFERED
    access.is_direct &= access.mode == ROW_CONTIGUOUS and axes[0].stride != 0
    access.has_row_padding = (
        access.is_direct and axes[1].stride not in (0, axes[0].length * access.itemsize)
    )


cdef inline void choose_layout(ExecutionPlan* plan, Program program, bint is_serial) noexcept:
    """Apply the layouts that involve several operands. A serial run keeps its iteration order."""
    cdef bint is_interleaved = False
    if not is_serial:
        if try_direct_rows(plan, program, group_bytes):
            return
        plan.is_tiled, is_interleaved = try_tiled_layout(plan), try_interleaving(plan)
    # In any other phase, a check could fail on the padding.
    if plan.phase_mask == COMPUTE and not (plan.is_tiled or is_interleaved):
        plan.is_pitched = try_pitched_layout(plan)


cdef inline Py_ssize_t pad_buffer_size(Py_ssize_t byte_count) noexcept:
    return (byte_count + PADDING_BYTES + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES


cdef inline Py_ssize_t choose_peel_count(const ExecutionPlan* plan) noexcept:
    """Return the number of leading elements after which most accesses are cache-line aligned.

    An output of at least MIN_STREAMING_BYTES takes priority: non-temporal stores must be aligned.
    """
    cdef int savings[CACHE_LINE_BYTES]  # indexed by peel count
    cdef int best_count = 0, peel_count, i
    cdef const Access* access
    memset(savings, 0, sizeof(savings))
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode != CONTIGUOUS or not access.is_direct:
            continue
        peel_count = <unsigned>(-<size_t>access.data & (CACHE_LINE_BYTES - 1)) // access.itemsize
        if i >= plan.input_count and plan.size * access.itemsize >= MIN_STREAMING_BYTES:
            return peel_count
        savings[peel_count] += access.misalignment_cost * access.itemsize
        best_count = peel_count if savings[peel_count] > savings[best_count] else best_count
    return best_count


cdef inline void align_blocks(ExecutionPlan* plan) noexcept:
    """Set `plan.peel_count`, and select the outputs that use non-temporal stores."""
    cdef Access* access
    cdef int i
    plan.peel_count = (
        choose_peel_count(plan)
        if plan.size >= MIN_PEELING_ELEMENT_COUNT and not (plan.has_row_operands or plan.is_tiled)
        else 0
    )
    plan.has_nontemporal_stores = plan.nontemporal_mask = 0
    for i in range(plan.input_count, plan.operand_count):
        access = &plan.operands[i]
        access.is_nontemporal &= (
            plan.size * access.itemsize >= MIN_STREAMING_BYTES
            and not plan.is_tiled
            and access.mode == CONTIGUOUS
            and access.is_direct
            and <size_t>(access.data + plan.peel_count * access.itemsize) % CACHE_LINE_BYTES == 0
        )
        plan.has_nontemporal_stores |= access.is_nontemporal
        if access.is_nontemporal and access.supports_nontemporal_store and i < 64:
            plan.nontemporal_mask |= 1ULL << i
        elif access.is_nontemporal:
            access.is_direct = False


cdef inline bint needs_block_buffer(const ExecutionPlan* plan, int index) noexcept:
    if plan.operands[index].mode == UNUSED:
        return index >= plan.input_count  # a check may read the value of an output
    return plan.operands[index].mode != SCALAR and not plan.operands[index].is_direct


cdef inline Py_ssize_t get_prefetch_block_limit(const ExecutionPlan* plan) noexcept:
    """Return the maximum block length at which the hardware prefetcher keeps up with all arrays.

    Instructions access one array after another, and the prefetch distance in each is limited.
    The further out in the memory hierarchy the working set is, the shorter a block must be.
    """
    cdef Py_ssize_t working_set_bytes = 0, max_stride = 1, stride
    cdef const Access* access
    cdef int loop_count = plan.instruction_count - plan.scalar_instruction_count, i
    if plan.is_pitched or plan.is_tiled:  # pitched inputs are usually views of one array
        return MAX_BLOCK_LENGTH
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if is_transposed(access):  # its gather needs several rows
            return MAX_BLOCK_LENGTH
        if access.mode in (BUFFERED, INTERLEAVED) and labs(access.axes[0].stride) > access.itemsize:
            return max(STRIDED_BLOCK_BYTES // access.itemsize, MIN_BLOCK_LENGTH)
        if access.mode == CONTIGUOUS:
            stride = access.itemsize
        elif (
            access.mode in (ROW_CONTIGUOUS, BUFFERED) and access.axes[access.axis_count - 1].stride
        ):
            stride = labs(access.axes[0].stride)
        else:
            continue
        working_set_bytes += plan.size * stride
        max_stride = max(max_stride, stride)
        loop_count += stride != 0 and not access.is_direct  # a copy is one more loop per block
    if working_set_bytes <= MAX_CACHED_BYTES or loop_count == 1:
        return MAX_BLOCK_LENGTH
    return (2048 if working_set_bytes <= 3 * MAX_CACHED_BYTES else 1024) // max_stride


cdef inline Py_ssize_t find_common_row_length(const ExecutionPlan* plan) noexcept:
    """Return the row length if `plan` is one kernel on unbuffered rows of equal length, or 0."""
    cdef Py_ssize_t length = 0
    cdef const Access* access
    cdef bint has_direct_input = False
    cdef int i
    if (
        plan.instruction_count != plan.scalar_instruction_count + 1
        or plan.operand_count != plan.input_count + 1
    ):
        return 0
    cdef const Instruction* instruction = plan.instructions[plan.scalar_instruction_count]
    if (
        instruction.is_vector_program
        or instruction.signals_failure
        or instruction.output_index < 0
        or not plan.phase_mask & COMPUTE
    ):
        return 0
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode == ROW_CONTIGUOUS:
            if length and length != access.axes[0].length:
                return 0
            length = access.axes[0].length
        if needs_block_buffer(plan, i) and not (
            access.mode == ROW_CONTIGUOUS and access.axes[0].stride == 0
        ):
            return 0
        has_direct_input |= i < plan.input_count and access.is_direct and access.mode > SCALAR
    return length if has_direct_input and length % BLOCK_GRANULARITY == 0 else 0


cdef inline void lay_out_scratch(ExecutionPlan* plan, int max_itemsize) noexcept:
    """Choose the block length, and assign the offsets within a thread's scratch buffer."""
    cdef Py_ssize_t bytes_per_element = plan.register_count * max_itemsize, length, offset
    cdef Access* access
    cdef int i
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if needs_block_buffer(plan, i):
            bytes_per_element += access.itemsize
    plan.block_length = (plan.size + BLOCK_GRANULARITY - 1) & -BLOCK_GRANULARITY
    if bytes_per_element and plan.block_length > BLOCK_GRANULARITY:
        length = max(TARGET_BUFFER_BYTES // (bytes_per_element + max_itemsize), MIN_BLOCK_LENGTH)
        length = min(length, get_prefetch_block_limit(plan), MAX_BLOCK_LENGTH)
        length = min(length, MAX_BUFFER_BYTES // bytes_per_element) & -BLOCK_GRANULARITY
        plan.block_length = min(plan.block_length, max(length, BLOCK_GRANULARITY))
    if plan.skips_unselected_blocks:
        plan.block_length = min(plan.block_length, <Py_ssize_t>MAX_BLOCK_LENGTH)
    plan.row_cursors_offset = (
        (plan.operand_count + plan.constant_count + plan.register_count) * sizeof(Slot)
    )
    offset = (
        plan.row_cursors_offset + plan.has_row_operands * plan.operand_count * sizeof(RowCursor)
    )
    plan.constants_offset = (offset + CACHE_LINE_BYTES - 1) & -CACHE_LINE_BYTES
    plan.registers_offset = plan.constants_offset + plan.constant_count * SCALAR_CAPACITY
    plan.register_bytes = pad_buffer_size(plan.block_length * max_itemsize)
    offset = plan.registers_offset + plan.register_count * plan.register_bytes
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        access.scratch_offset = offset
        if access.mode == PERIODIC:
            offset += pad_buffer_size(
                (access.period + plan.block_length + BLOCK_GRANULARITY) * access.itemsize
            )
        elif access.mode == INTERLEAVED:
            access.buffer_pitch = pad_buffer_size(plan.block_length * access.itemsize)
            offset += access.buffer_count * access.buffer_pitch if access.leader == access else 0
        elif access.mode == TRANSPOSED:
            access.buffer_pitch = plan.tiled_layout.tile_width * access.itemsize + CACHE_LINE_BYTES
            offset += pad_buffer_size(plan.tiled_layout.tile_height * access.buffer_pitch)
        elif needs_block_buffer(plan, i):
            offset += pad_buffer_size(plan.block_length * access.itemsize)
        elif access.mode > SCALAR:  # only blocks shorter than BLOCK_GRANULARITY are buffered
            offset += pad_buffer_size(BLOCK_GRANULARITY * access.itemsize)
        else:
            offset += SCALAR_CAPACITY
    plan.scratch_bytes = offset
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode == INTERLEAVED:
            access.scratch_offset = access.leader.scratch_offset + (
                (access.data - access.leader.data) // access.itemsize * access.buffer_pitch
            )


cdef int plan_and_run(
    Program program, const IterationSpace* space, Operand* operands, Access* accesses,
    int phase_mask, bint is_serial, Py_ssize_t* first_failures,
) except -1:
    """Run the phases in `phase_mask` over `space`. Return the thread count, or 0 if a check fails.

    `accesses` must come from `reset_accesses`. See ExecutionPlan for `first_failures`.
    """
    cdef ExecutionPlan plan
    cdef atomic[int] has_failed
    cdef Axis stack_axes[STACK_AXIS_COUNT]
    cdef vector[Axis] heap_axes
    cdef Axis* axes = stack_axes
    cdef char stack_scratch[STACK_SCRATCH_BYTES + CACHE_LINE_BYTES]
    cdef char* heap_scratch = NULL
    cdef int i, periodic_count = 0, thread_count = 1
    plan.instructions, plan.instruction_count = program.schedule.data(), program.schedule.size()
    plan.operands, plan.input_count = accesses, program.inputs.size()
    plan.operand_count = plan.input_count + program.outputs.size()
    plan.constant_count = program.constant_count
    plan.register_count = program.register_count if program.register_phase_mask & phase_mask else 0
    plan.mask_slot = program.instructions[program.mask].slot if program.mask >= 0 else -1
    plan.phase_mask, plan.size = phase_mask, space.size
    plan.is_scalar_only = not program.phase_mask & phase_mask
    plan.scalar_instruction_count = program.scalar_instruction_count
    has_failed.store(False, memory_order_relaxed)
    plan.has_failed, plan.first_failures, plan.has_row_operands = &has_failed, first_failures, False
    if not space.is_flat and plan.operand_count * (space.ndim + 1) > STACK_AXIS_COUNT:
        heap_axes.resize(plan.operand_count * (space.ndim + 1))
        axes = heap_axes.data()
    for i in range(plan.operand_count):
        choose_access_mode(
            &accesses[i], space, &operands[i], axes + i * (space.ndim + 1),
            i < plan.input_count, &periodic_count,
        )
        plan.has_row_operands |= accesses[i].mode == ROW_CONTIGUOUS
    plan.is_pitched = plan.is_tiled = False
    plan.row_program = NULL
    if not space.is_flat and not plan.is_scalar_only:
        choose_layout(&plan, program, is_serial)
    plan.exceeds_cache = plan.size * program.max_itemsize >= 2 * MAX_CACHED_BYTES
    plan.skips_unselected_blocks = (
        0 <= plan.mask_slot < plan.input_count and accesses[plan.mask_slot].mode == CONTIGUOUS
        and phase_mask == COMPUTE and not plan.is_pitched
    )
    align_blocks(&plan)
    lay_out_scratch(&plan, program.max_itemsize)
    if not plan.row_program:
        plan.row_length = find_common_row_length(&plan) if plan.has_row_operands else 0

    cdef double estimate_ns = (
        0 if plan.is_scalar_only else space.size * (program.cost + estimate_copy_cost(&plan))
    )
    if estimate_ns >= 2 * MIN_PARALLEL_NS and not is_serial:
        thread_count = choose_thread_count(estimate_ns)
    plan.scratch = stack_scratch
    if thread_count * plan.scratch_bytes > STACK_SCRATCH_BYTES:
        plan.scratch = heap_scratch = <char*>PyMem_RawMalloc(
            thread_count * plan.scratch_bytes + CACHE_LINE_BYTES
        )
        if not heap_scratch:
            raise MemoryError()
    plan.scratch += -<Py_ssize_t>plan.scratch & (CACHE_LINE_BYTES - 1)
    try:
        if estimate_ns < MIN_PARALLEL_NS:
            run_range(&plan, 0, 0, count_work_units(&plan), True)
        else:
            run_task(run_range, &plan, count_work_units(&plan), thread_count, estimate_ns)
    finally:
        if heap_scratch:
            PyMem_RawFree(heap_scratch)
    return 0 if has_failed.load(memory_order_relaxed) else thread_count


cdef inline double estimate_copy_cost(const ExecutionPlan* plan) noexcept:
    """Return the nanoseconds per element spent on copying operands to and from buffers."""
    cdef double cost = 0
    cdef const Access* access
    cdef int i
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode == BUFFERED and access.axes[0].stride not in (0, access.itemsize):
            cost += 0.2
        elif access.mode == BUFFERED:
            cost += 0.005 * access.itemsize + 0.6 / access.axes[0].length
        elif access.mode == PITCHED:
            cost += 0.005 * access.itemsize
        elif access.mode in (INTERLEAVED, TRANSPOSED):
            cost += 0.015 * access.itemsize
    return cost


cdef void reset_accesses(Program program, Access* accesses, int phase_mask) noexcept:
    """Initialize the fields of `accesses` that depend only on `program` and `phase_mask`."""
    cdef int input_count = program.inputs.size()
    cdef int i
    for i in range(input_count):
        accesses[i].phase_mask = program.instructions[program.inputs[i]].phase_mask & phase_mask
        accesses[i].itemsize = program.instructions[program.inputs[i]].itemsize
        accesses[i].misalignment_cost = program.instructions[program.inputs[i]].use_count
        accesses[i].is_direct = True
    for i in range(input_count, input_count + <int>program.outputs.size()):
        accesses[i].phase_mask = phase_mask & COMPUTE
        accesses[i].itemsize = program.instructions[program.outputs[i - input_count]].itemsize
        accesses[i].is_direct = program.mask < 0 or program.has_masked_store
        accesses[i].is_nontemporal = program.mask < 0
        accesses[i].supports_nontemporal_store = (
            program.instructions[program.outputs[i - input_count]].supports_nontemporal_store
        )
        accesses[i].misalignment_cost = (
            1 if accesses[i].supports_nontemporal_store else MISALIGNED_STORE_COST
        )
