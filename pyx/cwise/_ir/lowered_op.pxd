from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from cwise._kernels.loops.abi cimport Kernel
from cwise._kernels.loops.vector_program_abi cimport OpcodeSet
from cwise._ops.operand cimport Operand

cdef enum:
    # A sentinel for `Instruction.data`. The kernel receives the address of a failure flag in the
    # SPECULATE phase, and NULL in other phases.
    FAILURE_FLAG_SENTINEL = -1
    MAX_CHECKS = 2  # per op

# One kernel call, program input or check. The fields from `phase_mask` on, except `opcode_set`, are
# set when the instruction is part of a Program.
cdef struct Instruction:
    Kernel kernel  # NULL for an input and for a check
    void* data  # the kernel's last argument
    int arity
    int sources[3]  # indices of earlier instructions, which `compile_program` replaces by slots
    int itemsize  # of the result
    float cost  # nanoseconds per element
    bint is_constant  # the result is the same for all elements
    bint signals_failure  # `data` is FAILURE_FLAG_SENTINEL
    int phase_mask  # the phases that need the result; 0 if the instruction is dead
    int slot  # of the result; inputs come first, then outputs, constants and registers
    int output_index  # or -1
    int check_index  # or -1
    int last_use  # the index of the last instruction that reads the result
    int use_count  # by live instructions
    const OpcodeSet* opcode_set  # NULL if the kernel cannot be part of a vector program
    bint is_vector_program
    bint supports_nontemporal_store  # a vector program stores it in full lanes, and it has no uses
    Instruction* next  # a list link for `compile_program`


cdef class LoweredOp:
    cdef vector[Instruction] instructions
    cdef vector[int] check_flags  # for each check, the value that is true where it fails
    cdef int arity
    cdef int result
    cdef readonly int result_type
    # For each operand, the range of Python ints that need no conversion.
    cdef int64_t python_int_minima[3]
    cdef int64_t python_int_maxima[3]
    cdef bint signals_failure  # its last kernel detects the failure of any of its checks
    cdef readonly bint is_select  # its first operand selects between the other two, as in `where`
    cdef float cost  # nanoseconds per element
    cdef readonly str name
    cdef readonly tuple checks
    cdef readonly tuple operand_dtypes

    cdef bint accepts_python_ints(self, const Operand* operands) noexcept


cdef Kernel unwrap_kernel(object capsule) except NULL
cdef const OpcodeSet* get_opcode_set(object capsule) except? NULL
cdef Instruction make_literal(int64_t bits, int itemsize) noexcept


cdef inline Instruction make_instruction(
    Kernel kernel, int itemsize, int first=-1, int second=-1, int third=-1
) noexcept:
    cdef Instruction instruction
    instruction.kernel, instruction.data = kernel, <void*>NULL
    instruction.itemsize, instruction.cost = itemsize, 0
    instruction.sources[0], instruction.sources[1], instruction.sources[2] = first, second, third
    instruction.arity = (first >= 0) + (second >= 0) + (third >= 0)
    instruction.is_constant, instruction.signals_failure = False, False
    instruction.phase_mask, instruction.last_use = 0, -1
    instruction.output_index = instruction.check_index = instruction.slot = -1
    instruction.opcode_set, instruction.is_vector_program = <OpcodeSet*>NULL, False
    instruction.use_count, instruction.supports_nontemporal_store = 0, False
    return instruction
