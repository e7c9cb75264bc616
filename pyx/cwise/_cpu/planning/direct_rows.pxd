# Plans a run of one vector program on arrays with contiguous rows, as in a stencil. The vector
# program interpreter then loops over the rows itself, and no operand is copied.
from cwise._cpu.codegen.program cimport COMPUTE, Instruction, Program
from cwise._cpu.runtime.elementwise_loop cimport (
    BLOCK_GRANULARITY, BUFFERED, CONTIGUOUS, MAX_DIRECT_ROW_OPERAND_COUNT, ROW_CONTIGUOUS, SCALAR,
    Access, ExecutionPlan,
)

cdef enum:
    MAX_DIRECT_ROW_LENGTH = 8192  # a row is a work unit, and the tails of longer rows cost little
    MAX_ROUNDED_LENGTH_PERCENT = 135  # a row rounded up to whole groups, relative to its length


cdef inline bint try_direct_rows(ExecutionPlan* plan, Program program, int group_bytes) noexcept:
    """Set `plan.row_program` and return True, if that is possible and saves copies.

    `group_bytes` is the size of the vector program interpreter's accumulator.
    """
    cdef Py_ssize_t length = plan.size
    cdef bint has_copies = False
    cdef Access* access
    cdef int i
    if not (
        plan.phase_mask == COMPUTE
        and plan.instruction_count == plan.scalar_instruction_count + 1
        and program.vector_programs.size() == 1
        and plan.operand_count <= MAX_DIRECT_ROW_OPERAND_COUNT
        and not plan.register_count
        and plan.mask_slot < 0
    ):
        return False
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode > SCALAR and not access.allows_direct_access:
            return False
        if access.mode > CONTIGUOUS:
            if access.axes[0].stride != access.itemsize:
                return False
            length = min(length, access.axes[0].length)
            has_copies |= access.mode == BUFFERED or (
                access.mode == ROW_CONTIGUOUS and access.axes[0].length % BLOCK_GRANULARITY
            )
    cdef const Instruction* row_program = &program.vector_programs[0]
    cdef Py_ssize_t group_length = group_bytes // row_program.opcode_set.lane_size
    cdef Py_ssize_t rounded_length = (length + group_length - 1) & -group_length
    if not (
        has_copies
        and length <= MAX_DIRECT_ROW_LENGTH
        and 100 * rounded_length <= MAX_ROUNDED_LENGTH_PERCENT * length
    ):
        return False
    for i in range(plan.operand_count):
        access = &plan.operands[i]
        if access.mode > CONTIGUOUS:
            access.mode, access.is_direct = ROW_CONTIGUOUS, True
    plan.row_program = row_program
    plan.row_length, plan.has_row_operands = length, True
    return True
